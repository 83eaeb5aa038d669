"""Which rows the documents of an untagged corpus stand for.

The first such corpus is tagged from 0, and each later one goes on from there. ``train`` is not
told which it has been given, so the model knows each by its opening: checksums of its first
documents. Without that, a second corpus would overwrite the vectors of the first.
"""

from __future__ import annotations

import numpy as np

from gensim_jose.model.embedding import Embedding


def next_free(embedding: Embedding) -> int:
    """Return the number after every int tag that the model has, or has had."""
    dv = embedding.dv
    if not dv.key_to_index:
        return max(len(dv), embedding.used_positions)
    numbers = (int(tag) for tag in dv.index_to_key if isinstance(tag, int | np.integer))
    return max(max(numbers, default=-1) + 1, embedding.used_positions)


def start_of(embedding: Embedding, opening: list[int]) -> int | None:
    """Return the first tag of the corpus that began in this way, which may have grown since."""
    for start, known in reversed(embedding.openings):
        if known[: len(opening)] == opening[: len(known)]:
            return start
    return None


def claim(embedding: Embedding, opening: list[int]) -> int:
    """Return the first tag of a new corpus."""
    start = next_free(embedding)
    embedding.openings = (*embedding.openings, (start, opening))
    return start


def start_in_training(embedding: Embedding, opening: list[int], count: int | None) -> int | None:
    """A model that was built from a file or from tags has no opening, so there the size decides."""
    dv = embedding.dv
    if not embedding.openings and not dv.key_to_index and count == len(dv):
        return 0
    return start_of(embedding, opening)
