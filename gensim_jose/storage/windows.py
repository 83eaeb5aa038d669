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

# A colon would name a hidden stream within another file, and a last dot or space would be dropped.
_BAD_NAMES = {
    "with {!r} in it": re.compile(r'[<>:"|?*\x00-\x1f]'),
    "that ends with {!r}": re.compile(r"[. ]$"),
    "that starts as the device {!r}": re.compile(
        r"(?i)^(CON|PRN|AUX|COM\d|LPT\d|NUL(?=\.))(?=$|\.)"
    ),
}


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


def refuse_folder(path: Path) -> None:
    """Windows would say "Permission denied"."""
    if APPLIES and path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))


def open_to_read(path: Path) -> IO[bytes]:
    """A file cannot be opened at the moment that it is replaced."""
    refuse_folder(path)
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
    """Refuse what would be written somewhere else than in a file of this name."""
    for kind, pattern in _BAD_NAMES.items():
        if APPLIES and (found := pattern.search(path.name)):
            problem = f"Windows allows no file name {kind.format(found[0])}; choose another"
            raise OSError(errno.EINVAL, problem, str(path))


def check_replaceable(path: Path) -> None:
    """Refuse now what `replace` would refuse later. Nothing is changed."""
    check_name(path)
    if APPLIES and path.is_file():
        if not os.access(path, os.W_OK):
            problem = "it is read-only; clear that attribute, or choose another name"
            raise PermissionError(errno.EACCES, problem, str(path))
        _move(os.rename, path, path)
