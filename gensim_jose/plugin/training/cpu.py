"""Runs the compiled kernel on threads, for the training epochs and for the final pooling.

Epochs go through gensim's job queue and worker loop, so that a subclass can override gensim's
hooks. The passes of the final pooling use the thread pool directly.
"""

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
from gensim_jose.plugin.training.feed import BatchSource
from gensim_jose.plugin.training.jobs import Job, Trainer, make_epoch_jobs
from gensim_jose.plugin.training.schedule import Epoch
from gensim_jose.plugin.training.scope import RunScope
from gensim_jose.plugin.training.slices import Slices

Result = TypeVar("Result")
_Slice = tuple[Batch, Indices]  # a batch, and the indices of some of its pieces

# The minimum and maximum number of tokens in a slice, in the passes of the final pooling.
_POOLING_SLICE_TOKENS = 1 << 17, 1 << 19
# A kernel call makes a private copy of a word's rows if it expects to use them this often.
MIN_USES_FOR_PRIVATE_COPY = 20
# After this many epochs, most word pairs have been seen, and a step with half of the anchors learns
# nearly as much as a step with all. An anchor is a context vector plus its document's vector.
EPOCHS_WITH_ALL_ANCHORS = 3


class Threading(NamedTuple):
    """The model's gensim methods that the threads run, and the settings of the job queue.

    A subclass of the model may override these methods.
    """

    worker_loop: Callable[[queue.Queue[Any], queue.Queue[Any]], None]
    log_epoch_progress: Callable[..., Any]
    queue_factor: int = 2
    report_delay: float = 1

    @classmethod
    def silent(cls, model: BaseModel) -> Threading:
        """Use the model's worker loop, but do not log progress."""
        return cls(model._worker_loop, lambda *_: None)  # noqa: SLF001 - gensim's hook


def _enqueue(job_queue: queue.Queue[Any], item: Any, workers: list[Future[None]]) -> None:
    """Put an item on the queue. While the queue is full, raise the error of any failed worker."""
    while True:
        with contextlib.suppress(queue.Full):
            return job_queue.put(item, timeout=WAIT_SECONDS)
        for worker in filter(Future.done, workers):
            worker.result()  # a subclass's ``_do_train_job`` may have raised an exception


def _wait_for_threads(threads: list[Future[Any]]) -> None:
    """Wait for all threads, but raise as soon as one fails: the others may be waiting for it."""
    while threads:
        done, waiting = futures.wait(threads, WAIT_SECONDS, futures.FIRST_EXCEPTION)
        for thread in done:
            thread.result()
        threads = list(waiting)


class CpuBackend:
    """Runs the kernel over the corpus of one feed, for one model.

    The workers run on the threads of `pool`. The caller must close both this object and the pool.
    Most methods take the settings as an argument, because a callback may change them between calls.
    """

    def __init__(
        self,
        model: BaseModel,
        feed: BatchSource,
        threads: Threading,
        pool: Pool,
        scope: RunScope | None = None,
    ) -> None:
        self._scope = scope or RunScope(np.empty(0, np.int64))
        self._model, self._embedding = model, model.embedding
        self._feed, self._threads = feed, threads
        self._thread_pool, self._reporter_pool = pool, Pool(1)
        self.map_parts = pool.map  # for callers that process parts of a matrix in parallel
        self._sample: list[_Slice] | None = None  # reused by all sampled pooling rounds
        self._trainer: Trainer | None = None
        self._lookup_tables: object = None  # those from which `_trainer` was built

    def close(self) -> None:
        self._reporter_pool.close()

    def _prepare_weights(self, settings: TrainingSettings) -> Weights:
        """Return the arrays for a new kernel, and resize the pool to the current settings."""
        release_free_memory()
        self._thread_pool.size = settings.workers
        return self._embedding.training_weights(
            settings, self._model.dv, self._feed.span, self._scope.word_rates
        )

    def _pooling_kernel(self, settings: TrainingSettings) -> Kernel:
        """Return a kernel that reads the pooling table, or the live words if there is none."""
        weights = self._embedding.from_table(self._prepare_weights(settings))
        return Kernel(settings.rule(), weights, trainable=True)

    def _count_private_rows(self, settings: TrainingSettings) -> int:
        """Count the words at the start of the vocabulary that each call should copy privately."""
        if settings.workers == 1 or settings.repeatable:
            return 0
        counts, keep = (
            self._embedding.word_counts(),
            self._embedding.current_lookup_tables(settings).keep,
        )
        # The expected number of each word's kept tokens in one call.
        uses = counts * keep * (min(settings.batch_words / counts.sum(), 1) / 2**32)
        return int(np.argmin(np.append(uses >= MIN_USES_FOR_PRIVATE_COPY, False)))

    def jobs(
        self, epoch: Epoch, settings: TrainingSettings, parts: int = 1
    ) -> Generator[Job, None, None]:
        """Yield the jobs of one epoch.

        `parts` is the number of stages in which the caller will run them. A Ray worker pauses
        between stages to merge its rows with those of the other workers.
        """
        # Any change to the arrays or the settings between epochs also replaces the tables, so new
        # tables mean that the kernel is out of date.
        if not self._trainer or self._lookup_tables is not self._embedding.lookup_tables:
            self._trainer = None  # free the old kernel's memory first
            weights = self._prepare_weights(settings)
            kernel = Kernel(settings.rule(), weights, True, self._count_private_rows(settings))
            self._trainer = Trainer(kernel, len(weights.documents))
            self._lookup_tables = self._embedding.current_lookup_tables(settings)
        random = epoch.random if settings.shuffle else None
        # An update uses every anchor, because its new words have few occurrences to learn from.
        is_update = self._scope.word_rates is not None and not self._scope.pools_later
        is_late_epoch = epoch.number >= EPOCHS_WITH_ALL_ANCHORS
        halves_anchors = settings.refine and is_late_epoch and not is_update
        uses_rounds = settings.repeatable and settings.workers > 1
        make_jobs = rounds.make_epoch_jobs if uses_rounds else make_epoch_jobs
        with contextlib.closing(self._feed.batches(random)) as batches:
            yield from make_jobs(batches, self._trainer, epoch, settings, parts, halves_anchors)

    def train(self, epoch: Epoch, settings: TrainingSettings) -> None:
        """Train one epoch, and record its results in `epoch`."""
        with contextlib.closing(self.jobs(epoch, settings)) as jobs:
            self.run(jobs, epoch, settings.workers)

    def run(self, jobs: Iterable[Job], epoch: Epoch, worker_count: int) -> None:
        """Run jobs on `worker_count` threads, and wait until all are done.

        The calling thread fills the queue, so that Ctrl-C and errors from reading the corpus reach
        the caller.
        """
        threads, self._thread_pool.size = self._threads, worker_count
        job_queue: queue.Queue[Any] = queue.Queue(threads.queue_factor * worker_count)
        reports: queue.Queue[Any] = queue.Queue()
        progress = epoch.number, epoch.total_examples, epoch.total_words, threads.report_delay
        workers: list[Future[Any]] = []
        try:
            reporter = self._reporter_pool.submit(
                threads.log_epoch_progress, reports, job_queue, *progress, False
            )
            for _ in range(worker_count):
                workers.append(self._thread_pool.submit(threads.worker_loop, job_queue, reports))
            for job in jobs:
                if job.trainer.errors:
                    break
                _enqueue(job_queue, (job, job.alpha), workers)
                epoch.on_progress(job.documents, job.tokens)
            for _ in workers:
                _enqueue(job_queue, None, workers)
            _wait_for_threads([*workers, reporter])
            if self._trainer and self._trainer.errors:
                raise self._trainer.errors.pop()
        except BaseException:
            if self._trainer:
                self._trainer.kernel.stop()
            self._trainer = None
            job_queue.maxsize = 0  # unbounded, so that the puts below cannot block
            for _ in range(worker_count):  # None tells a worker, or the reporter, to end its loop
                job_queue.put(None)
                reports.put(None)
            self._thread_pool.close()
            raise

    def _corpus_slices(self) -> Generator[_Slice, None, None]:
        """Yield the whole corpus in order, as slices for a pass of the final pooling."""
        size = (self._model.corpus_total_words or 0) // (8 * self._thread_pool.size)
        with contextlib.closing(self._feed.batches(None)) as batches:
            for batch in batches:
                slices = Slices.from_batch(batch, int(np.clip(size, *_POOLING_SLICE_TOKENS)))
                yield from ((batch, slices.pieces(n)) for n in range(len(slices.tokens)))

    def _map_slices(
        self, function: Callable[[int, Batch, Indices], Result], slices: Iterable[_Slice] | None
    ) -> list[Result]:
        """Call ``function(number, batch, pieces)`` on the pool for each slice.

        If `slices` is None, the slices cover the whole corpus.
        """
        with contextlib.closing(self._corpus_slices()) as corpus_slices, self._stopping_on_error():
            numbered = enumerate(corpus_slices if slices is None else slices)
            return list(self._thread_pool.map(lambda item: function(item[0], *item[1]), numbered))

    @contextlib.contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            # Wait for the threads, so that none writes after the caller has seen the error.
            self._thread_pool.close()
            raise

    def _draw_sample(self, stride: int) -> list[_Slice]:
        """Sample one piece in `stride`.

        The choice is random, because a fixed stride would be biased on a corpus that alternates
        between two kinds of document.
        """

        def sample_slice(number: int, batch: Batch, pieces: Indices) -> _Slice:
            draws = np.random.default_rng(number).integers(stride, size=len(pieces))
            chosen = pieces[draws == 0]
            return batch.take(chosen), np.arange(len(chosen), dtype=np.int64)

        return self._map_slices(sample_slice, None)

    def gather(
        self,
        settings: TrainingSettings,
        pooled_weight: float,
        keep: NDArray[np.uint32],
        stride: int,
    ) -> Sums:
        """Sum, for each word, the vectors of the documents that contain it.

        One document in `stride` is used. Its vector is ``unit(trained + pooled_weight * pooled)``.
        `keep` has each word's threshold for subsampling its documents further.
        """
        self._feed.expect_quick_passes()
        self._trainer = None  # free the workers' copies of rows
        self._sample = (self._sample or self._draw_sample(stride)) if stride > 1 else None
        kernel, width = self._pooling_kernel(settings), self._embedding.vector_size + 1
        by_word = np.empty((len(keep), width), np.float32)
        list(self.map_parts(lambda rows: by_word[rows].fill(0), row_ranges(len(keep))))

        # Rounded vectors add up to the same sums in any order, which a repeatable run needs.
        is_exact = settings.repeatable and settings.workers > 1

        def gather_slice(number: int, batch: Batch, pieces: Indices) -> NDArray[np.float64]:
            seed = settings.seed << 32 | number
            return kernel.gather(batch, pieces, pooled_weight, keep, by_word, seed, is_exact)

        totals = self._map_slices(gather_slice, self._sample)
        return Sums(by_word, sum(totals, np.zeros(width)))

    def add_pooled_vectors(self, settings: TrainingSettings) -> None:
        """Add to each document the weighted mean of its words' vectors. Call ``sync`` next."""
        kernel = self._pooling_kernel(settings)
        is_started = np.zeros(len(self._model.dv.vectors[self._feed.span]), bool)

        def split_slice(batch: Batch, pieces: Indices) -> tuple[Batch, Indices, Indices]:
            """Return the batch, the pieces to process in parallel, and the pieces to defer.

            A piece is deferred if an earlier slice adds to one of its rows, because two threads
            must not write to the same row.
            """
            bounds = batch.tag_offsets[pieces[0] : pieces[-1] + 2]
            rows = batch.tags[bounds[0] : bounds[-1]]
            is_deferred = np.diff(offsets_of(is_started[rows])[bounds - bounds[0]]) > 0
            is_started[rows] = True
            return batch, pieces[~is_deferred], pieces[is_deferred]

        def pool_in_parallel(parts: tuple[Batch, Indices, Indices]) -> _Slice:
            batch, immediate, deferred = parts
            kernel.finish(batch, immediate)
            return batch, deferred

        with contextlib.closing(self._corpus_slices()) as slices, self._stopping_on_error():
            split_slices = itertools.starmap(split_slice, slices)
            for batch, deferred in self._thread_pool.map(pool_in_parallel, split_slices):
                if len(deferred):
                    kernel.finish(batch, deferred)

    def infer(self, settings: TrainingSettings) -> None:
        """Replace the vectors of the corpus's documents by inferred vectors, not yet normalised.

        A row with several pieces gets the sum of their vectors, weighted by their lengths.
        """
        inferrer, weights = Inferrer(self._model), self._prepare_weights(settings)
        is_started = np.zeros(len(weights.documents), bool)

        def infer_slice(_: int, batch: Batch, pieces: Indices) -> tuple[Indices, Floats]:
            selected = batch.take(pieces)
            vectors = inferrer.infer_batch(selected) * selected.lengths[:, None].astype(np.float32)
            return selected.tags, np.repeat(vectors, selected.tag_counts, axis=0)

        for rows, vectors in self._map_slices(infer_slice, None):
            is_used = vectors.any(axis=1) & (weights.document_rates[rows] != 0)
            rows, vectors = rows[is_used], vectors[is_used]
            weights.documents[rows[~is_started[rows]]] = 0
            is_started[rows] = True
            np.add.at(weights.documents, rows, vectors)

    def sync(self, settings: TrainingSettings, refreshes_centre: bool = True) -> None:
        """Normalise the vectors that the kernel wrote, and refresh what is derived from them.

        Call this after ``train``, ``add_pooled_vectors`` or ``infer``, even if the call failed.
        Training does not use the mean word vector, so `refreshes_centre` can be false between
        epochs.
        """
        self._feed.clear_wordless_rows()
        self._embedding.normalise(self._model.dv, self._feed.span, self.map_parts)
        if not self._scope.freezes_table:
            self._embedding.unfreeze_table()
        if refreshes_centre:
            self._embedding.refresh_derived_data(settings, self.map_parts)
