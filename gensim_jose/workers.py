"""An epoch, on gensim's job queue and worker loop."""

from __future__ import annotations

import contextlib
import math
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gensim_jose import weights
from gensim_jose.batch import PIECE_TOKENS, Batch, Indices, cut_points
from gensim_jose.feed import Feed
from gensim_jose.jose_inner import Kernel
from gensim_jose.parallel import map_ahead, release_free_memory

_FINISH_TOKENS = 1 << 17
# On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
_WAIT_SECONDS = 0.1


@dataclass
class Epoch:
    """One pass over a corpus: its learning rates, its random numbers and its tallies."""

    number: int
    first_alpha: float
    last_alpha: float
    random: np.random.Generator
    total_examples: int | None
    total_words: int | None
    on_progress: Callable[[int, int], None]
    documents: int = 0
    tokens: int = 0
    # (tokens kept, loss, pairs) of each finished job
    results: list[tuple[int, float, int]] = field(default_factory=list)

    @property
    def alpha(self) -> float:
        if self.total_words:
            done = self.tokens / self.total_words
        else:
            done = self.documents / (self.total_examples or 1)
        return self.first_alpha + (self.last_alpha - self.first_alpha) * min(done, 1)

    def advance(self, documents: int, tokens: int) -> tuple[float, float, int]:
        """Count a job in. Returns its first and last learning rates, and its seed."""
        first = self.alpha
        self.documents += documents
        self.tokens += tokens
        self.on_progress(documents, tokens)
        return first, self.alpha, int(self.random.bit_generator.random_raw())

    def totals(self) -> tuple[int, float, int]:
        kept, losses, pairs = zip((0, 0.0, 0), *self.results, strict=True)
        return sum(kept), math.fsum(losses), sum(pairs)


class Slice(NamedTuple):
    batch: Batch
    order: Indices
    documents: int
    tokens: int


def slices(
    batches: Iterable[Batch], size: int, random: np.random.Generator | None = None
) -> Iterator[Slice]:
    for batch in batches:
        order = np.arange(len(batch), dtype=np.int64)
        if random:
            random.shuffle(order)
        lengths = batch.lengths[order]
        starts = np.union1d([0], cut_points(lengths[:-1], size))
        tokens = np.add.reduceat(lengths, starts).tolist()
        documents = np.add.reduceat(lengths < PIECE_TOKENS, starts, dtype=np.int64).tolist()
        for index, part in enumerate(np.split(order, starts[1:])):
            yield Slice(batch, part, documents[index], tokens[index])


@dataclass
class Job:
    """What gensim's worker loop hands to ``_do_train_job``."""

    kernel: Kernel
    work: Slice
    schedule: tuple[float, float, int]
    epoch: Epoch
    errors: list[BaseException]

    def __len__(self) -> int:
        return self.work.documents

    def run(self) -> tuple[int, int]:
        """Return the tokens trained on, and read. An error must not end the worker's loop."""
        if self.kernel.stopped:
            return 0, 0
        try:
            result = self.kernel.train(self.work.batch, self.work.order, *self.schedule)
        except BaseException as error:
            self.errors.append(error)
            self.kernel.stop()
            return 0, 0
        self.epoch.results.append(result)
        return result[0], self.work.tokens


def _put(job_queue: queue.Queue[Any], item: Any) -> None:
    while True:
        with contextlib.suppress(queue.Full):
            return job_queue.put(item, timeout=_WAIT_SECONDS)


class Trainer:
    """Trains epochs with ``model.workers`` threads."""

    def __init__(
        self, model: Any, feed: Feed, queue_factor: int = 2, report_delay: float = 1
    ) -> None:
        self._model, self._feed = model, feed
        self._queue_factor, self._report_delay = queue_factor, report_delay

    def _kernel(self) -> Kernel:
        arrays = weights.training_weights(self._model)
        release_free_memory()
        return Kernel(weights.rule_of(self._model), arrays, True)

    def train(self, epoch: Epoch) -> None:
        model, kernel = self._model, self._kernel()
        errors: list[BaseException] = []
        random = epoch.random if model.shuffle else None
        try:
            with contextlib.closing(self._feed.batches(random)) as batches:
                jobs = (
                    Job(kernel, work, epoch.advance(work.documents, work.tokens), epoch, errors)
                    for work in slices(batches, model.batch_words, random)
                )
                self._run(jobs, kernel, epoch)
        finally:
            weights.settle(model)
        if errors:
            raise errors[0]

    def _run(self, jobs: Iterable[Job], kernel: Kernel, epoch: Epoch) -> None:
        """Feed the queue from this thread, so the corpus's errors and Ctrl-C reach the caller."""
        model, count = self._model, self._model.workers
        job_queue: queue.Queue[Any] = queue.Queue(self._queue_factor * count)
        reports: queue.Queue[Any] = queue.Queue()
        totals = epoch.total_examples, epoch.total_words
        reporter = threading.Thread(
            target=model._log_epoch_progress,
            args=(reports, job_queue, epoch.number, *totals, self._report_delay, False),
            daemon=True,
        )
        workers = [
            threading.Thread(target=model._worker_loop, args=(job_queue, reports), daemon=True)
            for _ in range(count)
        ]
        try:
            for thread in (reporter, *workers):
                thread.start()
            for job in jobs:
                if kernel.stopped:
                    break
                _put(job_queue, (job, job.schedule[0]))
            for _ in workers:
                _put(job_queue, None)
            for thread in (*workers, reporter):
                while thread.is_alive():
                    thread.join(_WAIT_SECONDS)
        except BaseException:
            kernel.stop()
            for thread in workers:
                while thread.is_alive():
                    with contextlib.suppress(queue.Full):
                        job_queue.put_nowait(None)
                    thread.join(0.001)
            while reporter.is_alive():
                reports.put(None)
                reporter.join(0.001)
            raise

    def finish(self) -> None:
        """Blend every document with the pooled vector of its words."""
        kernel = self._kernel()
        try:
            with contextlib.closing(self._feed.batches(None)) as batches:
                parts = slices(batches, _FINISH_TOKENS)
                for _ in map_ahead(
                    lambda work: kernel.finish(work.batch, work.order), parts, self._model.workers
                ):
                    pass
        finally:
            weights.settle(self._model)
