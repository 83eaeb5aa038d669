"""Jobs for gensim's worker threads, which write to the shared matrices without locks."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gensim_jose.core.batch import Batch, Indices, offsets_of
from gensim_jose.plugin.kernel.jose_inner import Kernel, RowCopies
from gensim_jose.plugin.model.settings import TrainingSettings
from gensim_jose.plugin.training.schedule import Epoch
from gensim_jose.plugin.training.slices import Slices

# Each job wakes two threads, which need the GIL. So jobs are large until near an epoch's end.
MAX_JOB_TOKENS = 1_000_000
# An epoch that is run in parts has at least so many jobs for each worker in each part.
MIN_JOBS = 8

# The tokens that were trained on after subsampling, the summed loss, and the pairs scored.
Result = tuple[int, float, float]


class Call(NamedTuple):
    """The arguments of ``Kernel.train``."""

    batch: Batch
    order: Indices
    first_alpha: float
    last_alpha: float
    seed: int
    halves_anchors: bool


@dataclass
class Trainer:
    """What the jobs of one kernel share."""

    kernel: Kernel
    document_count: int
    errors: list[BaseException] = field(default_factory=list)
    copies: list[RowCopies] = field(default_factory=list)  # each worker's, in a repeatable run


@dataclass
class Job:
    """Some calls of the kernel: what gensim's worker loop hands to ``_do_train_job``."""

    trainer: Trainer
    epoch: Epoch
    alpha: float
    calls: list[Call] = field(repr=False)
    documents: int
    tokens: int

    def __len__(self) -> int:
        return self.documents

    @property
    def allows_pause(self) -> bool:
        """Whether the shared matrices hold all that was learned, once the jobs so far have run."""
        return True

    def train(self, copies: RowCopies | None = None) -> list[Result]:
        kernel = self.trainer.kernel
        return [kernel.train(*call, copies) for call in self.calls if not kernel.stopped]

    def run(self) -> tuple[int, int]:
        """Return the tokens trained on, and read. An error must not end the worker's loop."""
        results = []
        try:
            results = self.train()
        except BaseException as error:
            self.trainer.errors.append(error)
            self.trainer.kernel.stop()
        kept, loss, pairs = map(sum, zip((0, 0.0, 0.0), *results))
        self.epoch.results.append((int(kept), loss, pairs))
        return int(kept), self.tokens


class Calls:
    """A batch's slices, each with its learning rates and its seed."""

    def __init__(self, slices: Slices, epoch: Epoch, halves_anchors: bool) -> None:
        self.slices, self._halves_anchors = slices, halves_anchors
        alphas, self._seeds = epoch.advance(slices.documents, slices.tokens)
        self._alphas: list[float] = alphas.tolist()

    def __len__(self) -> int:
        return len(self._seeds)

    def for_job(self, numbers: range) -> tuple[float, list[Call], int, int]:
        """Return a job's learning rate, calls, documents and tokens."""
        slices, alphas, seeds = self.slices, self._alphas, self._seeds
        calls = [
            Call(
                slices.batch,
                slices.pieces(n),
                alphas[n],
                alphas[n + 1],
                seeds[n],
                self._halves_anchors,
            )
            for n in numbers
        ]
        own = slice(numbers.start, numbers.stop, numbers.step)
        alpha = alphas[min(numbers.start, len(self))]
        return alpha, calls, int(slices.documents[own].sum()), int(slices.tokens[own].sum())


def jobs_of(
    batches: Iterable[Batch],
    trainer: Trainer,
    epoch: Epoch,
    settings: TrainingSettings,
    parts: int,
    halves_anchors: bool,
) -> Iterator[Job]:
    """Yield an epoch's jobs. A caller that will pause it gives the number of its `parts`."""
    total, largest = epoch.total_words or 0, MAX_JOB_TOKENS
    if parts > 1:
        largest = min(total // (MIN_JOBS * parts * settings.workers), largest)
    for batch in batches:
        slices = Slices.of(batch, settings.batch_words, epoch.random if settings.shuffle else None)
        left, tokens = total - epoch.tokens, offsets_of(slices.tokens).tolist()
        calls, first = Calls(slices, epoch, halves_anchors), 0
        while first < len(calls):
            size = min(largest, (left - tokens[first]) / (2 * settings.workers))
            stop = bisect.bisect_left(tokens, tokens[first] + size, first + 1, len(calls))
            yield Job(trainer, epoch, *calls.for_job(range(first, stop)))
            first = stop
