"""The documents of a first training that comes in parts, kept so that all can be pooled again."""

from __future__ import annotations

import weakref
from dataclasses import replace

import numpy as np

from gensim_jose.core.batch import (
    Batch,
    Batches,
    Indices,
    Mask,
    Numbers,
    Tokens,
    offsets_of,
    regroup,
)
from gensim_jose.corpus.encoded import MEMORY_BYTES
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.store import BLOCK_TOKENS, BlockStore
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.document_rows import DocumentRows
from gensim_jose.plugin.training.feed import AnyFeed
from gensim_jose.storage import files

_TOKENS_AT_ONCE = 32 * BLOCK_TOKENS


class KeptCorpus:
    """Each document is stored once, as token ids under its serial number. It is never saved."""

    def __init__(self, model: BaseModel) -> None:
        stream = files.scratch_file(MEMORY_BYTES, model.temp_dir)
        weakref.finalize(self, files.discard, stream)
        self._store = BlockStore(stream, [], "the temporary corpus")
        self._words = list(model.wv.index_to_key)
        self._counts = np.zeros(len(self._words) + 1)  # the last is for unknown words
        self._serials: Indices = model.dv.serials
        self._tokens = np.zeros(len(self._serials), np.int64)  # that it has of each row

    @property
    def total_words(self) -> int:
        return sum(block.tokens for block in self._store.blocks)

    @property
    def word_counts(self) -> Numbers:
        return self._counts[:-1]

    def _follow(self, dv: DocumentRows) -> None:
        if dv.serials is not self._serials:
            tokens = np.zeros(len(dv) + 1, np.int64)
            tokens[dv.rows_of_serials(self._serials, 0 * self._serials)] = self._tokens
            self._serials, self._tokens = dv.serials, tokens[:-1]

    def holds(self, model: BaseModel, rows: Mask) -> bool:
        """Whether it has these documents, under the numbers that the model's words have now."""
        self._follow(model.dv)
        return bool(self._tokens[rows].all()) and model.wv.index_to_key == self._words

    def take_in(self, model: BaseModel, feed: AnyFeed, rows: Indices) -> None:
        """Store what it lacks of a run's documents. A tag may stand for several."""
        dv = model.dv
        self._follow(dv)
        is_lacking = (self._tokens < np.maximum(dv.word_counts, 1)) & dv.is_text
        if not (is_lacking[rows] & (dv.word_counts[rows] > 0)).any():
            return
        for batch in feed.batches(None):
            batch = replace(batch, tags=batch.tags + (feed.span.start or 0))
            owners = np.repeat(np.arange(len(batch)), batch.tag_counts)
            batch = batch.take(np.unique(owners[is_lacking[batch.tags]]))
            np.add.at(self._tokens, batch.tags, np.repeat(batch.lengths, batch.tag_counts))
            np.add.at(self._counts, batch.tokens, 1)
            self._store.append(replace(batch, tags=dv.serials[batch.tags]))

    def feed(self, model: BaseModel) -> KeptFeed:
        return KeptFeed(
            self._store,
            np.append(look_up(model.wv.key_to_index, self._words), -1).astype(np.int32),
            model.dv.snapshot(),
        )


class KeptFeed:
    """Serves the kept documents that the model still has, for pooling."""

    span = slice(None)

    def __init__(self, store: BlockStore, word_rows: Tokens, dv: DocumentRows) -> None:
        self._store, self._word_rows, self._dv = store, word_rows, dv

    def batches(self, random: object) -> Batches:
        for batch in regroup(self._store, _TOKENS_AT_ONCE):
            rows = self._dv.rows_of_serials(batch.tags, 0 * batch.tags)
            tag_offsets = offsets_of(rows >= 0)[batch.tag_offsets]
            yield Batch(self._word_rows[batch.tokens], batch.offsets, rows[rows >= 0], tag_offsets)

    def expect_quick_passes(self) -> None:
        """It is encoded already."""

    def clear_wordless_rows(self) -> None:
        """Each run has cleared its own."""
