"""The SQLite database of texts, word counts and topics. See docs/how-it-works/storage.md.

A document is never deleted in place. SQLite leaves copies of deleted records in the unused parts
of pages, even with ``secure_delete``, so removal writes a new file with ``copy_from``.
"""

from __future__ import annotations

import contextlib
import errno
import json
import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Hashes, Indices
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.display import preview_of
from gensim_jose.plugin.texts.info import Level
from gensim_jose.plugin.texts.word_counts import WordCounts
from gensim_jose.storage import kinds, plain
from gensim_jose.storage.unpickling import RefusedFileError

if TYPE_CHECKING:  # This module imports gensim, which a command-line search avoids loading.
    from gensim_jose.plugin.model.document_rows import DocumentRows

FORMAT_VERSION = 1
# Storing a text needs all of it in memory, so only a preview of a longer text is stored.
MAX_CHARACTERS = 1 << 26

# `contents` has a single record. In `word_counts`, `first` and `last` are the lowest and highest
# serial numbers in the block. Each `data` value is a dict, serialised by ``storage.plain``.
_SCHEMA = f"""
    PRAGMA application_id = {int.from_bytes(kinds.APPLICATION_ID, "big")};
    PRAGMA user_version = {FORMAT_VERSION};
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TABLE contents (data BLOB);
    CREATE TABLE documents (serial INTEGER PRIMARY KEY, text TEXT, checksum INTEGER);
    CREATE TABLE word_counts (block INTEGER PRIMARY KEY, first INTEGER, last INTEGER, data BLOB);
    CREATE TABLE index_values (serial INTEGER, name TEXT, value TEXT, PRIMARY KEY (serial, name));
    CREATE TABLE topics (revision TEXT PRIMARY KEY, data BLOB);
    CREATE TABLE placements (revision TEXT, data BLOB);
"""
# The attributes of ``Database`` that the table `contents` stores, beside ``Contents``' fields.
_STORED_ATTRIBUTES = "id", "has_index"
_INSERT_TEXT = "INSERT OR REPLACE INTO documents VALUES (?, CAST(? AS TEXT), ?)"
# SQLite's messages for failures that do not mean that the file is damaged.
_SYSTEM_ERROR = re.compile("disk is full|disk I/O|locked|readonly|unable to open|permission")
_LOCK_TIMEOUT_SECONDS = 3600
_SERIALS_PER_QUERY = 500
# Word counts are stored in blocks of about this many counts, so that a change rewrites few of them.
_COUNTS_PER_BLOCK = 1 << 18


class DamagedDatabaseError(ValueError):
    """The error for a database that is damaged, or that belongs to another model."""

    def __init__(self, name: str, problem: str = "is truncated or damaged") -> None:
        super().__init__(
            f"{name} {problem}. Restore this model's database from a copy. Or move this file away, "
            "and run add on the original tables with keep_texts=True to store the texts again."
        )


class Contents(NamedTuple):
    """The documents that the database knows: each one's serial number, token hash and ``Level``.

    The fields are stored by name.
    """

    serials: Indices = np.empty(0, np.int64)
    hashes: Hashes = np.empty(0, np.int64)
    levels: NDArray[np.int8] = np.empty(0, np.int8)


def _text_record(serial: int, text: str) -> tuple[int, bytes, int]:
    """Return a record for the table `documents`: the serial number, the text and a checksum.

    The checksum covers the serial number too, so it detects a text under the wrong number.
    """
    data = text.encode(errors="surrogatepass")
    return serial, data, zlib.crc32(data, serial & 0xFFFFFFFF)


def _any_between(sorted_serials: Indices, first: int, last: int) -> bool:
    """Return whether any of the serial numbers lies from `first` to `last`, inclusive."""
    start = np.searchsorted(sorted_serials, first)
    return bool(start < np.searchsorted(sorted_serials, last, "right"))


class Database:
    """An open database of texts.

    In a method that takes a `store`, the rows that are passed or returned are rows of that store.
    Methods that write must be called inside ``transaction``.
    """

    def __init__(self, connection: sqlite3.Connection, name: str, path: Path | None) -> None:
        self._connection = connection
        self.name = name  # for error messages
        self.path = path  # None for a database in memory
        # A text may contain a lone surrogate, which SQLite's own UTF-8 decoding would reject.
        connection.text_factory = bytes
        self.id = ""  # the collection's id
        # Whether an index file reads its word counts from this database. If so, word counts are
        # stored for every new document, even one whose whole text is not stored.
        self.has_index = False
        self.contents = Contents()

    @classmethod
    def create(cls, path: Path | None, name: str, collection_id: str) -> Database:
        """Create a database in an empty file, or in memory if `path` is None.

        The connection writes no journal, which is faster. That is safe because the file is moved
        into place only when it is complete.
        """
        database = cls(sqlite3.connect(path or ":memory:", isolation_level=None), name, path)
        database.id = collection_id
        with database._closing_on_error():
            database._connection.executescript(_SCHEMA)
        return database

    @classmethod
    def open(cls, path: Path, name: str, reads_contents: bool = True) -> Database:
        """Open an existing database.

        ``reads_contents=False`` skips reading the list of documents. That is faster, and is enough
        for ``texts_of_serials``.
        """
        # The mode is "rw" because even a reader may have to roll back a killed command's
        # transaction. SQLite wants a Windows server's name in the URI's path, not as its host.
        uri = re.sub("^file://(?!/)", "file:////", path.absolute().as_uri()) + "?mode=rw"
        try:
            connection = sqlite3.connect(uri, _LOCK_TIMEOUT_SECONDS, isolation_level=None, uri=True)
        except sqlite3.OperationalError as error:
            raise OSError(errno.EACCES, f"{error}; check its permissions", name) from None
        database = cls(connection, name, path)
        with database._closing_on_error():
            if reads_contents:
                database._read_contents(path)
        return database

    def _read_contents(self, path: Path) -> None:
        ((version,),) = self._fetch_all("PRAGMA user_version")
        ((page_size,),) = self._fetch_all("PRAGMA page_size")
        plain.check_version(self.name, version, FORMAT_VERSION)
        ((data,),) = self._fetch_all("SELECT data FROM contents")
        if path.exists() and path.stat().st_size % page_size:  # The file is truncated.
            raise DamagedDatabaseError(self.name)
        stored = plain.from_bytes(data)
        vars(self).update({name: stored[name] for name in _STORED_ATTRIBUTES})
        self.contents = Contents(*(stored[name] for name in Contents._fields))

    def close(self) -> None:
        self._connection.close()

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            with self._translating_read_errors():
                yield
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def _translating_sqlite_errors(self) -> Iterator[None]:
        """Turn SQLite's errors into ``OSError`` or ``DamagedDatabaseError``."""
        try:
            yield
        except sqlite3.Error as error:
            if not _SYSTEM_ERROR.search(str(error)):
                raise DamagedDatabaseError(self.name) from error
            problem = f"{error}; check the free space and the permissions, and try again"
            raise OSError(errno.EIO, problem, self.name) from error

    @contextlib.contextmanager
    def _translating_read_errors(self) -> Iterator[None]:
        """Translate SQLite's errors, and also report data that cannot be parsed as damage."""
        try:
            with self._translating_sqlite_errors():
                yield
        except (DamagedDatabaseError, RefusedFileError):
            raise
        except plain.DAMAGE_ERRORS as error:
            raise DamagedDatabaseError(self.name) from error

    def _iterate(self, query: str, *values: Any) -> Iterator[Any]:
        with self._translating_read_errors():
            yield from self._connection.execute(query, values)

    def _fetch_all(self, query: str, *values: Any) -> list[Any]:
        with self._translating_read_errors():
            return self._connection.execute(query, values).fetchall()

    def _deserialize(self, data: bytes) -> dict[str, Any]:
        with self._translating_read_errors():
            return plain.from_bytes(data)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Make the block's changes atomic, and save ``contents`` together with them."""
        with self._translating_sqlite_errors():
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield
                attributes = {name: getattr(self, name) for name in _STORED_ATTRIBUTES}
                data = plain.to_bytes(attributes | self.contents._asdict())
                self._connection.execute(
                    "REPLACE INTO contents (rowid, data) VALUES (1, ?)", [data]
                )

    # The list of documents

    def _rows_of_contents(self, store: DocumentRows) -> Indices:
        """Return the store's row for each document in ``contents``, or -1."""
        return store.rows_of_serials(self.contents.serials, self.contents.hashes)

    def levels(self, store: DocumentRows) -> NDArray[np.int8]:
        """Return the ``Level`` at which each row's text is stored."""
        levels = np.zeros(len(store) + 1, np.int8)  # The extra element absorbs the row -1.
        levels[self._rows_of_contents(store)] = self.contents.levels
        return levels[:-1]

    def serials_not_in(self, store: DocumentRows) -> Indices:
        """Return the serial numbers of the documents that the database has and `store` lacks."""
        return self.contents.serials[self._rows_of_contents(store) < 0]

    def matches_exactly(self, store: DocumentRows) -> bool:
        """Return whether the database lists all of the store's documents, and no others."""
        is_complete = len(self.contents.serials) == np.count_nonzero(store.is_in_use)
        return is_complete and not len(self.serials_not_in(store))

    def set_contents(self, store: DocumentRows, levels: NDArray[np.int8] | None = None) -> None:
        """Make ``contents`` list the store's documents, at `levels` or at their current levels.

        The store must have every document that the database has data for.
        """
        levels = self.levels(store) if levels is None else levels
        rows = store.is_in_use
        self.contents = Contents(store.serials[rows], store.hashes[rows], levels[rows])

    # Texts

    def texts(self, store: DocumentRows, rows: Indices) -> Iterator[str]:
        """Yield each row's stored text: the whole text, a preview, or "" if none is stored."""
        has_text = self.levels(store)[rows] > Level.NOTHING
        return self.texts_of_serials(np.where(has_text, store.serials[rows], 0))

    def texts_of_serials(self, serials: Indices) -> Iterator[str]:
        """Yield the stored text for each serial number, or "" for the number 0."""
        for start in range(0, len(serials), _SERIALS_PER_QUERY):
            batch = serials[start : start + _SERIALS_PER_QUERY].tolist()
            query = f"SELECT * FROM documents WHERE serial IN ({','.join('?' * len(batch))})"
            records = self._fetch_all(query, *batch)
            texts = {record[0]: self._decode_text(*record) for record in records}
            if set(batch) - {0} != texts.keys():
                raise DamagedDatabaseError(self.name)
            yield from (texts.get(serial, "") for serial in batch)

    def _decode_text(self, serial: int, data: Any, checksum: int) -> str:
        if type(data) is not bytes or zlib.crc32(data, serial & 0xFFFFFFFF) != checksum:
            raise DamagedDatabaseError(self.name)
        return data.decode(errors="surrogatepass")

    def put_texts(
        self, store: DocumentRows, rows: Indices, texts: Iterable[str], level: int
    ) -> None:
        """Store the rows' texts, whole or as previews, according to `level`."""
        levels = self.levels(store)
        levels[rows] = level

        def records() -> Iterator[tuple[int, bytes, int]]:
            for row, serial, text in strict_zip(rows.tolist(), store.serials[rows].tolist(), texts):
                if len(text) > MAX_CHARACTERS or level == Level.PREVIEW:
                    levels[row], text = Level.PREVIEW, preview_of(text)
                yield _text_record(serial, text)

        self._connection.executemany(_INSERT_TEXT, records())
        self.set_contents(store, levels)

    # Word counts

    def _read_blocks(
        self, where: str = "1", *values: int
    ) -> Iterator[tuple[int, Indices, WordCounts]]:
        """Yield the number, serial numbers and counts of each block that meets an SQL condition."""
        query = f"SELECT block, data FROM word_counts WHERE {where}"
        for block, data in self._iterate(query, *values):
            stored = self._deserialize(data)
            yield block, stored["serials"], WordCounts.from_state(stored)

    def _write_block(self, serials: Indices, counts: WordCounts, block: int | None = None) -> None:
        """Replace a block, or append one if `block` is None. An empty block is not stored."""
        self._connection.execute("DELETE FROM word_counts WHERE block = ?", [block])
        if len(serials):
            data = plain.to_bytes({"serials": serials, **counts.to_state()})
            record = block, int(serials.min()), int(serials.max()), data
            self._connection.execute("INSERT INTO word_counts VALUES (?, ?, ?, ?)", record)

    def _drop_word_counts(self, serials: Indices) -> None:
        """Remove these documents from the blocks that contain them."""
        serials = np.sort(serials)
        for block, first, last in self._fetch_all("SELECT block, first, last FROM word_counts"):
            if _any_between(serials, first, last):
                ((_, block_serials, counts),) = self._read_blocks("block = ?", block)
                if (is_dropped := np.isin(block_serials, serials)).any():
                    self._write_block(block_serials[~is_dropped], counts.take(~is_dropped), block)

    def put_word_counts(self, serials: Indices, counts: WordCounts) -> None:
        """Store these documents' word counts, in place of any that they already have."""
        self._drop_word_counts(serials)
        # Extend the last block if it is small, so that many small additions do not each make one.
        is_last_and_small = "block = (SELECT max(block) FROM word_counts) AND length(data) < ?"
        block = None
        if small_blocks := list(self._read_blocks(is_last_and_small, _COUNTS_PER_BLOCK)):
            block, old_serials, old_counts = small_blocks[0]
            serials = np.concatenate([old_serials, serials])
            counts = WordCounts.join([old_counts, counts])
        block_of_document = counts.offsets[:-1] // _COUNTS_PER_BLOCK
        bounds = [0, *(np.flatnonzero(np.diff(block_of_document)) + 1), len(serials)]
        for part in map(slice, bounds, bounds[1:]):
            self._write_block(serials[part], counts.take(part), block)
            block = None

    def all_word_counts(self) -> tuple[Indices, WordCounts]:
        """Return the serial numbers of the documents that have word counts, and their counts."""
        blocks = list(self._read_blocks())
        all_serials = [np.empty(0, np.int64), *(serials for _, serials, _ in blocks)]
        return np.concatenate(all_serials), WordCounts.join([counts for _, _, counts in blocks])

    def word_counts(self, store: DocumentRows) -> tuple[Indices, WordCounts]:
        """Return the rows that have word counts, and their counts."""
        serials, counts = self.all_word_counts()
        rows = self._rows_of_serials(store, serials)
        return (rows, counts) if (rows >= 0).all() else (rows[rows >= 0], counts.take(rows >= 0))

    def _rows_of_serials(self, store: DocumentRows, serials: Indices) -> Indices:
        """Return the row of each serial number, or -1 if ``contents`` or the store lacks it."""
        listed, rows = self.contents.serials, np.append(self._rows_of_contents(store), -1)
        if np.array_equal(serials, listed):
            return rows[:-1]
        # The appended elements are for serial numbers that are higher than any listed one.
        order = np.append(np.argsort(listed), -1)
        indices = order[np.searchsorted(listed, serials, sorter=order[:-1])]
        return np.where(np.append(listed, 0)[indices] == serials, rows[indices], -1)

    def words_in_use(self, words: set[str], store: DocumentRows) -> set[str]:
        """Return the subset of `words` that occur in at least one of the store's documents."""
        in_use: set[str] = set()
        removed_serials = self.serials_not_in(store)
        for _, serials, counts in self._read_blocks():
            if (is_removed := np.isin(serials, removed_serials)).any():
                in_use |= words.intersection(counts.take(~is_removed).to_state()["words"])
            else:
                in_use |= words.intersection(counts.words)
            if in_use == words:
                break
        return in_use

    # Values of kept columns that an index has and the model lacks. `name` is the column's name.

    def put_index_values(self, name: str, serials: Indices, values: Sequence[Any]) -> None:
        records = strict_zip(serials.tolist(), [json.dumps(name)] * len(values), values)
        self._connection.executemany(
            "REPLACE INTO index_values VALUES (?, ?, ?)",
            ((serial, key, json.dumps(value)) for serial, key, value in records),
        )

    def drop_index_values(self, name: str, serials: Indices) -> None:
        records = ((serial, json.dumps(name)) for serial in serials.tolist())
        self._connection.executemany(
            "DELETE FROM index_values WHERE serial = ? AND name = ?", records
        )

    def index_values(self, name: str, store: DocumentRows) -> NDArray[Any]:
        """Return the column's value for each row of the store, or None where none is stored."""
        query = "SELECT serial, value FROM index_values WHERE name = ?"
        records = self._fetch_all(query, json.dumps(name))
        values = np.full(len(store) + 1, None)  # The extra element absorbs the row -1.
        with self._translating_read_errors():
            serials = np.array([serial for serial, _ in records], np.int64)
            rows = self._rows_of_serials(store, serials)
            values[rows] = [json.loads(value) for _, value in records]
        return values[:-1]

    # Topics. A revision is the id of one saved state of a topic model. Placements record the
    # topics of the documents that were added after that state was saved.

    def put_topics(self, revision: str, state: dict[str, Any]) -> None:
        record = revision, plain.to_bytes(state)
        self._connection.execute("REPLACE INTO topics VALUES (?, ?)", record)

    def drop_topics(self, revision: str) -> None:
        """Stop assigning new documents to these topics. Their earlier placements are kept."""
        self._connection.execute("DELETE FROM topics WHERE revision = ?", [revision])

    def topics(self) -> list[dict[str, Any]]:
        return [self._deserialize(data) for (data,) in self._fetch_all("SELECT data FROM topics")]

    def put_placements(self, revision: str, placements: dict[str, Any]) -> None:
        record = revision, plain.to_bytes(placements)
        self._connection.execute("INSERT INTO placements VALUES (?, ?)", record)

    def placements(self, revision: str) -> list[dict[str, Any]]:
        query = "SELECT data FROM placements WHERE revision = ? ORDER BY rowid"
        return [self._deserialize(data) for (data,) in self._fetch_all(query, revision)]

    # Copying

    def _read_table(self, table: str) -> Iterator[tuple[Any, ...]]:
        return self._iterate(f"SELECT * FROM {table}")

    def copy_from(
        self, source: Database, omitted_serials: Indices, only_previews: bool = False
    ) -> None:
        """Copy `source` into this new database, without the documents in `omitted_serials`.

        With `only_previews`, texts are shortened to previews, and neither word counts nor index
        values are copied.
        """
        is_kept = ~np.isin(source.contents.serials, omitted_serials)
        omitted = set(omitted_serials.tolist())

        def kept_records(table: str) -> Iterator[tuple[Any, ...]]:
            return (record for record in source._read_table(table) if record[0] not in omitted)

        self.contents = Contents._make(values[is_kept] for values in source.contents)
        self.has_index = source.has_index and not only_previews
        texts = kept_records("documents")
        if only_previews:
            np.minimum(self.contents.levels, Level.PREVIEW.value, out=self.contents.levels)
            texts = (
                _text_record(serial, preview_of(source._decode_text(serial, data, checksum)))
                for serial, data, checksum in texts
            )
        self._connection.executemany(_INSERT_TEXT, texts)
        # TEXT values are read as bytes, so each statement casts them back.
        for table in ("topics", "placements"):
            statement = f"INSERT INTO {table} VALUES (CAST(? AS TEXT), ?)"
            self._connection.executemany(statement, source._read_table(table))
        if only_previews:
            return
        self._connection.executemany(
            "INSERT INTO index_values VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT))",
            kept_records("index_values"),
        )
        omitted_serials = np.sort(omitted_serials)
        for block, first, last, data in source._read_table("word_counts"):
            if _any_between(omitted_serials, first, last):
                stored = source._deserialize(data)
                is_kept = ~np.isin(stored["serials"], omitted_serials)
                counts = WordCounts.from_state(stored).take(is_kept)
                self._write_block(stored["serials"][is_kept], counts, block)
            else:
                statement = "INSERT INTO word_counts VALUES (?, ?, ?, ?)"
                self._connection.execute(statement, (block, first, last, data))
