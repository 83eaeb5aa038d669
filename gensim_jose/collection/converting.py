"""Converting the index and topic files that versions 0.2 and 0.3 made from a model.

Those files contain documents' ids and words, so removing a document would have to rewrite them.
Version 0.3 listed them in the model's ``dv.linked_files`` for that purpose. A converted file
contains nothing about the model's documents, so the list is cleared after the conversion.
"""

from __future__ import annotations

import contextlib
import logging
import os
from pathlib import Path

from gensim_jose.collection.change import Change, begin_change
from gensim_jose.plugin.interface import JoSE, Origin, migration
from gensim_jose.plugin.texts import reading
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import get_collection_info
from gensim_jose.search import stored as index_file
from gensim_jose.search import views
from gensim_jose.search.entries import Entries
from gensim_jose.storage import kinds, plain
from gensim_jose.storage.locations import regular_path
from gensim_jose.topics import stored as topics_file

logger = logging.getLogger(__name__)


def _find_old_files(model: JoSE, path: Path) -> dict[Path, bool]:
    """Map each old file of the model at `path` to whether it covers all the model's documents."""
    if model.dv.linked_files is None:
        if get_collection_info(model):  # A collection with no links has nothing left to convert.
            return {}
        # Version 0.2 kept no links, so search the model's folder.
        counts = {
            file: migration.count_documents_in_old_file(file, model.wv)
            for file in sorted(path.parent.iterdir())
        }
        total = int(model.dv.is_document.sum())
        return {file: count >= total for file, count in counts.items() if count is not None}
    old_files = {}
    for name, link in model.dv.linked_files["files"].items():
        file = Path(os.path.normpath(path.parent / name))
        owner = file.parent / link["model"]
        # A copy of a model has the same links, but the files belong to the original.
        if not owner.exists() or owner.samefile(path):
            old_files[file] = link["is_whole"]
    return old_files


def _is_old_index(file: Path) -> bool:
    with contextlib.suppress(OSError, *plain.DAMAGE_ERRORS):
        return kinds.kind_of(file) == kinds.INDEX and plain.read_header(file)["version"] < 3
    return False


def find_old_indexes(model: JoSE, path: Path) -> list[Path]:
    """Return the unconverted index files of the model at `path`."""
    return [file for file in _find_old_files(model, path) if _is_old_index(file)]


def _read_matching_index(file: Path, model: JoSE) -> Entries | None:
    """Read an index, or return None if it is damaged or does not match the model as it is."""
    with contextlib.suppress(ValueError):
        entries = index_file.read(file, model)
        entries.drop_removed(model)
        n_unmatched = entries.follow(model)
        if not n_unmatched:
            return entries
    return None


def convert_old_topics(model: JoSE, path: Path) -> None:
    """Rewrite the old topic files of the model at `path` in the current format."""
    for file in _find_old_files(model, path):
        if kinds.kind_of(file) == kinds.TOPICS:
            try:
                parameters, state = topics_file.read(file)
                if state.revision is None:
                    owner = model if state.belongs_to(model) else None
                    topics_file.write(file, parameters, state, owner)
            except (ValueError, OSError) as error:
                logger.warning(
                    "%s could not be converted and was left as it is, so it may contain documents' "
                    "ids: %s", file, error,
                )  # fmt: skip


def convert_old_files(change: Change) -> list[Path]:
    """Convert the model's old indexes and topics, if it has any.

    Call this before adding or removing documents, because the conversion saves the model. If it is
    interrupted, the next change resumes it. Returns the converted indexes that still contain
    documents, because the model lacks those documents.
    """
    model, path = change.model, change.path
    if not path or not change.is_in_place:
        # A copy in the same folder keeps the links, since it may later be moved over the original.
        source = model.origin and regular_path(model.origin.location)
        if not (path and source and path.parent == source.parent):
            model.dv.linked_files = None
        return []
    if not (old_files := _find_old_files(model, path)):
        model.dv.linked_files = None
        return []
    if not all(map(Path.exists, old_files)):  # A missing file may have been moved, not deleted.
        change.mark_has_copies()
    indexes = {}
    for file in find_old_indexes(model, path):
        if (entries := _read_matching_index(file, model)) is None:
            logger.warning(
                "%s was left as it is, because this index does not match the current model", file
            )
        else:
            indexes[file] = entries
        if entries is None or len(entries.own):
            change.mark_has_copies()

    def write(database: Database) -> None:
        # An index with a language has no counts of stop words. Write such indexes first, so that
        # the complete counts of any other index replace theirs.
        for entries in sorted(indexes.values(), key=lambda index: not index.keywords.language):
            views.copy_to_database(database, entries)

    # First copy the indexes' word counts to the database. The model keeps links to the old files
    # until they have all been rewritten, so that an interrupted conversion can find them again.
    links = {
        str(file): {"model": str(path), "is_whole": covers_all}
        for file, covers_all in old_files.items()
    }
    model.dv.linked_files = model.dv.linked_files or {"name": path.name, "files": links}
    change.commit(write, needs_database=bool(indexes))
    model.origin = Origin(path)  # Any previews from the old model's file are in the database.
    change.open_database()

    # Then rewrite the old files.
    for file, entries in indexes.items():
        entries.collection_id = change.info.id
        views.make_view(entries, old_files[file])
        index_file.write(entries, file)
    convert_old_topics(model, path)

    # Finally save the model without the links.
    model.dv.linked_files = None
    change.open_database()
    change.commit()
    change.open_database()
    return [file for file, entries in indexes.items() if len(entries)]


def convert_to_collection(model: JoSE) -> bool:
    """Convert the files of a model that an earlier version saved with previews or linked files.

    Returns whether the model's file was rewritten. If so, the caller must load the model again.
    """
    path = model.origin and regular_path(model.origin.location)
    if not path or (get_collection_info(model) and not model.dv.linked_files):
        return False
    if not os.access(path, os.W_OK) or not os.access(path.parent, os.W_OK):
        return False
    with reading.tolerating_damage(), begin_change(path, None, None) as change:
        if change.database or _find_old_files(model, path):
            convert_old_files(change)
            change.commit()
            return True
    return False
