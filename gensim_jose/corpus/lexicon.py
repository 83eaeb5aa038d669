"""Numbers for the words and tags that a reader meets."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gensim_jose.core.batch import Hashes, Indices, Tokens
from gensim_jose.corpus.hashing import hash_numbered_words
from gensim_jose.corpus.metadata import Notes
from gensim_jose.corpus.numbering import Numbering, number

MAX_WORDS = 2**31 - 1


def _listed(words: Iterable[Hashable]) -> list[Hashable]:
    return words if type(words) is list else list(words)


def look_up(index: Mapping[Any, int], words: Iterable[Hashable]) -> Tokens:
    """Return each word's number in `index`, or -1."""
    return number(index, _listed(words))


class Lexicon:
    """Numbers words in order of first appearance, and counts them.

    Given `known`, it uses those numbers instead and counts nothing.
    """

    def __init__(self, known: Mapping[Any, int] | None = None, notes: Notes | None = None) -> None:
        self._known = known
        self.notes = notes or Notes(are_wanted=known is None)
        self._index: dict[Hashable, int] = {}
        self._numbering = Numbering(self._index, adds=True) if known is None else Numbering(known)
        self.append = self._numbering.append
        self._counts = np.zeros(0, np.int64)
        self._hashes = np.zeros(len(known or ()), np.int64)
        self.forget_tags()

    def forget_tags(self) -> None:
        self._tag_index: dict[Hashable, int] = defaultdict(itertools.count(-1, -1).__next__)
        self._ids: list[Hashable] = []  # a table's, which it has checked to be unique

    @property
    def words(self) -> list[Any]:
        return list(self._index)

    @property
    def counts(self) -> Indices:
        return self._counts[: len(self._index)]

    @property
    def tag_names(self) -> list[Any]:
        """The tags that were coded -1, -2 and so on."""
        names = [tag.item() if isinstance(tag, np.generic) else tag for tag in self._tag_index]
        return names + self._ids

    def number_words(self, words: Sequence[Hashable]) -> Tokens:
        self._check_room(len(words))
        return self._numbering.number(_listed(words))

    def _check_room(self, more_words: int) -> None:
        if len(self._index) + more_words > MAX_WORDS:
            raise ValueError(f"over {MAX_WORDS:,} distinct words; set max_vocab_size")

    def count(self, tokens: Tokens | Indices, times: Indices | int) -> None:
        if self._known is None:
            if len(self._index) > len(self._counts):
                self._counts = np.pad(self._counts, (0, len(self._index)))
            np.add.at(self._counts, tokens, times)

    def encode_words(self, words: Sequence[Hashable], times: Indices | int = 1) -> Tokens:
        tokens = self.number_words(words)
        self.count(tokens, times)
        return tokens

    def take_appended(self, wants_hashes: bool) -> tuple[Tokens, Hashes | None]:
        """Count the words that have been appended. Returns their numbers and their hashes.

        The hashes are right only if all words so far came this way, and had theirs taken.
        """
        tokens, some_words, places = self._numbering.take()
        self._check_room(len(tokens))
        indices = tokens.astype(np.int64)  # NumPy is several times slower with narrow ones
        self.count(indices, 1)
        if not wants_hashes:
            return tokens, None
        if len(self._index) >= len(self._hashes):
            self._hashes = np.pad(self._hashes, (0, len(self._index) + 1))
        of_some = hash_numbered_words(some_words, tokens[places], self._hashes)
        hashes = self._hashes.take(indices, mode="clip")
        hashes[places] = of_some
        return tokens, hashes

    def encode_tags(self, tags: Sequence[Hashable]) -> Indices:
        """Code a non-negative int as itself; any other tag, or a table's id, as a negative one."""
        if self.notes.has_ids:
            self._ids += tags
            return -1 - np.arange(len(self._ids) - len(tags), len(self._ids), dtype=np.int64)
        names = self._tag_index
        return np.array(
            [
                tag if isinstance(tag, (int, np.integer)) and 0 <= tag < 2**63 else names[tag]
                for tag in tags
            ],
            np.int64,
        )
