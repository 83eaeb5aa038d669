"""Temporary storage of a corpus whose first training is spread over several calls of ``train``.

Each call changes the word vectors, so the documents of the earlier calls must be pooled again.
"""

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
from gensim_jose.plugin.training.feed import BaseFeed
from gensim_jose.storage import files

_BATCH_TOKENS = 32 * BLOCK_TOKENS


class KeptCorpus:
    """The token ids of the documents trained so far, in temporary storage.

    Each document is stored once, tagged with its serial number. This is not saved with the model.
    """

    def __init__(self, model: BaseModel) -> None:
        stream = files.scratch_file(MEMORY_BYTES, model.temp_dir)
        weakref.finalize(self, files.discard, stream)
        self._store = BlockStore(stream, [], "the temporary corpus")
        self._words = list(model.wv.index_to_key)
        self._counts = np.zeros(len(self._words) + 1)  # the last entry counts unknown words
        self._serials: Indices = model.dv.serials
        # The number of tokens stored for each row of ``dv``.
        self._stored_tokens = np.zeros(len(self._serials), np.int64)

    @property
    def total_words(self) -> int:
        return sum(block.tokens for block in self._store.blocks)

    @property
    def word_counts(self) -> Numbers:
        return self._counts[:-1]

    def _realign_rows(self, dv: DocumentRows) -> None:
        """Realign the per-row token counts if rows of `dv` were added, moved or removed."""
        if dv.serials is not self._serials:
            # The extra entry receives the counts of removed documents, whose row is -1.
            tokens = np.zeros(len(dv) + 1, np.int64)
            tokens[dv.rows_of_serials(self._serials, 0 * self._serials)] = self._stored_tokens
            self._serials, self._stored_tokens = dv.serials, tokens[:-1]

    def contains(self, model: BaseModel, rows: Mask) -> bool:
        """Return whether these rows are stored, and the model's vocabulary is still the same."""
        self._realign_rows(model.dv)
        return bool(self._stored_tokens[rows].all()) and model.wv.index_to_key == self._words

    def add_missing(self, model: BaseModel, feed: BaseFeed, rows: Indices) -> None:
        """Store the documents of a run that are not yet stored. `rows` are the run's rows.

        Several documents may share a tag, so a row is complete only when all its tokens are stored.
        """
        dv = model.dv
        self._realign_rows(dv)
        is_incomplete = (self._stored_tokens < np.maximum(dv.word_counts, 1)) & dv.is_document
        if not (is_incomplete[rows] & (dv.word_counts[rows] > 0)).any():
            return
        for batch in feed.batches(None):
            batch = replace(batch, tags=batch.tags + (feed.span.start or 0))
            piece_of_tag = np.repeat(np.arange(len(batch)), batch.tag_counts)
            batch = batch.take(np.unique(piece_of_tag[is_incomplete[batch.tags]]))
            np.add.at(self._stored_tokens, batch.tags, np.repeat(batch.lengths, batch.tag_counts))
            np.add.at(self._counts, batch.tokens, 1)
            self._store.append(replace(batch, tags=dv.serials[batch.tags]))

    def feed(self, model: BaseModel) -> KeptFeed:
        return KeptFeed(
            self._store,
            np.append(look_up(model.wv.key_to_index, self._words), -1).astype(np.int32),
            model.dv.snapshot(),
        )


class KeptFeed:
    """A feed for pooling the stored documents. The tags of removed documents are dropped."""

    span = slice(None)

    def __init__(self, store: BlockStore, word_rows: Tokens, dv: DocumentRows) -> None:
        self._store, self._word_rows, self._dv = store, word_rows, dv

    def batches(self, random: object) -> Batches:
        for batch in regroup(self._store, _BATCH_TOKENS):
            rows = self._dv.rows_of_serials(batch.tags, 0 * batch.tags)
            tag_offsets = offsets_of(rows >= 0)[batch.tag_offsets]
            yield Batch(self._word_rows[batch.tokens], batch.offsets, rows[rows >= 0], tag_offsets)

    def expect_quick_passes(self) -> None:
        """Do nothing, because the documents are already encoded."""

    def clear_wordless_rows(self) -> None:
        """Do nothing, because each run has already cleared its wordless rows."""
