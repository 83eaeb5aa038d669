"""A topic's words. No stop list is needed: a word's concentration says if it is about anything."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gensim_jose.core.batch import Floats, Indices, Numbers
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.tokenizers import single_characters
from gensim_jose.jose import JoSE
from gensim_jose.matching import Matched
from gensim_jose.model.settings import Settings

logger = logging.getLogger(__name__)

Words = list[tuple[Any, float]]

_MOST_WEIGHT = 3  # times the median
_NEARLY_ALL = 0.9  # of the documents; such a topic has no others to differ from


def best(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    return np.argsort(-scores, kind="stable")[:count]


class Describer:
    """Ranks a model's words for topics, by counts in `texts` if there are any."""

    def __init__(self, model: JoSE, texts: Matched | None) -> None:
        embedding = model.embedding
        self._counts = embedding.word_counts()
        known = len(self._counts)
        self._wv, self._vectors = model.wv, model.wv.vectors[:known]
        self._lengths, self._centre = model.wv.lengths()[:known], embedding.centre
        weights = embedding.current_tables(Settings.of(model)).pooling.weights
        self._weights = np.minimum(weights / np.median(weights), _MOST_WEIGHT)
        # Half of a pair reads worse than the pair.
        self._weights[single_characters(model.wv.index_to_key[:known])] /= 2
        self._holds = None if texts is None else self._incidence(texts, len(model.dv))
        self._overall = 0 if self._holds is None else np.ravel(self._holds.sum(axis=0))

    def _incidence(self, texts: Matched, row_count: int) -> sparse.csr_matrix:
        """Return a 1 for each row of ``dv`` and each of the model's words that it holds."""
        unknown = int(np.count_nonzero(texts.rows < 0))
        if unknown == len(texts.rows):
            raise ValueError(
                "none of these documents is the model's. Give those that it was trained on, with "
                "the same ids and split in the same way, or leave them out."
            )
        if unknown:
            logger.warning("%i of the documents are not the model's, and give no words", unknown)
        counts = texts.corpus.counts().tocoo()
        rows = texts.rows[counts.row]
        words = look_up(self._wv.key_to_index, texts.corpus.words)[counts.col]
        is_known = (rows >= 0) & (words >= 0) & (words < len(self._counts))
        ones = np.ones(np.count_nonzero(is_known), np.float32)
        shape = row_count, len(self._counts)
        return sparse.csr_matrix((ones, (rows[is_known], words[is_known])), shape).sign()

    def _lean(self, centre: Floats, common: Numbers) -> Floats:
        """From 0 to 1: how far each word lies the way in which this topic differs from the rest."""
        direction = (centre - common).astype(np.float32)
        along = self._vectors @ direction / self._lengths - self._centre @ direction
        lean: Floats = np.maximum(along, 0) / max(along.max(), 1e-9)
        return lean

    def _surplus(self, holds: sparse.csr_matrix, rows: Indices) -> Numbers:
        """High where many of the topic's documents hold the word, and few others do."""
        inside = np.ravel(holds[rows].sum(axis=0))
        share = len(rows) / holds.shape[0]
        expected = share * self._overall if share < _NEARLY_ALL else 0
        surplus: Numbers = (
            np.maximum(inside - expected, 0) ** 2 / np.maximum(self._overall, 1) ** 0.7
        )
        return surplus

    def words(self, centre: Floats, common: Numbers, rows: Indices, count: int) -> Words:
        lean = self._lean(centre, common)
        # A rare word lies close to its few documents, without describing their topic.
        scores = lean**4 * self._counts**0.3 * self._weights
        if self._holds is not None:  # that then only breaks ties
            counted = self._surplus(self._holds, rows) * lean**2 * self._weights
            scores = counted + 1e-9 * scores
            # A word of a single document describes no topic, and may be someone's name.
            scores[self._overall < 2] = -1
        chosen = best(scores, count)
        chosen = chosen[scores[chosen] >= 0]
        cosines = self._vectors[chosen] @ centre / self._lengths[chosen]
        pairs = strict_zip(chosen, cosines.tolist())
        return [(self._wv.index_to_key[row], cosine) for row, cosine in pairs]
