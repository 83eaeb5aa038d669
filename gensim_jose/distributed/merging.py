"""When the workers merge a row: as often as its frequency calls for, as in Ji et al. (2016).

The arithmetic, AdaSum (Maleki et al., 2021), is in kernel/merges.pxi.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Indices, Mask, Numbers

# A row is merged once for this many of its word's tokens that are kept, and at least once an epoch.
TOKENS_A_MERGE = 40

Packed = NDArray[np.int16]


class Version(NamedTuple):
    """One worker's copy of the rows that are due, less those that it cannot have changed."""

    is_sent: Mask
    values: Packed

    @property
    def nbytes(self) -> int:
        return self.is_sent.nbytes + self.values.nbytes


def due_rows(kept_tokens: Numbers, done: int, rounds: int) -> Indices:
    """Return the rows to merge after `done` of an epoch's rounds. After the last, that is all."""
    merges = np.clip(kept_tokens // TOKENS_A_MERGE, 1, rounds).astype(np.int64)
    return np.flatnonzero(done * merges // rounds > (done - 1) * merges // rounds)
