"""Writing a model's database, so that it is whole and fits the model at every moment."""

from __future__ import annotations

import contextlib
import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from gensim_jose.core.batch import Indices
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.document_rows import DocumentRows
from gensim_jose.plugin.texts import finding, reading
from gensim_jose.plugin.texts.database import DamagedDatabaseError, Database
from gensim_jose.plugin.texts.info import info_of
from gensim_jose.storage import atomic, files, kinds, locking
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    display_name,
    local_path,
    regular_path,
)

logger = logging.getLogger(__name__)

Write = Callable[[Database], None]
_NONE_GONE = np.empty(0, np.int64)


def refuse_other_file(model: Location) -> None:
    """Refuse to replace a file that only happens to have the name of a model's texts."""
    file = local_path(finding.file_of(model))
    if file and file.exists() and file.stat().st_size and kinds.kind_of(file) not in finding.KINDS:
        raise FileExistsError(f"{file} is in the way of the model's texts; move it, and try again")


def copying(source: Database, gone: Indices, then: Write, only_previews: bool = False) -> Write:
    def write(database: Database) -> None:
        database.copy_from(source, gone, only_previews)
        source.close()  # Windows replaces no file that is open
        then(database)

    return write


def _build(
    file: Path, model: Location, collection_id: str, write: Write, source: Path | None = None
) -> None:
    """Write a new database, with the access rights of the one before it, or else of the model."""
    name = finding.file_of(model)
    file.touch()
    if path := local_path(model):
        atomic.copy_rights(Path(name) if Path(name).exists() else source or path, file)
    mode = file.stat().st_mode
    with contextlib.suppress(OSError):  # some file systems have no modes
        file.chmod(mode | 0o600)
    database = Database.create(file, display_name(name), collection_id)
    with contextlib.closing(database), database.transaction():
        write(database)
    atomic.flush_to_disk(file, os.O_WRONLY)
    with contextlib.suppress(OSError):
        file.chmod(mode)


def replace(model: Location, collection_id: str, write: Write, params: TransportParams) -> None:
    """Put a new database beside a model, whole or not at all."""
    name = finding.file_of(model)
    path = local_path(name)
    with atomic.hidden_folder(path) if path else tempfile.TemporaryDirectory() as folder:
        _build(new := Path(folder, "texts"), model, collection_id, write)
        if path:
            finding.move(new, path)
            return
        with files.writing(name, params) as stream:
            stream.writelines(files.read_chunks(new, 1 << 20))


@contextlib.contextmanager
def staged(model: Path, collection_id: str, write: Write, source: Path | None) -> Iterator[None]:
    """Write a new database that takes effect when the block renames the model into place."""
    new, own = finding.staged_file_of(model), Path(finding.file_of(model))
    finding.delete(new)
    with atomic.naming_full_disk(own), atomic.hidden_folder(own) as folder:
        _build(folder / "texts", model, collection_id, write, source)
        finding.move(folder / "texts", new)
    try:
        yield
    except Exception:
        finding.delete(new)
        raise
    finding.move(new, own)


def is_writable(database: Database) -> bool:
    path = database.path
    return bool(path and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def update(model: BaseModel, write: Write) -> bool:
    """Change the database of a local collection, and leave the model's file as it is.

    Returns False if there is no such database, or it cannot be written.
    """
    path = model.origin and regular_path(model.origin.location)
    if not path or not os.access(path.parent, os.W_OK):
        return False
    with locking.lock(path), reading.opened(model) as database:
        if not database or not database.path:
            return False
        if is_writable(database):
            finding.clear_journal(database.path)
            with database.transaction():
                write(database)
        elif database.path == Path(finding.file_of(path)):
            # It belongs to another account, so it is replaced, as the model's file would be.
            replace(path, database.id, copying(database, _NONE_GONE, write), None)
        else:
            return False
    return True


def fetch_database(path: Path, model: BaseModel) -> None:
    """Rename a database that a renamed model left behind, before the model forgets its name."""

    def is_elsewhere() -> bool:
        return finding.find(path, model) not in (Path(finding.file_of(path)), None)

    if info_of(model) and os.access(path.parent, os.W_OK) and is_elsewhere():
        with locking.lock(path):
            if is_elsewhere():
                finding.put_in_place(path, model)


def _drop_other_documents(model: BaseModel, store: DocumentRows, path: Path) -> None:
    own, info = Path(finding.file_of(path)), info_of(model)
    fetch_database(path, model)
    with reading.opened_file(str(own), store) as database:
        if not database:
            return
        gone, collection_id = database.serials_not_in(store), info.id if info else database.id
        if database.path and not len(gone) and database.id == collection_id:
            return
        has_counts = database.has_index and len(gone) < len(database.contents.serials)
        if database.levels(store).any() or has_counts:
            write = copying(database, gone, lambda new: new.list_documents(store))
            replace(path, collection_id, write, None)
            return
    finding.delete(own)


@contextlib.contextmanager
def following_save(
    model: BaseModel, store: DocumentRows, target: Location, params: TransportParams
) -> Iterator[None]:
    """After the block has saved a model, drop from the texts beside it what it no longer has."""
    path = regular_path(target)
    if path and not path.exists():
        finding.hand_over(path)
    if model.origin and model.origin.previews and (path or not local_path(target)):
        refuse_other_file(target)  # the old model's file has the only copy of its previews
        with contextlib.closing(reading.of_previews(model.origin.previews, store, "")) as source:
            replace(target, "", lambda new: new.copy_from(source, _NONE_GONE), params)
    yield
    if path:
        try:
            _drop_other_documents(model, store, path)
        except DamagedDatabaseError as error:
            logger.warning("the model is saved, but its texts were left as they are: %s", error)
