"""The public description of one topic."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Topic:
    """A cluster of documents.

    Attributes
    ----------
    size : int
        The number of documents in the topic.
    tightness : float
        The mean cosine similarity between the documents and the centroid.
    words : list of (str, float)
        The most distinctive words, best first, each with its cosine similarity to the centroid.
    documents : list of (tag, float)
        The most typical documents, best first, each with its cosine similarity to the centroid.
    center : numpy.ndarray
        The centroid: the mean direction of the documents' vectors.
    rows : numpy.ndarray
        The rows of ``model.dv`` that belong to the topic.
    number : int
        The topic's number in ``labels_`` and in the results of ``predict``. It never changes.
    name : str or None
        The name that you gave the topic, if any.
    """

    __module__ = "gensim_jose.topics"  # existing pickles refer to the class by this module

    size: int
    tightness: float
    words: list[tuple[str, float]]
    documents: list[tuple[Any, float]]
    center: NDArray[np.float32] = field(repr=False, compare=False)
    rows: NDArray[np.intp] = field(repr=False, compare=False)
    number: int = 0
    name: str | None = None

    @property
    def label(self) -> str:
        """The topic's name or, if it has no name, its first three words."""
        return self.name or " ".join(str(word) for word, _ in self.words[:3])

    @property
    def title(self) -> str:
        """The topic's number, followed by its label."""
        return f"{self.number} {self.label}".strip()
