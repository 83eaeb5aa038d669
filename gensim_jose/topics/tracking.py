"""Keeping fitted topics in step with a model that gains and loses documents, or is retrained.

No document changes its topic here, and nothing here needs scikit-learn.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gensim_jose.core.batch import Indices
from gensim_jose.plugin.interface import JoSE
from gensim_jose.topics import placing, tree
from gensim_jose.topics.members import Members
from gensim_jose.topics.reference import Reference
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE

# Some documents' serials, hashes, leaves and confidences, as the database stores them.
Placements = dict[str, Any]


def placements_of(state: State, rows: Indices) -> Placements:
    names = "serials", "hashes", "leaves", "confidences"
    return {name: getattr(state, name)[rows] for name in names}


def take_reference(state: State, documents: Members, random: np.random.Generator) -> None:
    rows = documents.rows[documents.is_original]  # copies would make each other seem typical
    # Rows that the examples left out vote too, for no topic. Later outliers do not.
    can_vote = (state.leaves != NONE) | (state.was_fitted == 1)
    if can_vote[rows].any():
        groups = np.where(can_vote, state.leaves + 1, NONE)
        familiarity = documents.store.familiarity
        state.reference = Reference.of(documents.vectors, rows, groups, familiarity, random)


def _take_over(state: State, documents: Members, placements: Placements) -> None:
    rows = documents.store.rows_of_serials(placements["serials"], placements["hashes"])
    is_new = ~np.append(state.is_settled, True)[rows]
    for name in ("leaves", "confidences"):
        getattr(state, name)[rows[is_new]] = placements[name][is_new]
    state.was_placed[rows[is_new]] = True


def move_centroids(state: State, documents: Members) -> None:
    """Make each centroid the mean of its members' present vectors."""
    rows = documents.rows[state.leaves[documents.rows] != NONE]
    count = len(tree.leaves_of(state.roots))
    sums = tree.sums_by_group(documents.vectors, rows, state.leaves[rows], count)
    tree.move_to(state.roots, sums)


def move_to_new_space(state: State, model: JoSE, documents: Members) -> None:
    tree.forget_centres(state.roots, model.vector_size)
    move_centroids(state, documents)
    state.space, state.reference = model.space, None


def follow(
    state: State, model: JoSE, documents: Members, recorded: Sequence[Placements]
) -> Indices:
    """Place the documents that neither the state nor the database has placed. Returns those."""
    state.move_to(documents.store, state.rows_in(documents.store))
    for placements in recorded:
        _take_over(state, documents, placements)
    if not state.is_in_space_of(model):
        move_to_new_space(state, model, documents)
    if state.reference is None:
        take_reference(state, documents, np.random.default_rng(0))
    elif not state.reference.codes.size:
        state.reference = state.reference.with_vectors(documents.vectors)
    new = documents.rows[~state.is_settled[documents.rows]]
    state.leaves[new], state.confidences[new] = placing.place(
        state, documents.vectors, new, state.hashes, documents.store.familiarity
    )
    blank = np.flatnonzero(documents.is_blank & ~state.is_settled)
    state.was_placed[new] = state.was_placed[blank] = True
    return np.append(new, blank)
