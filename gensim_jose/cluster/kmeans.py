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

_MOVED_ROWS = 1 << 14


def _draw(masses: Array, count: int, random: np.random.RandomState) -> Array:
    total = np.cumsum(masses, dtype=float)
    found = np.searchsorted(total, random.uniform(size=count) * total[-1], side="right")
    return np.minimum(found, len(masses) - 1)  # type: ignore[no-any-return]


def plus_plus_centres(data: Directions, count: int, random: np.random.RandomState) -> Array:
    """Greedy k-means++. On the sphere, 1 - cosine is half the squared distance."""
    weights = (data.weights * (data.scales > 0)).astype(data.rows.dtype)
    chosen = [_draw(weights, 1, random)[0]]
    distances = np.maximum(1 - data.cosines(data.take(chosen))[:, 0], 0)
    for _ in range(1, count):
        candidates = _draw(weights * distances, 2 + int(np.log(count)), random)
        options = 1 - data.cosines(data.take(candidates))
        np.clip(options, 0, distances[:, None], out=options)
        best = (weights @ options).argmin()
        chosen.append(candidates[best])
        distances = options[:, best].copy()
    return data.take(chosen)


def _transfers(data: Directions, moved: Array, old: Array, new: Array, count: int) -> Array:
    """Return the change in each cluster's sum. Label `count` stands for no cluster."""
    change = np.zeros((count + 1, data.dimensions))
    for start in range(0, len(moved), _MOVED_ROWS):
        rows = moved[start : start + _MOVED_ROWS]
        amounts = data.weights[rows] * data.scales[rows]
        ledger = sparse.csc_matrix(
            (
                np.column_stack([amounts, -amounts]).ravel(),
                np.column_stack([new[rows], old[rows]]).ravel(),
                np.arange(0, 2 * len(rows) + 1, 2),
            ),
            shape=(count + 1, len(rows)),
        )
        part = ledger @ data.rows[rows]
        change += part.toarray() if sparse.issparse(part) else part
    return change[:count]


def _fill_empty_clusters(data: Directions, centres: Array, labels: Array, counted: Array) -> None:
    """Give each empty cluster the row that fits worst, from a cluster that can spare it."""
    sizes = np.bincount(labels[counted], minlength=len(centres))
    empty = list(np.flatnonzero(sizes == 0))
    if not empty:
        return
    cosines = np.where(counted, data.own_cosines(centres, labels), np.inf)
    for row in np.argsort(cosines):
        if not empty or cosines[row] > 1 - 1e-6:
            return
        if sizes[labels[row]] > 1:
            sizes[labels[row]] -= 1
            labels[row] = empty.pop()


def lloyd(data: Directions, centres: Array, max_iter: int, tol: float) -> tuple[Array, Array, int]:
    """Return centres, labels and iterations. Only rows that change cluster are summed again."""
    count = len(centres)
    centres = unit_rows(centres.astype(float), np.eye(1, data.dimensions).repeat(count, 0))
    counted = (data.weights > 0) & (data.scales > 0)
    labels, sums = np.full(data.count, count), np.zeros_like(centres)
    for iteration in range(1, max_iter + 1):
        previous, labels = labels, data.nearest(centres)
        _fill_empty_clusters(data, centres, labels, counted)
        moved = np.flatnonzero(labels != previous)
        if not len(moved):
            return centres, labels, iteration
        sums += _transfers(data, moved, previous, labels, count)
        before, centres = centres, unit_rows(sums, centres)
        if np.square(centres - before).sum() <= tol / data.dimensions:
            break
    return centres, data.nearest(centres), iteration


class SphericalKMeans(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """k-means by cosine: rows count by their direction, and centres have length 1.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++" or array-like of shape (n_clusters, n_features)
        How to start, or where.
    n_init : int
        The number of starts. The one with the least inertia is kept.
    max_iter : int
    tol : float
        A run ends when the centres' summed squared movement is at most ``tol / n_features``.
    random_state : int, RandomState or None

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of 1 - cosine between each row and its centre.
    n_iter_ : int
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

    def _starts(self, data: Directions) -> list[Array]:
        if isinstance(self.init, str):
            if self.init != "k-means++":
                raise ValueError(f"init must be 'k-means++' or an array, not {self.init!r}")
            random = check_random_state(self.random_state)
            return [plus_plus_centres(data, self.n_clusters, random) for _ in range(self.n_init)]
        centres = check_array(self.init, input_name="init")
        if centres.shape != (self.n_clusters, data.dimensions):
            raise ValueError(f"init must have shape {(self.n_clusters, data.dimensions)}")
        return [centres]

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> SphericalKMeans:
        """Cluster the rows of `X`, dense or sparse. `y` is ignored."""
        for name in ("n_clusters", "n_init", "max_iter"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        data = Directions(self, X, True, sample_weight)
        data.require("n_clusters", self.n_clusters)
        best = np.inf
        for start in self._starts(data):
            centres, labels, iterations = lloyd(data, start, self.max_iter, self.tol)
            inertia = float(data.weights @ np.maximum(1 - data.own_cosines(centres, labels), 0))
            if inertia < best:
                self.inertia_ = best = inertia
                self.cluster_centers_ = centres.astype(data.rows.dtype)
                self.labels_, self.n_iter_ = labels.astype(np.int32), iterations
        self._n_features_out = self.n_clusters
        if (found := np.count_nonzero(np.bincount(self.labels_))) < self.n_clusters:
            warnings.warn(
                f"found {found} of {self.n_clusters} clusters: X has too few distinct directions",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: Any) -> Array:
        """Return the cluster of each row."""
        check_is_fitted(self)
        return Directions(self, X, False).nearest(self.cluster_centers_).astype(np.int32)

    def transform(self, X: Any) -> Array:
        """Return 1 - cosine between each row and each centre."""
        check_is_fitted(self)
        return np.maximum(1 - Directions(self, X, False).cosines(self.cluster_centers_), 0)  # type: ignore[no-any-return]

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return minus the inertia of `X`."""
        check_is_fitted(self)
        data, centres = Directions(self, X, False, sample_weight), self.cluster_centers_
        return -float(
            data.weights @ np.maximum(1 - data.own_cosines(centres, data.nearest(centres)), 0)
        )
