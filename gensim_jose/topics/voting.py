"""Smoothing the documents' topics by a vote of their nearest neighbours (label propagation).

1. A large sample of the documents become voters. Each is linked to its nearest other voters.
2. Each voter starts with a probability for each class. In each of several rounds, it takes the
   weighted mean of its neighbours' probabilities.
3. Each document outside the sample takes the weighted mean of its nearest voters, once.

The search for neighbours is approximate, so that the time is linear in the number of documents.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from gensim_jose.cluster import SphericalKMeans
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.core.neighbours import nearest
from gensim_jose.topics import tree
from gensim_jose.topics.clustering import fit_k_means
from gensim_jose.topics.members import DocumentSnapshot
from gensim_jose.topics.reference import n_voters_for
from gensim_jose.topics.samples import LARGE_SAMPLE

# The voters are partitioned into cells of about CELL_SIZE. A document looks for its neighbours only
# among the N_CANDIDATES voters that are nearest to the centroid of its cell.
N_CANDIDATES = 2000
CELL_SIZE = 100
ROUNDS = 8
# A neighbour's weight is proportional to exp(SHARPNESS * cosine similarity).
SHARPNESS = 8
# The winner's probability understates how often the winner is right. To calibrate the confidence,
# the probabilities are raised to this power and normalised again.
CONFIDENCE_POWER = 1.5


def _partition(voters: Floats) -> list[tree.Node]:
    """Return the centroids of the cells. Few voters form one cell, which is searched exactly."""
    if len(voters) <= 2 * N_CANDIDATES:
        return [tree.Node(voters[0])]
    starts = voters[::CELL_SIZE]
    estimator = SphericalKMeans(len(starts), init=starts, max_iter=4)
    return [tree.Node(centroid) for centroid in fit_k_means(voters, estimator)]


def _neighbour_weights(
    vectors: Floats, rows: Indices, voters: Floats, cells: list[tree.Node], n_neighbours: int
) -> Iterator[tuple[Indices, sparse.csr_matrix]]:
    """Yield batches of positions in `rows`, each with a matrix of its weights for the voters."""
    if not len(rows):
        return
    cell_of_row, _ = tree.nearest_leaves(cells, vectors, rows)
    order = np.argsort(cell_of_row, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(cell_of_row[order])) + 1):
        candidates = np.arange(len(voters))
        if len(cells) > 1:
            centroid = cells[cell_of_row[positions[0]]].centre
            candidates = np.argpartition(voters @ -centroid, N_CANDIDATES)[:N_CANDIDATES]
        for part, chunk in tree.unit_chunks(vectors, rows[positions]):
            neighbours, cosines = nearest(chunk, voters[candidates], n_neighbours)
            # A voter is its own nearest neighbour. Weights are relative to the second nearest and
            # at most 1, so that a voter does not outweigh all its neighbours.
            second_nearest = cosines[:, :2].min(axis=1, keepdims=True)
            weights = np.exp(SHARPNESS * np.minimum(cosines - second_nearest, 0))
            offsets = neighbours.shape[1] * np.arange(len(chunk) + 1)
            csr_arrays = weights.ravel(), candidates[neighbours].ravel(), offsets
            yield positions[part], sparse.csr_matrix(csr_arrays, (len(chunk), len(voters)))


def _weighted_means(weights: sparse.csr_matrix, probabilities: Floats) -> Floats:
    return np.asarray(weights @ probabilities / np.asarray(weights.sum(axis=1)), np.float32)


def vote(
    vectors: Floats,
    rows: Indices,
    initial_probabilities: Callable[[Indices], Floats],
    initial_weight: float,
    fixed: Indices,
) -> tuple[Indices, Floats]:
    """Return the winning class of each of `rows`, and the confidence in it.

    `initial_probabilities` takes positions in `rows`, and returns a row of class probabilities for
    each. Every round mixes these in with the weight `initial_weight`. The positions in `fixed`
    always vote, and keep their initial probabilities.
    """
    sample = np.random.default_rng(0).permutation(len(rows))[:LARGE_SAMPLE]
    voter_positions = np.concatenate([fixed, sample[~np.isin(sample, fixed)]])
    other_positions = np.setdiff1d(np.arange(len(rows)), voter_positions)
    voter_rows, other_rows = rows[voter_positions], rows[other_positions]
    voters = tree.unit_rows(vectors, voter_rows)
    probabilities = initial = initial_probabilities(voter_positions)

    cells = _partition(voters)
    n_neighbours = 1 + n_voters_for(len(voters), initial.shape[1])  # including the voter itself
    batches, matrices = zip(*_neighbour_weights(vectors, voter_rows, voters, cells, n_neighbours))
    graph = sparse.vstack(matrices, "csr")[np.argsort(np.concatenate(batches))]
    graph = graph + graph.T
    for _ in range(ROUNDS):
        votes = _weighted_means(graph, probabilities)
        probabilities = initial_weight * initial + (1 - initial_weight) * votes
        probabilities[: len(fixed)] = initial[: len(fixed)]

    winners, confidences = np.empty(len(rows), np.int64), np.empty(len(rows), np.float32)

    def record_winners(positions: Indices, final_probabilities: Floats) -> None:
        powers = final_probabilities**CONFIDENCE_POWER
        winners[positions] = powers.argmax(1)
        confidences[positions] = powers.max(1) / powers.sum(1)

    record_winners(voter_positions, probabilities)
    for batch, weights in _neighbour_weights(vectors, other_rows, voters, cells, n_neighbours):
        positions = other_positions[batch]
        prior = initial_weight * initial_probabilities(positions)
        votes = _weighted_means(weights, probabilities)
        record_winners(positions, prior + (1 - initial_weight) * votes)
    return winners, confidences


def one_hot(classes: Indices, count: int) -> Floats:
    return np.asarray(classes[:, None] == np.arange(count), np.float32)


def assign_by_vote(roots: list[tree.Node], documents: DocumentSnapshot) -> tuple[Indices, Floats]:
    """Assign each document to its nearest leaf, and then let its neighbours correct that.

    Returns a leaf and a confidence for each of ``documents.rows``. Equal texts get the same leaf.
    """
    leaves, _ = tree.nearest_leaves(roots, documents.vectors, documents.rows)
    positions, n_leaves = np.flatnonzero(documents.is_original), len(tree.leaves_of(roots))
    before = leaves[positions]
    after, confidences = vote(
        documents.vectors,
        documents.rows[positions],
        lambda batch: one_hot(before[batch], n_leaves),
        initial_weight=0,
        fixed=positions[:0],
    )
    # A topic that is smaller than a neighbourhood would be outvoted, however distinct it is. So a
    # leaf that would lose over half of its documents keeps them all, with a low confidence.
    kept_shares = np.bincount(before, after == before) / np.maximum(np.bincount(before), 1)
    is_restored = (kept_shares[before] < 0.5) & (after != before)
    confidences[is_restored] = np.minimum(1 - confidences, confidences)[is_restored]
    originals = np.searchsorted(positions, documents.originals)
    return np.where(is_restored, before, after)[originals], confidences[originals]
