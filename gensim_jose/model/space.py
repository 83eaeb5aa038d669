"""Telling whether a model's space is the one that stored topics, or an index, were made in."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors

from gensim_jose.core.batch import Floats
from gensim_jose.storage.plain import as_key

_LANDMARKS = 32
_TOLERANCE = 0.01


class Space(NamedTuple):
    """Some words, and where they lie. Training moves them; adding documents does not."""

    words: list[Any]
    vectors: Floats

    @classmethod
    def of(cls, wv: KeyedVectors) -> Space:
        # Denser among the common words, which any further training moves.
        rows = np.unique(np.geomspace(1, len(wv), _LANDMARKS).astype(int) - 1)
        return cls([wv.index_to_key[row] for row in rows], np.array(wv.vectors[rows], np.float32))

    @classmethod
    def from_plain(cls, plain: list[Any]) -> Space:
        words, vectors = plain
        return cls([as_key(word) for word in words], np.array(vectors, np.float32, ndmin=2))

    def is_that_of(self, wv: KeyedVectors) -> bool:
        rows = [wv.key_to_index.get(word, -1) for word in self.words]
        if min(rows) < 0 or wv.vector_size != self.vectors.shape[1]:
            return False
        return bool(np.linalg.norm(wv.vectors[rows] - self.vectors, axis=1).max() < _TOLERANCE)
