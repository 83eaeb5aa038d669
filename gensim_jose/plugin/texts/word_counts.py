"""How often documents hold each word, as search counts words: without case or punctuation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Indices, Mask, offsets_of
from gensim_jose.corpus.numbering import number
from gensim_jose.corpus.tokenizers import split_words


def words_of(token: Any) -> list[str]:
    text = str(token)
    return [text.lower()] if text.isascii() and text.isalnum() else split_words(text)


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Indices:
    """Return the numbers of several ranges, one after the other."""
    offsets = offsets_of(lengths)
    return np.asarray(np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths))


class WordCounts(NamedTuple):
    """A sparse matrix of documents by words. Importing SciPy would take most of a search's time."""

    words: list[str]
    columns: NDArray[np.int32]
    counts: NDArray[Any]
    offsets: Indices  # where each document's columns and counts start, and where the last end

    @property
    def documents(self) -> int:
        return len(self.offsets) - 1

    @classmethod
    def join(cls, parts: Sequence[WordCounts]) -> WordCounts:
        numbers: dict[str, int] = {}
        empty = np.empty(0, np.int32)
        columns = [number(numbers, part.words, adds=True).take(part.columns) for part in parts]
        return cls(
            list(numbers),
            np.concatenate([empty, *columns]),
            np.concatenate([np.empty(0, np.uint8), *(part.counts for part in parts)]),
            offsets_of(np.concatenate([empty, *(np.diff(part.offsets) for part in parts)])),
        )

    def take(self, documents: Indices | Mask | slice) -> WordCounts:
        lengths = np.diff(self.offsets)[documents]
        places = ranges(self.offsets[:-1][documents], lengths)
        return WordCounts(
            self.words, self.columns[places], self.counts[places], offsets_of(lengths)
        )

    def word_lists(self) -> Iterator[NDArray[Any]]:
        """Yield each document's words, each as often as it holds it."""
        words = np.array(self.words, object)
        for part in map(slice, self.offsets[:-1], self.offsets[1:]):
            yield words[self.columns[part]].repeat(self.counts[part].astype(np.int64))

    def to_state(self) -> dict[str, Any]:
        """Return arrays to store, without the words that none of these documents holds."""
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
        columns, offsets = state["columns"].astype(np.int32), state["offsets"].astype(np.int64)
        is_whole = offsets[0] == 0 and offsets[-1] == len(columns) == len(state["counts"])
        is_known = columns.min(initial=0) >= 0 and columns.max(initial=-1) < len(state["words"])
        if not (is_whole and is_known and (np.diff(offsets) >= 0).all()):
            raise ValueError("the word counts do not fit their words")
        return cls(state["words"], columns, state["counts"], offsets)
