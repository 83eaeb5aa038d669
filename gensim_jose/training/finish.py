"""The passes after the last epoch: learn each word's concentration, then pool the documents."""

from __future__ import annotations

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


def begin(embedding: Embedding, settings: TrainingSettings) -> None:
    if settings.subwords:
        subwords.blend_rare_words(embedding.wv)
        embedding.note_new_vectors(settings)


def blend(backend: Backend, settings: TrainingSettings) -> None:
    if settings.refine:
        try:
            backend.finish(settings)
        finally:
            backend.sync(settings)


def finish(backend: Backend, embedding: Embedding, settings: TrainingSettings, tokens: int) -> None:
    begin(embedding, settings)
    if settings.pooling == "frequency":
        embedding.forget_pooling(settings)
    learner = concentration.Learner(embedding, tokens)
    for weight in pooled_weights(settings):
        evidence = concentration.measure(backend.gather(settings, weight, learner.keep))
        learner.take(evidence, settings)
    blend(backend, settings)
    embedding.take_new_words_into_space()
