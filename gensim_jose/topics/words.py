"""A topic's words. No stop list is needed: a word's concentration says if it is about anything."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gensim_jose.core.batch import Floats, Indices, Numbers
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.tokenizers import is_unspaced, single_characters, split_words
from gensim_jose.plugin.interface import JoSE, Matched, Settings
from gensim_jose.topics import whole_words

logger = logging.getLogger(__name__)

Words = list[tuple[Any, float]]


def tokens_of(word: Any) -> list[Any]:
    """Return a topic's word together with the letter pairs that it was joined from, if it was."""
    return [word, *split_words(word)] if isinstance(word, str) and is_unspaced(word) else [word]


def is_known(word: Any, model: JoSE) -> bool:
    known, pairs = model.wv.key_to_index, tokens_of(word)[1:]
    return word in known or (bool(pairs) and all(pair in known for pair in pairs))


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
        self._weights = weights / np.median(weights)
        # Half of a pair reads worse than the pair.
        self._weights[single_characters(model.wv.index_to_key[:known])] /= 2
        self._texts, self.has_texts = texts, texts is not None
        self._has_pairs = model.tokenizer != "spaces"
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

    def _distinctiveness(self, centre: Floats, common: Numbers) -> Floats:
        """From 0 to 1: how far each word lies the way in which this topic differs from the rest."""
        direction = (centre - common).astype(np.float32)
        along = self._vectors @ direction / self._lengths - self._centre @ direction
        return np.asarray(np.maximum(along, 0) / max(along.max(), 1e-9))

    def _token_lists(self, rows: Indices) -> Iterator[list[Any]]:
        """Yield the tokens of these documents, with None for one that the model does not know."""
        assert self._texts
        corpus, known = self._texts.corpus, self._wv.key_to_index
        words = np.array([word if word in known else None for word in corpus.words], object)
        texts = corpus.texts_of(np.flatnonzero(np.isin(self._texts.rows, rows)))
        yield from map(list, np.split(words[texts.tokens], texts.offsets[1:-1]))

    def words(self, centre: Floats, common: Numbers, rows: Indices, count: int) -> Words:
        distinct = self._distinctiveness(centre, common)
        if self._holds is None:
            # A rare word lies close to its few documents, without describing their topic.
            ranked = best(distinct**4 * self._counts**0.3 * self._weights, count)
        else:
            inside = np.ravel(self._holds[rows].sum(axis=0))
            others = self._holds.shape[0] - len(rows)
            expected = (self._overall - inside) * len(rows) / max(others + len(rows), 1)
            surplus = np.maximum(inside - expected, 0) ** 2 / np.maximum(self._overall, 1) ** 0.7
            # A word of a single document describes no topic, and may be someone's name.
            own = np.flatnonzero((inside > 0) & (self._overall > 1))
            scores = (surplus * distinct**2 * self._weights)[own]
            ranked = own[np.lexsort((-surplus[own], -scores))]
        chosen = list(enumerate(self._wv.index_to_key[row] for row in ranked[:count]))
        if self._texts and self._has_pairs:
            tokens = [self._wv.index_to_key[row] for row in ranked.tolist()]
            chosen = whole_words.whole_words(tokens, self._token_lists(rows), count)
        word_rows = ranked[[place for place, _ in chosen]]
        cosines = self._vectors[word_rows] @ centre / self._lengths[word_rows]
        return [(word, cosine) for (_, word), cosine in strict_zip(chosen, cosines.tolist())]
