"""How a model reads a corpus."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from gensim.models.doc2vec import Doc2Vec

from gensim_jose.corpus.readers import Reading
from gensim_jose.corpus.tokenizers import FOR_UNKNOWN_SPLITTING, tokenizer_named
from gensim_jose.storage.locations import TransportParams

NEEDS_TOKENIZER = (
    "the model was trained on lists of tokens, and cannot know how they were split. Pass "
    "tokenizer='text' for raw text, or tokenizer='spaces' for text that is split already."
)
TEXTS_TO_JUDGE = 200
_MOST_LOST_WORDS = 0.05


def reading_of(
    model: Doc2Vec, encoding: str | None = None, transport_params: TransportParams = None
) -> Reading:
    """The last two take the place of the model's own."""
    tokenizer = model.embedding.tokenizer
    reading = Reading.checked(
        tokenizer,
        encoding=encoding or model.encoding,
        transport_params=model.transport_params if transport_params is None else transport_params,
        temp_dir=model.temp_dir,
        workers=model.workers,
    )
    if len(model.wv) and tokenizer is None:  # its words came as tokens, split in an unknown way
        reading = replace(reading, raw_tokenizer=None)
    return replace(reading, keeps_tags=model.document_vectors)


def refuse_raw_text(model: Doc2Vec, texts: Iterable[str]) -> None:
    """For a model of tokens, text is split at spaces, unless that plainly loses its words."""
    sample = " ".join(text[:10_000] for text in texts)
    known, split = model.wv.key_to_index, tokenizer_named(FOR_UNKNOWN_SPLITTING)
    pieces = sample.split()
    lost = sum(word in known for piece in pieces if piece not in known for word in split(piece))
    if lost > _MOST_LOST_WORDS * sum(piece in known for piece in pieces):
        raise ValueError(NEEDS_TOKENIZER)
