"""The passes after the last epoch: learn each word's concentration, then pool the documents."""

from __future__ import annotations

from gensim_jose.core.batch import Numbers
from gensim_jose.model import concentration, subwords
from gensim_jose.model.embedding import Embedding
from gensim_jose.model.settings import TrainingSettings
from gensim_jose.training.backend import Backend

ROUNDS = 4


def pooled_weights(settings: TrainingSettings) -> list[float]:
    """Return the pooled vector's weight in the documents that each round measures."""
    if settings.pooling != "concentration":
        return []
    later_rounds = ROUNDS - 1 if settings.refine else 0
    return [0] + [settings.rule().pooled_weight] * later_rounds


def begin(
    embedding: Embedding, settings: TrainingSettings, new_counts: Numbers | None = None
) -> None:
    if settings.subwords:
        subwords.blend_rare_words(embedding.wv, None if new_counts is None else new_counts == 0)
        embedding.note_new_vectors(settings)


def blend(backend: Backend, settings: TrainingSettings) -> None:
    if settings.refine:
        try:
            backend.finish(settings)
        finally:
            backend.sync(settings)


def pool_documents(
    backend: Backend,
    embedding: Embedding,
    settings: TrainingSettings,
    tokens: int,
    new_counts: Numbers | None,
) -> None:
    """`tokens` is the corpus's size. Given `new_counts`, only words that have one are weighed."""
    if settings.pooling == "frequency" and new_counts is None:
        embedding.forget_pooling(settings)
    if new_counts is None or (embedding.has_learned_pooling and new_counts.any()):
        learner = concentration.Learner(embedding, tokens, new_counts)
        for weight in pooled_weights(settings):
            evidence = concentration.measure(backend.gather(settings, weight, learner.keep))
            learner.take(evidence, settings)
    blend(backend, settings)
