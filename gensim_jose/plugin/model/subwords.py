"""A word's vector from its spelling. It needs no training: n-grams take after their words.

Nothing here is stored, so a stored model's guesses rest on these formulas: never change them.
docs/how-it-works/training.md gives the equations.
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

LENGTHS = range(3, 7)
LONGEST_WORD = 40  # a longer one is a code or an address, and has no n-grams
# An n-gram of one word has no two words to compare, and is taken to agree with itself so well.
LONE_AGREEMENT = 0.2
# A guess weighs as much as this many of a word's own tokens, times its confidence.
GUESS_TOKENS = 30


def _ngrams(word: object) -> Iterable[str]:
    if not isinstance(word, str) or len(word) > LONGEST_WORD:
        return ()
    marked = f"<{word}>"
    return dict.fromkeys(
        [marked[at : at + size] for size in LENGTHS for at in range(len(marked) - size + 1)]
    )


def _incidence(words: Iterable[object], index: dict[str, int], adds: bool) -> sparse.csr_matrix:
    """Return a row for each word, with a 1 for each of its n-grams that is in `index`."""
    numbered = [number(index, list(_ngrams(word)), adds) for word in words]
    columns = np.concatenate([np.empty(0, np.int32), *numbered])
    is_known = columns >= 0
    offsets = offsets_of(is_known)[offsets_of([len(each) for each in numbered])]
    ones = np.ones(offsets[-1], np.float32)
    return sparse.csr_matrix((ones, columns[is_known], offsets), (len(numbered), len(index)))


def _unit(rows: Floats) -> tuple[Floats, Floats]:
    lengths = np.sqrt(sphere.squared_lengths(rows))[:, None]
    return (rows / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False), lengths


class Table:
    """The n-grams of a vocabulary.

    Most belong to one word, and take its row. Only those that several share have their own.
    """

    def __init__(self, wv: KeyedVectors) -> None:
        self.source = vectors = wv.vectors
        self._index: dict[str, int] = {}
        self.of_words = holds = _incidence(wv.index_to_key[: len(vectors)], self._index, adds=True)
        self._mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred, lengths = _unit(np.asarray(vectors - self._mean, np.float32))
        self._radius = np.float32(lengths.mean())

        self._holders = holders = holds.T.tocsr()
        sizes = np.diff(holders.indptr)
        shared = np.flatnonzero(sizes > 1)
        self._directions = np.empty((len(vectors) + len(shared), vectors.shape[1]), np.float32)
        self._directions[: len(vectors)] = centred
        self._rows = holders.indices[holders.indptr[:-1]]
        self._rows[shared] = len(vectors) + np.arange(len(shared))
        self._agreements = np.full(len(sizes), LONE_AGREEMENT, np.float32)
        for part in np.array_split(shared, 1 + len(shared) // 8192):
            self._directions[self._rows[part]], lengths = _unit(holders[part] @ centred)
            n = sizes[part].astype(np.float64)
            self._agreements[part] = np.maximum((lengths[:, 0] ** 2 - n) / (n * (n - 1)), 0)
        self._weights: tuple[Pooling | None, Floats] = None, self._agreements
        self.vector: Callable[[str], Floats | None] = functools.lru_cache(1024)(self._vector)

    def guesses(self, holds: sparse.csr_matrix) -> tuple[Floats, Floats]:
        """Return a vector for each row of n-grams, and a confidence in it from 0 to 1."""
        layout = self._agreements[holds.indices], self._rows[holds.indices], holds.indptr
        weighed = sparse.csr_matrix(layout, (holds.shape[0], len(self._directions)))
        directions, evidence = _unit(weighed @ self._directions)
        vectors, _ = _unit(self._mean + self._radius * directions)
        return vectors, evidence / (evidence + 1)

    def _vector(self, word: str) -> Floats | None:
        (vector,), (confidence,) = self.guesses(_incidence([word], self._index, adds=False))
        vector.setflags(write=False)
        return vector if confidence > 0 else None

    def _ngram_weights(self, pooling: Pooling) -> Floats:
        """Return the mean pooling weight of each n-gram's words."""
        source, weights = self._weights
        if source is not pooling:
            of_words = np.zeros(self._holders.shape[1], np.float32)
            of_words[: len(pooling.weights)] = pooling.weights
            weights = self._holders @ of_words / np.diff(self._holders.indptr).astype(np.float32)
            self._weights = pooling, weights
        return weights

    def pool(self, documents: Sequence[Sequence[Any]], pooling: Pooling, centre: Floats) -> Floats:
        """Return what each document's unseen words add to its pooled sum."""
        tallies = [Counter(words) for words in documents]
        holds = _incidence((word for tally in tallies for word in tally), self._index, adds=False)
        vectors, confidences = self.guesses(holds)
        # A guess weighs as the words that it rests on do.
        holds.data = self._agreements[holds.indices]
        total = holds @ np.ones(holds.shape[1], np.float32)
        weights = holds @ self._ngram_weights(pooling) / np.maximum(total, np.float32(1e-12))
        repeats = np.array([count for tally in tallies for count in tally.values()], np.float32)
        weights *= confidences[:, 0] * np.sqrt(repeats)
        layout = weights, np.arange(len(weights)), offsets_of([len(tally) for tally in tallies])
        sums: Floats = sparse.csr_matrix(layout, (len(tallies), len(weights))) @ (vectors - centre)
        return np.ascontiguousarray(sums, np.float32)


class Subwords:
    """Makes the table when it is first needed, and again if the vectors are replaced."""

    def __init__(self) -> None:
        self._table: Table | None = None

    def __reduce__(self) -> tuple[type[Subwords], tuple[()]]:
        return Subwords, ()

    def of(self, wv: KeyedVectors) -> Table:
        table = self._table
        if table is None or table.source is not wv.vectors:
            self._table = table = Table(wv)
        return table


def blend_rare_words(wv: KeyedVectors, is_frozen: Mask | None = None) -> None:
    """Move each word towards its guess: the further, the less often it was seen.

    Only once: over many calls to ``train``, nothing but the spelling would be left.
    """
    wv.allocate_vecattrs(["is_blended"], [bool])
    is_due = ~wv.expandos["is_blended"] & (np.ravel(wv.vectors_lockf) != 0)
    if is_frozen is not None:
        is_due &= ~is_frozen
    if not is_due.any():
        return
    wv.expandos["is_blended"] = wv.expandos["is_blended"] | is_due
    table = Table(wv)
    shares = (GUESS_TOKENS / np.maximum(wv.expandos["count"], 1) * is_due).astype(np.float32)
    for rows in np.array_split(np.flatnonzero(shares), 1 + len(shares) // 8192):
        guesses, confidences = table.guesses(table.of_words[rows])
        wv.vectors[rows], _ = _unit(wv.vectors[rows] + shares[rows, None] * confidences * guesses)
