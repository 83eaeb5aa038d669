"""The inverted index: for each word, the documents that contain it.

New documents go into a small second segment, so that adding one does not sort the whole index
again.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Indices, Mask, offsets_of
from gensim_jose.corpus.numbering import number
from gensim_jose.plugin.texts.word_counts import WordCounts, ranges

# The recent segment is merged into the main one when it has more than this many (document, word)
# pairs, and more than an eighth as many as the main segment.
_MIN_MERGE_SIZE = 1 << 16


class PostingList(NamedTuple):
    """Entries in ascending order, each with a value: a word's count, or its score."""

    rows: NDArray[np.integer[Any]]
    values: Floats

    def contains(self, rows: NDArray[np.integer[Any]]) -> Mask:
        """Mark each of `rows` that is in this list."""
        if not len(self.rows):
            return np.zeros(len(rows), bool)
        return np.asarray(self.rows.take(np.searchsorted(self.rows, rows), mode="clip") == rows)


def _radix_argsort(columns: NDArray[np.int32]) -> Indices:
    """Argsort stably by the low and then the high half: NumPy radix-sorts only up to 16 bits."""
    order = np.argsort(columns.astype(np.uint16), kind="stable")
    if columns.max(initial=0) >> 16:
        order = order[np.argsort((columns >> 16).astype(np.uint16)[order], kind="stable")]
    return order


@dataclass
class _Segment:
    """The word counts of a run of consecutive entries."""

    documents: WordCounts  # its columns are ids in ``Postings.word_ids``, so it lists no words
    lengths: Floats | None = None  # cached by ``Postings.lengths``

    @functools.cached_property
    def by_word(self) -> tuple[Indices, NDArray[np.int32], NDArray[np.uint8]]:
        """The counts sorted by word: each word's offset, and each count's document and value."""
        _, columns, counts, offsets = self.documents
        order = _radix_argsort(columns)
        rows = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
        return offsets_of(np.bincount(columns)), rows[order], counts[order]


def _concatenate(*parts: WordCounts) -> _Segment:
    parts = tuple(part for part in parts if part.documents) or parts[:1]
    if len(parts) == 1:
        return _Segment(parts[0])
    columns, counts, lengths = zip(*((p.columns, p.counts, np.diff(p.offsets)) for p in parts))
    offsets = offsets_of(np.concatenate(lengths))
    return _Segment(WordCounts([], np.concatenate(columns), np.concatenate(counts), offsets))


class Postings:
    """The word counts of all entries, in a main segment followed by a recent segment."""

    def __init__(self) -> None:
        self.word_ids: dict[str, int] = {}  # words are only ever appended
        self._main = self._recent = _Segment(WordCounts.join([]))

    def __len__(self) -> int:
        return self._main.documents.documents + self._recent.documents.documents

    def add(self, documents: WordCounts) -> None:
        columns = number(self.word_ids, documents.words, adds=True).take(documents.columns)
        main = self._main.documents
        self._recent = _concatenate(
            self._recent.documents, documents._replace(words=[], columns=columns)
        )
        size = len(self._recent.documents.columns)
        if size > max(_MIN_MERGE_SIZE, len(main.columns) // 8) or not main.documents:
            self._main = _concatenate(main, self._recent.documents)
            self._recent = _Segment(WordCounts.join([]))

    def word_counts(self) -> WordCounts:
        whole = _concatenate(self._main.documents, self._recent.documents).documents
        return whole._replace(words=list(self.word_ids))

    def keep(self, is_kept: Mask) -> None:
        self._main = _Segment(self.word_counts().take(is_kept)._replace(words=[]))
        self._recent = _Segment(WordCounts.join([]))

    def lengths(self, word_lengths: NDArray[np.uint8]) -> Floats:
        """Return each document's length, where an occurrence of word i adds ``word_lengths[i]``.

        The result is cached, so the values for existing words must not change between calls.
        """
        parts = []
        for segment in (self._main, self._recent):
            if segment.lengths is None:
                _, columns, counts, offsets = segment.documents
                sums = offsets_of(np.multiply(word_lengths[columns], counts, dtype=np.int32))
                segment.lengths = np.diff(sums[offsets]).astype(np.float32)
            parts.append(segment.lengths)
        return np.concatenate(parts)

    def look_up(self, word_ids: Sequence[int] | Indices) -> PostingList:
        """Return the entries that contain any of these words, each with its total count of them."""
        word_ids = np.asarray(word_ids, np.int64)
        row_parts, count_parts, first_row = [], [], 0
        for segment in (self._main, self._recent):
            starts, segment_rows, segment_counts = segment.by_word
            known = word_ids[word_ids < len(starts) - 1]
            positions: Indices | slice = (
                slice(*starts[known[0] : known[0] + 2])  # faster for a single word
                if len(known) == 1
                else ranges(starts[known], starts[known + 1] - starts[known])
            )
            row_parts.append(segment_rows[positions] + first_row)
            count_parts.append(segment_counts[positions])
            first_row += segment.documents.documents
        rows, counts = np.concatenate(row_parts), np.concatenate(count_parts, dtype=np.float32)
        if len(word_ids) < 2 or not len(rows):
            return PostingList(rows, counts)
        # Add up the counts of each row. A stable sort is fast here, since it merges sorted runs.
        order = np.argsort(rows, kind="stable")
        run_starts = np.flatnonzero(np.diff(rows[order], prepend=-1))
        return PostingList(rows[order[run_starts]], np.add.reduceat(counts[order], run_starts))
