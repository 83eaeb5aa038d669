"""Placing documents in existing topics. Nothing here changes the topics.

``place`` decides on each document in this order:

1. A text or a vector that has been placed before gets the same leaf again.
2. If a document is close to the centroid of a new subject's topic, it joins without a vote.
3. Any other document gets the commonest leaf among its nearest neighbours in the ``Reference``, or
   becomes an outlier if those neighbours are too far away.
"""

from __future__ import annotations

import numpy as np

from gensim_jose.core.batch import Floats, Hashes, Indices, Mask
from gensim_jose.core.neighbours import nearest
from gensim_jose.corpus.identity import first_occurrences
from gensim_jose.topics import tree
from gensim_jose.topics.reference import N_NEIGHBORS, n_voters_for
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE

# A document has two topics if its strength for each is at least this. ``second_topics`` defines
# strength, so that an average document of a topic has about 1.
MIN_SECOND_TOPIC_STRENGTH = 0.6


def fingerprints(vectors: Floats, rows: Indices) -> Hashes:
    """Return a 40-bit hash of each vector at `rows`, by which an identical vector is recognised."""
    factors = np.random.RandomState(0).randint(1, 2**62, vectors.shape[1], np.int64) | 1
    sums = np.empty(len(rows), np.int64)
    for start in range(0, len(rows), 8192):
        bits = np.ascontiguousarray(vectors[rows[start : start + 8192]], "<f4").view("<i4")
        sums[start : start + 8192] = bits.astype(np.int64) @ factors
    return sums >> 24


def _find_decided_rows(state: State, row_hashes: Hashes, hashes: Hashes) -> Indices:
    """Return for each of `hashes` a row that has that hash and has been placed, or else -1.

    `row_hashes` has a hash for each of the state's rows, or is empty if the hashes are unknown.
    """
    if len(row_hashes) != len(state.leaves):
        return np.full(len(hashes), -1, np.int64)
    rows = np.flatnonzero(state.is_placed & (row_hashes != 0))
    if not len(rows):
        return np.full(len(hashes), -1, np.int64)
    rows = rows[np.argsort(row_hashes[rows], kind="stable")]
    rows = rows[np.searchsorted(row_hashes[rows], hashes) % len(rows)]
    return np.where(row_hashes[rows] == hashes, rows, -1)


def _majority_votes(votes: Indices, nearest_leaves: Indices) -> Indices:
    """Return each document's commonest vote. Its nearest leaf counts as a vote, and wins a tie."""
    votes = np.column_stack([nearest_leaves, votes])
    counts = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
    return np.asarray(votes[np.arange(len(votes)), counts.argmax(axis=1)])


def _belongs_to_subject(state: State, leaves: Indices, similarities: Floats) -> Mask:
    """Mark the documents whose nearest leaf is a new subject's, and that are near its centroid.

    These documents skip the vote and the outlier test. A new subject may have too few documents to
    win a vote, or to provide near neighbours.
    """
    is_subject, nodes = state.subject_leaves(), tree.leaves_of(state.roots)
    thresholds = np.full(len(nodes), np.inf)
    if state.reference and is_subject.any():
        centroids = np.array([node.centre for node in nodes])
        for leaf, threshold in state.reference.min_similarities(state.leaves, centroids).items():
            if is_subject[leaf]:
                thresholds[leaf] = threshold
    return np.asarray(similarities >= thresholds[leaves])


def _place_by_neighbours(
    state: State, vectors: Floats, rows: Indices, familiarity: Floats, allows_outliers: bool
) -> tuple[Indices, Floats]:
    """Return a leaf and a confidence for each of `rows`, from the vote of its neighbours."""
    leaves, similarities = tree.nearest_leaves(state.roots, vectors, rows)
    confidences = np.full(len(rows), np.nan, np.float32)
    reference = state.reference
    if reference is None or not reference.has_vectors:
        # The topics were loaded without their model, so only the centroids are available.
        thresholds = np.array([leaf.least_fit for leaf in tree.leaves_of(state.roots)])[leaves]
        is_accepted = (similarities >= thresholds) | (not allows_outliers)
        return np.where(is_accepted, leaves, NONE), confidences
    reference_vectors, numbers = reference.vectors(), state.topic_numbers()
    n_voters = n_voters_for(len(reference_vectors), len(state.topics))
    is_in_subject = _belongs_to_subject(state, leaves, similarities)
    for part, chunk in tree.unit_chunks(vectors, rows):
        neighbours, cosines = nearest(chunk, reference_vectors, max(n_voters, N_NEIGHBORS))
        voters = reference.rows[neighbours[:, :n_voters]]
        winners = _majority_votes(state.leaves[voters], leaves[part])
        if allows_outliers:
            winners[~reference.accepts(cosines, familiarity[rows[part]])] = NONE
        keeps_nearest = is_in_subject[part] | ((winners == NONE) & (not allows_outliers))
        leaves[part] = np.where(keeps_nearest, leaves[part], winners)
        # The confidence is the share of the voters that agree, each counted by its own confidence.
        agrees = numbers[voters] == state.topic_numbers(leaves[part])[:, None]
        voter_confidences = np.nan_to_num(state.confidences[voters], nan=1)
        confidences[part] = np.mean(agrees * voter_confidences, axis=1)
    return leaves, confidences


def place(
    state: State,
    vectors: Floats,
    rows: Indices,
    hashes: Hashes,
    familiarity: Floats,
    allows_outliers: bool = True,
) -> tuple[Indices, Floats]:
    """Return a leaf (NONE for an outlier) and a confidence for each of `rows`.

    `hashes` (of the texts) and `familiarity` have an element for each of `vectors`, which is 0 if
    the text is unknown. Equal texts get the same leaf.
    """
    hashes = hashes[rows]
    # Look for the same text among the placed documents, and failing that for the same vector.
    earlier_rows = _find_decided_rows(state, state.hashes, hashes)
    is_new_text = earlier_rows < 0
    earlier_rows[is_new_text] = _find_decided_rows(
        state, state.fingerprints, fingerprints(vectors, rows[is_new_text])
    )
    leaves = np.append(state.leaves, NONE)[earlier_rows]
    confidences = np.append(state.confidences, np.float32("nan"))[earlier_rows]
    undecided = np.flatnonzero((earlier_rows < 0) | ((leaves == NONE) & (not allows_outliers)))
    leaves[undecided], confidences[undecided] = _place_by_neighbours(
        state, vectors, rows[undecided], familiarity, allows_outliers
    )
    originals = first_occurrences(hashes)
    return leaves[originals], confidences[originals]


def centroid_similarities(state: State, vectors: Floats, leaves: Indices) -> Floats:
    """Return each vector's cosine similarity to its leaf, or for an outlier to the nearest leaf."""
    rows = np.arange(len(vectors))
    centroids = np.array([leaf.centre for leaf in tree.leaves_of(state.roots)])
    _, similarities = tree.nearest_leaves(state.roots, vectors, rows)
    for part, chunk in tree.unit_chunks(vectors, rows):
        to_own_leaf = np.einsum("ij,ij->i", chunk, centroids[leaves[part]])
        similarities[part] = np.where(leaves[part] == NONE, similarities[part], to_own_leaf)
    return similarities


def second_topics(state: State, vectors: Floats, leaves: Indices) -> Indices:
    """Return the second topic of each vector that clearly has two topics, and NONE for the rest.

    Each vector is fitted by least squares as a sum of its own topic's centroid and one other
    centroid, for every other topic in turn.
    """
    topics = list(state.topics.values())
    numbers = np.array([topic.number for topic in topics])
    centroids = np.array([topic.center for topic in topics], np.float32)
    tightness = np.array([topic.tightness for topic in topics]).clip(1e-6)
    centroid_cosines = centroids @ centroids.T
    rows, seconds = np.flatnonzero(leaves != NONE), np.full(len(leaves), NONE, np.int64)
    topic_indices = np.searchsorted(numbers, state.topic_numbers(leaves[rows]))
    for part, chunk in tree.unit_chunks(vectors, rows):
        own_topics, positions = topic_indices[part], np.arange(len(chunk))
        cosines, overlaps = chunk @ centroids.T, centroid_cosines[own_topics]
        own_cosines = cosines[positions, own_topics][:, None]
        # A topic's strength is the vector's projection on the part of the centroid that is
        # orthogonal to the other centroid, divided by the topic's tightness.
        sines = np.sqrt(np.maximum(1 - overlaps**2, 1e-4))
        other_strengths = (cosines - own_cosines * overlaps) / sines / tightness
        own_strengths = (own_cosines - cosines * overlaps) / sines / tightness[own_topics, None]
        strengths = np.minimum(own_strengths, other_strengths)
        strengths[positions, own_topics] = 0
        has_second = strengths.max(axis=1) >= MIN_SECOND_TOPIC_STRENGTH
        seconds[rows[part]] = np.where(has_second, numbers[strengths.argmax(axis=1)], NONE)
    return seconds
