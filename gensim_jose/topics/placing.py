"""Which topic a vector belongs to, if any."""

from __future__ import annotations

import numpy as np

from gensim_jose.core.batch import Floats, Hashes, Indices
from gensim_jose.topics import tree
from gensim_jose.topics.reference import VOTERS, nearest
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE


def fingerprints(vectors: Floats) -> Hashes:
    """Return 40 bits that tell each vector from any other."""
    factors = np.random.RandomState(0).randint(1, 2**62, vectors.shape[1], np.int64) | 1
    sums = np.empty(len(vectors), np.int64)
    for start in range(0, len(vectors), 8192):
        bits = np.ascontiguousarray(vectors[start : start + 8192], "<f4").view("<i4")
        sums[start : start + 8192] = bits.astype(np.int64) @ factors
    return sums >> 24


def look_up(known: Hashes, leaves: Indices, wanted: Hashes) -> Indices:
    """Return the leaf of the placed document that has each hash, or NONE."""
    if len(known) != len(leaves) or not len(known):
        return np.full(len(wanted), NONE)
    order = np.lexsort((leaves == NONE, known))
    rows = order[np.searchsorted(known, wanted, sorter=order) % len(order)]
    return np.where(known[rows] == wanted, leaves[rows], NONE)


def _winners(votes: Indices, own: Indices) -> Indices:
    """Return each row's commonest vote. Its `own` counts too, and breaks a tie."""
    votes = np.column_stack([own, votes])
    counts = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
    return np.asarray(votes[np.arange(len(votes)), counts.argmax(axis=1)])


def place(
    state: State, vectors: Floats, rows: Indices, familiarity: Floats, is_judged: bool = True
) -> Indices:
    """Return the leaf for each of `rows`, which are not among the placed documents."""
    leaves, fits = tree.place(state.roots, vectors, rows)
    reference = state.reference
    if reference is None:  # topics of format 1 have only a least cosine for each centre
        least = np.array([leaf.least_fit for leaf in tree.leaves_of(state.roots)])[leaves]
        return np.where((fits >= least) | (not is_judged), leaves, NONE)
    among = reference.vectors()
    for part, chunk in tree.unit_chunks(vectors, rows):
        places, cosines = nearest(chunk, among, VOTERS)
        # A small corpus has fewer near neighbours than there are voters.
        voters = max(min(VOTERS, len(among) // (2 * len(state.topics))), 1)
        leaves[part] = _winners(state.leaves[reference.rows[places[:, :voters]]], leaves[part])
        if is_judged:
            leaves[part][~reference.accepts(cosines, familiarity[rows[part]])] = NONE
    return leaves


def fits_of(state: State, vectors: Floats, leaves: Indices) -> Floats:
    """Return each vector's cosine to its leaf's centre or, if it has none, to the nearest."""
    everything, centres = (
        np.arange(len(vectors)),
        [leaf.centre for leaf in tree.leaves_of(state.roots)],
    )
    _, fits = tree.place(state.roots, vectors, everything)
    for part, chunk in tree.unit_chunks(vectors, everything):
        own = np.einsum("ij,ij->i", chunk, np.array(centres)[leaves[part]])
        fits[part] = np.where(leaves[part] == NONE, fits[part], own)
    return fits
