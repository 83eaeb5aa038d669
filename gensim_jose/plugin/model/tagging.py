"""Matching a corpus's documents to the rows of ``dv``, and adding the new documents.

Tagged documents are matched by tag, and untagged documents by the hash of their tokens. Throughout
this module, `store` is the model's ``dv`` and `tags` describes the corpus. The main entry points
are:

- ``find_new`` and ``insert``, which find the new documents and add them;
- ``register``, which does both for ``build_vocab``;
- ``rows_to_train``, which finds the rows that ``train`` updates.

Models from versions 0.1 and 0.2 have no hashes, so ``backfill_hashes`` recognises their documents
by length. docs/how-it-works/documents.md gives the rules.
"""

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
from gensim_jose.plugin.model.keyed_vectors import CHANGE_LOCK

logger = logging.getLogger(__name__)

# Rows without hashes are matched to a corpus if at least this share of their lengths agree. For an
# untagged corpus, the agreement must also be unlikely to occur by chance.
_MIN_MATCHING_SHARE = 0.9
_MIN_EVIDENCE_BITS = 20


def text_hashes(store: DocumentRows) -> Hashes:
    """Return each row's text hash, or 0 if it is unknown or several documents share the row."""
    is_shared = store.is_label | (store.doc_counts > 1)
    return np.where(is_shared, 0, store.hashes) if is_shared.any() else store.hashes


def rows_by_tag(store: DocumentRows, tags: Tags) -> Indices:
    """Return the row of each of the corpus's tags, or -1."""
    return np.concatenate([store.rows_of(tags.numbers), store.rows_of(tags.names)])


def has_different_text(store: DocumentRows, tags: Tags, rows: Indices) -> Mask:
    """Return which tags have a different text in the store than in the corpus.

    `rows` has each tag's row, or -1. Labels, shared tags and rows without a hash are never
    reported.
    """
    indices = np.flatnonzero(rows >= 0)
    stored_hashes = store.hashes[rows[indices]]
    is_single = (store.doc_counts[rows[indices]] <= 1) & ~store.is_label[rows[indices]]
    differs = np.zeros(len(rows), bool)
    differs[indices] = is_single & (stored_hashes != 0) & (stored_hashes != tags.hashes[indices])
    return differs


def _rows_by_lengths(store: Documents, lengths: Indices) -> Indices:
    """Match an untagged corpus to rows without hashes, by its sequence of document lengths.

    Return each document's row, or -1. The corpus is looked for as a contiguous run in two sequences
    of rows: by tag number, with gaps for removed documents, and in row order, without gaps. The run
    that matches the most rows is chosen.
    """
    best_rows = np.full(len(lengths), -1, np.int64)
    rows_by_number = store.rows_of(np.arange(min(store.next_number, 2 * len(store) + len(lengths))))
    has_no_hash = np.append(store.is_document & (store.hashes == 0), False)
    row_lengths = np.append(store.word_counts // np.maximum(store.doc_counts, 1), 0)
    for rows in (rows_by_number, np.flatnonzero(has_no_hash)):
        stored_lengths = np.where(has_no_hash[rows], row_lengths[rows], -1)
        # Narrow down the possible starts with the first few lengths. A -1 matches any length.
        starts = np.arange(len(rows))
        for offset, length in enumerate(lengths[:64].tolist()):
            at_offset = stored_lengths[np.minimum(starts + offset, len(rows) - 1)]
            starts = starts[
                (at_offset == length) | (at_offset < 0) | (starts + offset >= len(rows))
            ]
        for start in starts[:64].tolist():
            run = stored_lengths[start : start + len(lengths)]
            comparable = np.flatnonzero(run >= 0)
            is_long_enough = len(run) == len(lengths) or len(run) >= min(len(rows), 64)
            is_better = is_long_enough and len(comparable) > np.count_nonzero(best_rows >= 0)
            if is_better and np.array_equal(run[comparable], lengths[comparable]):
                best_rows[:] = -1
                best_rows[comparable] = rows[start + comparable]
    return best_rows


def _evidence_bits(lengths: Indices, stored: Indices) -> float:
    """Estimate -log2 of the probability that `lengths` is a run in `stored` by chance."""
    stored = np.sort(stored)
    equal_counts = np.searchsorted(stored, lengths, "right") - np.searchsorted(stored, lengths)
    return float(np.log2(len(stored) / np.maximum(equal_counts, 1)).sum() - np.log2(len(stored)))


def backfill_hashes(store: Documents, tags: Tags, is_adding: bool = False) -> None:
    """Fill in missing text hashes from a corpus whose documents have the same lengths.

    Rows lack hashes in models from versions 0.1 and 0.2. `is_adding` says that the corpus is about
    to be added, so that a false match would cause a new document to be skipped.
    """
    store.sync_metadata()
    has_no_hash = store.is_in_use & (store.hashes == 0)
    if not has_no_hash.any() or not len(tags) or not tags.hashes.any():
        return
    if tags.is_untagged:
        rows = _rows_by_lengths(store, tags.word_counts)
    else:
        rows = rows_by_tag(store, tags)
    indices = np.flatnonzero((rows >= 0) & has_no_hash[rows] & (tags.doc_counts == 1))
    rows, lengths = rows[indices], tags.word_counts[indices]
    # Those versions counted a document again in each update that contained it.
    agrees = store.word_counts[rows] == lengths * store.doc_counts[rows]
    if (
        tags.is_untagged
        and _evidence_bits(lengths, store.word_counts[has_no_hash]) < _MIN_EVIDENCE_BITS
    ):
        # The match could be a coincidence. Accept it only if it covers all rows without hashes, and
        # cannot cause a new document to be skipped.
        is_whole_corpus = (
            len(rows) == np.count_nonzero(has_no_hash) >= len(tags) - len(store.removed)
        )
        agrees &= is_whole_corpus and not is_adding
    if agrees.any() and agrees.mean() >= _MIN_MATCHING_SHARE:
        agrees &= ~store.is_label[rows]
        store.set_texts(rows[agrees], tags.hashes[indices[agrees]], lengths[agrees])
        store.doc_counts[rows[agrees]] = 1
        if tags.is_untagged and isinstance(first_tag := store.index_to_key[rows[0]], int):
            # The unmatched documents may be those that were removed from the model.
            gaps = np.setdiff1d(np.arange(len(tags)), indices)
            store.backfill_removed_hashes(
                (gaps + first_tag - indices[0]).tolist(), tags.hashes[gaps]
            )


def was_removed(store: DocumentRows, tags: Tags, indices: Indices) -> Mask:
    """Return whether each of the given indices into `tags` is a document that was removed."""
    if not len(store.removed):
        return np.zeros(len(indices), bool)
    removed_tags, removed_texts, *_ = store.removed.T
    if tags.is_untagged:
        return identity.match_hashes(removed_texts, tags.hashes[indices]) >= 0
    tag_hashes = hash_tags(tags.at(indices))
    is_same = np.isin(tag_hashes ^ tags.hashes[indices], removed_tags ^ removed_texts)
    return is_same | np.isin(tag_hashes, removed_tags[removed_texts == 0])


class TagLookup(NamedTuple):
    """The result of looking up each of a corpus's tags in the store."""

    rows: Indices  # the tag's row, or -1 for a new or a removed document
    is_new: Mask  # whether the tag is to be added


def _find_stored_and_removed(store: Documents, tags: Tags) -> tuple[Indices, Mask]:
    """Return each tag's row or -1, and whether the tag is a document that was removed."""
    backfill_hashes(store, tags, is_adding=True)
    if not tags.is_untagged:
        rows = rows_by_tag(store, tags)
        return rows, (rows < 0) & was_removed(store, tags, np.arange(len(tags)))
    stored, removed = text_hashes(store), store.removed[:, Removal.TEXT]
    rows = identity.repeated_rows(stored, tags.hashes, tags.word_counts, removed)
    return np.where(rows < len(stored), rows, -1), rows >= len(stored)


def stored_rows(store: Documents, tags: Tags) -> Indices:
    """Return the row of each tag that is already in the store, and -1 for the other tags."""
    return _find_stored_and_removed(store, tags)[0]


def find_new(store: Documents, tags: Tags) -> TagLookup:
    """Find the documents to add.

    A removed document is skipped if the corpus also contains stored documents, because the corpus
    is then probably an old one that is being read again. Otherwise it is added again.
    """
    rows, is_removed = _find_stored_and_removed(store, tags)
    if rows.max(initial=-1) < 0:  # all tags are new, and a broadcast -1 takes no memory
        return TagLookup(np.broadcast_to(np.int64(-1), len(rows)), rows < 0)
    is_stored = (rows >= 0) & ~np.append(store.is_label, False)[rows]
    if not (is_removed.any() and is_stored.any()):
        return TagLookup(rows, rows < 0)
    warn_about_removed(int(is_removed.sum()))
    return TagLookup(rows, (rows < 0) & ~is_removed)


def warn_about_removed(count: int) -> None:
    """Warn that `count` removed documents were skipped, unless `count` is 0."""
    if count:
        logger.warning(
            "left out %i documents that were removed from the model. To restore them, add a "
            "corpus or table that has only those documents.", count,
        )  # fmt: skip


def reused_id_error(tag: Hashable) -> ValueError:
    """Return the error for an id that is already in use for a different text."""
    return ValueError(
        f"the id {tag!r} is in the model with another text, so nothing was added. Give new rows "
        "new ids or, to replace a document, remove it first."
    )


def refuse_reused_ids(store: DocumentRows, tags: Tags, lookup: TagLookup) -> None:
    """Raise ValueError if a table's id is already stored with another text or another type.

    A monthly table may number its rows from 1 again, and must not overwrite the earlier rows. The
    ids 7 and "7" count as the same id.
    """
    for index in np.flatnonzero(has_different_text(store, tags, lookup.rows))[:1]:
        raise reused_id_error(*tags.at([index]))
    for tag in tags.at(np.flatnonzero(lookup.is_new)) if len(store) else ():
        is_digits = isinstance(tag, str) and tag.isdecimal() and len(tag) < 20
        other_form = int(tag) if is_digits else str(tag)
        if other_form != tag and str(other_form) == str(tag) and other_form in store.key_to_index:
            raise ValueError(
                f"the id {tag!r} is in the model as {other_form!r}, so nothing was added. Omit "
                "that row, and use the same type for all ids."
            )


def insert(
    store: Documents, tags: Tags, lookup: TagLookup, vectors: Floats, is_wordless: Mask
) -> Indices:
    """Add the new documents to the store. Return the row of each of the corpus's tags, or -1.

    `vectors` and `is_wordless` have an entry for each new tag only.
    """
    # If all tags are new, the store shares the corpus's arrays to save memory. The store copies
    # them before it changes them.
    is_all_new, rows = lookup.is_new.all(), lookup.rows
    new_indices: Any = range(len(tags)) if is_all_new else np.flatnonzero(lookup.is_new)
    selection = slice(None) if is_all_new else new_indices
    keys: Sequence[Hashable]
    if tags.is_untagged:
        keys = range(store.next_number, store.next_number + len(new_indices))
    elif not tags.names and np.array_equal(tags.numbers[selection], np.arange(len(new_indices))):
        keys = range(len(new_indices))
    else:
        keys = tags.at(new_indices)
    text_fields = tags.hashes[selection], tags.word_counts[selection], tags.doc_counts[selection]
    with CHANGE_LOCK:
        stored_indices = np.flatnonzero(rows >= 0)
        label_indices = stored_indices[store.is_label[rows[stored_indices]]]
        new_rows = store.insert(
            keys,
            NewRows(vectors, *text_fields, is_wordless, tags.is_label[lookup.is_new]),
            tags.has_ids,
        )
        rows = new_rows if is_all_new else rows.copy()
        rows[selection] = new_rows
        if not tags.is_untagged:  # labels may have moved to free their rows for int tags
            rows[label_indices] = store.rows_of(tags.at(label_indices))
        store.set_columns(
            new_rows,
            {name: map(values.__getitem__, new_indices) for name, values in tags.columns.items()},
        )
        store.table_options = store.table_options or tags.table_options
    return rows


def register(store: Documents, tags: Tags, make_vectors: Callable[[int], Floats]) -> None:
    """Add a corpus's new documents as untrained rows, and update the metadata of stored ones.

    ``make_vectors(n)`` returns n initial vectors.
    """
    lookup = find_new(store, tags)
    if tags.has_ids:
        refuse_reused_ids(store, tags, lookup)
    count = int(lookup.is_new.sum())
    rows = insert(store, tags, lookup, make_vectors(count), np.ones(count, bool))
    stored = np.flatnonzero(lookup.rows >= 0)
    store.set_columns(
        rows[stored],
        {name: map(values.__getitem__, stored) for name, values in tags.columns.items()},
    )
    # A tag that several documents share accumulates their counts. A single document that is read
    # again is not counted twice.
    is_shared = tags.is_label[stored] | (tags.doc_counts[stored] > 1)
    is_shared |= store.is_label[rows[stored]] | (store.doc_counts[rows[stored]] > 1)
    grown = stored[is_shared & (store.hashes[rows[stored]] != tags.hashes[stored])]
    store.add_to_totals(
        rows[grown], tags.hashes[grown], tags.word_counts[grown], tags.doc_counts[grown]
    )
    if not tags.has_several_a_document:
        store.is_label[rows[stored]] = False


def training_ranks(store: DocumentRows) -> Mask:
    """Return a sort key for rows with equal texts, by which untrained rows are matched first."""
    return ~(store.is_wordless | store.is_inferred)


def rows_to_train(
    store: Documents, tags: Tags, matcher: identity.RowMatcher | None = None
) -> Indices:
    """Return the row that each of the corpus's tags trains, or -1 if it trains none.

    An untagged corpus that is read in parts needs a `matcher`, which remembers the rows that
    earlier parts have used. If a tag that is not a table's id has a new text, its row is reassigned
    to the new text.
    """
    if tags.is_untagged:
        if matcher:
            return matcher.rows(tags.hashes)
        return identity.match_hashes(text_hashes(store), tags.hashes, training_ranks(store))
    rows = rows_by_tag(store, tags)
    has_new_text = has_different_text(store, tags, rows) & (tags.doc_counts == 1)
    if tags.has_ids:
        rows[has_new_text] = -1
    elif has_new_text.any():  # as in Doc2Vec, the tag decides which row is trained
        has_new_text[has_new_text] = store.is_unlocked(rows[has_new_text])
        changed = rows[has_new_text]
        if trained_count := np.count_nonzero(~store.is_wordless[changed]):
            logger.warning(
                "%i tags came with other texts than before, and now refer to the new texts. If the "
                "texts are new documents, give them new tags.", trained_count,
            )  # fmt: skip
        store.set_texts(changed, tags.hashes[has_new_text], tags.word_counts[has_new_text])
        store.is_wordless[changed] = True  # until training finds a known word in the new text
    return rows
