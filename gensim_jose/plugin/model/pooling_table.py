"""The rows that documents are pooled from, once ``wv`` has gone on learning without them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask


class PoolingTable(NamedTuple):
    """Each array has a row for each word. A model stores these fields by name."""

    words: Floats
    contexts: Floats | None  # only for a model that infers by gradient steps
    weights: Floats | None  # only where they follow from the counts, which an update changes

    def map(self, change: Callable[[Floats], Floats]) -> PoolingTable:
        others = self.contexts, self.weights
        return PoolingTable(change(self.words), *(None if e is None else change(e) for e in others))

    def take(self, rows: Indices | Mask) -> PoolingTable:
        return self.map(lambda each: each[rows])

    def extended(self, live: PoolingTable) -> PoolingTable:
        """Append the rows that `live` has for newer words."""
        count = len(self.words)
        if count == len(live.words):
            return self
        longer = self.take(np.minimum(np.arange(len(live.words)), count - 1))
        longer.copy_rows(live, np.arange(len(live.words)) >= count)
        return longer

    def copy_rows(self, live: PoolingTable, rows: Mask) -> None:
        for own, new in zip(self, live):
            if own is not None and new is not None:
                own[rows] = new[rows]
