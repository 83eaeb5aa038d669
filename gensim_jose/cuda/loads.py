"""A corpus on the GPU, in loads that are large enough to keep all of it busy."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import Batch
from gensim_jose.cuda import card

LOAD_BYTES = 1 << 27


class Load(NamedTuple):
    """Batches, joined on the GPU."""

    outline: Batch  # all but the tokens, for the host to order the pieces by
    arrays: dict[str, card.OnCard]
    longest: int  # of its pieces

    @classmethod
    def of(cls, batches: Sequence[Batch], words: int, documents: int) -> Load:
        """The kernels trust the batches, so they are checked against the model's sizes here."""
        tokens, start = card.empty(sum(len(batch.tokens) for batch in batches), np.int32), 0
        for batch in batches:
            if batch.tokens.max(initial=-1) >= words or batch.tags.max(initial=-1) >= documents:
                raise ValueError("the corpus refers to rows that the model does not have")
            tokens[start : start + len(batch.tokens)].set(batch.tokens)
            start += len(batch.tokens)
        outline = Batch.join([replace(batch, tokens=np.empty(0, np.int32)) for batch in batches])
        arrays = {name: card.upload(array) for name, array in vars(outline).items()}
        return cls(outline, arrays | {"tokens": tokens}, int(outline.lengths.max(initial=0)))


def loads_of(batches: Iterable[Batch], words: int, documents: int) -> Iterator[Load]:
    held: list[Batch] = []
    size = 0
    for batch in filter(len, batches):
        held.append(batch)
        size += sum(array.nbytes for array in vars(batch).values())
        if size >= LOAD_BYTES:
            yield Load.of(held, words, documents)
            held, size = [], 0
    if held:
        yield Load.of(held, words, documents)
