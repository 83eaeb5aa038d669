"""Repeatable training on several threads.

An epoch is divided into rounds, and each round has one job for each worker. Workers train private
copies of the rows that they use, and merge the copies at the end of the round. The result does not
depend on the timing of the threads, so a seed gives the same model every time.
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
from gensim_jose.plugin.training.jobs import MIN_JOBS_PER_PART, Calls, Job, Result, Trainer
from gensim_jose.plugin.training.schedule import Epoch
from gensim_jose.plugin.training.slices import Slices

# A worker does not see what the other workers learn until the next merge. Rounds are sized so that
# the other workers together train about this many tokens at most, unless one kernel call for each
# worker is already more.
MAX_MISSED_TOKENS_PER_ROUND = 280_000
# The most frequent words change fastest, so this many are merged after every round. Merging is
# slow, so the other words are merged only once each worker has missed about MAX_MISSED_TOKENS of
# the other workers' tokens, and at the end of the epoch.
COMMON_WORDS = 2000
MAX_MISSED_TOKENS = 1_250_000
_ALL_WORDS = 1 << 31


class _Countdown:
    """A countdown latch: ``wait`` blocks until ``arrive`` has been called `count` times."""

    def __init__(self, count: int) -> None:
        self._count, self._condition = count, threading.Condition()

    def arrive(self) -> None:
        with self._condition:
            self._count -= 1
            if not self._count:
                self._condition.notify_all()

    def wait(self, kernel: Kernel) -> bool:
        """Wait for the count to reach 0. Return False if the kernel is stopped before that."""
        with self._condition:
            while self._count and not kernel.stopped:
                self._condition.wait(WAIT_SECONDS)
            return not self._count


class _Round:
    """The state that the jobs of one round share.

    `is_repeated` is the result of ``_repeated_documents``. If `merges_all` is false, the round
    merges only the first ``COMMON_WORDS`` words.
    """

    def __init__(
        self,
        previous: _Round | None,
        copies: list[RowCopies],
        is_repeated: NDArray[np.uint8] | None,
        merges_all: bool,
    ) -> None:
        self.copies, self.is_repeated = copies, is_repeated
        self.words_to_merge = _ALL_WORDS if merges_all else COMMON_WORDS
        self.words_merged_before: int = previous.words_to_merge if previous else _ALL_WORDS
        self.trained, self.merged = _Countdown(len(copies)), _Countdown(len(copies))
        self.may_start: _Countdown = previous.merged if previous else _Countdown(0)


@dataclass
class _RoundJob(Job):
    """One worker's share of a round: wait for the previous merge, train, and then merge."""

    round: _Round
    worker: int

    @property
    def allows_pause(self) -> bool:
        return self.round.words_to_merge == _ALL_WORDS and self.worker == len(self.round.copies) - 1

    def train(self, copies: RowCopies | None = None) -> list[Result]:
        kernel, current = self.trainer.kernel, self.round
        copies = current.copies[self.worker]
        if not current.may_start.wait(kernel):
            return []
        copies.begin_round(current.is_repeated, current.words_merged_before)
        results = super().train(copies)
        current.trained.arrive()
        if current.trained.wait(kernel):
            copies.merge(current.copies, current.words_to_merge)
            current.merged.arrive()
        return results


def _repeated_documents(batch: Batch, count: int) -> NDArray[np.uint8] | None:
    """Return a mask of the rows that several pieces train, or None if there are no such rows.

    Two workers may train such a row in the same round, so each needs a private copy of it.
    """
    is_repeated, tags = np.zeros(count, np.uint8), np.sort(batch.tags, kind="stable")
    repeated = tags[1:][tags[1:] == tags[:-1]]
    is_repeated[repeated] = 1
    return is_repeated if len(repeated) else None


def _call_sizes(batch: Batch, workers: int, job_tokens: int, call_tokens: int) -> tuple[int, int]:
    """Return (tokens per call, calls per job) that divide a batch evenly among the workers.

    `job_tokens` and `call_tokens` are the preferred sizes of a job and of a call.
    """
    total = len(batch.tokens) + len(batch)  # ``cut_points`` counts one extra token per piece
    jobs = workers * math.ceil(total / (workers * max(job_tokens, call_tokens)))
    calls = math.ceil(total / (jobs * call_tokens))
    return math.ceil(total / (jobs * calls)), calls


def make_epoch_jobs(
    batches: Iterable[Batch],
    trainer: Trainer,
    epoch: Epoch,
    settings: TrainingSettings,
    parts: int,
    halves_anchors: bool,
) -> Iterator[Job]:
    """Yield the jobs of one epoch, round by round. `parts` is as for ``CpuBackend.jobs``."""
    total = epoch.total_words or 0
    # On a small corpus, use no more workers than there are kernel calls.
    workers = min(math.ceil(total / settings.batch_words) or settings.workers, settings.workers)
    trainer.copies += [RowCopies(trainer.kernel) for _ in range(workers - len(trainer.copies))]
    max_round_tokens = MAX_MISSED_TOKENS_PER_ROUND * workers // max(workers - 1, 1)
    round_tokens = min(total // (MIN_JOBS_PER_PART * parts) or max_round_tokens, max_round_tokens)
    copies = trainer.copies[:workers]
    current = None
    missed = 0.0  # tokens that the other workers have trained since all words were last merged
    for batch in batches:
        call_tokens, calls_per_job = _call_sizes(
            batch, workers, round_tokens // workers, settings.batch_words
        )
        slices = Slices.from_batch(batch, call_tokens, epoch.random if settings.shuffle else None)
        calls = Calls(slices, epoch, halves_anchors)
        is_repeated = _repeated_documents(batch, trainer.document_count)
        for first in range(0, len(calls), workers * calls_per_job):
            numbers = range(first, min(first + workers * calls_per_job, len(calls)))
            missed += slices.tokens[first : numbers.stop].sum() * (1 - 1 / workers)
            if merges_all := missed >= MAX_MISSED_TOKENS or parts > 1:
                missed = 0
            current = _Round(current, copies, is_repeated, merges_all)
            for worker in range(workers):
                # Interleave the calls, so that all workers see the same decay of the learning rate.
                yield _RoundJob(
                    trainer, epoch, *calls.for_job(numbers[worker::workers]), current, worker
                )
    # End the epoch with a round that trains nothing and merges all words.
    if current and current.words_to_merge != _ALL_WORDS:
        current = _Round(current, copies, None, merges_all=True)
        for worker in range(workers):
            yield _RoundJob(trainer, epoch, epoch.last_alpha, [], 0, 0, current, worker)
