"""How a model reads a corpus."""

from __future__ import annotations

from dataclasses import replace

from gensim.models.doc2vec import Doc2Vec

from gensim_jose.corpus.readers import Reading
from gensim_jose.storage.locations import TransportParams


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
