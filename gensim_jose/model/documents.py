"""The rows of ``dv``, and what is known of each. Only here are any appended or removed."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core import sphere
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.corpus.census import Tags
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.model.keyed_vectors import CHANGING, Vectors, lengths_of

logger = logging.getLogger(__name__)

Marks = NDArray[np.bool_]


class Facts(NamedTuple):
    """The attributes of some rows, under their names in ``dv.expandos``."""

    word_count: Indices
    doc_count: Indices
    is_wordless: Marks  # the row had no known word to learn from
    is_label: Marks  # the tag only ever stood beside a document's own

    @classmethod
    def unread(cls, count: int) -> Facts:
        """Rows stay wordless until training sees a known word of theirs."""
        return cls(
            word_count=np.zeros(count, np.int64),
            doc_count=np.zeros(count, np.int64),
            is_wordless=np.ones(count, bool),
            is_label=np.zeros(count, bool),
        )

    @classmethod
    def of(cls, dv: Vectors) -> Facts:
        return cls(*(dv.expandos[name] for name in cls._fields))


def append(dv: Vectors, tags: Sequence[Hashable], facts: Facts, vectors: Floats | None) -> None:
    """Append new tags. Without `vectors`, ``vocabulary.add_missing_rows`` must follow.

    Searches go on meanwhile. So the arrays are replaced in one stroke, and the keys come last.
    """

    def joined(name: str, old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
        if not len(dv):
            return new
        whole = dv.extended(name, old, len(dv) + len(tags))
        whole[len(dv) :] = new
        return whole

    with CHANGING:
        expandos = dict(dv.expandos)
        for name, values in facts._asdict().items():
            expandos[name] = joined(name, expandos.get(name, values[:0]), values)
        for name in expandos.keys() - set(Facts._fields):  # kept columns, and the user's own
            blank = None if expandos[name].dtype == object else 0
            expandos[name] = dv.extended(name, expandos[name], len(dv) + len(tags), blank)
        changes: dict[str, object] = {"expandos": expandos}
        if vectors is not None:
            changes["vectors"] = joined("vectors", np.asarray(dv.vectors, np.float32), vectors)
            changes["norms"] = None
            if (norms := dv.norms) is not None and len(norms) == len(dv):
                changes["norms"] = joined("norms", norms, lengths_of(vectors))
        grow_locks(dv, len(dv), len(dv) + len(tags))
        dv.__dict__.update(changes)
        dv.append_tags(tags)


def rows_to_remove(dv: Vectors, tags: Sequence[Hashable]) -> list[int]:
    if any(isinstance(tag, (bool, np.bool_)) for tag in tags):
        raise TypeError("give tags, not True and False; np.flatnonzero(mask) gives positions")
    rows = [dv.row_of(tag) for tag in tags]
    if -1 in rows:
        raise KeyError(
            f"no document has the tag {tags[rows.index(-1)]!r}, and nothing was removed. Tags look "
            f"like {dv.index_to_key[:3]}."
        )
    return rows


def remove(dv: Vectors, rows: Indices) -> None:
    """Searches go on meanwhile, so everything is made anew and replaced in one stroke."""
    kept = np.delete(np.arange(len(dv)), rows)
    rest = Vectors(dv.vector_size)
    rest.append_tags([dv.index_to_key[row] for row in kept])
    changes = {
        "index_to_key": rest.index_to_key,
        "key_to_index": rest.key_to_index,
        # A removed int must not be taken for the position of another document.
        "has_moved_ints": dv.has_moved_ints or len(dv.key_to_index) < len(dv),
        "vectors": np.asarray(dv.vectors)[kept],
        "expandos": {name: old[kept[kept < len(old)]] for name, old in dv.expandos.items()},
        "norms": None,
        "_room": {},
    }
    if (locks := np.asarray(dv.vectors_lockf)).shape == (len(dv),) and len(dv) > 1:
        changes["vectors_lockf"] = locks[kept] if len(kept) else np.ones(1, np.float32)
    dv.__dict__.update(changes)


def grow_locks(vectors: Vectors, before: int, size: int) -> None:
    """Leave new rows unlocked, where each row has its own lock."""
    locks = np.asarray(getattr(vectors, "vectors_lockf", 1))
    if locks.shape == (before,) and before > 1:
        vectors.vectors_lockf = vectors.extended("locks", locks, size, fill=1)


def register(dv: Vectors, tags: Tags) -> Indices:
    """Append a corpus's new tags, and add up every tag's counts. Returns their rows."""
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
    if tags.is_label is None:
        facts.is_label[rows] = False
    else:
        facts.is_label[rows[new]] = tags.is_label[new]
    facts.word_count[rows] += tags.word_counts
    facts.doc_count[rows] += tags.doc_counts
    return rows


def rows_of_names(dv: Vectors, names: Sequence[Hashable]) -> Indices:
    rows = look_up(dv.key_to_index, names).astype(np.int64)
    if len(dv.key_to_index) < len(dv):  # a table's int id may be its own row
        for place in np.flatnonzero(rows < 0).tolist():
            rows[place] = dv.row_of(names[place])
    return rows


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


def labels(dv: Vectors) -> Marks:
    return _attribute(dv, "is_label", bool)


def mark_labels_by_counts(dv: Vectors, corpus_count: int) -> None:
    """Format 1 kept no such mark. It can be told where `dv` was built from a single corpus.

    If each document has a tag to itself, and many have a shared one, the shared ones are labels.
    """
    if "is_label" in dv.expandos or "doc_count" not in dv.expandos:
        return
    counts = np.asarray(dv.expandos["doc_count"])
    is_shared = counts > 1
    if (
        np.count_nonzero(counts == 1) >= corpus_count
        and 2 * counts[is_shared].sum() >= corpus_count
    ):
        dv.expandos["is_label"] = is_shared


def scatter(dv: Vectors, rows: Indices) -> None:
    """Take those of `rows` that are still wordless away from the pole, where all would be alike."""
    is_free = np.broadcast_to(np.ravel(dv.vectors_lockf) != 0, len(dv))
    rows = rows[wordless(dv)[rows] & is_free[rows]]
    starts = dv.vectors[rows]
    starts[:, 0] = 0
    sphere.normalise(starts)
    dv.vectors[rows] = starts


def note_words(dv: Vectors, rows: Indices) -> None:
    """Record that these rows have a known word."""
    marks = dv.expandos.get("is_wordless", np.zeros(0, bool))
    marks[rows[(rows >= 0) & (rows < len(marks))]] = False
