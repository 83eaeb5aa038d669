"""Epochs on a GPU."""

from __future__ import annotations

import contextlib
import time
from collections import deque
from collections.abc import Generator
from typing import Any, NamedTuple

import cupy
import numpy as np

from gensim_jose import weights
from gensim_jose.batch import Batch
from gensim_jose.cuda import device
from gensim_jose.feed import Feed
from gensim_jose.parallel import map_ahead
from gensim_jose.workers import CpuTrainer, Epoch

# Shorter than the CPU's pieces: a launch lasts at least as long as its longest.
SEGMENT_TOKENS = 512
# Racing warps undo each other's updates, the more so the fewer rows they share.
WORDS_A_WARP = 16
SEGMENTS_A_WARP = 8
# Keeps a launch short when the warps are few, so that Ctrl-C is heard.
LAUNCH_SEGMENTS_A_WARP = 64
_READERS = 6
_STREAMED_TOKENS = 1 << 22


class _Uploaded(NamedTuple):
    arrays: dict[str, Any]
    lengths: np.ndarray
    documents: int


class CudaTrainer(CpuTrainer):
    """Keeps the weights on the card between epochs, unless a callback may look at them.

    The last pass over the documents, which only reads the words, stays on the CPU.
    """

    def __init__(self, model: Any, feed: Feed, queue_factor: int, report_delay: float) -> None:
        super().__init__(model, feed, queue_factor, report_delay)
        self._card: device.DeviceModel | None = None
        self._resident: list[_Uploaded] | None = None
        self._device = cupy.cuda.Device()
        self._copies = cupy.cuda.Stream(non_blocking=True)

    def _upload(self, batch: Batch) -> _Uploaded:
        """Copy a batch on a stream of its own, while the kernel works on the one before."""
        segments = batch.in_pieces(SEGMENT_TOKENS)
        with self._device, self._copies:
            arrays = device.upload(segments)
            self._copies.synchronize()
        return _Uploaded(arrays, segments.lengths, batch.document_count)

    def _batches(self, epoch: Epoch) -> Generator[_Uploaded, None, None]:
        """Stream the corpus through the card, and leave it there if it fits."""
        random = epoch.random if self._model.shuffle else None
        if self._resident is not None:
            count = len(self._resident)
            order = random.permutation(count) if random else range(count)
            yield from (self._resident[index] for index in order)
            return
        room = (device.free_bytes() - device.WORKING_BYTES) // 2 if self._feed.is_encoded else -1
        held: list[_Uploaded] = []
        batches = self._feed.batches(random, min(self._model.workers, _READERS), _STREAMED_TOKENS)
        with (
            contextlib.closing(batches),
            contextlib.closing(map_ahead(self._upload, batches, 2)) as uploads,
        ):
            for uploaded in uploads:
                room -= sum(array.nbytes for array in uploaded.arrays.values())
                held = [*held, uploaded] if room >= 0 else []
                yield uploaded
        self._resident = held if room >= 0 else None

    def _launch_all(self, card: device.DeviceModel, epoch: Epoch) -> None:
        in_flight: deque[tuple[Any, dict[str, Any]]] = deque()
        tally = cupy.zeros(3, np.float64)
        try:
            with contextlib.closing(self._batches(epoch)) as batches:
                for arrays, lengths, documents in batches:
                    count = len(lengths)
                    order = (
                        epoch.random.permutation(count) if self._model.shuffle else np.arange(count)
                    )
                    warps = max(
                        min(len(self._model.wv) // WORDS_A_WARP, count // SEGMENTS_A_WARP), 1
                    )
                    parts = np.array_split(order, -(-count // (warps * LAUNCH_SEGMENTS_A_WARP)))
                    for part, share in zip(
                        parts, np.array_split(range(documents), len(parts)), strict=True
                    ):
                        schedule = epoch.advance(len(share), int(lengths[part].sum()))
                        used = card.launch("train", arrays, part, warps, *schedule)
                        tally += used["tally"]
                        in_flight.append((cupy.cuda.get_current_stream().record(), used))
                        if len(in_flight) > 2:
                            in_flight[0][0].synchronize()
                            in_flight.popleft()
        finally:
            cupy.cuda.get_current_stream().synchronize()
        kept, loss, pairs = tally.get()
        epoch.results.append((int(kept), float(loss), int(pairs)))

    def train(self, epoch: Epoch) -> None:
        model = self._model
        if self._card is None:
            self._card = device.DeviceModel(weights.rule_of(model), weights.training_weights(model))
        started = time.perf_counter()
        self._launch_all(self._card, epoch)
        elapsed = time.perf_counter() - started
        model.total_train_time += elapsed
        model._log_epoch_end(
            epoch.number, epoch.documents, epoch.total_examples, epoch.tokens,
            epoch.total_words, epoch.totals()[0], elapsed, False,
        )  # fmt: skip

    def bring_home(self) -> None:
        if self._card is None:
            return
        model = self._model
        matrices = {
            "words": model.wv.vectors,
            "contexts": model.syn1neg,
            "documents": model.dv.vectors,
        }
        for name, matrix in matrices.items():
            if matrix.size:
                self._card.arrays[name].get(out=matrix)
        self._card = None
        weights.settle(model)
