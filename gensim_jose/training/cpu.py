"""The CPU back end: the compiled kernel, on gensim's job queue and worker loop."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import PIECE_TOKENS, Batch, Indices, cut_points
from gensim_jose.core.parallel import WAIT_SECONDS, map_ahead, release_free_memory
from gensim_jose.jose_inner import Kernel
from gensim_jose.model.base import BaseModel
from gensim_jose.model.concentration import Sums
from gensim_jose.model.settings import TrainingSettings
from gensim_jose.training.feed import AnyFeed
from gensim_jose.training.growth import Scope
from gensim_jose.training.schedule import Epoch

Result = TypeVar("Result")

_JOB_TOKENS = 100_000
_FINISH_TOKENS = 1 << 17


class Threading(NamedTuple):
    """gensim's threads, whose methods a subclass of its models may override."""

    worker_loop: Callable[[queue.Queue[Any], queue.Queue[Any]], None]
    log_epoch_progress: Callable[..., object]
    queue_factor: int = 2
    report_delay: float = 1

    @classmethod
    def silent(cls, model: BaseModel) -> Threading:
        return cls(model._worker_loop, lambda *_: None)  # noqa: SLF001 - gensim's hook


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


class Call(NamedTuple):
    """One call of the kernel."""

    work: Slice
    schedule: tuple[float, float, int]  # the first and last alpha, and a seed


@dataclass
class Job:
    """What gensim's worker loop hands to ``_do_train_job``."""

    kernel: Kernel
    calls: list[Call]
    epoch: Epoch
    errors: list[BaseException]

    def __len__(self) -> int:
        return sum(part.documents for part, _ in self.calls)

    def run(self) -> tuple[int, int]:
        """Return the tokens trained on, and read. An error must not end the worker's loop."""
        kept = read = 0
        try:
            for part, schedule in self.calls:
                if self.kernel.stopped:
                    break
                result = self.kernel.train(part.batch, part.order, *schedule)
                self.epoch.results.append(result)
                kept, read = kept + result[0], read + part.tokens
        except BaseException as error:
            self.errors.append(error)
            self.kernel.stop()
        return kept, read


def _jobs(
    kernel: Kernel,
    work: Iterable[Slice],
    epoch: Epoch,
    settings: TrainingSettings,
    errors: list[BaseException],
) -> Iterator[Job]:
    """Each job wakes two more threads, which need the GIL. So jobs are large until near the end."""
    job, tokens = Job(kernel, [], epoch, errors), 0
    for part in work:
        job.calls.append(Call(part, epoch.advance(part.documents, part.tokens)))
        tokens += part.tokens
        left = (epoch.total_words or 0) - epoch.tokens
        if tokens >= min(_JOB_TOKENS, left / (8 * settings.workers)):
            yield job
            job, tokens = Job(kernel, [], epoch, errors), 0
    if job.calls:
        yield job


def _put(job_queue: queue.Queue[Any], item: Any) -> None:
    while True:
        with contextlib.suppress(queue.Full):
            return job_queue.put(item, timeout=WAIT_SECONDS)


class _Thread(threading.Thread):
    """Ctrl-C during ``join`` can mark a running thread as stopped, so wait on an event."""

    def __init__(self, target: Callable[..., object], args: tuple[object, ...]) -> None:
        super().__init__(target=target, args=args, daemon=True)
        self._has_returned = threading.Event()

    def run(self) -> None:
        try:
            super().run()
        finally:
            self._has_returned.set()

    def wait(self) -> None:
        while not self._has_returned.wait(WAIT_SECONDS):
            pass
        self.join()


class CpuBackend:
    def __init__(
        self, model: BaseModel, feed: AnyFeed, threads: Threading, scope: Scope | None = None
    ) -> None:
        self._scope = scope or Scope(np.empty(0, np.int64))
        self._model, self._embedding = model, model.embedding
        self._feed, self._threads = feed, threads

    def _kernel(self, settings: TrainingSettings) -> Kernel:
        scope, dv = self._scope, self._model.dv
        arrays = self._embedding.training_weights(settings, dv, self._feed.span, scope.word_rates)
        release_free_memory()
        return Kernel(settings.rule(), arrays, True)

    def work_of(self, epoch: Epoch, settings: TrainingSettings) -> Generator[Slice, None, None]:
        random = epoch.random if settings.shuffle else None
        with contextlib.closing(self._feed.batches(random)) as batches:
            yield from slices(batches, settings.batch_words, random)

    def train(self, epoch: Epoch, settings: TrainingSettings) -> None:
        with contextlib.closing(self.work_of(epoch, settings)) as work:
            self.train_on(work, epoch, settings)

    def train_on(self, work: Iterable[Slice], epoch: Epoch, settings: TrainingSettings) -> None:
        """Train on some or all of an epoch's work."""
        kernel = self._kernel(settings)
        errors: list[BaseException] = []
        self._run(_jobs(kernel, work, epoch, settings, errors), kernel, epoch, settings.workers)
        if errors:
            raise errors[0]

    def _run(self, jobs: Iterable[Job], kernel: Kernel, epoch: Epoch, count: int) -> None:
        """Feed the queue from this thread, so the corpus's errors and Ctrl-C reach the caller."""
        threads = self._threads
        job_queue: queue.Queue[Any] = queue.Queue(threads.queue_factor * count)
        reports: queue.Queue[Any] = queue.Queue()
        totals = epoch.total_examples, epoch.total_words
        reporter = _Thread(
            threads.log_epoch_progress,
            (reports, job_queue, epoch.number, *totals, threads.report_delay, False),
        )
        workers = [_Thread(threads.worker_loop, (job_queue, reports)) for _ in range(count)]
        try:
            for thread in (reporter, *workers):
                thread.start()
            for job in jobs:
                if kernel.stopped:
                    break
                _put(job_queue, (job, job.calls[0].schedule[0]))
            for _ in workers:
                _put(job_queue, None)
            for thread in (*workers, reporter):
                thread.wait()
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

    def _over_corpus(
        self, function: Callable[[int, Slice], Result], workers: int
    ) -> Iterator[Result]:
        """Call `function` with each slice of the corpus, and its number."""
        with contextlib.closing(self._feed.batches(None)) as batches:
            work = enumerate(slices(batches, _FINISH_TOKENS))
            yield from map_ahead(lambda numbered: function(*numbered), work, workers)

    def gather(
        self, settings: TrainingSettings, pooled_weight: float, keep: NDArray[np.uint32]
    ) -> Sums:
        self._feed.expect_quick_passes()
        kernel, width = self._kernel(settings), self._embedding.vector_size + 1
        # The threads share it without locks, as they do the words.
        by_word = np.zeros((len(keep), width), np.float32)

        def gather_slice(number: int, part: Slice) -> NDArray[np.float64]:
            seed = settings.seed << 32 | number
            return kernel.gather(part.batch, part.order, pooled_weight, keep, by_word, seed)

        return Sums(
            by_word, sum(self._over_corpus(gather_slice, settings.workers), np.zeros(width))
        )

    def finish(self, settings: TrainingSettings) -> None:
        kernel = self._kernel(settings)
        for _ in self._over_corpus(
            lambda _, part: kernel.finish(part.batch, part.order), settings.workers
        ):
            pass

    def sync(self, settings: TrainingSettings) -> None:
        self._feed.clear_wordless_rows()
        self._embedding.normalise(settings, self._model.dv, self._feed.span)
