"""The GPU back end. The model stays on the card until someone on the host needs it."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Indices
from gensim_jose.core.parallel import Pool
from gensim_jose.cuda import card, kernel
from gensim_jose.cuda.kernel import GpuKernel
from gensim_jose.cuda.loads import Load, loads_of
from gensim_jose.model.base import BaseModel
from gensim_jose.model.concentration import Sums
from gensim_jose.model.settings import Settings, TrainingSettings
from gensim_jose.training.backend import halves_anchors, settle_rows
from gensim_jose.training.feed import AnyFeed, Random
from gensim_jose.training.growth import Scope
from gensim_jose.training.jobs import Slices
from gensim_jose.training.schedule import Epoch

logger = logging.getLogger(__name__)

# Of the steps that are under way on one row, only the last counts. So that each row still gets
# enough of them, the slices that are trained at once are capped by the corpus's size and its tags.
TOKENS_A_RACER = 100_000
RACERS_A_TAG = 8


def check(settings: Settings, vector_size: int, words: int = 0, documents: int = 0) -> None:
    """Raise an error unless the GPU can train such a model."""
    card.program(vector_size, settings.rule())
    kernel.require_room(words, documents, vector_size)


def slices_at_once(tokens: int, tags: int) -> int:
    by_size = max(tokens // TOKENS_A_RACER, 1)
    return min(by_size, tags * RACERS_A_TAG) if tags else by_size


class _Progress(NamedTuple):
    """What a model records of its training."""

    epochs: int
    unfinished_run: dict[str, Any] | None
    min_alpha_yet_reached: float

    @classmethod
    def of(cls, model: BaseModel) -> _Progress:
        run = model.embedding.unfinished_run
        return cls(len(model.epoch_losses), run, model.min_alpha_yet_reached)

    def restore(self, model: BaseModel) -> None:
        del model.epoch_losses[self.epochs :]
        model.embedding.unfinished_run = self.unfinished_run
        model.min_alpha_yet_reached = self.min_alpha_yet_reached


class GpuBackend:
    """`pool` has threads for the host's share of the work. Close both when the run ends."""

    def __init__(self, model: BaseModel, feed: AnyFeed, pool: Pool, scope: Scope) -> None:
        self._tags = int(np.count_nonzero(model.dv.word_counts[feed.span]))
        kernel.require_room(len(model.wv), len(model.dv.word_counts[feed.span]), model.vector_size)
        self._model, self._embedding = model, model.embedding
        self._feed, self._scope = feed, scope
        self.map_parts = pool.map
        self._kernel: GpuKernel | None = None
        self._newer_on_card: set[str] = set()  # the names of matrices
        self._on_host = _Progress.of(model)  # how far the host's arrays have been trained
        self._blank_rows: Indices = np.empty(0, np.int64)  # documents that are zeros on the card
        self._resident: list[Load] | None = None  # the whole corpus, if it fits

    def close(self) -> None:
        try:
            if self._newer_on_card:  # an error came between two epochs
                self._download()
                settle_rows(self._model, self._feed, self.map_parts)
        finally:
            if self._newer_on_card:  # the card has failed, and its epochs are lost
                self._on_host.restore(self._model)
            self._drop_kernel()
            self._resident = None
            card.release_free_memory()

    def _drop_kernel(self) -> None:
        if self._kernel:
            self._kernel.close()
        self._kernel = None

    def _current_kernel(self, settings: TrainingSettings) -> GpuKernel:
        # Whatever changes the arrays or the settings makes new tables too.
        tables = self._embedding.current_tables(settings)
        is_stale = self._kernel and self._kernel.weights.keep is not tables.keep
        if not self._kernel or (is_stale and not self._newer_on_card):
            self._drop_kernel()  # first, so that its memory can be used again
            self._on_host = _Progress.of(self._model)
            weights = self._embedding.training_weights(
                settings, self._model.dv, self._feed.span, self._scope.word_rates
            )
            self._kernel = GpuKernel(settings.rule(), weights)
            blank = np.flatnonzero(weights.documents[:, 0] == 0)
            self._blank_rows = blank[self._model.dv.is_wordless[self._feed.span][blank]]
        self._kernel.set_pooling(tables.pooling.weights, self._embedding.centre)
        return self._kernel

    def _loads(self, gpu: GpuKernel, random: Random) -> Generator[Load, None, None]:
        """Yield the corpus once. If it fits, its loads stay on the card for later passes."""
        if self._resident is not None:
            count = len(self._resident)
            yield from (
                self._resident[n] for n in (random.permutation(count) if random else range(count))
            )
            return
        (words, vector_size), documents = gpu.weights.words.shape, len(gpu.weights.documents)
        kept: list[Load] | None = [] if self._feed.size else None  # a stream is read every time
        with contextlib.closing(self._feed.batches(random)) as batches:
            for load in loads_of(batches, words, documents):
                self._start_blank_rows(gpu)
                has_room = card.free_bytes() >= kernel.working_bytes(words, vector_size)
                kept = [*kept, load] if kept is not None and has_room else None
                yield load
        self._resident = kept

    def _start_blank_rows(self, gpu: GpuKernel) -> None:
        """The feed gives such a row a start when it finds that it has a known word."""
        is_blank = self._model.dv.is_wordless[self._feed.span][self._blank_rows]
        if not is_blank.all():
            gpu.upload_documents(self._blank_rows[~is_blank])
            self._blank_rows = self._blank_rows[is_blank]

    def train(self, epoch: Epoch, settings: TrainingSettings) -> None:
        started, gpu = time.perf_counter(), self._current_kernel(settings)
        random = epoch.random if settings.shuffle else None
        halves = halves_anchors(epoch, settings, self._scope)
        tokens = epoch.total_words or self._model.corpus_total_words or 0
        at_once = slices_at_once(tokens, self._tags)
        with contextlib.closing(self._loads(gpu, random)) as loads:
            for load in loads:
                slices = Slices.of(load.outline, settings.batch_words, random)
                alphas, seeds = epoch.advance(slices.documents, slices.tokens)
                work = kernel.Slices(
                    slices.order, slices.bounds, slices.tokens, alphas, np.array(seeds, np.uint64)
                )
                self._newer_on_card = {"words", "contexts", "documents"}
                gpu.train(load, work, halves, at_once)
                epoch.on_progress(int(slices.documents.sum()), int(slices.tokens.sum()))
        epoch.results.append(gpu.take_results())
        seconds = time.perf_counter() - started
        self._model.total_train_time += seconds
        logger.info(
            "EPOCH %i: training on %i raw words (%i effective words) took %.2fs on the GPU",
            epoch.number, epoch.tokens, epoch.kept, seconds,
        )  # fmt: skip

    def gather(
        self,
        settings: TrainingSettings,
        pooled_weight: float,
        keep: NDArray[np.uint32],
        stride: int,
    ) -> Sums:
        self._feed.expect_quick_passes()
        gpu, random = self._current_kernel(settings), np.random.default_rng(0)

        def sample(loads: Iterator[Load]) -> Iterator[tuple[Load, Indices]]:
            for load in loads:
                yield load, np.flatnonzero(random.integers(stride, size=len(load.outline)) == 0)

        with contextlib.closing(self._loads(gpu, None)) as loads:
            return Sums(*gpu.gather(sample(loads), pooled_weight, keep, settings.seed))

    def finish(self, settings: TrainingSettings) -> None:
        gpu = self._current_kernel(settings)
        if not len(gpu.weights.documents):
            return
        with contextlib.closing(self._loads(gpu, None)) as loads:
            for load in loads:
                self._newer_on_card.add("documents")
                gpu.finish(load)

    def _download(self) -> None:
        if self._kernel:
            self._start_blank_rows(self._kernel)
            self._kernel.download(self._newer_on_card)
        self._newer_on_card = set()
        self._drop_kernel()

    def sync(self, settings: TrainingSettings, is_read: bool = True) -> None:
        if is_read:
            self._download()
            settle_rows(self._model, self._feed, self.map_parts)
            self._embedding.note_new_vectors(settings, self.map_parts)
