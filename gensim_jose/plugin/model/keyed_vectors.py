"""``KeyedVectors`` that threads can share, and that can guess unseen words.

Whatever changes or copies the rows holds ``CHANGING``. A search does not. It works on a view of
the arrays as they were when it began, which no change writes over.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import IO, Any, TypeVar, cast

import numpy as np
from gensim.models import KeyedVectors
from numpy.typing import NDArray

from gensim_jose.core.arguments import is_int
from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.secrets import redact
from gensim_jose.core.sphere import lengths_of
from gensim_jose.plugin.model.subwords import Subwords, Table
from gensim_jose.storage import exports
from gensim_jose.storage.locations import Location

Kind = TypeVar("Kind", bound="Vectors")

# One for all models, so that a fork can wait for it: a child never sees half an append.
CHANGING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=CHANGING.acquire, after_in_parent=CHANGING.release, after_in_child=CHANGING.release
    )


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


def _on_a_view(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def on_view(vectors: Vectors, *args: Any, **kwargs: Any) -> Any:
        return method(vectors.view(), *args, **kwargs)

    return on_view


class Vectors(KeyedVectors):
    """The class of ``model.wv``, and the base of ``model.dv``'s.

    Alone, either is stored as plain ``KeyedVectors``.
    """

    ints_are_keys = False  # an int then never stands for a position
    earlier_rows: Indices | None = None  # after a sort, until the contexts have followed it
    _subwords: Subwords | None = None
    _is_view = False
    expandos: dict[str, NDArray[Any]]
    vectors: NDArray[Any]
    norms: NDArray[Any] | None
    vectors_lockf: NDArray[Any]

    @classmethod
    def adopt(cls: type[Kind], vectors: KeyedVectors) -> Kind:
        """Give plain ``KeyedVectors`` this class's behaviour, in place."""
        if type(vectors) in (KeyedVectors, Vectors):
            vectors.__class__ = cls
        return cast("Kind", vectors)

    # Looking up

    def __len__(self) -> int:
        return len(self.vectors if self._is_view else self.index_to_key)  # a view shares the keys

    def row_of(self, key: Hashable) -> int:
        """Return a key's row, or -1. Unlike ``get_index``, an int is never a position.

        As in Doc2Vec, an int key that equals its row may be left out of ``key_to_index``.
        """
        row: int = self.key_to_index.get(key, -1)
        if row < 0 and isinstance(key, (int, np.integer)) and 0 <= key < len(self.index_to_key):
            return int(key) if self.index_to_key[key] == key else -1
        return row

    def _may_be_position(self, number: int) -> bool:
        return not self.ints_are_keys

    def get_index(self, key: Any, default: int | None = None) -> Any:
        row = self.row_of(key)
        if row < 0 and is_int(key) and 0 <= key < len(self) and self._may_be_position(key):
            return key
        if row < 0 and default is None:
            raise KeyError(f"Key '{key}' not present")
        return default if row < 0 else row

    @property
    def guesses_words(self) -> bool:
        return self._subwords is not None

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
        if (guess := self.guess(key)) is not None:
            return guess
        if not norm:
            keys = self.index_to_key
            with contextlib.suppress(IndexError):
                vector = super().get_vector(key)
                if self.index_to_key is keys:  # else a removal has moved the rows meanwhile
                    return vector
        return KeyedVectors.get_vector(self.view(), key, norm)

    def fill_norms(self, force: bool = False) -> None:
        vectors, norms = self.vectors, self.norms
        if force or norms is None or len(norms) != len(vectors):
            self.norms = lengths_of(vectors)

    # Copies

    def __copy__(self: Kind) -> Kind:
        """Return a copy with its own keys and attributes, which shares the vectors."""
        twin = object.__new__(type(self))
        with CHANGING:
            twin.__dict__.update(
                vars(self),
                index_to_key=copy.copy(self.index_to_key),
                key_to_index=dict(self.key_to_index),
                expandos={name: values.copy() for name, values in self.expandos.items()},
            )
        twin.__dict__.pop("_buffers", None)
        return twin

    def __deepcopy__(self: Kind, memo: dict[int, object]) -> Kind:
        twin = copy.copy(self)
        twin.__dict__ = copy.deepcopy(twin.__dict__, memo)
        return twin

    def plain(self) -> KeyedVectors:
        """Copy as gensim's own class. That would trust norms that no longer fit."""
        twin = copy.copy(self)
        twin.norms = None
        twin.use_subwords(False)
        twin.__dict__.pop("earlier_rows", None)
        twin.__class__ = KeyedVectors
        return without_secrets(twin)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return KeyedVectors, (self.vector_size,), vars(self.plain())

    def to_state(self) -> dict[str, Any]:
        """Return a copy of all that is stored. Keys that are their own rows take no space."""
        state: dict[str, Any] = dict(vars(without_secrets(copy.copy(self))), norms=None)
        state.pop("_subwords", None)
        index = state.pop("key_to_index")
        return state | {
            "index_to_key": len(state["index_to_key"]),
            "keys": list(index),
            "rows_of_keys": np.fromiter(index.values(), np.int64, len(index)),
        }

    @classmethod
    def from_state(cls: type[Kind], state: Mapping[str, Any]) -> Kind:
        vectors, state = object.__new__(cls), dict(state)
        keys, rows = state.pop("keys"), state.pop("rows_of_keys")
        by_row = np.arange(state["index_to_key"]).astype(object)
        by_row[rows] = np.fromiter(keys, object, len(keys))
        vectors.__dict__.update(
            state,
            index_to_key=by_row.tolist(),
            key_to_index=dict(strict_zip(keys, rows.tolist())),
            # joblib and Ray hand over read-only arrays.
            expandos={name: np.array(values) for name, values in state["expandos"].items()},
        )
        return vectors

    # Searches

    def view(self: Kind) -> Kind:
        """Return the rows as they are now, with their norms, without waiting for other searches."""
        if self._is_view:
            return self
        view = object.__new__(type(self))
        view.__dict__ = self.__dict__.copy()
        if len(view.vectors) != len(view.index_to_key):  # an append is under way
            with CHANGING:
                view.__dict__ = self.__dict__.copy()
        if view.norms is None or len(view.norms) != len(view.vectors):
            view.norms = lengths_of(view.vectors)
            self._keep_norms(view.norms, view.vectors)
        view.__dict__["_is_view"] = True
        return view

    def _keep_norms(self, norms: NDArray[Any], measured: NDArray[Any]) -> None:
        """Keep them for the next search, if `measured` is still the start of the matrix."""
        if CHANGING.acquire(blocking=False):
            try:
                buffer, _ = self.__dict__.get("_buffers", {}).get("vectors", (self, None))
                has_only_grown = self.vectors.base is buffer and measured.base is buffer
                if self.vectors is measured or has_only_grown:
                    self.norms = np.concatenate([norms, lengths_of(self.vectors[len(norms) :])])
            finally:
                CHANGING.release()

    def lengths(self) -> NDArray[Any]:
        return cast("NDArray[Any]", self.view().norms)

    def init_sims(self, replace: bool = False) -> None:
        """gensim's own ``most_similar_cosmul`` calls this, and so would warn of its deprecation."""
        if replace:
            super().init_sims(replace)
        self.fill_norms()

    @staticmethod
    def cosine_similarities(vector_1: Floats, vectors_all: Floats) -> Floats:
        """As in gensim, but a vector of zeros gives 0 and not NaN."""
        lengths = lengths_of(np.atleast_2d(vector_1)) * lengths_of(np.asarray(vectors_all))
        return cast("Floats", np.dot(vectors_all, vector_1) / lengths)

    def _is_index_of_documents(self, indexer: Any) -> bool:
        """gensim's indexers take a JoSE for a Doc2Vec. One that was loaded has only its labels."""
        labels = getattr(indexer, "labels", None)
        if labels is None or (len(labels) and list(labels[:9]) == self.index_to_key[:9]):
            return False
        is_numbered = list(labels[:9]) == list(range(min(len(labels), 9)))
        sample = labels[:: 1 + len(labels) // 16]
        return is_numbered or 2 * sum(self.row_of(label) >= 0 for label in sample) < len(sample)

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
        """As in gensim."""
        if indexer is not None and self._is_index_of_documents(indexer):
            raise ValueError(
                "this indexer does not hold these words; one of a JoSE holds its documents. Make "
                f"one from model.wv: {type(indexer).__name__}(model.wv, ...)."
            )
        return KeyedVectors.most_similar(
            self.view(), positive, negative, topn, clip_start, clip_end, restrict_vocab, indexer
        )

    most_similar_cosmul = _on_a_view(KeyedVectors.most_similar_cosmul)
    closer_than = _on_a_view(KeyedVectors.closer_than)
    get_normed_vectors = _on_a_view(KeyedVectors.get_normed_vectors)
    get_mean_vector = _on_a_view(KeyedVectors.get_mean_vector)
    distances = _on_a_view(KeyedVectors.distances)

    # Changes

    def clear(self) -> None:
        """Drop every key and vector, in place."""
        self.__dict__.update(vars(Vectors(self.vector_size)), ints_are_keys=False, _buffers={})
        if np.size(getattr(self, "vectors_lockf", 1)) != 1:
            self.vectors_lockf = np.ones(1, np.float32)

    def keep_rows(self, is_kept: Mask) -> None:
        """Drop the other keys, with their vectors, attributes and locks."""
        if np.size(getattr(self, "vectors_lockf", 1)) == len(self) > 1:
            self.vectors_lockf = np.ravel(self.vectors_lockf)[is_kept]
        self.index_to_key: list[Any] = list(itertools.compress(self.index_to_key, is_kept.tolist()))
        self.key_to_index: dict[Any, int] = {key: n for n, key in enumerate(self.index_to_key)}
        self.expandos = {name: each[is_kept[: len(each)]] for name, each in self.expandos.items()}
        self.vectors, self.norms = self.vectors[is_kept], None
        self.use_subwords(self._subwords is not None)

    def sort_by_descending_frequency(self) -> None:
        """As in gensim, but the locks and the model's context vectors follow their words."""
        before = self.key_to_index
        super().sort_by_descending_frequency()
        if len(self.vectors) and len(before) == len(self):
            order = np.array([before[key] for key in self.index_to_key])
            self.earlier_rows = order if self.earlier_rows is None else self.earlier_rows[order]
            if np.size(getattr(self, "vectors_lockf", 1)) == len(order):
                self.vectors_lockf = np.ravel(self.vectors_lockf)[order]
            self.norms = None

    def use_subwords(self, is_wanted: bool) -> None:
        """Start or stop guessing unseen words, and forget what was derived from older vectors."""
        self.__dict__.pop("_subwords", None)
        if is_wanted:
            self._subwords = Subwords()

    def note_int_words(self, words: Iterable[Hashable]) -> None:
        """Where words are ints, one that was too rare must not be taken for a position."""
        if any(issubclass(kind, (int, np.integer)) for kind in set(map(type, words))):
            self.ints_are_keys = True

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
        with CHANGING:
            twin, before = copy.copy(self), len(self)
            KeyedVectors.add_vectors(twin, keys, weights, extras, replace)
            twin.norms = None
            twin.note_int_words(twin.index_to_key[before:])
            self.__dict__.update(vars(twin))

    def extended(
        self, name: str, array: NDArray[Any], size: int, fill: int | None = 0
    ) -> NDArray[Any]:
        """Return `array` with `size` rows, in amortised constant time for each new one."""
        buffers = self.__dict__.setdefault("_buffers", {})
        buffer, in_use = buffers.get(name, (None, None))
        if in_use is not array or len(buffer) < size:
            buffer = np.empty((size + size // 4 + 8, *array.shape[1:]), array.dtype)
            buffer[: len(array)] = array
        buffer[len(array) : size] = fill
        buffers[name] = buffer, buffer[:size]
        return buffers[name][1]  # type: ignore[no-any-return]

    def for_export(self) -> KeyedVectors:
        return copy.copy(self)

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
        part = exports.Part(self.for_export(), prefix, sort_attr)
        rows = (total_vec or len(part.vectors)) if write_header else None
        exports.write_word2vec(fname, [part], rows, binary, fvocab, append)
