"""Which topic a vector belongs to, if any."""

from __future__ import annotations

import numpy as np

from gensim_jose.core.batch import Floats, Hashes, Indices, Mask
from gensim_jose.core.neighbours import nearest
from gensim_jose.corpus.identity import first_of_equals
from gensim_jose.topics import tree
from gensim_jose.topics.reference import N_NEIGHBORS, voters_among
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE

# A document has two topics if each explains this much of what it explains of its own members.
SECOND_TOPIC = 0.6


def fingerprints(vectors: Floats, rows: Indices) -> Hashes:
    """Return 40 bits that tell each of these vectors from any other."""
    factors = np.random.RandomState(0).randint(1, 2**62, vectors.shape[1], np.int64) | 1
    sums = np.empty(len(rows), np.int64)
    for start in range(0, len(rows), 8192):
        bits = np.ascontiguousarray(vectors[rows[start : start + 8192]], "<f4").view("<i4")
        sums[start : start + 8192] = bits.astype(np.int64) @ factors
    return sums >> 24


def look_up(state: State, known: Hashes, wanted: Hashes) -> Indices:
    """Return the row of a settled document that has each hash, or -1."""
    if len(known) != len(state.leaves):
        return np.full(len(wanted), -1)
    rows = np.flatnonzero(state.is_settled & (known != 0))
    if not len(rows):
        return np.full(len(wanted), -1)
    rows = rows[np.argsort(known[rows], kind="stable")]
    rows = rows[np.searchsorted(known[rows], wanted) % len(rows)]
    return np.where(known[rows] == wanted, rows, -1)


def _winners(votes: Indices, own: Indices) -> Indices:
    """Return each row's commonest vote. Its `own` counts too, and breaks a tie."""
    votes = np.column_stack([own, votes])
    counts = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
    return np.asarray(votes[np.arange(len(votes)), counts.argmax(axis=1)])


def _fits_subject(state: State, leaves: Indices, fits: Floats) -> Mask:
    """Mark the rows whose nearest leaf is a new subject's, and that fit it as its members do.

    A young subject has too few members to win a vote, or to give a row near neighbours.
    """
    is_subject, nodes = state.subject_leaves(), tree.leaves_of(state.roots)
    least = np.full(len(nodes), np.inf)
    if state.reference and is_subject.any():
        centres = np.array([node.centre for node in nodes])
        for leaf, fit in state.reference.least_fits(state.leaves, centres).items():
            least[leaf] = fit if is_subject[leaf] else np.inf
    return np.asarray(fits >= least[leaves])


def _by_neighbours(
    state: State, vectors: Floats, rows: Indices, familiarity: Floats, is_judged: bool
) -> tuple[Indices, Floats]:
    leaves, fits = tree.place(state.roots, vectors, rows)
    reference, confidences = state.reference, np.full(len(rows), np.nan, np.float32)
    if reference is None or not reference.codes.size:  # they were loaded without their model
        least = np.array([leaf.least_fit for leaf in tree.leaves_of(state.roots)])[leaves]
        return np.where((fits >= least) | (not is_judged), leaves, NONE), confidences
    among, numbers = reference.vectors(), state.numbers()
    count, is_held = voters_among(len(among), len(state.topics)), _fits_subject(state, leaves, fits)
    for part, chunk in tree.unit_chunks(vectors, rows):
        places, cosines = nearest(chunk, among, max(count, N_NEIGHBORS))
        voters = reference.rows[places[:, :count]]
        winners = _winners(state.leaves[voters], leaves[part])
        if is_judged:
            winners[~reference.accepts(cosines, familiarity[rows[part]])] = NONE
        keeps_nearest = is_held[part] | ((winners == NONE) & (not is_judged))
        leaves[part] = np.where(keeps_nearest, leaves[part], winners)
        agrees = numbers[voters] == state.numbers(leaves[part])[:, None]
        confidences[part] = np.mean(
            agrees * np.nan_to_num(state.confidences[voters], nan=1), axis=1
        )
    return leaves, confidences


def place(
    state: State, vectors: Floats, rows: Indices, hashes: Hashes, familiarity: Floats,
    is_judged: bool = True,
) -> tuple[Indices, Floats]:  # fmt: skip
    """Return a leaf and a confidence for each of `rows`. The other arrays are as `vectors`.

    A vector or a text that has been placed keeps its leaf, and equal texts get the same one.
    """
    hashes = hashes[rows]
    known = look_up(state, state.hashes, hashes)
    known[known < 0] = look_up(state, state.fingerprints, fingerprints(vectors, rows[known < 0]))
    leaves = np.append(state.leaves, NONE)[known]
    confidences = np.append(state.confidences, np.float32("nan"))[known]
    new = np.flatnonzero((known < 0) | ((leaves == NONE) & (not is_judged)))
    leaves[new], confidences[new] = _by_neighbours(
        state, vectors, rows[new], familiarity, is_judged
    )
    originals = first_of_equals(hashes)
    return leaves[originals], confidences[originals]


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


def second_topics(state: State, vectors: Floats, leaves: Indices) -> Indices:
    """Return another topic for each vector that clearly has two, and NONE for the others.

    The vector is written as a sum of its own topic's centroid and another's, by least squares.
    """
    topics = list(state.topics.values())
    numbers = np.array([topic.number for topic in topics])
    centres = np.array([topic.center for topic in topics], np.float32)
    tightness = np.array([topic.tightness for topic in topics])
    rows, seconds = np.flatnonzero(leaves != NONE), np.full(len(leaves), NONE)
    owns, between = np.searchsorted(numbers, state.numbers(leaves[rows])), centres @ centres.T
    for part, chunk in tree.unit_chunks(vectors, rows):
        cosines, overlaps, places = chunk @ centres.T, between[owns[part]], np.arange(len(chunk))
        own = cosines[places, owns[part]][:, None]
        # What a topic explains beyond the first, and the first beyond it, against their members'.
        spread = np.sqrt(np.maximum(1 - overlaps**2, 1e-4))
        other = (cosines - own * overlaps) / spread / tightness.clip(1e-6)
        first = (own - cosines * overlaps) / spread / tightness[owns[part], None].clip(1e-6)
        strengths = np.minimum(first, other)
        strengths[places, owns[part]] = 0
        is_clear = strengths.max(axis=1) >= SECOND_TOPIC
        seconds[rows[part]] = np.where(is_clear, numbers[strengths.argmax(axis=1)], NONE)
    return seconds
