"""Writing an index of a collection's documents, or of others beside them."""

from __future__ import annotations

import logging
import os

import numpy as np

from gensim_jose.collection import converting, ids
from gensim_jose.collection import rows as table_rows
from gensim_jose.collection.change import Change
from gensim_jose.core.batch import Indices
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.corpus.tables.table import Table
from gensim_jose.plugin.interface import (
    TEXTS_TO_JUDGE,
    JoSE,
    Matched,
    match_loaded,
    reading_of,
    refuse_raw_text,
)
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import info_of
from gensim_jose.search import stored, views
from gensim_jose.search.entries import Texts
from gensim_jose.search.index import SearchIndex
from gensim_jose.storage.locations import Location, TransportParams, display_name

logger = logging.getLogger(__name__)


def load(file: Location, model: JoSE, params: TransportParams) -> SearchIndex:
    index = SearchIndex.load(file, model, transport_params=params)
    if (lacking := int(model.dv.is_text.sum()) - len(index)) > 0:
        logger.warning(
            "the model has %i more documents than the index; search without it, or make it anew",
            lacking,
        )
    return index


def check(file: Location, model: JoSE) -> None:
    """Refuse another model's index before anything changes."""
    stored.read(file, model).follow(model)


def catch_up(
    file: Location, model: JoSE, corpus: LoadedCorpus, rows: Indices, texts: Texts
) -> None:
    """Let an index take in the model's documents at `rows`, which are those of `corpus`, or -1."""
    entries, store = stored.read(file, model), model.dv.snapshot()
    entries.follow(model)
    if entries.view:
        views.widen(entries, store, rows[rows >= 0])
    else:
        try:
            entries.catch_up(model, Matched(corpus, store, np.arange(len(rows)), rows), texts)
        except ValueError as error:
            raise ValueError(f"{display_name(file)}: {error} Or make that index anew.") from None
    stored.write(entries, file)


def _can_store(change: Change) -> bool:
    path = change.path
    if not (change.database and path and os.access(path.parent, os.W_OK)):
        return False
    return bool(info_of(change.model)) or os.access(path, os.W_OK)


def write(
    change: Change,
    table: Table,
    target: Location,
    language: str | None,
    is_standalone: bool,
    keeps_previews: bool,
) -> int:
    """Returns the number of documents in the index."""
    model, hashes = change.model, change.model.dv.hashes
    entries, tokenizer = views.of_everything(model, language), model.embedding.tokenizer
    entries.view, model.tokenizer = None, model.tokenizer
    with table_rows.read(table, reading_of(model)) as rows:
        model.embedding.tokenizer = tokenizer
        if tokenizer is None:
            refuse_raw_text(model, rows.texts(np.arange(len(rows))[:TEXTS_TO_JUDGE]))
        rows.tags.names = ids.as_stored(model.dv, rows.ids)
        keeps_previews = bool(keeps_previews and change.database and change.info.level)
        entries.add(model, match_loaded(model, rows.loaded()), rows.texts, keeps_previews)
    count, copied = len(entries), len(entries.own)
    is_view = _can_store(change) and not is_standalone

    def record(database: Database) -> None:
        if is_view:
            views.put_into(database, entries)

    if _can_store(change):
        converting.convert(change)
        if copied or not is_view:
            change.note_copies()
        change.commit(record, saves_model=hashes is not model.dv.hashes)
        entries.collection_id = change.info.id
    if is_view:
        views.make_view(entries, is_whole=count - copied >= int(model.dv.is_text.sum()))
    stored.write(entries, target)
    if len(entries) and not is_standalone:
        logger.warning(
            "the index holds the words of %i documents itself, since the model has no stored texts "
            "of them. add and remove change it only if you name it with index=.", len(entries),
        )  # fmt: skip
    return count
