"""Learning each word's concentration, from which its pooling weight is computed.

A word's concentration is the mean cosine between two different documents that contain the word,
after the mean of all documents is subtracted. Each round of final pooling has three steps:

1. The training back end adds up the document vectors for each word, which gives ``Sums``.
2. ``measure`` converts the sums into mean cosines, which gives ``Evidence``.
3. ``Learner.update_weights`` smooths the cosines, and stores concentrations and pooling weights.

docs/how-it-works/training.md gives the equations.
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

# A word's concentration is shrunk towards the median, which counts as this many extra documents.
PRIOR_DOCUMENTS = 3
PRIOR_DOCUMENTS_WITH_LABELS = 10
# A common word is measured on a random sample of about this many of its documents.
SAMPLE_DOCUMENTS = 500
# A lower bound on the median, so that words get positive weights even if no documents are similar.
MIN_MEDIAN = 1e-4


class Sums(NamedTuple):
    """Sums of the documents' unit vectors. The extra last column counts the documents.

    The sums of separate parts of a corpus can be added to give the sums of the whole corpus.
    """

    by_word: Floats  # a row for each word, summed over documents that contain the word
    overall: Numbers  # summed over all measured documents


class Evidence(NamedTuple):
    """Each word's measured concentration, before smoothing."""

    cosines: Numbers  # 0 for a word that occurs in fewer than two documents
    documents: Numbers  # the number of documents that each cosine was measured on


def _evidence_from_sums(
    n: Numbers, squared_norms: Numbers, dots_with_mean: Numbers, mean_squared: float
) -> Evidence:
    """Compute each word's mean pairwise cosine without visiting the pairs.

    Let S be the sum of the n unit vectors z of a word's documents, and m the mean of all documents.
    The arguments are n, |S|^2, S.m and |m|^2. The sum of (z_i - m).(z_j - m) over all i != j equals
    |S - nm|^2 minus the sum of |z_i - m|^2.
    """
    pair_products = squared_norms - n - (n - 1) * (2 * dots_with_mean - n * mean_squared)
    variance = 1 - mean_squared
    # The documents are nearly identical, so the result would be rounding noise.
    if variance < 1e-4:
        return Evidence(np.zeros_like(n), n)
    cosines = pair_products / (np.maximum(n * (n - 1), 1) * variance)
    return Evidence(np.clip(cosines, 0, 1) * (n > 1), n)


def measure(sums: Sums, map_parts: Map = map) -> Evidence:
    """Compute each word's mean cosine from the sums. `map_parts` may be a parallel ``map``."""
    mean = sums.overall[:-1] / max(sums.overall[-1], 1)

    def measure_rows(rows: slice) -> Evidence:
        vectors, counts = sums.by_word[rows, :-1], sums.by_word[rows, -1]
        squared_norms = sphere.squared_lengths(vectors).astype(np.float64)
        dots_with_mean = np.einsum("ij,j->i", vectors, mean.astype(np.float32)).astype(np.float64)
        return _evidence_from_sums(
            counts.astype(np.float64), squared_norms, dots_with_mean, float(np.sum(mean**2))
        )

    parts = map_parts(measure_rows, row_ranges(len(sums.by_word)) or [slice(0)])
    return Evidence(*map(np.concatenate, zip(*parts)))


def _positive_median(cosines: Numbers) -> float:
    return max(float(np.median(cosines)), MIN_MEDIAN)


class Learner:
    """Converts the evidence from one corpus into an embedding's pooling weights.

    `tokens` is the size of the corpus. If the vocabulary has counted more tokens than that, the
    earlier concentrations are averaged in, weighted by the share of the tokens that are outside
    this corpus.

    `new_counts` is given in an update. It has the corpus's count of each word whose weight may
    change, and 0 for each word that keeps its weight.
    """

    def __init__(
        self, embedding: Embedding, tokens: int, new_counts: Numbers | None = None
    ) -> None:
        self._embedding, self._new_counts = embedding, new_counts
        self._counts = counts = embedding.word_counts()
        self._earlier_concentrations = embedding.learned("concentration").astype(np.float64)
        self._has_earlier = self._earlier_concentrations > 0
        self._earlier_share = self._has_earlier * max(1 - tokens / counts.sum(), 0)
        self._single_characters = single_characters(embedding.wv.index_to_key[: len(counts)])

    def sampling_thresholds(self, stride: int) -> NDArray[np.uint32]:
        """Return each word's sampling threshold, given that one in `stride` documents is measured.

        A measured document is added to a word's sum if a random 32-bit integer is at most the
        word's threshold.
        """
        probabilities = np.minimum(stride * SAMPLE_DOCUMENTS / self._counts, 1)
        return (probabilities * (2**32 - 1)).astype(np.uint32)

    def update_weights(self, evidence: Evidence, settings: Settings, map_parts: Map = map) -> None:
        """Smooth the evidence, and store the concentrations and weights in the embedding."""
        is_unchanged = self._has_earlier & (evidence.documents == 0)
        if self._new_counts is not None:
            is_unchanged |= self._has_earlier & (self._new_counts == 0)
        earlier_documents = self._earlier_share * np.minimum(self._counts, SAMPLE_DOCUMENTS)
        documents = evidence.documents + earlier_documents
        cosine_sums = (
            evidence.documents * evidence.cosines + earlier_documents * self._earlier_concentrations
        )
        unsmoothed = np.where(
            is_unchanged, self._earlier_concentrations, cosine_sums / np.maximum(documents, 1e-9)
        )
        median = _positive_median(unsmoothed)
        prior = PRIOR_DOCUMENTS * (1 - self._earlier_share)
        concentrations = (cosine_sums + prior * median) / (documents + prior)
        concentrations[is_unchanged] = self._earlier_concentrations[is_unchanged]
        weights = pooling.weights_from_concentrations(
            concentrations, self._counts, self._embedding.mean_length
        )
        weights[self._single_characters] *= pooling.SINGLE_CHARACTER_FACTOR
        if self._new_counts is not None:
            # Old words keep their weights, even if they say little about the new text. To
            # compensate, a word that occurs mostly in the new text gets up to twice its weight.
            weights *= 1 + np.minimum(self._new_counts / self._counts, 1) ** 2
            weights[is_unchanged] = self._embedding.learned("pool_weight")[is_unchanged]
        self._embedding.set_pooling_weights(concentrations, weights, settings, map_parts)


def learn_from_labels(
    embedding: Embedding, incidence: sparse.csr_matrix, classes: Indices, settings: Settings
) -> None:
    """Learn supervised pooling weights, using one-hot classes instead of document vectors.

    `incidence` has a row for each document, with a 1 for each word that the document contains.
    """
    one_hot = sparse.csr_matrix((np.ones(len(classes)), (np.arange(len(classes)), classes)))
    sums = incidence.T @ one_hot
    mean = np.bincount(classes) / len(classes)
    counts, squared_norms = (
        np.asarray(matrix.sum(axis=1)).ravel() for matrix in (sums, sums.power(2))
    )
    cosines, documents = _evidence_from_sums(
        counts, squared_norms, sums @ mean, float(np.sum(mean**2))
    )
    cosine_sums = documents * cosines + PRIOR_DOCUMENTS_WITH_LABELS * _positive_median(cosines)
    concentrations = cosine_sums / (documents + PRIOR_DOCUMENTS_WITH_LABELS)
    embedding.unfreeze_table()
    embedding.set_pooling_weights(concentrations, concentrations, settings)
