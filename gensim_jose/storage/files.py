"""Opening local paths and URLs: whole reads, and writes that appear whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import smart_open
from numpy.typing import NDArray
from smart_open.compression import compression_wrapper, get_supported_extensions

from gensim_jose.storage import archives

Location = str | os.PathLike[str]
TransportParams = Mapping[str, Any] | None


def local_path(location: Location) -> Path | None:
    """Return the path of a local file, or None for a remote one."""
    text = os.fspath(location)
    if text.startswith("file://"):
        return Path(smart_open.parse_uri(text).uri_path)
    return None if re.match(r"[A-Za-z][\w+.-]+://", text) else Path(text).expanduser()


def display_name(location: Location) -> str:
    """Name a location without the password or signature that a URL may hold."""
    text = os.fspath(location)
    if local_path(text) is not None:
        return text
    return re.sub(r"://[^/]*:[^/]*@", "://", text).partition("?")[0]


def suffix_of(location: Location) -> str:
    return Path(display_name(location)).suffix.lower()


def is_compressed(location: Location) -> bool:
    return suffix_of(location) in get_supported_extensions()


def format_suffix(location: Location) -> str:
    """Return the suffix beneath any compression: ``.csv`` for ``posts.csv.gz``."""
    name = Path(display_name(location))
    return suffix_of(name.with_suffix("") if is_compressed(location) else name)


def _open_stored_bytes(location: Location, mode: str, transport_params: TransportParams) -> Any:
    path = local_path(location)
    if path is not None:
        return open(path, mode)
    params = dict(transport_params or {})
    return smart_open.open(location, mode, compression="disable", transport_params=params)


@contextlib.contextmanager
def naming_failures(location: Location) -> Iterator[None]:
    """Turn whatever a transport or a decompressor raises into an error that names the file."""
    name = display_name(location)
    try:
        yield
    except MemoryError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        if error.filename:
            raise
        raise type(error)(f"cannot read {name}: {error}") from error
    except IsADirectoryError:
        raise IsADirectoryError(
            errno.EISDIR, "expected a file but found a folder; name the files in it", name
        ) from None
    except ImportError as error:
        raise ImportError(
            f"cannot read {name}: {error}. smart_open needs an extra for it, "
            "such as: pip install 'smart_open[s3,http,zst]'"
        ) from error
    except Exception as error:
        cause = str(error).replace(os.fspath(location), name)
        raise OSError(
            f"cannot read {name} to its end ({type(error).__name__}: {cause}). "
            "Check that it is reachable and complete."
        ) from error


def read_chunks(
    location: Location, size: int, transport_params: TransportParams = None
) -> Iterator[bytes]:
    """Yield all of a file, decompressed, in chunks of `size` bytes."""
    with naming_failures(location), reading(location, transport_params) as stream:
        while chunk := stream.read(size):
            yield chunk


@contextlib.contextmanager
def reading(location: Location, transport_params: TransportParams = None) -> Iterator[IO[bytes]]:
    """Open a file that is to be read to its end, decompressing by its suffix."""
    with _open_stored_bytes(location, "rb", transport_params) as stored:
        if suffix_of(location) in archives.DECOMPRESSORS:
            stream = io.BufferedReader(archives.AllStreams(stored, suffix_of(location)))
        else:
            stream = compression_wrapper(stored, "rb", filename=display_name(location))
        yield stream
        # smart_open resumes a broken S3 read but not an HTTP one, and under urllib3 1.x
        # a response that ends early looks like the end of the file.
        promised = getattr(stored, "content_length", -1)
        if promised > 0 and not stream.read(1) and stored.tell() < promised:
            raise EOFError(f"the connection closed after {stored.tell()} of {promised} bytes")


def refuse_overwriting(source: Location, target: Location) -> None:
    paths = local_path(source), local_path(target)
    if paths[0] and paths[1] and paths[1].is_file() and paths[0].resolve() == paths[1].resolve():
        raise ValueError(f"{display_name(target)} is the input; choose another name for the output")


def sync_folder(folder: Path) -> None:
    """Make renames in a folder survive a power cut, where the system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write beside a local file, and take its place once complete."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with open(path, "wb") as stream:
            yield stream
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "no such folder; create it first", str(path.parent))
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with open(partial, "xb") as stream:
            if path.exists():
                shutil.copymode(path, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(partial, path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


class _KeepOpen:
    """Lets a compressor close its own stream without committing the file beneath."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.write, self.flush = stream.write, stream.flush
        self.name = ""

    def close(self) -> None:
        pass


@contextlib.contextmanager
def writing(location: Location, transport_params: TransportParams = None) -> Iterator[IO[bytes]]:
    """Open a file for writing, compressing by its suffix.

    A local file replaces the old one only once it is complete. smart_open does the same
    for object stores: it abandons the upload on an error.
    """
    path = local_path(location)
    target = replacing(path) if path else _open_stored_bytes(location, "wb", transport_params)
    with target as stored:
        if is_compressed(location):
            beneath: Any = _KeepOpen(stored)
            with compression_wrapper(beneath, "wb", filename=display_name(location)) as stream:
                yield stream
        else:
            yield stored


def write_array(stream: IO[bytes], array: NDArray[Any]) -> None:
    """Write the .npy format. ``np.save`` would write past a compressor, to the file beneath."""
    array = np.ascontiguousarray(array)
    np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(array))
    stream.write(array.reshape(-1).view(np.uint8).data)


def scratch_file(memory_bytes: int, folder: Location | None) -> IO[bytes]:
    """Open a buffer that moves, past a size, to a file with no name to leave behind."""
    return tempfile.SpooledTemporaryFile(
        memory_bytes, dir=None if folder is None else os.fspath(folder)
    )
