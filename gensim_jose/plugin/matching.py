"""Documents, read against a model: which of its rows each one is, and its vector."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gensim_jose.core.batch import Floats, Indices
from gensim_jose.corpus import identity, sources
from gensim_jose.corpus.encoded import EncodedCorpus, TemporaryCorpus
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.corpus.readers import TextReader, runs_of
from gensim_jose.corpus.tokenizers import FOR_UNKNOWN_SPLITTING
from gensim_jose.plugin.inference import Inferrer
from gensim_jose.plugin.model import novelty, tagging
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.document_rows import DocumentRows
from gensim_jose.plugin.model.reading import reading_of
from gensim_jose.plugin.texts import reading as stored
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import Level


@dataclass(frozen=True)
class Matched:
    corpus: LoadedCorpus
    store: DocumentRows  # the model's documents at that moment
    places: Indices  # of each document's own tag, in ``corpus.tags``
    rows: Indices  # -1 where the model lacks the document, or has another text under its tag

    def vectors(self, model: BaseModel) -> Floats:
        """Return the stored vector of each document that has one, and infer the others."""
        vectors = np.zeros((len(self.rows), model.vector_size), np.float32)
        is_stored = (self.rows >= 0) & ~np.append(self.store.is_wordless, True)[self.rows]
        vectors[is_stored] = self.store.vectors[self.rows[is_stored]]
        vectors[~is_stored] = Inferrer(model).of_loaded(self.corpus, np.flatnonzero(~is_stored))
        return vectors

    def familiarity(self, model: BaseModel) -> Floats:
        measured = novelty.familiarity(self.corpus.in_terms_of(model.wv.key_to_index))
        return np.where(self.rows < 0, measured, np.append(self.store.familiarity, 0)[self.rows])


def _own_tags(corpus: LoadedCorpus, is_label: Any) -> Indices:
    """Return each document's first tag that is no label, or else its first."""
    batch = corpus.batch
    if not batch.tag_counts.all():
        raise ValueError("a document has an empty list of tags; give each a tag of its own")
    owners = np.repeat(np.arange(len(batch)), batch.tag_counts)
    order = np.lexsort((is_label[batch.tags], owners))
    return batch.tags[order[batch.tag_offsets[:-1]]]


def match(model: BaseModel, documents: Iterable[Any]) -> Matched:
    reading = reading_of(model)
    reading = replace(
        reading, raw_tokenizer=reading.raw_tokenizer or FOR_UNKNOWN_SPLITTING, keeps_tags=True
    )
    return match_loaded(model, LoadedCorpus.read(sources.resolve(documents, None, reading)))


def match_loaded(model: BaseModel, corpus: LoadedCorpus) -> Matched:
    tags = corpus.tags
    tagging.supply_hashes(model.dv, tags)
    store = model.dv.snapshot()
    if tags.is_untagged:
        rows = identity.rows_of_texts(tagging.text_hashes(store), tags.hashes)
        return Matched(corpus, store, np.arange(len(rows)), rows)
    rows = tagging.rows_by_tag(store, tags)
    places = _own_tags(
        corpus, np.where(rows < 0, tags.is_label, np.append(store.is_label, 0)[rows])
    )
    rows[tagging.holds_other_text(store, tags, rows)] = -1
    # Where the text is unknown, a length that differs shows at least that it is another.
    is_unknown = np.append(store.hashes, 1)[rows] == 0
    counted = np.append(store.word_counts, 0)[rows]
    rows[is_unknown & (counted % np.maximum(tags.word_counts, 1) != 0)] = -1
    return Matched(corpus, store, places, rows[places])


def encode_texts(model: BaseModel, read: Callable[[], Iterable[str]], name: str) -> EncodedCorpus:
    """Split the texts that `read` gives into an untagged corpus."""
    how = reading_of(model)
    corpus = TemporaryCorpus(TextReader(runs_of(read(), name), how), how.temp_dir)
    corpus.read_originals = read
    return corpus


def encode_stored_texts(model: BaseModel, database: Database, rows: Indices) -> EncodedCorpus:
    """Split the stored texts of some rows into an untagged corpus."""
    store = model.dv.snapshot()
    return encode_texts(model, lambda: database.texts(store, rows), database.name)


def stored_documents(model: BaseModel) -> Matched | None:
    """Return the model's documents from its database, if that has the whole text of each."""
    store = model.dv.snapshot()
    rows = np.flatnonzero(store.is_text)
    with stored.tolerating_damage(), stored.opened(model) as database:
        if database and (database.levels(store)[rows] == Level.WHOLE).all():
            with encode_stored_texts(model, database, rows) as encoded:
                corpus = LoadedCorpus.of(encoded, encoded.contents.tags())
            return Matched(corpus, store, np.arange(len(rows)), rows)
    return None
