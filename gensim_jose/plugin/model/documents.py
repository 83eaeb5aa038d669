"""The store of documents, which is ``model.dv``. Only it adds or removes rows."""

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
from gensim_jose.plugin.model.keyed_vectors import CHANGING

_ATTRIBUTES = {"word_count": np.int64, "doc_count": np.int64} | dict.fromkeys(
    ("is_wordless", "is_label", "is_inferred"), bool
)
_SET_BY_TRAINING = "vectors", ".is_wordless", ".is_inferred", ".word_familiarity"


class NewRows(NamedTuple):
    """What is known of some new documents. The last four are stored in ``dv.expandos``."""

    vectors: Floats
    hashes: Hashes
    word_count: Indices
    doc_count: Indices
    is_wordless: Mask  # no known word of it has been trained on or pooled
    is_label: Mask  # the tag only ever stood beside a document's own

    @classmethod
    def of_unknown_texts(cls, vectors: Floats) -> NewRows:
        hashes, words, documents = (np.zeros(len(vectors), np.int64) for _ in range(3))
        return cls(
            vectors, hashes, words, documents, zero_rows(vectors), np.zeros(len(vectors), bool)
        )


def hash_tags(tags: Sequence[Hashable]) -> Hashes:
    """As text, since a frame may have the id 7 where its CSV file has "7"."""
    return hash_words([str(tag) for tag in tags])


def _blank(array: NDArray[Any], name: str) -> int | None:
    return None if array.dtype == object else int(name in ("is_wordless", "vectors_lockf"))


class Documents(DocumentRows):
    """Every change makes new arrays or writes past the end of the old, so snapshots hold."""

    # The process and the thread of each training run that is under way.
    _trainers: tuple[tuple[int, int], ...] = ()

    # What pools the documents when they are next read. During a callback, only the training
    # thread sets that off, and is named here; otherwise any thread does.
    pending_finish: tuple[int | None, Callable[[], None]] | None = None
    _is_finishing = False

    def finish_if_pending(self) -> None:
        pending = self.pending_finish
        if pending and pending[0] == threading.get_ident():
            self.pending_finish = None
            pending[1]()
        elif pending and pending[0] is None:
            with CHANGING:
                # Other threads wait for the lock, while this one reads the vectors to pool them.
                if self.pending_finish is pending and not self._is_finishing:
                    self._is_finishing = True
                    try:
                        pending[1]()
                        del self.pending_finish
                    finally:
                        del self._is_finishing

    @property
    def vectors(self) -> NDArray[Any]:  # type: ignore[override]
        if self.pending_finish:
            self.finish_if_pending()
        return self.__dict__["vectors"]  # type: ignore[no-any-return]

    @vectors.setter
    def vectors(self, matrix: NDArray[Any]) -> None:
        self.__dict__["vectors"] = matrix

    @vectors.deleter
    def vectors(self) -> None:
        """gensim takes a large array away while it pickles the object that holds it."""
        del self.__dict__["vectors"]

    def _save_specials(self, *arguments: Any) -> Any:
        self.finish_if_pending()
        return super()._save_specials(*arguments)

    def view(self) -> Documents:
        self.finish_if_pending()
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
        self.finish_if_pending()
        twin = super().__copy__()
        for name in ("_trainers", "pending_finish", "_is_finishing"):
            twin.__dict__.pop(name, None)
        return twin

    def snapshot(self) -> DocumentRows:
        """Return the documents as they are now, whatever is added or removed later."""
        with CHANGING:
            self.catch_up()
            return self.view()

    def catch_up(self) -> None:
        """Give an identity to rows that came by hand, or with plain ``KeyedVectors``."""
        with CHANGING:
            known, size = min(len(self.serials), len(self)), len(self)
            if len(self.serials) != size:
                self.serials = np.append(self.serials[:known], self._take_serials(size - known))
                self.hashes = np.append(self.hashes[:known], np.zeros(size - known, np.int64))
                numbers = (tag + 1 for tag in self.index_to_key[known:] if is_int(tag))
                self.next_number = int(max(self.next_number, max(numbers, default=0)))
            for name, kind in _ATTRIBUTES.items():
                if name not in self.expandos:
                    self.expandos[name] = np.zeros(size, kind)
            for name, values in self.expandos.items():
                if len(values) != size:
                    missing = max(size - len(values), 0)
                    fill = np.full(missing, None if values.dtype == object else 0, values.dtype)
                    self.expandos[name] = np.append(values[:size], fill)

    def _take_serials(self, count: int) -> Indices:
        self.next_serial += count
        return np.arange(self.next_serial - count, self.next_serial, dtype=np.int64)

    def clear(self) -> None:
        """Start afresh. Serial numbers go on, so that none is used twice."""
        super().clear()
        self.__dict__.pop("pending_finish", None)
        for name in DocumentRows.IDENTITY:
            if name != "next_serial":
                self.__dict__.pop(name, None)

    def restart_as(self, other: Documents, starts: Floats) -> None:
        """Take over the documents of a store that is not used again, as yet untrained."""
        other.catch_up()
        if other.doc_counts.any() and not other.hashes.any():
            other.serials = np.where(other.doc_counts > 0, other.serials, PADDING)  # a Doc2Vec's
        starts[~other.is_document] = 0
        names = ("index_to_key", "key_to_index", "expandos", "ints_are_keys", *self.IDENTITY)
        self.__dict__.update({name: getattr(other, name) for name in names}, vectors=starts)
        self.expandos["is_wordless"] = np.ones(len(self), bool)
        self.collection = self.linked_files = None

    # Training

    @contextlib.contextmanager
    def in_training(self) -> Iterator[None]:
        this = os.getpid(), threading.get_ident()
        with CHANGING:
            self._trainers = (*self._trainers, this)
        try:
            yield
        finally:
            with CHANGING:
                self._trainers = tuple(each for each in self._trainers if each is not this)

    def _training_threads(self) -> set[int]:
        return {thread for process, thread in self._trainers if process == os.getpid()}

    # Adding

    def _arrays(self) -> dict[str, NDArray[Any]]:
        """Return every array that has a value for each row. An attribute's name has a dot."""
        arrays = {name: getattr(self, name) for name in ("vectors", "serials", "hashes")}
        if np.shape(self.vectors_lockf) == (len(self),) and len(self) > 1:
            arrays["vectors_lockf"] = np.asarray(self.vectors_lockf)
        return arrays | {f".{name}": values for name, values in self.expandos.items()}

    def _install(self, arrays: Mapping[str, NDArray[Any]], **others: object) -> None:
        """In one stroke, because searches go on meanwhile."""
        expandos = {name[1:]: values for name, values in arrays.items() if name[0] == "."}
        own = {name: values for name, values in arrays.items() if name[0] != "."}
        self.__dict__.update(own, expandos=expandos, **others)

    def _rearranged(self, old_rows: Indices) -> dict[str, NDArray[Any]]:
        """Return copies of the arrays with the given rows, and a blank one for each -1."""
        arrays = {}
        for name, array in self._arrays().items():
            array = np.asarray(array)
            if len(array):
                arrays[name] = array.take(old_rows, axis=0)
            else:
                arrays[name] = np.empty((len(old_rows), *array.shape[1:]), array.dtype)
            arrays[name][old_rows < 0] = _blank(array, name.lstrip("."))
        return arrays

    def insert(self, tags: Sequence[Hashable], new: NewRows, are_ids: bool = False) -> Indices:
        """Add documents under tags that are not in use, and return their rows.

        An int tag becomes its own row where it can, unless the tags are a table's ids.
        """
        with CHANGING:
            if self._training_threads() - {threading.get_ident()}:
                raise RuntimeError(
                    "another thread is training this model, and nothing was added. Add the "
                    "documents when train has returned, or from a callback."
                )
            if np.shape(self.vectors) != (len(self), self.vector_size):
                raise ValueError(
                    f"dv.vectors must have one row of {self.vector_size} for each of its keys"
                )
            self.catch_up()
            if not len(tags):
                return np.empty(0, np.int64)
            plan = placement.plan(self, tags, are_ids, may_move=not self._training_threads())
            values: dict[str, NDArray[Any]] = {"vectors": new.vectors, "hashes": new.hashes}
            values |= {f".{name}": getattr(new, name) for name in NewRows._fields[2:]}
            values[".is_inferred"] = ~new.is_wordless
            values["serials"] = self._take_serials(len(tags))
            if plan.rows.min() >= len(self):
                self._append(plan, values)
            else:
                self._fill_in(plan, values)
            if len(self.removed):
                of_tags, (gone_tags, gone_texts, *_) = hash_tags(tags), self.removed.T
                is_back = np.isin(gone_tags ^ gone_texts, np.append(of_tags ^ new.hashes, of_tags))
                self.removed = self.removed[~is_back]
            return plan.rows

    def _append(self, plan: placement.Plan, values: dict[str, NDArray[Any]]) -> None:
        before, arrays = len(self), self._arrays()
        is_whole = plan.size == len(plan.rows) and bool((np.diff(plan.rows) == 1).all())
        for name, array in arrays.items():
            if is_whole and name in values:  # the first corpus is not copied
                arrays[name] = values[name]
                continue
            array = np.asarray(array, np.float32) if name == "vectors" else array
            arrays[name] = self.extended(name, array, plan.size, _blank(array, name.lstrip(".")))
            if name in values:
                arrays[name][plan.rows] = values[name]
        norms = self.norms if self.norms is not None and len(self.norms) == before else None
        if norms is not None:
            norms = self.extended("norms", norms, plan.size)
            norms[before:] = lengths_of(arrays["vectors"][before:])
        self._install(arrays, norms=norms, **plan.changes)
        self.key_to_index.update(plan.keys)
        self.index_to_key.extend(plan.tags_from(before))  # last: it ends the append for a search

    def _fill_in(self, plan: placement.Plan, values: dict[str, NDArray[Any]]) -> None:
        """Some of the new rows are padding now, or labels that move to the end."""
        old_rows = np.pad(np.arange(len(self)), (0, plan.size - len(self)), constant_values=-1)
        tags = [*self.index_to_key, *range(len(self), plan.size)]
        for old, new in plan.moves.items():
            old_rows[old], old_rows[new], tags[old] = -1, old, old
        old_rows[plan.rows] = -1
        arrays = self._rearranged(old_rows)
        for name in values:
            arrays[name][plan.rows] = values[name]
        for tag, row in plan.keys.items():
            tags[row] = tag
        keys = {"index_to_key": tags, "key_to_index": self.key_to_index | plan.keys}
        self._install(arrays, norms=None, _buffers={}, **keys, **plan.changes)

    def add_vectors(
        self, keys: Any, weights: Any, extras: Any = None, replace: bool = False
    ) -> None:
        """As in gensim. A document that is given another vector is still the same document."""
        tags = list(keys) if isinstance(keys, (list, tuple, np.ndarray)) else [keys]
        tags = [tag.item() if isinstance(tag, np.generic) else tag for tag in tags]
        vectors = np.array(weights, np.float32).reshape(len(tags), self.vector_size)
        places = dict(strict_zip(tags, range(len(tags))))
        with CHANGING:
            self.catch_up()
            old = {row: place for tag, place in places.items() if (row := self.row_of(tag)) >= 0}
            new = {tag: place for tag, place in places.items() if self.row_of(tag) < 0}
            if old and replace:
                arrays = self._arrays()
                rows, given = list(old), vectors[list(old.values())]
                for name in ("vectors", ".is_wordless"):
                    arrays[name] = np.array(arrays[name])
                arrays["vectors"][rows], arrays[".is_wordless"][rows] = given, zero_rows(given)
                self._install(arrays, norms=None)
            self.insert(list(new), NewRows.of_unknown_texts(vectors[list(new.values())]))
            for name, values in (extras or {}).items():
                for tag, place in (places if replace else new).items():
                    self.set_vecattr(tag, name, values[place])

    def add_vector(self, key: Any, vector: Any) -> Any:
        self.add_vectors([key], [vector])
        return self.row_of(key)

    # Changing

    def set_texts(self, rows: Indices, hashes: Hashes, word_counts: Indices) -> None:
        """Record what these rows hold. One that held another text is now a new document."""
        with CHANGING:
            was_other = rows[(self.hashes[rows] != 0) & (self.hashes[rows] != hashes)]
            arrays = self._arrays()
            for name in ("serials", "hashes", ".word_count"):
                arrays[name] = arrays[name].copy()
            arrays["serials"][was_other] = self._take_serials(len(was_other))
            arrays["hashes"][rows], arrays[".word_count"][rows] = hashes, word_counts
            self._install(arrays, index_to_key=list(self.index_to_key))

    def take_training(self, rows: Indices, trained: Documents) -> None:
        """Give these rows the vectors of a store in which their texts were trained afresh."""
        with CHANGING:
            arrays, theirs = self._arrays(), trained._arrays()
            is_whole = np.array_equal(rows, np.arange(len(self)))
            for name in _SET_BY_TRAINING:
                if is_whole:
                    arrays[name] = theirs[name]
                else:
                    arrays[name] = np.array(arrays.get(name, np.zeros(len(self), np.float16)))
                    arrays[name][rows] = theirs[name]
            self._install(arrays, norms=None, unfinished_vectors=None, _buffers={})
            self.pooled_vectors = trained.pooled_vectors

    def set_familiarity(self, rows: Indices, values: Floats) -> None:
        if "word_familiarity" not in self.expandos:
            self.expandos["word_familiarity"] = np.zeros(len(self), np.float16)
        self.expandos["word_familiarity"][rows] = values

    def count_in(
        self, rows: Indices, hashes: Hashes, word_counts: Indices, doc_counts: Indices
    ) -> None:
        """Let tags that stand for several documents stand for these too."""
        if len(rows):
            self.hashes = self.hashes.copy()
            self.expandos["word_count"] = self.word_counts.copy()
            self.expandos["doc_count"] = self.doc_counts.copy()
            self.hashes[rows] += hashes
            self.word_counts[rows] += word_counts
            self.doc_counts[rows] += doc_counts

    def renumber(self, rows: Indices, first: int) -> None:
        """Give documents whose int tags are keys the numbers from `first` on."""
        tags = list(self.index_to_key)
        for number, row in enumerate(rows.tolist(), first):
            tags[row] = number
        index = {tag: row for row, tag in enumerate(tags)}
        self.__dict__.update(index_to_key=tags, key_to_index=index, next_number=first + len(rows))

    def set_columns(self, rows: Indices, columns: Mapping[str, Any]) -> None:
        """Set the kept values of some rows. Other rows have None in a new column."""
        with CHANGING:
            for name, values in columns.items():
                attribute = self.attribute_of(name)
                column = self.expandos.get(attribute)
                if column is None or column.dtype != object:
                    column = np.full(len(self), None) if column is None else column.astype(object)
                self.expandos = {**self.expandos, attribute: column}
                if name not in self.kept_columns:
                    self.kept_columns = (*self.kept_columns, name)
                values = np.fromiter(values, object, len(rows))
                if date_columns.needs_parsing(values, column):
                    with contextlib.suppress(ValueError):  # whoever uses them is asked for a format
                        values = self.parse_dates(name, values)
                column[rows] = values

    def parse_dates(self, name: str, values: Values, date_format: str | None = None) -> list[Value]:
        """Return a kept column's new values with ISO dates, or raise if they are ambiguous.

        Stored dates whose order was in doubt are parsed too, if these settle it.
        """
        column, usually = self.column(name), self.is_day_first.get(name)
        parsed, order = date_columns.parse(name, values, usually, date_format)
        if order is not None and usually is None and date_columns.needs_parsing(column):
            with contextlib.suppress(ValueError):
                column[:] = date_columns.parse(name, column, order)[0]
        self.is_day_first = {**self.is_day_first, name: order}
        return parsed

    # Removing

    def remove(self, tags: Sequence[Hashable], details: Hashes | None = None) -> None:
        """Remove documents, leaving only their hashes; or nothing, if one is unknown.

        `details` has the last columns of ``removed`` for each.
        """
        with CHANGING:
            if self._training_threads():  # the run has turned its corpus into rows
                raise RuntimeError(
                    "the model is being trained; remove documents once train returns"
                )
            self.catch_up()
            rows, places = np.unique(self.rows_or_error(tags), return_index=True)
            if not len(rows):
                return
            self.unfinished_vectors = None
            if self.pooled_vectors:
                hashes, vectors = self.pooled_vectors
                is_kept = np.isin(hashes, np.delete(self.hashes, rows))
                self.pooled_vectors = hashes[is_kept], vectors[is_kept]
            self.note_removed(self.tags_at(rows), self.hashes[rows])
            if details is not None:
                self.removed[-len(rows) :, Removal.DATES :] = details[places]
            old_rows = placement.rows_after_removal(self, rows)
            arrays = self._rearranged(old_rows)
            arrays["serials"][old_rows < 0] = REMOVED
            if not len(old_rows) and "vectors_lockf" in arrays:
                arrays["vectors_lockf"] = np.ones(1, np.float32)
            old_tags, old_index = self.index_to_key, self.key_to_index
            new_tags = [
                row if old < 0 else old_tags[old] for row, old in enumerate(old_rows.tolist())
            ]
            index = {
                tag: row
                for row, tag in enumerate(new_tags if old_index else ())
                if tag in old_index and old_index[tag] == old_rows[row]
            }
            self._install(
                arrays, index_to_key=new_tags, key_to_index=index, norms=None, _buffers={}
            )

    def note_removed(self, tags: Sequence[Hashable], hashes: Hashes) -> None:
        records = np.zeros((len(hashes), len(Removal)), np.int64)
        records[:, Removal.TAG], records[:, Removal.TEXT] = hash_tags(tags), hashes
        self.removed = np.concatenate([self.removed, records])

    def supply_removed(self, tags: Sequence[Hashable], hashes: Hashes) -> None:
        """Record the texts of those of these documents that were removed while still unknown."""
        texts = dict(strict_zip(hash_tags(tags).tolist(), hashes.tolist()))
        self.removed = self.removed.copy()
        for record in self.removed:
            record[Removal.TEXT] = record[Removal.TEXT] or texts.get(record[Removal.TAG], 0)
