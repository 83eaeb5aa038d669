"""Repeatable training on several threads: an epoch as rounds, with one job for each worker.

Workers train private copies of the rows that they use, and merge them at the end of a round.
Nothing then depends on which thread is faster, so a seed gives the same model in every run.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Batch
from gensim_jose.core.parallel import WAIT_SECONDS
from gensim_jose.plugin.kernel.jose_inner import Kernel, RowCopies
from gensim_jose.plugin.model.settings import TrainingSettings
from gensim_jose.plugin.training.jobs import MIN_JOBS, Calls, Job, Result, Trainer
from gensim_jose.plugin.training.schedule import Epoch
from gensim_jose.plugin.training.slices import Slices

# In one round, each worker misses at most this many tokens that the others train on.
MISSED_IN_A_ROUND = 280_000
# Every round merges so many of the commonest words, which change fastest. Merging is slow, so the
# rest wait until each worker has missed about so many tokens that the others trained on.
COMMON_WORDS = 2000
MAX_MISSED_TOKENS = 1_250_000
_ALL_WORDS = 1 << 31


class _Countdown:
    """Lets threads wait until some number of them have arrived."""

    def __init__(self, count: int) -> None:
        self._count, self._condition = count, threading.Condition()

    def arrive(self) -> None:
        with self._condition:
            self._count -= 1
            if not self._count:
                self._condition.notify_all()

    def wait(self, kernel: Kernel) -> bool:
        """Return False if the kernel was stopped first."""
        with self._condition:
            while self._count and not kernel.stopped:
                self._condition.wait(WAIT_SECONDS)
            return not self._count


class _Round:
    def __init__(
        self,
        earlier: _Round | None,
        copies: list[RowCopies],
        is_repeated: NDArray[np.uint8] | None,
        merges_all: bool,
    ) -> None:
        self.copies, self.is_repeated = copies, is_repeated
        self.words_to_merge = _ALL_WORDS if merges_all else COMMON_WORDS
        self.words_merged_before: int = earlier.words_to_merge if earlier else _ALL_WORDS
        self.trained, self.merged = _Countdown(len(copies)), _Countdown(len(copies))
        self.may_start: _Countdown = earlier.merged if earlier else _Countdown(0)


@dataclass
class _RoundJob(Job):
    round: _Round
    worker: int

    @property
    def allows_pause(self) -> bool:
        return self.round.words_to_merge == _ALL_WORDS and self.worker == len(self.round.copies) - 1

    def train(self, copies: RowCopies | None = None) -> list[Result]:
        kernel, this, copies = self.trainer.kernel, self.round, self.round.copies[self.worker]
        if not this.may_start.wait(kernel):
            return []
        copies.begin_round(this.is_repeated, this.words_merged_before)
        results = super().train(copies)
        this.trained.arrive()
        if this.trained.wait(kernel):
            copies.merge(this.copies, this.words_to_merge)
            this.merged.arrive()
        return results


def _repeated_documents(batch: Batch, count: int) -> NDArray[np.uint8] | None:
    """Mark the rows that several pieces train, and so perhaps several workers at once."""
    is_repeated, tags = np.zeros(count, np.uint8), np.sort(batch.tags, kind="stable")
    repeated = tags[1:][tags[1:] == tags[:-1]]
    is_repeated[repeated] = 1
    return is_repeated if len(repeated) else None


def _call_sizes(batch: Batch, workers: int, job_tokens: int, call_tokens: int) -> tuple[int, int]:
    """Return the tokens in a call and the calls in a job that give all workers equal jobs."""
    total = len(batch.tokens) + len(batch)  # as ``Slices`` counts
    jobs = workers * math.ceil(total / (workers * max(job_tokens, call_tokens)))
    calls = math.ceil(total / (jobs * call_tokens))
    return math.ceil(total / (jobs * calls)), calls


def jobs_of(
    batches: Iterable[Batch],
    trainer: Trainer,
    epoch: Epoch,
    settings: TrainingSettings,
    parts: int,
    halves_anchors: bool,
) -> Iterator[Job]:
    """Yield an epoch's jobs. A caller that will pause it gives the number of its `parts`."""
    # A small corpus is not worth sharing among many workers.
    workers = min(
        math.ceil((epoch.total_words or 0) / settings.batch_words) or settings.workers,
        settings.workers,
    )
    trainer.copies += [RowCopies(trainer.kernel) for _ in range(workers - len(trainer.copies))]
    longest = MISSED_IN_A_ROUND * workers // max(workers - 1, 1)
    round_tokens = min((epoch.total_words or 0) // (MIN_JOBS * parts) or longest, longest)
    copies, this, missed = trainer.copies[:workers], None, 0.0
    for batch in batches:
        size, count = _call_sizes(batch, workers, round_tokens // workers, settings.batch_words)
        slices = Slices.of(batch, size, epoch.random if settings.shuffle else None)
        calls = Calls(slices, epoch, halves_anchors)
        is_repeated = _repeated_documents(batch, trainer.document_count)
        for first in range(0, len(calls), workers * count):
            numbers = range(first, min(first + workers * count, len(calls)))
            missed += slices.tokens[first : numbers.stop].sum() * (1 - 1 / workers)
            if merges_all := missed >= MAX_MISSED_TOKENS or parts > 1:
                missed = 0
            this = _Round(this, copies, is_repeated, merges_all)
            for worker in range(workers):
                # Interleaved, so that all workers follow the same fall of the learning rate.
                yield _RoundJob(
                    trainer, epoch, *calls.for_job(numbers[worker::workers]), this, worker
                )
    if this and this.words_to_merge != _ALL_WORDS:
        this = _Round(this, copies, None, merges_all=True)
        for worker in range(workers):
            yield _RoundJob(trainer, epoch, epoch.last_alpha, [], 0, 0, this, worker)
