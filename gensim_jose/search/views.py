"""Views: indexes that read their documents' word counts from the collection's database.

A view's file contains no words or vectors of the model's documents, so it stays valid when they are
added, removed or retrained. To save an index as a view, call ``copy_to_database`` and then
``make_view``. After loading a view, call ``fill``.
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
from gensim_jose.search.searcher import ReadTexts, StoredTexts
from gensim_jose.search.vocabulary import stop_words_of
from gensim_jose.storage.locations import local_path

logger = logging.getLogger(__name__)


def make_full_view(model: JoSE, language: str | None) -> Entries:
    """Return an unfilled view of all the model's documents."""
    keywords = Keywords(language, stop_words_of(language))
    entries = Entries(model.vector_size, model.space, keywords)
    entries.view = View()
    return entries


def copy_to_database(database: Database, entries: Entries) -> None:
    """Copy the index's data on the model's documents into the database.

    That is the word counts of the documents whose full texts are not stored, and the kept values
    that the model lacks.
    """
    store, in_model = entries.store, np.flatnonzero(~entries.is_own)
    without_text = in_model[database.levels(store)[entries.rows[in_model]] < Level.WHOLE]
    if len(without_text):
        counts = entries.keywords.word_counts().take(without_text)
        database.put_word_counts(entries.serials[without_text], counts)
    for name, values in entries.columns.items():
        database.drop_index_values(name, entries.serials[in_model])
        with_value = in_model[[value is not None for value in values[in_model]]]
        database.put_index_values(name, entries.serials[with_value], values[with_value].tolist())
    database.has_index = True


def make_view(entries: Entries, is_whole: bool) -> None:
    """Replace the entries for the model's documents with a view of them. Own documents stay.

    With `is_whole`, the view covers all the model's documents, including those added later.
    """
    in_model = ~entries.is_own
    entries.view = View(columns=tuple(entries.columns), next_serial=entries.store.next_serial)
    if not is_whole:
        serials, hashes = entries.serials[in_model], entries.hashes[in_model]
        entries.view = entries.view._replace(serials=serials, hashes=hashes)
    entries.keep(entries.is_own)


def extend_view(entries: Entries, store: DocumentRows, rows: Indices) -> None:
    """Add the model's `rows` to a view of a subset. Any other index is left unchanged."""
    if (view := entries.view) and view.serials is not None:
        rows = np.union1d(_rows_in_view(view, store), rows)
        entries.view = view._replace(serials=store.serials[rows], hashes=store.hashes[rows])


def _rows_in_view(view: View, store: DocumentRows) -> Indices:
    if view.serials is None or view.hashes is None:
        return np.flatnonzero(store.is_document)
    rows = store.rows_of_serials(view.serials, view.hashes)
    return np.sort(rows[rows >= 0])


def _resolve_own_documents(entries: Entries, view: View, rows: Indices) -> None:
    """Resolve conflicts between the own documents and the model's `rows` that the view covers.

    The model may have gained documents since the index was saved. There must be no entries for the
    model's documents yet.
    """
    store, own = entries.store, entries.own
    is_in_view = np.zeros(len(store) + 1, bool)  # the extra element is for the row -1
    is_in_view[rows] = True
    # Untagged documents have automatic numbers, so only their texts identify them. Drop those that
    # the model has since gained, or has removed.
    is_numbered = np.array(list(map(is_int, own.index_to_key)), bool) & (not store.ints_are_keys)
    is_newer = is_in_view[:-1] & (store.serials >= view.next_serial)
    newer_hashes = tagging.text_hashes(store) * is_newer
    known_hashes = np.concatenate([newer_hashes, store.removed[:, Removal.TEXT]])
    is_copy = identity.match_hashes(known_hashes, own.hashes * is_numbered) >= 0
    # An own document with an id gives way to the model's document with the same id.
    same_tag_rows = store.rows_of(own.index_to_key)
    is_replaced = is_in_view[same_tag_rows] & ~is_numbered
    has_other_text = np.append(store.hashes, 0)[same_tag_rows] != own.hashes
    if count := np.count_nonzero(is_replaced & has_other_text):
        logger.warning("left out %i of the index's documents, whose ids the model now uses", count)
    entries.keep(~(is_copy | is_replaced))
    # Renumber the remaining own documents whose numbers the model has given to other documents.
    clashing_rows = np.flatnonzero(is_in_view[store.rows_of(own.index_to_key)])
    if len(clashing_rows):
        own.renumber(clashing_rows, max(own.next_number, store.next_number))


def _read_word_counts(
    database: Database | None, store: DocumentRows, wanted_rows: Indices
) -> tuple[Indices, WordCounts]:
    """Return those of the sorted `wanted_rows` that have stored word counts, and their counts."""
    rows, counts = (
        database.word_counts(store) if database else (wanted_rows[:0], WordCounts.join([]))
    )
    if not np.array_equal(rows, wanted_rows):
        positions = np.flatnonzero(np.isin(rows, wanted_rows))
        positions = positions[np.argsort(rows[positions])]
        rows, counts = rows[positions], counts.take(positions)
    if len(wanted_rows) and not len(rows):
        raise ValueError(
            "search needs the documents' words, and the model's file of texts is missing or lacks "
            f"them. Put that file beside the model. Or: {reading.HOW_TO_STORE_TEXTS}"
        )
    if n_missing := len(wanted_rows) - len(rows):
        message = "%i documents cannot be found, since their texts are not stored. %s"
        logger.warning(message, n_missing, reading.HOW_TO_STORE_TEXTS)
    return rows, counts


def fill(entries: Entries, model: JoSE) -> None:
    """Load the documents of a view into the entries. Call ``Entries.follow`` first."""
    view, store = entries.view, entries.store
    if view is None:
        return
    with reading.opened(model) as database:
        rows, counts = _read_word_counts(database, store, _rows_in_view(view, store))
        columns = {
            name: database.index_values(name, store)[rows] for name in view.columns if database
        }
    if len(entries.own):
        _resolve_own_documents(entries, view, rows)
    first_entry, hashes = len(entries), tagging.text_hashes(store)[rows]
    entries.keywords.add(counts)
    entries.extend(store.serials[rows], hashes, np.zeros(len(rows), bool), rows)
    entries.set_columns(first_entry, columns)
    entries.view = None


def stored_texts(entries: Entries, model: JoSE) -> StoredTexts:
    """Return access to the entries' stored texts, or for an own document to its preview.

    Which texts are stored is looked up here, once, so that each query reads only the texts it
    needs.
    """
    levels, path, in_model = np.zeros(len(entries), np.int8), None, ~entries.is_own
    with reading.tolerating_damage(), reading.opened(model) as database:
        if database:
            levels[in_model] = database.levels(entries.store)[entries.rows[in_model]]
            path = database.path if model.origin and local_path(model.origin.location) else None
    serials = np.where(levels > Level.NOTHING, entries.serials, 0)

    @contextlib.contextmanager
    def opened() -> Iterator[ReadTexts]:
        with contextlib.ExitStack() as stack:
            connection = None
            if path and path.exists():
                connection = stack.enter_context(
                    contextlib.closing(Database.open(path, str(path), False))
                )
            elif serials.any():
                connection = stack.enter_context(reading.opened(model))

            def read(positions: Indices) -> list[str]:
                stored = (
                    connection.texts_of_serials(serials[positions])
                    if connection
                    else [""] * len(positions)
                )
                return [
                    entries.previews.get(entries.serials[entry], "")
                    if entries.is_own[entry]
                    else text
                    for entry, text in zip(positions.tolist(), stored)
                ]

            yield read

    return StoredTexts(opened, levels == Level.WHOLE, model.tokenizer)
