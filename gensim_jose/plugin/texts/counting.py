"""Counting each document's words and special forms (see ``forms``) for keyword search."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gensim_jose.core.batch import Batch, offsets_of
from gensim_jose.corpus.numbering import number
from gensim_jose.corpus.tokenizers import readable
from gensim_jose.plugin.texts.forms import find_forms
from gensim_jose.plugin.texts.word_counts import WordCounts, split_into_search_words


def _count_matrix(lists: Sequence[Sequence[str]], columns: dict[str, int]) -> sparse.csr_matrix:
    """Return a sparse matrix that counts the items of each list, with one row for each list.

    `columns` maps each item to its column. Items that it lacks are added to it.
    """
    indices = number(columns, list(itertools.chain.from_iterable(lists)), adds=True)
    csr_arrays = np.ones(len(indices), np.int32), indices, offsets_of(list(map(len, lists)))
    return sparse.csr_matrix(csr_arrays, (len(lists), len(columns)))


def _form_candidates(text: str) -> list[str]:
    """Split a text at white space, and return the pieces that may contain a special form.

    Those are the pieces with punctuation or symbols, and the words in capitals. Capitals are
    ignored in a text of three or more pieces that is entirely in capitals.
    """
    pieces = text.split()
    with_symbols = list(itertools.filterfalse(str.isalnum, pieces))
    if text.islower():
        return with_symbols
    if text.isupper() and len(pieces) > 2:
        return list(map(str.lower, with_symbols))
    return with_symbols + list(filter(str.isalpha, filter(str.isupper, pieces)))


class WordCounter:
    """A counter of search words, for documents whose tokens are indices into `vocabulary`."""

    def __init__(self, vocabulary: Sequence[Any], tokenizer: str | None) -> None:
        word_columns: dict[str, int] = {}
        self._token_words = _count_matrix(
            list(map(split_into_search_words, vocabulary)), word_columns
        )
        self._words, self._tokenizer = list(word_columns), tokenizer

    def count(self, batch: Batch, texts: Iterable[str]) -> WordCounts:
        """Count the words in the tokens of `batch`, and the forms in the same documents' texts."""
        csr_arrays = np.ones(len(batch.tokens), np.int32), batch.tokens, batch.offsets
        document_tokens = sparse.csr_matrix(csr_arrays, (len(batch), self._token_words.shape[0]))
        # Counting the pieces first lets the slow ``find_forms`` run once for each distinct piece.
        pieces: dict[str, int] = {}
        candidates = [_form_candidates(readable(text, self._tokenizer)) for text in texts]
        document_pieces = _count_matrix(candidates, pieces)
        forms: dict[str, int] = {}
        forms_by_piece = [[form.word for form in find_forms(piece)] for piece in pieces]
        piece_forms = _count_matrix(forms_by_piece, forms)
        counts = sparse.hstack(
            [document_tokens @ self._token_words, document_pieces @ piece_forms], "csr"
        )
        offsets = counts.indptr.astype(np.int64)
        return WordCounts([*self._words, *forms], counts.indices, counts.data, offsets)
