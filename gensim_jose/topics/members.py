"""A snapshot of the documents that topics are made from, and the statistics of each topic."""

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
from gensim_jose.topics.words import top_indices

# Two documents that are more similar than this are near duplicates. Both are listed as typical only
# if there are too few other documents.
NEAR_DUPLICATE_COSINE = 0.97


@dataclass(frozen=True)
class DocumentSnapshot:
    """A snapshot of a model's documents."""

    store: DocumentRows
    vectors: Floats  # one for each row of `store`
    rows: Indices  # the rows that can have a topic: neither labels nor wordless documents

    @classmethod
    def of(cls, model: JoSE) -> DocumentSnapshot:
        """Take a snapshot of the model's current documents."""
        if not isinstance(model, JoSE):
            raise TypeError(
                f"topics are fitted to a JoSE model, not a {type(model).__name__}. For plain "
                "vectors, see gensim_jose.cluster."
            )
        store = model.dv.snapshot()
        return cls(store, store.vectors, np.flatnonzero(store.is_document & ~store.is_wordless))

    @functools.cached_property
    def originals(self) -> Indices:
        """For each of `rows`, the position in `rows` of the first document with the same text."""
        return identity.first_occurrences(tagging.text_hashes(self.store)[self.rows])

    @property
    def has_no_known_word(self) -> Mask:
        """A mask of the store's rows whose texts have no known word, and so can have no topic."""
        has_no_known_word = self.store.is_document & self.store.is_wordless
        # A document that awaits training is marked as wordless too, but its vector is not zero.
        has_no_known_word[has_no_known_word] = zero_rows(self.vectors[has_no_known_word])
        return has_no_known_word

    @property
    def is_original(self) -> Mask:
        """For each of `rows`, whether it is the first document with its text."""
        return np.asarray(self.originals == np.arange(len(self.rows)))


def typical_documents(
    documents: DocumentSnapshot, rows: Indices, centroid: Floats, count: int
) -> tuple[Indices, Floats]:
    """Return up to `count` of `rows` that are nearest to a centroid, and their similarities to it.

    No text is returned twice, and near duplicates are avoided.
    """
    rows = rows[~documents.store.is_wordless[rows]]  # a retraining may have dropped their words
    _, similarities = tree.nearest_leaves([tree.Node(centroid)], documents.vectors, rows)
    ranked = top_indices(similarities, len(similarities))
    originals = documents.originals[np.searchsorted(documents.rows, rows[ranked])]
    ranked = ranked[np.sort(np.unique(originals, return_index=True)[1])][: 10 * count]
    vectors = documents.vectors[rows[ranked]]
    chosen: list[int] = []
    for position, vector in enumerate(vectors):
        if len(chosen) < count and not (vectors[chosen] @ vector > NEAR_DUPLICATE_COSINE).any():
            chosen.append(position)
    # Fill up with near duplicates if there are too few distinct documents.
    chosen += [position for position in range(len(ranked)) if position not in chosen]
    ranked = ranked[sorted(chosen[:count])]
    return rows[ranked], similarities[ranked]


def summarise(
    documents: DocumentSnapshot,
    numbers: Indices,
    fallback_centroids: Mapping[int, Floats],
    n_typical: int,
) -> list[Topic]:
    """Return a ``Topic`` for each key of `fallback_centroids`, without words or a name.

    `numbers` gives the topic of each row. A topic's fallback is used only if it has no documents.
    """
    topics = []
    for number, centroid in sorted(fallback_centroids.items()):
        rows = np.flatnonzero(numbers == number)
        (total,) = tree.sums_by_group(documents.vectors, rows, np.zeros_like(rows), 1)
        if length := np.linalg.norm(total):
            centroid = (total / length).astype(np.float32)
        typical_rows, similarities = typical_documents(documents, rows, centroid, n_typical)
        typical = list(zip(documents.store.tags_at(typical_rows), similarities.tolist()))
        tightness = float(length / max(len(rows), 1))
        topics.append(Topic(len(rows), tightness, [], typical, centroid, rows, number))
    return topics
