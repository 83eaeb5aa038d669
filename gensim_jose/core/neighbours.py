"""Exact nearest-neighbour search by cosine similarity."""

from __future__ import annotations

import math

import numpy as np

from gensim_jose.core.batch import Floats, Indices

_CHUNK_ROWS = 128


def _top_columns(values: Floats, count: int) -> Indices:
    """Return the columns of each row's `count` largest values, in any order.

    This uses ``partition`` where it can, because that is faster than ``argpartition``.
    """
    flat_indices = np.flatnonzero(values >= np.partition(values, -count)[:, -count, None])
    if len(flat_indices) != len(values) * count:  # there are ties at the threshold
        return np.argpartition(values, -count)[:, -count:]
    columns: Indices = flat_indices.reshape(-1, count) % values.shape[1]
    return columns


def _top_columns_by_groups(values: Floats, count: int) -> Indices:
    """Return the same result as ``_top_columns``, but faster for wide matrices.

    The columns are divided into groups. A row's largest values all lie in the `count` groups with
    the largest maxima, or in the leftover columns, so only those columns need to be partitioned.
    """
    rows, width = values.shape
    group_size = math.isqrt(width // count)
    if group_size < 4:
        return _top_columns(values, count)
    group_count = width // group_size
    maxima = (
        values[:, : group_size * group_count].reshape(rows, group_size, group_count).max(axis=1)
    )
    best_groups = _top_columns(maxima, count)
    members = (best_groups[:, None, :] + group_count * np.arange(group_size)[:, None]).reshape(
        rows, -1
    )
    leftover = np.broadcast_to(
        np.arange(group_size * group_count, width), (rows, width - group_size * group_count)
    )
    candidates = np.hstack([members, leftover])
    chosen = _top_columns(np.take_along_axis(values, candidates, 1), count)
    return np.take_along_axis(candidates, chosen, 1)


def nearest(vectors: Floats, among: Floats, count: int) -> tuple[Indices, Floats]:
    """Find the `count` rows of `among` that are nearest to each row of `vectors`.

    Returns their row numbers and their dot products, nearest first. For unit vectors, the dot
    products are cosine similarities.
    """
    count = min(count, len(among))
    neighbours = np.empty((len(vectors), count), np.int64)
    cosines = np.empty((len(vectors), count), np.float32)
    for start in range(0, len(vectors), _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        products = vectors[chunk] @ among.T
        best = _top_columns_by_groups(products, count)
        order = np.argsort(-np.take_along_axis(products, best, 1))
        best = np.take_along_axis(best, order, 1)
        neighbours[chunk], cosines[chunk] = best, np.take_along_axis(products, best, 1)
    return neighbours, cosines
