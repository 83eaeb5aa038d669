"""Paths and URLs: which is which, and their names, suffixes and neighbours."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, Optional, Union

from gensim_jose.core.secrets import KEY_SCHEMES, URL_START, Url

Location = Union[str, os.PathLike[str]]
TransportParams = Optional[Mapping[str, Any]]

# What becomes of a URL that passes through Path, or has a space before it.
_BROKEN_URL = re.compile(r"\s*[A-Za-z][\w+.-]+:[/\\](?=.*[@?])|\s+[A-Za-z][\w+.-]+://")


class StandardInput(os.PathLike[str]):
    """The location that the command line calls ``-``."""

    def __fspath__(self) -> str:
        return "standard input"


def _path_of_file_url(url: str) -> Path:
    """``Path.as_uri`` escapes a space as %20, but people also join the scheme and a plain path."""
    from urllib.request import url2pathname

    text = url.removeprefix("file://")
    if text.startswith("localhost/"):
        text = text.removeprefix("localhost")
    plain, unescaped = Path(text).expanduser(), Path(url2pathname(text)).expanduser()
    is_plain = plain.exists() or (plain.parent.exists() and not unescaped.parent.exists())
    return plain if is_plain else unescaped


def local_path(location: Location) -> Path | None:
    """Return the path of a local file, or None for a remote one."""
    text = os.fspath(location)
    if text.startswith("file://"):
        return _path_of_file_url(text)
    if URL_START.match(text):
        return None
    if (broken := _BROKEN_URL.match(text)) and not os.path.exists(text):
        raise ValueError(
            f"the location that starts with {broken[0]!r} is not a valid URL. Pass a URL as a "
            "string with no space before it, and not as a Path, which drops one of its slashes."
        )
    return Path(text).expanduser()


def regular_path(location: Location) -> Path | None:
    """Return the real path of a local file, or None for a URL, a pipe or a device."""
    path = local_path(location)
    return path.resolve() if path and (path.is_file() or not path.exists()) else None


def display_name(location: Location) -> str:
    """Name a location without the password or signature that a URL may hold."""
    text = os.fspath(location)
    return text if local_path(text) else str(Url.split(text))


def extended(location: Location, ending: str) -> str:
    """Name a neighbour of a file, or a member of a folder, under the same login and query."""
    if path := local_path(location):
        return f"{path}{ending}"
    url = Url.split(os.fspath(location))
    if url.scheme in KEY_SCHEMES:
        return os.fspath(location).rstrip("/") + ending
    return f"{url.scheme}://{url.login}{url.place.rstrip('/')}{ending}{url.query}"


def _compressed_suffixes() -> tuple[str, ...]:
    """smart_open imports every cloud's client, which a search from the shell cannot wait for."""
    from smart_open.compression import get_supported_extensions

    return tuple(get_supported_extensions())


def _name(location: Location) -> PurePosixPath:
    if path := local_path(location):
        return PurePosixPath(path.name.lower())
    url = Url.split(os.fspath(location))
    query_is_key = url.scheme in KEY_SCHEMES and url.query.endswith(_compressed_suffixes())
    return PurePosixPath((url.place + url.query if query_is_key else url.place).lower())


def compression_of(location: Location) -> str | None:
    """Return the suffix that says how a file is compressed."""
    suffix = _name(location).suffix
    return suffix if suffix in _compressed_suffixes() else None


def format_suffix(location: Location) -> str:
    """Return the suffix beneath any compression: ``.csv`` for ``posts.csv.gz``."""
    name = _name(location)
    return (name.with_suffix("") if compression_of(location) else name).suffix


def is_same(first: Location, second: Location) -> bool:
    """Whether two names stand for one file. A pipe or a device may be named twice."""
    first_path, second_path = local_path(first), local_path(second)
    if not first_path or not second_path:
        return os.fspath(first) == os.fspath(second)
    if second_path.exists() and not second_path.is_file():
        return False
    # Names may differ in case alone. Some of Windows' network drives give every file the number 0.
    if first_path.exists() and second_path.exists() and first_path.stat().st_ino:
        return first_path.samefile(second_path)
    return first_path.resolve() == second_path.resolve()


def refuse_overwriting(source: Location, target: Location) -> None:
    if is_same(source, target):
        raise ValueError(f"{display_name(target)} is the input; choose another name for the output")
