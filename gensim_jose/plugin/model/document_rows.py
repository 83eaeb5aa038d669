"""Read access to a model's documents: their tags, identities, flags and kept columns.

A row of ``dv`` is one of three kinds: a document, a label (a tag that only describes documents), or
padding (an unused row that keeps later int tags equal to their row numbers).
docs/how-it-works/documents.md describes the behaviour that users see.
"""

from __future__ import annotations

import copy
import enum
import logging
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from gensim.models import KeyedVectors
from numpy.typing import NDArray

from gensim_jose.core.arguments import is_int, unknown_column_error
from gensim_jose.core.batch import Floats, Hashes, Indices, Mask
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.sphere import zero_rows
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.tables import dates
from gensim_jose.plugin.model.keyed_vectors import Vectors

logger = logging.getLogger(__name__)

Results = list[tuple[Any, float]]

# The values of ``serials`` in padding rows: for a gap between int tags, and for a removed document.
PADDING = 0
REMOVED = -1
# A kept column with one of these names is stored in ``expandos`` under a prefixed name. Saved
# models depend on this list, so it must not change, although some of the names are obsolete.
_RESERVED_ATTRIBUTES = (
    "word_count", "doc_count", "is_wordless", "is_label", "count", "is_finished", "is_in_pass",
    "is_inferred", "word_familiarity", "word_novelty",
)  # fmt: skip


class Removal(enum.IntEnum):
    """The columns of ``DocumentRows.removed``: hashes that are 0 if unknown, and one flag."""

    TAG = 0
    TEXT = 1  # the tokens
    DATES = 2  # the kept dates
    VALUES = 3  # the other kept values
    WORDS_NOT_COUNTED = 4  # 1 if the vocabulary's counts no longer include the document's words
    WHOLE_TEXT = 5  # the text with its case and punctuation


class DocumentRows(Vectors):
    """The read-only base class of ``Documents``, which is also the declared type of a snapshot."""

    # Each row's serial number, which is never reused, and the hash of its tokens, or 0 if unknown.
    serials: Indices = np.empty(0, np.int64)
    hashes: Hashes = np.empty(0, np.int64)
    next_serial = 1
    # The tag of the next untagged document. It is above every int tag that has ever been used.
    next_number = 0
    # A row for each removed document, with the columns that ``Removal`` names.
    removed: Hashes = np.empty((0, len(Removal)), np.int64)
    # The options with which the first table was read.
    table_options: dict[str, Any] | None = None
    # The fields of a ``CollectionInfo``, if these documents belong to a collection.
    collection: dict[str, Any] | None = None
    # The indexes and topics that version 0.3 linked to the model, until they are converted.
    linked_files: dict[str, Any] | None = None
    kept_columns: tuple[str, ...] = ()
    # For each kept column of dates, whether the latest table put the day before the month.
    is_day_first: Mapping[str, bool | None] = {}
    # Set while a training callback sees pooled vectors in the middle of a run, so that a checkpoint
    # can resume: (the run's first row, the vectors from before pooling).
    unfinished_vectors: tuple[int, Floats] | None = None
    # For the documents whose vectors were replaced by a teacher's targets: (their sorted text
    # hashes, the vectors that pooling gave them).
    pooled_vectors: tuple[Hashes, NDArray[np.float16]] | None = None

    # The attributes above, which plain ``KeyedVectors`` do not have. They are saved by name.
    METADATA_FIELDS: ClassVar = (
        "serials", "hashes", "next_serial", "next_number", "removed", "collection", "table_options",
        "linked_files", "kept_columns", "is_day_first", "unfinished_vectors", "pooled_vectors",
    )  # fmt: skip

    # Tags

    def _is_in_use(self, row: int) -> bool:
        """Return False for padding. A row that has no serial number yet counts as in use."""
        return row >= len(self.serials) or self.serials[row] > PADDING

    def row_of(self, key: Hashable) -> int:
        row = super().row_of(key)
        # A snapshot shares its keys with the original, which may have gained rows since.
        return row if 0 <= row < len(self.vectors) and self._is_in_use(row) else -1

    def _may_be_position(self, number: int) -> bool:
        """Return whether an int that is not a tag may be used as a row number.

        As in Doc2Vec, padding can be read. A removed tag must not resolve to whatever is in its
        former row.
        """
        if self.ints_are_keys or number >= len(self.serials):
            return not self.ints_are_keys
        return bool(number >= self.next_number or self.serials[number] == PADDING)

    def has_index_for(self, key: Any) -> bool:
        row = self.get_index(key, -1)
        return bool(row >= 0 and self._is_in_use(row))

    def rows_of(self, tags: Sequence[Hashable] | Indices) -> Indices:
        """Return each tag's row, or -1. If `tags` is an array, its ints must not be negative."""
        if not isinstance(tags, np.ndarray):
            rows = look_up(self.key_to_index, tags).astype(np.int64)
            rows[rows >= len(self.vectors)] = -1
            # Int tags that equal their rows are not in key_to_index.
            if len(self.key_to_index) < len(self):
                for index in np.flatnonzero(rows < 0).tolist():
                    rows[index] = self.row_of(tags[index])
            return rows
        if self.ints_are_keys or len(tags) < len(self.key_to_index):
            return self.rows_of(tags.tolist())
        is_tag_at_own_row = np.append(self.is_in_use, False)
        keyed_rows = np.fromiter(list(self.key_to_index.values()), np.int64)
        is_tag_at_own_row[keyed_rows[keyed_rows < len(self.serials)]] = False
        for key in filter(is_int, list(self.key_to_index)):
            is_tag_at_own_row[key] = True
        return np.where(is_tag_at_own_row[np.minimum(tags, len(self.serials))], tags, -1)

    def require_rows(self, tags: Sequence[Hashable]) -> Indices:
        """Return the rows of tags that are to be removed, or raise KeyError if any is unknown."""
        if any(isinstance(tag, (bool, np.bool_)) for tag in tags):
            raise TypeError(
                "expected tags, not booleans; use np.flatnonzero(mask) to get positions"
            )
        rows = self.rows_of(list(tags))
        if (rows < 0).any():
            raise KeyError(
                f"no document has the tag {tags[int(rows.argmin())]!r}, so nothing was removed. "
                f"Tags look like {self.tags_at(np.flatnonzero(self.is_in_use)[:3])}."
            )
        return rows

    def tags_at(self, rows: Indices) -> list[Any]:
        return list(map(self.index_to_key.__getitem__, rows.tolist()))

    def rows_of_serials(self, serials: Indices, hashes: Hashes) -> Indices:
        """Return the row of each document with the given serial number and hash, or -1.

        Two copies of a model may have assigned the same serial number to different texts, so the
        hashes must also agree wherever both are known.
        """
        if not len(self.serials):
            return np.full(len(serials), -1, np.int64)
        if np.array_equal(serials, self.serials) and np.array_equal(hashes, self.hashes):
            return np.where(serials > PADDING, np.arange(len(serials), dtype=np.int64), -1)
        order = np.argsort(self.serials, kind="stable")
        rows = order[np.searchsorted(self.serials, serials, sorter=order) % len(order)]
        stored_hashes = self.hashes[rows]
        is_same = (self.serials[rows] == serials) & (
            (stored_hashes == hashes) | (stored_hashes == 0) | (hashes == 0)
        )
        return np.where(is_same & (serials > PADDING), rows, -1)

    # Counts and flags

    def _attribute(self, name: str, dtype: type) -> NDArray[Any]:
        """Return an array from ``expandos``, cut or padded with zeros to the number of rows."""
        values: NDArray[Any] = np.asarray(self.expandos.get(name, ()), dtype)[: len(self.vectors)]
        missing = len(self.vectors) - len(values)
        return np.pad(values, (0, missing)) if missing else values

    @property
    def word_counts(self) -> Indices:
        """The total number of tokens in each tag's documents."""
        return self._attribute("word_count", np.int64)

    @property
    def doc_counts(self) -> Indices:
        """The number of documents that have each tag."""
        return self._attribute("doc_count", np.int64)

    @property
    def is_wordless(self) -> Mask:
        """True for rows that no word has been trained into or pooled into.

        Those are padding and documents with no known word, whose vectors are zeros, and documents
        that still await their first training.
        """
        return self._attribute("is_wordless", bool)

    @property
    def is_label(self) -> Mask:
        """True for tags that describe documents but do not identify any."""
        return self._attribute("is_label", bool)

    @property
    def is_inferred(self) -> Mask:
        """True for documents that were added with a vector and have not been trained since."""
        return self._attribute("is_inferred", bool)

    @property
    def is_in_use(self) -> Mask:
        """True for every row that is not padding, including labels."""
        return self.serials > PADDING

    @property
    def is_document(self) -> Mask:
        """True for every row that is neither padding nor a label."""
        return self.is_in_use & ~self.is_label

    @property
    def familiarity(self) -> Floats:
        """The smoothed share of each text's tokens that the model knew, or 0 if not measured."""
        return self._attribute("word_familiarity", np.float32)

    def vectors_as_if_new(self, rows: Indices) -> Floats:
        """Return these rows' vectors in a form that is comparable with those of new documents.

        A row that has a teacher's target gets its pooled vector instead, because new documents are
        only pooled.
        """
        vectors = np.array(self.vectors[rows], np.float32)
        if self.pooled_vectors and len(hashes := self.pooled_vectors[0]):
            positions = np.searchsorted(hashes, self.hashes[rows]) % len(hashes)
            has_target = hashes[positions] == self.hashes[rows]
            vectors[has_target] = self.pooled_vectors[1][positions[has_target]]
        return vectors

    def is_unlocked(self, rows: Indices) -> Mask:
        """Return whether each row may be trained, according to ``vectors_lockf``."""
        return np.broadcast_to(np.ravel(self.vectors_lockf) != 0, len(self))[rows]

    # Kept columns

    @staticmethod
    def attribute_name(column: str) -> str:
        """Return the key of a kept column in ``expandos``."""
        return f"kept {column}" if column in _RESERVED_ATTRIBUTES else column

    def column(self, name: str) -> NDArray[Any]:
        """Return a kept column's value for each row."""
        if name not in self.kept_columns:
            raise unknown_column_error(name, self.kept_columns)
        return self._attribute(self.attribute_name(name), object)

    def kept_values(self, row: int) -> dict[str, Any]:
        return {name: self.column(name)[row] for name in self.kept_columns}

    def records(self, results: Sequence[Any]) -> list[dict[str, Any]]:
        """Implement ``JoSE.records``."""

        def kept_values(tag: Hashable) -> dict[str, Any] | None:
            return self.kept_values(row) if (row := self.row_of(tag)) >= 0 else None

        return as_records(results, kept_values)

    # Searches

    def without(self, is_excluded: Mask, search: Callable[[int], Results], topn: int) -> Results:
        """Return the best `topn` results whose rows are not excluded.

        ``search(n)`` returns the best n results. It is called with a growing n until enough remain.
        """
        depth = topn
        while True:
            results = search(depth)
            rows = [Vectors.row_of(self, key) for key, _ in results]
            kept = [
                result
                for result, row in strict_zip(results, rows)
                if not (0 <= row < len(is_excluded) and is_excluded[row])
            ]
            if len(kept) >= topn or len(results) < depth:
                return kept[:topn]
            depth *= 8

    def _search_without_wordless(
        self, search: Callable[[Any], Any], topn: Any, positive: Any
    ) -> Any:
        """Run ``search(topn)`` without wordless rows, and warn if a `positive` tag is wordless."""
        is_wordless = self.is_wordless
        if not topn or not is_wordless.any():
            return search(topn)
        if is_wordless.all():  # the model is untrained, so exclude only vectors of zeros
            return self.without(zero_rows(self.vectors), search, topn)
        for key in positive if isinstance(positive, (list, tuple)) else [positive]:
            row = self.row_of(key) if isinstance(key, (str, int, np.integer)) else -1
            if row >= 0 and is_wordless[row]:
                logger.warning(
                    "the document %r has no known word, so nothing is similar to it", key
                )
        return self.without(is_wordless, search, topn)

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
        """Search as in gensim, but never return padding or documents with no known word."""
        view = self.view()

        def search(count: int | None) -> Any:
            return KeyedVectors.most_similar(
                view, positive, negative, count, clip_start, clip_end, restrict_vocab, indexer
            )

        results = DocumentRows._search_without_wordless(view, search, topn, positive)
        if topn and results and results[0][1] == results[-1][1] == 0:
            logger.warning("nothing is similar to the query; is it a text with no known word?")
        return results

    def most_similar_cosmul(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Any:
        """Search as in gensim, but never return padding or documents with no known word."""
        view = self.view()

        def search(count: int | None) -> Any:
            return KeyedVectors.most_similar_cosmul(view, positive, negative, count, restrict_vocab)

        return DocumentRows._search_without_wordless(view, search, topn, positive)

    def closer_than(self, key1: Any, key2: Any) -> list[Any]:
        """Search as in gensim, but never return padding or documents with no known word."""
        results = [(key, 0.0) for key in super().closer_than(key1, key2)]
        return [
            key
            for key, _ in self._search_without_wordless(lambda _: results, len(results) + 1, key1)
        ]

    # Copies

    def plain(self) -> KeyedVectors:
        duplicate = super().plain()
        for name in self.METADATA_FIELDS:
            vars(duplicate).pop(name, None)
        return duplicate

    def for_export(self) -> KeyedVectors:
        """Return a copy without padding, in which documents with no known word are zeros."""
        duplicate = copy.copy(self)
        if not duplicate.is_wordless.any():
            return duplicate
        rows = np.flatnonzero(
            [duplicate.row_of(tag) == row for row, tag in enumerate(duplicate.index_to_key)]
        )
        exported = KeyedVectors(self.vector_size)
        exported.index_to_key, exported.vectors = (
            duplicate.tags_at(rows),
            np.array(duplicate.vectors[rows]),
        )
        exported.expandos = {name: values[rows] for name, values in duplicate.expandos.items()}
        if not duplicate.is_wordless.all():  # in an untrained model, every row is flagged
            exported.vectors[duplicate.is_wordless[rows]] = 0
        return exported


def as_records(
    results: Sequence[Any], kept_values: Callable[[Hashable], dict[str, Any] | None]
) -> list[dict[str, Any]]:
    """Convert tags, or (tag, score) pairs, into dicts that include the kept columns.

    ``kept_values(tag)`` returns a document's kept columns, or None for an unknown tag.
    """
    records = []
    for result in results:
        # A tuple of two items can also be a tag, which takes precedence.
        is_pair = isinstance(result, tuple) and len(result) == 2 and kept_values(result) is None
        fields = dict(zip(("tag", "score"), result if is_pair else [result]))
        if (kept := kept_values(fields["tag"])) is None:
            raise KeyError(f"no document has the tag {fields['tag']!r}")
        kept = {name: dates.parse_if_iso_date(value) for name, value in kept.items()}
        fields = {f"{key}_" if key in kept else key: value for key, value in fields.items()}
        records.append(fields | kept)
    return records
