"""Windows' rules for files. Elsewhere nothing here refuses or waits.

Windows does not replace, rename or delete a file that any process has open or mapped, or that is
read-only. A virus scanner, an indexer or a load has it open for a moment; a spreadsheet or a map,
for good.
"""

from __future__ import annotations

import errno
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, TypeVar

Result = TypeVar("Result")

APPLIES = sys.platform == "win32"
PATIENCE_SECONDS = 5.0

_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]')


def patiently(action: Callable[[], Result]) -> Result:
    """Try again, for a while, what Windows refuses because a file is in use."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return action()
        except PermissionError:
            if not APPLIES or time.monotonic() >= deadline:
                raise
        time.sleep(0.005)


def open_to_read(path: Path) -> IO[bytes]:
    """A file cannot be opened at the moment that it is replaced. Nor, ever, can a folder."""
    if APPLIES and path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    return patiently(lambda: open(path, "rb"))


def _move(move: Callable[[Path, Path], None], new: Path, old: Path) -> None:
    try:
        patiently(lambda: move(new, old))
    except PermissionError:
        if not APPLIES:
            raise
        raise PermissionError(
            errno.EACCES,
            "Windows does not replace a file that is in use, or that is not yours to change. Close "
            "the program or the object that has it open or mapped, or choose another name",
            str(old),
        ) from None


def replace(new: Path, old: Path) -> None:
    _move(os.replace, new, old)


def check_name(path: Path) -> None:
    """A colon would be taken for the name of a hidden stream within another file."""
    if APPLIES and (found := _FORBIDDEN.search(path.name)):
        problem = f"Windows allows no {found[0]!r} in a file's name; choose another"
        raise OSError(errno.EINVAL, problem, str(path))


def check_replaceable(path: Path) -> None:
    """Refuse now what `replace` would refuse later. Nothing is changed."""
    check_name(path)
    if APPLIES and path.is_file():
        if not os.access(path, os.W_OK):
            problem = "it is read-only; clear that attribute, or choose another name"
            raise PermissionError(errno.EACCES, problem, str(path))
        _move(os.rename, path, path)
