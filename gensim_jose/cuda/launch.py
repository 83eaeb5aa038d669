"""The kernel's source and its argument, for CuPy or for a host compiler."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.rule import Rule

MAX_VECTOR_SIZE = 1024
MAX_NEGATIVES = 256
WARPS_A_BLOCK = 4

MODEL_ARRAYS = (
    *("words", "contexts", "documents", "word_rates", "context_rates", "document_rates"),
    *("keep", "alias"),
)
BATCH_ARRAYS = ("tokens", "offsets", "tags", "tag_offsets")
_POINTERS = (*MODEL_ARRAYS, *BATCH_ARRAYS, "order", "kept", "next", "tally")
_INTS = ("window", "shrink_windows", "fresh_negatives", "cosine_negatives", "epochs")
_FLOATS = ("margin", "pair_weight", "document_weight", "negative_rate", "first_alpha", "last_alpha")

# struct Work in kernel.cu
_WORK = np.dtype(
    [(name, np.uint64) for name in (*_POINTERS, "seed", "pieces")]
    + [(name, np.int32) for name in ("vocabulary", *_INTS)]
    + [(name, np.float32) for name in _FLOATS],
    align=True,
)


def source(vector_size: int, rule: Rule) -> str:
    """Return the kernel with its sizes fixed, so that rows stay in registers."""
    sizes = {
        "DIM": vector_size,
        "NEGATIVES": rule.negatives,
        "SHARE_NEGATIVES": rule.share_negatives,
    }
    text = resources.files(__package__).joinpath("kernel.cu").read_text("utf-8")
    return "".join(f"#define {name} {int(value)}\n" for name, value in sizes.items()) + text


def work(rule: Rule, addresses: Mapping[str, int], **numbers: float) -> NDArray[Any]:
    """Fill the kernel's one argument."""
    values = {**rule._asdict(), **addresses, **numbers}
    return np.array([tuple(values[name] for name in _WORK.names or ())], _WORK)
