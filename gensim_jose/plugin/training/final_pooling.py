"""The steps that follow the last epoch.

1. ``add_contexts`` blends context vectors into the word vectors, if the model has no documents.
2. ``adjust_words`` corrects the vectors of an update's new words, and of rare words.
3. ``pool_documents`` learns each word's concentration, which gives the word its pooling weight. It
   then blends each document's trained vector with the weighted mean of its words' vectors.

docs/how-it-works/training.md has the equations.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import Mask, Numbers
from gensim_jose.core.parallel import Map, row_ranges
from gensim_jose.core.sphere import lengths_of
from gensim_jose.plugin.kernel.jose_inner import normalise_rows
from gensim_jose.plugin.model import concentration, subwords
from gensim_jose.plugin.model.embedding import Embedding
from gensim_jose.plugin.model.settings import TrainingSettings
from gensim_jose.plugin.training.cpu import CpuBackend

# The number of passes that measure the concentrations.
ROUNDS = 4
# All but the last of those passes use a sample of at least this many tokens, and under twice that.
SAMPLE_TOKENS = 1_500_000
# The weight of a word's context vector in ``add_contexts``. It is reduced proportionally if a run's
# alpha * epochs is less than FULL_WEIGHT_ALPHA_EPOCHS.
CONTEXT_WEIGHT = 0.35
FULL_WEIGHT_ALPHA_EPOCHS = 0.2


class Round(NamedTuple):
    """The parameters of one pass that measures the concentrations."""

    pooled_weight: float  # a document is measured as unit(trained + pooled_weight * pooled)
    stride: int  # one document in this many is measured


def rounds(settings: TrainingSettings, tokens: int) -> list[Round]:
    """Return the passes that measure the concentrations in a corpus of `tokens` tokens.

    Each pass but the last only improves the weights for the next pass, so a sample is enough.
    """
    if settings.pooling != "concentration":
        return []
    weights = [0] + [settings.rule().pooled_weight] * (ROUNDS - 1 if settings.refine else 0)
    stride = max(tokens // SAMPLE_TOKENS, 1)
    return [*(Round(weight, stride) for weight in weights[:-1]), Round(weights[-1], 1)]


def _recentre_new_words(embedding: Embedding, is_new: Mask) -> None:
    """Give each new word the same cosine to the mean word as old words of a similar count have.

    Training pulls words towards the mean, and on a large corpus negative samples push them back. An
    update draws too few negatives for that, so its new words would all resemble "the".
    """
    vectors, counts = embedding.wv.vectors, embedding.word_counts()
    is_new = is_new & (np.ravel(embedding.wv.vectors_lockf) != 0)
    if is_new.all() or not is_new.any():
        return
    mean = (counts * ~is_new).astype(np.float32) @ vectors
    mean /= max(np.linalg.norm(mean), 1e-9)
    # Words are grouped by the base-2 logarithm of their counts.
    cosines, bins = vectors @ mean, np.log2(counts).astype(int)
    old_bins = np.unique(bins[~is_new])
    medians = [np.median(cosines[~is_new & (bins == old_bin)]) for old_bin in old_bins]
    targets = np.interp(bins[is_new], old_bins, medians)[:, None].clip(-1, 1)
    orthogonal = vectors[is_new] - cosines[is_new, None] * mean
    lengths = lengths_of(orthogonal)[:, None]
    vectors[is_new] = targets * mean + np.sqrt(1 - targets**2) * orthogonal / lengths


def add_contexts(
    embedding: Embedding, settings: TrainingSettings, rate_times_tokens: float, map_parts: Map
) -> None:
    """Blend each word vector with its centred context vector, a second estimate of its meaning.

    Use this only for a model without document vectors, because it harms the clustering of
    documents. `rate_times_tokens` is alpha times the tokens read in all epochs. A short run or a
    low alpha adds less, so that many such runs do not replace the words by their contexts.
    """
    wv, contexts = embedding.wv, embedding.contexts
    alpha_epochs = rate_times_tokens / embedding.word_counts().sum()
    lowest_lock = min(np.min(wv.vectors_lockf), 1)
    weight = CONTEXT_WEIGHT * min(alpha_epochs * lowest_lock / FULL_WEIGHT_ALPHA_EPOCHS, 1)
    if not (settings.refine and weight):
        return
    parts = row_ranges(len(contexts))
    mean = sum(map_parts(lambda rows: np.einsum("ij->j", contexts[rows]), parts)) / len(contexts)

    def add(rows: slice) -> None:
        wv.vectors[rows] += np.float32(weight) * (contexts[rows] - mean)
        normalise_rows(wv.vectors[rows], 0)

    list(map_parts(add, parts))
    embedding.refresh_derived_data(settings, map_parts)


def adjust_words(
    embedding: Embedding, settings: TrainingSettings, new_counts: Numbers | None = None
) -> None:
    """Recentre an update's new words, and blend rare words with their subword estimates.

    `new_counts` is ``RunScope.new_counts``, which is None unless the run is an update.
    """
    if new_counts is not None and new_counts.any():
        _recentre_new_words(embedding, new_counts > 0)
        embedding.refresh_derived_data(settings)
    if settings.subwords and (new_counts is None or new_counts.any()):
        subwords.blend_rare_words(embedding.wv, None if new_counts is None else new_counts == 0)
        embedding.refresh_derived_data(settings)


def blend_documents(
    backend: CpuBackend, settings: TrainingSettings, are_stale: bool = False
) -> None:
    """Blend each document with the weighted mean of its words' vectors, if `refine` is set.

    `are_stale` says that the documents were trained with word vectors other than those of the
    pooling table. Without `refine`, such documents are inferred again from the table.
    """
    if settings.refine or are_stale:
        try:
            if settings.refine:
                backend.add_pooled_vectors(settings)
            else:
                backend.infer(settings)
        finally:
            backend.sync(settings)


def pool_documents(
    backend: CpuBackend,
    embedding: Embedding,
    settings: TrainingSettings,
    tokens: int,
    new_counts: Numbers | None,
    are_stale: bool,
) -> None:
    """Learn the words' pooling weights, and then pool the documents.

    `tokens` is the size of the corpus. If `new_counts` is given, only the words with a positive
    count in it get new rows and weights in the pooling table. See ``blend_documents`` for
    `are_stale`.
    """
    if new_counts is not None:
        embedding.copy_to_table(new_counts > 0, settings)
    if settings.pooling == "frequency" and new_counts is None:
        embedding.forget_pooling(settings)
    if new_counts is None or (embedding.has_learned_pooling and new_counts.any()):
        learner = concentration.Learner(embedding, tokens, new_counts)
        for weight, stride in rounds(settings, tokens):
            sums = backend.gather(settings, weight, learner.sampling_thresholds(stride), stride)
            evidence = concentration.measure(sums, backend.map_parts)
            # The sums are as large as the word matrix, so free them before the next pass.
            del sums
            learner.update_weights(evidence, settings, backend.map_parts)
    blend_documents(backend, settings, are_stale)
