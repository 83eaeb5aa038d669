"""Changing a collection's model and database together, so that they always agree.

Every change follows these steps:

1. ``begin_change`` takes the model's lock, loads the model and opens its database.
2. The caller changes the model in memory.
3. ``Change.commit`` writes the database, and then the model. The change takes effect at the moment
   when the new model's file is renamed into place.

If the process is killed before that moment, the database may have extra documents. Readers ignore
them, and the next change drops them.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from gensim_jose.collection.rows import LoadedTable
from gensim_jose.core.batch import Indices
from gensim_jose.plugin.interface import DocumentRows, JoSE, write_model
from gensim_jose.plugin.texts import finding, reading, writing
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import CollectionInfo, Level, get_collection_info
from gensim_jose.storage import files, kinds, locking
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    display_name,
    is_same,
    local_path,
    regular_path,
)


def store_texts(
    database: Database,
    store: DocumentRows,
    table: LoadedTable,
    positions: Indices,
    rows: Indices,
    level: int,
) -> None:
    """Write the texts at some positions of a table to the database, with their word counts.

    `positions` must be in ascending order, and `rows` has the document for each. `level` says how
    much of each text to store. Word counts are stored only with whole texts, or for an index.
    """
    if level and len(positions):
        database.put_texts(store, rows, table.texts(positions), level)
    if len(positions) and (level == Level.WHOLE or database.has_index):
        for part, counts in table.word_counts(positions):
            database.put_word_counts(store.serials[rows[part]], counts)


class Change:
    """A model that is being changed in memory, its current database, and where to save both.

    The caller must hold the lock of `target`.
    """

    def __init__(
        self, model: JoSE, info: CollectionInfo, target: Location, params: TransportParams
    ) -> None:
        self.model, self.info, self.target, self.params = model, info, target, params
        self.path = regular_path(target)  # None if the target is a URL, a pipe or a device
        self.database: Database | None = None  # the database beside the model that was loaded
        self._exit_stack = contextlib.ExitStack()

    @property
    def is_in_place(self) -> bool:
        """Whether the model will be saved to the location that it was loaded from."""
        return bool(self.model.origin and is_same(self.model.origin.location, self.target))

    @property
    def is_remote(self) -> bool:
        return local_path(self.target) is None

    def open_database(self) -> None:
        """Open the model's database, or reopen it after a commit has replaced it."""
        self.close()
        self.database = self._exit_stack.enter_context(reading.opened(self.model))

    def close(self) -> None:
        self._exit_stack.close()

    def text_levels(self) -> NDArray[np.int8]:
        """Return the ``Level`` at which each document's text is stored."""
        store = self.model.dv.snapshot()
        return self.database.levels(store) if self.database else np.zeros(len(store), np.int8)

    def _info_to_save(self) -> CollectionInfo:
        name = self.path.name if self.path else PurePosixPath(display_name(self.target)).name
        return self.info._replace(name=name)

    def has_new_info(self) -> bool:
        """Return whether the model's ``CollectionInfo`` is out of date, as it is after a rename."""
        return self._info_to_save() != get_collection_info(self.model)

    def mark_has_copies(self) -> None:
        """Record that another file may have copies of documents, so that ``remove`` can warn."""
        self.info = self.info._replace(has_copies=True)

    def has_stale_documents(self) -> bool:
        """Return whether the database has documents that the model lacks.

        That is so after a removal that is not yet committed, and after a killed ``add``.
        """
        return bool(self.database and len(self.database.serials_not_in(self.model.dv.snapshot())))

    def _can_append_to(self, database: Database) -> bool:
        """Return whether the database can be extended in place, rather than rewritten."""
        if database.id != self.info.id or not self.path or not self.is_in_place:
            return False
        is_at_target = database.path == Path(finding.file_of(self.path))
        return is_at_target and writing.is_writable(database) and not self.has_stale_documents()

    def _write_model(self) -> None:
        write_model(self.model, self.target, self.params)

    def _commit_without_database(self) -> None:
        """Save the model alone, and erase the texts of any other model that it replaces."""
        self._write_model()
        file = finding.file_of(self.target)
        if self.is_in_place or kinds.kind_of(file, self.params) not in finding.TEXT_FILE_KINDS:
            return
        if self.path:
            finding.delete_database(Path(file))
        elif self.is_remote:  # smart_open cannot delete a file, so write an empty database.
            writing.replace_database(self.target, self.info.id, lambda _: None, self.params)

    def _commit_with_new_database(self, write: writing.Writer) -> None:
        """Save the model with a new database: a copy of any current one, changed by `write`."""
        source = self.database
        if source:
            stale_serials = source.serials_not_in(self.model.dv.snapshot())
            only_previews = self.is_remote and self.info.level < Level.WHOLE
            write = writing.copying_writer(source, stale_serials, write, only_previews)
        if self.path:
            source_path = source.path if source else None
            with writing.staged_database(self.path, self.info.id, write, source_path):
                self._write_model()
        else:  # The model and its database cannot be uploaded as one atomic change.
            self._write_model()
            writing.replace_database(self.target, self.info.id, write, self.params)

    def commit(
        self,
        write: writing.Writer = lambda database: None,
        needs_database: bool = False,
        is_model_changed: bool = True,
    ) -> None:
        """Save the model and its database.

        `write` adds this change's data to the database. It is not called if the model has no
        database, unless `needs_database` asks for a new one. ``is_model_changed=False`` allows the
        model's file to be left as it is.
        """
        store, database = self.model.dv.snapshot(), self.database
        is_model_changed = is_model_changed or self.has_new_info()
        self.model.dv.collection = self._info_to_save()._asdict()

        def update_database(target: Database) -> None:
            target.set_contents(store)
            write(target)

        if self.path and not self.path.exists():
            finding.move_database_to_renamed_model(self.path)
        can_have_database = self.path or self.is_remote  # A pipe or a device cannot.
        if not (database or needs_database) or not can_have_database:
            self._commit_without_database()
        elif database and self._can_append_to(database):
            with database.transaction():
                update_database(database)
            if is_model_changed:
                self._write_model()
        else:
            self._commit_with_new_database(update_database)


def check_target(target: Location, params: TransportParams) -> None:
    """Raise an error if `target` is not writable, or if saving would destroy an unrelated file."""
    files.check_writable(target, params)
    kinds.refuse_other_kind(target, kinds.MODEL, params)
    # Beside an existing model, MODEL.texts is its database, even if it is damaged past recognition.
    if kinds.kind_of(target, params) != kinds.MODEL:
        writing.refuse_unrelated_file(target)


@contextlib.contextmanager
def begin_change(
    source: Location, target: Location | None, params: TransportParams
) -> Iterator[Change]:
    """Lock `target`, load the model at `source`, and yield a ``Change`` for the caller to commit.

    `target` is by default `source`. The model is loaded after the lock is taken, so it includes
    every other program's changes.
    """
    files.check_present([source])
    target = source if target is None else target
    with locking.lock(target):
        model = JoSE.load(source, transport_params=params)
        info = get_collection_info(model) or CollectionInfo(
            id=model.space, name="", level=Level.NOTHING.value
        )
        with contextlib.closing(Change(model, info, target, params)) as change:
            in_place_path = change.path if change.is_in_place else None
            if in_place_path and os.access(in_place_path.parent, os.W_OK):
                finding.move_to_standard_path(in_place_path, model)
            elif source_path := regular_path(source):
                writing.recover_database(source_path, model)
            change.open_database()

            # Upload only previews, and not whole texts. A model from before version 0.4 has no
            # ``CollectionInfo``, and its database has only previews too.
            is_upload = change.is_remote and not change.is_in_place and info.level == Level.WHOLE
            has_old_previews = change.database and not get_collection_info(model)
            if is_upload or has_old_previews:
                change.info = info._replace(level=Level.PREVIEW.value, is_level_chosen=False)

            # A renamed model may lie beside an older copy of its database. Its current database is
            # then still under the old name, and may hold texts.
            was_renamed = in_place_path and info.name not in ("", in_place_path.name)
            database = change.database
            if was_renamed and database and not database.matches_exactly(model.dv.snapshot()):
                change.mark_has_copies()
            yield change
