"""``Documents``, the class of ``model.dv``. All adding and removing of rows happens here.

Its read-only methods are in the base class ``DocumentRows``.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors
from numpy.typing import NDArray

from gensim_jose.core.arguments import is_int
from gensim_jose.core.batch import Floats, Hashes, Indices, Mask
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.sphere import lengths_of, zero_rows
from gensim_jose.corpus.hashing import hash_words
from gensim_jose.corpus.tables import date_columns
from gensim_jose.corpus.tables.cells import Value
from gensim_jose.corpus.tables.date_columns import Values
from gensim_jose.plugin.model import placement
from gensim_jose.plugin.model.document_rows import PADDING, REMOVED, DocumentRows, Removal
from gensim_jose.plugin.model.keyed_vectors import CHANGE_LOCK

# The arrays that ``dv.expandos`` must have, with their dtypes.
_REQUIRED_ATTRIBUTES = {"word_count": np.int64, "doc_count": np.int64} | dict.fromkeys(
    ("is_wordless", "is_label", "is_inferred"), bool
)
# These are keys of ``Documents._row_arrays()``.
_ARRAYS_SET_BY_TRAINING = "vectors", ".is_wordless", ".is_inferred", ".word_familiarity"


class NewRows(NamedTuple):
    """The data of some new documents. The last four fields are stored in ``dv.expandos``."""

    vectors: Floats
    hashes: Hashes
    word_count: Indices
    doc_count: Indices
    is_wordless: Mask  # none of the document's words has been trained on or pooled
    is_label: Mask  # the tag describes documents, but does not identify any

    @classmethod
    def from_vectors(cls, vectors: Floats) -> NewRows:
        """Return rows for bare vectors. Their hashes and counts are 0, which means unknown."""
        hashes, word_counts, doc_counts = (np.zeros(len(vectors), np.int64) for _ in range(3))
        return cls(
            vectors,
            hashes,
            word_counts,
            doc_counts,
            zero_rows(vectors),
            np.zeros(len(vectors), bool),
        )


def hash_tags(tags: Sequence[Hashable]) -> Hashes:
    """Hash tags as strings, so that a DataFrame's id 7 matches "7" in the same table as CSV."""
    return hash_words([str(tag) for tag in tags])


def _padding_value(array: NDArray[Any], name: str) -> int | None:
    """Return the value that a padding row has in the array called `name`."""
    return None if array.dtype == object else int(name in ("is_wordless", "vectors_lockf"))


class Documents(DocumentRows):
    """The document vectors of a model, with each document's tag and metadata.

    Adding and removing rows either creates new arrays or writes past the end of the existing
    arrays, so earlier snapshots stay valid.
    """

    # The (process id, thread id) of each training run in progress. The process id lets a forked
    # child ignore its parent's runs.
    _trainers: tuple[tuple[int, int], ...] = ()

    # Final pooling that is deferred until the vectors are next read, as (thread id, function).
    # During a training callback, the id is that of the training thread, and only that thread
    # triggers the pooling. If the id is None, any thread triggers it.
    pending_pooling: tuple[int | None, Callable[[], None]] | None = None
    _is_pooling = False

    def pool_if_pending(self) -> None:
        """Run the deferred final pooling, if there is any and this thread may trigger it."""
        pending = self.pending_pooling
        if not pending:
            return
        thread_id, pool = pending
        if thread_id == threading.get_ident():
            self.pending_pooling = None
            pool()
        elif thread_id is None:
            with CHANGE_LOCK:
                # Other threads wait for the lock. Pooling itself reads self.vectors, so the flag
                # prevents a recursive call.
                if self.pending_pooling is pending and not self._is_pooling:
                    self._is_pooling = True
                    try:
                        pool()
                        del self.pending_pooling
                    finally:
                        del self._is_pooling

    @property
    def vectors(self) -> NDArray[Any]:  # type: ignore[override]
        """The document vectors. Reading them first runs any deferred pooling."""
        if self.pending_pooling:
            self.pool_if_pending()
        return self.__dict__["vectors"]  # type: ignore[no-any-return]

    @vectors.setter
    def vectors(self, matrix: NDArray[Any]) -> None:
        self.__dict__["vectors"] = matrix

    @vectors.deleter
    def vectors(self) -> None:
        """Delete the matrix, as gensim does temporarily when it saves an array separately."""
        del self.__dict__["vectors"]

    def _save_specials(self, *arguments: Any) -> Any:
        self.pool_if_pending()
        return super()._save_specials(*arguments)

    def view(self) -> Documents:
        self.pool_if_pending()
        return super().view()

    def __init__(self, vector_size: int) -> None:
        super().__init__(vector_size)
        self.vectors_lockf = np.ones(1, np.float32)

    @classmethod
    def adopt(cls, vectors: KeyedVectors) -> Documents:
        documents = super().adopt(vectors)
        if isinstance(documents, Documents):
            documents.__dict__.setdefault("vectors_lockf", np.ones(1, np.float32))
        return documents

    def __copy__(self) -> Documents:
        self.pool_if_pending()
        duplicate = super().__copy__()
        for name in ("_trainers", "pending_pooling", "_is_pooling"):
            duplicate.__dict__.pop(name, None)
        return duplicate

    def snapshot(self) -> DocumentRows:
        """Return a read-only view that is not affected by later additions or removals."""
        with CHANGE_LOCK:
            self.sync_metadata()
            return self.view()

    def sync_metadata(self) -> None:
        """Make the serial numbers, hashes and attributes as long as the list of tags.

        They can be out of step if the user added rows directly, or supplied plain ``KeyedVectors``.
        """
        with CHANGE_LOCK:
            old_size, size = min(len(self.serials), len(self)), len(self)
            if len(self.serials) != size:
                self.serials = np.append(
                    self.serials[:old_size], self._allocate_serials(size - old_size)
                )
                self.hashes = np.append(self.hashes[:old_size], np.zeros(size - old_size, np.int64))
                next_numbers = (tag + 1 for tag in self.index_to_key[old_size:] if is_int(tag))
                self.next_number = int(max(self.next_number, max(next_numbers, default=0)))
            for name, dtype in _REQUIRED_ATTRIBUTES.items():
                if name not in self.expandos:
                    self.expandos[name] = np.zeros(size, dtype)
            for name, values in self.expandos.items():
                if len(values) != size:
                    missing = max(size - len(values), 0)
                    fill = np.full(missing, None if values.dtype == object else 0, values.dtype)
                    self.expandos[name] = np.append(values[:size], fill)

    def _allocate_serials(self, count: int) -> Indices:
        self.next_serial += count
        return np.arange(self.next_serial - count, self.next_serial, dtype=np.int64)

    def clear(self) -> None:
        """Remove all documents. The serial counter is kept, so that no number is used twice."""
        super().clear()
        self.__dict__.pop("pending_pooling", None)
        for name in DocumentRows.METADATA_FIELDS:
            if name != "next_serial":
                self.__dict__.pop(name, None)

    def restart_as(self, other: Documents, initial_vectors: Floats) -> None:
        """Take over the tags and metadata of `other`, as untrained documents.

        The arrays are shared and not copied, so the caller must not use `other` again.
        """
        other.sync_metadata()
        if other.doc_counts.any() and not other.hashes.any():
            # These rows come from a Doc2Vec, where a row without documents is padding.
            other.serials = np.where(other.doc_counts > 0, other.serials, PADDING)
        initial_vectors[~other.is_in_use] = 0
        names = ("index_to_key", "key_to_index", "expandos", "ints_are_keys", *self.METADATA_FIELDS)
        self.__dict__.update(
            {name: getattr(other, name) for name in names}, vectors=initial_vectors
        )
        self.expandos["is_wordless"] = np.ones(len(self), bool)
        self.collection = self.linked_files = None

    # Training

    @contextlib.contextmanager
    def in_training(self) -> Iterator[None]:
        """Record that this thread is training, which restricts adding and removing documents."""
        trainer = os.getpid(), threading.get_ident()
        with CHANGE_LOCK:
            self._trainers = (*self._trainers, trainer)
        try:
            yield
        finally:
            with CHANGE_LOCK:
                self._trainers = tuple(other for other in self._trainers if other is not trainer)

    def _training_threads(self) -> set[int]:
        return {thread for process, thread in self._trainers if process == os.getpid()}

    # Adding

    def _row_arrays(self) -> dict[str, NDArray[Any]]:
        """Return every array that has a value for each row, by name.

        The names of arrays from ``expandos`` get a leading dot, to separate them from the others.
        """
        arrays = {name: getattr(self, name) for name in ("vectors", "serials", "hashes")}
        if np.shape(self.vectors_lockf) == (len(self),) and len(self) > 1:
            arrays["vectors_lockf"] = np.asarray(self.vectors_lockf)
        return arrays | {f".{name}": values for name, values in self.expandos.items()}

    def _replace_arrays(self, arrays: Mapping[str, NDArray[Any]], **attributes: object) -> None:
        """Set the arrays, named as in ``_row_arrays``, and any other attributes.

        A single dict update sets them all, so that a concurrent search sees a consistent state.
        """
        expandos = {name[1:]: values for name, values in arrays.items() if name[0] == "."}
        direct = {name: values for name, values in arrays.items() if name[0] != "."}
        self.__dict__.update(direct, expandos=expandos, **attributes)

    def _reordered_arrays(self, old_rows: Indices) -> dict[str, NDArray[Any]]:
        """Return copies of the arrays with the rows `old_rows`, where -1 gives a padding row."""
        arrays = {}
        for name, array in self._row_arrays().items():
            array = np.asarray(array)
            if len(array):
                arrays[name] = array.take(old_rows, axis=0)
            else:
                arrays[name] = np.empty((len(old_rows), *array.shape[1:]), array.dtype)
            arrays[name][old_rows < 0] = _padding_value(array, name.lstrip("."))
        return arrays

    def insert(self, tags: Sequence[Hashable], new: NewRows, are_ids: bool = False) -> Indices:
        """Add documents under unused tags, and return their rows.

        Where possible, an int tag gets the row with the same number. With `are_ids`, the tags are a
        table's ids, and ints are treated as ordinary keys.
        """
        with CHANGE_LOCK:
            if self._training_threads() - {threading.get_ident()}:
                raise RuntimeError(
                    "another thread is training this model, so nothing was added. Add the "
                    "documents when train has returned, or from a callback."
                )
            if np.shape(self.vectors) != (len(self), self.vector_size):
                raise ValueError(
                    f"dv.vectors must have a row of {self.vector_size} numbers for each tag"
                )
            self.sync_metadata()
            if not len(tags):
                return np.empty(0, np.int64)
            plan = placement.plan(self, tags, are_ids, may_move=not self._training_threads())
            values: dict[str, NDArray[Any]] = {"vectors": new.vectors, "hashes": new.hashes}
            values |= {f".{name}": getattr(new, name) for name in NewRows._fields[2:]}
            values[".is_inferred"] = ~new.is_wordless
            values["serials"] = self._allocate_serials(len(tags))
            if plan.rows.min() >= len(self):
                self._append(plan, values)
            else:
                self._insert_by_rebuilding(plan, values)
            if len(self.removed):
                # Forget the removal of documents that are added again. XOR combines the hashes of
                # a tag and a text. A record whose text hash is 0 matches on the tag alone.
                tag_hashes = hash_tags(tags)
                removed_tags, removed_texts, *_ = self.removed.T
                is_added_again = np.isin(
                    removed_tags ^ removed_texts, np.append(tag_hashes ^ new.hashes, tag_hashes)
                )
                self.removed = self.removed[~is_added_again]
            return plan.rows

    def _append(self, plan: placement.Plan, values: dict[str, NDArray[Any]]) -> None:
        """Add rows that all come after the existing rows, using spare capacity where possible."""
        old_size, arrays = len(self), self._row_arrays()
        is_first_corpus = plan.size == len(plan.rows) and bool((np.diff(plan.rows) == 1).all())
        for name, array in arrays.items():
            if is_first_corpus and name in values:  # use the caller's array without copying
                arrays[name] = values[name]
                continue
            array = np.asarray(array, np.float32) if name == "vectors" else array
            arrays[name] = self.extended(
                name, array, plan.size, _padding_value(array, name.lstrip("."))
            )
            if name in values:
                arrays[name][plan.rows] = values[name]
        norms = self.norms if self.norms is not None and len(self.norms) == old_size else None
        if norms is not None:
            norms = self.extended("norms", norms, plan.size)
            norms[old_size:] = lengths_of(arrays["vectors"][old_size:])
        self._replace_arrays(arrays, norms=norms, **plan.changes)
        self.key_to_index.update(plan.keys)
        # This must come last: ``view`` treats the append as complete once the lengths agree.
        self.index_to_key.extend(plan.tags_from(old_size))

    def _insert_by_rebuilding(self, plan: placement.Plan, values: dict[str, NDArray[Any]]) -> None:
        """Add rows by copying all arrays, because some take the place of padding or of labels."""
        old_rows = np.pad(np.arange(len(self)), (0, plan.size - len(self)), constant_values=-1)
        tags = [*self.index_to_key, *range(len(self), plan.size)]
        for old, new in plan.moves.items():
            old_rows[old], old_rows[new], tags[old] = -1, old, old
        old_rows[plan.rows] = -1
        arrays = self._reordered_arrays(old_rows)
        for name in values:
            arrays[name][plan.rows] = values[name]
        for tag, row in plan.keys.items():
            tags[row] = tag
        keys = {"index_to_key": tags, "key_to_index": self.key_to_index | plan.keys}
        self._replace_arrays(arrays, norms=None, _buffers={}, **keys, **plan.changes)

    def add_vectors(
        self, keys: Any, weights: Any, extras: Any = None, replace: bool = False
    ) -> None:
        """Add or replace vectors, as in gensim.

        A document whose vector is replaced keeps its serial number and its hash.
        """
        tags = list(keys) if isinstance(keys, (list, tuple, np.ndarray)) else [keys]
        tags = [tag.item() if isinstance(tag, np.generic) else tag for tag in tags]
        vectors = np.array(weights, np.float32).reshape(len(tags), self.vector_size)
        index_of_tag = dict(strict_zip(tags, range(len(tags))))
        with CHANGE_LOCK:
            self.sync_metadata()
            index_by_row = {
                row: index for tag, index in index_of_tag.items() if (row := self.row_of(tag)) >= 0
            }
            index_by_new_tag = {
                tag: index for tag, index in index_of_tag.items() if self.row_of(tag) < 0
            }
            if index_by_row and replace:
                arrays = self._row_arrays()
                rows, replacements = list(index_by_row), vectors[list(index_by_row.values())]
                for name in ("vectors", ".is_wordless"):
                    arrays[name] = np.array(arrays[name])
                arrays["vectors"][rows], arrays[".is_wordless"][rows] = (
                    replacements,
                    zero_rows(replacements),
                )
                self._replace_arrays(arrays, norms=None)
            self.insert(
                list(index_by_new_tag),
                NewRows.from_vectors(vectors[list(index_by_new_tag.values())]),
            )
            for name, values in (extras or {}).items():
                for tag, index in (index_of_tag if replace else index_by_new_tag).items():
                    self.set_vecattr(tag, name, values[index])

    def add_vector(self, key: Any, vector: Any) -> Any:
        """Add one vector, and return its row."""
        self.add_vectors([key], [vector])
        return self.row_of(key)

    # Changing

    def set_texts(self, rows: Indices, hashes: Hashes, word_counts: Indices) -> None:
        """Record the text hashes and lengths of the given rows.

        A row that had a different known text counts as a new document, and gets a new serial
        number.
        """
        with CHANGE_LOCK:
            changed_rows = rows[(self.hashes[rows] != 0) & (self.hashes[rows] != hashes)]
            arrays = self._row_arrays()
            for name in ("serials", "hashes", ".word_count"):
                arrays[name] = arrays[name].copy()
            arrays["serials"][changed_rows] = self._allocate_serials(len(changed_rows))
            arrays["hashes"][rows], arrays[".word_count"][rows] = hashes, word_counts
            self._replace_arrays(arrays, index_to_key=list(self.index_to_key))

    def copy_trained_vectors(self, rows: Indices, trained: Documents) -> None:
        """Copy the vectors of a retrained model into `rows`, which has a row for each of them."""
        with CHANGE_LOCK:
            arrays, trained_arrays = self._row_arrays(), trained._row_arrays()
            is_every_row = np.array_equal(rows, np.arange(len(self)))
            for name in _ARRAYS_SET_BY_TRAINING:
                if is_every_row:
                    arrays[name] = trained_arrays[name]
                else:
                    arrays[name] = np.array(arrays.get(name, np.zeros(len(self), np.float16)))
                    arrays[name][rows] = trained_arrays[name]
            self._replace_arrays(arrays, norms=None, unfinished_vectors=None, _buffers={})
            self.pooled_vectors = trained.pooled_vectors

    def set_familiarity(self, rows: Indices, values: Floats) -> None:
        """Record the share of known tokens in the given rows' texts."""
        if "word_familiarity" not in self.expandos:
            self.expandos["word_familiarity"] = np.zeros(len(self), np.float16)
        self.expandos["word_familiarity"][rows] = values

    def add_to_totals(
        self, rows: Indices, hashes: Hashes, word_counts: Indices, doc_counts: Indices
    ) -> None:
        """Add the hashes and counts of more documents to tags that several documents share."""
        if len(rows):
            self.hashes = self.hashes.copy()
            self.expandos["word_count"] = self.word_counts.copy()
            self.expandos["doc_count"] = self.doc_counts.copy()
            self.hashes[rows] += hashes
            self.word_counts[rows] += word_counts
            self.doc_counts[rows] += doc_counts

    def renumber(self, rows: Indices, first: int) -> None:
        """Retag the rows with consecutive ints from `first`. This needs ``ints_are_keys``."""
        tags = list(self.index_to_key)
        for number, row in enumerate(rows.tolist(), first):
            tags[row] = number
        index = {tag: row for row, tag in enumerate(tags)}
        self.__dict__.update(index_to_key=tags, key_to_index=index, next_number=first + len(rows))

    def set_columns(self, rows: Indices, columns: Mapping[str, Any]) -> None:
        """Set the kept columns of some rows. In a new column, all other rows have None."""
        with CHANGE_LOCK:
            for name, values in columns.items():
                attribute = self.attribute_name(name)
                column = self.expandos.get(attribute)
                if column is None or column.dtype != object:
                    column = np.full(len(self), None) if column is None else column.astype(object)
                self.expandos = {**self.expandos, attribute: column}
                if name not in self.kept_columns:
                    self.kept_columns = (*self.kept_columns, name)
                values = np.fromiter(values, object, len(rows))
                if date_columns.needs_parsing(values, column):
                    # Ambiguous dates are stored unparsed. The code that needs them asks the user
                    # for a format.
                    with contextlib.suppress(ValueError):
                        values = self.parse_dates(name, values)
                column[rows] = values

    def parse_dates(self, name: str, values: Values, date_format: str | None = None) -> list[Value]:
        """Convert new values of a kept column to ISO dates, or raise ValueError if ambiguous.

        If the new values show whether the day or the month comes first, stored dates that were
        ambiguous until then are converted too.
        """
        column, was_day_first = self.column(name), self.is_day_first.get(name)
        parsed, is_day_first = date_columns.parse(name, values, was_day_first, date_format)
        if (
            is_day_first is not None
            and was_day_first is None
            and date_columns.needs_parsing(column)
        ):
            with contextlib.suppress(ValueError):
                column[:] = date_columns.parse(name, column, is_day_first)[0]
        self.is_day_first = {**self.is_day_first, name: is_day_first}
        return parsed

    # Removing

    def remove(self, tags: Sequence[Hashable], details: Hashes | None = None) -> None:
        """Remove documents, keeping only their hashes in ``removed``.

        If any tag is unknown, raise KeyError and remove nothing. `details` has a row for each tag,
        with the columns of ``Removal`` from ``DATES`` on.
        """
        with CHANGE_LOCK:
            # A training run relies on the row numbers staying fixed.
            if self._training_threads():
                raise RuntimeError(
                    "the model is being trained; remove documents once train returns"
                )
            self.sync_metadata()
            rows, tag_indices = np.unique(self.require_rows(tags), return_index=True)
            if not len(rows):
                return
            self.unfinished_vectors = None
            if self.pooled_vectors:
                hashes, vectors = self.pooled_vectors
                is_kept = np.isin(hashes, np.delete(self.hashes, rows))
                self.pooled_vectors = hashes[is_kept], vectors[is_kept]
            self.record_removed(self.tags_at(rows), self.hashes[rows])
            if details is not None:
                self.removed[-len(rows) :, Removal.DATES :] = details[tag_indices]
            old_rows = placement.rows_after_removal(self, rows)
            arrays = self._reordered_arrays(old_rows)
            arrays["serials"][old_rows < 0] = REMOVED
            if not len(old_rows) and "vectors_lockf" in arrays:
                arrays["vectors_lockf"] = np.ones(1, np.float32)
            old_tags, old_index = self.index_to_key, self.key_to_index
            new_tags = [
                row if old_row < 0 else old_tags[old_row]
                for row, old_row in enumerate(old_rows.tolist())
            ]
            new_index = {
                tag: row
                for row, tag in enumerate(new_tags if old_index else ())
                if tag in old_index and old_index[tag] == old_rows[row]
            }
            self._replace_arrays(
                arrays, index_to_key=new_tags, key_to_index=new_index, norms=None, _buffers={}
            )

    def record_removed(self, tags: Sequence[Hashable], hashes: Hashes) -> None:
        """Append records with these tags and text hashes to ``removed``."""
        records = np.zeros((len(hashes), len(Removal)), np.int64)
        records[:, Removal.TAG], records[:, Removal.TEXT] = hash_tags(tags), hashes
        self.removed = np.concatenate([self.removed, records])

    def backfill_removed_hashes(self, tags: Sequence[Hashable], hashes: Hashes) -> None:
        """Fill in the text hashes of removed documents whose texts were unknown at removal."""
        text_hash_by_tag = dict(strict_zip(hash_tags(tags).tolist(), hashes.tolist()))
        self.removed = self.removed.copy()
        for record in self.removed:
            record[Removal.TEXT] = record[Removal.TEXT] or text_hash_by_tag.get(
                record[Removal.TAG], 0
            )
