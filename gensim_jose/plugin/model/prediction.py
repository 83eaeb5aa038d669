"""The chance of each word, given some words around it."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from gensim_jose.core.batch import Indices, Numbers
from gensim_jose.plugin.model.embedding import Embedding
from gensim_jose.plugin.model.settings import Settings

# Turns a cosine into log odds. The mean of n contexts is surer than one, by n to this power.
SHARPNESS = 7
SHARPNESS_POWER = 1 / 3


def chances(embedding: Embedding, settings: Settings, given: Indices) -> Numbers:
    """Raise each word's frequency by how much better it suits these contexts than the usual one."""
    counts, weights = embedding.word_counts(), embedding.word_weights(settings)
    # With no window the contexts are never trained, and the words stand in for them.
    contexts, sharpness = (weights.contexts, 1) if settings.window else (weights.words, 0.5)
    kept = counts * weights.keep
    usual = (kept / kept.sum()).astype(np.float32) @ contexts
    cosines = weights.words @ (contexts[given].mean(axis=0) - usual)
    frequencies = np.log(counts / counts.sum())
    sharpness *= SHARPNESS * len(given) ** SHARPNESS_POWER
    result = softmax(frequencies + sharpness * cosines)
    # A word resembles its own context, which says nothing of whether it comes again.
    is_given = np.isin(np.arange(len(counts)), given)
    result[is_given] = np.minimum(result, counts / counts.sum())[is_given]
    if not is_given.all():
        result[~is_given] *= (1 - result[is_given].sum()) / result[~is_given].sum()
    return np.asarray(result / result.sum())
