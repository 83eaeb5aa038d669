"""Which rows of a table are new to a collection. docs/collections.md has the rules as a table.

The order of the rows never matters, and nothing here changes the collection.
"""

from __future__ import annotations

import itertools
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.collection import ids
from gensim_jose.collection.rows import Rows
from gensim_jose.core.batch import Hashes, Indices, Mask
from gensim_jose.corpus.hashing import hash_words
from gensim_jose.corpus.tables import dates
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.corpus.tables.layout import listed
from gensim_jose.model import identity, tagging
from gensim_jose.model.document_rows import DocumentRows
from gensim_jose.model.documents import hash_tags
from gensim_jose.texts.database import Database
from gensim_jose.texts.info import Level

# A table seems to overlap the collection if over this share of its rows are long repeats.
OVERLAP_SHARE = 1 / 20
_TEXTS_AT_ONCE = 1024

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


def date_columns(store: DocumentRows) -> list[str]:
    return [name for name in store.kept_columns if dates.is_date_column(store.column(name))]


def hash_dates(columns: Columns, contexts: Columns, count: int) -> Hashes:
    """Hash each row's dates, however they are spelt. `contexts` has the whole of each column."""
    hashes = np.zeros(count, np.int64)
    for name, values in columns.items():
        moments = dates.moments(values, contexts[name])
        hashes += hash_words(moments) * np.array(list(map(bool, moments)), bool)
    return hashes


def _hash_values(columns: Columns, count: int) -> Hashes:
    hashes = np.zeros(count, np.int64)
    for name, values in columns.items():
        hashes += hash_words([f"{name}\0{as_text(value).strip()}" for value in values])
    return hashes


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
    dated = [name for name in date_columns(store) if name in shared]
    contexts = {name: [*store.column(name), *shared[name]] for name in dated}

    def keys(texts: Hashes, columns: Columns) -> _Keys:
        others = {name: each for name, each in columns.items() if name not in dated}
        of_dates = hash_dates({name: columns[name] for name in dated}, contexts, len(texts))
        return _Keys(texts, of_dates, _hash_values(others, len(texts)))

    theirs, ours = _text_keys(store, candidates, rows, database)
    stored = {name: store.column(name)[candidates].tolist() for name in shared}
    return keys(theirs, stored), keys(ours, shared)


def _match(theirs: Hashes, ours: Hashes, found: Indices, order: Indices, taken: Indices) -> None:
    """Give rows that are at -1 in `found` a place in `theirs` that is not `taken`, in `order`."""
    free = theirs.copy()
    free[taken[taken >= 0]] = 0
    places = order[found[order] < 0]
    found[places] = identity.Matcher(free).rows(ours[places])


def _removed_texts(store: DocumentRows, rows: Rows, of_dates: Hashes, places: Indices) -> Indices:
    """Find these rows among the removed documents: by text, and by dates where both have some."""
    _, texts, their_dates = store.removed.T
    ours, found = rows.tags.hashes, np.full(len(rows), -1)
    _match(np.where(texts, texts ^ their_dates, 0), ours ^ of_dates, found, places, found)
    _match(texts * (their_dates == 0), ours, found, places, found)
    _match(texts, ours, found, places[of_dates[places] == 0], found)
    return found


def _removed_ids(store: DocumentRows, rows: Rows) -> Indices:
    tags, texts, _ = store.removed.T
    ours, found, order = hash_tags(rows.ids), np.full(len(rows), -1), np.arange(len(rows))
    _match(tags ^ texts, ours ^ rows.tags.hashes, found, order, found)
    _match(tags * (texts == 0), ours, found, order, found)
    return found


def removed_rows(store: DocumentRows, rows: Rows) -> Indices:
    """For a table that will replace the store, return each row's place in ``removed``, or -1."""
    if not len(store.removed):
        return np.full(len(rows), -1)
    if rows.ids and ids.has_ids(store):
        return _removed_ids(store, rows)
    dated = {name: each for name, each in rows.tags.columns.items() if dates.is_date_column(each)}
    of_dates, hashes = hash_dates(dated, dated, len(rows)), rows.tags.hashes
    # A table that has no more copies of a text than the store has is rid of the removed one.
    surplus = hashes[identity.rows_of_texts(tagging.text_hashes(store), hashes) < 0]
    return _removed_texts(store, rows, of_dates, np.flatnonzero(np.isin(hashes, surplus)))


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
    is_long = is_repeat & (rows.tags.word_counts >= identity.SHORT_TEXT)
    is_dated = is_repeat & (of_dates != 0) & (not rows.ids)
    if not is_dated.any() and is_long.sum() <= OVERLAP_SHARE * len(rows):
        return None
    place = int((is_dated if is_dated.any() else is_long).argmax())
    tag, facts = (
        store.index_to_key[repeated[place]],
        "text and dates" if of_dates[place] else "text",
    )
    cause = f"{rows.name}: {is_repeat.sum():,} of {len(rows):,} rows have a stored row's {facts}"
    if rows.ids:
        return f"{cause} under other ids, such as {rows.ids[place]!r} for the stored {tag!r}"
    return f"{cause}, such as its row {place + 1}, which repeats the document {tag!r}"


def compare(
    store: DocumentRows, database: Database | None, rows: Rows, repeats: str | None
) -> Comparison:
    """`repeats` says what to do with suspected repeats. Without it, an overlap is an error."""
    _refuse_other_naming(store, rows)
    texts, none = tagging.text_hashes(store), np.full(len(rows), -1)
    candidates = np.flatnonzero(identity.may_be_among(texts, rows.tags.hashes))
    candidates = candidates[np.isin(texts[candidates], rows.tags.hashes)]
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
        removed, is_contained = np.where(stored < 0, _removed_ids(store, rows), -1), False
    else:
        _match(theirs.whole, ours.whole, own, order, none)
        removed = _removed_texts(store, rows, ours.dates, order[own[order] < 0])
        is_known = (own >= 0) | (removed >= 0)
        has_all = bool(0 < np.count_nonzero(texts) == np.count_nonzero(own >= 0))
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
            removed = np.maximum(
                removed, _removed_texts(store, rows, ours.dates, order[is_new[order]])
            )
            is_new &= removed < 0
    is_restored = (removed >= 0).all()
    return Comparison(stored, repeated, is_new | is_restored, removed)
