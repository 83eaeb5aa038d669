"""Topics: clusters of documents, described by the words that share their direction."""

from __future__ import annotations

import copy
import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.cluster import SphericalKMeans
from gensim_jose.core import arguments
from gensim_jose.jose import JoSE
from gensim_jose.model.documents import labels, wordless

logger = logging.getLogger(__name__)

__all__ = ["Topic", "find_topics"]

# A word's cosine is scaled by count / (count + the count at this quantile of the vocabulary):
# a rare word sits close to the few documents that hold it, without describing their topic.
_COMMON_ENOUGH = 0.7
_STARTS = 10
_ROWS_FOR_ALL_STARTS = 100_000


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
    """

    size: int
    tightness: float
    words: list[tuple[str, float]]
    documents: list[tuple[Any, float]]
    center: NDArray[np.float32] = field(repr=False, compare=False)
    rows: NDArray[np.intp] = field(repr=False, compare=False)


def _best(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    return np.argsort(-scores, kind="stable")[:count]


def find_topics(
    model: JoSE,
    n_topics: int,
    *,
    n_words: int = 10,
    n_documents: int = 5,
    random_state: int | None = 0,
) -> list[Topic]:
    """Cluster a model's documents, and describe each cluster.

    Parameters
    ----------
    model : JoSE
    n_topics : int
    n_words, n_documents : int
        How many of each to list for a topic.
    random_state : int or None
        The seed of spherical k-means.

    Returns
    -------
    list of Topic
        The largest first. Documents with no known word belong to none, and nor do labels,
        such as ``"sport"`` in the tags ``[17, "sport"]``.
    """
    n_topics = arguments.integer("n_topics", n_topics, 1)
    n_words = arguments.integer("n_words", n_words, 0)
    n_documents = arguments.integer("n_documents", n_documents, 0)
    dv = copy.copy(model.dv)  # other threads may be adding to it
    is_label = labels(dv)
    is_left_out = wordless(dv) | is_label
    if left_out := int((is_left_out & ~is_label).sum()):
        logger.warning("%i documents have no known word, and belong to no topic", left_out)
    if n_topics > (usable := int((~is_left_out).sum())):
        raise ValueError(f"cannot find {n_topics} topics in {usable} documents; ask for fewer")
    vectors = dv.vectors
    starts = max(_STARTS * _ROWS_FOR_ALL_STARTS // max(usable, _ROWS_FOR_ALL_STARTS), 1)
    clusters = SphericalKMeans(n_topics, n_init=starts, random_state=random_state)
    members = clusters.fit(vectors, sample_weight=~is_left_out).labels_
    centres = clusters.cluster_centers_

    word_lengths, document_lengths = model.wv.lengths(), dv.lengths()
    counts = model._embedding.word_counts()
    trust = np.zeros(len(model.wv))
    trust[: len(counts)] = counts / (counts + np.quantile(counts, _COMMON_ENOUGH))
    # What all topics have in common tells nothing about one of them.
    common = centres.mean(axis=0) if n_topics > 1 else 0
    topics = []
    for number, centre in enumerate(centres):
        rows = np.flatnonzero((members == number) & ~is_left_out)
        if not len(rows):
            continue
        fits = vectors[rows] @ centre / document_lengths[rows]
        cosines = model.wv.vectors @ centre / word_lengths
        telling = model.wv.vectors @ (centre - common) / word_lengths
        words = [
            (model.wv.index_to_key[i], float(cosines[i])) for i in _best(telling * trust, n_words)
        ]
        documents = [(dv.index_to_key[rows[i]], float(fits[i])) for i in _best(fits, n_documents)]
        topics.append(Topic(len(rows), float(fits.mean()), words, documents, centre, rows))
    return sorted(topics, key=lambda topic: -topic.size)
