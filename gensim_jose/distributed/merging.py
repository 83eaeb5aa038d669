"""Merging the workers' changes to a row, by AdaSum (Maleki et al., 2021)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gensim_jose.core import sphere
from gensim_jose.core.batch import Floats, Indices

_CHUNK_NUMBERS = 1 << 15
# AdaSum looks at a change's direction alone, so mere rounding in one worker's row would halve
# another's change along it. A change shorter than this counts for less, down to nothing.
_LEAST_CHANGE = 1e-3


class Rows(NamedTuple):
    """Some rows of a matrix, in ascending order."""

    numbers: Indices
    values: Floats

    @property
    def nbytes(self) -> int:
        return self.numbers.nbytes + self.values.nbytes


def adasum(p: Floats, q: Floats) -> Floats:
    """Add orthogonal changes and average equal ones, row by row. Overwrites both."""
    half_product = np.einsum("ij,ij->i", p, q) / 2
    for change in (p, q):
        squared = np.maximum(sphere.squared_lengths(change), _LEAST_CHANGE**2)
        change *= (1 - half_product / squared)[:, None]
    p += q
    return p


def merge(base: Floats, versions: Sequence[Rows]) -> Rows:
    """Apply every worker's version of its rows to `base`. Returns the rows that changed."""
    is_changed = np.zeros(len(base), bool)
    for version in versions:
        is_changed[version.numbers] = True
    numbers = np.flatnonzero(is_changed)
    merged = np.empty((len(numbers), base.shape[1]), np.float32)
    step = max(_CHUNK_NUMBERS // base.shape[1], 1)
    for start in range(0, len(numbers), step):
        chunk = numbers[start : start + step]
        before, changes = base.take(chunk, axis=0), []
        for version in versions:
            first, last = np.searchsorted(version.numbers, [chunk[0], chunk[-1] + 1])
            after = before.copy()
            after[np.searchsorted(chunk, version.numbers[first:last])] = version.values[first:last]
            after -= before
            changes.append(after)
        while len(changes) > 1:  # pairwise, up a tree
            pairs = zip(changes[::2], changes[1::2])
            changes = [adasum(p, q) for p, q in pairs] + changes[len(changes) // 2 * 2 :]
        before += changes[0]
        before /= np.sqrt(np.maximum(sphere.squared_lengths(before), 1e-30))[:, None]
        base[chunk] = merged[start : start + step] = before
    return Rows(numbers, merged)
