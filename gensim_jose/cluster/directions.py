"""Rows taken as directions, a chunk at a time and without a normalised copy."""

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

_CHUNK_NUMBERS = 1 << 18


class Directions:
    """An estimator's input, checked. A zero row has no direction: its cosines are all 0."""

    def __init__(self, estimator: Any, X: Any, reset: bool, sample_weight: Any = None) -> None:
        self.rows = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            order="C",
        )
        self.count, self.dimensions = self.rows.shape
        norms = row_norms(self.rows)
        if not np.isfinite(norms).all():
            raise ValueError("X has rows whose length overflows; scale it down")
        self.scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        self.weights = np.ones(self.count)
        if sample_weight is not None:
            given = (
                np.full(self.count, sample_weight) if np.isscalar(sample_weight) else sample_weight
            )
            self.weights = check_array(
                given, ensure_2d=False, dtype=float, input_name="sample_weight"
            )
            if self.weights.shape != (self.count,) or self.weights.min() < 0:
                raise ValueError(f"sample_weight must be {self.count} numbers, none negative")
            if not self.weights.any():
                raise ValueError("sample_weight must contain at least one non-zero weight")

    def require(self, name: str, groups: int) -> None:
        if self.count < groups:
            raise ValueError(f"n_samples={self.count} should be >= {name}={groups}")

    def take(self, indices: Any) -> Array:
        """Return some rows, dense and of length 1."""
        rows = self.rows[indices]
        dense = rows.toarray() if sparse.issparse(rows) else rows
        return dense * self.scales[indices, None]  # type: ignore[no-any-return]

    def chunks(self, width: int) -> Iterator[slice]:
        """Cut the rows so that `width` numbers for each stay in the cache."""
        return gen_batches(self.count, max(_CHUNK_NUMBERS // width, 256))  # type: ignore[no-any-return]

    def cosines(self, centres: Array, chunk: slice = slice(None)) -> Array:
        products = self.rows[chunk] @ centres.T.astype(self.rows.dtype)
        return products * self.scales[chunk, None]  # type: ignore[no-any-return]

    def nearest(self, centres: Array) -> Array:
        """Label each row with its nearest centre. A row's length does not change which."""
        labels = np.empty(self.count, np.intp)
        columns = np.ascontiguousarray(centres.T, self.rows.dtype)
        for chunk in self.chunks(len(centres)):
            (self.rows[chunk] @ columns).argmax(axis=1, out=labels[chunk])
        return labels

    def own_cosines(self, centres: Array, labels: Array) -> Array:
        parts = (
            np.take_along_axis(self.cosines(centres, chunk), labels[chunk, None], 1)[:, 0]
            for chunk in self.chunks(len(centres))
        )
        return np.concatenate(list(parts))


def unit_rows(sums: Array, fallback: Array) -> Array:
    """Normalise rows. One with no direction is taken from `fallback`."""
    norms = np.linalg.norm(sums, axis=1, keepdims=True)
    return np.divide(sums, norms, out=fallback.astype(sums.dtype), where=norms > 0)  # type: ignore[no-any-return]
