"""Counts of the words that were too rare to keep, so that several updates can add up to enough."""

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
    """Such a word may be someone's account number, so only 32 bits of its hash are kept."""

    hashes: NDArray[np.uint32] = np.empty(0, np.uint32)  # in ascending order
    counts: NDArray[np.uint16] = np.empty(0, np.uint16)

    def counts_of(self, words: list[Any]) -> Indices:
        hashes = hash_words(words).astype(np.uint32)
        places = np.searchsorted(self.hashes, hashes)
        is_found = np.append(self.hashes, 0)[places] == hashes
        return np.append(self.counts, 0)[places].astype(np.int64) * is_found  # type: ignore[no-any-return]

    def updated(self, totals: Mapping[Any, int], kept: Mapping[Any, int]) -> RareWords:
        """`totals` count some words anew, of which the vocabulary has `kept` some."""
        words = list(totals)
        is_dropped = look_up(kept, words) < 0
        dropped = list(itertools.compress(words, is_dropped.tolist()))
        counts = np.fromiter(totals.values(), np.float64, len(words))[is_dropped]
        hashes = hash_words(dropped).astype(np.uint32)
        is_old = ~np.isin(self.hashes, hashes) if len(self.hashes) else slice(None)
        hashes = np.append(hashes, self.hashes[is_old]).astype(np.int64)
        counts = np.append(np.clip(counts, 0, 2**16 - 1), self.counts[is_old])
        # Sorting one array of both is several times as fast as an argsort.
        pairs = np.sort((hashes << 16 | counts.astype(np.int64))[counts >= 1])
        pairs = pairs[np.diff(pairs >> 16, prepend=-1) > 0]
        return RareWords((pairs >> 16).astype(np.uint32), pairs.astype(np.uint16))
