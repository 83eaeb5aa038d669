"""Deciding which rows of a table are new to a collection. Nothing here changes the collection.

``compare`` sorts the table's rows into four groups:

1. *Stored* rows are documents that the collection has. A row with an id is matched by its id. A
   row without one is matched by its text and kept values.
2. *Removed* rows match a removal record, and are left out.
3. *Suspected repeats* are other rows that have a stored document's text and dates. They are added
   or skipped as the user says. If `repeats` is None they are added, unless the table seems
   to overlap the collection (``_describe_overlap``), which is an error.
4. All other rows are new.

Rows are compared by 64-bit hashes, which are combined with XOR, and in which 0 means "unknown".
Each stored document matches at most one row of the table. The order of the rows does not affect
which are new. docs/how-it-works/documents.md has the rules in full.
"""

from __future__ import annotations

import itertools
import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.collection import ids
from gensim_jose.collection.rows import LoadedTable
from gensim_jose.core.batch import Hashes, Indices, Mask
from gensim_jose.corpus import identity
from gensim_jose.corpus.hashing import hash_words
from gensim_jose.corpus.tables import date_columns
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.corpus.tables.layout import listed
from gensim_jose.plugin.interface import DocumentRows, Removal, hash_tags, tagging
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import Level

logger = logging.getLogger(__name__)

# A table seems to overlap the collection if more than this share of its rows are suspected repeats
# with a date or a long text. Short texts without dates are often equal by chance.
OVERLAP_SHARE = 1 / 20
_HASH_BATCH_SIZE = 1024
_DECIMAL = re.compile(r"-?\d+\.\d+")


class Comparison(NamedTuple):
    """The result of ``compare``. Each array has an element for each position in the table."""

    stored_rows: Indices  # the store's row for this same document, or -1
    rows_of_originals: Indices  # for a suspected repeat, the row that it repeats; otherwise -1
    is_new: Mask  # whether to add it
    removal_records: Indices  # the index of its record in ``store.removed``, or -1


class _Keys(NamedTuple):
    """The hashes by which documents and table rows are compared."""

    text: Hashes
    dates: Hashes  # of the kept dates; 0 if there are none
    other_values: Hashes  # of the other kept values; 0 if there are none

    @property
    def text_and_dates(self) -> Hashes:
        return self.text ^ self.dates

    @property
    def combined(self) -> Hashes:
        return self.text ^ self.dates ^ self.other_values


def date_column_names(store: DocumentRows) -> list[str]:
    """Return the names of the kept columns that contain dates."""
    return [name for name in store.kept_columns if date_columns.is_date_column(store.column(name))]


def normalize_value(value: Any) -> str:
    """Return a value as text for comparison, without outer spaces or a decimal's trailing zeros.

    So 7 equals 7.0, which is what pandas makes of 7 in a column that has a missing value.
    """
    text = as_text(value).strip()
    return text.rstrip("0").rstrip(".") if text[-1:] == "0" and _DECIMAL.fullmatch(text) else text


def _hash_columns(
    columns: Mapping[str, Any], date_names: list[str], n_rows: int
) -> tuple[Hashes, Hashes]:
    """Return a hash of each row's dates, and a hash of its other values. Empty cells add nothing.

    `columns` maps names to lists or arrays, and `date_names` says which of them contain dates.
    """
    date_hashes, value_hashes = np.zeros((2, n_rows), np.int64)
    for name, values in columns.items():
        if name in date_names:
            texts, sums = date_columns.canonical(values), date_hashes
        else:
            texts, sums = list(map(normalize_value, values)), value_hashes
        is_filled = np.array(list(map(bool, texts)), bool)
        sums += hash_words([f"{name}\0{text}" for text in texts]) * is_filled
    return date_hashes, value_hashes


def hash_kept_values(store: DocumentRows, rows: Indices) -> tuple[Hashes, Hashes]:
    """Return a hash of each stored row's dates, and a hash of its other kept values."""
    columns = {name: store.column(name)[rows] for name in store.kept_columns}
    return _hash_columns(columns, date_column_names(store), len(rows))


def hash_texts(texts: Iterable[str]) -> Hashes:
    """Hash whole texts, ignoring differences in white space and in Unicode normalisation."""
    normalized = (" ".join(unicodedata.normalize("NFKC", text).split()) for text in texts)
    hashes = [np.empty(0, np.int64)]
    while batch := list(itertools.islice(normalized, _HASH_BATCH_SIZE)):
        hashes.append(hash_words(batch))
    return np.concatenate(hashes)


def _find_candidates(store: DocumentRows, table: LoadedTable) -> Indices:
    """Return the *candidates*: the store's rows that have the same tokens as some table row."""
    hashes = tagging.text_hashes(store)
    rows = np.flatnonzero(identity.may_be_among(hashes, table.tags.hashes))
    return rows[np.isin(hashes[rows], table.tags.hashes)]


def _text_keys(
    store: DocumentRows, candidates: Indices, table: LoadedTable, database: Database | None
) -> tuple[Hashes, Hashes]:
    """Return text hashes for the candidates and for the table's rows.

    The whole text is hashed, so that case and punctuation count. If a stored document's whole text
    is not in the database, it and all texts with the same tokens use the hash of the tokens.
    """
    stored_hashes, table_hashes = store.hashes[candidates], table.tags.hashes.copy()
    if database:
        hashes_without_text = stored_hashes[database.levels(store)[candidates] < Level.WHOLE]
        has_text = ~np.isin(stored_hashes, hashes_without_text)
        positions = np.flatnonzero(np.isin(table_hashes, stored_hashes[has_text]))
        stored_hashes[has_text] = hash_texts(database.texts(store, candidates[has_text]))
        table_hashes[positions] = hash_texts(table.texts(positions))
    return stored_hashes, table_hashes


def _make_keys(
    store: DocumentRows, candidates: Indices, table: LoadedTable, database: Database | None
) -> tuple[_Keys, _Keys]:
    """Return the keys of the candidates and of the table's rows, from their shared columns."""
    table_columns = {
        name: values for name, values in table.tags.columns.items() if name in store.kept_columns
    }
    stored_columns = {name: store.column(name)[candidates].tolist() for name in table_columns}
    date_names = [name for name in date_column_names(store) if name in table_columns]
    stored_texts, table_texts = _text_keys(store, candidates, table, database)
    return (
        _Keys(stored_texts, *_hash_columns(stored_columns, date_names, len(stored_texts))),
        _Keys(table_texts, *_hash_columns(table_columns, date_names, len(table_texts))),
    )


def _fill_matches(
    matches: Indices,
    positions: Indices,
    table_hashes: Hashes,
    known_hashes: Hashes,
    taken: Indices | None = None,
) -> None:
    """Match table rows one to one with equal `known_hashes`, and record that in `matches`.

    `matches` has an index into `known_hashes`, or -1, for each position in the table. Only the
    `positions` that are still at -1 are matched, and earlier ones have priority. A hash of 0 never
    matches. `taken` lists the indices into `known_hashes` that are already used; by default, those
    in `matches`.
    """
    taken = matches if taken is None else taken
    available = known_hashes.copy()
    available[taken[taken >= 0]] = 0
    unmatched = positions[matches[positions] < 0]
    matches[unmatched] = identity.RowMatcher(available).rows(table_hashes[unmatched])


def _match_removed_exactly(
    store: DocumentRows, table: LoadedTable, keys: _Keys, positions: Indices
) -> Indices:
    """Match `positions` to removal records by tokens and all kept values.

    Returns a record's index, or -1, for every position in the table.
    """
    _, texts, dates, values, *_ = store.removed.T
    records = np.full(len(table), -1, np.int64)
    removed_hashes = np.where(texts, texts ^ dates ^ values, 0)
    _fill_matches(
        records, positions, table.tags.hashes ^ keys.dates ^ keys.other_values, removed_hashes
    )
    return records


def _match_removed_by_text(
    store: DocumentRows, table: LoadedTable, keys: _Keys, positions: Indices, records: Indices
) -> None:
    """Add to `records` the matches by tokens alone. Dates count only if both sides have some."""
    _, texts, dates, *_ = store.removed.T
    hashes = table.tags.hashes
    # Match in three passes: the same text and dates; the same text where the record has no date;
    # and the same text where the table row has no date.
    _fill_matches(records, positions, hashes ^ keys.dates, np.where(texts, texts ^ dates, 0))
    _fill_matches(records, positions, hashes, texts * (dates == 0))
    _fill_matches(records, positions[keys.dates[positions] == 0], hashes, texts)


def _match_removed_by_id(store: DocumentRows, table: LoadedTable, positions: Indices) -> Indices:
    """Match `positions` to removal records by id and text.

    Returns a record's index, or -1, for every position in the table. A removed id with another
    text does not match, since that is how a user replaces a document. A record whose text hash is
    unknown matches by its id alone.
    """
    removed_ids, removed_tokens, *_ = store.removed.T
    records = np.full(len(table), -1, np.int64)
    if not len(removed_ids):
        return records
    removed_texts = store.removed[:, Removal.WHOLE_TEXT]
    # Tokens are compared only for a record that has no hash of the whole text.
    by_text = np.where(removed_texts, removed_ids ^ removed_texts, 0)
    by_tokens = np.where(removed_texts, 0, removed_ids ^ removed_tokens)
    id_hashes, texts = hash_tags(table.ids), np.zeros(len(table), np.int64)
    for hashes in (id_hashes, hash_tags(list(map(normalize_value, table.ids)))):
        with_removed_id = np.flatnonzero(np.isin(hashes, removed_ids))
        texts[with_removed_id] = hash_texts(table.texts(with_removed_id))
        _fill_matches(records, positions, hashes ^ texts, by_text)
        _fill_matches(records, positions, hashes ^ table.tags.hashes, by_tokens)
        _fill_matches(records, positions, hashes, removed_ids * (removed_tokens == 0))
    is_reused = np.isin(id_hashes[positions], removed_ids) & (records[positions] < 0)
    is_reused &= tagging.rows_by_tag(store, table.tags)[positions] < 0  # not already replaced
    if is_reused.any():
        logger.warning(
            "%i rows, such as %r, have the id of a removed document but another text, so they are "
            "treated as new documents", is_reused.sum(), table.ids[positions[is_reused.argmax()]],
        )  # fmt: skip
    return records


def find_removal_records(store: DocumentRows, table: LoadedTable) -> Indices:
    """Return each table row's index in ``store.removed``, or -1 if it was not removed.

    ``creating`` uses this when it replaces an existing collection, to keep the removed documents
    out. Without ids, a text may belong to both a remaining and a removed document. So the table
    rows are matched in this order:

    1. to remaining documents, by text and all kept values;
    2. to removed documents, in the same way;
    3. to remaining documents, by text and dates;
    4. to removed documents, by text.
    """
    if not len(store.removed):
        return np.full(len(table), -1, np.int64)
    if table.ids and ids.has_ids(store):
        return _match_removed_by_id(store, table, np.arange(len(table)))
    stored_keys, keys = _make_keys(store, _find_candidates(store, table), table, None)
    matches, order = np.full(len(table), -1, np.int64), np.argsort(keys.combined, kind="stable")
    _fill_matches(matches, order, keys.combined, stored_keys.combined)
    records = _match_removed_exactly(store, table, keys, order[matches[order] < 0])
    not_removed = order[records[order] < 0]
    _fill_matches(matches, not_removed, keys.text_and_dates, stored_keys.text_and_dates)
    _match_removed_by_text(store, table, keys, order[matches[order] < 0], records)
    return records


def _check_both_have_ids_or_neither(store: DocumentRows, table: LoadedTable) -> None:
    has_never_had_documents = store.next_serial == 1
    if has_never_had_documents or bool(table.ids) == ids.has_ids(store):
        return
    if table.ids:
        column = (table.tags.table_options or {}).get("id_column") or "id"
        raise ValueError(
            f"{table.name} has ids in the column {column!r}, but the collection's documents have "
            "only numbers, so nothing was added. Read the table without ids, with no_ids=True or "
            "a TableCorpus that has no id."
        )
    names = listed(table.column_names) if table.column_names else "no columns"
    column = (store.table_options or {}).get("id_column") or "id"
    raise ValueError(
        f"the collection's documents have ids from the column {column!r}, but {table.name} has no "
        f"ids, so nothing was added. It has {names}; name the column of ids with id= "
        "(in Python, an argument of TableCorpus)."
    )


def _match_ids(
    store: DocumentRows,
    table: LoadedTable,
    rows: Indices,
    candidates: Indices,
    stored_keys: _Keys,
    keys: _Keys,
) -> Indices:
    """For each table row, return the index in `candidates` of the document with its id, or -1.

    `rows` has that document's row in the store.
    Raises an error if a table row has a stored document's id but another text.
    """
    candidate_of_row = np.full(len(store) + 1, -1, np.int64)
    candidate_of_row[candidates] = np.arange(len(candidates))
    matches = candidate_of_row[rows]
    has_other_text = (matches >= 0) & (np.append(stored_keys.text, 0)[matches] != keys.text)
    has_other_text |= tagging.has_different_text(store, table.tags, rows)
    if has_other_text.any():
        raise tagging.reused_id_error(table.ids[has_other_text.argmax()])
    return matches


def _is_superset_or_subset(
    store: DocumentRows, keys: _Keys, matches: Indices, records: Indices
) -> bool:
    """Return True if the table contains every stored document, or contains nothing new.

    For a table without ids, this is the evidence that its matching rows are the stored documents
    themselves, and not new documents that happen to have the same text.
    """
    n_stored = np.count_nonzero(tagging.text_hashes(store))
    if 0 < n_stored == np.count_nonzero(matches >= 0):
        return True
    is_known, hashes = (matches >= 0) | (records >= 0), keys.combined
    return bool(np.isin(hashes[~is_known], hashes[is_known]).all())


def _describe_overlap(
    store: DocumentRows, table: LoadedTable, rows_of_originals: Indices, date_hashes: Hashes
) -> str | None:
    """Say why the table seems to overlap the collection, or return None if it does not."""
    is_repeat = rows_of_originals >= 0
    has_date = is_repeat & (date_hashes != 0)
    is_suggestive = has_date | (
        is_repeat & (table.tags.word_counts >= identity.MIN_LONG_TEXT_TOKENS)
    )
    # A single repeat proves an overlap if it has a date and the table has no ids, or if its id
    # differs from the stored one only in format, as 1001.0 does from 1001.
    if not table.ids:
        is_conclusive = has_date
    else:
        is_conclusive = np.zeros_like(is_repeat)
        stored_ids = store.tags_at(rows_of_originals[is_repeat])
        is_conclusive[is_repeat] = [
            normalize_value(stored_id).lstrip("0") == normalize_value(table_id).lstrip("0")
            for stored_id, table_id in zip(stored_ids, itertools.compress(table.ids, is_repeat))
        ]
    if is_repeat.sum() == np.count_nonzero(store.is_document):  # Every stored document is repeated.
        is_conclusive = is_repeat
    if not is_conclusive.any() and is_suggestive.sum() <= OVERLAP_SHARE * len(table):
        return None

    example = int((is_conclusive if is_conclusive.any() else is_suggestive).argmax())
    tag = store.index_to_key[rows_of_originals[example]]
    shared = "text and dates" if date_hashes[example] else "text"
    cause = f"{table.name}: {is_repeat.sum():,} of {len(table):,} rows have a stored row's {shared}"
    if table.ids:
        return f"{cause} under other ids, such as {table.ids[example]!r} for the stored {tag!r}"
    stored_values = store.kept_values(rows_of_originals[example])
    differing = [
        name
        for name, values in table.tags.columns.items()
        if name in stored_values
        and normalize_value(values[example]) != normalize_value(stored_values[name])
    ]
    detail = f" with another value in the column {differing[0]!r}" if differing else ""
    return f"{cause}, such as its row {example + 1}, which repeats the document {tag!r}{detail}"


def compare(
    store: DocumentRows, database: Database | None, table: LoadedTable, repeats: str | None
) -> Comparison:
    """Sort the table's rows into stored, removed, repeated and new ones.

    `repeats` is "add" or "skip", and says what to do with suspected repeats. If it is None, they
    are added, unless the table seems to overlap the collection, which is an error.
    """
    _check_both_have_ids_or_neither(store, table)
    candidates = _find_candidates(store, table)
    row_of_candidate = np.append(candidates, -1)
    stored_keys, keys = _make_keys(store, candidates, table, database)
    # Matching in the order of the hashes makes the result independent of the order of the rows.
    row_hashes = hash_tags(table.ids) if table.ids else keys.combined
    order = np.argsort(row_hashes, kind="stable")

    # Find the stored and the removed rows. `matches` and `suspects` are indices into `candidates`.
    suspects, may_have_repeats = np.full(len(table), -1, np.int64), True
    if table.ids:
        stored_rows = tagging.rows_by_tag(store, table.tags)
        matches = _match_ids(store, table, stored_rows, candidates, stored_keys, keys)
        records = _match_removed_by_id(store, table, np.flatnonzero(stored_rows < 0))
    else:
        matches = np.full(len(table), -1, np.int64)
        _fill_matches(matches, order, keys.combined, stored_keys.combined)
        unmatched = order[matches[order] < 0]
        records = _match_removed_exactly(store, table, keys, unmatched)
        _match_removed_by_text(store, table, keys, unmatched, records)
        if _is_superset_or_subset(store, keys, matches, records):
            stored_rows, may_have_repeats = row_of_candidate[matches], False
        else:  # Even an exact match may be a new document, so it is only a suspected repeat.
            stored_rows, suspects = np.full(len(table), -1, np.int64), matches.copy()

    # Find the suspected repeats among the other rows.
    is_new = (stored_rows < 0) & (records < 0)
    if may_have_repeats:
        others = order[is_new[order]]
        _fill_matches(suspects, others, keys.text_and_dates, stored_keys.text_and_dates, matches)
    rows_of_originals = row_of_candidate[suspects]
    if repeats is None and (
        cause := _describe_overlap(store, table, rows_of_originals, keys.dates)
    ):
        raise ValueError(
            f"{cause}. Nothing was added. If these are the same rows, pass repeats='skip'; if they "
            "are new ones, pass repeats='add'."
        )
    # A table that consists only of removed documents restores them.
    restores_all = (records >= 0).all()
    if repeats == "skip":
        is_new &= rows_of_originals < 0
        if table.ids:  # A row may also repeat a removed document under another id.
            has_unseen_id = ~np.isin(row_hashes, store.removed[:, Removal.TAG])
            positions = order[(is_new & has_unseen_id)[order]]
            _match_removed_by_text(store, table, keys, positions, records)
            is_new &= records < 0
    return Comparison(stored_rows, rows_of_originals, is_new | restores_all, records)
