"""The kernels' source, and the layout of their arguments and working memory."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.rule import Rule, Weights

THREADS = 128  # in a thread block
_ANCHORS = 8
_FILES = "inputs.cu", "step.cu", "train.cu", "pool.cu"


def _struct(**names_by_type: str) -> np.dtype[Any]:
    fields = [(name, kind) for kind, names in names_by_type.items() for name in names.split()]
    return np.dtype(fields, align=True)


# The structs of the same names, where a pointer is a uint64.
MODEL = _struct(
    uint64=" ".join(Weights._fields),
    int32="word_count window shrink_windows bag_size negatives",
    float32="margin negative_rate document_weight pooled_weight repeat_power "
    "pair_weight damping fading short_length",
)
PIECES = _struct(
    uint64="tokens offsets tags tag_offsets order scratch", int64="scratch_bytes count longest"
)
SLICES = _struct(uint64="bounds sizes alphas seeds next results", int64="count halves_anchors")
SUMS = _struct(uint64="keep by_word by_block seed", float32="pooled_weight")


def filled(struct: np.dtype[Any], values: Mapping[str, Any]) -> NDArray[Any]:
    """Make a kernel's argument. An array on the GPU stands for its address."""
    fields = (values[name] for name in struct.names or ())
    return np.array(
        [tuple(each if np.isscalar(each) else each.data.ptr for each in fields)], struct
    )


def _row_bytes(vector_size: int) -> int:
    return 32 * -(-vector_size // 8) + 16 * _ANCHORS + 16


def step_bytes(vector_size: int, rule: Rule) -> int:
    """Measure the rows of the largest step: anchors, contexts, the document, and words."""
    assert rule.block
    is_cut = rule.window and rule.shrink_windows
    positives = rule.window + 1 if is_cut else 2 * rule.window + _ANCHORS
    return (2 * _ANCHORS + 1 + rule.block.negatives + positives) * _row_bytes(vector_size)


def training_scratch_bytes(vector_size: int, longest: int) -> int:
    return 16 * -(-(vector_size + longest) // 4)


def pooling_scratch_bytes(longest: int) -> int:
    return 8 * 5 * longest


def text(vector_size: int, has_shared_rows: bool) -> str:
    """Return the source with its size fixed, so that the loops over a row can be unrolled."""
    constants = {
        "DIM": vector_size,
        "THREADS": THREADS,
        "ROW_BYTES": _row_bytes(vector_size),
        "HAS_SHARED_ROWS": int(has_shared_rows),
    }
    folder = resources.files("gensim_jose.cuda")
    defines = [f"#define {name} {value}\n" for name, value in constants.items()]
    return "".join(defines + [folder.joinpath(name).read_text("utf-8") for name in _FILES])
