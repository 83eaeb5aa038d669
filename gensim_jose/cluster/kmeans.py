"""Spherical k-means."""

from __future__ import annotations

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from gensim_jose.cluster.directions import Array, Directions, unit_rows

_ROWS_AT_ONCE = 1 << 14


def _weighted_sample(weights: Array, count: int, random: np.random.RandomState) -> Array:
    """Draw `count` indices with replacement, with probabilities proportional to `weights`."""
    cumulative = np.cumsum(weights, dtype=float)
    indices = np.searchsorted(cumulative, random.uniform(size=count) * cumulative[-1], side="right")
    return np.minimum(indices, len(weights) - 1)  # type: ignore[no-any-return]


def plus_plus_centroids(data: Directions, n_clusters: int, random: np.random.RandomState) -> Array:
    """Choose initial centroids with greedy k-means++.

    On the unit sphere, 1 - cosine is half the squared distance, so it gives the same probabilities.
    """
    weights = (data.weights * (data.scales > 0)).astype(data.rows.dtype)
    chosen = [_weighted_sample(weights, 1, random)[0]]
    distances = np.maximum(1 - data.cosines(data.unit_vectors(chosen))[:, 0], 0)
    for _ in range(1, n_clusters):
        candidates = _weighted_sample(weights * distances, 2 + int(np.log(n_clusters)), random)
        new_distances = 1 - data.cosines(data.unit_vectors(candidates))
        np.clip(new_distances, 0, distances[:, None], out=new_distances)
        best = (weights @ new_distances).argmin()
        chosen.append(candidates[best])
        distances = new_distances[:, best].copy()
    return data.unit_vectors(chosen)


def _changes_in_sums(
    data: Directions, moved: Array, old_labels: Array, new_labels: Array, n_clusters: int
) -> Array:
    """Return the change in each cluster's weighted sum when the rows `moved` change their labels.

    The old label `n_clusters` means that a row was in no cluster.
    """
    change = np.zeros((n_clusters + 1, data.dimensions))
    for start in range(0, len(moved), _ROWS_AT_ONCE):
        rows = moved[start : start + _ROWS_AT_ONCE]
        amounts = data.weights[rows] * data.scales[rows]
        # Each column adds a row to its new cluster, and subtracts it from its old cluster.
        transfers = sparse.csc_matrix(
            (
                np.column_stack([amounts, -amounts]).ravel(),
                np.column_stack([new_labels[rows], old_labels[rows]]).ravel(),
                np.arange(0, 2 * len(rows) + 1, 2),
            ),
            shape=(n_clusters + 1, len(rows)),
        )
        part = transfers @ data.rows[rows]
        change += part.toarray() if sparse.issparse(part) else part
    return change[:n_clusters]


def _fill_empty_clusters(
    data: Directions, centroids: Array, labels: Array, is_counted: Array
) -> None:
    """Move the rows that are furthest from their centroids into the empty clusters, one to each.

    `labels` is changed in place. A cluster never gives up its last row.
    """
    sizes = np.bincount(labels[is_counted], minlength=len(centroids))
    empty = list(np.flatnonzero(sizes == 0))
    if not empty:
        return
    cosines = np.where(is_counted, data.assigned_cosines(centroids, labels), np.inf)
    for row in np.argsort(cosines):
        if not empty or cosines[row] > 1 - 1e-6:
            return
        if sizes[labels[row]] > 1:
            sizes[labels[row]] -= 1
            labels[row] = empty.pop()


def lloyd(
    data: Directions, centroids: Array, max_iter: int, tol: float
) -> tuple[Array, Array, int]:
    """Run Lloyd's algorithm, and return the centroids, the labels and the number of iterations.

    The clusters' sums are updated incrementally, from only the rows that change their cluster.
    """
    n_clusters = len(centroids)
    first_axis = np.eye(1, data.dimensions).repeat(n_clusters, 0)  # replaces a zero centroid
    centroids = unit_rows(centroids.astype(float), first_axis)
    is_counted = (data.weights > 0) & (data.scales > 0)
    labels, sums = np.full(data.n_samples, n_clusters), np.zeros_like(centroids)
    for iteration in range(1, max_iter + 1):
        old_labels, labels = labels, data.nearest(centroids)
        _fill_empty_clusters(data, centroids, labels, is_counted)
        moved = np.flatnonzero(labels != old_labels)
        if not len(moved):
            return centroids, labels, iteration
        sums += _changes_in_sums(data, moved, old_labels, labels, n_clusters)
        old_centroids, centroids = centroids, unit_rows(sums, centroids)
        if np.square(centroids - old_centroids).sum() <= tol / data.dimensions:
            break
    return centroids, data.nearest(centroids), iteration


class SphericalKMeans(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """k-means with cosine similarity. Only a row's direction matters, and centroids have length 1.

    Parameters
    ----------
    n_clusters : int
        The number of clusters.
    init : "k-means++" or array-like of shape (n_clusters, n_features)
        The method for choosing the initial centroids, or the initial centroids themselves.
    n_init : int
        The number of runs with "k-means++". The run with the lowest inertia is kept.
    max_iter : int
        The maximum number of iterations in a run.
    tol : float
        A run ends when the centroids' summed squared movement is at most ``tol / n_features``.
    random_state : int, RandomState or None
        The seed for choosing the initial centroids.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centroids.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each training row.
    inertia_ : float
        The weighted sum of the cosine distances (1 - cosine) between the rows and their centroids.
    n_iter_ : int
        The number of iterations in the best run.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike = "k-means++",
        n_init: int = 3,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _initial_centroids(self, data: Directions) -> list[Array]:
        """Return the initial centroids for each run."""
        if isinstance(self.init, str):
            if self.init != "k-means++":
                raise ValueError(f"init must be 'k-means++' or an array, not {self.init!r}")
            random = check_random_state(self.random_state)
            return [plus_plus_centroids(data, self.n_clusters, random) for _ in range(self.n_init)]
        centroids = check_array(self.init, input_name="init")
        if centroids.shape != (self.n_clusters, data.dimensions):
            raise ValueError(f"init must have shape {(self.n_clusters, data.dimensions)}")
        return [centroids]

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> SphericalKMeans:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The vectors to cluster.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            A non-negative weight for each row.

        Returns
        -------
        SphericalKMeans
            This object.
        """
        for name in ("n_clusters", "n_init", "max_iter"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        data = Directions(self, X, True, sample_weight)
        data.require_samples("n_clusters", self.n_clusters)
        best_inertia = np.inf
        for start in self._initial_centroids(data):
            centroids, labels, iterations = lloyd(data, start, self.max_iter, self.tol)
            inertia = float(
                data.weights @ np.maximum(1 - data.assigned_cosines(centroids, labels), 0)
            )
            if inertia < best_inertia:
                self.inertia_ = best_inertia = inertia
                self.cluster_centers_ = centroids.astype(data.rows.dtype)
                self.labels_, self.n_iter_ = labels.astype(np.int32), iterations
        self._n_features_out = self.n_clusters
        if (n_found := np.count_nonzero(np.bincount(self.labels_))) < self.n_clusters:
            warnings.warn(
                f"found {n_found} of {self.n_clusters} clusters: X has too few distinct directions",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: Any) -> Array:
        """Return the index of the nearest centroid for each row of `X`."""
        check_is_fitted(self)
        return Directions(self, X, False).nearest(self.cluster_centers_).astype(np.int32)

    def transform(self, X: Any) -> Array:
        """Return the cosine distance (1 - cosine) between each row of `X` and each centroid."""
        check_is_fitted(self)
        return np.maximum(1 - Directions(self, X, False).cosines(self.cluster_centers_), 0)  # type: ignore[no-any-return]

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the negative inertia of `X`, weighted by `sample_weight`. `y` is ignored."""
        check_is_fitted(self)
        data, centroids = Directions(self, X, False, sample_weight), self.cluster_centers_
        cosines = data.assigned_cosines(centroids, data.nearest(centroids))
        return -float(data.weights @ np.maximum(1 - cosines, 0))
