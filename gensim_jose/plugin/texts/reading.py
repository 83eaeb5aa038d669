"""Opening the database of a model that was loaded from a file."""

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
from gensim_jose.plugin.texts.info import Level, info_of
from gensim_jose.storage import files, kinds
from gensim_jose.storage.locations import TransportParams, display_name, local_path

logger = logging.getLogger(__name__)

HOW_TO_SUPPLY = "Give the old tables to add with keep_texts=True to store their texts."


def of_previews(previews: Mapping[int, str], store: DocumentRows, name: str) -> Database:
    """Return the previews of an earlier version as a database in memory, which has no id."""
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
    """Open a database or a file of previews. Any other file, or none, gives None."""
    name, kind, path = display_name(file), kinds.kind_of(file, params), local_path(file)
    with contextlib.ExitStack() as stack:
        if kind == kinds.PREVIEWS:
            try:
                database = of_previews(migration.read_previews(file, store, params), store, name)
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
    """Open a model's database, or give None if it has none. One that is damaged is an error."""
    origin, info = model.origin, info_of(model)
    if not origin:
        yield None
        return
    store, file = model.dv.snapshot(), finding.file_of(origin.location)
    if origin.previews:
        with contextlib.closing(of_previews(origin.previews, store, file)) as in_memory:
            yield in_memory
        return
    path = local_path(origin.location)
    found = path and finding.find(path.resolve(), model)
    with opened_file(str(found or file), store, origin.transport_params) as database:
        if found and found.exists() and not database and info and info.level:
            found.open("rb").close()  # this says so if the permissions are the cause
            raise DamagedDatabaseError(str(found))
        if database and database.id and info and database.id != info.id:
            raise DamagedDatabaseError(database.name, "holds the texts of another model")
        yield database


@contextlib.contextmanager
def tolerating_damage() -> Iterator[None]:
    """For work that can do without the texts."""
    try:
        yield
    except (DamagedDatabaseError, PermissionError) as error:
        logger.warning("going on without the texts: %s", error)


def previews(model: BaseModel, store: DocumentRows, rows: Indices) -> list[str]:
    """Return the start of each row's text, or "" where there is none."""
    with opened(model) as database:
        if database:
            return list(map(preview_of, database.texts(store, rows)))
    return [""] * len(rows)


def previews_if_readable(model: BaseModel, store: DocumentRows, rows: Indices) -> list[str]:
    with tolerating_damage():
        return previews(model, store, rows)
    return [""] * len(rows)
