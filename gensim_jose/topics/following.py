"""Keeping fitted topics in step with a model that gains and loses documents, or is retrained.

No document changes its topic here, and nothing here needs scikit-learn.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gensim_jose.core.batch import Indices
from gensim_jose.jose import JoSE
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
    # The rows that were left out vote too, as group 0. Copies would vouch for each other.
    rows = documents.rows[documents.is_original]
    leaves = np.full(len(state.leaves), NONE)
    leaves[rows] = np.where(state.was_fitted, state.leaves + 1, NONE)[rows]
    if (leaves != NONE).any():
        familiarity = documents.store.familiarity
        state.reference = Reference.of(documents.vectors, leaves, familiarity, random)


def _take_over(state: State, documents: Members, placements: Placements) -> None:
    rows = documents.store.rows_of_serials(placements["serials"], placements["hashes"])
    is_new = ~np.append(state.is_settled, True)[rows]
    for name in ("leaves", "confidences"):
        getattr(state, name)[rows[is_new]] = placements[name][is_new]
    state.was_placed[rows[is_new]] = True


def _move_to_new_space(state: State, model: JoSE, documents: Members) -> None:
    """Each centroid becomes the mean of its members' new vectors."""
    rows = documents.rows[state.leaves[documents.rows] != NONE]
    count = len(tree.leaves_of(state.roots))
    tree.forget_centres(state.roots, model.vector_size)
    tree.move_to(
        state.roots, tree.sums_by_group(documents.vectors, rows, state.leaves[rows], count)
    )
    state.space, state.reference = model.space, None


def follow(
    state: State, model: JoSE, documents: Members, recorded: Sequence[Placements]
) -> Indices:
    """Place the documents that neither the state nor the database has placed. Returns those."""
    state.move_to(documents.store)
    for placements in recorded:
        _take_over(state, documents, placements)
    if not state.is_in_space_of(model):
        _move_to_new_space(state, model, documents)
    if state.reference is None:
        take_reference(state, documents, np.random.default_rng(0))
    elif not state.reference.codes.size:
        state.reference = state.reference.with_vectors(documents.vectors)
    new = documents.rows[~state.is_settled[documents.rows]]
    state.leaves[new], state.confidences[new] = placing.place(
        state, documents.vectors, new, state.hashes, documents.store.familiarity
    )
    state.was_placed[new] = True
    return new
