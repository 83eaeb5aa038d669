"""Writing, updating and loading the index files of a collection.

An index is either *standalone*, with its own copy of every document's word counts, or a *view*,
which reads the counts of the collection's documents from the database (see ``search.views``).
"""

from __future__ import annotations

import logging
import os

import numpy as np

from gensim_jose.collection import converting, ids
from gensim_jose.collection.change import Change
from gensim_jose.collection.rows import load_table
from gensim_jose.core.batch import Indices
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.corpus.tables.table import Table
from gensim_jose.plugin.interface import (
    TOKENIZER_CHECK_TEXTS,
    JoSE,
    Matched,
    match_loaded,
    read_options_of,
    refuse_raw_text,
)
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import get_collection_info
from gensim_jose.search import stored as index_file
from gensim_jose.search import views
from gensim_jose.search.entries import Entries, Texts
from gensim_jose.search.index import SearchIndex
from gensim_jose.storage.locations import Location, display_name

logger = logging.getLogger(__name__)


def warn_if_incomplete(index: SearchIndex, model: JoSE) -> None:
    """Warn if an index has fewer documents than the model."""
    if (n_missing := int(model.dv.is_document.sum()) - len(index)) > 0:
        logger.warning(
            "the model has %i more documents than the index, and they are not searched. If the "
            "index is not meant to be a subset, rebuild it or search without it.", n_missing,
        )  # fmt: skip


def check_index_belongs_to(file: Location, model: JoSE) -> None:
    """Raise an error if the index was made from another model."""
    index_file.read(file, model).follow(model)


def add_to_index(
    file: Location, model: JoSE, corpus: LoadedCorpus, rows: Indices, texts: Texts
) -> None:
    """Add the documents of `corpus` to an index file, if the model has them and the index does not.

    `rows` has the model's row for each document of `corpus`, or -1. `texts` returns the texts at
    some positions of `corpus`.
    """
    entries, store = index_file.read(file, model), model.dv.snapshot()
    entries.follow(model)
    if entries.view:
        views.extend_view(entries, store, rows[rows >= 0])
    else:
        try:
            entries.add_missing(model, Matched(corpus, store, np.arange(len(rows)), rows), texts)
        except ValueError as error:
            raise ValueError(f"{display_name(file)}: {error} Or rebuild that index.") from None
    index_file.write(entries, file)


def _can_write_database(change: Change) -> bool:
    """Return whether the model has a local database that an index can store its data in."""
    path = change.path
    if not (change.database and path and os.access(path.parent, os.W_OK)):
        return False
    # A model from an earlier version must be rewritten too, to make it a collection.
    return bool(get_collection_info(change.model)) or os.access(path, os.W_OK)


def _build_standalone_index(
    change: Change, reader: Table, language: str | None, keeps_previews: bool
) -> Entries:
    """Read a table into an index in memory."""
    model = change.model
    entries = views.make_full_view(model, language)
    entries.view = None
    # A model that was trained on lists of tokens has no tokenizer. Its table is split at white
    # space, which is an error if the texts look raw, and the model is left without a tokenizer.
    saved_tokenizer = model.embedding.tokenizer
    model.tokenizer = saved_tokenizer or "spaces"
    with load_table(reader, read_options_of(model)) as table:
        model.embedding.tokenizer = saved_tokenizer
        if saved_tokenizer is None:
            refuse_raw_text(model, table.texts(np.arange(len(table))[:TOKENIZER_CHECK_TEXTS]))
        table.tags.names = ids.to_stored_type(model.dv, table.ids)
        keeps_previews = bool(keeps_previews and change.database and change.info.level)
        entries.add(model, match_loaded(model, table.load_corpus()), table.texts, keeps_previews)
    return entries


def write_index(
    change: Change,
    reader: Table,
    target: Location,
    language: str | None,
    is_standalone: bool,
    keeps_previews: bool,
) -> int:
    """Write an index of a table's documents, and return their number.

    The index is a view, unless `is_standalone` is set or the database cannot be written.
    """
    model, old_hashes = change.model, change.model.dv.hashes
    entries = _build_standalone_index(change, reader, language, keeps_previews)
    n_documents, n_outside_model = len(entries), len(entries.own)
    can_write_database = _can_write_database(change)
    is_view = can_write_database and not is_standalone

    def write(database: Database) -> None:
        if is_view:
            views.copy_to_database(database, entries)

    if can_write_database:
        converting.convert_old_files(change)
        if n_outside_model or not is_view:
            change.mark_has_copies()
        # Reading the table may have filled in an old model's missing hashes.
        change.commit(write, is_model_changed=model.dv.hashes is not old_hashes)
        entries.collection_id = change.info.id
    if is_view:
        covers_all = n_documents - n_outside_model >= int(model.dv.is_document.sum())
        views.make_view(entries, covers_all)
    index_file.write(entries, target)
    if len(entries) and not is_standalone:
        logger.warning(
            "the index holds the words of %i documents itself, because it cannot read them from "
            "the model's database. To keep it up to date, pass index= to add and remove.",
            len(entries),
        )
    return n_documents
