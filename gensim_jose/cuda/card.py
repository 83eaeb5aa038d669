"""The current GPU: what it can run, its memory, and the kernels compiled for it."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import DTypeLike, NDArray

from gensim_jose.core.rule import Rule
from gensim_jose.cuda import source

try:
    import cupy
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"device='cuda' needs CuPy ({error}), and Python 3.10 or later. Install it with: "
        "pip install 'gensim-jose[cuda13]', or in a clone: pip install '.[cuda13]'. If nvidia-smi "
        "shows CUDA 12, take cuda12."
    ) from error

OnCard = Any  # a CuPy array

MAX_VECTOR_SIZE = 1024
MAX_NEGATIVES = 2048
# A multiprocessor runs about this many of the kernels' thread blocks at once.
_BLOCKS_A_PROCESSOR = 8
# Shared memory that the training kernel needs beside its rows.
_OTHER_SHARED_BYTES = 256
_OR_THE_CPU = "or pass device='cpu'."


class Program(NamedTuple):
    """The compiled kernels. A step's rows are in shared memory if they fit, and else in scratch."""

    train: Any
    gather: Any
    finish: Any
    shared_bytes: int
    most_blocks: int


def _check_settings(vector_size: int, rule: Rule) -> None:
    if vector_size > MAX_VECTOR_SIZE:
        raise ValueError(
            f"device='cuda' takes a vector_size up to {MAX_VECTOR_SIZE}, not {vector_size}. "
            f"Lower it, {_OR_THE_CPU}"
        )
    if rule.block is None:
        raise ValueError(
            "device='cuda' cannot train the paper's update, share_negatives=False or "
            f"negative_step='cosine'. Keep the defaults, {_OR_THE_CPU}"
        )
    if rule.block.negatives > MAX_NEGATIVES:
        raise ValueError(
            f"device='cuda' takes a negative up to {MAX_NEGATIVES // 2}. Lower it, {_OR_THE_CPU}"
        )


def program(vector_size: int, rule: Rule) -> Program:
    """Compile the kernels, or say why they cannot run. CuPy caches them, in memory and on disk."""
    _check_settings(vector_size, rule)
    try:
        attributes = cupy.cuda.Device().attributes
    except RuntimeError as error:
        raise RuntimeError(
            f"device='cuda' found no usable GPU ({error}). Check CUDA_VISIBLE_DEVICES, and that "
            f"nvidia-smi shows the CUDA version of your extra, cuda12 or cuda13; {_OR_THE_CPU}"
        ) from error
    room = attributes["MaxSharedMemoryPerBlockOptin"] - _OTHER_SHARED_BYTES
    step_bytes = source.step_bytes(vector_size, rule)
    try:
        module = cupy.RawModule(code=source.text(vector_size, step_bytes <= room))
        train, gather, finish = map(module.get_function, ("train", "gather", "finish"))
    except Exception as error:
        raise RuntimeError(
            f"device='cuda' could not compile its kernels ({error}). CuPy needs the NVRTC of its "
            f"own CUDA version. Install the CUDA Toolkit, {_OR_THE_CPU}"
        ) from error
    train.max_dynamic_shared_size_bytes = room
    blocks = _BLOCKS_A_PROCESSOR * attributes["MultiProcessorCount"]
    return Program(train, gather, finish, step_bytes if step_bytes <= room else 0, blocks)


def free_bytes() -> int:
    """Count the memory that CuPy may still take, within any limit that is set on its pool."""
    pool = cupy.get_default_memory_pool()
    free: int = cupy.cuda.Device().mem_info[0] + pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free


def release_free_memory() -> None:
    cupy.get_default_memory_pool().free_all_blocks()


def empty(shape: int | tuple[int, ...], dtype: DTypeLike) -> OnCard:
    return cupy.empty(shape, dtype)


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> OnCard:
    return cupy.zeros(shape, dtype)


def upload(array: NDArray[Any]) -> OnCard:
    """``cupy.asarray`` would copy it to pinned memory first, and keep that."""
    copy = empty(array.shape, array.dtype)
    copy.set(array)
    return copy
