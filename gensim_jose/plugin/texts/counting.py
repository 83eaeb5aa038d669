"""Counting the words of documents for search."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gensim_jose.core.batch import Batch, offsets_of
from gensim_jose.corpus.numbering import number
from gensim_jose.corpus.tokenizers import readable
from gensim_jose.plugin.texts.forms import forms_in
from gensim_jose.plugin.texts.word_counts import WordCounts, words_of


def _incidence(lists: Sequence[Sequence[str]], numbers: dict[str, int]) -> sparse.csr_matrix:
    """Return a row for each list, with a 1 for each of its items. New items get numbers."""
    columns = number(numbers, list(itertools.chain.from_iterable(lists)), adds=True)
    layout = np.ones(len(columns), np.int32), columns, offsets_of(list(map(len, lists)))
    return sparse.csr_matrix(layout, (len(lists), len(numbers)))


def _may_be_forms(text: str) -> list[str]:
    """Return the pieces between spaces that are not plain words. A text in capitals has none."""
    pieces = text.split()
    found = list(itertools.filterfalse(str.isalnum, pieces))
    if text.islower():
        return found
    if text.isupper() and len(pieces) > 2:
        return list(map(str.lower, found))
    return found + list(filter(str.isalpha, filter(str.isupper, pieces)))


class WordCounter:
    """For documents whose tokens are numbers of one vocabulary."""

    def __init__(self, vocabulary: Sequence[Any], tokenizer: str | None) -> None:
        numbers: dict[str, int] = {}
        self._words_of_tokens = _incidence(list(map(words_of, vocabulary)), numbers)
        self._words, self._tokenizer = list(numbers), tokenizer

    def count(self, batch: Batch, texts: Iterable[str]) -> WordCounts:
        """Count the words of the tokens in `batch`, and the forms in the same documents' texts."""
        layout = np.ones(len(batch.tokens), np.int32), batch.tokens, batch.offsets
        tokens = sparse.csr_matrix(layout, (len(batch), self._words_of_tokens.shape[0]))
        pieces: dict[str, int] = {}
        forms: dict[str, int] = {}
        found = _incidence([_may_be_forms(readable(t, self._tokenizer)) for t in texts], pieces)
        of_pieces = _incidence([[form.word for form in forms_in(each)] for each in pieces], forms)
        counts = sparse.hstack([tokens @ self._words_of_tokens, found @ of_pieces], "csr")
        offsets = counts.indptr.astype(np.int64)
        return WordCounts([*self._words, *forms], counts.indices, counts.data, offsets)
