"""The learning rate's linear fall, over a run and within each of its epochs."""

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

# Called with the documents and tokens of each job.
OnProgress = Callable[[int, int], object]


@dataclass
class Schedule:
    """A run's linear decay, and how far it has come. A model stores these fields by name."""

    alpha: float
    min_alpha: float
    epochs: int
    total_examples: int | None
    total_words: int | None
    done: int = 0

    def alpha_after(self, epochs: int) -> float:
        decayed = self.alpha + (self.min_alpha - self.alpha) * epochs / self.epochs
        return max(decayed, self.min_alpha)

    def continues(self, earlier: Schedule) -> bool:
        """Whether this is a request to go on with an unfinished run, not to start another."""
        sizes = [
            (self.total_examples, earlier.total_examples),
            (self.total_words, earlier.total_words),
        ]
        return (
            (self.alpha, self.min_alpha) == (earlier.alpha, earlier.min_alpha)
            and all(ours == theirs for ours, theirs in sizes if ours and theirs)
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
    """Many tutorials call ``train`` in a loop, and lower alpha until it has passed zero."""
    if earlier_calls and isinstance(alpha, (float, np.floating)) and alpha <= 0:
        raise ValueError(
            f"alpha has fallen to {alpha:.4g}, and must be above 0. If a loop lowers it between "
            "calls to train, replace the loop with one call, such as train(..., epochs=20): "
            "that lowers alpha to min_alpha by itself."
        )


def plan(unfinished: dict[str, Any] | None, wanted: Schedule, afresh: bool) -> tuple[Schedule, int]:
    """Return the schedule to follow, and the epoch at which this call stops."""
    earlier = Schedule(**unfinished) if unfinished else None
    if afresh or not earlier or not wanted.continues(earlier):
        return wanted, wanted.epochs
    logger.info("resuming the unfinished run at epoch %i of %i", earlier.done + 1, earlier.epochs)
    earlier.total_examples, earlier.total_words = wanted.total_examples, wanted.total_words
    return earlier, min(earlier.done + wanted.epochs, earlier.epochs)


@dataclass
class Epoch:
    """One pass over a corpus: its learning rates, its random numbers and its tallies."""

    number: int
    first_alpha: float
    last_alpha: float
    random: np.random.Generator
    total_examples: int | None
    total_words: int | None
    on_progress: OnProgress
    documents: int = 0
    tokens: int = 0
    # (tokens kept, loss, pairs) of each finished job
    results: list[tuple[int, float, float]] = field(default_factory=list)

    def advance(self, documents: Indices, tokens: Indices) -> tuple[Numbers, list[int]]:
        """Count in some slices. Returns the learning rates at their bounds, and a seed for each."""
        if self.total_words:
            done = (self.tokens + offsets_of(tokens)) / self.total_words
        else:
            done = (self.documents + offsets_of(documents)) / (self.total_examples or 1)
        self.documents += int(documents.sum())
        self.tokens += int(tokens.sum())
        alphas = self.first_alpha + (self.last_alpha - self.first_alpha) * np.minimum(done, 1)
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
def progress_bar(is_wanted: bool | None, schedule: Schedule, stop: int) -> Iterator[OnProgress]:
    by_words = bool(schedule.total_words)
    total = (schedule.total_words or schedule.total_examples or 0) * (stop - schedule.done)
    with progress.bar(is_wanted, "JoSE", total, " tokens" if by_words else " documents") as advance:
        yield lambda documents, tokens: advance(tokens if by_words else documents)
