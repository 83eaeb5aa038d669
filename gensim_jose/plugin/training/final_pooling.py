"""The passes after the last epoch: learn each word's concentration, then pool the documents."""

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
from gensim_jose.plugin.training.backend import Backend

ROUNDS = 4
SAMPLE_TOKENS = 1_500_000
# A word takes in this much of its context vector, where a run's alpha times its epochs is this.
CONTEXT_WEIGHT = 0.35
FULL_LEARNING = 0.2


class Round(NamedTuple):
    pooled_weight: float  # of the pooled vector, in the documents that are measured
    stride: int  # one document in this many is measured


def rounds(settings: TrainingSettings, tokens: int) -> list[Round]:
    """All but the last round only sharpen the documents for the next, so a sample serves them."""
    if settings.pooling != "concentration":
        return []
    weights = [0] + [settings.rule().pooled_weight] * (ROUNDS - 1 if settings.refine else 0)
    stride = max(tokens // SAMPLE_TOKENS, 1)
    return [*(Round(weight, stride) for weight in weights[:-1]), Round(weights[-1], 1)]


def _recentre(embedding: Embedding, is_new: Mask) -> None:
    """Lean new words towards the mean word only as far as old words of the same count lean.

    In a whole corpus, negative samples undo that pull. An update has too few of them, so its new
    words would all resemble "the".
    """
    vectors, counts = embedding.wv.vectors, embedding.word_counts()
    is_new = is_new & (np.ravel(embedding.wv.vectors_lockf) != 0)
    if is_new.all() or not is_new.any():
        return
    mean = (counts * ~is_new).astype(np.float32) @ vectors
    mean /= max(np.linalg.norm(mean), 1e-9)
    cosines, octaves = vectors @ mean, np.log2(counts).astype(int)
    known = np.unique(octaves[~is_new])
    medians = [np.median(cosines[~is_new & (octaves == octave)]) for octave in known]
    wanted = np.interp(octaves[is_new], known, medians)[:, None].clip(-1, 1)
    rest = vectors[is_new] - cosines[is_new, None] * mean
    vectors[is_new] = wanted * mean + np.sqrt(1 - wanted**2) * rest / lengths_of(rest)[:, None]


def add_contexts(
    embedding: Embedding, settings: TrainingSettings, rate_times_tokens: float, map_parts: Map
) -> None:
    """Blend each word with its centred context vector: a second estimate of the same thing.

    This is for words alone: it would blur documents. A short or gentle run adds less, so that many
    such runs do not replace the words by their contexts.
    """
    wv, contexts = embedding.wv, embedding.contexts
    learning = rate_times_tokens / embedding.word_counts().sum() * min(np.min(wv.vectors_lockf), 1)
    weight = CONTEXT_WEIGHT * min(learning / FULL_LEARNING, 1)
    if not (settings.refine and weight):
        return
    parts = row_ranges(len(contexts))
    mean = sum(map_parts(lambda rows: np.einsum("ij->j", contexts[rows]), parts)) / len(contexts)

    def add(rows: slice) -> None:
        wv.vectors[rows] += np.float32(weight) * (contexts[rows] - mean)
        normalise_rows(wv.vectors[rows], 0)

    list(map_parts(add, parts))
    embedding.note_new_vectors(settings, map_parts)


def begin(
    embedding: Embedding, settings: TrainingSettings, new_counts: Numbers | None = None
) -> None:
    if new_counts is not None and new_counts.any():
        _recentre(embedding, new_counts > 0)
        embedding.note_new_vectors(settings)
    if settings.subwords and (new_counts is None or new_counts.any()):
        subwords.blend_rare_words(embedding.wv, None if new_counts is None else new_counts == 0)
        embedding.note_new_vectors(settings)


def blend(backend: Backend, settings: TrainingSettings, are_stale: bool = False) -> None:
    """`are_stale` says that the documents were trained beside other words than the table's."""
    if settings.refine or are_stale:
        try:
            backend.finish(settings) if settings.refine else backend.infer(settings)
        finally:
            backend.sync(settings)


def pool_documents(
    backend: Backend,
    embedding: Embedding,
    settings: TrainingSettings,
    tokens: int,
    new_counts: Numbers | None,
    are_stale: bool,
) -> None:
    """`tokens` is the corpus's size. A word whose `new_counts` is 0 keeps its row of the table."""
    if new_counts is not None:
        embedding.copy_to_table(new_counts > 0, settings)
    if settings.pooling == "frequency" and new_counts is None:
        embedding.forget_pooling(settings)
    if new_counts is None or (embedding.has_learned_pooling and new_counts.any()):
        learner = concentration.Learner(embedding, tokens, new_counts)
        for weight, stride in rounds(settings, tokens):
            sums = backend.gather(settings, weight, learner.keep(stride), stride)
            evidence = concentration.measure(sums, backend.map_parts)
            del sums  # it is as large as the words' matrix, and the next round makes another
            learner.take(evidence, settings, backend.map_parts)
    blend(backend, settings, are_stale)
