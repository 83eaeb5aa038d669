"""Saving and loading: gensim's pickle with side files for large arrays, made atomic.

Side files are named ``MODEL.TOKEN-ARRAY.npy``, with a fresh token for each save. They are
complete before the pickle that names them replaces the old one, and the old side files go
last. Whenever the process dies, the pickle on disk names a whole set.
"""

from __future__ import annotations

import contextlib
import logging
import os
import pickle
import re
import secrets
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Literal, TypeVar

import numpy as np
from gensim.models import KeyedVectors

from gensim_jose.storage import files
from gensim_jose.storage.files import Location, TransportParams

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1

Stored = TypeVar("Stored")
MapMode = Literal["r", "r+", "c"] | None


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


def _twin(instance: Stored) -> Stored:
    twin = object.__new__(type(instance))
    vars(twin).update(vars(instance))
    return twin


def _set_aside(
    stored: object, separately: Collection[str] | None, sep_limit: int
) -> dict[str, np.ndarray]:
    """Take the large arrays out of a model's twin, and return them by dotted name."""
    owners = {"": stored}
    for name, value in list(vars(stored).items()):
        if isinstance(value, KeyedVectors):
            vars(stored)[name] = _twin(value)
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


@contextlib.contextmanager
def _lock(folder: Path, shared: bool = False) -> Iterator[None]:
    """Keep a save from clearing away side files that another save, or a load, is using."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):  # some network file systems have no locks
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield


def _save_with_side_files(
    stored: object, arrays: dict[str, np.ndarray], path: Path, protocol: int
) -> None:
    token = secrets.token_hex(4)
    suffixes = {name: f".{token}-{name}.npy" for name in arrays}
    vars(stored)["_side_files"] = suffixes
    ours = re.compile(re.escape(path.name) + r"\.[0-9a-f]{8}(-[\w.]+\.npy|\.partial)")
    with _lock(path.parent):
        written = None
        try:
            with files.replacing(path) as stream:
                for name, array in arrays.items():
                    with open(f"{path}{suffixes[name]}", "xb") as side:
                        if path.exists():
                            os.chmod(side.name, path.stat().st_mode)
                        np.lib.format.write_array(side, array, allow_pickle=False)
                        side.flush()
                        os.fsync(side.fileno())
                files.sync_folder(path.parent)
                pickle.dump(stored, stream, protocol)
                written = os.fstat(stream.fileno())
        finally:
            # Ask the disk which pickle is in place: Ctrl-C can strike just after the rename.
            replaced = written and path.exists() and os.path.samestat(written, path.stat())
            with contextlib.suppress(OSError):
                for file in list(path.parent.iterdir()):
                    is_new = file.name.startswith(f"{path.name}.{token}-")
                    if ours.fullmatch(file.name) and is_new != bool(replaced):
                        file.unlink()


def save(
    model: object,
    target: Location | IO[bytes],
    separately: Collection[str] | None,
    sep_limit: int,
    ignore: Collection[str],
    protocol: int,
    transport_params: TransportParams,
) -> None:
    """Store a model. The live one is not touched, whatever fails."""
    if 0 <= protocol < 2:
        raise ValueError(f"pickle_protocol must be 2 or higher, not {protocol}")
    stored = _twin(model)
    vars(stored).update(dict.fromkeys(vars(stored).keys() & set(ignore)))
    if not isinstance(target, str | os.PathLike):
        pickle.dump(stored, target, protocol)
        return
    path = files.local_path(target)
    if path is None or files.is_compressed(target) or (path.exists() and not path.is_file()):
        # One object: that is what an object store replaces atomically.
        with files.writing(target, transport_params) as stream:
            pickle.dump(stored, stream, protocol)
    else:
        arrays = _set_aside(stored, separately, sep_limit)
        _save_with_side_files(stored, arrays, path.resolve(), protocol)
    logger.info("saved %s", files.display_name(target))


def _read_side_file(location: str, mmap: MapMode, transport_params: TransportParams) -> np.ndarray:
    name = files.display_name(location)
    try:
        if path := files.local_path(location):
            return np.load(path, mmap_mode=mmap)  # type: ignore[no-any-return]
        with files.naming_failures(location), files.reading(location, transport_params) as stream:
            return np.lib.format.read_array(stream)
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
    path = files.local_path(location)
    for name, suffix in vars(model).pop("_side_files", {}).items():
        owner, _, attribute = name.rpartition(".")
        # Saving follows a symbolic link. A download cache links each file by itself instead.
        base = path.resolve() if path and not Path(f"{path}{suffix}").exists() else location
        array = _read_side_file(os.fspath(base) + suffix, mmap, transport_params)
        setattr(getattr(model, owner) if owner else model, attribute, array)


def _unpickle(location: Location, transport_params: TransportParams) -> object:
    name = files.display_name(location)
    with contextlib.ExitStack() as stack:
        with files.naming_failures(location):
            stream = stack.enter_context(files.reading(location, transport_params))
        try:
            if stream.read(1) != pickle.PROTO:
                raise pickle.UnpicklingError("it does not start as a pickle does")
            stream.read(1)
            model = pickle.load(stream)
            stream.read(1)  # an archive's checksum comes last
        except NewerFormatError as error:
            raise ValueError(f"cannot load {name}: {error}") from None
        except (ImportError, MemoryError):
            raise
        except Exception as error:
            raise ValueError(
                f"{name} is truncated, damaged or not a JoSE model "
                f"({type(error).__name__}: {error}); check the path, or copy the file again"
            ) from error
    return model


def load(
    kind: type[Stored], location: Location, mmap: MapMode, transport_params: TransportParams
) -> Stored:
    """Read a stored model of the given kind."""
    if mmap not in (None, "r", "r+", "c"):
        raise ValueError(f"mmap must be None, 'r', 'r+' or 'c', not {mmap!r}")
    path = files.local_path(location)
    with _lock(path.resolve().parent, shared=True) if path else contextlib.nullcontext():
        model = _unpickle(location, transport_params)
        if not isinstance(model, kind):
            raise TypeError(
                f"{files.display_name(location)} holds a {type(model).__name__}, not a "
                f"{kind.__name__} model. Load it with its own class; "
                "JoSE(documents, pretrained=old.wv) can start from its word vectors."
            )
        attach_side_files(model, location, mmap, transport_params)
    return model
