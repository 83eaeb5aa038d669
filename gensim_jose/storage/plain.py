"""Versioned files of plain data. Unlike a pickle, they can run no code."""

from __future__ import annotations

import contextlib
import json
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.storage import files
from gensim_jose.storage.locations import Location, TransportParams, display_name

_HEADER = "header.json"


class _Unreadable(ValueError):
    """The file is whole, but not what was asked for."""


def as_key(value: Any) -> Any:
    """JSON has turned a tag that was a tuple into a list."""
    return tuple(map(as_key, value)) if isinstance(value, list) else value


def _plain(value: object) -> object:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    raise TypeError(f"cannot store {value!r}; tags must be strings, numbers or tuples of those")


def _encoded(kind: str, version: int, content: Mapping[str, Any]) -> bytes:
    return json.dumps({"kind": kind, "version": version, **content}, default=_plain).encode()


def _decoded(data: bytes, kind: str, version: int) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(data)
    if content["kind"] != kind:
        raise _Unreadable(f"holds {content['kind']}, not {kind}")
    if content["version"] > version:
        raise _Unreadable(
            f"has format version {content['version']}, newer than this release reads "
            f"({version}); upgrade gensim-jose"
        )
    return content


@contextlib.contextmanager
def _naming_damage(location: Location, kind: str) -> Iterator[None]:
    name = display_name(location)
    try:
        yield
    except _Unreadable as error:
        raise ValueError(f"{name} {error}") from None
    except (ValueError, KeyError, TypeError, IndexError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{name} is damaged, or does not hold {kind} ({type(error).__name__}); check the "
            "path, or copy the file again"
        ) from error


def write_json(
    location: Location, kind: str, version: int, content: Mapping[str, Any], params: TransportParams
) -> None:
    data = _encoded(kind, version, content)
    with files.writing(location, params) as stream:
        stream.write(data)


@contextlib.contextmanager
def reading_json(
    location: Location, kind: str, version: int, params: TransportParams
) -> Iterator[dict[str, Any]]:
    """An error in the block, such as a missing key, is reported as damage to the file."""
    with files.reading(location, params) as stream:
        data = stream.read()
    with _naming_damage(location, kind):
        yield _decoded(data, kind, version)


def write_arrays(
    location: Location,
    kind: str,
    version: int,
    content: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
    params: TransportParams,
) -> None:
    """Write a zip file of a JSON header and .npy files."""
    header = _encoded(kind, version, content)
    with files.writing(location, params) as stream:
        # Shown as unseekable, or a compressor would be asked to go back.
        forward: Any = files.KeepOpen(stream)
        with zipfile.ZipFile(forward, "w") as archive:
            archive.writestr(_HEADER, header)
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    files.write_array(member, array)


@contextlib.contextmanager
def reading_arrays(
    location: Location, kind: str, version: int, params: TransportParams
) -> Iterator[dict[str, Any]]:
    """As ``reading_json``, with each array under its name too."""
    with (
        files.seekable(location, params, None) as stream,
        _naming_damage(location, kind),
        zipfile.ZipFile(stream) as archive,
    ):
        content = _decoded(archive.read(_HEADER), kind, version)
        for name in set(archive.namelist()) - {_HEADER}:
            with archive.open(name) as member:
                content[name.removesuffix(".npy")] = files.read_array(member)
        yield content
