"""``KeyedVectors`` that grow cheaply, that threads can share, and that return only real keys.

Whatever appends or copies holds ``CHANGING``. A search does not. It works on a view of
the arrays as they were when it began, which an append leaves as they are.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import logging
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import IO, Any, cast

import numpy as np
from gensim.models import KeyedVectors
from numpy.typing import NDArray

from gensim_jose.core import sphere
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.secrets import redact
from gensim_jose.model.subwords import Subwords, Table
from gensim_jose.storage import exports
from gensim_jose.storage.locations import Location

logger = logging.getLogger(__name__)

Results = list[tuple[Any, float]]

# One for all models, so that a fork can wait for it: a child never sees half an append.
CHANGING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=CHANGING.acquire, after_in_parent=CHANGING.release, after_in_child=CHANGING.release
    )


def lengths_of(matrix: NDArray[Any]) -> NDArray[Any]:
    lengths: NDArray[Any] = np.sqrt(sphere.squared_lengths(matrix))
    lengths[lengths == 0] = 1  # a zero vector is similar to nothing, rather than NaN
    return lengths


def without_secrets(vectors: KeyedVectors | None) -> KeyedVectors:
    """gensim records the URL that vectors came from. Return them with that redacted."""
    events = getattr(vectors, "lifecycle_events", None)
    if not events:
        return vectors
    twin = copy.copy(vectors)
    vars(twin)["lifecycle_events"] = [
        {name: redact(value) if isinstance(value, str) else value for name, value in event.items()}
        for event in events
    ]
    return twin


class _Rows(KeyedVectors):
    """Which row a key stands for.

    As in Doc2Vec, an int tag that equals its row is left out of ``key_to_index``. Any other
    int tag is listed there, so no row stands for a tag that never existed.
    """

    # Whether an int means a key, and never a position.
    has_moved_ints = False
    kept_columns: tuple[str, ...] = ()  # see ``columns``
    _subwords: Subwords | None = None  # never stored
    vectors: NDArray[Any]
    norms: NDArray[Any] | None
    vectors_lockf: NDArray[Any]

    def row_of(self, key: Hashable) -> int:
        """Return a key's row, or -1. Unlike ``get_index``, an int is never a position."""
        row: int = self.key_to_index.get(key, -1)
        if row < 0 and isinstance(key, (int, np.integer)) and 0 <= key < len(self.index_to_key):
            return int(key) if self.index_to_key[key] == key else -1
        return row

    def rows_of(self, numbers: Indices) -> Indices:
        """``row_of`` for an array of non-negative int tags."""
        if not self.key_to_index:
            return np.where(numbers < len(self.index_to_key), numbers, -1)
        return np.fromiter(map(self.row_of, numbers.tolist()), np.int64, len(numbers))

    def get_index(self, key: Any, default: int | None = None) -> Any:
        if not self.has_moved_ints or not isinstance(key, (int, np.integer)):
            return KeyedVectors.get_index(self, key, default)
        row = self.row_of(key)
        if row < 0 and default is None:
            raise KeyError(f"Key '{key}' not present")
        return default if row < 0 else row

    def subword_table(self) -> Table | None:
        return self._subwords.of(self) if self._subwords and len(self.vectors) else None

    def guess(self, key: object) -> Floats | None:
        """Return a vector for an unseen word from its spelling, if there are subwords to go by."""
        if self._subwords is None or not isinstance(key, str) or key in self.key_to_index:
            return None
        table = self.subword_table()
        return table.vector(key) if table else None

    def __contains__(self, key: Any) -> bool:
        return bool(self.has_index_for(key)) or self.guess(key) is not None

    def get_vector(self, key: Any, norm: bool = False) -> Any:
        guess = self.guess(key)
        return KeyedVectors.get_vector(self, key, norm) if guess is None else guess

    def fill_norms(self, force: bool = False) -> None:
        vectors, norms = self.vectors, self.norms
        if force or norms is None or len(norms) != len(vectors):
            self.norms = lengths_of(vectors)


def _on_a_view(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def steadily(vectors: Vectors, *args: Any, **kwargs: Any) -> Any:
        return method(vectors._view(), *args, **kwargs)

    return steadily


class Vectors(_Rows):
    """The class of ``model.wv`` and ``model.dv``. It is stored as plain ``KeyedVectors``."""

    @classmethod
    def adopt(cls, vectors: KeyedVectors) -> Vectors:
        """Give plain ``KeyedVectors`` this behaviour, in place."""
        if type(vectors) is KeyedVectors:
            vectors.__class__ = cls
        return vectors  # type: ignore[no-any-return]

    # Copies

    def __copy__(self) -> Vectors:
        """Return a copy with its own keys and attributes, which shares the vectors."""
        twin = object.__new__(Vectors)
        with CHANGING:
            twin.__dict__.update(
                vars(self),
                index_to_key=copy.copy(self.index_to_key),
                key_to_index=dict(self.key_to_index),
                expandos={name: values.copy() for name, values in self.expandos.items()},
            )
        twin.__dict__.pop("_room", None)
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> Vectors:
        twin = copy.copy(self)
        twin.__dict__ = copy.deepcopy(twin.__dict__, memo)
        return twin

    def plain(self) -> KeyedVectors:
        """Copy as gensim's own class. That would trust norms that no longer fit."""
        twin = copy.copy(self)
        twin.norms = None
        twin.use_subwords(False)
        twin.__class__ = KeyedVectors
        return without_secrets(twin)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return KeyedVectors, (self.vector_size,), vars(self.plain())

    # Searches

    def _view(self) -> _Rows:
        view = object.__new__(_Rows)
        view.__dict__ = self.__dict__.copy()
        if len(view.vectors) != len(view.index_to_key):  # an append is under way
            with CHANGING:
                view.__dict__ = self.__dict__.copy()
        if view.norms is None or len(view.norms) != len(view.vectors):
            view.norms = lengths_of(view.vectors)
            self._keep_norms(view.norms, view.vectors)
        return view

    def _keep_norms(self, norms: NDArray[Any], measured: NDArray[Any]) -> None:
        """Keep them for the next search, if `measured` is still the start of the matrix."""
        if CHANGING.acquire(blocking=False):
            try:
                room, _ = self.__dict__.get("_room", {}).get("vectors", (self, None))
                has_only_grown = self.vectors.base is room and measured.base is room
                if self.vectors is measured or has_only_grown:
                    self.norms = np.concatenate([norms, lengths_of(self.vectors[len(norms) :])])
            finally:
                CHANGING.release()

    def lengths(self) -> NDArray[Any]:
        return cast("NDArray[Any]", self._view().norms)

    def _wordless_marks(self) -> NDArray[np.bool_]:
        return np.asarray(self.expandos.get("is_wordless", ()), bool)

    def without(
        self, marks: NDArray[np.bool_], search: Callable[[int], Results], topn: int
    ) -> Results:
        """Return the best `topn` results whose rows are not marked, searching deeper as needed."""
        depth = topn
        while True:
            found = search(depth)
            rows = [self.row_of(key) for key, _ in found]
            kept = [
                result
                for result, row in strict_zip(found, rows)
                if not (0 <= row < len(marks) and marks[row])
            ]
            if len(kept) >= topn or len(found) < depth:
                return kept[:topn]
            depth *= 8

    def _real_results(self, search: Callable[[Any], Any], topn: Any, positive: Any) -> Any:
        marks = self._wordless_marks()
        # Before any training, every row is marked.
        if not topn or not marks.any() or marks.all():
            return search(topn)
        for key in positive if isinstance(positive, (list, tuple)) else [positive]:
            row = self.row_of(key) if isinstance(key, (str, int, np.integer)) else -1
            if 0 <= row < len(marks) and marks[row]:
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
        """As in gensim, but a document with no known word is never among the results."""
        view = self._view()

        def search(count: int | None) -> Any:
            return view.most_similar(
                positive, negative, count, clip_start, clip_end, restrict_vocab, indexer
            )

        found = self._real_results(search, topn, positive)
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
        """As in gensim, but a document with no known word is never among the results."""
        view = self._view()

        def search(count: int | None) -> Any:
            return view.most_similar_cosmul(positive, negative, count, restrict_vocab)

        return self._real_results(search, topn, positive)

    def closer_than(self, key1: Any, key2: Any) -> list[Any]:
        """As in gensim, but without documents that have no known word."""
        keys = self._view().closer_than(key1, key2)
        results = [(key, 0.0) for key in keys]
        return [key for key, _ in self._real_results(lambda _: results, len(keys) + 1, key1)]

    def get_vector(self, key: Any, norm: bool = False) -> Any:
        if not norm:
            keys = self.index_to_key
            with contextlib.suppress(IndexError):
                vector = super().get_vector(key)
                if self.index_to_key is keys:  # else a removal has moved the rows meanwhile
                    return vector
        return self._view().get_vector(key, norm)

    get_normed_vectors = _on_a_view(KeyedVectors.get_normed_vectors)
    get_mean_vector = _on_a_view(KeyedVectors.get_mean_vector)
    distances = _on_a_view(KeyedVectors.distances)

    # Changes

    def clear(self) -> None:
        """Drop every key and vector, in place."""
        self.__dict__.update(vars(Vectors(self.vector_size)), has_moved_ints=False, _room={})
        self.__dict__.pop("kept_columns", None)
        if np.size(getattr(self, "vectors_lockf", 1)) != 1:
            self.vectors_lockf = np.ones(1, np.float32)

    def use_subwords(self, is_wanted: bool) -> None:
        """Start or stop guessing unseen words, and forget what was derived from older vectors."""
        self.__dict__.pop("_subwords", None)
        if is_wanted:
            self._subwords = Subwords()

    def note_int_words(self, words: Iterable[Hashable]) -> None:
        """Where words are ints, one that was too rare must not be taken for a position."""
        if any(issubclass(kind, (int, np.integer)) for kind in set(map(type, words))):
            self.has_moved_ints = True

    def set_vecattr(self, key: Any, attr: str, val: Any) -> None:
        # prepare_vocab calls this twice a word, and gensim re-checks the type each time.
        if attr in ("count", "sample_int"):
            try:
                self.expandos[attr][self.key_to_index[key]] = val
                return
            except (KeyError, IndexError):  # the array has yet to be made, or to grow
                pass
        with CHANGING:
            super().set_vecattr(key, attr, val)

    def add_vector(self, key: Any, vector: Any) -> Any:
        with CHANGING:
            return super().add_vector(key, vector)

    def add_vectors(
        self, keys: Any, weights: Any, extras: Any = None, replace: bool = False
    ) -> None:
        """As in gensim. That copies the matrix anyway, so it works on a copy that takes over."""
        each_key = keys if isinstance(keys, (list, tuple, np.ndarray)) else [keys]
        with CHANGING:
            twin, before = copy.copy(self), len(self)
            marks = twin._wordless_marks()
            for key in each_key:
                if (row := twin.row_of(key)) >= 0:
                    twin.key_to_index[key] = row  # gensim would append an unlisted int again
                    if replace and row < len(marks):
                        marks[row] = False
            KeyedVectors.add_vectors(twin, keys, weights, extras, replace)
            twin.norms = None
            twin._note_moved_ints(twin.index_to_key[before:], before)
            self.__dict__.update(vars(twin))

    def _note_moved_ints(self, keys: Sequence[Hashable], start: int) -> None:
        if any(
            isinstance(key, (int, np.integer)) and key != row for row, key in enumerate(keys, start)
        ):
            self.has_moved_ints = True

    def append_tags(self, tags: Sequence[Hashable]) -> None:
        """Append keys that are new. Their rows and attributes are ``documents.append``'s to add."""
        start = len(self.index_to_key)
        if tags != range(start, start + len(tags)):
            self._note_moved_ints(tags, start)
            rows = enumerate(tags, start)
            self.key_to_index.update(
                {tag: row for row, tag in rows if type(tag) is not int or tag != row}
            )
        self.index_to_key.extend(tags)  # last: it tells a search that the append is over

    def extended(
        self, name: str, array: NDArray[Any], size: int, fill: int | None = 0
    ) -> NDArray[Any]:
        """Return `array` with `size` rows, in amortised constant time for each new one."""
        rooms = self.__dict__.setdefault("_room", {})
        room, given = rooms.get(name, (None, None))
        if given is not array or len(room) < size:
            room = np.empty((size + size // 4 + 8, *array.shape[1:]), array.dtype)
            room[: len(array)] = array
        room[len(array) : size] = fill
        rooms[name] = room, room[:size]
        return rooms[name][1]  # type: ignore[no-any-return]

    # Storage

    def save(self, fname_or_handle: Location | IO[bytes], *args: Any, **kwargs: Any) -> None:
        """Save as plain ``KeyedVectors``, which load without this package."""
        exports.save_keyed_vectors(self.plain(), fname_or_handle, *args, **kwargs)

    def save_word2vec_format(
        self,
        fname: Location,
        fvocab: Location | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str = "count",
    ) -> None:
        """Write each row once, or refuse a key that could not be read back."""
        part = exports.Part(copy.copy(self), prefix, sort_attr)
        rows = (total_vec or len(part.vectors)) if write_header else None
        exports.write_word2vec(fname, [part], rows, binary, fvocab, append)
