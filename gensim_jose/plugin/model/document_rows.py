"""Reading the store of documents: each row's tag, identity, marks and kept columns."""

from __future__ import annotations

import copy
import enum
import logging
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from gensim.models import KeyedVectors
from numpy.typing import NDArray

from gensim_jose.core.arguments import is_int
from gensim_jose.core.batch import Floats, Hashes, Indices, Mask
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.sphere import zero_rows
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.tables import dates
from gensim_jose.plugin.model.keyed_vectors import Vectors

logger = logging.getLogger(__name__)

Results = list[tuple[Any, float]]

# In place of a serial number, in a row that only keeps later int tags at their own rows.
PADDING = 0
REMOVED = -1
# A kept column with one of these names is stored under another. Stored models rely on the list.
_OWN_ATTRIBUTES = (
    "word_count", "doc_count", "is_wordless", "is_label", "count", "is_finished", "is_in_pass",
    "is_inferred", "word_familiarity", "word_novelty",
)  # fmt: skip


class Removal(enum.IntEnum):
    """What is kept of a removed document: four hashes, each 0 if unknown, and a mark."""

    TAG = 0
    TEXT = 1
    DATES = 2
    VALUES = 3  # the other kept values
    IS_UNLEARNED = 4  # its words have left the vocabulary


class DocumentRows(Vectors):
    """``Documents`` without its changes. A snapshot has this type."""

    # For each row: a number that is never used again, and the hash of its tokens or else 0.
    serials: Indices = np.empty(0, np.int64)
    hashes: Hashes = np.empty(0, np.int64)
    next_serial = 1
    # Untagged documents are numbered on from here, past every int tag that there has been.
    next_number = 0
    # A row for each removed document, with the columns that ``Removal`` names.
    removed: Hashes = np.empty((0, len(Removal)), np.int64)
    # How the first table was read.
    table_options: dict[str, Any] | None = None
    # The fields of a ``CollectionInfo``, if these documents belong to a collection.
    collection: dict[str, Any] | None = None
    # The indexes and topics that version 0.3 linked to the model, until they are converted.
    linked_files: dict[str, Any] | None = None
    kept_columns: tuple[str, ...] = ()
    # For each kept column of dates, whether its last table had the day before the month.
    is_day_first: Mapping[str, bool | None] = {}
    # While a run's documents are shown finished: its first row, and the vectors to go on from.
    unfinished_vectors: tuple[int, Floats] | None = None
    # For the documents that hold a teacher's targets: sorted text hashes, and pooled vectors.
    pooled_vectors: tuple[Hashes, NDArray[np.float16]] | None = None

    IDENTITY: ClassVar = (
        "serials", "hashes", "next_serial", "next_number", "removed", "collection", "table_options",
        "linked_files", "kept_columns", "is_day_first", "unfinished_vectors", "pooled_vectors",
    )  # fmt: skip

    # Tags

    def _holds_document(self, row: int) -> bool:
        return row >= len(self.serials) or self.serials[row] > PADDING

    def row_of(self, key: Hashable) -> int:
        row = super().row_of(key)
        # A snapshot shares the keys, which may have grown since.
        return row if 0 <= row < len(self.vectors) and self._holds_document(row) else -1

    def _may_be_position(self, number: int) -> bool:
        """As in Doc2Vec, padding can be read. A removed tag cannot, whatever is now in its row."""
        if self.ints_are_keys or number >= len(self.serials):
            return not self.ints_are_keys
        return bool(number >= self.next_number or self.serials[number] == PADDING)

    def has_index_for(self, key: Any) -> bool:
        row = self.get_index(key, -1)
        return bool(row >= 0 and self._holds_document(row))

    def rows_of(self, tags: Sequence[Hashable] | Indices) -> Indices:
        """``row_of`` for many tags. An array holds ints from 0 up."""
        if not isinstance(tags, np.ndarray):
            rows = look_up(self.key_to_index, tags).astype(np.int64)
            rows[rows >= len(self.vectors)] = -1
            if len(self.key_to_index) < len(self):  # an int may be its own row
                for place in np.flatnonzero(rows < 0).tolist():
                    rows[place] = self.row_of(tags[place])
            return rows
        if self.ints_are_keys or len(tags) < len(self.key_to_index):
            return self.rows_of(tags.tolist())
        is_own_row = np.append(self.is_document, False)
        named = np.fromiter(list(self.key_to_index.values()), np.int64)
        is_own_row[named[named < len(self.serials)]] = False
        for key in filter(is_int, list(self.key_to_index)):
            is_own_row[key] = True
        return np.where(is_own_row[np.minimum(tags, len(self.serials))], tags, -1)

    def rows_or_error(self, tags: Sequence[Hashable]) -> Indices:
        if any(isinstance(tag, (bool, np.bool_)) for tag in tags):
            raise TypeError("give tags, not True and False; np.flatnonzero(mask) gives positions")
        rows = self.rows_of(list(tags))
        if (rows < 0).any():
            raise KeyError(
                f"no document has the tag {tags[int(rows.argmin())]!r}, and nothing was removed. "
                f"Tags look like {self.tags_at(np.flatnonzero(self.is_document)[:3])}."
            )
        return rows

    def tags_at(self, rows: Indices) -> list[Any]:
        return list(map(self.index_to_key.__getitem__, rows.tolist()))

    def rows_of_serials(self, serials: Indices, hashes: Hashes) -> Indices:
        """Find documents again, or give -1.

        Two copies of a model may have given one number to different texts, so known hashes must
        agree too.
        """
        if not len(self.serials):
            return np.full(len(serials), -1)
        if np.array_equal(serials, self.serials) and np.array_equal(hashes, self.hashes):
            return np.where(serials > PADDING, np.arange(len(serials)), -1)
        order = np.argsort(self.serials, kind="stable")
        rows = order[np.searchsorted(self.serials, serials, sorter=order) % len(order)]
        own = self.hashes[rows]
        is_same = (self.serials[rows] == serials) & ((own == hashes) | (own == 0) | (hashes == 0))
        return np.where(is_same & (serials > PADDING), rows, -1)

    # Marks

    def _attribute(self, name: str, kind: type) -> NDArray[Any]:
        values: NDArray[Any] = np.asarray(self.expandos.get(name, ()), kind)[: len(self.vectors)]
        missing = len(self.vectors) - len(values)
        return np.pad(values, (0, missing)) if missing else values

    @property
    def word_counts(self) -> Indices:
        return self._attribute("word_count", np.int64)

    @property
    def doc_counts(self) -> Indices:
        return self._attribute("doc_count", np.int64)

    @property
    def is_wordless(self) -> Mask:
        """Marks the documents with no known word, and padding. Their vectors are zeros."""
        return self._attribute("is_wordless", bool)

    @property
    def is_label(self) -> Mask:
        return self._attribute("is_label", bool)

    @property
    def is_inferred(self) -> Mask:
        """Marks those that were added with a vector, and have not been trained since."""
        return self._attribute("is_inferred", bool)

    @property
    def is_document(self) -> Mask:
        """Marks the rows that have a tag, labels included."""
        return self.serials > PADDING

    @property
    def is_text(self) -> Mask:
        """Marks the documents that are not labels."""
        return self.is_document & ~self.is_label

    @property
    def familiarity(self) -> Floats:
        """About the share of each text's tokens that the model knew, or 0 if that is not known."""
        return self._attribute("word_familiarity", np.float32)

    def like_new(self, rows: Indices) -> Floats:
        """Return these rows' vectors as a new document with the same text would get them."""
        vectors = np.array(self.vectors[rows], np.float32)
        if self.pooled_vectors and len(hashes := self.pooled_vectors[0]):
            places = np.searchsorted(hashes, self.hashes[rows]) % len(hashes)
            is_taught = hashes[places] == self.hashes[rows]
            vectors[is_taught] = self.pooled_vectors[1][places[is_taught]]
        return vectors

    def is_unlocked(self, rows: Indices) -> Mask:
        return np.broadcast_to(np.ravel(self.vectors_lockf) != 0, len(self))[rows]

    # Kept columns

    @staticmethod
    def attribute_of(column: str) -> str:
        return f"kept {column}" if column in _OWN_ATTRIBUTES else column

    def column(self, name: str) -> NDArray[Any]:
        """Return one value for each row."""
        if name not in self.kept_columns:
            kept = ", ".join(map(repr, self.kept_columns)) or "none"
            raise ValueError(
                f"the model keeps no column {name!r}; it has {kept}. Name columns to keep as the "
                "table is read."
            )
        return self._attribute(self.attribute_of(name), object)

    def kept_values(self, row: int) -> dict[str, Any]:
        return {name: self.column(name)[row] for name in self.kept_columns}

    def records(self, results: Sequence[Any]) -> list[dict[str, Any]]:
        def kept_values(tag: Hashable) -> dict[str, Any] | None:
            return self.kept_values(row) if (row := self.row_of(tag)) >= 0 else None

        return as_records(results, kept_values)

    # Searches

    def without(self, marks: Mask, search: Callable[[int], Results], topn: int) -> Results:
        """Return the best `topn` results whose rows are not marked, searching deeper as needed."""
        depth = topn
        while True:
            found = search(depth)
            rows = [Vectors.row_of(self, key) for key, _ in found]
            kept = [
                result
                for result, row in strict_zip(found, rows)
                if not (0 <= row < len(marks) and marks[row])
            ]
            if len(kept) >= topn or len(found) < depth:
                return kept[:topn]
            depth *= 8

    def _real_results(self, search: Callable[[Any], Any], topn: Any, positive: Any) -> Any:
        marks = self.is_wordless
        if not topn or not marks.any():
            return search(topn)
        if marks.all():  # as before any training
            return self.without(zero_rows(self.vectors), search, topn)
        for key in positive if isinstance(positive, (list, tuple)) else [positive]:
            row = self.row_of(key) if isinstance(key, (str, int, np.integer)) else -1
            if row >= 0 and marks[row]:
                logger.warning("the document %r has no known word, so nothing is like it", key)
        return self.without(marks, search, topn)

    def most_similar(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: Any = None,
    ) -> Any:
        """As in gensim, but padding and documents with no known word are never results."""
        view = self.view()

        def search(count: int | None) -> Any:
            return KeyedVectors.most_similar(
                view, positive, negative, count, clip_start, clip_end, restrict_vocab, indexer
            )

        found = DocumentRows._real_results(view, search, topn, positive)
        if topn and found and found[0][1] == found[-1][1] == 0:
            logger.warning("nothing is similar to the query; is it a text with no known word?")
        return found

    def most_similar_cosmul(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Any:
        """As in gensim, but padding and documents with no known word are never results."""
        view = self.view()

        def search(count: int | None) -> Any:
            return KeyedVectors.most_similar_cosmul(view, positive, negative, count, restrict_vocab)

        return DocumentRows._real_results(view, search, topn, positive)

    def closer_than(self, key1: Any, key2: Any) -> list[Any]:
        """As in gensim, but without padding or documents that have no known word."""
        results = [(key, 0.0) for key in super().closer_than(key1, key2)]
        return [key for key, _ in self._real_results(lambda _: results, len(results) + 1, key1)]

    # Copies

    def plain(self) -> KeyedVectors:
        twin = super().plain()
        for name in self.IDENTITY:
            vars(twin).pop(name, None)
        return twin

    def for_export(self) -> KeyedVectors:
        """Copy without padding, and with zeros for a document that has no known word."""
        twin = copy.copy(self)
        if not twin.is_wordless.any():
            return twin
        rows = np.flatnonzero(
            [twin.row_of(tag) == row for row, tag in enumerate(twin.index_to_key)]
        )
        exported = KeyedVectors(self.vector_size)
        exported.index_to_key, exported.vectors = twin.tags_at(rows), np.array(twin.vectors[rows])
        exported.expandos = {name: values[rows] for name, values in twin.expandos.items()}
        if not twin.is_wordless.all():  # else the model has yet to be trained
            exported.vectors[twin.is_wordless[rows]] = 0
        return exported


def as_records(
    results: Sequence[Any], kept_values: Callable[[Hashable], dict[str, Any] | None]
) -> list[dict[str, Any]]:
    """Join tags, or pairs of a tag and a score, with their kept columns."""
    records = []
    for result in results:
        is_pair = isinstance(result, tuple) and len(result) == 2 and kept_values(result) is None
        own = dict(zip(("tag", "score"), result if is_pair else [result]))
        if (kept := kept_values(own["tag"])) is None:
            raise KeyError(f"no document has the tag {own['tag']!r}")
        kept = {name: dates.if_date(value) for name, value in kept.items()}
        records.append({key + "_" * (key in kept): value for key, value in own.items()} | kept)
    return records
