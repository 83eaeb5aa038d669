"""Saving, loading, pickling and exporting a model. See docs/how-it-works/storage.md."""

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
from gensim_jose.plugin.model.keyed_vectors import CHANGING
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

# Never stored: derived, or belonging to this process and machine. Loading sets these values.
_TRANSIENT = {
    "transport_params": None,
    "temp_dir": None,
    "stop_training": False,
    "cum_table": None,
    "random": None,
    "hashfxn": hash,
    "load": call_on_class_only,
    "_trim_rule": None,
    "_resolved": None,
    "_remembered": None,
    "origin": None,
    "kept_corpus": None,
    "teacher_sample": None,
}


def new_model(cls: type[Model], version: int) -> Model:
    """Start unpickling a model. Users' pickles name this function: it must never move."""
    plain.check_version("this model", version, FORMAT_VERSION)
    return object.__new__(cls)


class StoredModel(BaseModel):
    """The storage methods of ``JoSE``."""

    def _to_state(self) -> dict[str, Any]:
        if isinstance(self.dv, Documents):
            self.dv.finish_if_pending()
        left_out = {*_TRANSIENT, "embedding", "dv"}
        attributes = {name: each for name, each in dict(vars(self)).items() if name not in left_out}
        if isinstance(self.raw_vocab, defaultdict):
            attributes["raw_vocab"] = dict(self.raw_vocab)
        attributes["teacher"] = teacher.to_store(self.teacher)
        documents = None
        if isinstance(self.dv, Documents):  # people set it to None, to save space
            with CHANGING:
                self.dv.catch_up()
                documents = self.dv.to_state()
        return {"attributes": attributes, "embedding": self.embedding.to_state(), "dv": documents}

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return new_model, (type(self), FORMAT_VERSION), self._to_state()

    def __copy__(self: Model) -> Model:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self), embedding=copy.copy(self.embedding))
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "wv" in state:  # a pickle of format 1 or 2
            old = migration.OldModel()
            old.__dict__.update(state)
            if migration.has_side_files(state):  # gensim's load goes on to _load_specials
                self._unmigrated = old
            else:
                self._migrate(old, None, None, None)
            return
        migration.from_format_3(state)
        self.__dict__.update(state["attributes"] | _TRANSIENT)
        self.embedding = Embedding.from_state(state["embedding"])
        self.dv = state["dv"] and Documents.from_state(state["dv"])
        if (
            state["dv"] and "is_day_first" not in state["dv"]
        ):  # up to format 3, dates were not parsed
            columns = {name: self.dv.column(name) for name in self.dv.kept_columns}
            self.dv.set_columns(np.arange(len(self.dv)), columns)
        self.random = np.random.RandomState(self.seed)
        self.wv.use_subwords(self.subwords)
        if self.raw_vocab is not None:
            self.raw_vocab = defaultdict(int, self.raw_vocab)
        # A model that its owner has damaged must still open; using it names the damage.
        with contextlib.suppress(ValueError, TypeError):
            self.make_cum_table()

    def _save_specials(self, *arguments: object) -> list[Any]:
        """Within another of gensim's objects, a model is pickled whole."""
        return []

    def _load_specials(self, fname: str, mmap: Any, *arguments: Any) -> None:
        if old := self.__dict__.pop("_unmigrated", None):
            SaveLoad._load_specials(old, fname, mmap, *arguments)  # noqa: SLF001 - gensim's hook
            self._migrate(old, fname, mmap, None)

    def _migrate(
        self, old: migration.OldModel, location: Location | None, mmap: Any, params: TransportParams
    ) -> None:
        if location is not None:
            migration.attach_side_files(old, location, mmap, params)
        state, texts = migration.migrate(vars(old))
        self.__setstate__(state)
        if texts:
            self.origin = Origin(location or "", params, texts)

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
        """Save the model as one file of plain data. An old one is replaced whole or not at all.

        Parameters
        ----------
        fname_or_handle : str, os.PathLike or binary file
            A path or a smart_open URL. A suffix such as ``.gz`` compresses.
        ignore : collection of str
            Attributes to store as None, as in Doc2Vec.
        separately, sep_limit, pickle_protocol
            Doc2Vec's, with no effect.
        transport_params : dict, optional
            Passed to smart_open.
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
        stored = (self.dv if state["dv"] else Documents(self.vector_size)).snapshot()
        with writing.following_save(self, stored, target, transport_params):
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
        """Load a saved model. That runs no code from the file.

        Parameters
        ----------
        fname : str, os.PathLike or binary file
            A path or a smart_open URL.
        mmap : {"r", "r+", "c"}, optional
            Map the vectors of an uncompressed local file instead of reading them. The file is
            never written to: "r+" is "c", and training copies what is read-only.
        trusted : bool
            Whether to unpickle objects of other classes, such as your own attributes of the
            model. **That can run any code.**
        transport_params : dict, optional
            Passed to smart_open.

        Returns
        -------
        JoSE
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
            stack.enter_context(plain.naming_damage(name, "a JoSE model"))
            is_pickle = stream.read(1) in (pickle.PROTO, pickle.GLOBAL)
            stream.seek(0)
            if is_pickle:
                old, stored_class = migration.unpickle(stream, name, cls, trusted, FORMAT_VERSION)
                model: Model = object.__new__(stored_class)
                if "embedding" in vars(old):  # from pickle.dump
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
        """Export words, documents or both, as in Doc2Vec. A key with a space is refused."""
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
        """Export the encoder as a folder that Model2Vec and sentence-transformers load.

        Their vectors are close to those of :meth:`encode`, but count a repeated word in full. A
        model of Chinese, Japanese or Thai character pairs is refused.

        Parameters
        ----------
        folder : str or os.PathLike
        transport_params : dict, optional
            Passed to smart_open.
        """
        model2vec.write(self, folder, transport_params)


def write_model(
    model: StoredModel,
    target: Location,
    params: TransportParams,
    state: dict[str, Any] | None = None,
) -> None:
    """Write the model's own file, and leave its texts alone."""
    path = local_path(target)
    replaced = migration.side_files_of(path) if path else []
    state = state or model._to_state()  # noqa: SLF001
    plain.write_zip(target, kinds.MODEL, FORMAT_VERSION, state, params, model.temp_dir)
    for side_file in replaced:
        with contextlib.suppress(OSError):  # Windows keeps one that is mapped
            side_file.unlink()
    logger.info("saved %s", display_name(target))
