"""Matching a corpus against a model: finding each document's row in ``dv``, and its vector.

Topics and search use this to accept documents that the model may or may not contain.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gensim_jose.core.batch import Floats, Indices
from gensim_jose.corpus import identity, sources
from gensim_jose.corpus.encoded import EncodedCorpus, TemporaryCorpus
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.corpus.readers import TextReader, group_into_runs
from gensim_jose.corpus.tokenizers import FALLBACK_TOKENIZER
from gensim_jose.plugin.inference import Inferrer
from gensim_jose.plugin.model import novelty, tagging
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.document_rows import DocumentRows
from gensim_jose.plugin.model.reading import read_options_of
from gensim_jose.plugin.texts import reading as stored
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import Level


@dataclass(frozen=True)
class Matched:
    """A corpus, together with the model's row for each of its documents.

    The methods append a default value to an array before indexing it, so that row -1 selects the
    default.
    """

    corpus: LoadedCorpus
    store: DocumentRows  # a snapshot of the model's documents, taken when they were matched
    places: Indices  # for each document, the index of its identifying tag in ``corpus.tags``
    # Each document's row in `store`. It is -1 if the model does not have the document, or has a
    # different text under its tag.
    rows: Indices

    def vectors(self, model: BaseModel) -> Floats:
        """Return each document's stored vector, or an inferred vector if none is stored."""
        vectors = np.zeros((len(self.rows), model.vector_size), np.float32)
        is_stored = (self.rows >= 0) & ~np.append(self.store.is_wordless, True)[self.rows]
        vectors[is_stored] = self.store.vectors[self.rows[is_stored]]
        vectors[~is_stored] = Inferrer(model).infer_loaded(self.corpus, np.flatnonzero(~is_stored))
        return vectors

    def familiarity(self, model: BaseModel) -> Floats:
        """Return each document's share of known tokens, as stored or else as measured now."""
        measured = novelty.familiarity(self.corpus.with_vocabulary_ids(model.wv.key_to_index))
        return np.where(self.rows < 0, measured, np.append(self.store.familiarity, 0)[self.rows])


def _identifying_tags(corpus: LoadedCorpus, is_label: Any) -> Indices:
    """Return each document's first tag that is not a label, or its first tag if all are labels."""
    batch = corpus.batch
    if not batch.tag_counts.all():
        raise ValueError("a document has an empty list of tags; give every document its own tag")
    document_of_tag = np.repeat(np.arange(len(batch)), batch.tag_counts)
    order = np.lexsort((is_label[batch.tags], document_of_tag))
    return batch.tags[order[batch.tag_offsets[:-1]]]


def match(model: BaseModel, documents: Iterable[Any]) -> Matched:
    """Read documents into memory, and find the model's row for each."""
    reading = read_options_of(model)
    reading = replace(
        reading, raw_tokenizer=reading.raw_tokenizer or FALLBACK_TOKENIZER, keeps_tags=True
    )
    return match_loaded(model, LoadedCorpus.read(sources.resolve(documents, None, reading)))


def match_loaded(model: BaseModel, corpus: LoadedCorpus) -> Matched:
    """Find the model's row for each document: by tag, or by text hash if the corpus is untagged."""
    tags = corpus.tags
    tagging.backfill_hashes(model.dv, tags)
    store = model.dv.snapshot()
    if tags.is_untagged:
        rows = identity.match_hashes(tagging.text_hashes(store), tags.hashes)
        return Matched(corpus, store, np.arange(len(rows)), rows)
    rows = tagging.rows_by_tag(store, tags)
    is_label = np.where(rows < 0, tags.is_label, np.append(store.is_label, 0)[rows])
    tag_indices = _identifying_tags(corpus, is_label)
    rows[tagging.has_different_text(store, tags, rows)] = -1
    # A row without a hash can still be ruled out by its length. Models from early releases may have
    # counted a document several times, so any multiple of the length is accepted.
    has_no_hash = np.append(store.hashes, 1)[rows] == 0
    stored_lengths = np.append(store.word_counts, 0)[rows]
    rows[has_no_hash & (stored_lengths % np.maximum(tags.word_counts, 1) != 0)] = -1
    return Matched(corpus, store, tag_indices, rows[tag_indices])


def encode_texts(model: BaseModel, read: Callable[[], Iterable[str]], name: str) -> EncodedCorpus:
    """Tokenize the texts that `read` returns into an untagged corpus. `name` is for messages."""
    reading = read_options_of(model)
    corpus = TemporaryCorpus(TextReader(group_into_runs(read(), name), reading), reading.temp_dir)
    corpus.read_originals = read
    return corpus


def encode_stored_texts(model: BaseModel, database: Database, rows: Indices) -> EncodedCorpus:
    """Tokenize the database's texts for the given rows of ``dv`` into an untagged corpus."""
    store = model.dv.snapshot()
    return encode_texts(model, lambda: database.texts(store, rows), database.name)


def stored_documents(model: BaseModel) -> Matched | None:
    """Return the model's documents from its database, or None unless it has every full text."""
    store = model.dv.snapshot()
    rows = np.flatnonzero(store.is_document)
    with stored.tolerating_damage(), stored.opened(model) as database:
        if database and (database.levels(store)[rows] == Level.WHOLE).all():
            with encode_stored_texts(model, database, rows) as encoded:
                corpus = LoadedCorpus.of(encoded, encoded.contents.tags())
            return Matched(corpus, store, np.arange(len(rows)), rows)
    return None
