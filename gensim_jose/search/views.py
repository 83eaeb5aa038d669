"""Indexes that read their documents' word counts from the collection's database.

Such an index's file holds nothing of those documents, so it need not change when they do.
"""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator

import numpy as np

from gensim_jose.core.arguments import is_int
from gensim_jose.core.batch import Indices
from gensim_jose.corpus import identity
from gensim_jose.plugin.interface import DocumentRows, JoSE, Removal, tagging
from gensim_jose.plugin.texts import reading
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import Level
from gensim_jose.plugin.texts.word_counts import WordCounts
from gensim_jose.search.entries import Entries, View
from gensim_jose.search.keywords import Keywords
from gensim_jose.search.searcher import Read, Texts
from gensim_jose.search.vocabulary import stop_words_of
from gensim_jose.storage.locations import local_path

logger = logging.getLogger(__name__)


def of_everything(model: JoSE, language: str | None) -> Entries:
    keywords = Keywords(language, stop_words_of(language))
    entries = Entries(model.vector_size, model.space, keywords)
    entries.view = View()
    return entries


def put_into(database: Database, entries: Entries) -> None:
    """Store what an index has of the model's documents, where the database lacks it."""
    store, places = entries.store, np.flatnonzero(~entries.is_own)
    lacking = places[database.levels(store)[entries.rows[places]] < Level.WHOLE]
    if len(lacking):
        counts = entries.keywords.word_counts().take(lacking)
        database.put_word_counts(entries.serials[lacking], counts)
    for name, values in entries.columns.items():
        database.drop_index_values(name, entries.serials[places])
        given = places[[value is not None for value in values[places]]]
        database.put_index_values(name, entries.serials[given], values[given].tolist())
    database.has_index = True


def make_view(entries: Entries, is_whole: bool) -> None:
    """Drop all that ``put_into`` has stored, and note where to find it."""
    in_model = ~entries.is_own
    entries.view = View(columns=tuple(entries.columns), next_serial=entries.store.next_serial)
    if not is_whole:
        serials, hashes = entries.serials[in_model], entries.hashes[in_model]
        entries.view = entries.view._replace(serials=serials, hashes=hashes)
    entries.keep(entries.is_own)


def widen(entries: Entries, store: DocumentRows, rows: Indices) -> None:
    """Let the view of a subset take in these rows too."""
    if (view := entries.view) and view.serials is not None:
        rows = np.union1d(_rows_of(view, store), rows)
        entries.view = view._replace(serials=store.serials[rows], hashes=store.hashes[rows])


def _rows_of(view: View, store: DocumentRows) -> Indices:
    if view.serials is None or view.hashes is None:
        return np.flatnonzero(store.is_text)
    rows = store.rows_of_serials(view.serials, view.hashes)
    return np.sort(rows[rows >= 0])


def _drop_copies(entries: Entries, view: View, rows: Indices) -> None:
    """Drop the own documents that the model has gained since, and settle clashes of tags."""
    store, own = entries.store, entries.own
    is_included = np.zeros(len(store) + 1, bool)
    is_included[rows] = True
    is_numbered = np.array(list(map(is_int, own.index_to_key)), bool) & (not store.ints_are_keys)
    newer = tagging.text_hashes(store) * (is_included[:-1] & (store.serials >= view.next_serial))
    known = np.concatenate([newer, store.removed[:, Removal.TEXT]])
    is_gained = identity.rows_of_texts(known, own.hashes * is_numbered) >= 0
    same_tag = store.rows_of(own.index_to_key)
    is_replaced = is_included[same_tag] & ~is_numbered
    if count := np.count_nonzero(
        is_replaced & (np.append(store.hashes, 0)[same_tag] != own.hashes)
    ):
        logger.warning("left out %i of the index's documents, whose ids the model now uses", count)
    entries.keep(~(is_gained | is_replaced))
    if len(taken := np.flatnonzero(is_included[store.rows_of(own.index_to_key)])):
        own.renumber(taken, max(own.next_number, store.next_number))


def _word_counts(
    database: Database | None, store: DocumentRows, wanted: Indices
) -> tuple[Indices, WordCounts]:
    rows, counts = database.word_counts(store) if database else (wanted[:0], WordCounts.join([]))
    if not np.array_equal(rows, wanted):
        places = np.flatnonzero(np.isin(rows, wanted))
        places = places[np.argsort(rows[places])]
        rows, counts = rows[places], counts.take(places)
    if len(wanted) and not len(rows):
        raise ValueError(
            "search needs the documents' words, and the model's file of texts is missing or lacks "
            f"them. Put that file beside the model. Or: {reading.HOW_TO_SUPPLY}"
        )
    if lacking := len(wanted) - len(rows):
        message = "%i documents cannot be found, since their texts are not stored. %s"
        logger.warning(message, lacking, reading.HOW_TO_SUPPLY)
    return rows, counts


def fill(entries: Entries, model: JoSE) -> None:
    """Add the documents that a view stands for. The entries must have followed the model."""
    view, store = entries.view, entries.store
    if view is None:
        return
    with reading.opened(model) as database:
        rows, counts = _word_counts(database, store, _rows_of(view, store))
        columns = {n: database.index_values(n, store)[rows] for n in view.columns if database}
    if len(entries.own):
        _drop_copies(entries, view, rows)
    first, hashes = len(entries), tagging.text_hashes(store)[rows]
    entries.keywords.add(counts)
    entries.extend(store.serials[rows], hashes, np.zeros(len(rows), bool), rows)
    entries.set_columns(first, columns)
    entries.view = None


def texts_of(entries: Entries, model: JoSE) -> Texts:
    """Find the entries' texts once, so that a query need not read the database's contents."""
    levels, path, in_model = np.zeros(len(entries), np.int8), None, ~entries.is_own
    with reading.tolerating_damage(), reading.opened(model) as database:
        if database:
            levels[in_model] = database.levels(entries.store)[entries.rows[in_model]]
            path = database.path if model.origin and local_path(model.origin.location) else None
    serials = np.where(levels > Level.NOTHING, entries.serials, 0)

    @contextlib.contextmanager
    def opened() -> Iterator[Read]:
        with contextlib.ExitStack() as stack:
            source = None
            if path and path.exists():
                source = stack.enter_context(
                    contextlib.closing(Database.open(path, str(path), False))
                )
            elif serials.any():
                source = stack.enter_context(reading.opened(model))

            def read(places: Indices) -> list[str]:
                stored = source.texts_of_serials(serials[places]) if source else [""] * len(places)
                return [
                    entries.previews.get(entries.serials[n], "") if entries.is_own[n] else text
                    for n, text in zip(places.tolist(), stored)
                ]

            yield read

    return Texts(opened, levels == Level.WHOLE, model.tokenizer)
