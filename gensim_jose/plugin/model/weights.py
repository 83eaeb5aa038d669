"""What follows from the word counts: subsampling, negatives and each row's learning rate.

docs/how-it-works/training.md gives the measured effect of each constant.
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
    """A row's rate is (neutral / its kept tokens an epoch) ^ power, within 1/8 and 8."""

    neutral: float
    power: float

    def rates(self, kept_tokens: NDArray[Any]) -> Floats:
        rates: Floats = np.maximum(kept_tokens, 1e-3, dtype=np.float32)
        np.divide(np.float32(self.neutral), rates, out=rates)  # in place: there may be millions
        rates **= np.float32(self.power)
        return np.clip(rates, 1 / 8, 8, out=rates)


WORD_SCALE = Scale(100, 0.4)
DOCUMENT_SCALE = Scale(200, 0.5)


class Tables(NamedTuple):
    """What the kernel looks up for each word. It follows from the counts, so it is never saved."""

    keep: NDArray[np.uint32]
    alias: NDArray[np.uint32]
    rates: Floats
    pooling: Pooling
    kept_fraction: float
    settings: Settings
    # The array of ``wv`` that `pooling` came from. Sorting the words replaces it.
    learned_weights: object = None

    def matches(self, settings: Settings) -> bool:
        ours = self.settings
        return (
            ours.sample == settings.sample
            and ours.ns_exponent == settings.ns_exponent
            and ours.refine == settings.refine
        )

    def document_rates(self, lengths: NDArray[Any]) -> Floats:
        if not self.settings.refine:
            return np.ones(len(lengths), np.float32)
        kept = np.multiply(lengths, self.kept_fraction, dtype=np.float32)
        kept[kept == 0] = DOCUMENT_SCALE.neutral  # a tag whose length was never counted
        return DOCUMENT_SCALE.rates(kept)


def negative_weights(counts: Numbers, exponent: float) -> Numbers:
    logs = exponent * np.log(counts)
    weights: Numbers = np.exp(logs - logs.max())
    return weights


def _sampling_threshold(sample: float, total: float) -> float:
    """gensim's rule: 0 keeps everything, and from 1 up `sample` is a count."""
    if sample == 0:
        return total
    if sample < 1:
        return sample * total
    return sample * float((3 + np.sqrt(5)) / 2)


def keep_probabilities(counts: Numbers, sample: float) -> Numbers:
    threshold = _sampling_threshold(sample, counts.sum())
    keep: Numbers = np.minimum(np.sqrt(threshold / counts) + threshold / counts, 1)
    return keep


def make_tables(counts: Numbers, pooling: Pooling, settings: Settings) -> Tables:
    keep = keep_probabilities(counts, settings.sample)
    kept = counts * keep
    return Tables(
        keep=(keep * (2**32 - 1)).astype(np.uint32),
        alias=alias_table(negative_weights(counts, settings.ns_exponent)),
        rates=WORD_SCALE.rates(kept) if settings.refine else np.ones(len(counts), np.float32),
        pooling=pooling,
        kept_fraction=float(kept.sum() / counts.sum()),
        settings=settings,
    )
