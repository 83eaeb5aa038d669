"""Every back end behind the interface of the CPU's ``Kernel``, so that they share test cases."""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from gensim_jose.cuda import launch
from gensim_jose.jose_inner import Kernel


@functools.cache
def why_no_gpu():
    try:
        import cupy

        cupy.cuda.Device().synchronize()
    except (ImportError, RuntimeError) as error:
        return f"needs CuPy and a GPU: {error}"
    return None


needs_gpu = pytest.mark.skipif(bool(why_no_gpu()), reason=why_no_gpu() or "")
needs_cxx = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")


class Gpu:
    def __init__(self, rule, weights):
        from gensim_jose.cuda import device, inference

        self.weights, self.upload = weights, device.upload
        self.card = device.DeviceModel(rule, weights)
        self.infer = inference.CudaInference(Kernel(rule, weights), rule, weights)

    def train(self, batch, order, *schedule):
        used = self.card.launch("train", self.upload(batch), order, 1, *schedule)
        for name in ("words", "contexts", "documents"):
            used[name].get(out=getattr(self.weights, name))
        return used["tally"].get()


@functools.cache
def _built_for_host(source):
    # Struct arguments are awkward through ctypes, so pass its address.
    source += 'extern "C" void run(int i, const Work *w) { i ? infer(*w) : train(*w); }'
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        library = Path(folder, "kernel.so")
        command = ["c++", "-x", "c++", "-w", "-shared", "-fPIC", "-o", library, "-"]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(str(library))


class CudaSourceOnHost:
    def __init__(self, rule, weights):
        self.rule, self.weights = rule, weights
        self.library = _built_for_host(launch.source(weights.words.shape[1], rule))

    def run(self, infer, batch, order, first_alpha, last_alpha, seed, epochs=1, **arrays):
        arrays = {
            **self.weights._asdict(),
            **vars(batch),
            **arrays,
            "order": order,
            "kept": np.empty_like(batch.tokens),
            "next": np.zeros(1, np.uint64),
            "tally": np.zeros(3),
        }
        work = launch.work(
            self.rule, {name: array.ctypes.data for name, array in arrays.items()},
            seed=seed, pieces=len(order), vocabulary=len(self.weights.words), epochs=epochs,
            first_alpha=first_alpha, last_alpha=last_alpha,
        )  # fmt: skip
        self.library.run(infer, ctypes.c_void_p(work.ctypes.data))
        return arrays["tally"]

    def train(self, *arguments):
        return self.run(0, *arguments)

    def infer(self, batch, rates, alpha, min_alpha, epochs, seed):
        pooled = Kernel(self.rule, self.weights).infer(batch, rates, alpha, min_alpha, 0, seed)
        vectors, order = pooled.copy(), np.arange(len(batch))
        self.run(
            1, batch, order, alpha, min_alpha, seed, epochs, documents=vectors, document_rates=rates
        )
        vectors += self.rule.pooled_weight * pooled
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
