"""The CPU back end: the compiled kernel, on gensim's job queue and worker loop."""

from __future__ import annotations

import contextlib
import itertools
import queue
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent import futures
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Batch, Floats, Indices, offsets_of
from gensim_jose.core.parallel import WAIT_SECONDS, Pool, release_free_memory, row_ranges
from gensim_jose.core.rule import Weights
from gensim_jose.plugin.inference import Inferrer
from gensim_jose.plugin.kernel.jose_inner import Kernel
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.concentration import Sums
from gensim_jose.plugin.model.settings import TrainingSettings
from gensim_jose.plugin.training import rounds
from gensim_jose.plugin.training.feed import Passes
from gensim_jose.plugin.training.jobs import Job, Trainer, jobs_of
from gensim_jose.plugin.training.schedule import Epoch
from gensim_jose.plugin.training.scope import Scope
from gensim_jose.plugin.training.slices import Slices

Result = TypeVar("Result")
_Slice = tuple[Batch, Indices]  # a batch, and some of its pieces

# The least and the most tokens in a slice of a pass after the epochs.
_FINISH_TOKENS = 1 << 17, 1 << 19
# A row that one call uses so often repays a copy.
USES_OF_OWN_ROW = 20
# After this many epochs most pairs of words have met, and half of the anchors teach nearly as much.
EPOCHS_WITH_ALL_ANCHORS = 3


class Threading(NamedTuple):
    """gensim's threads, whose methods a subclass of its models may override."""

    worker_loop: Callable[[queue.Queue[Any], queue.Queue[Any]], None]
    log_epoch_progress: Callable[..., Any]
    queue_factor: int = 2
    report_delay: float = 1

    @classmethod
    def silent(cls, model: BaseModel) -> Threading:
        return cls(model._worker_loop, lambda *_: None)  # noqa: SLF001 - gensim's hook


def _put(job_queue: queue.Queue[Any], item: Any, workers: list[Future[None]]) -> None:
    while True:
        with contextlib.suppress(queue.Full):
            return job_queue.put(item, timeout=WAIT_SECONDS)
        for worker in filter(Future.done, workers):
            worker.result()  # a subclass's job may have raised


def _wait_for(threads: list[Future[Any]]) -> None:
    """Raise as soon as any has failed, since the others may be waiting for its job."""
    while threads:
        done, waiting = futures.wait(threads, WAIT_SECONDS, futures.FIRST_EXCEPTION)
        for each in done:
            each.result()
        threads = list(waiting)


class CpuBackend:
    """`pool` has the workers' threads. Close both when the run ends."""

    def __init__(
        self,
        model: BaseModel,
        feed: Passes,
        threads: Threading,
        pool: Pool,
        scope: Scope | None = None,
    ) -> None:
        self._scope = scope or Scope(np.empty(0, np.int64))
        self._model, self._embedding = model, model.embedding
        self._feed, self._threads = feed, threads
        self._pool, self._reporting = pool, Pool(1)
        self.map_parts = pool.map
        self._sample: list[_Slice] | None = None  # kept from one sampled round to the next
        self._trainer: Trainer | None = None
        self._tables: object = None  # those that the trainer was made from

    def close(self) -> None:
        self._reporting.close()

    def _weights(self, settings: TrainingSettings) -> Weights:
        release_free_memory()
        dv, rates, self._pool.size = self._model.dv, self._scope.word_rates, settings.workers
        return self._embedding.training_weights(settings, dv, self._feed.span, rates)

    def _pooling_kernel(self, settings: TrainingSettings) -> Kernel:
        return Kernel(settings.rule(), self._embedding.from_table(self._weights(settings)), True)

    def _common_rows(self, settings: TrainingSettings) -> int:
        """Count the leading words that are so common that each thread should have its own copy."""
        if settings.workers == 1 or settings.repeatable:
            return 0
        counts, keep = self._embedding.word_counts(), self._embedding.current_tables(settings).keep
        uses = counts * keep * (min(settings.batch_words / counts.sum(), 1) / 2**32)
        return int(np.argmin(np.append(uses >= USES_OF_OWN_ROW, False)))

    def jobs(
        self, epoch: Epoch, settings: TrainingSettings, parts: int = 1
    ) -> Generator[Job, None, None]:
        # Whatever changes the arrays or the settings between epochs makes new tables too.
        if not self._trainer or self._tables is not self._embedding.tables:
            self._trainer = None
            weights = self._weights(settings)
            kernel = Kernel(settings.rule(), weights, True, self._common_rows(settings))
            self._trainer = Trainer(kernel, len(weights.documents))
            self._tables = self._embedding.current_tables(settings)
        random = epoch.random if settings.shuffle else None
        # An update's new words have little text, and so need every anchor.
        is_whole = self._scope.word_rates is None or self._scope.pools_later
        halves_anchors = is_whole and settings.refine and epoch.number >= EPOCHS_WITH_ALL_ANCHORS
        cut = rounds.jobs_of if settings.repeatable and settings.workers > 1 else jobs_of
        with contextlib.closing(self._feed.batches(random)) as batches:
            yield from cut(batches, self._trainer, epoch, settings, parts, halves_anchors)

    def train(self, epoch: Epoch, settings: TrainingSettings) -> None:
        with contextlib.closing(self.jobs(epoch, settings)) as jobs:
            self.run(jobs, epoch, settings.workers)

    def run(self, jobs: Iterable[Job], epoch: Epoch, count: int) -> None:
        """Feed the queue from this thread, so the corpus's errors and Ctrl-C reach the caller."""
        threads, self._pool.size = self._threads, count
        job_queue: queue.Queue[Any] = queue.Queue(threads.queue_factor * count)
        reports: queue.Queue[Any] = queue.Queue()
        progress = epoch.number, epoch.total_examples, epoch.total_words, threads.report_delay
        workers: list[Future[Any]] = []
        try:
            reporter = self._reporting.submit(
                threads.log_epoch_progress, reports, job_queue, *progress, False
            )
            for _ in range(count):
                workers.append(self._pool.submit(threads.worker_loop, job_queue, reports))
            for job in jobs:
                if job.trainer.errors:
                    break
                _put(job_queue, (job, job.alpha), workers)
                epoch.on_progress(job.documents, job.tokens)
            for _ in workers:
                _put(job_queue, None, workers)
            _wait_for([*workers, reporter])
            if self._trainer and self._trainer.errors:
                raise self._trainer.errors.pop()
        except BaseException:
            if self._trainer:
                self._trainer.kernel.stop()
            self._trainer, job_queue.maxsize = None, 0
            for each in (job_queue, reports) * count:  # these end the loops
                each.put(None)
            self._pool.close()
            raise

    def _slices(self) -> Generator[_Slice, None, None]:
        size = (self._model.corpus_total_words or 0) // (8 * self._pool.size)
        with contextlib.closing(self._feed.batches(None)) as batches:
            for batch in batches:
                slices = Slices.of(batch, int(np.clip(size, *_FINISH_TOKENS)))
                yield from ((batch, slices.pieces(n)) for n in range(len(slices.tokens)))

    def _map(
        self, function: Callable[[int, Batch, Indices], Result], slices: Iterable[_Slice] | None
    ) -> list[Result]:
        """Call `function` with each slice's number, batch and pieces; by default, the corpus's."""
        with contextlib.closing(self._slices()) as whole, self._stopping_on_error():
            work = enumerate(whole if slices is None else slices)
            return list(self._pool.map(lambda item: function(item[0], *item[1]), work))

    @contextlib.contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._pool.close()  # no thread may write once the error has reached the caller
            raise

    def _draw_sample(self, stride: int) -> list[_Slice]:
        """Keep one piece in `stride`: at random, since a corpus may alternate between two kinds."""

        def of_slice(number: int, batch: Batch, pieces: Indices) -> _Slice:
            chosen = pieces[np.random.default_rng(number).integers(stride, size=len(pieces)) == 0]
            return batch.take(chosen), np.arange(len(chosen), dtype=np.int64)

        return self._map(of_slice, None)

    def gather(
        self,
        settings: TrainingSettings,
        pooled_weight: float,
        keep: NDArray[np.uint32],
        stride: int,
    ) -> Sums:
        self._feed.expect_quick_passes()
        self._trainer = None  # the workers' copies would take memory
        self._sample = (self._sample or self._draw_sample(stride)) if stride > 1 else None
        kernel, width = self._pooling_kernel(settings), self._embedding.vector_size + 1
        by_word = np.empty((len(keep), width), np.float32)
        list(self.map_parts(lambda rows: by_word[rows].fill(0), row_ranges(len(keep))))

        is_exact = settings.repeatable and settings.workers > 1

        def gather_slice(number: int, batch: Batch, pieces: Indices) -> NDArray[np.float64]:
            seed = settings.seed << 32 | number
            return kernel.gather(batch, pieces, pooled_weight, keep, by_word, seed, is_exact)

        totals = self._map(gather_slice, self._sample)
        return Sums(by_word, sum(totals, np.zeros(width)))

    def finish(self, settings: TrainingSettings) -> None:
        kernel = self._pooling_kernel(settings)
        is_begun = np.zeros(len(self._model.dv.vectors[self._feed.span]), bool)

        def divided(batch: Batch, pieces: Indices) -> tuple[Batch, Indices, Indices]:
            """Set apart the pieces of rows that an earlier slice adds to. They wait for it."""
            bounds = batch.tag_offsets[pieces[0] : pieces[-1] + 2]
            rows = batch.tags[bounds[0] : bounds[-1]]
            must_wait = np.diff(offsets_of(is_begun[rows])[bounds - bounds[0]]) > 0
            is_begun[rows] = True
            return batch, pieces[~must_wait], pieces[must_wait]

        def finish_first(parts: tuple[Batch, Indices, Indices]) -> _Slice:
            batch, first, waiting = parts
            kernel.finish(batch, first)
            return batch, waiting

        with contextlib.closing(self._slices()) as slices, self._stopping_on_error():
            for batch, waiting in self._pool.map(finish_first, itertools.starmap(divided, slices)):
                if len(waiting):
                    kernel.finish(batch, waiting)

    def infer(self, settings: TrainingSettings) -> None:
        inferrer, weights = Inferrer(self._model), self._weights(settings)
        is_begun = np.zeros(len(weights.documents), bool)

        def infer_slice(_: int, batch: Batch, pieces: Indices) -> tuple[Indices, Floats]:
            its = batch.take(pieces)
            vectors = inferrer.of_batch(its) * its.lengths[:, None].astype(np.float32)
            return its.tags, np.repeat(vectors, its.tag_counts, axis=0)

        for rows, vectors in self._map(infer_slice, None):
            is_used = vectors.any(axis=1) & (weights.document_rates[rows] != 0)
            rows, vectors = rows[is_used], vectors[is_used]
            weights.documents[rows[~is_begun[rows]]], is_begun[rows] = 0, True
            np.add.at(weights.documents, rows, vectors)

    def sync(self, settings: TrainingSettings, refreshes_centre: bool = True) -> None:
        self._feed.clear_wordless_rows()
        self._embedding.normalise(self._model.dv, self._feed.span, self.map_parts)
        if not self._scope.keeps_table:
            self._embedding.remake_table()
        if refreshes_centre:
            self._embedding.note_new_vectors(settings, self.map_parts)
