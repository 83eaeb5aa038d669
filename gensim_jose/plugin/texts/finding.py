"""Where a model's database is, even after a rename or a killed command."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.texts.database import DamagedDatabaseError, Database
from gensim_jose.plugin.texts.info import info_of
from gensim_jose.storage import atomic, kinds, plain, windows
from gensim_jose.storage.locations import Location, extended, local_path

KINDS = kinds.TEXTS, kinds.PREVIEWS


def file_of(model: Location) -> str:
    path = local_path(model)
    return extended(path.resolve() if path and path.is_symlink() else model, ".texts")


def staged_file_of(model: Path) -> Path:
    """A new database waits here until the model has been renamed into place."""
    return model.with_name(f".{model.name}.texts.new")


def _saved_name(documents: Mapping[str, dict[str, str] | None]) -> str | None:
    return (documents.get("collection") or documents.get("linked_files") or {}).get("name")


def _lists_exactly(file: Path, model: BaseModel) -> bool:
    info = info_of(model)
    if not info or kinds.kind_of(file) != kinds.TEXTS:
        return False
    try:
        with contextlib.closing(Database.open(file, str(file))) as database:
            return database.id == info.id and database.lists_exactly(model.dv.snapshot())
    except (DamagedDatabaseError, OSError):  # a command was killed as it wrote, or has moved it
        return False


def _renamed_from(path: Path) -> list[Path]:
    """Return the models in the folder that were saved as `path`, and have no texts of their own."""
    found = []
    for file in sorted(path.parent.iterdir()):
        if file != path and not file.is_symlink() and kinds.kind_of(file) == kinds.MODEL:
            with contextlib.suppress(OSError, *plain.DAMAGE):
                name = _saved_name(plain.read_header(file)["dv"] or {})
                if name == path.name and not Path(file_of(file)).exists():
                    found.append(file)
    return found


def _left_behind(path: Path, model: BaseModel) -> Path | None:
    """Return a file of texts beside a renamed model that has no model of its own name."""
    own, name = Path(file_of(path)), _saved_name(vars(model.dv))
    if not name or name == path.name or _lists_exactly(own, model):
        return None
    earlier = path.with_name(Path(name).name)
    orphans = [
        file
        for file in sorted(path.parent.glob("*.texts"))
        if not file.with_suffix("").exists() and kinds.kind_of(file) in KINDS
    ]
    found = [file for file in orphans if _lists_exactly(file, model)]
    if not own.exists():  # previews, or the database of a command that was killed
        found += [file for file in orphans if file == Path(file_of(earlier))]
    # If the model was copied as well, nothing tells which of the two should have the texts.
    return (
        found[0]
        if found and not earlier.exists() and set(_renamed_from(earlier)) <= {path}
        else None
    )


def find(path: Path, model: BaseModel) -> Path | None:
    """Return the file that should hold the texts of the model at `path`, if there is one."""
    if _lists_exactly(staged_file_of(path), model):
        return staged_file_of(path)
    own = Path(file_of(path))
    return _left_behind(path, model) or (own if own.exists() else None)


def delete(file: Path) -> None:
    """SQLite would apply a journal that was left behind to the next database of that name."""
    file.unlink(missing_ok=True)
    Path(f"{file}-journal").unlink(missing_ok=True)


def clear_journal(file: Path) -> None:
    """Undo what a killed command began to write to a database. Call this under the model's lock."""
    journal = Path(f"{file}-journal")
    if journal.exists():
        with contextlib.suppress(DamagedDatabaseError, OSError):
            Database.open(file, str(file)).close()  # opening rolls the change back
        # SQLite leaves a journal in place if the database had not been changed yet.
        journal.unlink(missing_ok=True)


def move(file: Path, target: Path) -> None:
    clear_journal(file)
    clear_journal(target)
    windows.replace(file, target)
    with contextlib.suppress(OSError):  # not every system can flush a folder
        atomic.flush_to_disk(target.parent, os.O_RDONLY)


def hand_over(path: Path) -> bool:
    """Give the texts beside `path` to the model that was renamed from it, if there is one."""
    own = Path(file_of(path))
    if kinds.kind_of(own) not in KINDS or len(owners := _renamed_from(path)) != 1:
        return False
    move(own, Path(file_of(owners[0])))
    return True


def _id_of(file: Path) -> str | None:
    if kinds.kind_of(file) != kinds.TEXTS:
        return None
    with contextlib.closing(Database.open(file, str(file))) as database:
        return database.id


def put_in_place(path: Path, model: BaseModel) -> None:
    """Move a model's database to its usual name. Call this under the model's lock."""
    own, staged, found = Path(file_of(path)), staged_file_of(path), find(path, model)
    if found and found != own:
        # What is in the way is only replaced if it is an earlier state of the same collection.
        is_in_the_way = found != staged and own.exists() and not hand_over(path)
        if is_in_the_way and _id_of(own) not in (None, _id_of(found)):
            raise FileExistsError(
                f"{own} holds the texts of another model, and this model's are in {found}. Move "
                f"or delete {own.name}, and try again."
            )
        move(found, own)
    delete(staged)
    clear_journal(own)
    with atomic.hidden_folder(own):  # this clears away what a killed save left
        pass
