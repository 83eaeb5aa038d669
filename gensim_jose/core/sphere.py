"""Matrices whose rows lie on the unit sphere."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Mask
from gensim_jose.core.parallel import Pool, row_ranges

# Squared lengths within this of 1 are left alone, so that a frozen row keeps its bits.
TOLERANCE = 2e-5
_CHUNK_NUMBERS = 1 << 18


def _chunks(matrix: Floats) -> Iterator[tuple[int, Floats]]:
    rows = max(_CHUNK_NUMBERS // matrix.shape[1], 1)
    for start in range(0, len(matrix), rows):
        yield start, matrix[start : start + rows]


def squared_lengths(matrix: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.einsum("ij,ij->i", matrix, matrix)  # type: ignore[no-any-return]


def first_bad_row(matrix: Floats) -> int | None:
    """Find a row with NaN, or whose length overflows."""
    for start, chunk in _chunks(matrix):
        finite = np.isfinite(squared_lengths(chunk))
        if not finite.all():
            return start + int(finite.argmin())
    return None


def normalise(matrix: Floats) -> None:
    """Bring rows to length 1 in place. A row with no direction becomes the first axis."""
    for _, chunk in _chunks(matrix):
        squared = squared_lengths(chunk)
        rows = np.flatnonzero(~(np.abs(squared - 1) <= TOLERANCE))
        if not len(rows):
            continue
        lost = rows[~((squared[rows] > 1e-30) & np.isfinite(squared[rows]))]
        chunk[lost] = 0
        chunk[lost, 0] = squared[lost] = 1
        if len(rows) == len(chunk):
            chunk /= np.sqrt(squared)[:, None]
        else:
            chunk[rows] /= np.sqrt(squared[rows])[:, None]


def fill_random(matrix: Floats, seed: list[int], bias: float, threads: int = 1) -> None:
    """Give each row a random direction, plus `bias` times the first axis."""
    size = matrix.shape[1]

    def fill(rows: slice) -> None:
        bits = np.random.PCG64(seed).advance(rows.start * size // 2)  # a draw makes two floats
        random = np.random.Generator(bits)
        for _, chunk in _chunks(matrix[rows]):
            random.random(dtype=np.float32, out=chunk)
            chunk -= 0.5
            chunk[:, 0] += bias * np.sqrt(size / 12)  # the root is a row's expected length
            normalise(chunk)

    parts = row_ranges(len(matrix))
    with contextlib.closing(Pool(max(min(threads, len(parts)), 1))) as pool:
        list(pool.map(fill, parts))


def zero_rows(matrix: Floats) -> Mask:
    return np.logical_not(matrix.any(axis=1))  # type: ignore[no-any-return]


def lengths_of(matrix: NDArray[Any]) -> NDArray[Any]:
    """Return each row's length, or 1 for zeros, which are then similar to nothing and not NaN."""
    lengths: NDArray[Any] = np.sqrt(squared_lengths(matrix))
    lengths[lengths == 0] = 1
    return lengths
