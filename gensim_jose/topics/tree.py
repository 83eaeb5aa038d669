"""The tree of centroids that assigns a vector to a topic.

A fit creates one root node for each topic. Merging topics gives their leaves the same topic number.
Splitting a topic gives each of its leaves children, and only the vectors that reach that leaf
choose among the children. An edit therefore never moves a document of another topic.

Other modules identify a leaf by its index in ``leaves_of(roots)``.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from gensim_jose.core.batch import Floats, Indices, Numbers
from gensim_jose.core.sphere import lengths_of

NONE = -1  # in place of a leaf index, a topic number or a class
_ROWS_AT_ONCE = 1 << 13


@dataclass(eq=False)
class Node:
    """A cluster in the tree. The field names are keys in saved files."""

    centre: Floats  # the centroid, of length 1, or zeros if it has not been computed
    number: int = NONE  # the topic that a leaf belongs to
    # If the topics were loaded without their model, a vector whose cosine similarity to the
    # centroid is below this value is an outlier.
    least_fit: float = 0.0
    children: list[Node] = field(default_factory=list)
    is_subject: bool = False  # True for a root that a refit added for a new subject


def leaves_of(nodes: list[Node]) -> list[Node]:
    """Return the leaves in depth-first order. A node without children is its own leaf."""
    return [leaf for node in nodes for leaf in leaves_of(node.children) or [node]]


def unit_chunks(vectors: Floats, rows: Indices) -> Iterator[tuple[slice, Floats]]:
    """Yield each chunk of `rows` as a slice of `rows` and its vectors, normalised to length 1."""
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        yield part, unit_rows(vectors, rows[part])


def unit_rows(vectors: Floats, rows: Indices) -> Floats:
    """Return a copy of the vectors at `rows`, normalised to length 1."""
    selected = np.asarray(vectors[rows], np.float32)
    selected /= lengths_of(selected)[:, None]
    return selected


def _descend(nodes: list[Node], chunk: Floats) -> tuple[Indices, Floats]:
    """Follow the nearest centroid at each level. Return the leaves reached and the similarities."""
    cosines = chunk @ np.array([node.centre for node in nodes]).T
    nearest_nodes = cosines.argmax(axis=1)
    similarities = cosines[np.arange(len(chunk)), nearest_nodes]
    first_leaves = np.cumsum([0, *(len(leaves_of([node])) for node in nodes)])
    leaves = first_leaves[nearest_nodes]
    for index, node in enumerate(nodes):
        if node.children:
            reaches_node = nearest_nodes == index
            child_leaves, similarities[reaches_node] = _descend(node.children, chunk[reaches_node])
            leaves[reaches_node] += child_leaves
    return leaves, similarities


def nearest_leaves(roots: list[Node], vectors: Floats, rows: Indices) -> tuple[Indices, Floats]:
    """Return the leaf that each of `rows` reaches, and its cosine similarity to that centroid."""
    leaves, similarities = np.empty(len(rows), np.int64), np.empty(len(rows), np.float32)
    for part, chunk in unit_chunks(vectors, rows):
        leaves[part], similarities[part] = _descend(roots, chunk)
    return leaves, similarities


def sums_by_group(vectors: Floats, rows: Indices, groups: Indices, n_groups: int) -> Numbers:
    """Sum the normalised vectors of `rows` by group. `groups` gives the group of each row."""
    sums = np.zeros((n_groups, vectors.shape[1]))
    for part, chunk in unit_chunks(vectors, rows):
        membership = np.ones(len(chunk), np.float32), groups[part], np.arange(len(chunk) + 1)
        sums += sparse.csc_matrix(membership, (n_groups, len(chunk))) @ chunk
    return sums


def set_centroids(nodes: list[Node], leaf_sums: Numbers) -> None:
    """Set each node's centroid to the normalised sum of its leaves' rows in `leaf_sums`.

    A node whose sum is zero, because it has no documents, keeps its centroid.
    """
    first_leaf = 0
    for node in nodes:
        node_sums = leaf_sums[first_leaf : first_leaf + len(leaves_of([node]))]
        first_leaf += len(node_sums)
        total = node_sums.sum(axis=0)
        if length := np.linalg.norm(total):
            node.centre = (total / length).astype(np.float32)
        set_centroids(node.children, node_sums)


def reset_centroids(nodes: list[Node], vector_size: int) -> None:
    """Replace every centroid with zeros."""
    for node in nodes:
        node.centre = np.zeros(vector_size, np.float32)
        reset_centroids(node.children, vector_size)


def prune(nodes: list[Node], dropped_leaves: list[Node]) -> list[Node]:
    """Remove `dropped_leaves`, and every node that has no leaf left. Return the remaining nodes."""
    kept = [node for node in nodes if not set(leaves_of([node])) <= set(dropped_leaves)]
    for node in kept:
        node.children = prune(node.children, dropped_leaves)
    return kept
