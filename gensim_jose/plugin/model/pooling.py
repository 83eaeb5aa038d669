"""The weight of each word in a document's pooled vector."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Numbers
from gensim_jose.core.parallel import Map, row_ranges

# For weighting by frequency, the mean document length is clipped to this range.
MEAN_LENGTH_BOUNDS = (50, 400)

# A word's weight starts to level off where its concentration is this many times the median.
KNEE = 1.5
# Weights grow with the count to this power, because frequent words have better vectors.
COUNT_POWER = 0.1
# Every word's weight is raised by a floor, which reaches its full value at this mean length.
LONG_DOCUMENT_TOKENS = 600
LONG_DOCUMENTS_FLOOR = 0.12
# A single Chinese or Japanese character is down-weighted, because it is ambiguous and is also
# counted in its pairs.
SINGLE_CHARACTER_FACTOR = 0.5


class Pooling(NamedTuple):
    """The pooling weights of a vocabulary."""

    weights: Floats
    shares: Floats  # each word's count times its weight, normalised to sum to 1

    @classmethod
    def of(cls, weights: Numbers, counts: Numbers) -> Pooling:
        """Build a ``Pooling`` from each word's weight and count."""
        weighted_counts = counts * weights
        return cls(
            weights.astype(np.float32), (weighted_counts / weighted_counts.sum()).astype(np.float32)
        )

    def centre(self, words: Floats, map_parts: Map = map) -> Floats:
        """Return the mean word vector, weighting each word by its count and pooling weight."""
        # Use einsum, because the rounding of a BLAS product depends on its number of threads.
        parts = map_parts(
            lambda rows: np.einsum("i,ij->j", self.shares[rows], words[rows]),
            row_ranges(len(words)),
        )
        return np.sum(list(parts), axis=0, dtype=np.float32)  # type: ignore[no-any-return]


def by_frequency(counts: Numbers, mean_length: float) -> Pooling:
    """Weight each word by log(1 + 1 / its expected count in a document of the mean length).

    This approximates the word's inverse document frequency.
    """
    weights = np.log1p(counts.sum() / (np.clip(mean_length, *MEAN_LENGTH_BOUNDS) * counts))
    return Pooling.of(weights, counts)


def weights_from_concentrations(
    concentrations: Numbers, counts: Numbers, mean_length: float
) -> Numbers:
    """Convert concentrations into pooling weights.

    A word with a low concentration gets almost no weight. The weight saturates, so that no single
    word dominates a document. Long documents have enough words to average out the noise of weakly
    concentrated words, so a floor lets those words count too.
    """
    saturated = concentrations / (concentrations + KNEE * np.median(concentrations))
    floor = LONG_DOCUMENTS_FLOOR * min(mean_length / LONG_DOCUMENT_TOKENS, 1) ** 2
    weights: Numbers = saturated**2 * counts**COUNT_POWER + floor
    return weights


def choose(learned_weights: Floats, counts: Numbers, mean_length: float) -> Pooling:
    """Return the learned weights, or weights by frequency if none has been learned.

    A learned weight of 0 means that the word was added later. Such a word gets the median weight.
    """
    is_learned = learned_weights > 0
    if not is_learned.any():
        return by_frequency(counts, mean_length)
    weights = learned_weights.astype(np.float64)
    if not is_learned.all():
        weights[~is_learned] = np.median(learned_weights[is_learned])
    return Pooling.of(weights, counts)
