"""Each word's concentration: the mean cosine between two different documents that hold it.

docs/how-it-works/training.md gives the equations, and the measured effect of each constant.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gensim_jose.core import sphere
from gensim_jose.core.batch import Floats, Indices, Numbers
from gensim_jose.core.parallel import Map, row_ranges
from gensim_jose.corpus.tokenizers import single_characters
from gensim_jose.plugin.model import pooling
from gensim_jose.plugin.model.embedding import Embedding
from gensim_jose.plugin.model.settings import Settings

# A word leans on the median as if that had been seen in this many documents.
PRIOR = 3
PRIOR_WITH_LABELS = 10
# A common word is measured on a random sample of about this many of its documents.
ENOUGH_DOCUMENTS = 500
# The median is 0 where no two documents agree, and every word still needs a weight.
LEAST_MEDIAN = 1e-4


class Sums(NamedTuple):
    """Sums of the documents' unit vectors, each with a 1 appended to count them.

    Those of two parts of a corpus add up to those of the whole.
    """

    by_word: Floats
    overall: Numbers


class Evidence(NamedTuple):
    cosines: Numbers  # 0 for a word in under two documents
    documents: Numbers


def _evidence(n: Numbers, squared: Numbers, along_mean: Numbers, mean_squared: float) -> Evidence:
    """From n, |S|^2, S.m and |m|^2, where S sums a word's documents z and m is the mean of all.

    The sum of (z_i - m).(z_j - m) over i != j is |S - nm|^2, less the sum of |z_i - m|^2.
    """
    products = squared - n - (n - 1) * (2 * along_mean - n * mean_squared)
    variance = 1 - mean_squared
    if variance < 1e-4:  # the documents are all alike, and the rest is rounding
        return Evidence(np.zeros_like(n), n)
    cosines = products / (np.maximum(n * (n - 1), 1) * variance)
    return Evidence(np.clip(cosines, 0, 1) * (n > 1), n)


def measure(sums: Sums, map_parts: Map = map) -> Evidence:
    mean = sums.overall[:-1] / max(sums.overall[-1], 1)

    def of_words(rows: slice) -> Evidence:
        vectors, counts = sums.by_word[rows, :-1], sums.by_word[rows, -1]
        squared = sphere.squared_lengths(vectors).astype(np.float64)
        along_mean = np.einsum("ij,j->i", vectors, mean.astype(np.float32)).astype(np.float64)
        return _evidence(counts.astype(np.float64), squared, along_mean, float(np.sum(mean**2)))

    parts = map_parts(of_words, row_ranges(len(sums.by_word)) or [slice(0)])
    return Evidence(*map(np.concatenate, zip(*parts)))


def _median(cosines: Numbers) -> float:
    return max(float(np.median(cosines)), LEAST_MEDIAN)


class Learner:
    """Turns the evidence of one corpus of `tokens` tokens into an embedding's pooling weights.

    What earlier corpora showed still counts, by their share of the vocabulary's counts.
    Given this corpus's `new_counts`, a word that has none keeps its weight.
    """

    def __init__(
        self, embedding: Embedding, tokens: int, new_counts: Numbers | None = None
    ) -> None:
        self._embedding, self._new_counts = embedding, new_counts
        self._counts = counts = embedding.word_counts()
        self._earlier = embedding.learned("concentration").astype(np.float64)
        self._is_known = self._earlier > 0
        self._earlier_share = self._is_known * max(1 - tokens / counts.sum(), 0)
        self._characters = single_characters(embedding.wv.index_to_key[: len(counts)])

    def keep(self, stride: int) -> NDArray[np.uint32]:
        """A measured document joins a word's sum if 32 random bits are at most this."""
        return (np.minimum(stride * ENOUGH_DOCUMENTS / self._counts, 1) * (2**32 - 1)).astype(
            np.uint32
        )

    def take(self, evidence: Evidence, settings: Settings, map_parts: Map = map) -> None:
        is_absent = self._is_known & (evidence.documents == 0)
        if self._new_counts is not None:
            is_absent |= self._is_known & (self._new_counts == 0)
        earlier_documents = self._earlier_share * np.minimum(self._counts, ENOUGH_DOCUMENTS)
        documents = evidence.documents + earlier_documents
        total = evidence.documents * evidence.cosines + earlier_documents * self._earlier
        median = _median(np.where(is_absent, self._earlier, total / np.maximum(documents, 1e-9)))
        prior = PRIOR * (1 - self._earlier_share)
        concentrations = (total + prior * median) / (documents + prior)
        concentrations[is_absent] = self._earlier[is_absent]
        weights = pooling.weigh_concentrations(
            concentrations, self._counts, self._embedding.mean_length
        )
        weights[self._characters] *= pooling.SINGLE_CHARACTER
        if self._new_counts is not None:
            # The old words' weights suit the old text, and cannot fall. To make up for that, a word
            # that only the new text has weighs up to double.
            weights *= 1 + np.minimum(self._new_counts / self._counts, 1) ** 2
            weights[is_absent] = self._embedding.learned("pool_weight")[is_absent]
        self._embedding.adopt_pooling(concentrations, weights, settings, map_parts)


def learn_from_labels(
    embedding: Embedding, holds: sparse.csr_matrix, classes: Indices, settings: Settings
) -> None:
    """Let one-hot classes stand in for the documents' vectors.

    `holds` has a row for each document, with a 1 for each word in it.
    """
    one_hot = sparse.csr_matrix((np.ones(len(classes)), (np.arange(len(classes)), classes)))
    sums = holds.T @ one_hot
    mean = np.bincount(classes) / len(classes)
    counts, squared = (np.asarray(each.sum(axis=1)).ravel() for each in (sums, sums.power(2)))
    cosines, documents = _evidence(counts, squared, sums @ mean, float(np.sum(mean**2)))
    total = documents * cosines + PRIOR_WITH_LABELS * _median(cosines)
    concentrations = total / (documents + PRIOR_WITH_LABELS)
    embedding.remake_table()
    embedding.adopt_pooling(concentrations, concentrations, settings)
