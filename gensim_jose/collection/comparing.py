"""Which rows of a table are new to a collection. docs/how-it-works/documents.md has the rules.

The order of the rows never matters, and nothing here changes the collection.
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
from gensim_jose.collection.rows import Rows
from gensim_jose.core.batch import Hashes, Indices, Mask
from gensim_jose.corpus import identity
from gensim_jose.corpus.hashing import hash_words
from gensim_jose.corpus.tables import date_columns
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.corpus.tables.layout import listed
from gensim_jose.plugin.interface import DocumentRows, hash_tags, tagging
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import Level

logger = logging.getLogger(__name__)

# A table seems to overlap the collection if over this share of its rows are telling repeats.
OVERLAP_SHARE = 1 / 20
_TEXTS_AT_ONCE = 1024
_DECIMAL = re.compile(r"-?\d+\.\d+")

Columns = Mapping[str, Any]  # lists or arrays


class Comparison(NamedTuple):
    """Each array has a value for each row of the table."""

    stored: Indices  # the row's own document in the store, or -1
    repeated: Indices  # for a suspected repeat, the document that it repeats; else -1
    is_new: Mask
    removal_records: Indices  # the row's place in ``store.removed``, or -1


class _Keys(NamedTuple):
    """Hashes by which rows are compared."""

    text: Hashes
    dates: Hashes  # 0 for a row with no date
    values: Hashes  # of the other kept values

    @property
    def whole(self) -> Hashes:
        return self.text ^ self.dates ^ self.values


def names_of_dates(store: DocumentRows) -> list[str]:
    return [name for name in store.kept_columns if date_columns.holds_dates(store.column(name))]


def plain_value(value: Any) -> str:
    """A whole number is the same with ".0" after it, which pandas adds if a value is missing."""
    text = as_text(value).strip()
    return text.rstrip("0").rstrip(".") if text[-1:] == "0" and _DECIMAL.fullmatch(text) else text


def _hash_columns(columns: Columns, dated: list[str], count: int) -> tuple[Hashes, Hashes]:
    """Hash each row's dates, which are in the `dated` columns, and its other values."""
    of_dates, of_values = np.zeros((2, count), np.int64)
    for name, values in columns.items():
        texts = date_columns.canonical(values) if name in dated else list(map(plain_value, values))
        hashes = hash_words([f"{name}\0{text}" for text in texts]) * np.array(
            list(map(bool, texts)), bool
        )
        (of_dates if name in dated else of_values)[:] += hashes
    return of_dates, of_values


def hash_kept_values(store: DocumentRows, rows: Indices) -> tuple[Hashes, Hashes]:
    columns = {name: store.column(name)[rows] for name in store.kept_columns}
    return _hash_columns(columns, names_of_dates(store), len(rows))


def _hash_texts(texts: Iterable[str]) -> Hashes:
    """Texts are equal if they differ only in white space and in Unicode's form."""
    plain, parts = (" ".join(unicodedata.normalize("NFKC", each).split()) for each in texts), []
    while some := list(itertools.islice(plain, _TEXTS_AT_ONCE)):
        parts.append(hash_words(some))
    return np.concatenate([np.empty(0, np.int64), *parts])


def _text_keys(
    store: DocumentRows, candidates: Indices, rows: Rows, database: Database | None
) -> tuple[Hashes, Hashes]:
    """Return keys for the candidates and for the rows, which are equal where the texts are.

    Where a stored text is not at hand, only its tokens can be compared.
    """
    theirs, ours = store.hashes[candidates], rows.tags.hashes.copy()
    if database:
        lacking = theirs[database.levels(store)[candidates] < Level.WHOLE]
        is_whole = ~np.isin(theirs, lacking)
        places = np.flatnonzero(np.isin(ours, theirs[is_whole]))
        theirs[is_whole] = _hash_texts(database.texts(store, candidates[is_whole]))
        ours[places] = _hash_texts(rows.texts(places))
    return theirs, ours


def _keys(
    store: DocumentRows, candidates: Indices, rows: Rows, database: Database | None
) -> tuple[_Keys, _Keys]:
    shared = {name: each for name, each in rows.tags.columns.items() if name in store.kept_columns}
    dated = [name for name in names_of_dates(store) if name in shared]

    theirs, ours = _text_keys(store, candidates, rows, database)
    stored = {name: store.column(name)[candidates].tolist() for name in shared}
    return (
        _Keys(theirs, *_hash_columns(stored, dated, len(theirs))),
        _Keys(ours, *_hash_columns(shared, dated, len(ours))),
    )


def _match(theirs: Hashes, ours: Hashes, found: Indices, order: Indices, taken: Indices) -> None:
    """Give rows that are at -1 in `found` a place in `theirs` that is not `taken`, in `order`."""
    free = theirs.copy()
    free[taken[taken >= 0]] = 0
    places = order[found[order] < 0]
    found[places] = identity.Matcher(free).rows(ours[places])


def _candidates(store: DocumentRows, rows: Rows) -> Indices:
    """Return the stored documents that have the tokens of some row."""
    texts = tagging.text_hashes(store)
    candidates = np.flatnonzero(identity.may_be_among(texts, rows.tags.hashes))
    return candidates[np.isin(texts[candidates], rows.tags.hashes)]


def _removed_rows(store: DocumentRows, rows: Rows, ours: _Keys, places: Indices) -> Indices:
    """Find the rows at `places` among the removed documents, by text and every kept value."""
    _, texts, of_dates, of_values, _ = store.removed.T
    found, whole = np.full(len(rows), -1), rows.tags.hashes ^ ours.dates ^ ours.values
    _match(np.where(texts, texts ^ of_dates ^ of_values, 0), whole, found, places, found)
    return found


def _removed_texts(
    store: DocumentRows, rows: Rows, ours: _Keys, places: Indices, found: Indices
) -> None:
    """Find further ones by text alone, and by dates where both have some."""
    _, texts, of_dates, *_ = store.removed.T
    hashes = rows.tags.hashes
    _match(np.where(texts, texts ^ of_dates, 0), hashes ^ ours.dates, found, places, found)
    _match(texts * (of_dates == 0), hashes, found, places, found)
    _match(texts, hashes, found, places[ours.dates[places] == 0], found)


def _removed_ids(store: DocumentRows, rows: Rows, places: Indices) -> Indices:
    """An id may be used again for another text, as when a document is replaced."""
    tags, texts, *_ = store.removed.T
    found = np.full(len(rows), -1)
    if not len(tags):
        return found
    for ours in (hash_tags(rows.ids), hash_tags(list(map(plain_value, rows.ids)))):
        _match(tags ^ texts, ours ^ rows.tags.hashes, found, places, found)
        _match(tags * (texts == 0), ours, found, places, found)
    is_back = np.isin(hash_tags(rows.ids)[places], tags) & (found[places] < 0)
    if is_back.any():
        logger.warning(
            "%i rows, such as %r, have the id of a removed document but another text, so they are "
            "not left out", is_back.sum(), rows.ids[places[is_back.argmax()]],
        )  # fmt: skip
    return found


def removed_rows(store: DocumentRows, rows: Rows) -> Indices:
    """For a table that will replace the store, return each row's place in ``removed``, or -1."""
    if not len(store.removed):
        return np.full(len(rows), -1)
    if rows.ids and ids.has_ids(store):
        return _removed_ids(store, rows, np.arange(len(rows)))
    theirs, ours = _keys(store, _candidates(store, rows), rows, None)
    own, order = np.full(len(rows), -1), np.argsort(ours.whole, kind="stable")
    _match(theirs.whole, ours.whole, own, order, own)
    removed = _removed_rows(store, rows, ours, order[own[order] < 0])
    _match(theirs.text ^ theirs.dates, ours.text ^ ours.dates, own, order[removed[order] < 0], own)
    _removed_texts(store, rows, ours, order[own[order] < 0], removed)
    return removed


def _refuse_other_naming(store: DocumentRows, rows: Rows) -> None:
    if store.next_serial == 1 or bool(rows.ids) == ids.has_ids(store):
        return
    if rows.ids:
        column = (rows.tags.table_options or {}).get("id_column") or "id"
        raise ValueError(
            f"{rows.name} has ids in the column {column!r}, but the collection's documents are "
            "only numbered, and nothing was added. Read it without ids, with no_ids=True or a "
            "TableCorpus that has no id."
        )
    names = listed(rows.column_names) if rows.column_names else "no columns"
    column = (store.table_options or {}).get("id_column") or "id"
    raise ValueError(
        f"the collection's documents have ids from the column {column!r}, which {rows.name} does "
        f"not give, and nothing was added. It has {names}; choose one with id="
    )


def _overlap(store: DocumentRows, rows: Rows, repeated: Indices, of_dates: Hashes) -> str | None:
    """Say why the table seems to overlap the collection, if it does."""
    is_repeat = repeated >= 0
    is_dated = is_repeat & (of_dates != 0)
    is_telling = is_dated | (is_repeat & (rows.tags.word_counts >= identity.SHORT_TEXT))
    is_proof = is_dated & (not rows.ids)
    if rows.ids:  # ids that differ only in their form, as 1001 and 1001.0 do
        pairs = zip(store.tags_at(repeated[is_repeat]), itertools.compress(rows.ids, is_repeat))
        is_proof[is_repeat] = [
            plain_value(a).lstrip("0") == plain_value(b).lstrip("0") for a, b in pairs
        ]
    if is_repeat.sum() == np.count_nonzero(store.is_text):
        is_proof = is_repeat
    if not is_proof.any() and is_telling.sum() <= OVERLAP_SHARE * len(rows):
        return None
    place = int((is_proof if is_proof.any() else is_telling).argmax())
    tag, facts = (
        store.index_to_key[repeated[place]],
        "text and dates" if of_dates[place] else "text",
    )
    cause = f"{rows.name}: {is_repeat.sum():,} of {len(rows):,} rows have a stored row's {facts}"
    if rows.ids:
        return f"{cause} under other ids, such as {rows.ids[place]!r} for the stored {tag!r}"
    kept = store.kept_values(repeated[place])
    others = [
        name
        for name, each in rows.tags.columns.items()
        if plain_value(each[place]) != plain_value(kept.get(name, each[place]))
    ]
    difference = f" with another value in the column {others[0]!r}" if others else ""
    return f"{cause}, such as its row {place + 1}, which repeats the document {tag!r}{difference}"


def compare(
    store: DocumentRows, database: Database | None, rows: Rows, repeats: str | None
) -> Comparison:
    """`repeats` says what to do with suspected repeats. Without it, an overlap is an error."""
    _refuse_other_naming(store, rows)
    none, candidates = np.full(len(rows), -1), _candidates(store, rows)
    theirs, ours = _keys(store, candidates, rows, database)
    # Among equal rows, the choice must not depend on which comes first.
    order = np.argsort(hash_tags(rows.ids) if rows.ids else ours.whole, kind="stable")
    own, removed = none.copy(), none.copy()
    if rows.ids:
        stored = tagging.rows_by_tag(store, rows.tags)
        place_of = np.full(len(store) + 1, -1)
        place_of[candidates] = np.arange(len(candidates))
        own = place_of[stored]
        is_other = (own >= 0) & (np.append(theirs.text, 0)[own] != ours.text)
        for place in np.flatnonzero(is_other | tagging.holds_other_text(store, rows.tags, stored))[
            :1
        ]:
            raise tagging.reused_id(rows.ids[place])
        removed, is_contained = _removed_ids(store, rows, np.flatnonzero(stored < 0)), False
    else:
        _match(theirs.whole, ours.whole, own, order, none)
        removed = _removed_rows(store, rows, ours, order[own[order] < 0])
        _removed_texts(store, rows, ours, order[own[order] < 0], removed)
        is_known = (own >= 0) | (removed >= 0)
        has_all = bool(
            0 < np.count_nonzero(tagging.text_hashes(store)) == np.count_nonzero(own >= 0)
        )
        is_contained = has_all or bool(np.isin(ours.whole[~is_known], ours.whole[is_known]).all())
        stored = np.append(candidates, -1)[own] if is_contained else none

    suspected = none.copy() if rows.ids or is_contained else own.copy()
    if not is_contained:
        unknown = order[(stored[order] < 0) & (removed[order] < 0)]
        _match(theirs.text ^ theirs.dates, ours.text ^ ours.dates, suspected, unknown, own)
    repeated = np.append(candidates, -1)[suspected]
    if repeats is None and (cause := _overlap(store, rows, repeated, ours.dates)):
        raise ValueError(
            f"{cause}. Nothing was added. If these are the same rows, pass repeats='skip'; if they "
            "are new ones, pass repeats='add'."
        )
    is_new = (stored < 0) & (removed < 0)
    if repeats == "skip":
        is_new &= repeated < 0
        if rows.ids:  # a removed document may come under another id too
            _removed_texts(store, rows, ours, order[is_new[order]], removed)
            is_new &= removed < 0
    is_restored = (removed >= 0).all()
    return Comparison(stored, repeated, is_new | is_restored, removed)
