"""First centres for some documents, and how many of those there should be."""

from __future__ import annotations

import warnings

import numpy as np

from gensim_jose.cluster import SphericalKMeans
from gensim_jose.core import extras
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.core.sphere import lengths_of
from gensim_jose.topics.samples import LARGE_SAMPLE, MEDIUM_SAMPLE

with extras.needs("sklearn"):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import adjusted_rand_score

N_STARTS = 10
# For "auto". docs/how-it-works/topics.md has the criterion, and what it was fitted to.
NUMBERS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 32, 40, 50, 64, 80, 100, 128)
COST_OF_MORE = 0.22
USUAL_NUMBER = 12
COST_OF_UNUSUAL = 800
WORTH_OF_STABILITY = 0.3


def fit_k_means(vectors: Floats, estimator: SphericalKMeans, weights: object = None) -> Floats:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the caller drops empty clusters
        centres: Floats = estimator.fit(vectors, None, weights).cluster_centers_  # type: ignore[arg-type]
    return centres.astype(np.float32)


def find_centres(vectors: Floats, rows: Indices, count: int, random: np.random.Generator) -> Floats:
    """Take the best of several starts on a sample, and let all the rows refine it."""
    size = max(LARGE_SAMPLE, 20 * count)
    sample = rows if len(rows) <= size else np.sort(random.choice(rows, size, replace=False))
    seed = int(random.integers(2**31))
    centres = fit_k_means(
        vectors[sample], SphericalKMeans(count, n_init=N_STARTS, random_state=seed)
    )
    return centres if len(sample) == len(rows) else refine_centres(vectors, rows, centres)


def refine_centres(vectors: Floats, rows: Indices, centres: Floats) -> Floats:
    weights = np.zeros(len(vectors), bool)
    weights[rows] = True
    return fit_k_means(vectors, SphericalKMeans(len(centres), init=centres, max_iter=20), weights)


def _cost(halves: list[Floats], count: int, documents: int, seed: int) -> float:
    """Cluster each half, and judge the clusters by the other."""
    quick = SphericalKMeans(count, n_init=2, max_iter=30, tol=1e-2, random_state=seed)
    centres = [fit_k_means(half, quick) for half in halves]
    fit = np.mean([(halves[1 - n] @ centres[n].T).max(axis=1).mean() for n in (0, 1)])
    labels = [
        np.concatenate([(half @ each.T).argmax(axis=1) for half in halves]) for each in centres
    ]
    stability = adjusted_rand_score(*labels)
    # The fewer the documents, and the less their halves agree, the more the usual number counts.
    doubt = (1 - stability) / documents
    return float(
        np.log(max(1 - fit, 1e-4))
        + COST_OF_MORE * np.log(count)
        + COST_OF_UNUSUAL * doubt * np.log(count / USUAL_NUMBER) ** 2
        - WORTH_OF_STABILITY * stability
    )


def choose_number(vectors: Floats, rows: Indices, random: np.random.Generator) -> int:
    """Find where more topics stop fitting unseen documents better, and start to be arbitrary."""
    size = min(len(rows) // 2, MEDIUM_SAMPLE // 2)
    numbers = [number for number in NUMBERS if number**2 <= len(rows)]
    if not numbers:
        return 1
    sample = np.asarray(vectors[random.choice(rows, 2 * size, replace=False)], np.float32)
    halves = np.split(sample / lengths_of(sample)[:, None], 2)
    seed = int(random.integers(2**31))
    costs = {number: _cost(halves, number, len(rows), seed) for number in numbers}
    best = min(costs, key=costs.__getitem__)
    for number in {best - 2, best - 1, best + 1, best + 2} - costs.keys():
        if 2 <= number <= numbers[-1] and best <= 32:
            costs[number] = _cost(halves, number, len(rows), seed)
    return min(costs, key=costs.__getitem__)
