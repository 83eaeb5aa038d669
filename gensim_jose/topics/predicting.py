"""The topics of texts or vectors that a user brings."""

from __future__ import annotations

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Hashes, Indices
from gensim_jose.plugin.interface import JoSE, match
from gensim_jose.topics import placing
from gensim_jose.topics.state import State, spread
from gensim_jose.topics.tree import NONE


class Inputs(NamedTuple):
    vectors: Floats
    # These two are zeros where there is no text.
    hashes: Hashes
    familiarity: Floats


class Placed(NamedTuple):
    """Some documents' topics."""

    numbers: Indices
    fits: Floats  # the cosines to the centroids
    confidences: Floats
    seconds: Indices

    @classmethod
    def of_stored(cls, state: State, vectors: Floats, rows: Indices) -> Placed:
        fits = placing.fits_of(state, vectors, state.leaves)
        seconds = placing.second_topics(state, vectors, state.leaves)
        return cls(state.numbers()[rows], fits[rows], state.confidences[rows], seconds[rows])

    def columns(self, state: State, prefix: str = "topic") -> dict[str, list[Any]]:
        """Return the columns that every command writes, with None where there is no topic."""
        names = {number: topic.label for number, topic in state.topics.items()}
        first, second = (
            [None if n == NONE else n for n in each.tolist()]
            for each in (self.numbers, self.seconds)
        )
        columns: dict[str, list[Any]] = {
            "": first,
            "_name": [None if n is None else names[n] for n in first],
            "_fit": [round(fit, 4) for fit in self.fits.tolist()],
        }
        if state.is_from_examples:
            pairs = zip(first, self.confidences.tolist())
            columns["_confidence"] = [None if n is None else round(c, 3) for n, c in pairs]
        columns["_second"] = second
        columns["_second_name"] = [None if n is None else names[n] for n in second]
        return {prefix + ending: values for ending, values in columns.items()}


def are_vectors(given: Any) -> bool:
    if isinstance(given, (list, tuple)):
        first = given[0] if given else ""
        while isinstance(first, (list, np.ndarray)) and len(first):
            first = first[0]
        return isinstance(first, Real) and first == first  # NaN is a missing text
    return hasattr(given, "shape") and np.asarray(given).dtype.kind in "fiub"


def of_vectors(given: Any, size: int) -> Inputs:
    array = np.asarray(given)
    if array.ndim != 2 or array.shape[1] != size or array.dtype.kind not in "fiu":
        raise ValueError(
            f"expected texts, or rows of {size} numbers, not {array.dtype} of shape {array.shape}. "
            "Get vectors from infer_vectors, of the model that the topics belong to."
        )
    if not np.isfinite(array.sum(axis=1)).all():
        raise ValueError("the vectors hold NaN or infinity")
    return Inputs(array, np.zeros(len(array), np.int64), np.zeros(len(array), np.float32))


def of_texts(texts: Any, model: JoSE) -> Inputs:
    found = match(model, texts)
    hashes = found.corpus.tags.hashes[found.places]
    return Inputs(found.vectors(model), hashes, found.familiarity(model))


def predict(state: State, given: Inputs, min_fit: float | None) -> Placed:
    vectors, hashes, familiarity = given
    rows = np.flatnonzero(vectors.any(axis=1))
    leaves, confidences = placing.place(state, vectors, rows, hashes, familiarity, min_fit is None)
    leaves = spread(leaves, rows, len(vectors), NONE)
    fits = placing.fits_of(state, vectors, leaves)
    if min_fit is not None:
        leaves[fits < min_fit] = NONE
    confidences = spread(confidences, rows, len(vectors), np.nan)
    return Placed(
        state.numbers(leaves), fits, confidences, placing.second_topics(state, vectors, leaves)
    )
