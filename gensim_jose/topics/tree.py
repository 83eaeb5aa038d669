"""The centres that place a vector in a topic.

A topic is one leaf or, once merged, several. A split gives a leaf children, and only the vectors
that reach it choose among those. So no edit moves a document of any other topic.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from gensim_jose.core.batch import Floats, Indices, Numbers
from gensim_jose.core.sphere import lengths_of

NONE = -1
_ROWS_AT_ONCE = 1 << 13


@dataclass(eq=False)
class Node:
    centre: Floats
    number: int = NONE  # of a leaf's topic
    least_fit: float = 0.0  # without the model, a vector below this cosine belongs to none
    children: list[Node] = field(default_factory=list)
    is_subject: bool = False  # it was found as a new subject, and not by k-means


def leaves_of(nodes: list[Node]) -> list[Node]:
    return [leaf for node in nodes for leaf in leaves_of(node.children) or [node]]


def unit_chunks(vectors: Floats, rows: Indices) -> Iterator[tuple[slice, Floats]]:
    """Yield the chosen rows with length 1, a few at a time, and their places within `rows`."""
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        yield part, unit_rows(vectors, rows[part])


def unit_rows(vectors: Floats, rows: Indices) -> Floats:
    chosen = np.asarray(vectors[rows], np.float32)
    chosen /= lengths_of(chosen)[:, None]
    return chosen


def _descend(nodes: list[Node], chunk: Floats) -> tuple[Indices, Floats]:
    cosines = chunk @ np.array([node.centre for node in nodes]).T
    best = cosines.argmax(axis=1)
    fits = cosines[np.arange(len(chunk)), best]
    first_leaves = np.cumsum([0, *(len(leaves_of([node])) for node in nodes)])
    leaves = first_leaves[best]
    for index, node in enumerate(nodes):
        if node.children:
            is_its = best == index
            below, fits[is_its] = _descend(node.children, chunk[is_its])
            leaves[is_its] += below
    return leaves, fits


def place(roots: list[Node], vectors: Floats, rows: Indices) -> tuple[Indices, Floats]:
    """Return each row's index into ``leaves_of(roots)``, and its cosine to that centre."""
    leaves, fits = np.empty(len(rows), np.int64), np.empty(len(rows), np.float32)
    for part, chunk in unit_chunks(vectors, rows):
        leaves[part], fits[part] = _descend(roots, chunk)
    return leaves, fits


def sums_by_group(vectors: Floats, rows: Indices, groups: Indices, count: int) -> Numbers:
    sums = np.zeros((count, vectors.shape[1]))
    for part, chunk in unit_chunks(vectors, rows):
        layout = np.ones(len(chunk), np.float32), groups[part], np.arange(len(chunk) + 1)
        sums += sparse.csc_matrix(layout, (count, len(chunk))) @ chunk
    return sums


def move_to(nodes: list[Node], sums: Numbers) -> None:
    """Turn each node to the sum of its leaves' `sums`. One with none stays."""
    first = 0
    for node in nodes:
        own = sums[first : first + len(leaves_of([node]))]
        first += len(own)
        if length := np.linalg.norm(own.sum(axis=0)):
            node.centre = (own.sum(axis=0) / length).astype(np.float32)
        move_to(node.children, own)


def forget_centres(nodes: list[Node], size: int) -> None:
    for node in nodes:
        node.centre = np.zeros(size, np.float32)
        forget_centres(node.children, size)


def pruned(nodes: list[Node], gone: list[Node]) -> list[Node]:
    """Drop some leaves, and any node that is left with none."""
    kept = [node for node in nodes if not set(leaves_of([node])) <= set(gone)]
    for node in kept:
        node.children = pruned(node.children, gone)
    return kept
