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

# Up to so many documents vote among themselves, and any others follow their neighbours in those.
_ELECTORS = 30_000
# Neighbours are looked for among so many: those nearest to the centre of a document's small cell.
_CANDIDATES = 2000
_CELL_SIZE = 100
_ROUNDS = 8
# A neighbour's weight falls by a factor of e with each eighth of cosine below the nearest one's.
_SHARPNESS = 8
# Shares of the vote understate how often the winner is right, and this power corrects that.
_CONFIDENCE_POWER = 1.5


def _cells(electors: Floats) -> list[tree.Node]:
    if len(electors) <= 2 * _CANDIDATES:
        return [tree.Node(electors[0])]
    starts = electors[::_CELL_SIZE]
    rough = SphericalKMeans(len(starts), init=starts, max_iter=4)
    return [tree.Node(centre) for centre in fit_k_means(electors, rough)]


def _neighbours(
    vectors: Floats, rows: Indices, electors: Floats, cells: list[tree.Node], count: int
) -> Iterator[tuple[Indices, sparse.csr_matrix]]:
    """Yield some places in `rows`, and the weight that each of those gives to each elector."""
    homes, _ = tree.place(cells, vectors, rows)
    order = np.argsort(homes, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(homes[order])) + 1) if len(rows) else ():
        near = np.arange(len(electors))
        if len(cells) > 1:
            near = np.argpartition(electors @ -cells[homes[places[0]]].centre, _CANDIDATES)
            near = near[:_CANDIDATES]
        for part, chunk in tree.unit_chunks(vectors, rows[places]):
            found, cosines = nearest(chunk, electors[near], count)
            # An elector's nearest is itself, so the second sets the scale.
            second = cosines[:, :2].min(axis=1, keepdims=True)
            weights = np.exp(_SHARPNESS * np.minimum(cosines - second, 0))
            layout = (
                weights.ravel(),
                near[found].ravel(),
                found.shape[1] * np.arange(len(chunk) + 1),
            )
            yield places[part], sparse.csr_matrix(layout, (len(chunk), len(electors)))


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
    The places that are `sure` keep them wholly.
    """
    sample = np.random.default_rng(0).permutation(len(rows))[:_ELECTORS]
    inner = np.concatenate([sure, sample[~np.isin(sample, sure)]])
    outer = np.setdiff1d(np.arange(len(rows)), inner)
    electors = np.concatenate([chunk for _, chunk in tree.unit_chunks(vectors, rows[inner])])
    shares = first = guess(inner)
    cells, count = _cells(electors), 1 + voters_among(len(inner), first.shape[1])
    places, parts = zip(*_neighbours(vectors, rows[inner], electors, cells, count))
    links = sparse.vstack(parts, "csr")[np.argsort(np.concatenate(places))]
    links = links + links.T
    for _ in range(_ROUNDS):
        shares = own_weight * first + (1 - own_weight) * _means(links, shares)
        shares[: len(sure)] = first[: len(sure)]
    winners, confidences = np.empty(len(rows), np.int64), np.empty(len(rows), np.float32)

    def decide(some: Indices, their_shares: Floats) -> None:
        powers = their_shares**_CONFIDENCE_POWER
        winners[some], confidences[some] = powers.argmax(1), powers.max(1) / powers.sum(1)

    decide(inner, shares)
    for some, weights in _neighbours(vectors, rows[outer], electors, cells, count):
        own = own_weight * guess(outer[some])
        decide(outer[some], own + (1 - own_weight) * _means(weights, shares))
    return winners, confidences


def one_hot(classes: Indices, count: int) -> Floats:
    return np.asarray(classes[:, None] == np.arange(count), np.float32)


def revote(roots: list[tree.Node], documents: Members, leaves: Indices) -> tuple[Indices, Floats]:
    """Improve on the nearest centres. A new subject keeps its documents, and takes no others."""
    nodes = tree.leaves_of(roots)
    leaves, confidences = leaves[documents.originals], np.full(len(leaves), np.nan, np.float32)
    is_subject = np.array([node.is_subject for node in nodes])
    places = np.flatnonzero(documents.is_original & ~is_subject[leaves])
    if len(places):
        before = leaves[places]
        after, confidences[places] = vote(
            documents.vectors, documents.rows[places],
            lambda some: one_hot(before[some], len(nodes)), 0, places[:0],
        )  # fmt: skip
        # A topic that is smaller than a neighbourhood would be outvoted, however clear it is.
        kept = np.bincount(before, after == before) / np.maximum(np.bincount(before), 1)
        is_outvoted = kept[before] < 0.5
        overruled = places[is_outvoted & (after != before)]
        confidences[overruled] = np.minimum(1 - confidences[overruled], confidences[overruled])
        leaves[places] = np.where(is_outvoted, before, after)
    return leaves[documents.originals], confidences[documents.originals]
