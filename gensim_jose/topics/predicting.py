"""Predicting the topics of texts or vectors, without adding them to the model."""

from __future__ import annotations

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Hashes, Indices
from gensim_jose.plugin.interface import JoSE, match
from gensim_jose.topics import placing
from gensim_jose.topics.state import State, scatter
from gensim_jose.topics.tree import NONE


class Inputs(NamedTuple):
    """The documents to predict topics for. Each array has one element for each document."""

    vectors: Floats
    hashes: Hashes  # of the texts, or 0 for a bare vector
    familiarity: Floats  # the share of a text's words that the model knows, or 0 for a bare vector


class TopicAssignments(NamedTuple):
    """The topics of some documents. Each array has one element for each document."""

    numbers: Indices  # the topic, or NONE
    similarities: Floats  # the cosine similarity to the centroid
    confidences: Floats
    second_numbers: Indices  # the second topic, or NONE

    @classmethod
    def from_fitted_state(cls, state: State, vectors: Floats, rows: Indices) -> TopicAssignments:
        """Return the topics that the state records for some `rows` of the model."""
        similarities = placing.centroid_similarities(state, vectors, state.leaves)
        second_numbers = placing.second_topics(state, vectors, state.leaves)
        return cls(
            state.topic_numbers()[rows],
            similarities[rows],
            state.confidences[rows],
            second_numbers[rows],
        )

    def columns(self, state: State, prefix: str = "topic") -> dict[str, list[Any]]:
        """Return the topic columns for a command's output table, with None for no topic."""
        names = {number: topic.label for number, topic in state.topics.items()}
        firsts = [None if number == NONE else number for number in self.numbers.tolist()]
        seconds = [None if number == NONE else number for number in self.second_numbers.tolist()]
        columns: dict[str, list[Any]] = {
            "": firsts,
            "_name": [None if number is None else names[number] for number in firsts],
            "_fit": [round(similarity, 4) for similarity in self.similarities.tolist()],
        }
        if state.is_from_examples:
            columns["_confidence"] = [
                None if number is None else round(confidence, 3)
                for number, confidence in zip(firsts, self.confidences.tolist())
            ]
        columns["_second"] = seconds
        columns["_second_name"] = [None if number is None else names[number] for number in seconds]
        return {prefix + suffix: values for suffix, values in columns.items()}


def are_vectors(documents: Any) -> bool:
    """Return whether the argument of ``TopicModel.predict`` contains vectors rather than texts."""
    if isinstance(documents, (list, tuple)):
        first = documents[0] if documents else ""
        while isinstance(first, (list, np.ndarray)) and len(first):
            first = first[0]
        return isinstance(first, Real) and first == first  # NaN is a missing text
    return hasattr(documents, "shape") and np.asarray(documents).dtype.kind in "fiub"


def inputs_from_vectors(vectors: Any, vector_size: int) -> Inputs:
    """Check the user's vectors, and return them as inputs."""
    array = np.asarray(vectors)
    if array.ndim != 2 or array.shape[1] != vector_size or array.dtype.kind not in "fiu":
        raise ValueError(
            f"expected texts, or rows of {vector_size} numbers, not {array.dtype} of shape "
            f"{array.shape}. To get vectors, call infer_vectors on the topics' model."
        )
    if not np.isfinite(array.sum(axis=1)).all():
        raise ValueError("the vectors contain NaN or infinity")
    return Inputs(array, np.zeros(len(array), np.int64), np.zeros(len(array), np.float32))


def inputs_from_texts(texts: Any, model: JoSE) -> Inputs:
    """Return texts as inputs. A text that the model has gets its stored vector."""
    matched = match(model, texts)
    hashes = matched.corpus.tags.hashes[matched.places]
    return Inputs(matched.vectors(model), hashes, matched.familiarity(model))


def predict(state: State, inputs: Inputs, min_fit: float | None) -> TopicAssignments:
    """Place the inputs in the topics. A zero vector gets no topic.

    If `min_fit` is given, it replaces the usual outlier test with a minimum cosine similarity to
    the centroid.
    """
    vectors, hashes, familiarity = inputs
    rows = np.flatnonzero(vectors.any(axis=1))
    leaves, confidences = placing.place(
        state, vectors, rows, hashes, familiarity, allows_outliers=min_fit is None
    )
    leaves = scatter(leaves, rows, len(vectors), NONE)
    similarities = placing.centroid_similarities(state, vectors, leaves)
    if min_fit is not None:
        leaves[similarities < min_fit] = NONE
    confidences = scatter(confidences, rows, len(vectors), np.nan)
    return TopicAssignments(
        state.topic_numbers(leaves),
        similarities,
        confidences,
        placing.second_topics(state, vectors, leaves),
    )
