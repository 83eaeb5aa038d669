"""The frozen word vectors that documents are pooled from, while ``wv`` continues to learn."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask


class PoolingTable(NamedTuple):
    """The arrays of a pooling table, with a row for each word. The fields are saved by name."""

    words: Floats
    contexts: Floats | None  # only if inference uses gradient descent
    weights: Floats | None  # only for weights by frequency, which an update would change

    def map(self, function: Callable[[Floats], Floats]) -> PoolingTable:
        """Return a table with `function` applied to each array that is present."""
        return PoolingTable(
            function(self.words),
            None if self.contexts is None else function(self.contexts),
            None if self.weights is None else function(self.weights),
        )

    def take(self, rows: Indices | Mask) -> PoolingTable:
        """Return a table with only the given rows."""
        return self.map(lambda array: array[rows])

    def extended(self, source: PoolingTable) -> PoolingTable:
        """Return this table with the additional rows of `source` appended."""
        count = len(self.words)
        if count == len(source.words):
            return self
        # Repeat the last row as a placeholder, and then overwrite the new rows.
        longer = self.take(np.minimum(np.arange(len(source.words)), count - 1))
        longer.copy_rows(source, np.arange(len(source.words)) >= count)
        return longer

    def copy_rows(self, source: PoolingTable, rows: Mask) -> None:
        """Overwrite the selected rows with those of `source`, in place."""
        for target_array, source_array in zip(self, source):
            if target_array is not None and source_array is not None:
                target_array[rows] = source_array[rows]
