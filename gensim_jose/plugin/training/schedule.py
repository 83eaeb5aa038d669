"""The linear decay of the learning rate, over a run and within each epoch."""

from __future__ import annotations

import contextlib
import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gensim_jose.core import progress
from gensim_jose.core.batch import Indices, Numbers, offsets_of

logger = logging.getLogger(__name__)

# Part of an epoch's seed, so that its random numbers differ from those of the initial vectors.
EPOCH_STREAM = 3

# A function that is called with the number of documents and of tokens in each job.
OnProgress = Callable[[int, int], object]


@dataclass
class Schedule:
    """The learning-rate schedule of a run, and the run's progress through it.

    Saved models store these fields by name, so they must not be renamed.
    """

    alpha: float
    min_alpha: float
    epochs: int
    total_examples: int | None
    total_words: int | None
    done: int = 0  # epochs completed

    def alpha_after(self, epochs: int) -> float:
        decayed = self.alpha + (self.min_alpha - self.alpha) * epochs / self.epochs
        return max(decayed, self.min_alpha)

    def continues(self, earlier: Schedule) -> bool:
        """Return whether this schedule asks to resume the unfinished run `earlier`.

        The learning rates and the known corpus sizes must match. The number of epochs must be the
        earlier run's total, or at most the number that remain.
        """
        sizes = [
            (self.total_examples, earlier.total_examples),
            (self.total_words, earlier.total_words),
        ]
        return (
            (self.alpha, self.min_alpha) == (earlier.alpha, earlier.min_alpha)
            and all(size == earlier_size for size, earlier_size in sizes if size and earlier_size)
            and (self.epochs == earlier.epochs or self.epochs <= earlier.epochs - earlier.done)
        )

    def next_epoch(self, seed: list[int], on_progress: OnProgress) -> Epoch:
        return Epoch(
            number=self.done,
            first_alpha=self.alpha_after(self.done),
            last_alpha=self.alpha_after(self.done + 1),
            random=np.random.default_rng(seed),
            total_examples=self.total_examples,
            total_words=self.total_words,
            on_progress=on_progress,
        )


def check_alpha_is_positive(alpha: object, earlier_calls: int) -> None:
    """Explain a common mistake: a loop around ``train`` that lowers alpha to zero or below."""
    if earlier_calls and isinstance(alpha, (float, np.floating)) and alpha <= 0:
        raise ValueError(
            f"alpha has fallen to {alpha:.4g}, and must be above 0. If a loop lowers it between "
            "calls to train, replace the loop with one call, such as train(..., epochs=20): "
            "that lowers alpha to min_alpha by itself."
        )


def plan(
    unfinished: dict[str, Any] | None, requested: Schedule, restarts_schedule: bool
) -> tuple[Schedule, int, bool]:
    """Return the schedule to follow, the epoch after which to stop, and whether a run is resumed.

    `unfinished` has the fields of an interrupted run's schedule.
    """
    earlier = Schedule(**unfinished) if unfinished else None
    if restarts_schedule or not earlier or not requested.continues(earlier):
        return requested, requested.epochs, False
    logger.info("resuming the unfinished run after epoch %i of %i", earlier.done, earlier.epochs)
    earlier.total_examples, earlier.total_words = requested.total_examples, requested.total_words
    return earlier, min(earlier.done + requested.epochs, earlier.epochs), True


@dataclass
class Epoch:
    """One pass over a corpus: its learning rates, its random generator and its running totals."""

    number: int
    first_alpha: float
    last_alpha: float
    random: np.random.Generator
    total_examples: int | None
    total_words: int | None
    on_progress: OnProgress
    # The documents and tokens that have been assigned to kernel calls so far.
    documents: int = 0
    tokens: int = 0
    # (tokens kept, loss, pairs) of each finished job
    results: list[tuple[int, float, float]] = field(default_factory=list)

    def advance(self, documents: Indices, tokens: Indices) -> tuple[Numbers, list[int]]:
        """Advance past some slices, given the number of documents and tokens in each.

        Returns the learning rates at the slices' boundaries, and a random seed for each slice.
        """
        if self.total_words:
            fractions = (self.tokens + offsets_of(tokens)) / self.total_words
        else:
            fractions = (self.documents + offsets_of(documents)) / (self.total_examples or 1)
        self.documents += int(documents.sum())
        self.tokens += int(tokens.sum())
        alphas = self.first_alpha + (self.last_alpha - self.first_alpha) * np.minimum(fractions, 1)
        return alphas, self.random.bit_generator.random_raw(len(tokens)).tolist()

    @property
    def kept(self) -> int:
        return sum(kept for kept, _, _ in self.results)

    @property
    def loss(self) -> float:
        return math.fsum(loss for _, loss, _ in self.results)

    @property
    def pairs(self) -> float:
        return math.fsum(pairs for _, _, pairs in self.results)


@contextlib.contextmanager
def progress_bar(show: bool | None, schedule: Schedule, stop: int) -> Iterator[OnProgress]:
    """Show a progress bar up to epoch `stop`, and yield the function that advances it."""
    by_words = bool(schedule.total_words)
    total = (schedule.total_words or schedule.total_examples or 0) * (stop - schedule.done)
    with progress.bar(show, "JoSE", total, " tokens" if by_words else " documents") as advance:
        yield lambda documents, tokens: advance(tokens if by_words else documents)
