"""A mixture of von Mises-Fisher distributions, fitted by expectation-maximisation."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from gensim_jose.cluster import kmeans
from gensim_jose.cluster.directions import Array, Directions, unit_rows
from gensim_jose.cluster.von_mises_fisher import concentration_for, log_peak
from gensim_jose.core.compat import strict_zip


class _Mixture(NamedTuple):
    weights: Array
    means: Array
    concentrations: Array

    def expect(self, data: Directions) -> Iterator[tuple[slice, Array, Array, Array]]:
        """Yield chunks with their unit rows, log densities and responsibilities."""
        peaks = np.log(self.weights) + [log_peak(data.dimensions, k) for k in self.concentrations]
        for chunk, rows in _unit_chunks(data, len(self.means)):
            joint = peaks + self.concentrations * (rows @ self.means.T - 1)
            densities = special.logsumexp(joint, axis=1)
            yield chunk, rows, densities, np.exp(joint - densities[:, None])


def _unit_chunks(data: Directions, components: int) -> Iterator[tuple[slice, Array]]:
    """Normalised in float64: a concentration of 1e5 would magnify float32's rounding."""
    for chunk in data.chunks(max(components, data.dimensions)):
        rows = data.take(chunk).astype(float)
        yield chunk, unit_rows(rows, rows)


def _maximise(masses: Array, sums: Array, old_means: Array) -> _Mixture:
    masses = masses + 1e-15 * masses.sum() + 1e-300  # keeps an empty component's logarithm finite
    lengths = np.linalg.norm(sums, axis=1) / masses
    concentrations = np.array([concentration_for(sums.shape[1], length) for length in lengths])
    return _Mixture(masses / masses.sum(), unit_rows(sums, old_means), concentrations)


class VonMisesFisherMixture(DensityMixin, BaseEstimator):
    """Soft clusters of directions, each with its own mean and concentration.

    Rows count by their direction, and zero rows are left out of the fit.

    Parameters
    ----------
    n_components : int
    n_init : int
        The number of starts, each from spherical k-means. The most likely result is kept.
    max_iter : int
    tol : float
        A run ends when the mean log-likelihood gains less than this.
    random_state : int, RandomState or None

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_ : ndarray of shape (n_components, n_features)
    concentrations_ : ndarray of shape (n_components,)
        Within 1e-8 and 1e8.
    converged_ : bool
    n_iter_ : int
    lower_bound_ : float
        The mean log-likelihood at the last iteration.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        n_init: int = 1,
        max_iter: int = 100,
        tol: float = 1e-3,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _run(self, data: Directions, random: Any) -> tuple[float, _Mixture, int, bool]:
        count = self.n_components
        weights = data.weights * (data.scales > 0)
        means, labels, _ = kmeans.lloyd(
            data, kmeans.plus_plus_centres(data, count, random), 300, 1e-4
        )
        sums = np.zeros_like(means)
        for chunk, rows in _unit_chunks(data, count):
            sums += (labels[chunk] == np.arange(count)[:, None]) * weights[chunk] @ rows
        mixture = _maximise(np.bincount(labels, weights, count), sums, means)
        likelihood = -np.inf
        for iteration in range(1, self.max_iter + 1):
            masses, sums, total = np.zeros(count), np.zeros_like(means), 0.0
            for chunk, rows, densities, shares in mixture.expect(data):
                masses += weights[chunk] @ shares
                sums += (shares.T * weights[chunk]) @ rows
                total += weights[chunk] @ densities
            mixture = _maximise(masses, sums, mixture.means)
            previous, likelihood = likelihood, total / weights.sum()
            if abs(likelihood - previous) < self.tol:
                return likelihood, mixture, iteration, True
        return likelihood, mixture, self.max_iter, False

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> VonMisesFisherMixture:
        """Fit the mixture to the rows of `X`. `y` is ignored."""
        for name in ("n_components", "n_init", "max_iter"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        data = Directions(self, X, True, sample_weight)
        data.require("n_components", self.n_components)
        if data.dimensions < 2:
            raise ValueError("X has 1 feature(s), and a sphere needs at least 2")
        if not (data.weights * data.scales).any():
            raise ValueError("X has no row with both a direction and a weight")
        random = check_random_state(self.random_state)
        runs = (self._run(data, random) for _ in range(self.n_init))
        self.lower_bound_, mixture, self.n_iter_, self.converged_ = max(
            runs, key=lambda run: run[0]
        )
        self.weights_, self.means_, self.concentrations_ = mixture
        if not self.converged_:
            warnings.warn(
                "EM did not converge; raise max_iter or tol", ConvergenceWarning, stacklevel=2
            )
        return self

    def _expect(self, X: Any) -> Iterator[tuple[slice, Array, Array, Array]]:
        check_is_fitted(self)
        mixture = _Mixture(self.weights_, self.means_, self.concentrations_)
        return mixture.expect(Directions(self, X, False))

    def predict_proba(self, X: Any) -> Array:
        """Return each component's probability for each row."""
        return np.concatenate([shares for *_, shares in self._expect(X)])

    def predict(self, X: Any) -> Array:
        """Return each row's most probable component."""
        return np.concatenate([shares.argmax(axis=1) for *_, shares in self._expect(X)])

    def fit_predict(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Array:
        """Fit, and return each row's most probable component."""
        return self.fit(X, y, sample_weight).predict(X)

    def score_samples(self, X: Any) -> Array:
        """Return the log density of each row's direction, per unit of the sphere's area."""
        return np.concatenate([densities for _, _, densities, _ in self._expect(X)])

    def _scored(self, X: Any) -> Array:
        """The log densities of the rows that have a direction, which are those that are fitted."""
        parts = [densities[rows.any(axis=1)] for _, rows, densities, _ in self._expect(X)]
        return np.concatenate(parts)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log density, without zero rows."""
        return float(self._scored(X).mean())

    def bic(self, X: Any) -> float:
        """Return the Bayesian information criterion, without zero rows. Lower is better."""
        densities = self._scored(X)
        # A component has d - 1 free numbers in its mean, a concentration and a weight.
        parameters = len(self.means_) * (self.n_features_in_ + 1) - 1
        return float(parameters * np.log(len(densities)) - 2 * densities.sum())

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Draw unit vectors. Returns them, grouped by component, and their components."""
        check_is_fitted(self)
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        random = check_random_state(self.random_state)
        counts = random.multinomial(n_samples, self.weights_)
        parts = [
            stats.vonmises_fisher(mean, concentration).rvs(count, random_state=random)
            for mean, concentration, count in strict_zip(self.means_, self.concentrations_, counts)
            if count
        ]
        return np.vstack(parts), np.repeat(np.arange(len(counts)), counts)
