"""The name of the space that a model's words span. Stored vectors are only good within it."""

from __future__ import annotations

import functools
import hashlib
from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats

# The space is another once the words have moved this far, as a root mean square.
_TOLERANCE = 0.01
_SAMPLED_ROWS = 1024
_GLANCED_ROWS = 32


@functools.cache
def _direction(size: int) -> Floats:
    # RandomState, unlike the newer generators, promises the same numbers in every version.
    return np.random.RandomState(0).standard_normal(size).astype(np.float32)


def _project(words: Floats) -> Floats:
    """Along a Gaussian direction, a step's expected square is the square of its length."""
    return np.asarray(np.einsum("ij,j->i", words, _direction(words.shape[1])), np.float32)


class Space(NamedTuple):
    """A name, and one number for each word as it lay when the space was named."""

    name: str
    projections: Floats

    @classmethod
    def of(cls, words: Floats, earlier_name: str = "") -> Space:
        """The name follows from the vectors, so a seeded run repeats it."""
        sample = np.ascontiguousarray(words[:: 1 + len(words) // _SAMPLED_ROWS], "<f4")
        digest = hashlib.blake2b(earlier_name.encode() + sample.tobytes(), digest_size=12)
        return cls(digest.hexdigest(), _project(words))

    def probably_matches(self, words: Floats) -> bool:
        """Look at the commonest words only, which is quick enough for every search."""
        known = self.projections[:_GLANCED_ROWS]
        now = _project(words[: len(known)])
        return len(now) == len(known) and bool(np.abs(now - known).max(initial=0) < _TOLERANCE)

    def matches(self, words: Floats, shares: Floats) -> bool:
        """`shares` say how much each word counts. Words that are newer than the name do not."""
        count = len(self.projections)
        if not 0 < count <= min(len(words), len(shares)):
            return False
        squares = (_project(words[:count]) - self.projections) ** 2
        return bool(np.average(squares, weights=shares[:count]) < _TOLERANCE**2)

    def with_new_words(self, words: Floats) -> Space:
        added = _project(words[len(self.projections) :])
        return Space(self.name, np.concatenate([self.projections, added]))
