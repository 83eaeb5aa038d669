"""A model's documents at one moment, and what the members of each topic have in common."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.jose import JoSE
from gensim_jose.model import identity, tagging
from gensim_jose.model.document_rows import DocumentRows
from gensim_jose.topics import tree
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.words import best

_NEAR_COPY = 0.97  # a cosine


@dataclass(frozen=True)
class Members:
    store: DocumentRows
    vectors: Floats
    rows: Indices  # those that can have a topic: neither labels nor wordless

    @classmethod
    def of(cls, model: JoSE) -> Members:
        if not isinstance(model, JoSE):
            raise TypeError(
                f"topics are fitted to a JoSE model, not a {type(model).__name__}. For plain "
                "vectors, see gensim_jose.cluster."
            )
        store = model.dv.snapshot()
        return cls(store, store.vectors, np.flatnonzero(store.is_text & ~store.is_wordless))

    @functools.cached_property
    def originals(self) -> Indices:
        """For each of `rows`, the place of the first that has the same text."""
        return identity.first_of_equals(tagging.text_hashes(self.store)[self.rows])

    @property
    def is_original(self) -> Mask:
        return np.asarray(self.originals == np.arange(len(self.rows)))


def _distinct(documents: Members, rows: Indices, fits: Floats, count: int) -> list[int]:
    """Return the places that fit best, with no text twice, and near copies only if need be."""
    ranked = best(fits, len(fits))
    texts = documents.originals[np.searchsorted(documents.rows, rows[ranked])]
    ranked = ranked[np.sort(np.unique(texts, return_index=True)[1])][: 10 * count]
    vectors = documents.vectors[rows[ranked]]
    chosen: list[int] = []
    for place, vector in enumerate(vectors):
        if len(chosen) < count and not (vectors[chosen] @ vector > _NEAR_COPY).any():
            chosen.append(place)
    chosen += [place for place in range(len(ranked)) if place not in chosen]
    return [int(ranked[place]) for place in sorted(chosen[:count])]


def summarise(
    documents: Members, numbers: Indices, fallbacks: Mapping[int, Floats], typical: int
) -> list[Topic]:
    """Return the topics, as yet without words. `fallbacks` are the centres of empty ones."""
    topics = []
    for number, centre in sorted(fallbacks.items()):
        rows = np.flatnonzero(numbers == number)
        (total,) = tree.sums_by_group(documents.vectors, rows, np.zeros_like(rows), 1)
        if length := np.linalg.norm(total):
            centre = (total / length).astype(np.float32)
        _, fits = tree.place([tree.Node(centre)], documents.vectors, rows)
        examples = [
            (documents.store.index_to_key[rows[n]], float(fits[n]))
            for n in _distinct(documents, rows, fits, typical)
        ]
        tightness = float(length / max(len(rows), 1))
        topics.append(Topic(len(rows), tightness, [], examples, centre, rows, number))
    return topics
