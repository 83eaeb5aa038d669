"""Which stored documents an untagged corpus holds, told by the hashes of their tokens."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Hashes, Indices, Mask

# A text of fewer tokens may well be written twice, as "thank you" is.
SHORT_TEXT = 10


def ranks_among_equals(values: Hashes) -> Indices:
    """Return 0 for each value's first appearance, 1 for its second, and so on."""
    order = np.argsort(values, kind="stable")
    ranks = np.empty(len(values), np.int64)
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return ranks


def first_of_equals(hashes: Hashes) -> Indices:
    """Return the place at which each hash first appears. A 0 equals no other."""
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    return np.where(hashes == 0, np.arange(len(hashes)), firsts[groups])


def may_be_among(hashes: Hashes, wanted: Hashes) -> Mask:
    """Mark all of `hashes` that are `wanted`, and a few others. This needs no sorting."""
    size = 1 << (16 * len(wanted)).bit_length()
    by_last_bits = np.zeros(size, bool)
    by_last_bits[wanted & (size - 1)] = True
    return np.asarray(by_last_bits[hashes & (size - 1)] & (hashes != 0))


class Matcher:
    """Gives each text of a corpus a row that holds that text, and no row twice.

    The corpus may come in parts. `stored` has each row's hash, or 0 for a row to leave alone. Of
    several rows with one text, those with the lowest `ranks` are given first. `wanted` may give
    all the hashes that will be asked for, which spares sorting the others.
    """

    def __init__(
        self, stored: Hashes, ranks: NDArray[Any] | None = None, wanted: Hashes | None = None
    ) -> None:
        rows = np.flatnonzero(stored if wanted is None else may_be_among(stored, wanted))
        if ranks is not None:
            rows = rows[np.argsort(ranks[rows], kind="stable")]
        self._rows = rows[np.argsort(stored[rows], kind="stable")]
        self._sorted = stored[self._rows]
        self._given = np.zeros(len(rows) + 1, np.int64)  # at the first place of each hash

    def rows(self, hashes: Hashes) -> Indices:
        """Return each text's row, or -1."""
        first = np.searchsorted(self._sorted, hashes)
        places = first + self._given[first] + ranks_among_equals(hashes)
        is_found = places < np.searchsorted(self._sorted, hashes, "right")
        np.add.at(self._given, first[is_found], 1)
        rows = np.full(len(hashes), -1)
        rows[is_found] = self._rows[places[is_found]]
        return rows


def rows_of_texts(stored: Hashes, hashes: Hashes, ranks: NDArray[Any] | None = None) -> Indices:
    if np.array_equal(stored, hashes) and hashes.all():
        return np.arange(len(hashes))
    return Matcher(stored, ranks, hashes).rows(hashes)


def repeated_rows(stored: Hashes, hashes: Hashes, lengths: Indices, removed: Hashes) -> Indices:
    """Return the row of each text that is a stored document given again, and -1 for a new one.

    A corpus repeats stored documents if it contains all of them, if it contains only such, or if
    most of it is long texts that are stored. A single short text is always new. The `removed`
    texts count as stored, in rows that follow the others.
    """
    known = np.concatenate([stored, removed])
    rows = rows_of_texts(known, hashes)
    is_held, is_long = rows >= 0, lengths >= SHORT_TEXT
    has_all = 0 < np.count_nonzero(stored) == np.count_nonzero(is_held & (rows < len(stored)))
    has_only_stored = np.isin(hashes[~is_held], hashes[is_held]).all()
    is_mostly_stored = 2 * np.count_nonzero(is_held & is_long) > len(hashes)
    if (has_all or has_only_stored or is_mostly_stored) and (len(hashes) > 1 or is_long.any()):
        return rows
    return np.full(len(hashes), -1)
