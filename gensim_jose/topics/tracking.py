"""Keeping fitted topics up to date with a model that gains or loses documents, or is retrained.

These functions never change the topic of a document that has been placed. They do not import
scikit-learn, because ``add`` uses them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gensim_jose.core.batch import Indices
from gensim_jose.plugin.interface import JoSE
from gensim_jose.topics import placing, tree
from gensim_jose.topics.members import DocumentSnapshot
from gensim_jose.topics.reference import Reference
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE
from gensim_jose.topics.words import vector_of

# The arrays "serials", "hashes", "leaves" and "confidences" for some documents. A collection's
# database stores these for the documents that ``add`` has placed.
Placements = dict[str, Any]


def placements_of(state: State, rows: Indices) -> Placements:
    names = "serials", "hashes", "leaves", "confidences"
    return {name: getattr(state, name)[rows] for name in names}


def sample_reference(
    state: State, documents: DocumentSnapshot, random: np.random.Generator
) -> None:
    """Draw a new ``state.reference``, the sample of documents that votes on new documents."""
    # Duplicates are left out, because they would be each other's nearest neighbours.
    rows = documents.rows[documents.is_original]
    # The outliers of a fit with ``allow_none`` vote for "outlier", and later outliers do not vote.
    # Only the former are pinned, so that tells them apart.
    can_vote = (state.leaves != NONE) | state.is_pinned
    if can_vote[rows].any():
        groups = np.where(can_vote, state.leaves + 1, NONE)  # the voting outliers are group 0
        familiarity = documents.store.familiarity
        state.reference = Reference.sample(documents.vectors, rows, groups, familiarity, random)


def _apply_placements(state: State, documents: DocumentSnapshot, placements: Placements) -> None:
    """Copy recorded placements into the state, for the documents that it has not placed."""
    rows = documents.store.rows_of_serials(placements["serials"], placements["hashes"])
    # A removed document has the row -1, and needs no placement.
    needs_placement = ~np.append(state.is_placed, True)[rows]
    for name in ("leaves", "confidences"):
        getattr(state, name)[rows[needs_placement]] = placements[name][needs_placement]
    state.was_examined[rows[needs_placement]] = True


def recompute_centroids(state: State, documents: DocumentSnapshot) -> None:
    """Set each centroid to the mean direction of its documents' current vectors."""
    rows = documents.rows[state.leaves[documents.rows] != NONE]
    n_leaves = len(tree.leaves_of(state.roots))
    sums = tree.sums_by_group(documents.vectors, rows, state.leaves[rows], n_leaves)
    tree.set_centroids(state.roots, sums)


def move_to_new_space(state: State, model: JoSE, documents: DocumentSnapshot) -> None:
    """Recompute the centroids in the model's space, and discard the old reference sample."""
    tree.reset_centroids(state.roots, model.vector_size)
    recompute_centroids(state, documents)
    for leaf in tree.leaves_of(state.roots):
        if not leaf.centre.any() and leaf.number in state.topics:  # all its documents were removed
            leaf.centre = vector_of([word for word, _ in state.topics[leaf.number].words], model)
    state.space, state.reference = model.space, None


def sync_with_model(
    state: State, model: JoSE, documents: DocumentSnapshot, recorded: Sequence[Placements]
) -> Indices:
    """Update the state for the model's current documents, and place the new documents.

    A new document that has a placement in `recorded`, from the collection's database, keeps that
    placement. Returns the rows of the new documents that had no recorded placement.
    """
    state.reindex(documents.store, state.find_rows(documents.store))
    for placements in recorded:
        _apply_placements(state, documents, placements)
    if not state.is_in_space_of(model):  # the collection has been retrained
        move_to_new_space(state, model, documents)
    if state.reference is None:
        sample_reference(state, documents, np.random.default_rng(0))
    elif not state.reference.has_vectors:
        state.reference = state.reference.with_vectors(documents.vectors)
    new_rows = documents.rows[~state.is_placed[documents.rows]]
    state.leaves[new_rows], state.confidences[new_rows] = placing.place(
        state, documents.vectors, new_rows, state.hashes, documents.store.familiarity
    )
    # A document with no known word becomes an outlier. Like any other, it remains one after a
    # retraining, so that counts that have been reported do not change.
    wordless_rows = np.flatnonzero(documents.has_no_known_word & ~state.is_placed)
    state.was_examined[new_rows] = state.was_examined[wordless_rows] = True
    return np.append(new_rows, wordless_rows)
