"""An estimator's input as unit vectors, without making a normalised copy of the whole matrix."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array, gen_batches
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import validate_data

Array = NDArray[Any]

_CHUNK_ELEMENTS = 1 << 18


class Directions:
    """The validated rows of `X`, with their weights, and the `scales` that normalise them.

    A zero row has no direction, so its scale and all its cosine similarities are 0. `reset` is True
    when fitting, as in scikit-learn's ``validate_data``.
    """

    def __init__(self, estimator: Any, X: Any, reset: bool, sample_weight: Any = None) -> None:
        self.rows = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            order="C",
        )
        self.n_samples, self.dimensions = self.rows.shape
        norms = row_norms(self.rows)
        if not np.isfinite(norms).all():
            raise ValueError("X has rows whose length overflows; scale it down")
        self.scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        self.weights = np.ones(self.n_samples)
        if sample_weight is not None:
            if np.isscalar(sample_weight):
                sample_weight = np.full(self.n_samples, sample_weight)
            self.weights = check_array(
                sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight"
            )
            if self.weights.shape != (self.n_samples,) or self.weights.min() < 0:
                raise ValueError(f"sample_weight must be {self.n_samples} numbers, none negative")
            if not self.weights.any():
                raise ValueError("sample_weight must contain at least one non-zero weight")

    def require_samples(self, name: str, minimum: int) -> None:
        """Raise an error if there are fewer rows than `minimum`, which the parameter `name` set."""
        if self.n_samples < minimum:
            raise ValueError(f"n_samples={self.n_samples} should be >= {name}={minimum}")

    def unit_vectors(self, indices: Any) -> Array:
        """Return the rows at `indices`, dense and normalised."""
        rows = self.rows[indices]
        dense = rows.toarray() if sparse.issparse(rows) else rows
        return dense * self.scales[indices, None]  # type: ignore[no-any-return]

    def chunks(self, width: int) -> Iterator[slice]:
        """Yield slices of rows, sized so that `width` numbers per row fit in the CPU's cache."""
        return gen_batches(self.n_samples, max(_CHUNK_ELEMENTS // width, 256))  # type: ignore[no-any-return]

    def cosines(self, centroids: Array, chunk: slice = slice(None)) -> Array:
        """Return the cosine similarity between each row in `chunk` and each unit centroid."""
        products = self.rows[chunk] @ centroids.T.astype(self.rows.dtype)
        return products * self.scales[chunk, None]  # type: ignore[no-any-return]

    def nearest(self, centroids: Array) -> Array:
        """Return the index of each row's nearest centroid. The rows need not be scaled for that."""
        labels = np.empty(self.n_samples, np.intp)
        columns = np.ascontiguousarray(centroids.T, self.rows.dtype)
        for chunk in self.chunks(len(centroids)):
            (self.rows[chunk] @ columns).argmax(axis=1, out=labels[chunk])
        return labels

    def assigned_cosines(self, centroids: Array, labels: Array) -> Array:
        """Return each row's cosine similarity to the centroid that `labels` assigns it to."""
        parts = (
            np.take_along_axis(self.cosines(centroids, chunk), labels[chunk, None], 1)[:, 0]
            for chunk in self.chunks(len(centroids))
        )
        return np.concatenate(list(parts))


def unit_rows(sums: Array, fallback: Array) -> Array:
    """Normalise the rows of `sums`. A zero row is replaced by the same row of `fallback`."""
    norms = np.linalg.norm(sums, axis=1, keepdims=True)
    return np.divide(sums, norms, out=fallback.astype(sums.dtype), where=norms > 0)  # type: ignore[no-any-return]
