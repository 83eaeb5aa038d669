"""What is known of one topic."""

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
        Its number of documents.
    tightness : float
        Their mean cosine to the centre.
    words : list of (str, float)
        The most telling words, best first, each with its cosine to the centre.
    documents : list of (tag, float)
        The most typical documents, best first, each with its cosine to the centre.
    center : numpy.ndarray
        The topic's direction.
    rows : numpy.ndarray
        The rows of ``model.dv`` that belong to it.
    number : int
        What ``labels_`` and ``predict`` call it. It stays the same for as long as the topic lasts.
    name : str or None
        What you have called it.
    """

    __module__ = "gensim_jose.topics"  # users' pickles name it there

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
        """Its name, or else its first three words."""
        return self.name or " ".join(str(word) for word, _ in self.words[:3])

    @property
    def title(self) -> str:
        """Its number and its label."""
        return f"{self.number} {self.label}".strip()
