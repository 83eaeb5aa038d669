"""Which row a tag gets. As in Doc2Vec an int tag is its own row, and padding fills the gaps."""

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

# Padding must stay under so many rows, or under so many for each document.
MOST_PADDING = 1 << 20
MOST_PADDING_A_DOCUMENT = 10


class Plan(NamedTuple):
    rows: Indices  # of the new tags
    size: int  # of the store afterwards
    keys: dict[Hashable, int]  # what ``key_to_index`` gains
    moves: dict[int, int]  # from each label's row that an int tag takes, to its new one
    changes: dict[str, Any]  # to the store's other attributes

    def tags_from(self, start: int) -> Sequence[Hashable]:
        if not self.keys:
            return range(start, self.size)
        tags: list[Hashable] = list(range(start, self.size))
        for tag, row in self.keys.items():
            tags[row - start] = tag
        return tags


def _labels_in_the_way(store: DocumentRows, numbers: Indices, count: int) -> Indices | None:
    """Return the rows that must move for these tags to be their rows, or None if they cannot."""
    size = max(int(numbers.max()) + 1, len(store))
    if size > len(store) + len(numbers):
        documents = int(np.count_nonzero(store.is_document)) + count
        if size - documents >= max(MOST_PADDING, MOST_PADDING_A_DOCUMENT * documents):
            return None
    taken = numbers[numbers < len(store)]
    taken = taken[store.serials[taken] > 0]
    return taken if store.is_label[taken].all() else None


def plan(store: DocumentRows, tags: Sequence[Any], are_ids: bool, may_move: bool) -> Plan:
    """Find rows for new tags. Only labels ever make way, so documents keep their order."""
    ints_are_keys = store.ints_are_keys or are_ids
    if isinstance(tags, range) and tags.start == len(store) and not ints_are_keys:
        # The usual case needs none of the arrays below, which take 60 bytes for each tag.
        size = len(store) + len(tags)
        next_number = max(store.next_number, size)
        return Plan(np.arange(len(store), size), size, {}, {}, {"next_number": next_number})
    if isinstance(tags, range):
        places, numbers = np.arange(len(tags)), np.arange(tags.start, tags.stop, dtype=object)
    else:
        places = np.flatnonzero([is_int(tag) for tag in tags])
        numbers = np.array([tags[place] for place in places.tolist()], object)
    highest = int(numbers.max(initial=-1))
    in_the_way: Indices | None = np.empty(0, np.int64)
    if len(numbers) and not ints_are_keys:
        can_be_rows = numbers.min() >= 0 and highest < 2**62
        in_the_way = (
            _labels_in_the_way(store, numbers.astype(np.int64), len(tags)) if can_be_rows else None
        )
    if in_the_way is None or (len(in_the_way) and not may_move):
        logger.warning(
            "these int tags cannot be their own rows. Look a document up as dv[tag]; its row in "
            "dv.vectors is dv.get_index(tag)."
        )
        ints_are_keys, in_the_way = True, np.empty(0, np.int64)
    rows, end = np.full(len(tags), -1, np.int64), len(store)
    if not ints_are_keys:
        rows[places], end = numbers, max(highest + 1, end)
    moves = dict(strict_zip(in_the_way.tolist(), range(end, end + len(in_the_way))))
    named = np.flatnonzero(rows < 0)
    rows[named] = end + len(moves) + np.arange(len(named))
    keys = {store.index_to_key[old]: new for old, new in moves.items()}
    keys.update(strict_zip(map(tags.__getitem__, named.tolist()), rows[named].tolist()))
    changes = {"ints_are_keys": ints_are_keys, "next_number": max(store.next_number, highest + 1)}
    return Plan(rows, end + len(moves) + len(named), keys, moves, changes)


def rows_after_removal(store: DocumentRows, gone: Indices) -> Indices:
    """Return the old row of each row that is left, or -1 where padding takes a document's place."""
    stays = store.is_document
    stays[gone] = False
    is_named = np.zeros(len(store), bool)
    is_named[list(store.key_to_index.values())] = True
    fixed = int(np.flatnonzero(stays & ~is_named).max(initial=-1)) + 1
    if not store.ints_are_keys and stays[fixed:].any():  # removed ints may come back
        fixed = min(store.next_number, len(store))
    head = np.arange(fixed)
    head[gone[gone < fixed]] = -1
    return np.append(head, fixed + np.flatnonzero(stays[fixed:]))
