"""Finding the initial centroids with spherical k-means, and choosing the number of topics."""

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

N_STARTS = 10  # of k-means
FEW_ITERATIONS = 20  # the limit for k-means on large collections

# These constants define the cost that n_topics="auto" minimises. See docs/how-it-works/topics.md.
CANDIDATE_N_TOPICS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 32, 40, 50, 64, 80, 100, 128)
COMPLEXITY_PENALTY = 0.22
PRIOR_N_TOPICS = 12
PRIOR_WEIGHT = 800
AGREEMENT_WEIGHT = 0.3


def fit_k_means(vectors: Floats, estimator: SphericalKMeans, weights: object = None) -> Floats:
    """Fit `estimator` to the vectors, with optional sample weights, and return its centroids."""
    with warnings.catch_warnings():
        # The warning is about empty clusters, which the callers handle.
        warnings.simplefilter("ignore", ConvergenceWarning)
        centroids: Floats = estimator.fit(vectors, None, weights).cluster_centers_  # type: ignore[arg-type]
    return centroids.astype(np.float32)


def find_centroids(
    vectors: Floats, rows: Indices, count: int, random: np.random.Generator
) -> Floats:
    """Cluster a sample of `rows` into `count` clusters, then refine the centroids on all `rows`."""
    sample_size = max(LARGE_SAMPLE, 20 * count)
    is_sampled = len(rows) > sample_size
    sample = np.sort(random.choice(rows, sample_size, replace=False)) if is_sampled else rows
    estimator = SphericalKMeans(count, n_init=N_STARTS, random_state=int(random.integers(2**31)))
    if not is_sampled:
        return fit_k_means(vectors[sample], estimator)
    # The starts need not converge, because the best of them is refined.
    estimator.max_iter = FEW_ITERATIONS
    return refine_centroids(vectors, rows, fit_k_means(vectors[sample], estimator))


def refine_centroids(vectors: Floats, rows: Indices, centroids: Floats) -> Floats:
    """Run k-means on `rows`, starting from `centroids`, and return the improved centroids."""
    # Giving the other rows a weight of 0 avoids a copy of the vectors.
    weights = np.zeros(len(vectors), bool)
    weights[rows] = True
    return fit_k_means(
        vectors, SphericalKMeans(len(centroids), init=centroids, max_iter=FEW_ITERATIONS), weights
    )


def _cost(halves: list[Floats], n_topics: int, n_documents: int, seed: int) -> float:
    """Return the cross-validated cost of `n_topics`, from two halves of a sample. Lower is better.

    Each half is clustered separately. The cost falls with each half's similarity to the other
    half's centroids, and with the agreement between the two clusterings.
    """
    estimator = SphericalKMeans(n_topics, n_init=2, max_iter=30, tol=1e-2, random_state=seed)
    clusterings = [fit_k_means(half, estimator) for half in halves]
    held_out_similarity = np.mean(
        [(halves[1 - n] @ clusterings[n].T).max(axis=1).mean() for n in (0, 1)]
    )
    labels = [
        np.concatenate([(half @ centroids.T).argmax(axis=1) for half in halves])
        for centroids in clusterings
    ]
    agreement = adjusted_rand_score(*labels)
    # The prior counts for more when there are few documents, and when the clusterings disagree.
    uncertainty = (1 - agreement) / n_documents
    return float(
        np.log(max(1 - held_out_similarity, 1e-4))
        + COMPLEXITY_PENALTY * np.log(n_topics)
        + PRIOR_WEIGHT * uncertainty * np.log(n_topics / PRIOR_N_TOPICS) ** 2
        - AGREEMENT_WEIGHT * agreement
    )


def choose_n_topics(vectors: Floats, rows: Indices, random: np.random.Generator) -> int:
    """Return the number of topics with the lowest cross-validated cost on a sample of `rows`."""
    half_size = min(len(rows) // 2, MEDIUM_SAMPLE // 2)
    candidates = [count for count in CANDIDATE_N_TOPICS if count**2 <= len(rows)]
    if not candidates:
        return 1
    sample = np.asarray(vectors[random.choice(rows, 2 * half_size, replace=False)], np.float32)
    halves = np.split(sample / lengths_of(sample)[:, None], 2)
    seed = int(random.integers(2**31))
    costs = {count: _cost(halves, count, len(rows), seed) for count in candidates}
    best = min(costs, key=costs.__getitem__)
    # The candidates are spaced apart, so if the best one is small, try the numbers next to it too.
    for count in {best - 2, best - 1, best + 1, best + 2} - costs.keys():
        if 2 <= count <= candidates[-1] and best <= 32:
            costs[count] = _cost(halves, count, len(rows), seed)
    return min(costs, key=costs.__getitem__)
