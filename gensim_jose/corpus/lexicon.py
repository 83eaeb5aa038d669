"""Assigns integer ids to the words and tags that a reader encounters."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gensim_jose.core.batch import Hashes, Indices, Tokens
from gensim_jose.corpus.hashing import hash_numbered_words
from gensim_jose.corpus.metadata import CorpusMetadata
from gensim_jose.corpus.numbering import Numbering, number

MAX_WORDS = 2**31 - 1


def _as_list(words: Iterable[Hashable]) -> list[Hashable]:
    return words if type(words) is list else list(words)


def look_up(index: Mapping[Any, int], words: Iterable[Hashable]) -> Tokens:
    """Return each word's id in `index`, or -1 for a word that is not in it."""
    return number(index, _as_list(words))


class Lexicon:
    """The ids and counts of the words and tags that have been read so far.

    Words are numbered in order of first appearance. If `known` is given, its ids are used instead,
    other words get -1, and nothing is counted.
    """

    def __init__(
        self, known: Mapping[Any, int] | None = None, metadata: CorpusMetadata | None = None
    ) -> None:
        self._known = known
        self.metadata = metadata or CorpusMetadata(collects_details=known is None)
        self._index: dict[Hashable, int] = {}
        self._numbering = Numbering(self._index, adds=True) if known is None else Numbering(known)
        # Numbers a list of words, and buffers the ids until `take_appended` is called.
        self.append = self._numbering.append
        self._counts = np.zeros(0, np.int64)
        self._hashes = np.zeros(len(known or ()), np.int64)  # by word id; 0 if not yet computed
        self.forget_tags()

    def forget_tags(self) -> None:
        self._tag_index: dict[Hashable, int] = defaultdict(itertools.count(-1, -1).__next__)
        self._ids: list[Hashable] = []  # a table's ids, which its reader has checked to be unique

    @property
    def words(self) -> list[Any]:
        return list(self._index)

    @property
    def counts(self) -> Indices:
        return self._counts[: len(self._index)]

    @property
    def tag_names(self) -> list[Any]:
        """The tags whose codes are -1, -2 and so on, in that order."""
        names = [tag.item() if isinstance(tag, np.generic) else tag for tag in self._tag_index]
        return names + self._ids

    def number_words(self, words: Sequence[Hashable]) -> Tokens:
        """Return the ids of distinct words, without counting them."""
        if self._known is not None:
            return look_up(self._known, words)
        self._check_capacity(len(words))
        return number(self._index, _as_list(words), adds=True)

    def _check_capacity(self, more_words: int) -> None:
        if len(self._index) + more_words > MAX_WORDS:
            raise ValueError(
                f"the corpus has over {MAX_WORDS:,} distinct words; set max_vocab_size"
            )

    def count(self, tokens: Tokens | Indices, times: Indices | int) -> None:
        """Add `times` to the count of each word id in `tokens`."""
        if self._known is None:
            if len(self._index) > len(self._counts):
                self._counts = np.pad(self._counts, (0, len(self._index)))
            np.add.at(self._counts, tokens, times)

    def encode_words(self, words: Sequence[Hashable], times: Indices | int = 1) -> Tokens:
        """Return the ids of distinct words, and add `times` to their counts."""
        tokens = self.number_words(words)
        self.count(tokens, times)
        return tokens

    def take_appended(self, wants_hashes: bool) -> tuple[Tokens, Hashes | None]:
        """Empty the buffer of `append`, and count its words.

        Return each token's id and, if `wants_hashes`, each token's hash. The hashes are correct
        only if all earlier words also came through `append`, and their hashes were requested too.
        """
        tokens, looked_up_words, positions = self._numbering.take()
        self._check_capacity(len(tokens))
        indices = tokens.astype(np.int64)  # NumPy indexes several times faster with int64
        self.count(indices, 1)
        if not wants_hashes:
            return tokens, None
        if len(self._index) >= len(self._hashes):
            self._hashes = np.pad(self._hashes, (0, len(self._index) + 1))
        looked_up_hashes = hash_numbered_words(looked_up_words, tokens[positions], self._hashes)
        # That call filled the cache for the known words. Unknown words (-1) are set afterwards.
        hashes = self._hashes.take(indices, mode="clip")
        hashes[positions] = looked_up_hashes
        return tokens, hashes

    def encode_tags(self, tags: Sequence[Hashable]) -> Indices:
        """Return an integer code for each tag.

        A non-negative int is its own code. Other tags, and all ids of a table, get the codes -1, -2
        and so on, in order of first appearance.
        """
        if self.metadata.has_ids:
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
