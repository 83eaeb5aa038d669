"""Choosing the words that describe a topic. docs/how-it-works/topics.md has the formulas.

No stop list is needed, because the model's pooling weights are near 0 for function words.
"""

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


def _letter_pairs(word: Any) -> list[str]:
    """Return the letter pairs of a word in a script without spaces, and none for another word."""
    return split_words(word) if isinstance(word, str) and is_unspaced(word) else []


def tokens_of(words: list[Any]) -> list[Any]:
    """Return a topic's words, each followed by its letter pairs if it has any."""
    return [token for word in words for token in (word, *_letter_pairs(word))]


def is_known(word: Any, model: JoSE) -> bool:
    """Return whether the model has the word, or all the letter pairs that it was joined from."""
    known, pairs = model.wv.key_to_index, _letter_pairs(word)
    return word in known or (bool(pairs) and all(pair in known for pair in pairs))


def vector_of(words: list[Any], model: JoSE) -> Floats:
    """Return the vector of a document that consists of a topic's words."""
    return model.infer_vector(tokens_of(words))


def top_indices(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Return the indices of the `count` highest scores, in descending order of score."""
    return np.argsort(-scores, kind="stable")[:count]


class WordRanker:
    """A ranker of the model's words for each topic. It uses counts in `texts`, if given."""

    def __init__(self, model: JoSE, texts: Matched | None) -> None:
        embedding = model.embedding
        self._counts = embedding.word_counts()
        n_words = len(self._counts)
        self._wv, self._vectors = model.wv, model.wv.vectors[:n_words]
        self._lengths, self._pooling_centre = model.wv.lengths()[:n_words], embedding.centre
        weights = embedding.current_lookup_tables(Settings.of(model)).pooling.weights
        self._weights = weights / np.median(weights)
        # A single Chinese or Japanese character is less informative than a pair of them.
        self._weights[single_characters(model.wv.index_to_key[:n_words])] /= 2
        self._texts, self.has_texts = texts, texts is not None
        self._has_pairs = model.tokenizer != "spaces"
        self._incidence_matrix = (
            None if texts is None else self._build_incidence_matrix(texts, len(model.dv))
        )
        self._document_frequencies = (
            0 if self._incidence_matrix is None else np.ravel(self._incidence_matrix.sum(axis=0))
        )

    def _build_incidence_matrix(self, texts: Matched, row_count: int) -> sparse.csr_matrix:
        """Return a matrix of the model's rows by its words, with 1 where a text has the word."""
        n_unknown = int(np.count_nonzero(texts.rows < 0))
        if n_unknown == len(texts.rows):
            raise ValueError(
                "none of these documents is in the model. Give the documents that it was trained "
                "on, with the same ids and tokenized in the same way, or give no documents."
            )
        if n_unknown:
            logger.warning("ignoring %i documents that are not in the model", n_unknown)
        counts = texts.corpus.counts().tocoo()
        rows = texts.rows[counts.row]
        words = look_up(self._wv.key_to_index, texts.corpus.words)[counts.col]
        is_counted = (rows >= 0) & (words >= 0) & (words < len(self._counts))
        ones = np.ones(np.count_nonzero(is_counted), np.float32)
        shape = row_count, len(self._counts)
        return sparse.csr_matrix((ones, (rows[is_counted], words[is_counted])), shape).sign()

    def _distinctiveness(self, centroid: Floats, mean_centroid: Numbers) -> Floats:
        """Score each word from 0 to 1, along the direction in which the topic differs from others.

        That direction is from the mean of all topics' centroids to this topic's centroid.
        """
        direction = (centroid - mean_centroid).astype(np.float32)
        projections = self._vectors @ direction / self._lengths - self._pooling_centre @ direction
        return np.asarray(np.maximum(projections, 0) / max(projections.max(), 1e-9))

    def _token_lists(self, rows: Indices) -> Iterator[list[Any]]:
        """Yield the tokens of each document at `rows`, with None for a token that is unknown."""
        assert self._texts
        corpus, known = self._texts.corpus, self._wv.key_to_index
        words = np.array([word if word in known else None for word in corpus.words], object)
        texts = corpus.texts_of(np.flatnonzero(np.isin(self._texts.rows, rows)))
        yield from map(list, np.split(words[texts.tokens], texts.offsets[1:-1]))

    def top_words(
        self, centroid: Floats, mean_centroid: Numbers, rows: Indices, count: int
    ) -> Words:
        """Return the `count` best words for the topic whose documents are at `rows`.

        Each word comes with its cosine similarity to the centroid.
        """
        distinctiveness = self._distinctiveness(centroid, mean_centroid)
        if self._incidence_matrix is None:
            # The counts keep out rare words, which are close to their few documents but do not
            # describe the topic.
            ranked = top_indices(distinctiveness**4 * self._counts**0.3 * self._weights, count)
        else:
            # These arrays count, for each word, the documents that contain it.
            in_topic = np.ravel(self._incidence_matrix[rows].sum(axis=0))
            overall = self._document_frequencies
            expected = (overall - in_topic) * len(rows) / max(self._incidence_matrix.shape[0], 1)
            surplus = np.maximum(in_topic - expected, 0) ** 2 / np.maximum(overall, 1) ** 0.7
            # A word that occurs in only one document describes no topic, and may be a person's
            # name.
            candidates = np.flatnonzero((in_topic > 0) & (overall > 1))
            scores = (surplus * distinctiveness**2 * self._weights)[candidates]
            ranked = candidates[np.lexsort((-surplus[candidates], -scores))]
        chosen = list(enumerate(self._wv.index_to_key[row] for row in ranked[:count]))
        if self._texts and self._has_pairs:
            tokens = [self._wv.index_to_key[row] for row in ranked.tolist()]
            chosen = whole_words.whole_words(tokens, self._token_lists(rows), count)
        word_rows = ranked[[rank for rank, _ in chosen]]
        cosines = self._vectors[word_rows] @ centroid / self._lengths[word_rows]
        return [(word, cosine) for (_, word), cosine in strict_zip(chosen, cosines.tolist())]
