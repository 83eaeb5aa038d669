"""What a run needs of the hardware that it trains on."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.parallel import Map
from gensim_jose.plugin.model.concentration import Sums
from gensim_jose.plugin.model.settings import TrainingSettings
from gensim_jose.plugin.training.schedule import Epoch


class Backend(Protocol):
    """Trains one ``Embedding`` on one feed. Callbacks may change the settings between calls."""

    @property
    def map_parts(self) -> Map:
        """Runs work on parts of the matrices, on its threads."""

    def train(self, epoch: Epoch, settings: TrainingSettings) -> None:
        """Take every step of an epoch, and tally them in `epoch`."""

    def gather(
        self,
        settings: TrainingSettings,
        pooled_weight: float,
        keep: NDArray[np.uint32],
        stride: int,
    ) -> Sums:
        """Sum one document in `stride`, blended with its pooled vector, by word."""

    def finish(self, settings: TrainingSettings) -> None:
        """Blend every document with the pooled vector of its words."""

    def infer(self, settings: TrainingSettings) -> None:
        """Replace every document by its inferred vector."""

    def sync(self, settings: TrainingSettings, refreshes_centre: bool = True) -> None:
        """Bring the embedding's arrays up to date. Follows train and finish, even failed ones.

        Training does not need the centre, so between epochs that may be left.
        """
