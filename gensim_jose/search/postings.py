"""Which documents hold each word. Adding a document rebuilds little."""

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

# Recent documents join the others once they have so many counts, and an eighth of the others'.
_FEW_COUNTS = 1 << 16


class Holders(NamedTuple):
    """Some documents in ascending order, with a number for each."""

    rows: NDArray[np.integer[Any]]
    values: Floats

    def among(self, rows: NDArray[np.integer[Any]]) -> Mask:
        """Mark those of `rows` that are among these."""
        if not len(self.rows):
            return np.zeros(len(rows), bool)
        return np.asarray(self.rows.take(np.searchsorted(self.rows, rows), mode="clip") == rows)


def _order_by(columns: NDArray[np.int32]) -> Indices:
    """Sort by two halves in turn, since NumPy has a radix sort only for 16 bits."""
    order = np.argsort(columns.astype(np.uint16), kind="stable")
    if columns.max(initial=0) >> 16:
        order = order[np.argsort((columns >> 16).astype(np.uint16)[order], kind="stable")]
    return order


@dataclass
class _Segment:
    documents: WordCounts  # its columns are the whole index's, and it lists no words
    lengths: Floats | None = None

    @functools.cached_property
    def by_word(self) -> tuple[Indices, NDArray[np.int32], NDArray[np.uint8]]:
        """Where each word's entries start, and each entry's document and count."""
        _, columns, counts, offsets = self.documents
        order = _order_by(columns)
        rows = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
        return offsets_of(np.bincount(columns)), rows[order], counts[order]


def _stacked(*parts: WordCounts) -> _Segment:
    parts = tuple(part for part in parts if part.documents) or parts[:1]
    if len(parts) == 1:
        return _Segment(parts[0])
    columns, counts, lengths = zip(*((p.columns, p.counts, np.diff(p.offsets)) for p in parts))
    offsets = offsets_of(np.concatenate(lengths))
    return _Segment(WordCounts([], np.concatenate(columns), np.concatenate(counts), offsets))


class Postings:
    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._main = self._recent = _Segment(WordCounts.join([]))

    def __len__(self) -> int:
        return self._main.documents.documents + self._recent.documents.documents

    def add(self, documents: WordCounts) -> None:
        columns = number(self.numbers, documents.words, adds=True).take(documents.columns)
        main = self._main.documents
        self._recent = _stacked(
            self._recent.documents, documents._replace(words=[], columns=columns)
        )
        size = len(self._recent.documents.columns)
        if size > max(_FEW_COUNTS, len(main.columns) // 8) or not main.documents:
            self._main = _stacked(main, self._recent.documents)
            self._recent = _Segment(WordCounts.join([]))

    def word_counts(self) -> WordCounts:
        whole = _stacked(self._main.documents, self._recent.documents).documents
        return whole._replace(words=list(self.numbers))

    def keep(self, is_kept: Mask) -> None:
        self._main = _Segment(self.word_counts().take(is_kept)._replace(words=[]))
        self._recent = _Segment(WordCounts.join([]))

    def lengths(self, word_lengths: NDArray[np.uint8]) -> Floats:
        """Return each document's sum of its words' lengths, which must never change."""
        parts = []
        for segment in (self._main, self._recent):
            if segment.lengths is None:
                _, columns, counts, offsets = segment.documents
                sums = offsets_of(np.multiply(word_lengths[columns], counts, dtype=np.int32))
                segment.lengths = np.diff(sums[offsets]).astype(np.float32)
            parts.append(segment.lengths)
        return np.concatenate(parts)

    def holders(self, words: Sequence[int] | Indices) -> Holders:
        """Return the documents that hold any of these words, and how often they do in all."""
        words, rows, counts, first = np.asarray(words, np.int64), [], [], 0
        for segment in (self._main, self._recent):
            starts, its_rows, its_counts = segment.by_word
            known = words[words < len(starts) - 1]
            places: Indices | slice = (
                slice(*starts[known[0] : known[0] + 2])
                if len(known) == 1
                else ranges(starts[known], starts[known + 1] - starts[known])
            )
            rows.append(its_rows[places] + first)
            counts.append(its_counts[places])
            first += segment.documents.documents
        holders, times = np.concatenate(rows), np.concatenate(counts, dtype=np.float32)
        if len(words) < 2 or not len(holders):
            return Holders(holders, times)
        order = np.argsort(holders, kind="stable")  # this merges the sorted runs
        firsts = np.flatnonzero(np.diff(holders[order], prepend=-1))
        return Holders(holders[order[firsts]], np.add.reduceat(times[order], firsts))
