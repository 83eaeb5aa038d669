import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Batch, Floats, Indices
from gensim_jose.core.rule import Rule, Weights

def instruction_sets() -> tuple[str, ...]: ...
def instruction_set() -> str: ...
def alias_table(weights: NDArray[np.float64]) -> NDArray[np.uint32]: ...
def normalise_rows(matrix: Floats, tolerance: float, keeps_zeros: bool = False) -> None: ...

class Kernel:
    def __init__(
        self, rule: Rule, weights: Weights, trainable: bool = False, own_rows: int = 0
    ) -> None: ...
    @property
    def stopped(self) -> bool: ...
    def stop(self) -> None: ...
    def train(
        self,
        batch: Batch,
        order: Indices,
        first_alpha: float,
        last_alpha: float,
        seed: int,
        halves_anchors: bool = False,
        copies: RowCopies | None = None,
    ) -> tuple[int, float, float]: ...
    def gather(
        self,
        batch: Batch,
        order: Indices,
        pooled_weight: float,
        keep: NDArray[np.uint32],
        sums: Floats,
        seed: int,
        rounds: bool = False,
    ) -> NDArray[np.float64]: ...
    def finish(self, batch: Batch, order: Indices) -> None: ...
    def infer(
        self,
        batch: Batch,
        rates: Floats,
        alpha: float,
        min_alpha: float,
        epochs: int,
        seed: int,
        extras: Floats | None = None,
    ) -> Floats: ...

class RowCopies:
    def __init__(self, kernel: Kernel) -> None: ...
    def begin_round(self, is_repeated: NDArray[np.uint8] | None, merged_words: int) -> None: ...
    def merge(self, workers: list[RowCopies], word_count: int) -> None: ...

def pack_rows(matrix: Floats, rows: Indices) -> NDArray[np.int16]: ...
def take_over_rows(
    matrix: Floats, rows: Indices, merged: NDArray[np.int16], sent: NDArray[np.int16] | None = None
) -> None: ...
def merge_rows(
    base: Floats, rows: Indices, versions: list[tuple[NDArray[np.bool_], NDArray[np.int16]]]
) -> NDArray[np.int16]: ...
