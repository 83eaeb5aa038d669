"""Exact nearest neighbours by cosine."""

from __future__ import annotations

import math

import numpy as np

from gensim_jose.core.batch import Floats, Indices

_ROWS_AT_ONCE = 256


def _partitioned(values: Floats, count: int) -> Indices:
    """As ``argpartition``, but through ``partition``, which is three times as fast."""
    places = np.flatnonzero(values >= np.partition(values, -count)[:, -count, None])
    if len(places) != len(values) * count:  # some values are equal
        return np.argpartition(values, -count)[:, -count:]
    columns: Indices = places.reshape(-1, count) % values.shape[1]
    return columns


def _largest(values: Floats, count: int) -> Indices:
    """Return the columns of each row's largest values, in any order.

    Those all lie in the `count` groups of columns that have the largest maxima. Finding the maxima
    is several times as fast as partitioning the whole row.
    """
    rows, width = values.shape
    size = math.isqrt(width // count)
    if size < 4:
        return _partitioned(values, count)
    groups = width // size
    maxima = values[:, : size * groups].reshape(rows, size, groups).max(axis=1)
    best = _partitioned(maxima, count)
    members = (best[:, None, :] + groups * np.arange(size)[:, None]).reshape(rows, -1)
    rest = np.broadcast_to(np.arange(size * groups, width), (rows, width - size * groups))
    columns = np.hstack([members, rest])
    chosen = _partitioned(np.take_along_axis(values, columns, 1), count)
    return np.take_along_axis(columns, chosen, 1)


def nearest(vectors: Floats, among: Floats, count: int) -> tuple[Indices, Floats]:
    """Return each vector's `count` nearest, and their cosines, the nearest first."""
    count = min(count, len(among))
    places = np.empty((len(vectors), count), np.int64)
    cosines = np.empty((len(vectors), count), np.float32)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        products = vectors[part] @ among.T
        best = _largest(products, count)
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(products, best, 1)), 1)
        places[part], cosines[part] = best, np.take_along_axis(products, best, 1)
    return places, cosines
