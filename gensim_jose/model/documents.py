"""The rows of ``dv``, and what is known of each. Documents are appended here, and only here."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Indices
from gensim_jose.corpus.census import Tags
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.model.keyed_vectors import Vectors

logger = logging.getLogger(__name__)

Marks = NDArray[np.bool_]


class Facts(NamedTuple):
    """The attributes of some rows, under their names in ``dv.expandos``."""

    word_count: Indices
    doc_count: Indices
    is_wordless: Marks  # the row had no known word to learn from

    @classmethod
    def unread(cls, count: int) -> Facts:
        """Rows stay wordless until training sees a known word of theirs."""
        return cls(np.zeros(count, np.int64), np.zeros(count, np.int64), np.ones(count, bool))

    @classmethod
    def of(cls, dv: Vectors) -> Facts:
        return cls(*(dv.expandos[name] for name in cls._fields))


def append(dv: Vectors, tags: Sequence[Hashable], facts: Facts, vectors: Floats | None) -> None:
    """Append new tags. Without `vectors`, ``vocabulary.add_missing_rows`` must follow."""
    before = len(dv)

    def joined(name: str, old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
        if not before:
            return new
        whole = dv.extended(name, old, before + len(tags))
        whole[before:] = new
        return whole

    for name, values in facts._asdict().items():
        old = dv.expandos.get(name, values[:0])
        dv.expandos[name] = joined(name, old, values)
    grow_locks(dv, before, before + len(tags))
    if vectors is not None:
        dv.vectors = joined("vectors", np.asarray(dv.vectors, np.float32), vectors)
        dv.norms = None
    dv.append_tags(tags)


def grow_locks(vectors: Vectors, before: int, size: int) -> None:
    """Leave new rows unlocked, where each row has its own lock."""
    locks = np.asarray(getattr(vectors, "vectors_lockf", 1))
    if locks.shape == (before,) and before > 1:
        vectors.vectors_lockf = vectors.extended("locks", locks, size, fill=1)


def register(dv: Vectors, tags: Tags) -> None:
    """Append a corpus's new tags, and add up every tag's counts."""
    rows = np.concatenate([dv.rows_of(tags.numbers), rows_of_names(dv, tags.names)])
    new = np.flatnonzero(rows < 0)
    rows[new] = len(dv) + np.arange(len(new))
    is_number = new < len(tags.numbers)
    numbers = tags.numbers[new[is_number]]
    keys: Sequence[int] = range(len(dv), len(dv) + len(numbers))
    if not np.array_equal(numbers, rows[new[is_number]]):
        logger.warning(
            "the int tags are not 0, 1, 2 and so on. Look a document up as dv[tag]; "
            "its row in dv.vectors is dv.get_index(tag)."
        )
        keys = numbers.tolist()
    names = [tags.names[index] for index in new[~is_number] - len(tags.numbers)]
    for part in (keys, names):
        append(dv, part, Facts.unread(len(part)), None)
    facts = Facts.of(dv)
    facts.word_count[rows] += tags.word_counts
    facts.doc_count[rows] += tags.doc_counts


def rows_of_names(dv: Vectors, names: Sequence[Hashable]) -> Indices:
    return look_up(dv.key_to_index, names, len(names)).astype(np.int64)


def rows_of_codes(dv: Vectors, codes: Indices, named_rows: Indices) -> Indices:
    """Turn a lexicon's tag codes into rows of `dv`, or -1."""
    is_number = codes >= 0
    rows = np.empty(len(codes), np.int64)
    rows[is_number] = dv.rows_of(codes[is_number])
    rows[~is_number] = named_rows[-1 - codes[~is_number]]
    return rows


def _attribute(dv: Vectors, name: str, kind: type) -> NDArray[Any]:
    """Return one value a row. Rows that were appended by hand have none, and get zero."""
    values: NDArray[Any] = np.asarray(dv.expandos.get(name, ()), kind)[: len(dv)]
    missing = len(dv) - len(values)
    return np.pad(values, (0, missing)) if missing else values


def lengths(dv: Vectors) -> Indices:
    """Return the number of tokens that carry each tag, as far as it is known."""
    return _attribute(dv, "word_count", np.int64)


def wordless(dv: Vectors) -> Marks:
    """Mark the rows that had no known word to learn from, and so hold only their random start."""
    return _attribute(dv, "is_wordless", bool)


def note_words(dv: Vectors, rows: Indices) -> None:
    """Record that these rows have a known word."""
    marks = dv.expandos.get("is_wordless", np.zeros(0, bool))
    marks[rows[(rows >= 0) & (rows < len(marks))]] = False
