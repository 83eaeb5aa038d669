"""Counts of the words that were too rare for the vocabulary.

They let a word enter the vocabulary once its counts over several updates reach ``min_count``.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Indices
from gensim_jose.corpus.hashing import hash_words
from gensim_jose.corpus.lexicon import look_up


class RareWords(NamedTuple):
    """The counts of rare words, keyed by hash. The fields are saved by name.

    A rare word may be private, such as an account number, so only 32 bits of its hash are kept.
    """

    hashes: NDArray[np.uint32] = np.empty(0, np.uint32)  # in ascending order
    counts: NDArray[np.uint16] = np.empty(0, np.uint16)

    def counts_of(self, words: list[Any]) -> Indices:
        """Return each word's count, or 0 if it is not recorded."""
        hashes = hash_words(words).astype(np.uint32)
        positions = np.searchsorted(self.hashes, hashes)
        is_found = np.append(self.hashes, 0)[positions] == hashes
        return np.append(self.counts, 0)[positions].astype(np.int64) * is_found  # type: ignore[no-any-return]

    def updated(self, totals: Mapping[Any, int], vocabulary: Mapping[Any, int]) -> RareWords:
        """Return a copy with the counts in `totals` of the words that are not in `vocabulary`."""
        words = list(totals)
        is_dropped = look_up(vocabulary, words) < 0
        counts = np.fromiter(totals.values(), np.float64, len(words))[is_dropped]
        return self.with_counts(list(itertools.compress(words, is_dropped.tolist())), counts)

    def with_counts(self, words: list[Any], counts: NDArray[Any]) -> RareWords:
        """Return a copy in which `words` have these counts. A count of 0 deletes the entry."""
        hashes = hash_words(words).astype(np.uint32)
        is_unchanged = ~np.isin(self.hashes, hashes) if len(self.hashes) else slice(None)
        hashes = np.append(hashes, self.hashes[is_unchanged]).astype(np.int64)
        counts = np.append(np.clip(counts, 0, 2**16 - 1), self.counts[is_unchanged])
        # Pack each hash and count into one integer, because sort is much faster than argsort. Then
        # keep one entry for each hash.
        packed = np.sort((hashes << 16 | counts.astype(np.int64))[counts >= 1])
        packed = packed[np.diff(packed >> 16, prepend=-1) > 0]
        return RareWords((packed >> 16).astype(np.uint32), packed.astype(np.uint16))
