"""``KeyedVectors`` that can grow cheaply, and that stay searchable when they do."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from gensim.models import KeyedVectors
from numpy.typing import NDArray

from gensim_jose.core import sphere
from gensim_jose.core.batch import Indices
from gensim_jose.storage import word2vec_format
from gensim_jose.storage.files import Location


class Vectors(KeyedVectors):
    """The class of ``model.wv`` and ``model.dv``. It is stored as plain ``KeyedVectors``.

    As in Doc2Vec, an int tag that equals its row is left out of ``key_to_index``. Any other
    int tag is listed there, so no row stands for a tag that never existed.
    """

    # Whether some int key differs from its row: an int then means a key, never a position.
    has_moved_ints = False
    norms: NDArray[Any] | None
    vectors_lockf: NDArray[Any]

    @classmethod
    def adopt(cls, vectors: KeyedVectors) -> Vectors:
        """Give plain ``KeyedVectors`` this behaviour, in place."""
        if type(vectors) is KeyedVectors:
            vectors.__class__ = cls
        return vectors  # type: ignore[no-any-return]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        state = {name: value for name, value in vars(self).items() if name != "_room"}
        return KeyedVectors, (self.vector_size,), state

    def copy_keys(self) -> Vectors:
        """Return a copy with its own keys and attributes, which shares the vectors."""
        twin = Vectors(self.vector_size)
        twin.__dict__.update(
            vars(self),
            index_to_key=list(self.index_to_key),
            key_to_index=dict(self.key_to_index),
            expandos={name: values.copy() for name, values in self.expandos.items()},
        )
        return twin

    def clear(self) -> None:
        """Drop every key and vector, in place."""
        self.__dict__.update(vars(Vectors(self.vector_size)), has_moved_ints=False, _room={})
        if np.size(getattr(self, "vectors_lockf", 1)) != 1:
            self.vectors_lockf = np.ones(1, np.float32)

    def row_of(self, key: Hashable) -> int:
        """Return a key's row, or -1. Unlike ``get_index``, an int is never a position."""
        row: int = self.key_to_index.get(key, -1)
        if row < 0 and isinstance(key, int | np.integer) and 0 <= key < len(self.index_to_key):
            return int(key) if self.index_to_key[key] == key else -1
        return row

    def rows_of(self, numbers: Indices) -> Indices:
        """``row_of`` for an array of non-negative int tags."""
        if not self.key_to_index:
            return np.where(numbers < len(self.index_to_key), numbers, -1)
        return np.fromiter(map(self.row_of, numbers.tolist()), np.int64, len(numbers))

    def get_index(self, key: Any, default: int | None = None) -> Any:
        if not self.has_moved_ints or not isinstance(key, int | np.integer):
            return super().get_index(key, default)
        row = self.row_of(key)
        if row < 0 and default is None:
            raise KeyError(f"Key '{key}' not present")
        return default if row < 0 else row

    def set_vecattr(self, key: Any, attr: str, val: Any) -> None:
        # prepare_vocab calls this twice a word, and gensim re-checks the type each time.
        if attr in ("count", "sample_int"):
            try:
                self.expandos[attr][self.key_to_index[key]] = val
            except (KeyError, IndexError):  # the array has yet to be made, or to grow
                super().set_vecattr(key, attr, val)
        else:
            super().set_vecattr(key, attr, val)

    def fill_norms(self, force: bool = False) -> None:
        if force or self.norms is None or len(self.norms) != len(self.vectors):
            norms = np.sqrt(sphere.squared_lengths(self.vectors))
            norms[norms == 0] = 1  # a zero vector is similar to nothing, rather than NaN
            self.norms = norms

    def lengths(self) -> NDArray[Any]:
        self.fill_norms()
        assert self.norms is not None
        return self.norms

    def add_vectors(self, keys: Any, weights: Any, *args: Any, **kwargs: Any) -> None:
        before = len(self.index_to_key)
        self._list_ints(keys if isinstance(keys, list | tuple | np.ndarray) else [keys])
        super().add_vectors(keys, weights, *args, **kwargs)
        self.norms = None
        self._note_moved_ints(before)

    def _list_ints(self, keys: Any) -> None:
        """List unlisted int tags, which gensim would append a second time."""
        for key in keys:
            if (row := self.row_of(key)) >= 0:
                self.key_to_index[key] = row

    def _note_moved_ints(self, start: int) -> None:
        new = enumerate(self.index_to_key[start:], start)
        if any(isinstance(key, int | np.integer) and key != row for row, key in new):
            self.has_moved_ints = True

    def save(self, fname_or_handle: Any, *args: Any, **kwargs: Any) -> None:
        is_path = isinstance(fname_or_handle, os.PathLike)
        super().save(os.fspath(fname_or_handle) if is_path else fname_or_handle, *args, **kwargs)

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
        part = word2vec_format.Part(self, prefix, sort_attr)
        rows = (total_vec or len(self)) if write_header else None
        word2vec_format.write(fname, [part], rows, binary, fvocab, append)

    def append_tags(self, tags: Sequence[Hashable]) -> None:
        """Append keys that are new. Their rows and attributes are ``documents.append``'s to add."""
        start = len(self.index_to_key)
        self.index_to_key.extend(tags)
        if tags != range(start, start + len(tags)):
            rows = enumerate(tags, start)
            self.key_to_index.update(
                (tag, row) for row, tag in rows if type(tag) is not int or tag != row
            )
            self._note_moved_ints(start)

    def extended(self, name: str, array: NDArray[Any], size: int, fill: int = 0) -> NDArray[Any]:
        """Return `array` with `size` rows, in amortised constant time for each new one."""
        rooms = self.__dict__.setdefault("_room", {})
        room, given = rooms.get(name, (None, None))
        if given is not array or len(room) < size:
            room = np.empty((size + size // 4 + 8, *array.shape[1:]), array.dtype)
            room[: len(array)] = array
        room[len(array) : size] = fill
        rooms[name] = room, room[:size]
        return rooms[name][1]  # type: ignore[no-any-return]
