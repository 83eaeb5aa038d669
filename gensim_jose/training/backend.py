"""What a run needs of the hardware that it trains on."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.parallel import Map
from gensim_jose.model.base import BaseModel
from gensim_jose.model.concentration import Sums
from gensim_jose.model.settings import TrainingSettings
from gensim_jose.training.feed import AnyFeed
from gensim_jose.training.growth import Scope
from gensim_jose.training.schedule import Epoch

# After this many epochs most pairs of words have met, and half of the anchors teach nearly as much.
EPOCHS_WITH_ALL_ANCHORS = 3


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

    def sync(self, settings: TrainingSettings, is_read: bool = True) -> None:
        """Bring the embedding's arrays up to date. Follows train and finish, even failed ones.

        Unless the model `is_read` before the next epoch, what training does not need may be left.
        """

    def close(self) -> None:
        """Give back what the run has held."""


def halves_anchors(epoch: Epoch, settings: TrainingSettings, scope: Scope) -> bool:
    # An update's new words have little text, and so need every anchor.
    is_whole = scope.word_rates is None
    return is_whole and settings.refine and epoch.number >= EPOCHS_WITH_ALL_ANCHORS


def settle_rows(model: BaseModel, feed: AnyFeed, map_parts: Map) -> None:
    """Bring trained rows to length 1, and documents with no known word to zeros."""
    feed.clear_wordless_rows()
    model.embedding.normalise(model.dv, feed.span, map_parts)
