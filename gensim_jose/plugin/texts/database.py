"""The SQLite database of texts, word counts and topics. See docs/how-it-works/storage.md.

Rows are only ever added or replaced here. Deleting leaves copies of rows in the unused parts of
pages, even with SQLite's ``secure_delete``, so removal writes a new file with ``copy_from``.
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

if TYPE_CHECKING:  # it imports gensim, which a search from the shell does without
    from gensim_jose.plugin.model.document_rows import DocumentRows

FORMAT_VERSION = 1
# A text is held in memory as it is stored, so a longer one gets only a preview.
MAX_CHARACTERS = 1 << 26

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
_FACTS = "id", "has_index"
_INSERT_TEXT = "INSERT OR REPLACE INTO documents VALUES (?, CAST(? AS TEXT), ?)"
_NOT_DAMAGE = re.compile("disk is full|disk I/O|locked|readonly|unable to open|permission")
_WAIT_SECONDS = 3600
_SERIALS_AT_ONCE = 500
# Word counts are stored in blocks of about this many, so that a change rewrites little.
BLOCK_COUNTS = 1 << 18


class DamagedDatabaseError(ValueError):
    """The file that should hold a model's texts cannot be read."""

    def __init__(self, name: str, problem: str = "is truncated or damaged") -> None:
        super().__init__(
            f"{name} {problem}. Put the model's own file back. Or move this one away, and give "
            "the old tables to add with keep_texts=True to store their texts again."
        )


class Contents(NamedTuple):
    """What the database holds of each document."""

    serials: Indices = np.empty(0, np.int64)
    hashes: Hashes = np.empty(0, np.int64)
    levels: NDArray[np.int8] = np.empty(0, np.int8)


def _text_record(serial: int, text: str) -> tuple[int, bytes, int]:
    data = text.encode(errors="surrogatepass")
    return serial, data, zlib.crc32(data, serial & 0xFFFFFFFF)


class Database:
    """An open database. Methods that take a `store` speak of that store's rows."""

    def __init__(self, connection: sqlite3.Connection, name: str, path: Path | None) -> None:
        self._connection, self.name, self.path = connection, name, path
        connection.text_factory = bytes  # a text may hold half of an emoji, which is not UTF-8
        self.id = ""
        self.has_index = False  # an index reads its word counts, so new documents need them too
        self.contents = Contents()

    @classmethod
    def create(cls, path: Path | None, name: str, collection_id: str) -> Database:
        """Start a database in an empty file, or in memory. It has no journal, to write faster."""
        database = cls(sqlite3.connect(path or ":memory:", isolation_level=None), name, path)
        database.id = collection_id
        with database.closing_on_error():
            database._connection.executescript(_SCHEMA)
        return database

    @classmethod
    def open(cls, path: Path, name: str, reads_contents: bool = True) -> Database:
        # Even a reader may have to write, to roll back what a killed command left unfinished.
        # SQLite takes a Windows server's name as part of the path, not as the URI's host.
        uri = re.sub("^file://(?!/)", "file:////", path.absolute().as_uri()) + "?mode=rw"
        try:
            connection = sqlite3.connect(uri, _WAIT_SECONDS, isolation_level=None, uri=True)
        except sqlite3.OperationalError as error:
            raise OSError(errno.EACCES, f"{error}; check its permissions", name) from None
        database = cls(connection, name, path)
        with database.closing_on_error():
            if reads_contents:
                database._read_contents(path)
        return database

    def _read_contents(self, path: Path) -> None:
        ((version,),), ((page,),) = self._all("PRAGMA user_version"), self._all("PRAGMA page_size")
        plain.check_version(self.name, version, FORMAT_VERSION)
        ((data,),) = self._all("SELECT data FROM contents")
        if path.exists() and path.stat().st_size % page:
            raise DamagedDatabaseError(self.name)
        stored = plain.from_bytes(data)
        vars(self).update({name: stored[name] for name in _FACTS})
        self.contents = Contents(*(stored[name] for name in Contents._fields))

    def close(self) -> None:
        self._connection.close()

    @contextlib.contextmanager
    def closing_on_error(self) -> Iterator[None]:
        try:
            with self._naming_damage():
                yield
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if not _NOT_DAMAGE.search(str(error)):
                raise DamagedDatabaseError(self.name) from error
            problem = f"{error}; check the free space and the permissions, and try again"
            raise OSError(errno.EIO, problem, self.name) from error

    @contextlib.contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            with self._naming_failures():
                yield
        except (DamagedDatabaseError, RefusedFileError):
            raise
        except plain.DAMAGE as error:
            raise DamagedDatabaseError(self.name) from error

    def _rows(self, query: str, *values: Any) -> Iterator[Any]:
        with self._naming_damage():
            yield from self._connection.execute(query, values)

    def _all(self, query: str, *values: Any) -> list[Any]:
        with self._naming_damage():
            return self._connection.execute(query, values).fetchall()

    def _unpacked(self, data: bytes) -> dict[str, Any]:
        with self._naming_damage():
            return plain.from_bytes(data)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Make all the changes in the block, or none."""
        with self._naming_failures():
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield
                facts = {name: getattr(self, name) for name in _FACTS}
                data = plain.to_bytes(facts | self.contents._asdict())
                self._connection.execute(
                    "REPLACE INTO contents (rowid, data) VALUES (1, ?)", [data]
                )

    # Which documents it holds

    def _rows_in(self, store: DocumentRows) -> Indices:
        return store.rows_of_serials(self.contents.serials, self.contents.hashes)

    def levels(self, store: DocumentRows) -> NDArray[np.int8]:
        """Return how much of each row's text is stored."""
        levels = np.zeros(len(store) + 1, np.int8)
        levels[self._rows_in(store)] = self.contents.levels
        return levels[:-1]

    def serials_not_in(self, store: DocumentRows) -> Indices:
        return self.contents.serials[self._rows_in(store) < 0]

    def lists_exactly(self, store: DocumentRows) -> bool:
        """Whether it was last written for these very documents."""
        is_complete = len(self.contents.serials) == np.count_nonzero(store.is_document)
        return is_complete and not len(self.serials_not_in(store))

    def list_documents(self, store: DocumentRows, levels: NDArray[np.int8] | None = None) -> None:
        """Record that it serves this store, which must have every document that it holds."""
        levels, rows = self.levels(store) if levels is None else levels, store.is_document
        self.contents = Contents(store.serials[rows], store.hashes[rows], levels[rows])

    # Texts

    def texts(self, store: DocumentRows, rows: Indices) -> Iterator[str]:
        """Yield what is stored of these rows' texts, which may be a preview or ""."""
        has_text = self.levels(store)[rows] > Level.NOTHING
        return self.texts_of_serials(np.where(has_text, store.serials[rows], 0))

    def texts_of_serials(self, serials: Indices) -> Iterator[str]:
        """The serial number 0 stands for a document that has no text."""
        for start in range(0, len(serials), _SERIALS_AT_ONCE):
            some = serials[start : start + _SERIALS_AT_ONCE].tolist()
            query = f"SELECT * FROM documents WHERE serial IN ({','.join('?' * len(some))})"
            found = {record[0]: self._text_of(*record) for record in self._all(query, *some)}
            if set(some) - {0} != found.keys():
                raise DamagedDatabaseError(self.name)
            yield from (found.get(serial, "") for serial in some)

    def _text_of(self, serial: int, data: Any, checksum: int) -> str:
        if type(data) is not bytes or zlib.crc32(data, serial & 0xFFFFFFFF) != checksum:
            raise DamagedDatabaseError(self.name)
        return data.decode(errors="surrogatepass")

    def put_texts(
        self, store: DocumentRows, rows: Indices, texts: Iterable[str], level: int
    ) -> None:
        levels = self.levels(store)
        levels[rows] = level

        def records() -> Iterator[tuple[int, bytes, int]]:
            for row, serial, text in strict_zip(rows.tolist(), store.serials[rows].tolist(), texts):
                if len(text) > MAX_CHARACTERS or level == Level.PREVIEW:
                    levels[row], text = Level.PREVIEW, preview_of(text)
                yield _text_record(serial, text)

        self._connection.executemany(_INSERT_TEXT, records())
        self.list_documents(store, levels)

    # Word counts

    def _blocks(self, where: str = "1", *values: int) -> Iterator[tuple[int, Indices, WordCounts]]:
        for block, data in self._rows(
            f"SELECT block, data FROM word_counts WHERE {where}", *values
        ):
            stored = self._unpacked(data)
            yield block, stored["serials"], WordCounts.from_state(stored)

    def _put_block(self, serials: Indices, counts: WordCounts, block: int | None = None) -> None:
        self._connection.execute("DELETE FROM word_counts WHERE block = ?", [block])
        if len(serials):
            data = plain.to_bytes({"serials": serials, **counts.to_state()})
            record = block, int(serials.min()), int(serials.max()), data
            self._connection.execute("INSERT INTO word_counts VALUES (?, ?, ?, ?)", record)

    def _drop_counts(self, serials: Indices) -> None:
        """Rewrite the blocks that hold any of these documents."""
        serials = np.sort(serials)
        for block, first, last in self._all("SELECT block, first, last FROM word_counts"):
            if np.searchsorted(serials, first) < np.searchsorted(serials, last, "right"):
                ((_, held, counts),) = self._blocks("block = ?", block)
                if (is_gone := np.isin(held, serials)).any():
                    self._put_block(held[~is_gone], counts.take(~is_gone), block)

    def put_word_counts(self, serials: Indices, counts: WordCounts) -> None:
        self._drop_counts(serials)
        is_last_and_small = "block = (SELECT max(block) FROM word_counts) AND length(data) < ?"
        block = None
        for block, held, earlier in list(self._blocks(is_last_and_small, BLOCK_COUNTS)):  # noqa: B007
            serials, counts = np.concatenate([held, serials]), WordCounts.join([earlier, counts])
        sizes = counts.offsets[:-1] // BLOCK_COUNTS
        bounds = [0, *(np.flatnonzero(np.diff(sizes)) + 1), len(serials)]
        for part in map(slice, bounds, bounds[1:]):
            self._put_block(serials[part], counts.take(part), block)
            block = None

    def all_word_counts(self) -> tuple[Indices, WordCounts]:
        """Return the serial numbers of the documents that have word counts, and those."""
        blocks = list(self._blocks())
        serials = np.concatenate([np.empty(0, np.int64), *(held for _, held, _ in blocks)])
        return serials, WordCounts.join([counts for _, _, counts in blocks])

    def word_counts(self, store: DocumentRows) -> tuple[Indices, WordCounts]:
        """Return the rows that have word counts, and those."""
        serials, counts = self.all_word_counts()
        rows = self._rows_of_serials(store, serials)
        return (rows, counts) if (rows >= 0).all() else (rows[rows >= 0], counts.take(rows >= 0))

    def _rows_of_serials(self, store: DocumentRows, serials: Indices) -> Indices:
        listed, rows = self.contents.serials, np.append(self._rows_in(store), -1)
        if np.array_equal(serials, listed):
            return rows[:-1]
        order = np.append(np.argsort(listed), -1)
        places = order[np.searchsorted(listed, serials, sorter=order[:-1])]
        return np.where(np.append(listed, 0)[places] == serials, rows[places], -1)

    def words_in_use(self, words: set[str], store: DocumentRows) -> set[str]:
        """Return those of these words that some document of the store holds."""
        found: set[str] = set()
        gone = self.serials_not_in(store)
        for _, held, counts in self._blocks():
            if (is_gone := np.isin(held, gone)).any():
                found |= words.intersection(counts.take(~is_gone).to_state()["words"])
            else:
                found |= words.intersection(counts.words)
            if found == words:
                break
        return found

    # Kept values that an index has and the model lacks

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
        """Return a value or None for each row."""
        found = self._all("SELECT serial, value FROM index_values WHERE name = ?", json.dumps(name))
        values = np.full(len(store) + 1, None)
        with self._naming_damage():
            rows = self._rows_of_serials(store, np.array([each[0] for each in found], np.int64))
            values[rows] = [json.loads(value) for _, value in found]
        return values[:-1]

    # Topics

    def put_topics(self, revision: str, state: dict[str, Any]) -> None:
        record = revision, plain.to_bytes(state)
        self._connection.execute("REPLACE INTO topics VALUES (?, ?)", record)

    def drop_topics(self, revision: str) -> None:
        """Stop placing new documents in these topics. Earlier placements stay."""
        self._connection.execute("DELETE FROM topics WHERE revision = ?", [revision])

    def topics(self) -> list[dict[str, Any]]:
        return [self._unpacked(data) for (data,) in self._all("SELECT data FROM topics")]

    def put_placements(self, revision: str, placements: dict[str, Any]) -> None:
        record = revision, plain.to_bytes(placements)
        self._connection.execute("INSERT INTO placements VALUES (?, ?)", record)

    def placements(self, revision: str) -> list[dict[str, Any]]:
        query = "SELECT data FROM placements WHERE revision = ? ORDER BY rowid"
        return [self._unpacked(data) for (data,) in self._all(query, revision)]

    # Copying

    def records_of(self, table: str) -> Iterator[tuple[Any, ...]]:
        return self._rows(f"SELECT * FROM {table}")

    def copy_from(self, source: Database, gone: Indices, only_previews: bool = False) -> None:
        """Fill a new database with all that another holds, except the documents that are `gone`."""
        is_kept, left_out = ~np.isin(source.contents.serials, gone), set(gone.tolist())
        self.contents = Contents._make(each[is_kept] for each in source.contents)
        self.has_index = source.has_index and not only_previews
        texts: Iterable[Any] = (r for r in source.records_of("documents") if r[0] not in left_out)
        if only_previews:
            np.minimum(self.contents.levels, Level.PREVIEW.value, out=self.contents.levels)
            texts = (_text_record(r[0], preview_of(source._text_of(*r))) for r in texts)
        self._connection.executemany(_INSERT_TEXT, texts)
        for table in ("topics", "placements"):
            statement = f"INSERT INTO {table} VALUES (CAST(? AS TEXT), ?)"
            self._connection.executemany(statement, source.records_of(table))
        if only_previews:
            return
        self._connection.executemany(
            "INSERT INTO index_values VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT))",
            (each for each in source.records_of("index_values") if each[0] not in left_out),
        )
        gone = np.sort(gone)
        for block, first, last, data in source.records_of("word_counts"):
            if np.searchsorted(gone, first) == np.searchsorted(gone, last, "right"):
                statement = "INSERT INTO word_counts VALUES (?, ?, ?, ?)"
                self._connection.execute(statement, (block, first, last, data))
                continue
            stored = source._unpacked(data)
            is_left = ~np.isin(stored["serials"], gone)
            counts = WordCounts.from_state(stored).take(is_left)
            self._put_block(stored["serials"][is_left], counts, block)
