"""Saving, loading, pickling and exporting a model.

Both saving and pickling go through the model's "state": a dict of plain data that ``_to_state``
builds and ``__setstate__`` restores. docs/how-it-works/storage.md describes the file format.
"""

from __future__ import annotations

import contextlib
import copy
import io
import logging
import os
import pickle
from collections import defaultdict
from collections.abc import Collection
from typing import IO, Any, Literal, TypeVar

import numpy as np
from gensim.utils import PICKLE_PROTOCOL, SaveLoad, call_on_class_only

from gensim_jose.plugin import migration
from gensim_jose.plugin.model import model2vec, teacher
from gensim_jose.plugin.model.base import BaseModel, Origin
from gensim_jose.plugin.model.documents import Documents
from gensim_jose.plugin.model.embedding import Embedding
from gensim_jose.plugin.model.keyed_vectors import CHANGE_LOCK
from gensim_jose.plugin.texts import writing
from gensim_jose.storage import exports, files, kinds, plain
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    compression_of,
    display_name,
    local_path,
)

logger = logging.getLogger(__name__)

FORMAT_VERSION = kinds.MODEL_VERSION

Model = TypeVar("Model", bound="StoredModel")

# These attributes are never stored, because they are derived or are specific to one process or
# machine. Loading resets them to these values.
_TRANSIENT_ATTRIBUTES = {
    "transport_params": None,
    "temp_dir": None,
    "stop_training": False,
    "cum_table": None,
    "random": None,
    "hashfxn": hash,
    "load": call_on_class_only,
    "_trim_rule": None,
    "_resolved": None,
    "_cached_corpus": None,
    "origin": None,
    "kept_corpus": None,
    "teacher_sample": None,
    "used_teacher_array": None,
}


def new_model(cls: type[Model], version: int) -> Model:
    """Create the empty model that unpickling fills in.

    Users' pickles refer to this function by its import path, so that path must keep working.
    """
    plain.check_version("this model", version, FORMAT_VERSION)
    return object.__new__(cls)


class StoredModel(BaseModel):
    """The base class that gives ``JoSE`` its methods for saving, loading and exporting."""

    def _to_state(self) -> dict[str, Any]:
        """Return everything that is stored of the model."""
        if isinstance(self.dv, Documents):
            self.dv.pool_if_pending()
        excluded = {*_TRANSIENT_ATTRIBUTES, "embedding", "dv"}
        attributes = {
            name: value for name, value in dict(vars(self)).items() if name not in excluded
        }
        if isinstance(self.raw_vocab, defaultdict):
            attributes["raw_vocab"] = dict(self.raw_vocab)
        attributes["teacher"] = teacher.to_store(self.teacher)
        dv_state = None
        if isinstance(self.dv, Documents):  # users may set dv to None to save memory
            with CHANGE_LOCK:
                self.dv.sync_metadata()
                dv_state = self.dv.to_state()
        return {"attributes": attributes, "embedding": self.embedding.to_state(), "dv": dv_state}

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return new_model, (type(self), FORMAT_VERSION), self._to_state()

    def __copy__(self: Model) -> Model:
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(vars(self), embedding=copy.copy(self.embedding))
        return duplicate

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "wv" in state:  # a pickle of format 1 or 2
            old = migration.OldModel()
            old.__dict__.update(state)
            if migration.has_side_files(state):  # gensim's load calls _load_specials next
                self._unmigrated = old
            else:
                self._migrate(old, None, None, None)
            return
        migration.upgrade_format_3(state)
        self.__dict__.update(state["attributes"] | _TRANSIENT_ATTRIBUTES)
        self.embedding = Embedding.from_state(state["embedding"])
        self.dv = state["dv"] and Documents.from_state(state["dv"])
        if state["dv"] and "is_day_first" not in state["dv"]:
            # Formats up to 3 stored dates unparsed. Setting the columns again parses them.
            columns = {name: self.dv.column(name) for name in self.dv.kept_columns}
            self.dv.set_columns(np.arange(len(self.dv)), columns)
        self.random = np.random.RandomState(self.seed)
        self.wv.use_subwords(self.subwords)
        if self.raw_vocab is not None:
            self.raw_vocab = defaultdict(int, self.raw_vocab)
        # A model with invalid attributes must still load, so that the user can repair it. The error
        # is raised when the model is used.
        with contextlib.suppress(ValueError, TypeError):
            self.make_cum_table()

    def _save_specials(self, *arguments: object) -> list[Any]:
        """Tell gensim to write no side files when it saves an object that contains this model."""
        return []

    def _load_specials(self, fname: str, mmap: Any, *arguments: Any) -> None:
        """Finish loading an old model with side files that is part of a gensim object."""
        if old := self.__dict__.pop("_unmigrated", None):
            SaveLoad._load_specials(old, fname, mmap, *arguments)  # noqa: SLF001 - gensim's hook
            self._migrate(old, fname, mmap, None)

    def _migrate(
        self, old: migration.OldModel, location: Location | None, mmap: Any, params: TransportParams
    ) -> None:
        """Initialise this model from a model of format 1 or 2, with side files at `location`."""
        if location is not None:
            migration.attach_side_files(old, location, mmap, params)
        state, previews = migration.migrate(vars(old))
        self.__setstate__(state)
        if previews:
            self.origin = Origin(location or "", params, previews)

    def save(
        self,
        fname_or_handle: Location | IO[bytes],
        separately: Collection[str] | None = None,
        sep_limit: int = 10 * 1024**2,
        ignore: Collection[str] = frozenset(),
        pickle_protocol: int = PICKLE_PROTOCOL,
        *,
        transport_params: TransportParams = None,
    ) -> None:
        """Save the model as a single file of plain data.

        An existing file is replaced atomically, so it stays intact if saving fails.

        Parameters
        ----------
        fname_or_handle : str, os.PathLike or binary file
            A path, a smart_open URL or an open file. A suffix such as ``.gz`` selects compression.
        ignore : collection of str
            The names of attributes to store as None, as in Doc2Vec.
        separately, sep_limit, pickle_protocol
            Accepted for compatibility with gensim, but have no effect.
        transport_params : dict, optional
            Options for smart_open.
        """
        target, state = fname_or_handle, self._to_state()
        for name in ignore:
            owner = state if name == "dv" else state["attributes"]
            if name == "syn1neg":
                state["embedding"]["contexts"] = None
            elif name in owner:
                owner[name] = None
        if not isinstance(target, (str, os.PathLike)):
            plain.write_zip(target, kinds.MODEL, FORMAT_VERSION, state, None)
            return
        saved_documents = (self.dv if state["dv"] else Documents(self.vector_size)).snapshot()
        with writing.syncing_database(self, saved_documents, target, transport_params):
            write_model(self, target, transport_params, state)

    @classmethod
    def load(
        cls: type[Model],
        fname: Location | IO[bytes],
        mmap: Literal["r", "r+", "c"] | None = None,
        *,
        trusted: bool = False,
        transport_params: TransportParams = None,
    ) -> Model:
        """Load a saved model. No code from the file is run, unless `trusted` is True.

        Parameters
        ----------
        fname : str, os.PathLike or binary file
            A path, a smart_open URL or an open file.
        mmap : {"r", "r+", "c"}, optional
            Memory-map the vectors instead of reading them. This applies only to an uncompressed
            local file. The file is never modified: "r+" is treated as "c" (copy on write), and
            training first copies any read-only array.
        trusted : bool
            Whether to unpickle objects of arbitrary classes, such as attributes that you added to
            the model. **Unpickling can run arbitrary code.**
        transport_params : dict, optional
            Options for smart_open.

        Returns
        -------
        JoSE
            The loaded model.
        """
        if mmap not in (None, "r", "r+", "c"):
            raise ValueError(f"mmap must be None, 'r', 'r+' or 'c', not {mmap!r}")
        mode = "c" if mmap == "r+" else mmap
        with contextlib.ExitStack() as stack:
            if isinstance(fname, (str, os.PathLike)):
                location, name, path = fname, display_name(fname), local_path(fname)
                try:
                    stream = stack.enter_context(files.seekable(fname, transport_params))
                except OSError as error:
                    if not isinstance(error.__cause__, EOFError):
                        raise
                    raise ValueError(f"{name} is truncated; copy the file again") from error
                mode = mode if path and path.is_file() and not compression_of(fname) else None
            else:
                location, name, stream, mode = None, "the file", io.BytesIO(fname.read()), None
            stack.enter_context(plain.reporting_damage(name, "a JoSE model"))
            is_pickle = stream.read(1) in (pickle.PROTO, pickle.GLOBAL)
            stream.seek(0)
            if is_pickle:
                old, stored_class = migration.unpickle(stream, name, cls, trusted, FORMAT_VERSION)
                model: Model = object.__new__(stored_class)
                # A model of format 3 or later, written by pickle.dump.
                if "embedding" in vars(old):
                    model.__setstate__(dict(vars(old)))
                else:
                    StoredModel._migrate(model, old, location, mode, transport_params)
            else:
                model = object.__new__(cls)
                model.__setstate__(
                    plain.read_zip(stream, name, kinds.MODEL, FORMAT_VERSION, mode, trusted)
                )
        if location is not None:
            previews = model.origin.previews if model.origin else None
            model.origin = Origin(path.resolve() if path else location, transport_params, previews)
        return model

    def save_word2vec_format(
        self,
        fname: Location,
        doctag_vec: bool = False,
        word_vec: bool = True,
        prefix: str = "*dt_",
        fvocab: Location | None = None,
        binary: bool = False,
    ) -> None:
        """Export the word vectors, the document vectors or both in word2vec format.

        A key that contains a space is refused, because it could not be read back.

        Parameters
        ----------
        fname : str or os.PathLike
            A path or a smart_open URL.
        doctag_vec : bool
            Whether to write the document vectors.
        word_vec : bool
            Whether to write the word vectors.
        prefix : str
            The text put before each document's tag, to distinguish tags from words.
        fvocab : str or os.PathLike, optional
            A second file, to which the keys and their counts are written.
        binary : bool
            Whether to use the binary format instead of the text format.
        """
        parts = []
        if word_vec:
            parts.append(exports.Part(self.wv.for_export(), "", "count"))
        if doctag_vec:
            parts.append(exports.Part(self.dv.for_export(), prefix, "doc_count"))
        if not parts:
            raise ValueError("nothing to write: set word_vec or doctag_vec")
        exports.write_word2vec(
            fname, parts, sum(len(part.vectors) for part in parts), binary, fvocab
        )

    def save_model2vec_format(
        self, folder: Location, *, transport_params: TransportParams = None
    ) -> None:
        """Export the encoder as a folder that Model2Vec and sentence-transformers can load.

        The exported model's vectors are close to those of :meth:`encode`, but not equal: it weights
        a repeated word by its count, and not by the square root of its count. A model that splits
        Chinese, Japanese or Thai into pairs of characters cannot be exported.

        Parameters
        ----------
        folder : str or os.PathLike
            A path or a smart_open URL. A local folder is created if it does not exist.
        transport_params : dict, optional
            Options for smart_open.
        """
        model2vec.write(self, folder, transport_params)


def write_model(
    model: StoredModel,
    target: Location,
    params: TransportParams,
    state: dict[str, Any] | None = None,
) -> None:
    """Write the model's file without touching its database of texts.

    If this replaces a model of format 1 or 2, the old side files are deleted. `state` is the result
    of ``_to_state``, if the caller has already computed it.
    """
    path = local_path(target)
    old_side_files = migration.side_files_of(path) if path else []
    state = state or model._to_state()  # noqa: SLF001
    plain.write_zip(target, kinds.MODEL, FORMAT_VERSION, state, params, model.temp_dir)
    for side_file in old_side_files:
        with contextlib.suppress(OSError):  # Windows cannot delete a memory-mapped file
            side_file.unlink()
    logger.info("saved %s", display_name(target))
