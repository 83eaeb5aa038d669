"""What a run needs of the hardware that it trains on."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gensim_jose.model.concentration import Sums
from gensim_jose.model.settings import TrainingSettings
from gensim_jose.training.schedule import Epoch


class Backend(Protocol):
    """Trains one ``Embedding`` on one feed. Callbacks may change the settings between calls."""

    def train(self, epoch: Epoch, settings: TrainingSettings) -> None:
        """Take every step of an epoch, and tally them in `epoch`."""

    def gather(
        self, settings: TrainingSettings, pooled_weight: float, keep: NDArray[np.uint32]
    ) -> Sums:
        """Sum the documents, blended with their pooled vectors, by word. Nothing is changed."""

    def finish(self, settings: TrainingSettings) -> None:
        """Blend every document with the pooled vector of its words."""

    def sync(self, settings: TrainingSettings) -> None:
        """Bring the embedding's arrays up to date. Follows train and finish, even failed ones."""
