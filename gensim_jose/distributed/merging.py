"""The schedule for merging the workers' copies of a row.

The rows of frequent words are merged more often, as in Ji et al. (2016). The merge itself, AdaSum
(Maleki et al., 2021), is in plugin/kernel/merges.pxi.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Indices, Mask, Numbers

# A row is merged once for this many kept tokens of its word, but at least once per epoch and at
# most once per round.
TOKENS_PER_MERGE = 40

Packed = NDArray[np.int16]  # unit rows in 16-bit fixed point, from ``pack_rows``


class RowUpdate(NamedTuple):
    """One worker's copies of the rows that are due, without the rows it cannot have changed."""

    is_sent: Mask  # for each row that is due, whether it is in `values`
    values: Packed

    @property
    def nbytes(self) -> int:
        return self.is_sent.nbytes + self.values.nbytes


def due_rows(kept_tokens: Numbers, done: int, rounds: int) -> Indices:
    """Return the rows to merge after round `done` of `rounds`, counting from 1.

    `kept_tokens` has each row's expected tokens per epoch, after subsampling. Every row is due
    after the last round.
    """
    merges = np.clip(kept_tokens // TOKENS_PER_MERGE, 1, rounds).astype(np.int64)
    return np.flatnonzero(done * merges // rounds > (done - 1) * merges // rounds)
