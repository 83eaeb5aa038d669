"""Choosing the rows of ``dv`` for new tags, and the row order after a removal.

As in Doc2Vec, the int tag n normally gets row n, and padding rows fill any gaps. Other tags are
appended. If an int tag cannot have its row, ``ints_are_keys`` is set, and new int tags are from
then on appended like any other tag.
"""

from __future__ import annotations

import logging
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core.arguments import is_int
from gensim_jose.core.batch import Indices
from gensim_jose.core.compat import strict_zip
from gensim_jose.plugin.model.document_rows import DocumentRows

logger = logging.getLogger(__name__)

# Int tags become ordinary keys if the number of padding rows would reach both of these limits.
MAX_PADDING_ROWS = 1 << 20
MAX_PADDING_PER_DOCUMENT = 10


class Plan(NamedTuple):
    """The changes that inserting some new tags makes to a ``Documents``."""

    rows: Indices  # the row of each new tag
    size: int  # the number of rows after the insertion
    keys: dict[Hashable, int]  # the entries to set in ``key_to_index``
    moves: dict[int, int]  # old row to new row, for each label that an int tag displaces
    changes: dict[str, Any]  # new values of other attributes

    def tags_from(self, start: int) -> Sequence[Hashable]:
        """Return the tags of all rows from `start` on, for a plan that only appends rows."""
        if not self.keys:
            return range(start, self.size)
        tags: list[Hashable] = list(range(start, self.size))
        for tag, row in self.keys.items():
            tags[row - start] = tag
        return tags


def _label_rows_to_move(
    store: DocumentRows, numbers: Indices, new_tag_count: int
) -> Indices | None:
    """Return the rows of the labels that must move so that the int tags `numbers` get their rows.

    Return None if a document occupies one of those rows, or if too much padding would be needed.
    `new_tag_count` is the number of all new tags, whether ints or not.
    """
    size = max(int(numbers.max()) + 1, len(store))
    if size > len(store) + len(numbers):
        documents = int(np.count_nonzero(store.is_in_use)) + new_tag_count
        if size - documents >= max(MAX_PADDING_ROWS, MAX_PADDING_PER_DOCUMENT * documents):
            return None
    occupied = numbers[numbers < len(store)]
    occupied = occupied[store.serials[occupied] > 0]
    return occupied if store.is_label[occupied].all() else None


def plan(store: DocumentRows, tags: Sequence[Any], are_ids: bool, may_move: bool) -> Plan:
    """Choose rows for new tags. Only labels are ever moved, so documents keep their order.

    `are_ids` says that the tags are a table's ids, which are never row numbers. `may_move` says
    whether labels may be moved, which is not allowed during training.
    """
    ints_are_keys = store.ints_are_keys or are_ids
    if isinstance(tags, range) and tags.start == len(store) and not ints_are_keys:
        # This fast path for consecutive new numbers avoids the large temporary arrays below.
        size = len(store) + len(tags)
        next_number = max(store.next_number, size)
        return Plan(
            np.arange(len(store), size, dtype=np.int64), size, {}, {}, {"next_number": next_number}
        )
    if isinstance(tags, range):
        int_indices, numbers = np.arange(len(tags)), np.arange(tags.start, tags.stop, dtype=object)
    else:
        int_indices = np.flatnonzero([is_int(tag) for tag in tags])
        numbers = np.array([tags[index] for index in int_indices.tolist()], object)
    highest = int(numbers.max(initial=-1))
    label_rows: Indices | None = np.empty(0, np.int64)
    if len(numbers) and not ints_are_keys:
        can_be_rows = numbers.min() >= 0 and highest < 2**62
        label_rows = (
            _label_rows_to_move(store, numbers.astype(np.int64), len(tags)) if can_be_rows else None
        )
    if label_rows is None or (len(label_rows) and not may_move):
        logger.warning(
            "these int tags cannot be used as row numbers. Use dv[tag] to get a document's vector, "
            "and dv.get_index(tag) to get its row in dv.vectors."
        )
        ints_are_keys, label_rows = True, np.empty(0, np.int64)
    rows, end = np.full(len(tags), -1, np.int64), len(store)
    if not ints_are_keys:
        rows[int_indices], end = numbers, max(highest + 1, end)
    moves = dict(strict_zip(label_rows.tolist(), range(end, end + len(label_rows))))
    appended = np.flatnonzero(rows < 0)
    rows[appended] = end + len(moves) + np.arange(len(appended))
    keys = {store.index_to_key[old]: new for old, new in moves.items()}
    keys.update(strict_zip(map(tags.__getitem__, appended.tolist()), rows[appended].tolist()))
    changes = {"ints_are_keys": ints_are_keys, "next_number": max(store.next_number, highest + 1)}
    return Plan(rows, end + len(moves) + len(appended), keys, moves, changes)


def rows_after_removal(store: DocumentRows, removed_rows: Indices) -> Indices:
    """Return the old row number for each row that remains, or -1 for a row that becomes padding.

    Int tags that are row numbers must not move, so removed rows before them become padding. The
    rows after them are compacted.
    """
    is_kept = store.is_in_use
    is_kept[removed_rows] = False
    has_key = np.zeros(len(store), bool)
    has_key[list(store.key_to_index.values())] = True
    fixed_count = int(np.flatnonzero(is_kept & ~has_key).max(initial=-1)) + 1
    if not store.ints_are_keys and is_kept[fixed_count:].any():
        # Keep the rows of removed int tags free, because those tags may be added again.
        fixed_count = min(store.next_number, len(store))
    fixed_rows = np.arange(fixed_count)
    fixed_rows[removed_rows[removed_rows < fixed_count]] = -1
    return np.append(fixed_rows, fixed_count + np.flatnonzero(is_kept[fixed_count:]))
