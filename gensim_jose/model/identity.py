"""Which stored documents an untagged corpus holds, told by the hashes of their tokens."""

from __future__ import annotations

import numpy as np

from gensim_jose.core.batch import Hashes, Indices, Mask

# A text of fewer tokens may well be written twice, as "thank you" is.
SHORT_TEXT = 10
# A run of stored texts in their stored order is no coincidence if it is this long, and is less
# likely by chance than one in 2 to the power of so many bits.
_LONG_RUN = 16
_SURPRISE_BITS = 20


def _ranks_among_equals(values: Hashes) -> Indices:
    """Return 0 for each value's first appearance, 1 for its second, and so on."""
    order = np.argsort(values, kind="stable")
    ranks = np.empty(len(values), np.int64)
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return ranks


def first_of_equals(hashes: Hashes) -> Indices:
    """Return the place at which each hash first appears. A 0 equals no other."""
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    return np.where(hashes == 0, np.arange(len(hashes)), firsts[groups])


def first_occurrences(hashes: Hashes, among: Hashes) -> Mask:
    """Mark as many appearances of each hash as `among` has of it."""
    among = np.sort(among)
    counts = np.searchsorted(among, hashes, "right") - np.searchsorted(among, hashes)
    return _ranks_among_equals(hashes) < counts


class Matcher:
    """Gives each text of a corpus a row that holds that text, and no row twice.

    Where several rows hold it, it gets the one that keeps its place among its neighbours, as in a
    diff, or else the first that is free. The corpus may come in parts.

    `stored` has each row's hash, or 0 for a row to leave alone. `wanted` may give all the hashes
    that will be asked for, which spares sorting the others.
    """

    def __init__(self, stored: Hashes, wanted: Hashes | None = None) -> None:
        self._stored = np.append(stored, 0)  # the row -1 matches nothing
        rows = np.flatnonzero(stored)
        if wanted is not None:  # a table of the hashes' last bits rules most rows out at once
            size = 1 << (16 * len(wanted)).bit_length()
            may_be_wanted = np.zeros(size, bool)
            may_be_wanted[wanted & (size - 1)] = True
            rows = rows[may_be_wanted[stored[rows] & (size - 1)]]
        self._order = rows[np.argsort(stored[rows], kind="stable")]
        self._sorted = stored[self._order]
        self._is_taken = np.zeros(len(self._stored), bool)
        self._last_row = -1

    def holders(self, hashes: Hashes) -> Indices:
        """Count the rows that hold each text."""
        return np.searchsorted(self._sorted, hashes, "right") - np.searchsorted(
            self._sorted, hashes
        )

    def _give(self, rows: Indices, offered: Indices, hashes: Hashes) -> None:
        """Let texts that have no row take the offered one, if it is free and holds them."""
        offered = np.where((offered >= 0) & (offered < len(self._stored)), offered, -1)
        fits = (rows < 0) & (self._stored[offered] == hashes) & ~self._is_taken[offered]
        places = np.flatnonzero(fits)
        taken, first = np.unique(offered[places], return_index=True)
        rows[places[first]] = taken
        self._is_taken[taken] = True

    def rows(self, hashes: Hashes) -> Indices:
        """Return each text's row, or -1."""
        rows, places = np.full(len(hashes), -1), np.arange(len(hashes))
        if not len(self._order):
            return rows
        first, holders = np.searchsorted(self._sorted, hashes), self.holders(hashes)
        _, groups, repeats = np.unique(hashes, return_inverse=True, return_counts=True)
        is_unique = (holders == 1) & (repeats[groups] == 1)
        self._give(rows, np.where(is_unique, self._order[first % len(self._order)], -1), hashes)

        # A text's row less its place: for the start, for each unique text, and for the end.
        anchors = np.flatnonzero(rows >= 0)
        ends = self._last_row + 1, len(self._stored) - 1 - len(hashes)
        shifts = np.concatenate([ends[:1], rows[anchors] - anchors, ends[1:]])
        before = np.searchsorted(anchors, places)
        is_leading = (before == 0) & (len(anchors) > 0) & (self._last_row < 0)
        if not len(anchors) and self._count_fits(hashes, ends[1]) >= self._count_fits(
            hashes, ends[0]
        ):
            is_leading[:] = True
        for neighbour in (before + is_leading, before + ~is_leading):
            self._give(rows, places + shifts[neighbour], hashes)

        left = np.flatnonzero((rows < 0) & (holders > 0))
        if len(left):
            free = np.append(self._order[~self._is_taken[self._order]], -1)
            nth = np.searchsorted(self._stored[free[:-1]], hashes[left])
            offered = np.full(len(rows), -1)
            offered[left] = free[np.minimum(nth + _ranks_among_equals(hashes[left]), len(free) - 1)]
            self._give(rows, offered, hashes)
        if (rows >= 0).any():
            self._last_row = int(rows[rows >= 0][-1])
        return rows

    def _count_fits(self, hashes: Hashes, shift: int) -> int:
        rows = np.clip(np.arange(len(hashes)) + shift, -1, len(self._stored) - 1)
        return int(np.count_nonzero(self._stored[rows] == hashes))


def rows_of_texts(stored: Hashes, hashes: Hashes) -> Indices:
    if np.array_equal(stored, hashes):
        return np.arange(len(hashes))
    return Matcher(stored, hashes).rows(hashes)


def repeated_rows(stored: Hashes, hashes: Hashes, lengths: Indices) -> Indices:
    """Return the row of each text that is a stored document given again, and -1 for a new one.

    A new document may have an old text, so one equal hash shows little. Order shows more.
    """
    matcher = Matcher(stored, hashes)
    rows = matcher.rows(hashes)
    places = np.flatnonzero(rows >= 0)
    if not len(places):
        return rows
    # Runs of texts that follow each other both here and in the store.
    ranks = np.cumsum(stored != 0)[rows[places]]
    starts = np.flatnonzero(np.append(True, np.diff(ranks) != 1))
    sizes = np.diff(starts, append=len(places))
    holders, total = matcher.holders(hashes[places]), np.count_nonzero(stored)
    # One text many times in a row shows no more than it does once.
    is_change = np.append(True, np.diff(hashes[places]) != 0)
    surprise = np.add.reduceat(is_change * np.log2(total / holders), starts)
    is_dense = 2 * sizes > places[starts + sizes - 1] - places[starts]
    is_start = (places[starts] == 0) & (sizes > 1)
    is_sure = is_dense & (surprise > _SURPRISE_BITS) & ((sizes >= _LONG_RUN) | is_start)
    # However few they are: all the corpus, or all the store at the corpus's start.
    is_all = is_start & is_dense & ((sizes == len(hashes)) | (sizes == total))
    is_sure |= is_all & (np.add.reduceat(is_change * lengths[places], starts) >= SHORT_TEXT)
    is_repeat = np.repeat(is_sure, sizes)

    # A corpus that was edited or reordered: most of its texts are telling by themselves.
    is_long = lengths[places] >= SHORT_TEXT
    is_telling = (holders == 1) & (is_long | np.repeat(sizes > 1, sizes))
    if 2 * np.count_nonzero(is_repeat | is_telling) > len(hashes) > 2:
        is_repeat[: np.flatnonzero(is_repeat | is_telling)[-1] + 1] = True
    rows[places[~is_repeat]] = -1
    return rows
