"""Replaces a local file atomically, by writing the new file in a hidden folder and renaming it."""

from __future__ import annotations

import contextlib
import errno
import os
import platform
import secrets
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

import psutil

from gensim_jose.storage import windows

_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC))
_DAY_SECONDS = 86_400


@contextlib.contextmanager
def reporting_full_disk(name: str | Path) -> Iterator[None]:
    """Add the path `name` and advice to a disk-full error that does not yet name a file."""
    try:
        yield
    except OSError as error:
        if error.errno not in _DISK_FULL_ERRORS or error.filename or error.__cause__:
            raise
        remedy = "free some space, or choose another folder"
        raise OSError(error.errno, f"{error.strerror}; {remedy}", str(name)) from None


def _is_abandoned(folder: Path) -> bool:
    """Return whether a hidden folder's process has ended, or the folder is over a day old.

    The folder's name is ``.gensim-jose-CHECKSUM-PID-RANDOM-HOST``.
    """
    pid, _, host = folder.name.split("-", 5)[3:]
    has_ended = host == platform.node() and not psutil.pid_exists(int(pid))
    return has_ended or time.time() - folder.stat().st_mtime > _DAY_SECONDS


def remove_empty_leftovers(parent: Path) -> None:
    """Remove the empty hidden folders of writes that were killed just after their rename.

    ``hidden_folder`` would remove such a folder only if the same file were written again.
    """
    for old in parent.glob(".gensim-jose-*"):
        with contextlib.suppress(OSError, ValueError):
            if _is_abandoned(old):
                old.rmdir()


@contextlib.contextmanager
def hidden_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder beside `path`, after removing those of killed writes to `path`."""
    prefix, host = f".gensim-jose-{zlib.crc32(os.fsencode(path.name)):08x}", platform.node()
    for old in path.parent.glob(f"{prefix}-*"):
        with contextlib.suppress(OSError, ValueError):
            if _is_abandoned(old):
                shutil.rmtree(old)
    folder = path.with_name(f"{prefix}-{os.getpid()}-{secrets.token_hex(4)}-{host}")
    try:
        # On Windows, the new files would inherit the restrictions of mode 0o700.
        folder.mkdir(0o777 if windows.IS_WINDOWS else 0o700)
    except OSError as error:
        remedy = "create the folder, or choose another folder"
        raise OSError(error.errno, f"{error.strerror}; {remedy}", str(path.parent)) from None
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def flush_to_disk(path: Path, mode: int) -> None:
    """Call ``fsync`` on a file or folder. `mode` is the flags for ``os.open``."""
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the group, owner and mode of `old`, as far as that is permitted."""
    if sys.platform != "win32" and old.exists():
        status = old.stat()
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):  # only root may change a file's owner
                os.chown(new, owner, group)
        with contextlib.suppress(OSError):  # some file systems have no modes
            shutil.copymode(old, new)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and move that file to `path` if the block succeeds.

    Any side files that were written in the same temporary folder are moved too.
    """
    windows.check_name(path)
    path = path.resolve()
    windows.check_replaceable(path)
    with reporting_full_disk(path), hidden_folder(path) as folder:
        yield folder / path.name
        # Side files extend the main file's name, so in reverse order the main file is replaced
        # last.
        new_files = sorted(folder.iterdir(), reverse=True)
        for file in new_files:
            flush_to_disk(file, os.O_WRONLY)
            copy_permissions(path, file)
            windows.check_replaceable(path.with_name(file.name))
        for file in new_files:
            windows.replace(file, path.with_name(file.name))
    with contextlib.suppress(OSError):  # not every system can flush a folder
        flush_to_disk(path.parent, os.O_RDONLY)
