"""Locating, moving and deleting a model's database.

The database is normally at its *standard path*, ``MODEL.texts``. It can be in two other places:

- at the *staged path*, if a command was killed after it saved the model but before it moved the
  new database into place;
- under the model's previous name, if the user renamed only the model.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.texts.database import DamagedDatabaseError, Database
from gensim_jose.plugin.texts.info import get_collection_info
from gensim_jose.storage import atomic, kinds, plain, windows
from gensim_jose.storage.locations import Location, extended, local_path

# What ``MODEL.texts`` may be: a database, or a file of previews from version 0.3.
TEXT_FILE_KINDS = kinds.TEXTS, kinds.PREVIEWS


def file_of(model: Location) -> str:
    """Return the standard path or URL of a model's database. A symbolic link is followed."""
    path = local_path(model)
    return extended(path.resolve() if path and path.is_symlink() else model, ".texts")


def staged_path(model_path: Path) -> Path:
    """Return the path at which a new database waits until the new model has been saved."""
    return model_path.with_name(f".{model_path.name}.texts.new")


def _saved_name(dv_attributes: Mapping[str, dict[str, str] | None]) -> str | None:
    """Return the file name that a model recorded at its last change."""
    record = dv_attributes.get("collection") or dv_attributes.get("linked_files") or {}
    return record.get("name")


def _matches_model(file: Path, model: BaseModel) -> bool:
    """Return whether `file` is a database of the model's collection with exactly its documents."""
    info = get_collection_info(model)
    if not info or kinds.kind_of(file) != kinds.TEXTS:
        return False
    try:
        with contextlib.closing(Database.open(file, str(file))) as database:
            return database.id == info.id and database.matches_exactly(model.dv.snapshot())
    except (DamagedDatabaseError, OSError):
        # A command was killed while it wrote the file, or another command has just moved it.
        return False


def _models_renamed_from(path: Path) -> list[Path]:
    """Return the models in the folder that were saved as `path`, and have no database."""
    models = []
    for file in sorted(path.parent.iterdir()):
        if file != path and not file.is_symlink() and kinds.kind_of(file) == kinds.MODEL:
            with contextlib.suppress(OSError, *plain.DAMAGE_ERRORS):
                name = _saved_name(plain.read_header(file)["dv"] or {})
                if name == path.name and not Path(file_of(file)).exists():
                    models.append(file)
    return models


def _find_after_rename(path: Path, model: BaseModel) -> Path | None:
    """Return the database that was left under another name when the model was renamed to `path`."""
    standard, saved_name = Path(file_of(path)), _saved_name(vars(model.dv))
    if not saved_name or saved_name == path.name or _matches_model(standard, model):
        return None
    old_path = path.with_name(Path(saved_name).name)
    orphans = [
        file
        for file in sorted(path.parent.glob("*.texts"))
        if not file.with_suffix("").exists() and kinds.kind_of(file) in TEXT_FILE_KINDS
    ]
    candidates = [file for file in orphans if _matches_model(file, model)]
    if not standard.exists():
        # A file of previews, or the database of a killed command, is recognised only by its name.
        candidates += [file for file in orphans if file == Path(file_of(old_path))]
    if not candidates or old_path.exists():
        return None
    # If the model was also copied, there is no way to tell which copy owns the database.
    return candidates[0] if set(_models_renamed_from(old_path)) <= {path} else None


def find_database(path: Path, model: BaseModel) -> Path | None:
    """Return the file that should contain the texts of the model at `path`, if there is one."""
    if _matches_model(staged_path(path), model):
        return staged_path(path)
    standard = Path(file_of(path))
    return _find_after_rename(path, model) or (standard if standard.exists() else None)


def delete_database(file: Path) -> None:
    """Delete a database and its journal, which SQLite would apply to the next file of that name."""
    file.unlink(missing_ok=True)
    Path(f"{file}-journal").unlink(missing_ok=True)


def clear_journal(file: Path) -> None:
    """Roll back the unfinished transaction of a killed command. Requires the model's lock."""
    journal = Path(f"{file}-journal")
    if journal.exists():
        with contextlib.suppress(DamagedDatabaseError, OSError):
            Database.open(file, str(file)).close()  # Opening the database rolls it back.
        # SQLite leaves a journal in place if the database had not been changed yet.
        journal.unlink(missing_ok=True)


def move_database(file: Path, target: Path) -> None:
    """Rename a database over `target`, after rolling back any unfinished transaction in either."""
    clear_journal(file)
    clear_journal(target)
    windows.replace(file, target)
    with contextlib.suppress(OSError):  # Not every system can flush a folder.
        atomic.flush_to_disk(target.parent, os.O_RDONLY)


def move_database_to_renamed_model(path: Path) -> bool:
    """Move the database beside `path` to the model that was renamed from `path`.

    This keeps a new model at `path` from overwriting that database. Returns False, and moves
    nothing, unless there is exactly one such model.
    """
    standard = Path(file_of(path))
    if kinds.kind_of(standard) not in TEXT_FILE_KINDS:
        return False
    owners = _models_renamed_from(path)
    if len(owners) != 1:
        return False
    move_database(standard, Path(file_of(owners[0])))
    return True


def _collection_id(file: Path) -> str | None:
    if kinds.kind_of(file) != kinds.TEXTS:
        return None
    with contextlib.closing(Database.open(file, str(file))) as database:
        return database.id


def move_to_standard_path(path: Path, model: BaseModel) -> None:
    """Move a model's database to its standard path, and clean up after any killed command.

    Requires the model's lock.
    """
    standard, staged, current = Path(file_of(path)), staged_path(path), find_database(path, model)
    if current and current != standard:
        is_occupied = (
            current != staged and standard.exists() and not move_database_to_renamed_model(path)
        )
        # Never overwrite the database of another collection.
        if is_occupied and _collection_id(standard) not in (None, _collection_id(current)):
            raise FileExistsError(
                f"{standard} contains the texts of another model, and this model's texts are in "
                f"{current}. Move or delete {standard.name}, and try again."
            )
        move_database(current, standard)
    delete_database(staged)
    clear_journal(standard)
    # Creating a temporary folder also deletes any that a killed save left behind.
    with atomic.hidden_folder(standard):
        pass
