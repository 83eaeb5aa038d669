"""Jobs for gensim's worker threads, which write to the shared matrices without locks (Hogwild).

``rounds.py`` builds on these classes for repeatable training.
"""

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

# Handing over a job wakes two threads that need the GIL, so jobs are large. They shrink towards the
# end of an epoch, so that the workers finish together.
MAX_JOB_TOKENS = 1_000_000
# Jobs are small enough that each part of an epoch has at least this many for each worker. This
# applies to repeatable runs, and to epochs that are run in several parts.
MIN_JOBS_PER_PART = 8

# The result of ``Kernel.train``: (tokens kept after subsampling, summed loss, pairs scored).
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
    """A kernel, and the state that all of its jobs share."""

    kernel: Kernel
    document_count: int
    errors: list[BaseException] = field(default_factory=list)
    copies: list[RowCopies] = field(default_factory=list)  # one per worker, in a repeatable run


@dataclass
class Job:
    """A list of kernel calls, which gensim's worker loop passes to ``_do_train_job``."""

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
        """Whether the shared matrices are up to date once this job and earlier jobs are done."""
        return True

    def train(self, copies: RowCopies | None = None) -> list[Result]:
        kernel = self.trainer.kernel
        return [kernel.train(*call, copies) for call in self.calls if not kernel.stopped]

    def run(self) -> tuple[int, int]:
        """Train, and return (tokens kept after subsampling, tokens read).

        An exception is stored in ``trainer.errors`` for the main thread to raise, because raising
        it here would end gensim's worker loop.
        """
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
    """The kernel calls for the slices of one batch, each with its learning rates and seed.

    Creating this object advances `epoch` past the slices.
    """

    def __init__(self, slices: Slices, epoch: Epoch, halves_anchors: bool) -> None:
        self.slices, self._halves_anchors = slices, halves_anchors
        alphas, self._seeds = epoch.advance(slices.documents, slices.tokens)
        self._alphas: list[float] = alphas.tolist()

    def __len__(self) -> int:
        return len(self._seeds)

    def for_job(self, numbers: range) -> tuple[float, list[Call], int, int]:
        """Return (learning rate, calls, documents, tokens) for a job of the given slices."""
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
        selected = slice(numbers.start, numbers.stop, numbers.step)
        alpha = alphas[min(numbers.start, len(self))]
        return (
            alpha,
            calls,
            int(slices.documents[selected].sum()),
            int(slices.tokens[selected].sum()),
        )


def make_epoch_jobs(
    batches: Iterable[Batch],
    trainer: Trainer,
    epoch: Epoch,
    settings: TrainingSettings,
    parts: int,
    halves_anchors: bool,
) -> Iterator[Job]:
    """Yield the jobs of one epoch. `parts` is as for ``CpuBackend.jobs``."""
    total, max_tokens = epoch.total_words or 0, MAX_JOB_TOKENS
    if parts > 1:
        max_tokens = min(total // (MIN_JOBS_PER_PART * parts * settings.workers), max_tokens)
    for batch in batches:
        slices = Slices.from_batch(
            batch, settings.batch_words, epoch.random if settings.shuffle else None
        )
        remaining, offsets = total - epoch.tokens, offsets_of(slices.tokens).tolist()
        calls, first = Calls(slices, epoch, halves_anchors), 0
        while first < len(calls):
            job_tokens = min(max_tokens, (remaining - offsets[first]) / (2 * settings.workers))
            stop = bisect.bisect_left(offsets, offsets[first] + job_tokens, first + 1, len(calls))
            yield Job(trainer, epoch, *calls.for_job(range(first, stop)))
            first = stop
