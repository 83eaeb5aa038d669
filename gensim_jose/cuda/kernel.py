"""A model's arrays on the GPU, and launches of the kernels on them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Indices, Numbers
from gensim_jose.core.rule import Rule, Weights
from gensim_jose.cuda import card, source
from gensim_jose.cuda.loads import LOAD_BYTES, Load

_SCRATCH_BYTES = 1 << 28


def working_bytes(words: int, vector_size: int) -> int:
    """Measure what a run needs beside the model: the words' sums, scratch, and loads in flight."""
    return 4 * words * (vector_size + 2) + _SCRATCH_BYTES + 3 * LOAD_BYTES


def require_room(words: int, documents: int, vector_size: int) -> None:
    model = 4 * (2 * words * (vector_size + 3) + documents * (vector_size + 2))
    needed, free = model + working_bytes(words, vector_size), card.free_bytes()
    if free < working_bytes(0, vector_size):
        raise MemoryError(
            f"the GPU has only {free / 1e9:.2f} GB free, too little for any model. End what "
            "else uses it, or pass device='cpu'."
        )
    if needed > free:
        raise MemoryError(
            f"training {words:,} words and {documents:,} documents needs {needed / 1e9:.2f} GB on "
            f"the GPU, which has {free / 1e9:.2f} GB free. Lower vector_size, raise min_count, or "
            "pass device='cpu'."
        )


class Slices(NamedTuple):
    """A load's pieces in some order, cut into what would be calls of the CPU's kernel."""

    order: Indices
    bounds: Indices  # within `order`
    sizes: Indices  # in tokens
    alphas: Numbers  # at the bounds
    seeds: NDArray[np.uint64]


class GpuKernel:
    """Works on a copy of `weights`. A launch returns at once, and a result waits for all before."""

    def __init__(self, rule: Rule, weights: Weights) -> None:
        self.weights = weights
        words, self._vector_size = weights.words.shape
        self._program = card.program(self._vector_size, rule)
        assert rule.block
        self._numbers = rule._asdict() | rule.block._asdict() | {"word_count": words}
        self._step_bytes = source.step_bytes(self._vector_size, rule)
        require_room(words, len(weights.documents), self._vector_size)
        self._arrays = {name: card.upload(array) for name, array in weights._asdict().items()}
        self._results = card.zeros(3, np.float64)

    def close(self) -> None:
        """Free the card's memory now: a traceback may keep this object for long."""
        self._arrays.clear()

    def set_pooling(self, pool_weights: Floats, centre: Floats) -> None:
        self._arrays["pool_weights"].set(pool_weights)
        self._arrays["centre"].set(centre)

    def upload_documents(self, rows: Indices) -> None:
        self._arrays["documents"][card.upload(rows)] = card.upload(self.weights.documents[rows])

    def download(self, names: Iterable[str]) -> None:
        """Copy these matrices back into `weights`."""
        for name in names:
            self._arrays[name].get(out=getattr(self.weights, name))

    def _launch(
        self,
        kernel: Any,
        load: Load,
        order: Indices,
        blocks: int,
        scratch_bytes: int,
        *more: NDArray[Any],
        shared_bytes: int = 0,
    ) -> None:
        """CuPy reuses memory in the order of the launches, so none need be held until this ends."""
        blocks = min(blocks, self._program.most_blocks, _SCRATCH_BYTES // max(scratch_bytes, 1))
        if not (blocks and len(order)):
            return
        pieces = load.arrays | {
            "order": card.upload(order),
            "scratch": card.empty(blocks * scratch_bytes, np.uint8),
            "scratch_bytes": scratch_bytes,
            "count": len(order),
            "longest": load.longest,
        }
        model = source.filled(source.MODEL, self._arrays | self._numbers)
        arguments = model, source.filled(source.PIECES, pieces), *more
        kernel((blocks,), (source.THREADS,), arguments, shared_mem=shared_bytes)

    def train(self, load: Load, slices: Slices, halves_anchors: bool, at_once: int) -> None:
        """Train on no more than `at_once` slices at a time."""
        count, shared_bytes = len(slices.sizes), self._program.shared_bytes
        values = {name: card.upload(getattr(slices, name)) for name in Slices._fields[1:]}
        values |= {"next": card.zeros(1, np.uint64), "results": self._results}
        work = source.filled(
            source.SLICES, values | {"count": count, "halves_anchors": halves_anchors}
        )
        scratch_bytes = source.training_scratch_bytes(self._vector_size, load.longest)
        scratch_bytes += self._step_bytes - shared_bytes
        self._launch(
            self._program.train, load, slices.order, min(at_once, count), scratch_bytes, work,
            shared_bytes=shared_bytes,
        )  # fmt: skip

    def take_results(self) -> tuple[int, float, float]:
        """Return the tokens kept, the summed loss and the pairs scored since the last call."""
        kept, loss, pairs = self._results.get().tolist()
        self._results = card.zeros(3, np.float64)
        return int(kept), loss, pairs

    def gather(
        self,
        chosen: Iterable[tuple[Load, Indices]],
        pooled_weight: float,
        keep: NDArray[np.uint32],
        seed: int,
    ) -> tuple[Floats, Numbers]:
        """Sum the chosen pieces' directions, each with a 1 appended: by word, and over all."""
        width = self._vector_size + 1
        values = {
            "keep": card.upload(keep),
            "by_word": card.zeros((len(keep), width), np.float32),
            "by_block": card.zeros((self._program.most_blocks, width), np.float64),
            "pooled_weight": pooled_weight,
        }
        for number, (load, pieces) in enumerate(chosen):
            sums = source.filled(source.SUMS, values | {"seed": seed << 32 | number})
            scratch_bytes = source.pooling_scratch_bytes(load.longest)
            self._launch(self._program.gather, load, pieces, len(pieces), scratch_bytes, sums)
        return values["by_word"].get(), values["by_block"].get().sum(axis=0)

    def finish(self, load: Load) -> None:
        """Add each piece's pooled words to its tags' rows. The caller then normalises them."""
        pieces = np.arange(len(load.outline), dtype=np.int64)
        scratch_bytes = source.pooling_scratch_bytes(load.longest)
        self._launch(self._program.finish, load, pieces, len(pieces), scratch_bytes)
