"""The von Mises-Fisher distribution's constants, in ranges where Bessel functions overflow."""

from __future__ import annotations

import numpy as np
from scipy import optimize, special

# A component that holds a single direction would have an infinite concentration.
MAX_CONCENTRATION = 1e8
MIN_CONCENTRATION = 1e-8


def log_scaled_bessel(order: float, x: float) -> float:
    """Return log(I_order(x)) - x."""
    scaled = special.ive(order, x)
    if scaled > 1e-280:
        return float(np.log(scaled))
    # It underflows where x is small beside the order, and there the power series is short.
    k = np.arange(int(x) + 50)
    terms = (
        (2 * k + order) * np.log(x / 2) - special.gammaln(k + 1) - special.gammaln(k + order + 1)
    )
    return float(special.logsumexp(terms) - x)


def log_peak(dimensions: int, concentration: float) -> float:
    """Return the log density at the mean. Elsewhere, add concentration * (cosine - 1)."""
    order = dimensions / 2 - 1
    scale = order * np.log(concentration) - dimensions / 2 * np.log(2 * np.pi)
    return float(scale - log_scaled_bessel(order, concentration))


def concentration_for(dimensions: int, mean_cosine: float) -> float:
    """Return the most likely concentration k: the root of I_(d/2)(k) / I_(d/2-1)(k) = mean."""

    def excess(log_k: float) -> float:
        above, below = (log_scaled_bessel(dimensions / 2 - n, np.exp(log_k)) for n in (0, 1))
        return float(np.exp(above - below) - mean_cosine)

    low, high = np.log([MIN_CONCENTRATION, MAX_CONCENTRATION])
    if excess(high) <= 0:
        return MAX_CONCENTRATION
    if excess(low) >= 0:
        return MIN_CONCENTRATION
    return float(np.exp(optimize.brentq(excess, low, high, xtol=1e-10)))
