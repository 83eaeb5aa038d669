"""Saving and loading: gensim's pickle with side files for large arrays, made atomic.

Side files are named ``MODEL.TOKEN-ARRAY.npy``, with a fresh token for each save. They are
complete before the pickle that names them replaces the old one, and the old side files go
last. Whenever the process dies, the pickle on disk names a whole set.
"""

from __future__ import annotations

import copy
import logging
import math
import os
import pickle
from collections.abc import Collection
from pathlib import Path
from typing import IO, Literal, NoReturn, TypeVar

import numpy as np
from gensim.models import KeyedVectors

from gensim_jose.model.keyed_vectors import Vectors
from gensim_jose.storage import atomic, files, side_files
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    compression_of,
    display_name,
    extended,
    local_path,
)

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2

Stored = TypeVar("Stored")
MapMode = Literal["r", "r+", "c", None]


class NewerFormatError(ValueError):
    """A later release wrote this model."""


def new_model(cls: type[Stored], version: int) -> Stored:
    """Start unpickling a model. Stored models name this function: it must never move."""
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"this model has format version {version}, newer than this release reads "
            f"({FORMAT_VERSION}); upgrade gensim-jose"
        )
    return object.__new__(cls)


def _set_aside(
    stored: object, separately: Collection[str] | None, sep_limit: int
) -> dict[str, np.ndarray]:
    """Take the large arrays out of a model's twin, and return them by dotted name."""
    owners = {"": stored}
    for name, value in list(vars(stored).items()):
        if isinstance(value, KeyedVectors):
            vars(stored)[name] = value.plain() if isinstance(value, Vectors) else copy.copy(value)
            owners[f"{name}."] = vars(stored)[name]
    arrays = {}
    for prefix, owner in owners.items():
        for name, value in list(vars(owner).items()):
            if not isinstance(value, np.ndarray) or value.dtype.hasobject or name == "cum_table":
                continue
            if separately is not None and owner is stored:
                goes_aside = name in separately
            else:
                goes_aside = value.size >= sep_limit
            if goes_aside:
                arrays[prefix + name] = value
                vars(owner)[name] = None
    return arrays


def _save_with_side_files(
    stored: object, arrays: dict[str, np.ndarray], path: Path, protocol: int
) -> None:
    endings = {}
    with atomic.replacing(path) as replacement:
        for name, array in arrays.items():
            with replacement.side_file(name) as (endings[name], stream):
                files.write_array(stream, array)
        vars(stored)[side_files.ATTRIBUTE] = endings
        pickle.dump(stored, replacement.stream, protocol)


def save(
    model: object,
    target: Location | IO[bytes],
    separately: Collection[str] | None,
    sep_limit: int,
    ignore: Collection[str],
    protocol: int,
    transport_params: TransportParams,
    temp_dir: Location | None,
) -> None:
    """Store a model. The live one is not touched, whatever fails."""
    if 0 <= protocol < 2:
        raise ValueError(f"pickle_protocol must be 2 or higher, not {protocol}")
    stored = object.__new__(type(model))
    vars(stored).update(vars(model))
    vars(stored).pop(side_files.ATTRIBUTE, None)  # it must come last
    for name in vars(stored).keys() & set(ignore):
        vars(stored)[name] = None
    if not isinstance(target, (str, os.PathLike)):
        pickle.dump(stored, target, protocol)
        return
    path = local_path(target)
    if path and files.is_replaceable(path) and not compression_of(target):
        arrays = _set_aside(stored, separately, sep_limit)
        _save_with_side_files(stored, arrays, path, protocol)
    else:
        # One object: that is what an object store replaces atomically.
        with files.writing(target, transport_params, temp_dir) as stream:
            pickle.dump(stored, stream, protocol)
    logger.info("saved %s", display_name(target))


def _refuse_short_array(path: Path) -> None:
    """Asked to map more than is there, NumPy may add zeros, and Windows blames the memory."""
    with open(path, "rb") as stream:
        if np.lib.format.read_magic(stream) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
            if stream.tell() + math.prod(shape) * dtype.itemsize > stream.seek(0, os.SEEK_END):
                raise ValueError("it is shorter than its header says")


def _read_side_file(location: str, mmap: MapMode, transport_params: TransportParams) -> np.ndarray:
    name = display_name(location)
    try:
        if path := local_path(location):
            _refuse_short_array(path)
            return np.load(path, mmap_mode=mmap)  # type: ignore[no-any-return]
        with files.reading(location, transport_params) as stream:
            return files.read_array(stream)
    except FileNotFoundError:
        raise FileNotFoundError(
            f"the model's side file {name} is missing. Copy and rename a model together "
            "with all the files whose names start with its own."
        ) from None
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"the model's side file {name} is truncated or damaged ({error}); copy it again"
        ) from error


def attach_side_files(
    model: object, location: Location, mmap: MapMode, transport_params: TransportParams = None
) -> None:
    path = local_path(location)
    for name, ending in vars(model).pop(side_files.ATTRIBUTE, {}).items():
        owner, _, attribute = name.rpartition(".")
        # Saving follows a symbolic link. A download cache links each file by itself instead.
        base = path.resolve() if path and not Path(f"{path}{ending}").exists() else location
        array = _read_side_file(extended(base, ending), mmap, transport_params)
        setattr(getattr(model, owner) if owner else model, attribute, array)


class _Missing:
    """Stands in for a function or a class that a pickle names, and this process lacks."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *arguments: object) -> NoReturn:
        raise ImportError(self.name)


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.missing: list[_Missing] = []

    def find_class(self, module: str, name: str) -> object:
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError):
            self.missing.append(_Missing(f"{module}.{name}"))
            return self.missing[-1]

    def load_model(self) -> object:
        try:
            model = self.load()
        except Exception:
            if not self.missing:
                raise
        else:
            # Format 1 stored `hashfxn`, which has no effect and is often a script's own function.
            if (unused := getattr(model, "hashfxn", None)) in self.missing:
                self.missing.remove(unused)
                vars(model)["hashfxn"] = hash
        if self.missing:
            raise ImportError(f"it needs {self.missing[0].name}; define or install that first")
        return model


def _unpickle(location: Location, transport_params: TransportParams) -> object:
    name = display_name(location)
    with files.reading(location, transport_params) as stream:
        try:
            if stream.read(1) != pickle.PROTO:
                raise pickle.UnpicklingError("it does not start as a pickle does")
            stream.read(1)
            model = _Unpickler(stream).load_model()
            stream.read(1)  # an archive's checksum comes last, and so does a server's verdict
            return model
        except MemoryError:
            raise
        except NewerFormatError as error:
            problem: Exception = ValueError(f"cannot load {name}: {error}")
        except ImportError as error:
            problem = ImportError(f"cannot load {name}: {error}")
        except Exception as error:
            problem = ValueError(
                f"{name} is truncated, damaged or not a JoSE model "
                f"({files.cause_of(error, location, transport_params)}); "
                "check the path, or copy the file again"
            )
    raise problem  # out here, where it is not taken for a failure to read


def _identity(path: Path | None) -> object:
    """Return what changes when a local model is replaced."""
    if not path or not path.is_file():
        return None
    return path.stat().st_mtime_ns, side_files.named_by(path)


def load(
    kind: type[Stored], location: Location, mmap: MapMode, transport_params: TransportParams
) -> Stored:
    """Read a stored model of the given kind."""
    if mmap not in (None, "r", "r+", "c"):
        raise ValueError(f"mmap must be None, 'r', 'r+' or 'c', not {mmap!r}")
    path = local_path(location)
    while True:
        before = _identity(path)
        model = _unpickle(location, transport_params)
        if not isinstance(model, kind):
            raise TypeError(
                f"{display_name(location)} holds a {type(model).__name__}, not a "
                f"{kind.__name__} model. Load it with its own class; "
                "JoSE(documents, pretrained=old.wv) can start from its word vectors."
            )
        try:
            attach_side_files(model, location, mmap, transport_params)
            return model
        except (FileNotFoundError, PermissionError):
            # A save may have replaced the model meanwhile, and be clearing these away.
            if _identity(path) == before:
                raise
