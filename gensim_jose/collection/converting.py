"""Migrating the indexes and topics that versions 0.2 and 0.3 made from a model.

Those files hold documents' ids and words. Version 0.3 linked them to the model and rewrote them
at each removal. Converted, they hold neither, so the links can go.
"""

from __future__ import annotations

import contextlib
import logging
import os
from pathlib import Path

from gensim_jose.collection.change import Change, changing
from gensim_jose.plugin.interface import JoSE, Origin, migration
from gensim_jose.plugin.texts import reading
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import info_of
from gensim_jose.search import stored as index_file
from gensim_jose.search import views
from gensim_jose.search.entries import Entries
from gensim_jose.storage import kinds, plain
from gensim_jose.storage.locations import regular_path
from gensim_jose.topics import stored as topics_file

logger = logging.getLogger(__name__)


def _old_files(model: JoSE, path: Path) -> dict[Path, bool]:
    """Return each file, and whether it was made of all the model's documents."""
    if model.dv.linked_files is None:  # version 0.2 had no links, so look beside the model
        if info_of(model):
            return {}
        counts = {
            file: migration.documents_in_old_file(file, model.wv)
            for file in sorted(path.parent.iterdir())
        }
        total = int(model.dv.is_text.sum())
        return {file: count >= total for file, count in counts.items() if count is not None}
    found = {}
    for name, link in model.dv.linked_files["files"].items():
        file = Path(os.path.normpath(path.parent / name))
        owner = file.parent / link["model"]
        if not owner.exists() or owner.samefile(path):  # a copy left them to the original
            found[file] = link["is_whole"]
    return found


def _is_old_index(file: Path) -> bool:
    with contextlib.suppress(OSError, *plain.DAMAGE):
        return kinds.kind_of(file) == kinds.INDEX and plain.read_header(file)["version"] < 3
    return False


def _own_index(file: Path, model: JoSE) -> Entries | None:
    """Return None for an index of another model, or of an earlier training."""
    with contextlib.suppress(ValueError):
        entries = index_file.read(file, model)
        entries.drop_removed(model)
        if not entries.follow(model):
            return entries
    return None


def convert_topics(model: JoSE, path: Path) -> None:
    for file in _old_files(model, path):
        if kinds.kind_of(file) == kinds.TOPICS:
            try:
                parameters, state = topics_file.read(file)
                if state.revision is None:
                    topics_file.write(
                        file, parameters, state, model if state.belongs_to(model) else None
                    )
            except (ValueError, OSError) as error:
                logger.warning("%s was left as it is, and may hold documents' ids: %s", file, error)


def old_indexes(model: JoSE, path: Path) -> dict[Path, bool]:
    return {
        file: is_whole for file, is_whole in _old_files(model, path).items() if _is_old_index(file)
    }


def convert(change: Change) -> list[Path]:
    """Call this before the model is changed. After a kill, the next change goes on with it.

    Returns the indexes that still hold some documents, since the model lacks those.
    """
    model, path = change.model, change.path
    if not path or not change.is_in_place:
        # The new model may yet be moved over the old one, and then has its files.
        source = model.origin and regular_path(model.origin.location)
        if not (path and source and path.parent == source.parent):
            model.dv.linked_files = None
        return []
    if not (old := _old_files(model, path)):
        model.dv.linked_files = None
        return []
    if not all(map(Path.exists, old)):  # it may have been moved
        change.note_copies()
    indexes = {}
    for file in old_indexes(model, path):
        if (entries := _own_index(file, model)) is None:
            logger.warning(
                "%s was left as it is, since it is not an index of this model as it is now", file
            )
        else:
            indexes[file] = entries
        if entries is None or len(entries.own):
            change.note_copies()

    def write(database: Database) -> None:
        # An index with a language has left out the stop words, so any other's counts replace its.
        for entries in sorted(indexes.values(), key=lambda each: not each.keywords.language):
            views.put_into(database, entries)

    links = {
        str(file): {"model": str(path), "is_whole": is_whole} for file, is_whole in old.items()
    }
    model.dv.linked_files = model.dv.linked_files or {"name": path.name, "files": links}
    change.commit(write, needs_database=bool(indexes))
    model.origin = Origin(path)
    change.open_database()
    for file, entries in indexes.items():
        entries.collection_id = change.info.id
        views.make_view(entries, old[file])
        index_file.write(entries, file)
    convert_topics(model, path)
    model.dv.linked_files = None
    change.open_database()
    change.commit()
    change.open_database()
    return [file for file, entries in indexes.items() if len(entries)]


def convert_saved(model: JoSE) -> bool:
    """Make a collection of a model that an earlier version saved with previews or linked files.

    Returns whether its file has changed.
    """
    path = model.origin and regular_path(model.origin.location)
    if not path or (info_of(model) and not model.dv.linked_files):
        return False
    if not os.access(path, os.W_OK) or not os.access(path.parent, os.W_OK):
        return False
    with reading.tolerating_damage(), changing(path, None, None) as change:
        if change.database or _old_files(model, path):
            convert(change)
            change.commit()
            return True
    return False
