"""What a run needs of the hardware that it trains on."""

from __future__ import annotations

from typing import Protocol

from gensim_jose.model.settings import TrainingSettings
from gensim_jose.training.schedule import Epoch


class Backend(Protocol):
    """Trains one ``Embedding`` on one feed. Callbacks may change the settings between calls."""

    def train(self, epoch: Epoch, settings: TrainingSettings) -> None:
        """Take every step of an epoch, and tally them in `epoch`."""

    def finish(self, settings: TrainingSettings) -> None:
        """Blend every document with the pooled vector of its words."""

    def sync(self, settings: TrainingSettings) -> None:
        """Bring the embedding's arrays up to date. This follows either call, even if it failed."""
