"""A corpus's tags against the store: which documents it holds already, and adding the others."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Hashes, Indices, Mask
from gensim_jose.corpus import identity
from gensim_jose.corpus.counts import Tags
from gensim_jose.plugin.model.document_rows import DocumentRows, Removal
from gensim_jose.plugin.model.documents import Documents, NewRows, hash_tags
from gensim_jose.plugin.model.keyed_vectors import CHANGING

logger = logging.getLogger(__name__)

# Lengths tell a corpus from another if so large a share agree, and chance would seldom do that.
_SHARE_OF_EQUAL_LENGTHS = 0.9
_SURPRISE_BITS = 20


def text_hashes(store: DocumentRows) -> Hashes:
    """Return each row's hash, or 0 for one that holds no single known text."""
    is_shared = store.is_label | (store.doc_counts > 1)
    return np.where(is_shared, 0, store.hashes) if is_shared.any() else store.hashes


def rows_by_tag(store: DocumentRows, tags: Tags) -> Indices:
    return np.concatenate([store.rows_of(tags.numbers), store.rows_of(tags.names)])


def holds_other_text(store: DocumentRows, tags: Tags, rows: Indices) -> Mask:
    """Mark the tags whose row holds one known document, which is not the one in this corpus."""
    known = np.flatnonzero(rows >= 0)
    stored = store.hashes[rows[known]]
    is_single = (store.doc_counts[rows[known]] <= 1) & ~store.is_label[rows[known]]
    marks = np.zeros(len(rows), bool)
    marks[known] = is_single & (stored != 0) & (stored != tags.hashes[known])
    return marks


def _rows_by_lengths(store: Documents, lengths: Indices) -> Indices:
    """Find an untagged corpus among the rows of unknown text, with or without removed documents."""
    best = np.full(len(lengths), -1)
    by_number = store.rows_of(np.arange(min(store.next_number, 2 * len(store) + len(lengths))))
    is_unknown = np.append(store.is_text & (store.hashes == 0), False)
    counted = np.append(store.word_counts // np.maximum(store.doc_counts, 1), 0)
    for rows in (by_number, np.flatnonzero(is_unknown)):
        stored = np.where(is_unknown[rows], counted[rows], -1)
        starts = np.arange(len(rows))
        for place, length in enumerate(lengths[:64].tolist()):
            there = stored[np.minimum(starts + place, len(rows) - 1)]
            starts = starts[(there == length) | (there < 0) | (starts + place >= len(rows))]
        for start in starts[:64].tolist():
            here = stored[start : start + len(lengths)]
            places = np.flatnonzero(here >= 0)
            is_most = len(here) == len(lengths) or len(here) >= min(len(rows), 64)
            if is_most and len(places) > np.count_nonzero(best >= 0):  # noqa: SIM102
                if np.array_equal(here[places], lengths[places]):
                    best[:] = -1
                    best[places] = rows[start + places]
    return best


def _surprise(lengths: Indices, stored: Indices) -> float:
    """Return in bits how unlikely it is that these lengths stand anywhere among the stored ones."""
    stored = np.sort(stored)
    equals = np.searchsorted(stored, lengths, "right") - np.searchsorted(stored, lengths)
    return float(np.log2(len(stored) / np.maximum(equals, 1)).sum() - np.log2(len(stored)))


def supply_hashes(store: Documents, tags: Tags, is_adding: bool = False) -> None:
    """Let a corpus of the same lengths say what rows of unknown text hold, as old models' are."""
    store.catch_up()
    is_unknown = store.is_document & (store.hashes == 0)
    if not is_unknown.any() or not len(tags) or not tags.hashes.any():
        return
    if tags.is_untagged:
        rows = _rows_by_lengths(store, tags.word_counts)
    else:
        rows = rows_by_tag(store, tags)
    places = np.flatnonzero((rows >= 0) & is_unknown[rows] & (tags.doc_counts == 1))
    rows, lengths = rows[places], tags.word_counts[places]
    # Earlier releases counted a document again in each update that held it.
    agrees = store.word_counts[rows] == lengths * store.doc_counts[rows]
    if tags.is_untagged and _surprise(lengths, store.word_counts[is_unknown]) < _SURPRISE_BITS:
        # That is little evidence. It may pass for the whole corpus, but must cost no document.
        is_whole = len(rows) == np.count_nonzero(is_unknown) >= len(tags) - len(store.removed)
        agrees &= is_whole and not is_adding
    if agrees.any() and agrees.mean() >= _SHARE_OF_EQUAL_LENGTHS:
        agrees &= ~store.is_label[rows]
        store.set_texts(rows[agrees], tags.hashes[places[agrees]], lengths[agrees])
        store.doc_counts[rows[agrees]] = 1
        if tags.is_untagged and isinstance(first := store.index_to_key[rows[0]], int):
            gaps = np.setdiff1d(np.arange(len(tags)), places)
            store.supply_removed((gaps + first - places[0]).tolist(), tags.hashes[gaps])


def was_removed(store: DocumentRows, tags: Tags, places: Indices) -> Mask:
    """Mark those of `places` in the corpus that hold a document which was removed."""
    if not len(store.removed):
        return np.zeros(len(places), bool)
    removed_tags, removed_texts, *_ = store.removed.T
    if tags.is_untagged:
        return identity.rows_of_texts(removed_texts, tags.hashes[places]) >= 0
    of_tags = hash_tags(tags.at(places))
    is_same = np.isin(of_tags ^ tags.hashes[places], removed_tags ^ removed_texts)
    return is_same | np.isin(of_tags, removed_tags[removed_texts == 0])


class Found(NamedTuple):
    """For each tag of a corpus: its row in the store, and whether it is to be added."""

    rows: Indices  # -1 for a new or a removed document
    is_new: Mask


def _held_and_removed(store: Documents, tags: Tags) -> tuple[Indices, Mask]:
    supply_hashes(store, tags, is_adding=True)
    if not tags.is_untagged:
        rows = rows_by_tag(store, tags)
        return rows, (rows < 0) & was_removed(store, tags, np.arange(len(tags)))
    stored, removed = text_hashes(store), store.removed[:, Removal.TEXT]
    rows = identity.repeated_rows(stored, tags.hashes, tags.word_counts, removed)
    return np.where(rows < len(stored), rows, -1), rows >= len(stored)


def held_rows(store: Documents, tags: Tags) -> Indices:
    """Return the row of each document that the store has already, and -1 for the others."""
    return _held_and_removed(store, tags)[0]


def find_new(store: Documents, tags: Tags) -> Found:
    """Find the documents to add. A removed one stays out if it comes among others that are held."""
    rows, is_removed = _held_and_removed(store, tags)
    if rows.max(initial=-1) < 0:  # this takes no memory
        return Found(np.broadcast_to(np.int64(-1), len(rows)), rows < 0)
    is_held = (rows >= 0) & ~np.append(store.is_label, False)[rows]
    if not (is_removed.any() and is_held.any()):
        return Found(rows, rows < 0)
    warn_of_removed(int(is_removed.sum()))
    return Found(rows, (rows < 0) & ~is_removed)


def warn_of_removed(count: int) -> None:
    if count:
        logger.warning(
            "left out %i documents that were removed from the model. To bring them back, add "
            "them by themselves.", count,
        )  # fmt: skip


def reused_id(tag: Hashable) -> ValueError:
    return ValueError(
        f"the id {tag!r} is in the model with another text, and nothing was added. Give new rows "
        "new ids or, to replace a document, remove it first."
    )


def refuse_reused_ids(store: DocumentRows, tags: Tags, found: Found) -> None:
    """A table's ids may start afresh each month, and must not take over the earlier rows."""
    for place in np.flatnonzero(holds_other_text(store, tags, found.rows))[:1]:
        raise reused_id(*tags.at([place]))
    for tag in tags.at(np.flatnonzero(found.is_new)):
        is_digits = isinstance(tag, str) and tag.isdecimal() and len(tag) < 20
        twin = int(tag) if is_digits else str(tag)
        if twin != tag and str(twin) == str(tag) and twin in store.key_to_index:
            raise ValueError(
                f"the id {tag!r} is in the model as {twin!r}, and nothing was added. Leave that "
                "row out, and give the ids one type."
            )


def insert(
    store: Documents, tags: Tags, found: Found, vectors: Floats, is_wordless: Mask
) -> Indices:
    """Add the new documents with these vectors, and return every tag's row, or -1."""
    # If all are new, the store shares the corpus's arrays. It copies them before any change.
    is_all_new, rows = found.is_new.all(), found.rows
    new: Any = range(len(tags)) if is_all_new else np.flatnonzero(found.is_new)
    part = slice(None) if is_all_new else new
    keys: Sequence[Hashable]
    if tags.is_untagged:
        keys = range(store.next_number, store.next_number + len(new))
    elif not tags.names and np.array_equal(tags.numbers[part], np.arange(len(new))):
        keys = range(len(new))
    else:
        keys = tags.at(new)
    facts = tags.hashes[part], tags.word_counts[part], tags.doc_counts[part]
    with CHANGING:
        held = np.flatnonzero(rows >= 0)
        labels = held[store.is_label[rows[held]]]
        new_rows = store.insert(
            keys, NewRows(vectors, *facts, is_wordless, tags.is_label[found.is_new]), tags.has_ids
        )
        rows = new_rows if is_all_new else rows.copy()
        rows[part] = new_rows
        if not tags.is_untagged:  # they may have made way
            rows[labels] = store.rows_of(tags.at(labels))
        store.set_columns(
            new_rows, {name: map(values.__getitem__, new) for name, values in tags.columns.items()}
        )
        store.table_options = store.table_options or tags.table_options
    return rows


def register(store: Documents, tags: Tags, starts: Callable[[int], Floats]) -> None:
    """Give a corpus's new documents rows to train, at the vectors that `starts` makes."""
    found = find_new(store, tags)
    if tags.has_ids:
        refuse_reused_ids(store, tags, found)
    count = int(found.is_new.sum())
    rows = insert(store, tags, found, starts(count), np.ones(count, bool))
    held = np.flatnonzero(found.rows >= 0)
    store.set_columns(
        rows[held], {name: map(values.__getitem__, held) for name, values in tags.columns.items()}
    )
    # A tag of several documents gathers them all. A single one is not counted again.
    is_shared = tags.is_label[held] | (tags.doc_counts[held] > 1)
    is_shared |= store.is_label[rows[held]] | (store.doc_counts[rows[held]] > 1)
    more = held[is_shared & (store.hashes[rows[held]] != tags.hashes[held])]
    store.count_in(rows[more], tags.hashes[more], tags.word_counts[more], tags.doc_counts[more])
    if not tags.has_several_a_document:
        store.is_label[rows[held]] = False


def training_ranks(store: DocumentRows) -> Mask:
    """Of several rows with one text, the one that is still waiting to be trained comes first."""
    return ~(store.is_wordless | store.is_inferred)


def rows_to_train(store: Documents, tags: Tags, matcher: identity.Matcher | None = None) -> Indices:
    """Return the row that each tag's text may be written to, or -1.

    `matcher` serves an untagged corpus that comes in parts.
    """
    if tags.is_untagged:
        if matcher:
            return matcher.rows(tags.hashes)
        return identity.rows_of_texts(text_hashes(store), tags.hashes, training_ranks(store))
    rows = rows_by_tag(store, tags)
    is_other = holds_other_text(store, tags, rows) & (tags.doc_counts == 1)
    if tags.has_ids:
        rows[is_other] = -1
    elif is_other.any():  # as in Doc2Vec, a tag says which row to train
        is_other[is_other] = store.is_unlocked(rows[is_other])
        changed = rows[is_other]
        if trained := np.count_nonzero(~store.is_wordless[changed]):
            logger.warning(
                "%i tags came with other texts than before, and now stand for those. If they are "
                "new documents, give them new tags.", trained,
            )  # fmt: skip
        store.set_texts(changed, tags.hashes[is_other], tags.word_counts[is_other])
        store.is_wordless[changed] = True  # until the new text shows a known word
    return rows
