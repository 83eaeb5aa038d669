"""Operations on matrices whose rows are unit vectors."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Mask
from gensim_jose.core.parallel import Pool, row_ranges

# A row whose squared length is this close to 1 is not normalised again, so that a frozen row stays
# exactly the same.
TOLERANCE = 2e-5
_CHUNK_ELEMENTS = 1 << 18


def _chunks(matrix: Floats) -> Iterator[tuple[int, Floats]]:
    """Yield (first row number, view) for consecutive chunks of rows, to limit temporary memory."""
    rows = max(_CHUNK_ELEMENTS // matrix.shape[1], 1)
    for start in range(0, len(matrix), rows):
        yield start, matrix[start : start + rows]


def squared_lengths(matrix: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.einsum("ij,ij->i", matrix, matrix)  # type: ignore[no-any-return]


def first_bad_row(matrix: Floats) -> int | None:
    """Return the first row whose squared length is NaN or infinite, or None if there is none."""
    for start, chunk in _chunks(matrix):
        finite = np.isfinite(squared_lengths(chunk))
        if not finite.all():
            return start + int(finite.argmin())
    return None


def normalise(matrix: Floats) -> None:
    """Scale rows to length 1 in place. A zero or non-finite row becomes (1, 0, 0, ...)."""
    for _, chunk in _chunks(matrix):
        squared = squared_lengths(chunk)
        rows = np.flatnonzero(~(np.abs(squared - 1) <= TOLERANCE))
        if not len(rows):
            continue
        degenerate = rows[~((squared[rows] > 1e-30) & np.isfinite(squared[rows]))]
        chunk[degenerate] = 0
        chunk[degenerate, 0] = squared[degenerate] = 1
        if len(rows) == len(chunk):
            chunk /= np.sqrt(squared)[:, None]
        else:
            chunk[rows] /= np.sqrt(squared[rows])[:, None]


def fill_random(matrix: Floats, seed: list[int], bias: float, threads: int = 1) -> None:
    """Fill a matrix with random unit vectors, which `bias` tilts towards the first axis.

    `bias` is relative to the length of the random part. The result does not depend on `threads`.
    """
    size = matrix.shape[1]

    def fill(rows: slice) -> None:
        # Skip the random numbers of the earlier rows. Each 64-bit draw yields two floats.
        bits = np.random.PCG64(seed).advance(rows.start * size // 2)
        random = np.random.Generator(bits)
        for _, chunk in _chunks(matrix[rows]):
            random.random(dtype=np.float32, out=chunk)
            chunk -= 0.5
            # Sqrt(size / 12) is the typical length of a row of uniform numbers in [-0.5, 0.5).
            chunk[:, 0] += bias * np.sqrt(size / 12)
            normalise(chunk)

    parts = row_ranges(len(matrix))
    with contextlib.closing(Pool(max(min(threads, len(parts)), 1))) as pool:
        list(pool.map(fill, parts))


def zero_rows(matrix: Floats) -> Mask:
    """Return a mask of the rows that are all zeros."""
    return np.logical_not(matrix.any(axis=1))  # type: ignore[no-any-return]


def lengths_of(matrix: NDArray[Any]) -> NDArray[Any]:
    """Return each row's length, or 1 for a zero row, so that dividing by it never gives NaN."""
    lengths: NDArray[Any] = np.sqrt(squared_lengths(matrix))
    lengths[lengths == 0] = 1
    return lengths


def normalised(vectors: Floats) -> Floats:
    """Return a float32 copy whose rows have length 1. A row of zeros stays zeros."""
    return np.asarray(vectors / lengths_of(vectors)[:, None], np.float32)
