"""How often documents hold each word, as search counts words: without case or punctuation."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gensim_jose.core.batch import Batch, Indices, Mask, offsets_of
from gensim_jose.corpus.numbering import number
from gensim_jose.corpus.tokenizers import split_words


def words_of(token: Any) -> list[str]:
    text = str(token)
    return [text.lower()] if text.isascii() and text.isalnum() else split_words(text)


def incidence(lists: Sequence[Sequence[str]], numbers: dict[str, int]) -> sparse.csr_matrix:
    """Return a row for each list, with a 1 for each of its items. New items get numbers."""
    columns = number(numbers, list(itertools.chain.from_iterable(lists)), adds=True)
    layout = np.ones(len(columns), np.int32), columns, offsets_of(list(map(len, lists)))
    return sparse.csr_matrix(layout, (len(lists), len(numbers)))


class WordCounts(NamedTuple):
    words: list[str]
    counts: sparse.csr_matrix  # documents by words

    @classmethod
    def of_tokens(cls, tokens: Sequence[Any]) -> WordCounts:
        """Count the words in each token of a vocabulary, for use with :meth:`of_documents`."""
        numbers: dict[str, int] = {}
        counts = incidence(list(map(words_of, tokens)), numbers)
        return cls(list(numbers), counts)

    def of_documents(self, batch: Batch) -> WordCounts:
        """Count the words of documents whose tokens are this vocabulary's numbers."""
        layout = np.ones(len(batch.tokens), np.int32), batch.tokens, batch.offsets
        tokens = sparse.csr_matrix(layout, (len(batch), self.counts.shape[0]))
        return WordCounts(self.words, tokens @ self.counts)

    @classmethod
    def join(cls, parts: Sequence[WordCounts]) -> WordCounts:
        numbers: dict[str, int] = {}
        empty = np.empty(0, np.int32)
        columns = [number(numbers, p.words, adds=True).take(p.counts.indices) for p in parts]
        layout = (
            np.concatenate([empty, *(part.counts.data for part in parts)], dtype=np.int32),
            np.concatenate([empty, *columns]),
            offsets_of(np.concatenate([empty, *(np.diff(part.counts.indptr) for part in parts)])),
        )
        return cls(list(numbers), sparse.csr_matrix(layout, (len(layout[2]) - 1, len(numbers))))

    def take(self, documents: Indices | Mask | slice) -> WordCounts:
        return WordCounts(self.words, self.counts[documents])

    def to_state(self) -> dict[str, Any]:
        """Return arrays to store, without the words that none of these documents holds."""
        counts = self.counts
        is_used = np.zeros(len(self.words), bool)
        is_used[counts.indices] = True
        return {
            "words": list(map(self.words.__getitem__, np.flatnonzero(is_used).tolist())),
            "counts": counts.data.astype(np.min_scalar_type(counts.data.max(initial=0))),
            "columns": (np.cumsum(is_used, dtype=np.int32) - 1)[counts.indices],
            "offsets": counts.indptr,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> WordCounts:
        layout = state["counts"].astype(np.int32), state["columns"], state["offsets"]
        counts = sparse.csr_matrix(layout, (len(state["offsets"]) - 1, len(state["words"])))
        counts.check_format()
        return cls(state["words"], counts)
