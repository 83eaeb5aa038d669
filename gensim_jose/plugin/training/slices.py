"""Cutting a batch into slices, each of which is one call of the kernel."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import PIECE_TOKENS, Batch, Indices, cut_points


class Slices(NamedTuple):
    """A batch's pieces in some order, cut into slices of about equal numbers of tokens."""

    batch: Batch
    order: Indices
    bounds: Indices  # of the slices, within `order`
    documents: Indices  # in each slice
    tokens: Indices

    @classmethod
    def of(cls, batch: Batch, size: int, random: np.random.Generator | None = None) -> Slices:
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
        return self.order[self.bounds[number] : self.bounds[number + 1]]
