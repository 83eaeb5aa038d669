"""Tells local paths from URLs, and derives display names, suffixes and related names from both."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, Optional, Union

from gensim_jose.core.secrets import KEY_SCHEMES, URL_START, Url
from gensim_jose.storage import windows

Location = Union[str, os.PathLike[str]]
TransportParams = Optional[Mapping[str, Any]]

# Matches a URL that has lost a slash by passing through ``Path``, or that starts with a space.
_BROKEN_URL = re.compile(r"\s*[A-Za-z][\w+.-]+:[/\\](?=.*[@?])|\s+[A-Za-z][\w+.-]+://")


class StandardInput(os.PathLike[str]):
    """The location that the command line calls ``-``."""

    def __fspath__(self) -> str:
        return "standard input"


def _path_of_file_url(url: str) -> Path:
    """Convert a ``file://`` URL to a path.

    ``Path.as_uri`` escapes a space as %20, but users also put "file://" before an unescaped path.
    The text is taken literally if that file exists, or if only the literal parent folder does.
    """
    from urllib.request import url2pathname

    text = url.removeprefix("file://")
    if text.startswith("localhost/"):
        text = text.removeprefix("localhost")
    literal, unescaped = Path(text).expanduser(), Path(url2pathname(text)).expanduser()
    is_literal = literal.exists() or (literal.parent.exists() and not unescaped.parent.exists())
    return literal if is_literal else unescaped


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
    """Return the resolved path of a regular or absent local file, and otherwise None."""
    path = local_path(location)
    if path is None:
        return None
    windows.check_name(path)
    return path.resolve() if path.is_file() or not path.exists() else None


def display_name(location: Location) -> str:
    """Return a location's name for messages, without any password or signature in a URL."""
    text = os.fspath(location)
    return text if local_path(text) else str(Url.split(text))


def extended(location: Location, ending: str) -> str:
    """Append `ending` to the path of a location, and keep a URL's login and query string."""
    if path := local_path(location):
        return f"{path}{ending}"
    url = Url.split(os.fspath(location))
    if url.scheme in KEY_SCHEMES:
        return os.fspath(location).rstrip("/") + ending
    return f"{url.scheme}://{url.login}{url.place.rstrip('/')}{ending}{url.query}"


def _compressed_suffixes() -> tuple[str, ...]:
    """Return the suffixes of the compression formats that smart_open supports.

    The import is deferred because smart_open imports every cloud client, which is slow.
    """
    from smart_open.compression import get_supported_extensions

    return tuple(get_supported_extensions())


def _lowercase_name(location: Location) -> PurePosixPath:
    """Return a location's lower-case name, from which its suffixes can be taken."""
    if path := local_path(location):
        return PurePosixPath(path.name.lower())
    url = Url.split(os.fspath(location))
    query_is_key = url.scheme in KEY_SCHEMES and url.query.endswith(_compressed_suffixes())
    return PurePosixPath((url.place + url.query if query_is_key else url.place).lower())


def compression_of(location: Location) -> str | None:
    """Return a file's compression suffix, such as ``.gz``, or None."""
    suffix = _lowercase_name(location).suffix
    return suffix if suffix in _compressed_suffixes() else None


def format_suffix(location: Location) -> str:
    """Return the suffix before any compression suffix: ``.csv`` for ``posts.csv.gz``."""
    name = _lowercase_name(location)
    return (name.with_suffix("") if compression_of(location) else name).suffix


def is_same(first: Location, second: Location) -> bool:
    """Return whether two locations are the same file.

    The result is False for a pipe or a device, which may safely be named twice.
    """
    first_path, second_path = local_path(first), local_path(second)
    if not first_path or not second_path:
        return os.fspath(first) == os.fspath(second)
    if second_path.exists() and not second_path.is_file():
        return False
    # Compare inodes, because names may differ only in case. But some Windows network drives report
    # inode 0 for every file.
    if first_path.exists() and second_path.exists() and first_path.stat().st_ino:
        return first_path.samefile(second_path)
    return first_path.resolve() == second_path.resolve()


def refuse_overwriting(source: Location, target: Location) -> None:
    if is_same(source, target):
        raise ValueError(f"{display_name(target)} is the input; choose another name for the output")
