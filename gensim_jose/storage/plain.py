"""Versioned files of plain data: JSON alone, or an uncompressed zip of JSON and .npy arrays."""

from __future__ import annotations

import contextlib
import errno
import io
import json
import logging
import os
import pickle
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.storage import arrays, files, kinds
from gensim_jose.storage.locations import Location, TransportParams, display_name, local_path
from gensim_jose.storage.unpickling import RefusedFileError, Unpickler, untrusted_names

logger = logging.getLogger(__name__)

_HEADER = "header.json"
_OTHERS = "others.pickle"
_SCALARS = {str, int, float, bool, type(None)}
_PART = "a part of a file"
_ALIGNMENT = 64
_CHUNK_BYTES = 1 << 18
# In a zip file: a member's fixed header, and that with the fields for its size and its padding.
_FIXED_HEADER_BYTES, _MEMBER_HEADER_BYTES = 30, 54
_PADDING_FIELD = 0xD935
# What reading damaged bytes may raise.
DAMAGE = (
    ValueError, KeyError, TypeError, IndexError, EOFError, OverflowError, RuntimeError,
    SyntaxError, struct.error, tokenize.TokenError, zlib.error, zipfile.BadZipFile,
    pickle.UnpicklingError,
)  # fmt: skip


def as_key(value: Any) -> Any:
    """JSON has turned a tag that was a tuple into a list."""
    return tuple(map(as_key, value)) if isinstance(value, list) else value


def _plain(value: object) -> object:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    raise TypeError(f"cannot store {value!r}; tags must be strings, numbers or tuples of those")


def _encoded(kind: str, version: int, content: Mapping[str, Any]) -> bytes:
    return json.dumps({"kind": kind, "version": version, **content}, default=_plain).encode()


def check_version(name: str, found: int, newest: int) -> None:
    if found > newest:
        raise RefusedFileError(
            f"{name} has format version {found}, newer than this release reads ({newest}); "
            "upgrade gensim-jose"
        )


def _check(content: Mapping[str, Any], name: str, kind: str, version: int) -> None:
    if content["kind"] != kind:
        raise RefusedFileError(f"{name} holds {content['kind']}, not {kind}")
    check_version(name, content["version"], version)


@contextlib.contextmanager
def naming_damage(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except RefusedFileError:
        raise
    except (*DAMAGE, OSError) as error:
        # A damaged offset makes a seek fail. Any other error of the system is not the file's.
        if isinstance(error, OSError) and error.errno != errno.EINVAL:
            raise
        raise ValueError(
            f"{name} is truncated, damaged or not {kind} ({type(error).__name__}); check the path, "
            "or copy the file again"
        ) from error


@contextlib.contextmanager
def _writing(
    target: Location | IO[bytes],
    kind: str,
    params: TransportParams,
    temp_dir: Location | None = None,
) -> Iterator[IO[bytes]]:
    if not isinstance(target, (str, os.PathLike)):
        yield target
        return
    if local_path(target):
        kinds.refuse_other_kind(target, kind)
    with files.writing(target, params, temp_dir) as stream:
        yield stream


def write_json(
    location: Location, kind: str, version: int, content: Mapping[str, Any], params: TransportParams
) -> None:
    with _writing(location, kind, params) as stream:
        stream.write(_encoded(kind, version, content))


@contextlib.contextmanager
def reading_json(
    location: Location, kind: str, version: int, params: TransportParams
) -> Iterator[dict[str, Any]]:
    """An error in the block, such as a missing key, is reported as damage to the file."""
    with files.reading(location, params) as stream:
        data = stream.read()
    with naming_damage(display_name(location), kind):
        content = json.loads(data)
        _check(content, display_name(location), kind, version)
        yield content


def _as_json(value: Any, path: str, members: dict[str, NDArray[Any]], others: list[object]) -> Any:
    """Replace what JSON cannot hold by ``{"$how": where}``, and set it aside."""
    kind = type(value)
    if kind in _SCALARS or (kind is list and set(map(type, value)) <= _SCALARS):
        return value
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if kind is list or kind is tuple:
        items = [_as_json(each, path, members, others) for each in value]
        return items if kind is list else {"$tuple": items}
    if kind is dict and all(type(key) is str and key[:1] != "$" for key in value):
        return {key: _as_json(each, key, members, others) for key, each in value.items()}
    if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
        name = f"{len(members)}-{path if path.isascii() and path.isidentifier() else ''}.npy"
        members[name] = value
        return {"$array": name}
    if kind is np.ndarray and value.dtype == object and value.ndim == 1:
        return {"$objects": _as_json(value.tolist(), path, members, others)}
    others.append(value)
    return {"$pickled": len(others) - 1}


def write_zip(
    target: Location | IO[bytes],
    kind: str,
    version: int,
    content: dict[str, Any],
    params: TransportParams,
    temp_dir: Location | None = None,
) -> None:
    members: dict[str, NDArray[Any]] = {}
    others: list[object] = []
    header = _encoded(kind, version, _as_json(content, "", members, others))
    with (
        _writing(target, kind, params, temp_dir) as stream,
        zipfile.ZipFile(files.Unseekable(stream), "w") as archive,
    ):
        archive.writestr(zipfile.ZipInfo(_HEADER), header)
        if others:
            archive.writestr(zipfile.ZipInfo(_OTHERS), pickled := pickle.dumps(others, 4))
            if names := untrusted_names(pickled):
                logger.warning(
                    "this file holds objects of %s, so loading it will need trusted=True",
                    ", ".join(names),
                )
        for name, array in members.items():
            member = zipfile.ZipInfo(name)
            padding = -(archive.start_dir + _MEMBER_HEADER_BYTES + len(name)) % _ALIGNMENT
            member.extra = struct.pack("<HH", _PADDING_FIELD, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as data:
                arrays.write(data, array)


def _array(
    archive: zipfile.ZipFile, name: str, mapped: IO[bytes] | None, mode: Any
) -> NDArray[Any]:
    """Matrices are mapped from the archive's own file, if that is given."""
    info = archive.getinfo(name)
    with archive.open(info) as member:
        if not mapped or info.compress_type != zipfile.ZIP_STORED:
            return arrays.read(member, info.file_size)
        header = arrays.read_header(member, info.file_size)
        if len(header.shape) != 2 or header.dtype.kind != "f" or not all(header.shape):
            return _array(archive, name, None, None)
        start = member.tell()
        while member.read(_CHUNK_BYTES):  # reading to the end checks the checksum
            pass
    mapped.seek(info.header_offset + _FIXED_HEADER_BYTES - 4)
    mapped.seek(sum(struct.unpack("<HH", mapped.read(4))) + start, os.SEEK_CUR)
    return arrays.mapped(mapped, header, mode)


def read_header(path: Path) -> dict[str, Any]:
    """Return what a zip file holds as JSON, and read none of its arrays."""
    with files.seekable(path) as stream, zipfile.ZipFile(stream) as archive:
        header: dict[str, Any] = json.loads(archive.read(_HEADER))
    return header


def to_bytes(content: dict[str, Any]) -> bytes:
    """Pack plain data and arrays, with checksums, to be stored within another file."""
    stream = io.BytesIO()
    write_zip(stream, _PART, 1, content, None)
    return stream.getvalue()


def from_bytes(data: bytes) -> dict[str, Any]:
    """Undo ``to_bytes``. Call this within ``naming_damage``."""
    return read_zip(io.BytesIO(data), _PART, _PART, 1)


def read_zip(
    stream: IO[bytes], name: str, kind: str, version: int, mmap: Any = None, trusted: bool = False
) -> dict[str, Any]:
    """Call this within ``naming_damage``. With `mmap`, the stream must be a file."""
    with zipfile.ZipFile(stream) as archive:
        header, others = archive.read(_HEADER), []
        opening = header[: header.index(b", ", header.index(b'"version"'))]
        _check(json.loads(opening + b"}"), name, kind, version)  # before any array is read
        if _OTHERS in archive.namelist():
            unpickler = Unpickler(io.BytesIO(archive.read(_OTHERS)), trusted)
            others = unpickler.read()
            unpickler.check(name)
        unread = {each for each in archive.namelist() if each.endswith(".npy")}

        def restored(value: dict[str, Any]) -> Any:
            if "$array" in value:
                unread.discard(value["$array"])
                return _array(archive, value["$array"], stream if mmap else None, mmap)
            if "$objects" in value:
                return np.fromiter(value["$objects"], object, len(value["$objects"]))
            if "$tuple" in value:
                return tuple(value["$tuple"])
            return others[value["$pickled"]] if "$pickled" in value else value

        content: dict[str, Any] = json.loads(header, object_hook=restored)
        # The first search indexes did not name their arrays in the header.
        return content | {each[:-4]: _array(archive, each, None, None) for each in unread}


@contextlib.contextmanager
def reading_zip(
    location: Location, kind: str, version: int, params: TransportParams
) -> Iterator[dict[str, Any]]:
    """As ``reading_json``."""
    name = display_name(location)
    with files.seekable(location, params) as stream, naming_damage(name, kind):
        yield read_zip(stream, name, kind, version)
