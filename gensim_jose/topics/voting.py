"""Letting each document's neighbours vote on its topic, in time linear in the documents."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from gensim_jose.cluster import SphericalKMeans
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.core.neighbours import nearest
from gensim_jose.topics import tree
from gensim_jose.topics.clustering import fit_k_means
from gensim_jose.topics.members import Members
from gensim_jose.topics.reference import voters_among
from gensim_jose.topics.samples import LARGE_SAMPLE

# Neighbours are looked for among this many documents, the nearest to a small cluster's centroid.
N_CANDIDATES = 2000
CELL_SIZE = 100
ROUNDS = 8
# A neighbour's weight is the exponential of this times its cosine.
SHARPNESS = 8
# Shares of the vote understate how often the winner is right, and this power corrects that.
CONFIDENCE_POWER = 1.5


def _cells(voters: Floats) -> list[tree.Node]:
    if len(voters) <= 2 * N_CANDIDATES:
        return [tree.Node(voters[0])]
    starts = voters[::CELL_SIZE]
    rough = SphericalKMeans(len(starts), init=starts, max_iter=4)
    return [tree.Node(centre) for centre in fit_k_means(voters, rough)]


def _neighbours(
    vectors: Floats, rows: Indices, voters: Floats, cells: list[tree.Node], count: int
) -> Iterator[tuple[Indices, sparse.csr_matrix]]:
    """Yield some places in `rows`, and the weight that each of those gives to each voter."""
    homes, _ = tree.place(cells, vectors, rows)
    order = np.argsort(homes, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(homes[order])) + 1) if len(rows) else ():
        near = np.arange(len(voters))
        if len(cells) > 1:
            near = np.argpartition(voters @ -cells[homes[places[0]]].centre, N_CANDIDATES)
            near = near[:N_CANDIDATES]
        for part, chunk in tree.unit_chunks(vectors, rows[places]):
            found, cosines = nearest(chunk, voters[near], count)
            # A voter's nearest is itself, so the second sets the scale.
            second = cosines[:, :2].min(axis=1, keepdims=True)
            weights = np.exp(SHARPNESS * np.minimum(cosines - second, 0))
            layout = (
                weights.ravel(),
                near[found].ravel(),
                found.shape[1] * np.arange(len(chunk) + 1),
            )
            yield places[part], sparse.csr_matrix(layout, (len(chunk), len(voters)))


def _means(weights: sparse.csr_matrix, shares: Floats) -> Floats:
    return np.asarray(weights @ shares / np.asarray(weights.sum(axis=1)), np.float32)


def vote(
    vectors: Floats,
    rows: Indices,
    guess: Callable[[Indices], Floats],
    own_weight: float,
    sure: Indices,
) -> tuple[Indices, Floats]:
    """Return each row's winner, and a confidence in it.

    `guess` gives the first shares of some places in `rows`, which keep `own_weight` in each round.
    The places that are `sure` keep them wholly. A large sample votes among itself, and the other
    rows follow their neighbours in it.
    """
    sample = np.random.default_rng(0).permutation(len(rows))[:LARGE_SAMPLE]
    inner = np.concatenate([sure, sample[~np.isin(sample, sure)]])
    outer = np.setdiff1d(np.arange(len(rows)), inner)
    voters = tree.unit_rows(vectors, rows[inner])
    shares = first = guess(inner)
    cells, count = _cells(voters), 1 + voters_among(len(inner), first.shape[1])
    places, parts = zip(*_neighbours(vectors, rows[inner], voters, cells, count))
    links = sparse.vstack(parts, "csr")[np.argsort(np.concatenate(places))]
    links = links + links.T
    for _ in range(ROUNDS):
        shares = own_weight * first + (1 - own_weight) * _means(links, shares)
        shares[: len(sure)] = first[: len(sure)]
    winners, confidences = np.empty(len(rows), np.int64), np.empty(len(rows), np.float32)

    def decide(some: Indices, their_shares: Floats) -> None:
        powers = their_shares**CONFIDENCE_POWER
        winners[some], confidences[some] = powers.argmax(1), powers.max(1) / powers.sum(1)

    decide(inner, shares)
    for some, weights in _neighbours(vectors, rows[outer], voters, cells, count):
        own = own_weight * guess(outer[some])
        decide(outer[some], own + (1 - own_weight) * _means(weights, shares))
    return winners, confidences


def one_hot(classes: Indices, count: int) -> Floats:
    return np.asarray(classes[:, None] == np.arange(count), np.float32)


def revote(roots: list[tree.Node], documents: Members, leaves: Indices) -> tuple[Indices, Floats]:
    """Let the neighbours improve on the nearest centroids. Equal texts get one leaf."""
    places, count = np.flatnonzero(documents.is_original), len(tree.leaves_of(roots))
    before = leaves[places]
    after, confidences = vote(
        documents.vectors, documents.rows[places],
        lambda some: one_hot(before[some], count), 0, places[:0],
    )  # fmt: skip
    # A topic that is smaller than a neighbourhood would be outvoted, however clear it is.
    kept = np.bincount(before, after == before) / np.maximum(np.bincount(before), 1)
    is_overruled = (kept[before] < 0.5) & (after != before)
    confidences[is_overruled] = np.minimum(1 - confidences, confidences)[is_overruled]
    own = np.searchsorted(places, documents.originals)
    return np.where(is_overruled, before, after)[own], confidences[own]
