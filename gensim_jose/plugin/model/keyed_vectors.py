"""A subclass of ``KeyedVectors`` that is thread-safe and can estimate vectors for unseen words.

Code that adds, removes or copies rows holds ``CHANGE_LOCK``. A search normally takes no lock. It
works on a view that refers to the arrays as they were when the search began, and adding or removing
rows never overwrites those arrays.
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

VectorsT = TypeVar("VectorsT", bound="Vectors")

# All models share one lock, so that a fork can acquire it. A child process then never inherits a
# half-finished change.
CHANGE_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=CHANGE_LOCK.acquire,
        after_in_parent=CHANGE_LOCK.release,
        after_in_child=CHANGE_LOCK.release,
    )


def without_secrets(vectors: KeyedVectors | None) -> KeyedVectors:
    """Return the vectors with any credentials redacted from their lifecycle events.

    gensim records the URL that vectors were loaded from, which may contain a password or a token.
    The argument is not modified.
    """
    events = getattr(vectors, "lifecycle_events", None)
    if not events:
        return vectors
    duplicate = copy.copy(vectors)
    vars(duplicate)["lifecycle_events"] = [
        {name: redact(value) if isinstance(value, str) else value for name, value in event.items()}
        for event in events
    ]
    return duplicate


def _run_on_view(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap one of gensim's methods so that it runs on ``self.view()``."""

    @functools.wraps(method)
    def on_view(vectors: Vectors, *args: Any, **kwargs: Any) -> Any:
        return method(vectors.view(), *args, **kwargs)

    return on_view


class Vectors(KeyedVectors):
    """The class of ``model.wv``, and a base class of ``model.dv``.

    When an instance is saved or pickled without its model, it is stored as plain ``KeyedVectors``.
    """

    ints_are_keys = False  # if True, an int is only ever a key, and never a row number
    # Each row's position before a sort, until ``Embedding`` has reordered the contexts to match.
    earlier_rows: Indices | None = None
    _subwords: Subwords | None = None
    _is_view = False
    expandos: dict[str, NDArray[Any]]
    vectors: NDArray[Any]
    norms: NDArray[Any] | None
    vectors_lockf: NDArray[Any]

    @classmethod
    def adopt(cls: type[VectorsT], vectors: KeyedVectors) -> VectorsT:
        """Convert plain ``KeyedVectors`` to this class in place. Leave other objects alone."""
        if type(vectors) in (KeyedVectors, Vectors):
            vectors.__class__ = cls
        return cast("VectorsT", vectors)

    # Looking up

    def __len__(self) -> int:
        # A view shares its list of keys with the original, which may have grown since.
        return len(self.vectors if self._is_view else self.index_to_key)

    def row_of(self, key: Hashable) -> int:
        """Return a key's row, or -1. Unlike ``get_index``, never treat an int as a row number.

        As in Doc2Vec, an int key that equals its row may be absent from ``key_to_index``.
        """
        row: int = self.key_to_index.get(key, -1)
        if row < 0 and isinstance(key, (int, np.integer)) and 0 <= key < len(self.index_to_key):
            return int(key) if self.index_to_key[key] == key else -1
        return row

    def _may_be_position(self, number: int) -> bool:
        """Return whether an int that is not a key may be used as a row number."""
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
        """Whether unseen words get vectors from their character n-grams."""
        return self._subwords is not None

    def subword_table(self) -> Table | None:
        """Return the n-gram table, or None if subwords are disabled or there are no vectors."""
        return self._subwords.of(self) if self._subwords and len(self.vectors) else None

    def guess(self, key: object) -> Floats | None:
        """Estimate an unseen word's vector from its n-grams. Return None if not applicable."""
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
                # Otherwise another thread has moved the rows during the lookup, so retry on a view.
                if self.index_to_key is keys:
                    return vector
        return KeyedVectors.get_vector(self.view(), key, norm)

    def fill_norms(self, force: bool = False) -> None:
        vectors, norms = self.vectors, self.norms
        if force or norms is None or len(norms) != len(vectors):
            self.norms = lengths_of(vectors)

    # Copies

    def __copy__(self: VectorsT) -> VectorsT:
        """Return a copy that has its own keys and attributes, but shares the vectors."""
        duplicate = object.__new__(type(self))
        with CHANGE_LOCK:
            duplicate.__dict__.update(
                vars(self),
                index_to_key=copy.copy(self.index_to_key),
                key_to_index=dict(self.key_to_index),
                expandos={name: values.copy() for name, values in self.expandos.items()},
            )
        duplicate.__dict__.pop("_buffers", None)
        return duplicate

    def __deepcopy__(self: VectorsT, memo: dict[int, object]) -> VectorsT:
        duplicate = copy.copy(self)
        duplicate.__dict__ = copy.deepcopy(duplicate.__dict__, memo)
        return duplicate

    def plain(self) -> KeyedVectors:
        """Return a copy of gensim's own class, which shares the vectors.

        The cached norms are dropped, because gensim would not notice if they were out of date.
        """
        duplicate = copy.copy(self)
        duplicate.norms = None
        duplicate.use_subwords(False)
        duplicate.__dict__.pop("earlier_rows", None)
        duplicate.__class__ = KeyedVectors
        return without_secrets(duplicate)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return KeyedVectors, (self.vector_size,), vars(self.plain())

    def to_state(self) -> dict[str, Any]:
        """Return the data to save. ``from_state`` restores it.

        "index_to_key" is stored as just its length, and is rebuilt from "keys" and "rows_of_keys".
        Int keys that equal their rows therefore take no space.
        """
        state: dict[str, Any] = dict(vars(without_secrets(copy.copy(self))), norms=None)
        state.pop("_subwords", None)
        index = state.pop("key_to_index")
        return state | {
            "index_to_key": len(state["index_to_key"]),
            "keys": list(index),
            "rows_of_keys": np.fromiter(index.values(), np.int64, len(index)),
        }

    @classmethod
    def from_state(cls: type[VectorsT], state: Mapping[str, Any]) -> VectorsT:
        vectors, state = object.__new__(cls), dict(state)
        keys, rows = state.pop("keys"), state.pop("rows_of_keys")
        by_row = np.arange(state["index_to_key"]).astype(object)
        by_row[rows] = np.fromiter(keys, object, len(keys))
        vectors.__dict__.update(
            state,
            index_to_key=by_row.tolist(),
            key_to_index=dict(strict_zip(keys, rows.tolist())),
            # Copy the arrays, because joblib and Ray deserialise them as read-only.
            expandos={name: np.array(values) for name, values in state["expandos"].items()},
        )
        return vectors

    # Searches

    def view(self: VectorsT) -> VectorsT:
        """Return a shallow snapshot of the rows and their norms, for use without the lock."""
        if self._is_view:
            return self
        view = object.__new__(type(self))
        view.__dict__ = self.__dict__.copy()
        # Another thread is appending, so wait for it.
        if len(view.vectors) != len(view.index_to_key):
            with CHANGE_LOCK:
                view.__dict__ = self.__dict__.copy()
        if view.norms is None or len(view.norms) != len(view.vectors):
            view.norms = lengths_of(view.vectors)
            self._cache_norms(view.norms, view.vectors)
        view.__dict__["_is_view"] = True
        return view

    def _cache_norms(self, norms: NDArray[Any], measured: NDArray[Any]) -> None:
        """Cache the `norms` of the matrix `measured`, if it is still a prefix of ``self.vectors``.

        The norms are not cached if another thread holds the lock, so that a search need not wait.
        """
        if CHANGE_LOCK.acquire(blocking=False):
            try:
                buffer, _ = self.__dict__.get("_buffers", {}).get("vectors", (self, None))
                has_only_grown = self.vectors.base is buffer and measured.base is buffer
                if self.vectors is measured or has_only_grown:
                    self.norms = np.concatenate([norms, lengths_of(self.vectors[len(norms) :])])
            finally:
                CHANGE_LOCK.release()

    def lengths(self) -> NDArray[Any]:
        """Return each vector's norm, or 1 for a vector of zeros."""
        return cast("NDArray[Any]", self.view().norms)

    def init_sims(self, replace: bool = False) -> None:
        """Compute the norms without gensim's deprecation warning, unless `replace` is set."""
        # gensim's own most_similar_cosmul calls this method, and would trigger the warning.
        if replace:
            super().init_sims(replace)
        self.fill_norms()

    @staticmethod
    def cosine_similarities(vector_1: Floats, vectors_all: Floats) -> Floats:
        """Compute cosines as in gensim, but return 0 instead of NaN for a vector of zeros."""
        lengths = lengths_of(np.atleast_2d(vector_1)) * lengths_of(np.asarray(vectors_all))
        return cast("Floats", np.dot(vectors_all, vector_1) / lengths)

    def _is_index_of_documents(self, indexer: Any) -> bool:
        """Guess whether an Annoy or NMSLIB indexer contains documents instead of these words.

        gensim's indexers treat a JoSE model as a Doc2Vec, and index its documents. An indexer that
        was loaded from a file has no reference to its model, so the guess is based on its labels.
        """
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
        """Search as in gensim, but refuse an indexer that was built for the documents."""
        if indexer is not None and self._is_index_of_documents(indexer):
            raise ValueError(
                "this indexer does not contain these words. An indexer that is built from a JoSE "
                "model contains its documents. To index the words, call "
                f"{type(indexer).__name__}(model.wv, ...)."
            )
        return KeyedVectors.most_similar(
            self.view(), positive, negative, topn, clip_start, clip_end, restrict_vocab, indexer
        )

    most_similar_cosmul = _run_on_view(KeyedVectors.most_similar_cosmul)
    closer_than = _run_on_view(KeyedVectors.closer_than)
    get_normed_vectors = _run_on_view(KeyedVectors.get_normed_vectors)
    get_mean_vector = _run_on_view(KeyedVectors.get_mean_vector)
    distances = _run_on_view(KeyedVectors.distances)

    # Changes

    def clear(self) -> None:
        """Drop every key and vector, in place."""
        self.__dict__.update(vars(Vectors(self.vector_size)), ints_are_keys=False, _buffers={})
        if np.size(getattr(self, "vectors_lockf", 1)) != 1:
            self.vectors_lockf = np.ones(1, np.float32)

    def keep_rows(self, is_kept: Mask) -> None:
        """Keep only the keys that `is_kept` selects, with their vectors, attributes and locks."""
        if np.size(getattr(self, "vectors_lockf", 1)) == len(self) > 1:
            self.vectors_lockf = np.ravel(self.vectors_lockf)[is_kept]
        self.index_to_key: list[Any] = list(itertools.compress(self.index_to_key, is_kept.tolist()))
        self.key_to_index: dict[Any, int] = {key: row for row, key in enumerate(self.index_to_key)}
        self.expandos = {
            name: values[is_kept[: len(values)]] for name, values in self.expandos.items()
        }
        self.vectors, self.norms = self.vectors[is_kept], None
        self.use_subwords(self._subwords is not None)

    def sort_by_descending_frequency(self) -> None:
        """Sort as in gensim, and keep the locks and the context vectors aligned with the words."""
        old_index = self.key_to_index
        super().sort_by_descending_frequency()
        if len(self.vectors) and len(old_index) == len(self):
            order = np.array([old_index[key] for key in self.index_to_key])
            self.earlier_rows = order if self.earlier_rows is None else self.earlier_rows[order]
            if np.size(getattr(self, "vectors_lockf", 1)) == len(order):
                self.vectors_lockf = np.ravel(self.vectors_lockf)[order]
            self.norms = None

    def use_subwords(self, enabled: bool) -> None:
        """Enable or disable vectors for unseen words, and discard the cached n-gram table."""
        self.__dict__.pop("_subwords", None)
        if enabled:
            self._subwords = Subwords()

    def detect_int_words(self, words: Iterable[Hashable]) -> None:
        """Set ``ints_are_keys`` if any word is an int.

        Otherwise, an int word that was too rare for the vocabulary would be taken for a row number.
        """
        if any(issubclass(kind, (int, np.integer)) for kind in set(map(type, words))):
            self.ints_are_keys = True

    def set_vecattr(self, key: Any, attr: str, val: Any) -> None:
        # prepare_vocab sets these attributes for every word, so skip gensim's slow type check.
        if attr in ("count", "sample_int"):
            try:
                self.expandos[attr][self.key_to_index[key]] = val
                return
            except (KeyError, IndexError):  # the array does not exist yet, or is too short
                pass
        with CHANGE_LOCK:
            super().set_vecattr(key, attr, val)

    def add_vector(self, key: Any, vector: Any) -> Any:
        with CHANGE_LOCK:
            return super().add_vector(key, vector)

    def add_vectors(
        self, keys: Any, weights: Any, extras: Any = None, replace: bool = False
    ) -> None:
        """Add vectors as in gensim, without disturbing concurrent searches.

        The change is made on a copy, whose attributes then replace this object's in one step.
        """
        with CHANGE_LOCK:
            duplicate, old_size = copy.copy(self), len(self)
            KeyedVectors.add_vectors(duplicate, keys, weights, extras, replace)
            duplicate.norms = None
            duplicate.detect_int_words(duplicate.index_to_key[old_size:])
            self.__dict__.update(vars(duplicate))

    def extended(
        self, name: str, array: NDArray[Any], size: int, fill: int | None = 0
    ) -> NDArray[Any]:
        """Return `array` grown to `size` rows, with the new rows set to `fill`.

        The result is a view of a buffer with spare capacity, which is cached under `name`.
        Appending therefore takes amortised constant time for each row.
        """
        buffers = self.__dict__.setdefault("_buffers", {})
        buffer, in_use = buffers.get(name, (None, None))
        if in_use is not array or len(buffer) < size:
            buffer = np.empty((size + size // 4 + 8, *array.shape[1:]), array.dtype)
            buffer[: len(array)] = array
        buffer[len(array) : size] = fill
        buffers[name] = buffer, buffer[:size]
        return buffers[name][1]  # type: ignore[no-any-return]

    def for_export(self) -> KeyedVectors:
        """Return a copy with the rows that an export should contain."""
        return copy.copy(self)

    # Storage

    def save(self, fname_or_handle: Location | IO[bytes], *args: Any, **kwargs: Any) -> None:
        """Save as plain ``KeyedVectors``, which can be loaded without this package."""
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
        """Export as in gensim, but write each row only once and refuse keys with spaces."""
        part = exports.Part(self.for_export(), prefix, sort_attr)
        rows = (total_vec or len(part.vectors)) if write_header else None
        exports.write_word2vec(fname, [part], rows, binary, fvocab, append)
