"""Estimating a word's vector from its character n-grams.

This needs no training. An n-gram's direction is the mean direction of the words that contain it,
and its "agreement" is the mean cosine between those words. The estimate for a word, called a guess,
sums the directions of its n-grams, weighted by agreement. docs/how-it-works/training.md gives the
equations.

The n-gram table is never saved, but is recomputed after loading. Changing these formulas would
therefore change the results of saved models.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_jose.core import sphere
from gensim_jose.core.batch import Floats, Mask, offsets_of
from gensim_jose.corpus.numbering import number
from gensim_jose.plugin.model.pooling import Pooling

NGRAM_LENGTHS = range(3, 7)
MAX_WORD_LENGTH = 40  # longer tokens are usually codes or URLs, and get no n-grams
# The agreement assumed for an n-gram that occurs in only one word, and so has no pair to compare.
SINGLE_WORD_AGREEMENT = 0.2
# When a rare word is blended, a fully confident guess counts as this many occurrences of the word.
GUESS_TOKENS = 30


def _ngrams(word: object) -> Iterable[str]:
    """Return the distinct n-grams of ``<word>``."""
    if not isinstance(word, str) or len(word) > MAX_WORD_LENGTH:
        return ()
    marked = f"<{word}>"
    return dict.fromkeys(
        [
            marked[start : start + size]
            for size in NGRAM_LENGTHS
            for start in range(len(marked) - size + 1)
        ]
    )


def _incidence(words: Iterable[object], index: dict[str, int], add_new: bool) -> sparse.csr_matrix:
    """Return a matrix of words by n-grams, with a 1 where the word contains the n-gram.

    `index` maps n-grams to columns. Unknown n-grams are added to it if `add_new`, and are otherwise
    ignored.
    """
    numbered = [number(index, list(_ngrams(word)), add_new) for word in words]
    columns = np.concatenate([np.empty(0, np.int32), *numbered])
    is_known = columns >= 0
    offsets = offsets_of(is_known)[offsets_of([len(ngrams) for ngrams in numbered])]
    ones = np.ones(offsets[-1], np.float32)
    return sparse.csr_matrix((ones, columns[is_known], offsets), (len(numbered), len(index)))


def _normalised(rows: Floats) -> tuple[Floats, Floats]:
    """Return the rows scaled to length 1, and a column of their original lengths."""
    lengths = np.sqrt(sphere.squared_lengths(rows))[:, None]
    return (rows / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False), lengths


class Table:
    """The direction and agreement of every n-gram in a vocabulary.

    Most n-grams occur in only one word. To save memory, they use that word's row of
    ``_directions``. Only n-grams that occur in several words have their own rows, after the words'
    rows.
    """

    def __init__(self, wv: KeyedVectors) -> None:
        self.source = vectors = wv.vectors
        self._ngram_index: dict[str, int] = {}
        self.ngrams_by_word = incidence = _incidence(
            wv.index_to_key[: len(vectors)], self._ngram_index, add_new=True
        )
        self._mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred, lengths = _normalised(np.asarray(vectors - self._mean, np.float32))
        self._radius = np.float32(lengths.mean())

        self._words_by_ngram = words_by_ngram = incidence.T.tocsr()
        word_counts = np.diff(words_by_ngram.indptr)
        shared = np.flatnonzero(word_counts > 1)
        self._directions = np.empty((len(vectors) + len(shared), vectors.shape[1]), np.float32)
        self._directions[: len(vectors)] = centred
        self._direction_rows = words_by_ngram.indices[words_by_ngram.indptr[:-1]]
        self._direction_rows[shared] = len(vectors) + np.arange(len(shared))
        self._agreements = np.full(len(word_counts), SINGLE_WORD_AGREEMENT, np.float32)
        for part in np.array_split(shared, 1 + len(shared) // 8192):
            self._directions[self._direction_rows[part]], lengths = _normalised(
                words_by_ngram[part] @ centred
            )
            n = word_counts[part].astype(np.float64)
            self._agreements[part] = np.maximum((lengths[:, 0] ** 2 - n) / (n * (n - 1)), 0)
        self._cached_weights: tuple[Pooling | None, Floats] = None, self._agreements
        self.vector: Callable[[str], Floats | None] = functools.lru_cache(1024)(self._guess_vector)

    def guesses(self, incidence: sparse.csr_matrix) -> tuple[Floats, Floats]:
        """Return a guess for each row of n-grams, and a column of confidences from 0 to 1."""
        csr_arrays = (
            self._agreements[incidence.indices],
            self._direction_rows[incidence.indices],
            incidence.indptr,
        )
        weighted = sparse.csr_matrix(csr_arrays, (incidence.shape[0], len(self._directions)))
        directions, evidence = _normalised(weighted @ self._directions)
        vectors, _ = _normalised(self._mean + self._radius * directions)
        return vectors, evidence / (evidence + 1)

    def _guess_vector(self, word: str) -> Floats | None:
        """Return the guess for a word, or None if none of its n-grams is informative."""
        (vector,), (confidence,) = self.guesses(
            _incidence([word], self._ngram_index, add_new=False)
        )
        vector.setflags(write=False)
        return vector if confidence > 0 else None

    def _ngram_weights(self, pooling: Pooling) -> Floats:
        """Return, for each n-gram, the mean pooling weight of the words that contain it."""
        cached_for, weights = self._cached_weights
        if cached_for is not pooling:
            word_weights = np.zeros(self._words_by_ngram.shape[1], np.float32)
            word_weights[: len(pooling.weights)] = pooling.weights
            weights = (
                self._words_by_ngram
                @ word_weights
                / np.diff(self._words_by_ngram.indptr).astype(np.float32)
            )
            self._cached_weights = pooling, weights
        return weights

    def pool(self, documents: Sequence[Sequence[Any]], pooling: Pooling, centre: Floats) -> Floats:
        """Return the weighted sum of guesses for each list of unseen words, to add in pooling."""
        counters = [Counter(words) for words in documents]
        incidence = _incidence(
            (word for counter in counters for word in counter), self._ngram_index, add_new=False
        )
        vectors, confidences = self.guesses(incidence)
        # A guess's pooling weight is the mean of its n-grams' weights, weighted by agreement.
        incidence.data = self._agreements[incidence.indices]
        total_agreement = incidence @ np.ones(incidence.shape[1], np.float32)
        weights = (
            incidence
            @ self._ngram_weights(pooling)
            / np.maximum(total_agreement, np.float32(1e-12))
        )
        repeats = np.array(
            [count for counter in counters for count in counter.values()], np.float32
        )
        weights *= confidences[:, 0] * np.sqrt(repeats)
        csr_arrays = (
            weights,
            np.arange(len(weights)),
            offsets_of([len(counter) for counter in counters]),
        )
        sums: Floats = sparse.csr_matrix(csr_arrays, (len(counters), len(weights))) @ (
            vectors - centre
        )
        return np.ascontiguousarray(sums, np.float32)


class Subwords:
    """A cache of the n-gram ``Table``. Copying or pickling it gives an empty cache."""

    def __init__(self) -> None:
        self._table: Table | None = None

    def __reduce__(self) -> tuple[type[Subwords], tuple[()]]:
        return Subwords, ()

    def of(self, wv: KeyedVectors) -> Table:
        """Return the table for `wv`, building it on first use or if the matrix was replaced."""
        table = self._table
        if table is None or table.source is not wv.vectors:
            self._table = table = Table(wv)
        return table


def blend_rare_words(wv: KeyedVectors, is_frozen: Mask | None = None) -> None:
    """Move each word's vector towards its guess. The rarer the word, the further it moves.

    Each word is blended only once, because repeated calls to ``train`` would otherwise replace its
    vector with the guess. Locked words, and those that `is_frozen` selects, are skipped.
    """
    wv.allocate_vecattrs(["is_blended"], [bool])
    needs_blending = ~wv.expandos["is_blended"] & (np.ravel(wv.vectors_lockf) != 0)
    if is_frozen is not None:
        needs_blending &= ~is_frozen
    if not needs_blending.any():
        return
    wv.expandos["is_blended"] = wv.expandos["is_blended"] | needs_blending
    table = Table(wv)
    guess_weights = (GUESS_TOKENS / np.maximum(wv.expandos["count"], 1) * needs_blending).astype(
        np.float32
    )
    for rows in np.array_split(np.flatnonzero(guess_weights), 1 + len(guess_weights) // 8192):
        guesses, confidences = table.guesses(table.ngrams_by_word[rows])
        wv.vectors[rows], _ = _normalised(
            wv.vectors[rows] + guess_weights[rows, None] * confidences * guesses
        )
