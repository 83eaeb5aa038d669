"""How much each word weighs in a document's pooled vector."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats

# The mean length of a document is held within these bounds.
SPANS = (50, 400)


class Pooling(NamedTuple):
    weights: Floats
    shares: Floats  # each word's part of the whole corpus's weight

    def centre(self, words: Floats) -> Floats:
        """Return the mean word vector, weighted as pooling weighs the whole corpus."""
        # Not BLAS: its rounding depends on its number of threads.
        centre: Floats = np.einsum("i,ij->j", self.shares, words).astype(np.float32)
        return centre


def by_frequency(counts: NDArray[np.float64], mean_length: float) -> Pooling:
    """A word weighs log(1 + 1 / its expected count in a document of the mean length).

    That is close to its inverse document frequency.
    """
    weights = np.log1p(counts.sum() / (np.clip(mean_length, *SPANS) * counts))
    masses = counts * weights
    return Pooling(weights.astype(np.float32), (masses / masses.sum()).astype(np.float32))
