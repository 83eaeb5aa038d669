"""Matches untagged documents to a model's stored documents by the hashes of their tokens.

A hash of 0 means that the document's hash is unknown, and matches nothing.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Hashes, Indices, Mask

# Different documents with fewer tokens than this may well have the same text, such as "thank you".
MIN_LONG_TEXT_TOKENS = 10


def occurrence_ranks(values: Hashes) -> Indices:
    """Return 0 for each value's first appearance, 1 for its second, and so on."""
    order = np.argsort(values, kind="stable")
    ranks = np.empty(len(values), np.int64)
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return ranks


def first_occurrences(hashes: Hashes) -> Indices:
    """Return, for each hash, the index of its first occurrence. Each 0 counts as unique."""
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    return np.where(hashes == 0, np.arange(len(hashes)), firsts[groups])


def may_be_among(hashes: Hashes, wanted: Hashes) -> Mask:
    """Return a mask of the `hashes` that are in `wanted`, with a few false positives.

    This is a quick filter that needs no sorting.
    """
    # This is a Bloom filter with one hash function: the low bits of the hash.
    size = 1 << (16 * len(wanted)).bit_length()
    is_wanted = np.zeros(size, bool)
    is_wanted[wanted & (size - 1)] = True
    return np.asarray(is_wanted[hashes & (size - 1)] & (hashes != 0))


class RowMatcher:
    """Assigns each text to a stored row that has the same hash, and uses no row twice.

    `rows` may be called repeatedly, with consecutive parts of a corpus. `stored` has each row's
    hash, or 0 for a row that must not match. Among rows with the same hash, those with the lowest
    `ranks` are assigned first. `wanted` optionally lists all hashes that will be looked up, so that
    other rows need not be sorted.
    """

    def __init__(
        self, stored: Hashes, ranks: NDArray[Any] | None = None, wanted: Hashes | None = None
    ) -> None:
        rows = np.flatnonzero(stored if wanted is None else may_be_among(stored, wanted))
        if ranks is not None:
            rows = rows[np.argsort(ranks[rows], kind="stable")]
        self._rows = rows[np.argsort(stored[rows], kind="stable")]
        self._sorted_hashes = stored[self._rows]
        # The number of assigned rows for each hash, stored at the hash's first sorted position.
        self._n_assigned = np.zeros(len(rows) + 1, np.int64)

    def rows(self, hashes: Hashes) -> Indices:
        """Return the row of each hash, or -1 if no unassigned row has that hash."""
        first = np.searchsorted(self._sorted_hashes, hashes)
        places = first + self._n_assigned[first] + occurrence_ranks(hashes)
        is_found = places < np.searchsorted(self._sorted_hashes, hashes, "right")
        np.add.at(self._n_assigned, first[is_found], 1)
        rows = np.full(len(hashes), -1, np.int64)
        rows[is_found] = self._rows[places[is_found]]
        return rows


def match_hashes(stored: Hashes, hashes: Hashes, ranks: NDArray[Any] | None = None) -> Indices:
    """Return the row in `stored` of each of `hashes`, or -1. See ``RowMatcher``."""
    if np.array_equal(stored, hashes) and hashes.all():
        return np.arange(len(hashes), dtype=np.int64)
    return RowMatcher(stored, ranks, hashes).rows(hashes)


def repeated_rows(stored: Hashes, hashes: Hashes, lengths: Indices, removed: Hashes) -> Indices:
    """Return the row of each text that repeats a stored document, and -1 for each new text.

    A new document may have the same text as a stored one by chance. So matches count as repeats
    only if the corpus contains all stored documents, contains only stored documents, or consists
    mostly of stored texts that are long. A single short text is always new.

    `lengths` are the texts' numbers of tokens. `removed` has the hashes of removed documents, which
    count as stored, in rows that follow those of `stored`.
    """
    known = np.concatenate([stored, removed])
    if not len(known):
        return np.full(len(hashes), -1, np.int64)
    rows = match_hashes(known, hashes)
    is_matched, is_long = rows >= 0, lengths >= MIN_LONG_TEXT_TOKENS
    has_all = 0 < np.count_nonzero(stored) == np.count_nonzero(is_matched & (rows < len(stored)))
    has_only_stored = np.isin(hashes[~is_matched], hashes[is_matched]).all()
    is_mostly_stored = 2 * np.count_nonzero(is_matched & is_long) > len(hashes)
    if (has_all or has_only_stored or is_mostly_stored) and (len(hashes) > 1 or is_long.any()):
        return rows
    return np.full(len(hashes), -1, np.int64)
