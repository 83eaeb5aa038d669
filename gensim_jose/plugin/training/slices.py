"""Division of a batch into slices. One call of the kernel processes one slice."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import PIECE_TOKENS, Batch, Indices, cut_points


class Slices(NamedTuple):
    """The pieces of a batch, possibly shuffled, divided into slices of similar token counts."""

    batch: Batch
    order: Indices  # the indices of the batch's pieces, in the order of processing
    bounds: Indices  # slice n is order[bounds[n]:bounds[n + 1]]
    documents: Indices  # the number of documents that end in each slice
    tokens: Indices  # the number of tokens in each slice

    @classmethod
    def from_batch(
        cls, batch: Batch, size: int, random: np.random.Generator | None = None
    ) -> Slices:
        """Divide a batch into slices of about `size` tokens. With `random`, shuffle it first."""
        order = np.arange(len(batch), dtype=np.int64)
        if random:
            random.shuffle(order)
        lengths = batch.lengths[order]
        starts = np.append(0, cut_points(lengths[:-1], size))
        documents = np.add.reduceat(lengths < PIECE_TOKENS, starts, dtype=np.int64)
        return cls(
            batch, order, np.append(starts, len(order)), documents, np.add.reduceat(lengths, starts)
        )

    def pieces(self, number: int) -> Indices:
        """Return the indices of the pieces in one slice."""
        return self.order[self.bounds[number] : self.bounds[number + 1]]
