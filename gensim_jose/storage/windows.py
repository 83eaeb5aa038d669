"""Handles Windows' restrictions on files. On other systems, these functions add no checks.

Windows cannot replace a file that is open, memory-mapped or read-only. Virus scanners keep files
open briefly, so an operation that is denied is retried for a few seconds.
"""

from __future__ import annotations

import contextlib
import errno
import gc
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, TypeVar

Result = TypeVar("Result")

IS_WINDOWS = sys.platform == "win32"
RETRY_SECONDS = 5.0  # how long a denied operation is retried

# With such a name, the data would silently go to a device, a hidden stream or another file.
_BAD_NAME = re.compile(r'(?i)[<>:"|?*\x00-\x1f]|[. ]$|^(CON|PRN|AUX|COM\d|LPT\d|NUL(?=\.))(?=$|\.)')
_IN_USE = (
    "Windows cannot replace a file that is in use, or that you lack permission to change. Close "
    "the program or the object that has it open or mapped, or choose another name"
)


def _retry(action: Callable[[], Result], path: Path, problem: str) -> Result:
    """Call `action`, and on Windows retry it while it is denied. `problem` is the final message."""
    if not IS_WINDOWS:
        return action()
    if path.is_dir():  # Windows would say "Permission denied"
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    with contextlib.suppress(PermissionError):
        return action()
    gc.collect()  # A model that is no longer referenced maps its file until it is collected.
    deadline = time.monotonic() + RETRY_SECONDS
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise PermissionError(errno.EACCES, problem, str(path)) from None
        time.sleep(0.005)


def open_file(path: Path, mode: str = "rb") -> IO[bytes]:
    """Open a file. On Windows, wait if another process is replacing it."""
    return _retry(lambda: open(path, mode), path, "Permission denied")


def replace(new: Path, old: Path) -> None:
    """Rename `new` to `old`. On Windows, wait if `old` is in use."""
    _retry(lambda: os.replace(new, old), old, _IN_USE)


def check_name(path: Path) -> None:
    """Raise if this is Windows and the file's name is not valid there."""
    if IS_WINDOWS and (match := _BAD_NAME.search(path.name)):
        problem = f"Windows allows no file name with {match[0]!r} in that place; choose another"
        raise OSError(errno.EINVAL, problem, str(path))


def check_replaceable(path: Path) -> None:
    """Raise in advance the error that `replace` would raise on Windows. Nothing is changed."""
    if IS_WINDOWS and path.is_file():
        if not os.access(path, os.W_OK):
            problem = "it is read-only; clear that attribute, or choose another name"
            raise PermissionError(errno.EACCES, problem, str(path))
        _retry(lambda: os.rename(path, path), path, _IN_USE)
