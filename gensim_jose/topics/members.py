"""A model's documents at one moment, and what the members of each topic have in common."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gensim_jose.core.batch import Floats, Indices
from gensim_jose.jose import JoSE
from gensim_jose.model.document_rows import DocumentRows
from gensim_jose.topics import tree
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.words import best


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
            (documents.store.index_to_key[rows[n]], float(fits[n])) for n in best(fits, typical)
        ]
        tightness = float(length / max(len(rows), 1))
        topics.append(Topic(len(rows), tightness, [], examples, centre, rows, number))
    return topics
