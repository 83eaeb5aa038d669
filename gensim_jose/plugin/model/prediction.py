"""The word probabilities that ``JoSE.predict_output_word`` returns."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from gensim_jose.core.batch import Indices, Numbers
from gensim_jose.plugin.model.embedding import Embedding
from gensim_jose.plugin.model.settings import Settings

# The factor that converts a similarity into log odds. With n context words, it is multiplied by n
# to the power below, because the mean of more contexts is more reliable.
SHARPNESS = 7
SHARPNESS_POWER = 1 / 3


def chances(embedding: Embedding, settings: Settings, context_rows: Indices) -> Numbers:
    """Return each word's probability of occurring with the words in `context_rows`.

    The prior is the word's frequency. It is raised or lowered according to how much more similar
    the word is to these contexts than to the corpus's mean context.
    """
    counts, weights = embedding.word_counts(), embedding.word_weights(settings)
    # With window=0 the context vectors are never trained, so use the word vectors instead.
    contexts, sharpness = (weights.contexts, 1) if settings.window else (weights.words, 0.5)
    kept_counts = counts * weights.keep
    mean_context = (kept_counts / kept_counts.sum()).astype(np.float32) @ contexts
    similarities = weights.words @ (contexts[context_rows].mean(axis=0) - mean_context)
    log_frequencies = np.log(counts / counts.sum())
    sharpness *= SHARPNESS * len(context_rows) ** SHARPNESS_POWER
    probabilities = softmax(log_frequencies + sharpness * similarities)
    # A word is always similar to its own context vector, which is no evidence that it will be
    # repeated. Cap the context words at their frequencies, and rescale the other words.
    is_context = np.isin(np.arange(len(counts)), context_rows)
    probabilities[is_context] = np.minimum(probabilities, counts / counts.sum())[is_context]
    if not is_context.all():
        probabilities[~is_context] *= (1 - probabilities[is_context].sum()) / probabilities[
            ~is_context
        ].sum()
    return np.asarray(probabilities / probabilities.sum())
