"""Changing or replacing a model's database, so that a killed command never leaves it unusable."""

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
from gensim_jose.plugin.texts.info import get_collection_info
from gensim_jose.storage import atomic, files, kinds, locking
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    display_name,
    local_path,
    regular_path,
)

logger = logging.getLogger(__name__)

# A function that writes to a database. It is called inside a transaction.
Writer = Callable[[Database], None]
_NO_SERIALS = np.empty(0, np.int64)


def refuse_unrelated_file(model: Location) -> None:
    """Raise an error if the model's database would overwrite some other kind of file."""
    file = local_path(finding.file_of(model))
    is_occupied = file and file.exists() and file.stat().st_size
    if file and is_occupied and kinds.kind_of(file) not in finding.TEXT_FILE_KINDS:
        raise FileExistsError(
            f"{file} is in the way: the model's database of texts needs that name. Move the file, "
            "and try again."
        )


def copying_writer(
    source: Database, omitted_serials: Indices, after_copy: Writer, only_previews: bool = False
) -> Writer:
    """Return a writer that copies `source` into a new database, closes it, and calls `after_copy`.

    `omitted_serials` and `only_previews` are passed to ``Database.copy_from``.
    """

    def write(database: Database) -> None:
        database.copy_from(source, omitted_serials, only_previews)
        source.close()  # Windows cannot replace a file that is open.
        after_copy(database)

    return write


def _build_database(
    file: Path, model: Location, collection_id: str, write: Writer, source: Path | None = None
) -> None:
    """Create a database for `model` in the temporary `file`, and fill it with `write`.

    It gets the permissions of the database that it will replace. If there is none, it gets those
    of `source`, the database that it is a copy of, or else those of the model's file.
    """
    standard = finding.file_of(model)
    file.touch()
    if model_path := local_path(model):
        template = Path(standard) if Path(standard).exists() else source or model_path
        atomic.copy_permissions(template, file)
    mode = file.stat().st_mode
    # The copied mode may be read-only. Some file systems do not support chmod.
    with contextlib.suppress(OSError):
        file.chmod(mode | 0o600)
    database = Database.create(file, display_name(standard), collection_id)
    with contextlib.closing(database), database.transaction():
        write(database)
    atomic.flush_to_disk(file, os.O_WRONLY)
    with contextlib.suppress(OSError):
        file.chmod(mode)


def replace_database(
    model: Location, collection_id: str, write: Writer, params: TransportParams
) -> None:
    """Atomically replace a local or remote model's database with a new one that `write` fills."""
    standard = finding.file_of(model)
    path = local_path(standard)
    with atomic.hidden_folder(path) if path else tempfile.TemporaryDirectory() as folder:
        new_file = Path(folder, "texts")
        _build_database(new_file, model, collection_id, write)
        if path:
            finding.move_database(new_file, path)
            return
        with files.writing(standard, params) as stream:
            stream.writelines(files.read_chunks(new_file, 1 << 20))


@contextlib.contextmanager
def staged_database(
    model_path: Path, collection_id: str, write: Writer, source: Path | None
) -> Iterator[None]:
    """Replace a local model's database together with the model, which the block must save.

    The new database is written to the staged path before the block, and is moved to the standard
    path after it. Readers use the staged database only if it matches the model exactly. So if the
    process is killed, they see either the old pair of files or the new pair.
    """
    staged, standard = finding.staged_path(model_path), Path(finding.file_of(model_path))
    finding.delete_database(staged)
    with atomic.reporting_full_disk(standard), atomic.hidden_folder(standard) as folder:
        _build_database(folder / "texts", model_path, collection_id, write, source)
        finding.move_database(folder / "texts", staged)
    try:
        yield
    except Exception:
        finding.delete_database(staged)
        raise
    finding.move_database(staged, standard)


def is_writable(database: Database) -> bool:
    """Return whether the database can be changed in place. Its journal needs a writable folder."""
    path = database.path
    return bool(path and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))


def update(model: BaseModel, write: Writer) -> bool:
    """Change the database of a local collection, without rewriting the model's file.

    Returns False if there is no such database, or if it cannot be written.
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
            # The file is read-only, as when another account owns it. The folder is writable, so
            # replace the file with a changed copy, just as saving replaces a model's file.
            replace_database(path, database.id, copying_writer(database, _NO_SERIALS, write), None)
        else:
            return False
    return True


def recover_database(path: Path, model: BaseModel) -> None:
    """Move the database of the model at `path` to its standard path, if it is elsewhere.

    Call this before the model is saved under a new name. Saving overwrites the recorded name, by
    which the database of a renamed model is found.
    """

    def is_elsewhere() -> bool:
        return finding.find_database(path, model) not in (Path(finding.file_of(path)), None)

    if get_collection_info(model) and os.access(path.parent, os.W_OK) and is_elsewhere():
        with locking.lock(path):
            if is_elsewhere():  # Another process may have moved it while this one waited.
                finding.move_to_standard_path(path, model)


def _prune_database(model: BaseModel, store: DocumentRows, path: Path) -> None:
    """Drop the documents that `store` lacks from the database beside `path`.

    The database is deleted if it would be left with no texts and no word counts that an index uses.
    """
    standard, info = Path(finding.file_of(path)), get_collection_info(model)
    recover_database(path, model)
    with reading.opened_file(str(standard), store) as database:
        if not database:
            return
        stale_serials = database.serials_not_in(store)
        collection_id = info.id if info else database.id
        if database.path and not len(stale_serials) and database.id == collection_id:
            return
        has_counts = database.has_index and len(stale_serials) < len(database.contents.serials)
        if database.levels(store).any() or has_counts:
            write = copying_writer(database, stale_serials, lambda new: new.set_contents(store))
            replace_database(path, collection_id, write, None)
            return
    finding.delete_database(standard)


@contextlib.contextmanager
def syncing_database(
    model: BaseModel, store: DocumentRows, target: Location, params: TransportParams
) -> Iterator[None]:
    """Keep the database beside `target` consistent with a model that the block saves there.

    This is for ``JoSE.save``, which knows nothing of collections. After the save, the database
    loses the documents that the model no longer has.
    """
    path = regular_path(target)
    if path and not path.exists():
        finding.move_database_to_renamed_model(path)
    if model.origin and model.origin.previews and (path or not local_path(target)):
        # An old model's file has the only copy of its previews, and the current format has no
        # place for them. Move them to a database before that file may be overwritten.
        refuse_unrelated_file(target)
        source = reading.database_from_previews(model.origin.previews, store, "")
        with contextlib.closing(source):
            replace_database(target, "", lambda new: new.copy_from(source, _NO_SERIALS), params)
    yield
    if path:
        try:
            _prune_database(model, store, path)
        except DamagedDatabaseError as error:
            logger.warning("the model was saved, but its database was not updated: %s", str(error))
