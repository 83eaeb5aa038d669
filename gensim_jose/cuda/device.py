"""A model's arrays on the card, and launches of the kernel on them."""

from __future__ import annotations

from typing import Any

import cupy
import numpy as np

from gensim_jose.batch import Batch, Indices
from gensim_jose.cuda import launch
from gensim_jose.rule import Rule, Weights

# Room on the card for the batches in flight.
WORKING_BYTES = 1 << 30


def require_gpu(vector_size: int, rule: Rule) -> None:
    """Refuse what the card cannot do. There is no falling back to the CPU."""
    if vector_size > launch.MAX_VECTOR_SIZE:
        raise ValueError(
            f"device='cuda' takes a vector_size up to {launch.MAX_VECTOR_SIZE}, not {vector_size}"
        )
    if rule.share_negatives and rule.negatives > launch.MAX_NEGATIVES:
        raise ValueError(
            f"device='cuda' shares up to {launch.MAX_NEGATIVES} negatives, not {rule.negatives}; "
            "lower negative"
        )
    try:
        cupy.cuda.Device().synchronize()
    except RuntimeError as error:
        raise RuntimeError(
            f"device='cuda' found no usable GPU ({error}). Check nvidia-smi and "
            "CUDA_VISIBLE_DEVICES, or pass device='cpu'."
        ) from error


def compiled(vector_size: int, rule: Rule) -> dict[str, Any]:
    """Return the kernel's entries. CuPy caches them, in memory and on disk."""
    try:
        module = cupy.RawModule(code=launch.source(vector_size, rule))
        return {entry: module.get_function(entry) for entry in ("train", "infer")}
    except Exception as error:
        raise RuntimeError(
            f"CuPy could not compile the kernel ({error}). It needs NVRTC, from the CUDA "
            "Toolkit or from NVIDIA's nvrtc wheel."
        ) from error


def free_bytes() -> int:
    """Count the memory that CuPy may still take, within any limit set on its pool."""
    pool = cupy.get_default_memory_pool()
    free: int = cupy.cuda.Device().mem_info[0] + pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free


def require_room(words: int, documents: int, vector_size: int) -> None:
    needed = 4 * (vector_size + 3) * (2 * words + documents) + WORKING_BYTES
    if needed > free_bytes():
        raise MemoryError(
            f"the model needs {needed / 1e9:.2f} GB on the GPU, which has "
            f"{free_bytes() / 1e9:.2f} GB free. Lower vector_size, or pass device='cpu'."
        )


def upload(batch: Batch) -> dict[str, Any]:
    return {name: cupy.asarray(getattr(batch, name)) for name in launch.BATCH_ARRAYS}


class DeviceModel:
    """A copy of a model's weights on the current GPU, with the kernel compiled for it."""

    def __init__(self, rule: Rule, weights: Weights) -> None:
        words, vector_size = weights.words.shape
        require_gpu(vector_size, rule)
        require_room(words, len(weights.documents), vector_size)
        self._rule = rule
        self._entries = compiled(vector_size, rule)
        self.arrays = {name: cupy.asarray(getattr(weights, name)) for name in launch.MODEL_ARRAYS}
        attributes = cupy.cuda.Device().attributes
        threads = attributes["MultiProcessorCount"] * attributes["MaxThreadsPerMultiProcessor"]
        self.most_warps: int = threads // 32

    def launch(
        self,
        entry: str,
        arrays: dict[str, Any],
        order: Indices,
        warps: int,
        first_alpha: float,
        last_alpha: float,
        seed: int,
        epochs: int = 1,
    ) -> dict[str, Any]:
        """Start the kernel. Returns every array that it uses: hold them until it has ended."""
        used = {
            **self.arrays,
            **arrays,
            "order": cupy.asarray(order, np.int64),
            "kept": cupy.empty_like(arrays["tokens"]),
            "next": cupy.zeros(1, np.uint64),
            "tally": cupy.zeros(3, np.float64),
        }
        work = launch.work(
            self._rule,
            {name: array.data.ptr for name, array in used.items()},
            seed=seed,
            pieces=len(order),
            vocabulary=len(used["words"]),
            epochs=epochs,
            first_alpha=first_alpha,
            last_alpha=last_alpha,
        )
        warps = max(min(warps, self.most_warps, len(order)), 1)
        a_block = min(warps, launch.WARPS_A_BLOCK)
        self._entries[entry]((warps // a_block,), (32, a_block), (work,))
        return used
