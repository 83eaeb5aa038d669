"""Opening local paths and URLs. A read is whole or fails, and so is a write."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import sys
import tempfile
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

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


@contextlib.contextmanager
def naming_failures(
    location: Location, params: TransportParams = None, action: str = "read"
) -> Iterator[None]:
    """Turn whatever a transport or a decompressor raises into an error that names the file.

    Neither that error, nor its causes, nor the transport's log shows a password or a signature.
    """
    name, is_local = display_name(location), bool(local_path(location))
    secrets = Secrets("" if is_local else os.fspath(location), params)
    try:
        with contextlib.nullcontext() if is_local else secrets.kept_from_logs():
            yield
    except IsADirectoryError:
        raise IsADirectoryError(errno.EISDIR, "is a folder; name the files in it", name) from None
    except Exception as error:
        if isinstance(error, MemoryError) or (is_local and getattr(error, "filename", None)):
            raise
        problem = f"cannot {action} {name} ({type(error).__name__}: {secrets.hide(str(error))})."
        explained: Exception = transports.error_type(error)(
            f"{problem} Check the name and the credentials, and that the file is complete."
        )
        if isinstance(error, ImportError):
            explained = ImportError(f"{problem} Try: pip install 'smart_open[s3,http,zst]'")
        try:
            raise explained from (None if secrets.are_in(error) else error)
        finally:
            explained.__context__ = None  # "from None" only hides it from a printed traceback


def _compressing(stream: IO[bytes], mode: str, suffix: str) -> Any:
    from smart_open.compression import compression_wrapper

    return compression_wrapper(Unseekable(stream), mode, suffix)


@contextlib.contextmanager
def reading(location: Location, params: TransportParams = None) -> Iterator[IO[bytes]]:
    """Open a file, decompressing by its suffix. Any error in the block names the file."""
    compression = compression_of(location)
    with naming_failures(location, params), contextlib.ExitStack() as stack:
        if isinstance(location, StandardInput):
            stream: IO[bytes] = sys.stdin.buffer
        elif path := local_path(location):
            stream = stack.enter_context(windows.open_file(path))
        else:
            stream = stack.enter_context(transports.downloading(location, params))
        if compression in archives.DECOMPRESSORS:
            stream = io.BufferedReader(archives.AllStreams(stream, compression))
        elif compression:
            stream = _compressing(stream, "rb", compression)
        yield stream


class Span(NamedTuple):
    """Some of a file's bytes."""

    start: int = 0
    stop: int | None = None


WHOLE = Span()


def read_chunks(
    location: Location, size: int, params: TransportParams = None, span: Span = WHOLE
) -> Generator[bytes, None, None]:
    left = sys.maxsize if span.stop is None else span.stop - span.start
    with reading(location, params) as stream:
        if span.start:
            stream.seek(span.start)
        while chunk := stream.read(min(size, left)):
            left -= len(chunk)
            yield chunk


def check_present(locations: Iterable[Location]) -> None:
    """A missing last file should not cost the reading of the others."""
    for location in locations:
        if not isinstance(location, StandardInput) and (path := local_path(location)):
            path.stat()


def read_if_present(location: Location, params: TransportParams) -> bytes | None:
    try:
        return b"".join(read_chunks(location, 1 << 20, params))
    except OSError as error:
        if isinstance(error, FileNotFoundError) or transports.is_absent_on_hdfs(location):
            return None
        raise


def scratch_file(memory_bytes: int, folder: Location | None) -> IO[bytes]:
    """Open a buffer that moves, past a size or at once if that is 0, to a file with no name."""
    if folder and windows.APPLIES:  # there, tempfile retries a refusal two billion times
        check_writable(Path(folder, "scratch"))
    if not memory_bytes:
        return tempfile.TemporaryFile(dir=folder)
    return tempfile.SpooledTemporaryFile(memory_bytes, dir=os.fspath(folder) if folder else None)


def discard(scratch: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # on a full disk, closing fails again as it flushes
        scratch.close()


@contextlib.contextmanager
def seekable(
    location: Location, params: TransportParams = None, temp_dir: Location | None = None
) -> Iterator[IO[bytes]]:
    """Open a file that is read out of order. All but a plain local one is first copied."""
    path = None if isinstance(location, StandardInput) else local_path(location)
    if path and path.is_file() and not compression_of(location):
        with windows.open_file(path) as stream:
            yield stream
        return
    with scratch_file(0, temp_dir) as copy:
        with atomic.naming_full_disk(os.fspath(temp_dir or tempfile.gettempdir())):
            copy.writelines(read_chunks(location, 1 << 20, params))
            copy.seek(0)
        yield copy


def is_replaceable(path: Path) -> bool:
    """A pipe or a device can only be written into."""
    return path.is_file() or not path.exists()


def check_writable(location: Location, params: TransportParams = None) -> None:
    """Refuse, before long work, a target that could not be written. Nothing is changed."""
    path = local_path(location)
    if path is None:
        with naming_failures(location, params, "write"):
            transports.check_target(location, params)
    elif path.is_dir():
        raise ValueError(f"{path} is a folder; name a file to write")
    elif is_replaceable(path):
        with atomic.replacing(path):
            pass


class Unseekable:
    """A view of a stream that a compressor or a zip archive can neither close nor seek in."""

    name = ""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        if name not in ("read", "write", "flush"):
            raise AttributeError(name)
        return getattr(self._stream, name)

    def close(self) -> None:
        pass


@contextlib.contextmanager
def _uploading(
    url: Location, mode: str, params: TransportParams, temp_dir: Location | None
) -> Iterator[IO[bytes]]:
    with scratch_file(_UPLOAD_MEMORY_BYTES, temp_dir) as scratch:
        with atomic.naming_full_disk(os.fspath(temp_dir or tempfile.gettempdir())):
            yield scratch
            scratch.seek(0)
        with naming_failures(url, params, "write"):
            transports.upload(scratch, url, mode, params)


@contextlib.contextmanager
def writing(
    location: Location,
    params: TransportParams = None,
    temp_dir: Location | None = None,
    append: bool = False,
) -> Iterator[IO[bytes]]:
    """Open a file for writing, compressing by its suffix. The old one stays until the end."""
    path, mode = local_path(location), "ab" if append else "wb"
    with contextlib.ExitStack() as stack:
        if path is None:
            stream = stack.enter_context(_uploading(location, mode, params, temp_dir))
        else:
            windows.check_name(path)
            if is_replaceable(path) and not append:
                path = stack.enter_context(atomic.replacing(path))
            stream = stack.enter_context(windows.open_file(path, mode))
        if compression := compression_of(location):
            stream = stack.enter_context(_compressing(stream, "wb", compression))
        yield stream
