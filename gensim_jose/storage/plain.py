"""This package's versioned file formats: JSON alone, or an uncompressed zip of JSON and arrays.

A zip file has these members:

- ``header.json``, with the kind of file, the format version and the content. Values that JSON
  cannot represent are replaced by placeholders (see ``_to_json``).
- ``others.pickle``, with any values that are neither JSON nor arrays.
- One ``.npy`` member for each array, aligned so that it can be memory-mapped.
"""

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

_HEADER_MEMBER = "header.json"
_PICKLE_MEMBER = "others.pickle"
_SCALARS = {str, int, float, bool, type(None)}
_EMBEDDED_KIND = "a part of a file"  # the stored kind of the data from ``to_bytes``
_ALIGNMENT = 64
_CHUNK_BYTES = 1 << 18
# The size of a zip member's local header without its name: first the fixed part alone, and then
# with the zip64 field and the start of the padding field.
_FIXED_HEADER_BYTES, _MEMBER_HEADER_BYTES = 30, 54
_PADDING_FIELD = 0xD935  # the id of the zip extra field for alignment
# The exceptions that parsing damaged data may raise.
DAMAGE_ERRORS = (
    ValueError, KeyError, TypeError, IndexError, EOFError, OverflowError, RuntimeError,
    SyntaxError, struct.error, tokenize.TokenError, zlib.error, zipfile.BadZipFile,
    pickle.UnpicklingError,
)  # fmt: skip


def as_key(value: Any) -> Any:
    """Restore a tag that was read from JSON, which stores tuples as lists."""
    return tuple(map(as_key, value)) if isinstance(value, list) else value


def _json_default(value: object) -> object:
    """Convert a NumPy value for ``json.dumps``, and reject any other unknown type."""
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    raise TypeError(f"cannot store {value!r}; tags must be strings, numbers or tuples of those")


def _encode_header(kind: str, version: int, content: Mapping[str, Any]) -> bytes:
    return json.dumps({"kind": kind, "version": version, **content}, default=_json_default).encode()


def check_version(name: str, found: int, newest: int) -> None:
    """Raise if the format version `found` in the file `name` is newer than `newest`."""
    if found > newest:
        raise RefusedFileError(
            f"{name} has format version {found}, newer than this release reads ({newest}); "
            "upgrade gensim-jose"
        )


def _check_header(content: Mapping[str, Any], name: str, kind: str, version: int) -> None:
    """Raise unless a file's `content` is of this `kind`, and of this `version` or an older one."""
    if content["kind"] != kind:
        raise RefusedFileError(f"{name} holds {content['kind']}, not {kind}")
    check_version(name, content["version"], version)


@contextlib.contextmanager
def reporting_damage(name: str, kind: str) -> Iterator[None]:
    """Convert errors from parsing damaged data to a ValueError that names the file."""
    try:
        yield
    except RefusedFileError:
        raise
    except (*DAMAGE_ERRORS, OSError) as error:
        # A damaged offset makes a seek fail with EINVAL. Other OS errors do not indicate damage.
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
    """Open `target` unless it is a stream. Refuse to replace a local file of another kind."""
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
        stream.write(_encode_header(kind, version, content))


@contextlib.contextmanager
def reading_json(
    location: Location, kind: str, version: int, params: TransportParams
) -> Iterator[dict[str, Any]]:
    """Yield the content of a JSON file, after checking its kind and version.

    An error in the block, such as a missing key, is reported as damage to the file.
    """
    with files.reading(location, params) as stream:
        data = stream.read()
    with reporting_damage(display_name(location), kind):
        content = json.loads(data)
        _check_header(content, display_name(location), kind, version)
        yield content


def _to_json(value: Any, label: str, members: dict[str, NDArray[Any]], others: list[object]) -> Any:
    """Return `value` with placeholders for everything that JSON cannot represent.

    Arrays are added to `members`, and become ``{"$array": name}``. Unknown objects are added to
    `others`, and become ``{"$pickled": index}``. Tuples and object arrays become ``{"$tuple":
    items}`` and ``{"$objects": items}``. `label` is the nearest dict key, which is used in an
    array's name.
    """
    kind = type(value)
    if kind in _SCALARS or (kind is list and set(map(type, value)) <= _SCALARS):
        return value
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if kind is list or kind is tuple:
        items = [_to_json(item, label, members, others) for item in value]
        return items if kind is list else {"$tuple": items}
    if kind is dict and all(type(key) is str and key[:1] != "$" for key in value):
        return {key: _to_json(item, key, members, others) for key, item in value.items()}
    if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
        name = f"{len(members)}-{label if label.isascii() and label.isidentifier() else ''}.npy"
        members[name] = value
        return {"$array": name}
    if kind is np.ndarray and value.dtype == object and value.ndim == 1:
        return {"$objects": _to_json(value.tolist(), label, members, others)}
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
    """Write `content`, which may contain arrays and other objects, as a zip file."""
    members: dict[str, NDArray[Any]] = {}
    others: list[object] = []
    header = _encode_header(kind, version, _to_json(content, "", members, others))
    with (
        _writing(target, kind, params, temp_dir) as stream,
        zipfile.ZipFile(files.Unseekable(stream), "w") as archive,
    ):
        archive.writestr(zipfile.ZipInfo(_HEADER_MEMBER), header)
        if others:
            archive.writestr(zipfile.ZipInfo(_PICKLE_MEMBER), pickled := pickle.dumps(others, 4))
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


def _read_array(
    archive: zipfile.ZipFile, name: str, mapped: IO[bytes] | None, mode: Any
) -> NDArray[Any]:
    """Read the array member `name`.

    If `mapped` is the archive's own file, an uncompressed float matrix is memory-mapped in `mode`
    instead.
    """
    info = archive.getinfo(name)
    with archive.open(info) as member:
        if not mapped or info.compress_type != zipfile.ZIP_STORED:
            return arrays.read(member, info.file_size)
        header = arrays.read_header(member, info.file_size)
        if len(header.shape) != 2 or header.dtype.kind != "f" or not all(header.shape):
            return _read_array(archive, name, None, None)
        start = member.tell()
        while member.read(_CHUNK_BYTES):  # reading to the end verifies the checksum
            pass
    # The member's fixed header ends with the lengths of its name and of its extra fields.
    mapped.seek(info.header_offset + _FIXED_HEADER_BYTES - 4)
    mapped.seek(sum(struct.unpack("<HH", mapped.read(4))) + start, os.SEEK_CUR)
    return arrays.mapped(mapped, header, mode)


def read_header(path: Path) -> dict[str, Any]:
    """Return the JSON header of a zip file with its placeholders, and read no arrays."""
    with files.seekable(path) as stream, zipfile.ZipFile(stream) as archive:
        header: dict[str, Any] = json.loads(archive.read(_HEADER_MEMBER))
    return header


def to_bytes(content: dict[str, Any]) -> bytes:
    """Pack plain data and arrays, with checksums, to be stored within another file."""
    stream = io.BytesIO()
    write_zip(stream, _EMBEDDED_KIND, 1, content, None)
    return stream.getvalue()


def from_bytes(data: bytes) -> dict[str, Any]:
    """Unpack the result of ``to_bytes``. Call this within ``reporting_damage``."""
    return read_zip(io.BytesIO(data), _EMBEDDED_KIND, _EMBEDDED_KIND, 1)


def read_zip(
    stream: IO[bytes], name: str, kind: str, version: int, mmap: Any = None, trusted: bool = False
) -> dict[str, Any]:
    """Return the content that ``write_zip`` wrote. Call this within ``reporting_damage``.

    `mmap` is a mode for ``np.memmap``, and requires the stream to be a file. If `trusted`, pickled
    values may be of any class.
    """
    with zipfile.ZipFile(stream) as archive:
        header, others = archive.read(_HEADER_MEMBER), []
        # The header starts with the kind and the version, so they can be parsed on their own.
        prefix = header[: header.index(b", ", header.index(b'"version"'))]
        _check_header(json.loads(prefix + b"}"), name, kind, version)  # before any array is read
        if _PICKLE_MEMBER in archive.namelist():
            unpickler = Unpickler(io.BytesIO(archive.read(_PICKLE_MEMBER)), trusted)
            others = unpickler.read()
            unpickler.check(name)
        unread = {member for member in archive.namelist() if member.endswith(".npy")}

        def restore(value: dict[str, Any]) -> Any:
            if "$array" in value:
                unread.discard(value["$array"])
                return _read_array(archive, value["$array"], stream if mmap else None, mmap)
            if "$objects" in value:
                return np.fromiter(value["$objects"], object, len(value["$objects"]))
            if "$tuple" in value:
                return tuple(value["$tuple"])
            return others[value["$pickled"]] if "$pickled" in value else value

        content: dict[str, Any] = json.loads(header, object_hook=restore)
        # The header of an index in an early format does not refer to its arrays, so add them by
        # name.
        return content | {
            member[:-4]: _read_array(archive, member, None, None) for member in unread
        }


@contextlib.contextmanager
def reading_zip(
    location: Location, kind: str, version: int, params: TransportParams
) -> Iterator[dict[str, Any]]:
    """Yield the content of a zip file. An error in the block is reported as damage to the file."""
    name = display_name(location)
    with files.seekable(location, params) as stream, reporting_damage(name, kind):
        yield read_zip(stream, name, kind, version)
