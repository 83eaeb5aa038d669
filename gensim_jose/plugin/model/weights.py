"""The kernel's lookup tables for subsampling, negative sampling and per-row learning rates.

All are derived from the word counts. docs/how-it-works/training.md explains the constants.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Numbers
from gensim_jose.plugin.kernel.jose_inner import alias_table
from gensim_jose.plugin.model.pooling import Pooling
from gensim_jose.plugin.model.settings import Settings


class Scale(NamedTuple):
    """A rule that lowers the learning rate of frequently updated rows, and raises that of others.

    A row's factor is (neutral / n) ** power, clipped to between 1/8 and 8, where n is its number of
    tokens in one epoch after subsampling.
    """

    neutral: float
    power: float

    def rates(self, kept_tokens: NDArray[Any]) -> Floats:
        rates: Floats = np.maximum(kept_tokens, 1e-3, dtype=np.float32)
        # In place, as there may be millions of rows.
        np.divide(np.float32(self.neutral), rates, out=rates)
        rates **= np.float32(self.power)
        return np.clip(rates, 1 / 8, 8, out=rates)


WORD_SCALE = Scale(100, 0.4)
DOCUMENT_SCALE = Scale(200, 0.5)


class LookupTables(NamedTuple):
    """The kernel's per-word lookup tables. They are derived data, and are never saved."""

    keep: NDArray[np.uint32]  # subsampling keeps a token if a random uint32 is at most this
    alias: NDArray[np.uint32]  # the alias table for drawing negative samples
    rates: Floats  # each word's factor on the learning rate
    pooling: Pooling
    kept_fraction: float  # the expected share of all tokens that subsampling keeps
    settings: Settings  # the settings that the tables were built for
    # The ``pool_weight`` array that `pooling` was computed from. If ``wv`` has another array, for
    # example after a sort, these tables are out of date.
    learned_weights: object = None

    def matches(self, settings: Settings) -> bool:
        """Return whether the tables are also valid for `settings`."""
        built_for = self.settings
        return (
            built_for.sample == settings.sample
            and built_for.ns_exponent == settings.ns_exponent
            and built_for.refine == settings.refine
        )

    def document_rates(self, lengths: NDArray[Any]) -> Floats:
        """Return the factor on the learning rate for documents with these numbers of tokens."""
        if not self.settings.refine:
            return np.ones(len(lengths), np.float32)
        kept = np.multiply(lengths, self.kept_fraction, dtype=np.float32)
        kept[kept == 0] = DOCUMENT_SCALE.neutral  # a tag whose length was never counted
        return DOCUMENT_SCALE.rates(kept)


def negative_weights(counts: Numbers, exponent: float) -> Numbers:
    """Return weights proportional to ``counts ** exponent``, computed so as not to overflow."""
    logs = exponent * np.log(counts)
    weights: Numbers = np.exp(logs - logs.max())
    return weights


def _sampling_threshold(sample: float, total: float) -> float:
    """Convert `sample` into the threshold count of word2vec's subsampling formula, as gensim does.

    0 disables subsampling, a value below 1 is a share of `total`, and a larger value is a count.
    """
    if sample == 0:
        return total
    if sample < 1:
        return sample * total
    return sample * float((3 + np.sqrt(5)) / 2)


def keep_probabilities(counts: Numbers, sample: float) -> Numbers:
    """Return the probability that subsampling keeps a token of each word."""
    threshold = _sampling_threshold(sample, counts.sum())
    keep: Numbers = np.minimum(np.sqrt(threshold / counts) + threshold / counts, 1)
    return keep


def make_lookup_tables(counts: Numbers, pooling: Pooling, settings: Settings) -> LookupTables:
    keep = keep_probabilities(counts, settings.sample)
    kept = counts * keep
    return LookupTables(
        keep=(keep * (2**32 - 1)).astype(np.uint32),
        alias=alias_table(negative_weights(counts, settings.ns_exponent)),
        rates=WORD_SCALE.rates(kept) if settings.refine else np.ones(len(counts), np.float32),
        pooling=pooling,
        kept_fraction=float(kept.sum() / counts.sum()),
        settings=settings,
    )
