"""How much each word weighs in a document's pooled vector."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Numbers
from gensim_jose.core.parallel import Map, row_ranges

# By frequency, the mean length of a document is held within these bounds.
SPANS = (50, 400)

# A word's weight starts to level off where its concentration is this many times the median.
KNEE = 1.5
# A common word's vector is better known.
COUNT_POWER = 0.1
# Where documents reach this mean length, every word gets this much more weight.
LONG_DOCUMENTS = 600
LONG_DOCUMENTS_FLOOR = 0.12
# A Chinese or Japanese character has many senses, and is counted again in its pairs.
SINGLE_CHARACTER = 0.5


class Pooling(NamedTuple):
    weights: Floats
    shares: Floats  # each word's part of the whole corpus's weight

    @classmethod
    def of(cls, weights: Numbers, counts: Numbers) -> Pooling:
        masses = counts * weights
        return cls(weights.astype(np.float32), (masses / masses.sum()).astype(np.float32))

    def centre(self, words: Floats, map_parts: Map = map) -> Floats:
        """Return the mean word vector, weighted as pooling weighs the whole corpus."""
        # Not BLAS: its rounding depends on its number of threads.
        parts = map_parts(
            lambda rows: np.einsum("i,ij->j", self.shares[rows], words[rows]),
            row_ranges(len(words)),
        )
        return np.sum(list(parts), axis=0, dtype=np.float32)  # type: ignore[no-any-return]


def by_frequency(counts: Numbers, mean_length: float) -> Pooling:
    """A word weighs log(1 + 1 / its expected count in a document of the mean length).

    That is close to its inverse document frequency.
    """
    weights = np.log1p(counts.sum() / (np.clip(mean_length, *SPANS) * counts))
    return Pooling.of(weights, counts)


def weigh_concentrations(concentrations: Numbers, counts: Numbers, mean_length: float) -> Numbers:
    """A diffuse word weighs next to nothing, and no concentrated one drowns the rest.

    A long document has words enough to average out the noise of weak ones, so they count too.
    """
    levelled = concentrations / (concentrations + KNEE * np.median(concentrations))
    floor = LONG_DOCUMENTS_FLOOR * min(mean_length / LONG_DOCUMENTS, 1) ** 2
    weights: Numbers = levelled**2 * counts**COUNT_POWER + floor
    return weights


def choose(learned_weights: Floats, counts: Numbers, mean_length: float) -> Pooling:
    """Use the learned weights if there are any. A word that is newer than they gets the median."""
    is_learned = learned_weights > 0
    if not is_learned.any():
        return by_frequency(counts, mean_length)
    weights = learned_weights.astype(np.float64)
    if not is_learned.all():
        weights[~is_learned] = np.median(learned_weights[is_learned])
    return Pooling.of(weights, counts)
