"""Opening and reading the database of a model that was loaded from a file."""

from __future__ import annotations

import contextlib
import logging
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from gensim_jose.core.batch import Indices
from gensim_jose.core.display import preview_of
from gensim_jose.plugin import migration
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.document_rows import DocumentRows
from gensim_jose.plugin.texts import finding
from gensim_jose.plugin.texts.database import DamagedDatabaseError, Database
from gensim_jose.plugin.texts.info import Level, get_collection_info
from gensim_jose.storage import files, kinds
from gensim_jose.storage.locations import TransportParams, display_name, local_path

logger = logging.getLogger(__name__)

HOW_TO_STORE_TEXTS = "To store the texts, run add on the original tables with keep_texts=True."


def database_from_previews(previews: Mapping[int, str], store: DocumentRows, name: str) -> Database:
    """Return an in-memory database of the previews that an earlier version saved.

    `previews` maps serial numbers to texts, and `name` is for error messages. The database's
    collection id is empty.
    """
    database = Database.create(None, name, "")
    rows = np.flatnonzero(np.isin(store.serials, list(previews)))
    with database.transaction():
        texts = map(previews.__getitem__, store.serials[rows].tolist())
        database.put_texts(store, rows, texts, Level.PREVIEW)
    return database


@contextlib.contextmanager
def opened_file(
    file: str, store: DocumentRows, params: TransportParams = None
) -> Iterator[Database | None]:
    """Open a database or a file of previews. Yield None if `file` is missing or is neither.

    A remote database is first downloaded to a temporary file.
    """
    name, kind, path = display_name(file), kinds.kind_of(file, params), local_path(file)
    with contextlib.ExitStack() as stack:
        if kind == kinds.PREVIEWS:
            try:
                previews = migration.read_previews(file, store, params)
                database = database_from_previews(previews, store, name)
            except ValueError as error:
                raise DamagedDatabaseError(name) from error
        elif kind == kinds.TEXTS:
            if not path:
                path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "texts")
                with open(path, "wb") as copy:
                    copy.writelines(files.read_chunks(file, 1 << 20, params))
            database = Database.open(path, name)
        else:
            yield None
            return
        yield stack.enter_context(contextlib.closing(database))


@contextlib.contextmanager
def opened(model: BaseModel) -> Iterator[Database | None]:
    """Open a model's database, or yield None if it has none.

    Raises ``DamagedDatabaseError`` if the database is damaged or belongs to another model.
    """
    origin, info = model.origin, get_collection_info(model)
    if not origin:
        yield None
        return
    store, standard = model.dv.snapshot(), finding.file_of(origin.location)
    if origin.previews:  # An old model has its previews in its own file.
        with contextlib.closing(database_from_previews(origin.previews, store, standard)) as copy:
            yield copy
        return
    path = local_path(origin.location)
    local_file = path and finding.find_database(path.resolve(), model)
    with opened_file(str(local_file or standard), store, origin.transport_params) as database:
        if local_file and local_file.exists() and not database and info and info.level:
            local_file.open("rb").close()  # Raise PermissionError instead, if that is the cause.
            raise DamagedDatabaseError(str(local_file))
        if database and database.id and info and database.id != info.id:
            raise DamagedDatabaseError(database.name, "contains the texts of another model")
        yield database


@contextlib.contextmanager
def tolerating_damage() -> Iterator[None]:
    """Log a warning and skip the rest of the block if the database is damaged or unreadable."""
    try:
        yield
    except (DamagedDatabaseError, PermissionError) as error:
        # A log record that held the error would keep the model, and its mapped file, open.
        logger.warning("continuing without the stored texts: %s", str(error))


def previews(model: BaseModel, store: DocumentRows, rows: Indices) -> list[str]:
    """Return the start of each row's text, or "" where no text is stored."""
    with opened(model) as database:
        if database:
            return list(map(preview_of, database.texts(store, rows)))
    return [""] * len(rows)


def previews_if_readable(model: BaseModel, store: DocumentRows, rows: Indices) -> list[str]:
    """Return the rows' previews, or warn and return empty ones if the database is unreadable."""
    with tolerating_damage():
        return previews(model, store, rows)
    return [""] * len(rows)
