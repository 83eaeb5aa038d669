"""Opens local paths and URLs for reading and writing.

A truncated transfer raises an error, and a failed write leaves the old file intact.
"""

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
def reporting_failures(
    location: Location, params: TransportParams = None, action: str = "read"
) -> Iterator[None]:
    """Convert any error from a transport or a decompressor to an error that names the file.

    Passwords and signatures are kept out of that error, its causes, and the transport's log.
    `action` is the verb for the message.
    """
    name, is_local = display_name(location), bool(local_path(location))
    secrets = Secrets("" if is_local else os.fspath(location), params)
    try:
        with contextlib.nullcontext() if is_local else secrets.filtering_logs():
            yield
    except IsADirectoryError:
        raise IsADirectoryError(errno.EISDIR, "is a folder; name the files in it", name) from None
    except Exception as error:
        if isinstance(error, MemoryError) or (is_local and getattr(error, "filename", None)):
            raise
        problem = f"cannot {action} {name} ({type(error).__name__}: {secrets.hide(str(error))})."
        explained: Exception = transports.classify_error(error)(
            f"{problem} Check the name and the credentials, and that the file is complete."
        )
        if isinstance(error, ImportError):
            explained = ImportError(f"{problem} Try: pip install 'smart_open[s3,http,zst]'")
        try:
            raise explained from (None if secrets.may_appear_in(error) else error)
        finally:
            explained.__context__ = None  # "from None" only hides it from a printed traceback


def _wrap_compression(stream: IO[bytes], mode: str, suffix: str) -> Any:
    """Wrap a stream so that it compresses or decompresses, according to `mode`."""
    from smart_open.compression import compression_wrapper

    return compression_wrapper(Unseekable(stream), mode, suffix)


@contextlib.contextmanager
def reading(location: Location, params: TransportParams = None) -> Iterator[IO[bytes]]:
    """Open a file, and decompress it according to its suffix. Errors in the block name the file."""
    compression = compression_of(location)
    with reporting_failures(location, params), contextlib.ExitStack() as stack:
        if isinstance(location, StandardInput):
            stream: IO[bytes] = sys.stdin.buffer
        elif path := local_path(location):
            stream = stack.enter_context(windows.open_file(path))
        else:
            stream = stack.enter_context(transports.downloading(location, params))
        if compression in archives.DECOMPRESSORS:
            stream = io.BufferedReader(archives.MultiStreamReader(stream, compression))
        elif compression:
            stream = _wrap_compression(stream, "rb", compression)
        yield stream


class Span(NamedTuple):
    """A range of a file's bytes. A `stop` of None means the end of the file."""

    start: int = 0
    stop: int | None = None


WHOLE = Span()


def read_chunks(
    location: Location, size: int, params: TransportParams = None, span: Span = WHOLE
) -> Generator[bytes, None, None]:
    """Yield the decompressed bytes of a file, or of a `span` of it, up to `size` at a time."""
    remaining = sys.maxsize if span.stop is None else span.stop - span.start
    with reading(location, params) as stream:
        if span.start:
            stream.seek(span.start)
        while chunk := stream.read(min(size, remaining)):
            remaining -= len(chunk)
            yield chunk


def check_present(locations: Iterable[Location]) -> None:
    """Raise if a local file is missing, before any time is spent on reading the other files."""
    for location in locations:
        if not isinstance(location, StandardInput) and (path := local_path(location)):
            path.stat()


def read_if_present(location: Location, params: TransportParams) -> bytes | None:
    """Return a file's contents, or None if it does not exist."""
    try:
        return b"".join(read_chunks(location, 1 << 20, params))
    except OSError as error:
        if isinstance(error, FileNotFoundError) or transports.is_absent_on_hdfs(location):
            return None
        raise


def scratch_file(memory_bytes: int, folder: Location | None) -> IO[bytes]:
    """Open a temporary buffer that moves to an anonymous file in `folder` past `memory_bytes`.

    If `memory_bytes` is 0, it is a file from the start.
    """
    if (
        folder and windows.IS_WINDOWS
    ):  # on Windows, tempfile retries a permission error almost forever
        check_writable(Path(folder, "scratch"))
    if not memory_bytes:
        return tempfile.TemporaryFile(dir=folder)
    return tempfile.SpooledTemporaryFile(memory_bytes, dir=os.fspath(folder) if folder else None)


def discard(scratch: IO[bytes]) -> None:
    """Close a temporary file whose contents are no longer needed, and ignore any error."""
    with contextlib.suppress(OSError):  # on a full disk, closing fails again as it flushes
        scratch.close()


@contextlib.contextmanager
def seekable(
    location: Location, params: TransportParams = None, temp_dir: Location | None = None
) -> Iterator[IO[bytes]]:
    """Open a file for random access.

    Anything but an uncompressed, regular local file is first copied to a temporary file.
    """
    path = None if isinstance(location, StandardInput) else local_path(location)
    if path and path.is_file() and not compression_of(location):
        with windows.open_file(path) as stream:
            yield stream
        return
    with scratch_file(0, temp_dir) as copy:
        with atomic.reporting_full_disk(os.fspath(temp_dir or tempfile.gettempdir())):
            copy.writelines(read_chunks(location, 1 << 20, params))
            copy.seek(0)
        yield copy


def is_replaceable(path: Path) -> bool:
    """Return whether `path` is a regular file or absent. A pipe or device cannot be replaced."""
    return path.is_file() or not path.exists()


def check_writable(location: Location, params: TransportParams = None) -> None:
    """Raise if `location` cannot be written, so that this is known before any long work.

    The target is not changed.
    """
    path = local_path(location)
    if path is None:
        with reporting_failures(location, params, "write"):
            transports.check_target(location, params)
    elif path.is_dir():
        raise ValueError(f"{path} is a folder; name a file to write")
    elif is_replaceable(path):
        with atomic.replacing(path):
            pass


class Unseekable:
    """A wrapper that keeps a compressor or a zip archive from closing or seeking in a stream."""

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
    """Yield a temporary buffer, and upload its contents if the block succeeds."""
    with scratch_file(_UPLOAD_MEMORY_BYTES, temp_dir) as scratch:
        with atomic.reporting_full_disk(os.fspath(temp_dir or tempfile.gettempdir())):
            yield scratch
            scratch.seek(0)
        with reporting_failures(url, params, "write"):
            transports.upload(scratch, url, mode, params)


@contextlib.contextmanager
def writing(
    location: Location,
    params: TransportParams = None,
    temp_dir: Location | None = None,
    append: bool = False,
) -> Iterator[IO[bytes]]:
    """Open a file for writing, and compress it according to its suffix.

    The old file is replaced only if the block succeeds. A local pipe or device, and a local file
    that is appended to, are written directly.
    """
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
            stream = stack.enter_context(_wrap_compression(stream, "wb", compression))
        yield stream
