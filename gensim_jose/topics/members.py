"""A model's documents at one moment, and what the members of each topic have in common."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.core.sphere import zero_rows
from gensim_jose.corpus import identity
from gensim_jose.plugin.interface import DocumentRows, JoSE, tagging
from gensim_jose.topics import tree
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.words import best

# Documents at a higher cosine than this are both listed as typical only if there are no others.
NEAR_COPY = 0.97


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
    def is_blank(self) -> Mask:
        """Marks the store's rows that were found to have no known word, and so have no topic."""
        marks = self.store.is_text & self.store.is_wordless
        marks[marks] = zero_rows(self.vectors[marks])  # the others have yet to be trained
        return marks

    @property
    def is_original(self) -> Mask:
        return np.asarray(self.originals == np.arange(len(self.rows)))


def typical_documents(
    documents: Members, rows: Indices, centre: Floats, count: int
) -> tuple[Indices, Floats]:
    """Return the rows that are nearest to a centroid, with no text twice, and their cosines."""
    rows = rows[~documents.store.is_wordless[rows]]  # a retraining may have dropped their words
    _, fits = tree.place([tree.Node(centre)], documents.vectors, rows)
    ranked = best(fits, len(fits))
    texts = documents.originals[np.searchsorted(documents.rows, rows[ranked])]
    ranked = ranked[np.sort(np.unique(texts, return_index=True)[1])][: 10 * count]
    vectors = documents.vectors[rows[ranked]]
    chosen: list[int] = []
    for place, vector in enumerate(vectors):
        if len(chosen) < count and not (vectors[chosen] @ vector > NEAR_COPY).any():
            chosen.append(place)
    chosen += [place for place in range(len(ranked)) if place not in chosen]
    ranked = ranked[sorted(chosen[:count])]
    return rows[ranked], fits[ranked]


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
        chosen, fits = typical_documents(documents, rows, centre, typical)
        examples = list(zip(documents.store.tags_at(chosen), fits.tolist()))
        tightness = float(length / max(len(rows), 1))
        topics.append(Topic(len(rows), tightness, [], examples, centre, rows, number))
    return topics
