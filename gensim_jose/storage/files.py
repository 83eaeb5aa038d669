"""Opening local paths and URLs: whole reads, and writes that appear whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import shutil
import sys
import tempfile
import types
import uuid
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from smart_open.compression import compression_wrapper

from gensim_jose.core.secrets import Secrets
from gensim_jose.storage import archives, atomic, transports, windows
from gensim_jose.storage.locations import (
    Location,
    StandardInput,
    TransportParams,
    compression_of,
    display_name,
    local_path,
)

_UPLOAD_MEMORY_BYTES = 16 << 20


def _secrets_of(location: Location, params: TransportParams) -> Secrets:
    return Secrets("" if local_path(location) else os.fspath(location), params)


def cause_of(error: Exception, location: Location, params: TransportParams) -> str:
    return f"{type(error).__name__}: {_secrets_of(location, params).hide(str(error))}"


def _explained(error: Exception, action: str, name: str, cause: str) -> Exception:
    if isinstance(error, IsADirectoryError):
        remedy = "expected a file but found a folder; name the files in it"
        return IsADirectoryError(errno.EISDIR, remedy, name)
    if isinstance(error, ImportError):
        return ImportError(
            f"cannot {action} {name}: {cause}. smart_open needs an extra for it, "
            "such as: pip install 'smart_open[s3,http,zst]'"
        )
    kind = transports.kind_of(error)
    if kind is not OSError or action == "write":
        remedy = "Check the name and the credentials."
    else:
        remedy = "Check that it is reachable and complete."
    return kind(f"cannot {action} {name} ({cause}). {remedy}")


@contextlib.contextmanager
def naming_failures(
    location: Location, params: TransportParams = None, action: str = "read"
) -> Iterator[None]:
    """Turn whatever a transport or a decompressor raises into an error that names the file.

    Neither that error, nor any behind it, nor the transport's log shows a secret.
    """
    is_local = local_path(location) is not None
    secrets = _secrets_of(location, params)
    try:
        with contextlib.nullcontext() if is_local else secrets.kept_from_logs():
            yield
    except MemoryError:
        raise
    except Exception as error:
        if is_local and isinstance(error, (FileNotFoundError, PermissionError)) and error.filename:
            raise
        cause = cause_of(error, location, params)
        explained = _explained(error, action, display_name(location), cause)
        if not secrets.are_in(error):
            raise explained from error
        try:
            raise explained from None
        finally:
            explained.__context__ = None  # "from None" only hides it from a printed traceback


@contextlib.contextmanager
def _stored_bytes(location: Location, params: TransportParams) -> Iterator[IO[bytes]]:
    if isinstance(location, StandardInput):
        if sys.stdin is None:
            raise OSError("it is closed")
        yield sys.stdin.buffer
    elif path := local_path(location):
        with windows.open_to_read(path) as stream:
            yield stream
    else:
        with transports.open_stored(location, "rb", params) as stored:
            yield io.BufferedReader(transports.Download(location, stored))


@contextlib.contextmanager
def reading(location: Location, params: TransportParams = None) -> Iterator[IO[bytes]]:
    """Open a file, decompressing by its suffix. Any error within becomes one that names it."""
    compression = compression_of(location)
    with naming_failures(location, params), _stored_bytes(location, params) as stored:
        if compression in archives.DECOMPRESSORS:
            yield io.BufferedReader(archives.AllStreams(stored, compression))
        else:
            yield compression_wrapper(stored, "rb", compression or "disable")


def read_chunks(
    location: Location, size: int, params: TransportParams = None
) -> Generator[bytes, None, None]:
    """Yield all of a file, decompressed, in chunks of `size` bytes."""
    with reading(location, params) as stream:
        while chunk := stream.read(size):
            yield chunk


@contextlib.contextmanager
def seekable(
    location: Location, params: TransportParams, temp_dir: Location | None
) -> Iterator[IO[bytes]]:
    """Open a file that is read out of order. All but a plain local one is first copied."""
    path = None if isinstance(location, StandardInput) else local_path(location)
    if path and path.is_file() and not compression_of(location):
        with windows.open_to_read(path) as stream:
            yield stream
        return
    with tempfile.TemporaryFile(dir=_for_tempfile(temp_dir)) as copy:
        with atomic.naming_full_disk(os.fspath(temp_dir or tempfile.gettempdir())):
            for chunk in read_chunks(location, 1 << 20, params):
                copy.write(chunk)
            copy.seek(0)
        yield copy


def read_if_present(location: Location, params: TransportParams) -> bytes | None:
    try:
        with reading(location, params) as stream:
            return stream.read()
    except OSError as error:
        if isinstance(error, FileNotFoundError) or transports.hdfs_lacks(location):
            return None
        raise


def is_replaceable(path: Path) -> bool:
    """A pipe or a device can only be written into."""
    return path.is_file() or not path.exists()


def try_folder(folder: Location) -> None:
    """Raise the ``OSError`` that making a file in the folder meets.

    On Windows, ``tempfile`` takes a refusal for a name that is in use, and tries two billion more.
    """
    probe = Path(folder, f".gensim-jose-{uuid.uuid4().hex[:8]}.probe")
    os.close(os.open(probe, os.O_CREAT | os.O_EXCL | getattr(os, "O_TEMPORARY", 0), 0o600))
    with contextlib.suppress(OSError):  # Windows has deleted it, or is about to
        probe.unlink()


def _for_tempfile(folder: Location | None) -> str | None:
    if folder is None:
        return None
    if windows.APPLIES:
        try_folder(folder)
    return os.fspath(folder)


def check_writable(location: Location, params: TransportParams = None) -> None:
    """Refuse, before long work, a target that could not be written. Nothing is changed."""
    path = local_path(location)
    if path is None:
        with naming_failures(location, params, "write"):
            transports.try_target(location, params)
    elif path.is_dir():
        raise ValueError(f"{path} is a folder; name a file to write")
    elif is_replaceable(path):
        folder = path.resolve().parent
        if not folder.is_dir():
            raise ValueError(f"cannot write {path}: create the folder {folder} first")
        try:
            try_folder(folder)
        except OSError as error:
            raise ValueError(
                f"cannot write {path}: {error.strerror} in {folder}; choose another folder"
            ) from None
        windows.check_replaceable(path)


def _keep_copy(scratch: IO[bytes], location: Location, temp_dir: Location | None) -> str:
    folder = tempfile.mkdtemp(prefix="gensim-jose-", dir=temp_dir)
    scratch.seek(0)
    with open(Path(folder, Path(display_name(location)).name), "wb") as copy:
        shutil.copyfileobj(scratch, copy)
    return copy.name


@contextlib.contextmanager
def _uploading(
    location: Location, mode: str, params: TransportParams, temp_dir: Location | None
) -> Iterator[IO[bytes]]:
    """Do not touch a remote file until all that is to replace it has been made."""
    with scratch_file(_UPLOAD_MEMORY_BYTES, temp_dir) as scratch:
        with atomic.naming_full_disk(os.fspath(temp_dir or tempfile.gettempdir())):
            yield scratch
            scratch.seek(0)
        with naming_failures(location, params, "write"):
            stored = transports.open_stored(location, mode, params)
            try:
                transports.upload(scratch, location, stored)
            except Exception as error:
                if not transports.writes_in_place(location):
                    raise
                raise OSError(
                    f"{type(error).__name__}: {error}; it may be cut short, and a whole copy is "
                    f"at {_keep_copy(scratch, location, temp_dir)}"
                ) from error


@contextlib.contextmanager
def _new_bytes(
    location: Location, mode: str, params: TransportParams, temp_dir: Location | None
) -> Iterator[IO[bytes]]:
    path = local_path(location)
    if path is None:
        with _uploading(location, mode, params, temp_dir) as stream:
            yield stream
    elif mode == "wb" and is_replaceable(path):
        with atomic.replacing(path) as stream:
            yield stream
    else:
        windows.check_name(path)
        windows.refuse_folder(path)
        with atomic.naming_full_disk(path), open(path, mode) as stream:
            yield stream


class KeepOpen:
    """Lets a compressor close its own stream without committing the file beneath."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.write, self.flush = stream.write, stream.flush
        self.name = ""

    def close(self) -> None:
        pass


@contextlib.contextmanager
def writing(
    location: Location,
    params: TransportParams = None,
    temp_dir: Location | None = None,
    append: bool = False,
) -> Iterator[IO[bytes]]:
    """Open a file for writing, compressing by its suffix. docs/storage.md has the guarantees."""
    with _new_bytes(location, "ab" if append else "wb", params, temp_dir) as stored:
        if compression := compression_of(location):
            beneath: Any = KeepOpen(stored)
            with compression_wrapper(beneath, "wb", compression) as stream:
                yield stream
        else:
            yield stored


def write_array(stream: IO[bytes], array: NDArray[Any]) -> None:
    """Write the .npy format. ``np.save`` would write past a compressor, to the file beneath."""
    array = np.require(array, requirements="C")
    np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(array))
    stream.write(array.reshape(-1).view(np.uint8).data)


def read_array(stream: IO[bytes]) -> NDArray[Any]:
    """Read the .npy format. NumPy would ask a buffered stream for the file beneath it."""
    only_read: Any = types.SimpleNamespace(read=stream.read)
    return np.lib.format.read_array(only_read)


def scratch_file(memory_bytes: int, folder: Location | None) -> IO[bytes]:
    """Open a buffer that moves, past a size, to a file with no name to leave behind."""
    return tempfile.SpooledTemporaryFile(memory_bytes, dir=_for_tempfile(folder))
