"""The options with which a model reads a corpus, and a check that it can split raw text."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from gensim.models.doc2vec import Doc2Vec

from gensim_jose.corpus.readers import ReadOptions
from gensim_jose.corpus.tokenizers import FALLBACK_TOKENIZER, get_tokenizer
from gensim_jose.storage.locations import TransportParams

NEEDS_TOKENIZER = (
    "the model was trained on lists of tokens, so it does not know how to split a text. Pass "
    "tokenizer='text' for raw text, or tokenizer='spaces' for text that is split already."
)
# How many texts callers should pass to ``refuse_raw_text``.
TOKENIZER_CHECK_TEXTS = 200
_MAX_MISSED_WORD_RATIO = 0.05


def read_options_of(
    model: Doc2Vec, encoding: str | None = None, transport_params: TransportParams = None
) -> ReadOptions:
    """Return the model's options for reading. `encoding` and `transport_params` override them."""
    tokenizer = model.embedding.tokenizer
    read_options = ReadOptions.checked(
        tokenizer,
        encoding=encoding or model.encoding,
        transport_params=model.transport_params if transport_params is None else transport_params,
        temp_dir=model.temp_dir,
        workers=model.workers,
    )
    # The model was trained on lists of tokens, so it does not know how to split raw text.
    if len(model.wv) and tokenizer is None:
        read_options = replace(read_options, raw_tokenizer=None)
    return replace(read_options, keeps_tags=model.document_vectors)


def refuse_raw_text(model: Doc2Vec, texts: Iterable[str]) -> None:
    """Raise ValueError if splitting these texts at white space would miss many known words.

    This check is for a model that was trained on lists of tokens. It compares the known words that
    splitting at white space finds with the further known words that a real tokenizer finds.
    """
    sample = " ".join(text[:10_000] for text in texts)
    vocabulary, split = model.wv.key_to_index, get_tokenizer(FALLBACK_TOKENIZER)
    pieces = sample.split()
    missed = sum(
        word in vocabulary for piece in pieces if piece not in vocabulary for word in split(piece)
    )
    recognised = sum(piece in vocabulary for piece in pieces)
    if missed > _MAX_MISSED_WORD_RATIO * recognised:
        raise ValueError(NEEDS_TOKENIZER)
