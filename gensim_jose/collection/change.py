"""Changing a collection's two files as one. A change takes effect when the model is renamed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from gensim_jose.collection.rows import Rows
from gensim_jose.core.batch import Indices
from gensim_jose.plugin.interface import DocumentRows, JoSE, write_model
from gensim_jose.plugin.texts import finding, reading, writing
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import CollectionInfo, Level, info_of
from gensim_jose.storage import files, kinds, locking
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    display_name,
    is_same,
    local_path,
    regular_path,
)


def put_rows(
    database: Database,
    store: DocumentRows,
    rows: Rows,
    places: Indices,
    stored: Indices,
    level: int,
) -> None:
    """Store the table's rows at `places`, in ascending order, as the documents `stored`."""
    if level and len(places):
        database.put_texts(store, stored, rows.texts(places), level)
    if len(places) and (level == Level.WHOLE or database.has_index):
        for part, counts in rows.word_counts(places):
            database.put_word_counts(store.serials[stored[part]], counts)


class Change:
    """A model that is being changed, under the lock of the file that it will be written to."""

    def __init__(
        self, model: JoSE, info: CollectionInfo, target: Location, params: TransportParams
    ) -> None:
        self.model, self.info, self.target, self.params = model, info, target, params
        self.path = regular_path(target)
        self.database: Database | None = None
        self._opened = contextlib.ExitStack()

    @property
    def is_in_place(self) -> bool:
        return bool(self.model.origin and is_same(self.model.origin.location, self.target))

    @property
    def is_remote(self) -> bool:
        return local_path(self.target) is None

    def open_database(self) -> None:
        self.close()
        self.database = self._opened.enter_context(reading.opened(self.model))

    def close(self) -> None:
        self._opened.close()

    def levels(self) -> NDArray[np.int8]:
        """Return how much of each document's text is stored."""
        store = self.model.dv.snapshot()
        return self.database.levels(store) if self.database else np.zeros(len(store), np.int8)

    def _info_to_save(self) -> CollectionInfo:
        name = self.path.name if self.path else PurePosixPath(display_name(self.target)).name
        return self.info._replace(name=name)

    def has_new_info(self) -> bool:
        """Whether the model must be saved for that alone, as after it has been renamed."""
        return self._info_to_save() != info_of(self.model)

    def note_copies(self) -> None:
        self.info = self.info._replace(has_copies=True)

    def has_leftovers(self) -> bool:
        """Whether the database has documents that the model lacks, as after a killed ``add``."""
        return bool(self.database and len(self.database.serials_not_in(self.model.dv.snapshot())))

    def _can_append(self, database: Database) -> bool:
        is_own = (
            self.path and self.is_in_place and database.path == Path(finding.file_of(self.path))
        )
        return bool(is_own) and writing.is_writable(database) and not self.has_leftovers()

    def _write_model(self) -> None:
        write_model(self.model, self.target, self.params)

    def _commit_without_database(self) -> None:
        self._write_model()
        file = finding.file_of(self.target)
        if self.is_in_place or kinds.kind_of(file, self.params) not in finding.KINDS:
            return
        if self.path:  # these are the texts of the model that has been replaced
            finding.delete(Path(file))
        elif self.is_remote:  # smart_open cannot delete
            writing.replace(self.target, self.info.id, lambda _: None, self.params)

    def commit(
        self,
        write: writing.Write = lambda database: None,
        needs_database: bool = False,
        saves_model: bool = True,
    ) -> None:
        """Save the model, and let `write` add to its database, if it has or `needs` one."""
        store, source, path = self.model.dv.snapshot(), self.database, self.path
        saves_model = saves_model or self.has_new_info()
        self.model.dv.collection = self._info_to_save()._asdict()

        def complete(database: Database) -> None:
            database.list_documents(store)
            write(database)

        if path and not path.exists():
            finding.hand_over(path)
        if not (source or needs_database) or not (path or self.is_remote):
            self._commit_without_database()
        elif source and source.id == self.info.id and self._can_append(source):
            with source.transaction():
                complete(source)
            if saves_model:
                self._write_model()
        else:
            gone = source.serials_not_in(store) if source else np.empty(0, np.int64)
            only_previews = self.is_remote and self.info.level < Level.WHOLE
            fill = writing.copying(source, gone, complete, only_previews) if source else complete
            if path:
                with writing.staged(path, self.info.id, fill, source.path if source else None):
                    self._write_model()
            else:
                self._write_model()
                writing.replace(self.target, self.info.id, fill, self.params)


def check_target(target: Location, params: TransportParams) -> None:
    """Refuse, before the work, a target that cannot be written or that holds something else."""
    files.check_writable(target, params)
    kinds.refuse_other_kind(target, kinds.MODEL, params)
    if kinds.kind_of(target, params) != kinds.MODEL:  # else that file is its texts, however damaged
        writing.refuse_other_file(target)


@contextlib.contextmanager
def changing(
    source: Location, target: Location | None, params: TransportParams
) -> Iterator[Change]:
    """Load a model afresh, once no other program is changing it. `target` is by default itself."""
    files.check_present([source])
    target = source if target is None else target
    with locking.lock(target):
        model = JoSE.load(source, transport_params=params)
        info = info_of(model) or CollectionInfo(model.space, "", Level.NOTHING.value)
        with contextlib.closing(Change(model, info, target, params)) as change:
            if change.path and change.is_in_place and os.access(change.path.parent, os.W_OK):
                finding.put_in_place(change.path, model)
            elif path := regular_path(source):
                writing.fetch_database(path, model)
            change.open_database()
            is_uploaded = change.is_remote and not change.is_in_place and info.level == Level.WHOLE
            if is_uploaded or (change.database and not info_of(model)):
                change.info = info._replace(level=Level.PREVIEW.value, is_level_chosen=False)
            was_moved = (
                change.path and change.is_in_place and info.name not in ("", change.path.name)
            )
            if (
                was_moved
                and change.database
                and not change.database.lists_exactly(model.dv.snapshot())
            ):
                change.note_copies()  # its own database has stayed behind
            yield change
