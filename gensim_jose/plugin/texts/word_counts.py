"""How often each document contains each word. Keyword search is computed from these counts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Indices, Mask, offsets_of
from gensim_jose.corpus.numbering import number
from gensim_jose.corpus.tokenizers import split_words


def split_into_search_words(token: Any) -> list[str]:
    """Return the words that search counts for a token: in lower case, without punctuation."""
    text = str(token)
    return [text.lower()] if text.isascii() and text.isalnum() else split_words(text)


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Indices:
    """Return the concatenation of ``arange(start, start + length)`` for each start and length."""
    offsets = offsets_of(lengths)
    return np.asarray(np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths))


class WordCounts(NamedTuple):
    """A sparse matrix of documents by words, in compressed sparse row (CSR) form.

    It does not use SciPy, whose import would take most of the time of a command-line search.
    """

    words: list[str]
    columns: NDArray[np.int32]  # for each count, the index of its word in `words`
    counts: NDArray[Any]
    offsets: Indices  # document i has the columns and counts from offsets[i] to offsets[i + 1]

    @property
    def documents(self) -> int:
        """The number of documents."""
        return len(self.offsets) - 1

    @classmethod
    def join(cls, parts: Sequence[WordCounts]) -> WordCounts:
        """Concatenate the documents of several matrices, and merge their lists of words."""
        word_columns: dict[str, int] = {}
        empty = np.empty(0, np.int32)
        columns = [number(word_columns, part.words, adds=True).take(part.columns) for part in parts]
        return cls(
            list(word_columns),
            np.concatenate([empty, *columns]),
            np.concatenate([np.empty(0, np.uint8), *(part.counts for part in parts)]),
            offsets_of(np.concatenate([empty, *(np.diff(part.offsets) for part in parts)])),
        )

    def take(self, documents: Indices | Mask | slice) -> WordCounts:
        """Return the counts of the selected documents."""
        lengths = np.diff(self.offsets)[documents]
        entries = ranges(self.offsets[:-1][documents], lengths)
        return WordCounts(
            self.words, self.columns[entries], self.counts[entries], offsets_of(lengths)
        )

    def word_lists(self) -> Iterator[NDArray[Any]]:
        """Yield each document as an array of words, with each word repeated by its count."""
        words = np.array(self.words, object)
        for part in map(slice, self.offsets[:-1], self.offsets[1:]):
            yield words[self.columns[part]].repeat(self.counts[part].astype(np.int64))

    def to_state(self) -> dict[str, Any]:
        """Return the data to store, without the words that none of these documents contains."""
        is_used = np.zeros(len(self.words), bool)
        is_used[self.columns] = True
        return {
            "words": list(map(self.words.__getitem__, np.flatnonzero(is_used).tolist())),
            "counts": self.counts.astype(np.min_scalar_type(self.counts.max(initial=0))),
            "columns": (np.cumsum(is_used, dtype=np.int32) - 1)[self.columns],
            "offsets": self.offsets,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> WordCounts:
        """Rebuild the matrix from the result of ``to_state``, and check its consistency."""
        columns, offsets = state["columns"].astype(np.int32), state["offsets"].astype(np.int64)
        sizes_agree = offsets[0] == 0 and offsets[-1] == len(columns) == len(state["counts"])
        in_range = columns.min(initial=0) >= 0 and columns.max(initial=-1) < len(state["words"])
        if not (sizes_agree and in_range and (np.diff(offsets) >= 0).all()):
            raise ValueError("the stored word counts have inconsistent offsets or word indices")
        return cls(state["words"], columns, state["counts"], offsets)
