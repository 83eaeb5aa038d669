"""Inference on a GPU."""

from __future__ import annotations

import threading
from typing import Any

import cupy
import numpy as np

from gensim_jose import sphere
from gensim_jose.batch import Batch, Floats
from gensim_jose.cuda import device
from gensim_jose.jose_inner import Kernel
from gensim_jose.rule import Rule, Weights


class CudaInference:
    """``Kernel.infer`` with its steps on the card. The CPU pools the starting vectors."""

    def __init__(self, kernel: Kernel, rule: Rule, weights: Weights) -> None:
        self._kernel, self._rule = kernel, rule
        self._card = device.DeviceModel(rule, weights)
        self._device = cupy.cuda.Device()
        self._device.synchronize()
        self._of_thread = threading.local()

    def _stream(self) -> Any:
        if not hasattr(self._of_thread, "stream"):
            self._of_thread.stream = cupy.cuda.Stream(non_blocking=True)
        return self._of_thread.stream

    def __call__(
        self, batch: Batch, rates: Floats, alpha: float, min_alpha: float, epochs: int, seed: int
    ) -> Floats:
        pooled = self._kernel.infer(batch, rates, alpha, min_alpha, 0, seed)
        known = pooled.any(axis=1)
        longest_first = np.argsort(-batch.lengths, kind="stable")
        with self._device, self._stream():
            arrays = device.upload(batch)
            arrays.update(documents=cupy.asarray(pooled), document_rates=cupy.asarray(rates))
            used = self._card.launch(
                "infer", arrays, longest_first, len(batch), alpha, min_alpha, seed, epochs
            )
            vectors: Floats = used["documents"].get() + self._rule.pooled_weight * pooled
        if sphere.first_bad_row(vectors) is None:  # otherwise the caller names the damage
            sphere.normalise(vectors)
            vectors[~known] = 0
        return vectors
