"""Fitting topics again. A document that has been placed moves only into a new topic."""

from __future__ import annotations

import numpy as np

from gensim_jose.core.batch import Floats, Indices
from gensim_jose.plugin.interface import JoSE
from gensim_jose.topics import subjects, tracking, tree
from gensim_jose.topics.members import Members
from gensim_jose.topics.state import State
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE, Node


def _topics_still_hold(vectors: Floats, rows: Indices, leaves: Indices) -> bool:
    """Another corpus may have the same tags. If so, half of the rows do not predict the others."""
    if len(rows) < 2:
        return False
    sums = tree.sums_by_group(vectors, rows[::2], leaves[::2], leaves.max() + 1)
    nodes = [Node(np.zeros(vectors.shape[1], np.float32)) for _ in sums]
    tree.move_to(nodes, sums)
    accuracy = np.mean(tree.place(nodes, vectors, rows[1::2])[0] == leaves[1::2])
    chance = np.bincount(leaves).max() / len(leaves)
    return bool(accuracy >= chance + (1 - chance) / 3)


def carry_by_documents(state: State, model: JoSE, documents: Members) -> bool:
    """Move the topics to another model that has some of their documents, if it has."""
    found = state.rows_in_another(documents.store)
    is_shared = np.isin(found, documents.rows) & (state.leaves != NONE)
    if not _topics_still_hold(documents.vectors, found[is_shared], state.leaves[is_shared]):
        return False
    state.move_to(documents.store, found)
    state.drop_empty_leaves()
    tracking.move_to_new_space(state, model, documents)
    state.next_serial = 0  # the two models number their documents apart
    return True


def centroids_from_words(topics: list[Topic], model: JoSE) -> list[Node]:
    """Return a node for each topic whose first word, and most other words, the model knows."""
    nodes = []
    for topic in topics:
        words = [word for word, _ in topic.words]
        known = [word for word in words if word in model.wv.key_to_index]
        if known and 2 * len(known) >= len(words) and known[0] == words[0]:
            nodes.append(Node(model.infer_vector(known), topic.number))
    return nodes


def add_new_subjects(state: State, documents: Members) -> None:
    """Give each new subject a leaf, as yet without a number. Every document must be placed."""
    recent = np.flatnonzero(documents.store.serials >= state.next_serial)
    for members in subjects.since_fit(state, documents, recent):
        state.leaves[members] = len(tree.leaves_of(state.roots))
        state.confidences[members], state.was_fitted[members] = np.nan, 1
        state.roots.append(Node(np.zeros_like(state.roots[0].centre), is_subject=True))
    tracking.move_centroids(state, documents)
