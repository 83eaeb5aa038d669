"""The von Mises-Fisher distribution's normalising constant, and estimating its concentration.

Everything is computed with logarithms, because the Bessel functions would overflow or underflow.
"""

from __future__ import annotations

import numpy as np
from scipy import optimize, special

# Without a limit, a component whose rows all have one direction would have infinite concentration.
MAX_CONCENTRATION = 1e8
MIN_CONCENTRATION = 1e-8


def log_scaled_bessel(order: float, x: float) -> float:
    """Return log(I_order(x)) - x, where I is the modified Bessel function of the first kind."""
    scaled = special.ive(order, x)
    if scaled > 1e-280:
        return float(np.log(scaled))
    # ``ive`` underflows if x is small relative to the order. The power series then needs few terms.
    k = np.arange(int(x) + 50)
    terms = (
        (2 * k + order) * np.log(x / 2) - special.gammaln(k + 1) - special.gammaln(k + order + 1)
    )
    return float(special.logsumexp(terms) - x)


def log_peak(dimensions: int, concentration: float) -> float:
    """Return the log density at the mean. For another direction, add concentration * (cos - 1)."""
    order = dimensions / 2 - 1
    scale = order * np.log(concentration) - dimensions / 2 * np.log(2 * np.pi)
    return float(scale - log_scaled_bessel(order, concentration))


def concentration_for(dimensions: int, mean_cosine: float) -> float:
    """Return the maximum-likelihood concentration for rows with this mean cosine to their mean.

    That is the k at which I_(d/2)(k) / I_(d/2-1)(k) equals `mean_cosine`, in d dimensions.
    """

    def excess(log_k: float) -> float:
        log_numerator, log_denominator = (
            log_scaled_bessel(dimensions / 2 - n, np.exp(log_k)) for n in (0, 1)
        )
        return float(np.exp(log_numerator - log_denominator) - mean_cosine)

    low, high = np.log([MIN_CONCENTRATION, MAX_CONCENTRATION])
    if excess(high) <= 0:
        return MAX_CONCENTRATION
    if excess(low) >= 0:
        return MIN_CONCENTRATION
    return float(np.exp(optimize.brentq(excess, low, high, xtol=1e-10)))
