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
    """The parameters of a mixture. Each array has one element or row for each component."""

    weights: Array
    means: Array
    concentrations: Array

    def e_step(self, data: Directions) -> Iterator[tuple[slice, Array, Array, Array]]:
        """Yield each chunk's slice, unit rows, log densities and responsibilities."""
        log_peaks = np.log(self.weights) + [
            log_peak(data.dimensions, k) for k in self.concentrations
        ]
        for chunk, rows in _unit_chunks(data, len(self.means)):
            log_joint = log_peaks + self.concentrations * (rows @ self.means.T - 1)
            log_densities = special.logsumexp(log_joint, axis=1)
            yield chunk, rows, log_densities, np.exp(log_joint - log_densities[:, None])


def _unit_chunks(data: Directions, components: int) -> Iterator[tuple[slice, Array]]:
    """Yield each chunk's slice and its rows, normalised again in float64.

    A concentration such as 1e5 would magnify the rounding errors of float32.
    """
    for chunk in data.chunks(max(components, data.dimensions)):
        rows = data.unit_vectors(chunk).astype(float)
        yield chunk, unit_rows(rows, rows)


def _m_step(masses: Array, sums: Array, old_means: Array) -> _Mixture:
    """Return the most likely mixture, given each component's total weight and sum of rows.

    A component whose sum is zero keeps its mean from `old_means`.
    """
    masses = masses + 1e-15 * masses.sum() + 1e-300  # keeps an empty component's logarithm finite
    mean_cosines = np.linalg.norm(sums, axis=1) / masses
    concentrations = np.array([concentration_for(sums.shape[1], cosine) for cosine in mean_cosines])
    return _Mixture(masses / masses.sum(), unit_rows(sums, old_means), concentrations)


class VonMisesFisherMixture(DensityMixin, BaseEstimator):
    """Soft clustering of directions, in which each cluster has its own mean and concentration.

    Only a row's direction matters, and zero rows are left out of the fit.

    Parameters
    ----------
    n_components : int
        The number of clusters.
    n_init : int
        The number of runs, each initialised by spherical k-means. The run with the highest
        likelihood is kept.
    max_iter : int
        The maximum number of EM iterations in a run.
    tol : float
        A run ends when the mean log-likelihood changes by less than this.
    random_state : int, RandomState or None
        The seed for the initialisation, and for :meth:`sample`.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The mixing proportions.
    means_ : ndarray of shape (n_components, n_features)
        The mean directions.
    concentrations_ : ndarray of shape (n_components,)
        The concentration parameters, between 1e-8 and 1e8. A higher value means a tighter cluster.
    converged_ : bool
        Whether the best run converged.
    n_iter_ : int
        The number of iterations in the best run.
    lower_bound_ : float
        The mean log-likelihood at the last iteration of the best run.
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

    def _run_em(self, data: Directions, random: Any) -> tuple[float, _Mixture, int, bool]:
        """Run EM once, starting from spherical k-means.

        Returns the mean log-likelihood, the mixture, the number of iterations, and whether it
        converged.
        """
        count = self.n_components
        weights = data.weights * (data.scales > 0)
        starts = kmeans.plus_plus_centroids(data, count, random)
        means, labels, _ = kmeans.lloyd(data, starts, max_iter=300, tol=1e-4)
        sums = np.zeros_like(means)
        for chunk, rows in _unit_chunks(data, count):
            sums += (labels[chunk] == np.arange(count)[:, None]) * weights[chunk] @ rows
        mixture = _m_step(np.bincount(labels, weights, count), sums, means)
        likelihood = -np.inf
        for iteration in range(1, self.max_iter + 1):
            masses, sums, total = np.zeros(count), np.zeros_like(means), 0.0
            for chunk, rows, log_densities, responsibilities in mixture.e_step(data):
                masses += weights[chunk] @ responsibilities
                sums += (responsibilities.T * weights[chunk]) @ rows
                total += weights[chunk] @ log_densities
            mixture = _m_step(masses, sums, mixture.means)
            previous, likelihood = likelihood, total / weights.sum()
            if abs(likelihood - previous) < self.tol:
                return likelihood, mixture, iteration, True
        return likelihood, mixture, self.max_iter, False

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> VonMisesFisherMixture:
        """Fit the mixture to the rows of `X`.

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
        VonMisesFisherMixture
            This object.
        """
        for name in ("n_components", "n_init", "max_iter"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        data = Directions(self, X, True, sample_weight)
        data.require_samples("n_components", self.n_components)
        if data.dimensions < 2:
            raise ValueError("X has 1 feature(s), and a sphere needs at least 2")
        if not (data.weights * data.scales).any():
            raise ValueError("X has no row that is non-zero and has a non-zero weight")
        random = check_random_state(self.random_state)
        runs = (self._run_em(data, random) for _ in range(self.n_init))
        self.lower_bound_, mixture, self.n_iter_, self.converged_ = max(
            runs, key=lambda run: run[0]
        )
        self.weights_, self.means_, self.concentrations_ = mixture
        if not self.converged_:
            warnings.warn(
                "EM did not converge; raise max_iter or tol", ConvergenceWarning, stacklevel=2
            )
        return self

    def _e_step(self, X: Any) -> Iterator[tuple[slice, Array, Array, Array]]:
        check_is_fitted(self)
        mixture = _Mixture(self.weights_, self.means_, self.concentrations_)
        return mixture.e_step(Directions(self, X, False))

    def predict_proba(self, X: Any) -> Array:
        """Return each component's probability for each row of `X`."""
        return np.concatenate([responsibilities for *_, responsibilities in self._e_step(X)])

    def predict(self, X: Any) -> Array:
        """Return the most probable component for each row of `X`."""
        return np.concatenate(
            [responsibilities.argmax(axis=1) for *_, responsibilities in self._e_step(X)]
        )

    def fit_predict(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Array:
        """Call :meth:`fit` with these arguments, and return each row's most probable component."""
        return self.fit(X, y, sample_weight).predict(X)

    def score_samples(self, X: Any) -> Array:
        """Return the log density of each row of `X`, per unit of the sphere's surface area."""
        return np.concatenate([log_densities for _, _, log_densities, _ in self._e_step(X)])

    def _nonzero_log_densities(self, X: Any) -> Array:
        """Return the log densities of the non-zero rows, which are the rows that a fit uses."""
        parts = [log_densities[rows.any(axis=1)] for _, rows, log_densities, _ in self._e_step(X)]
        return np.concatenate(parts)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log density of the non-zero rows of `X`. `y` is ignored."""
        return float(self._nonzero_log_densities(X).mean())

    def bic(self, X: Any) -> float:
        """Return the Bayesian information criterion on the non-zero rows of `X`.

        Lower is better.
        """
        log_densities = self._nonzero_log_densities(X)
        # Each component has a mean with d - 1 degrees of freedom, a concentration and a weight. The
        # weights sum to 1, which removes one parameter.
        parameters = len(self.means_) * (self.n_features_in_ + 1) - 1
        return float(parameters * np.log(len(log_densities)) - 2 * log_densities.sum())

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Draw random unit vectors from the mixture.

        Parameters
        ----------
        n_samples : int
            The number of vectors to draw.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            The vectors, grouped by component.
        y : ndarray of shape (n_samples,)
            The component of each vector.
        """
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
