"""Replacing a local file whole or not at all: write it in a hidden folder, then rename it."""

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

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC))
_DAY_SECONDS = 86_400


@contextlib.contextmanager
def naming_full_disk(name: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM or error.filename or error.__cause__:
            raise
        remedy = "free some space, or choose another folder"
        raise OSError(error.errno, f"{error.strerror}; {remedy}", str(name)) from None


def _is_abandoned(folder: Path) -> bool:
    process, _, host = folder.name.split("-", 5)[3:]
    has_ended = host == platform.node() and not psutil.pid_exists(int(process))
    return has_ended or time.time() - folder.stat().st_mtime > _DAY_SECONDS


def remove_empty_leftovers(parent: Path) -> None:
    """A write that is killed just after its rename leaves its folder, and may not be run again."""
    for old in parent.glob(".gensim-jose-*"):
        with contextlib.suppress(OSError, ValueError):
            if _is_abandoned(old):
                old.rmdir()


@contextlib.contextmanager
def hidden_folder(path: Path) -> Iterator[Path]:
    """Make a temporary folder beside `path`, and remove any that a killed write left there."""
    prefix, host = f".gensim-jose-{zlib.crc32(os.fsencode(path.name)):08x}", platform.node()
    for old in path.parent.glob(f"{prefix}-*"):
        with contextlib.suppress(OSError, ValueError):
            if _is_abandoned(old):
                shutil.rmtree(old)
    folder = path.with_name(f"{prefix}-{os.getpid()}-{secrets.token_hex(4)}-{host}")
    try:
        folder.mkdir(0o777 if windows.APPLIES else 0o700)  # Windows' files would inherit 0o700
    except OSError as error:
        remedy = "create the folder, or choose another folder"
        raise OSError(error.errno, f"{error.strerror}; {remedy}", str(path.parent)) from None
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def flush_to_disk(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def copy_rights(old: Path, new: Path) -> None:
    if sys.platform != "win32" and old.exists():
        rights = old.stat()
        for owner, group in ((-1, rights.st_gid), (rights.st_uid, -1)):
            with contextlib.suppress(OSError):  # only root may give a file away
                os.chown(new, owner, group)
        with contextlib.suppress(OSError):  # some file systems have no modes
            shutil.copymode(old, new)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. That file, and any side files, then replace the old ones."""
    windows.check_name(path)
    path = path.resolve()
    windows.check_replaceable(path)
    with naming_full_disk(path), hidden_folder(path) as folder:
        yield folder / path.name
        # Longer names come first, so the main file is the last to be replaced.
        made = sorted(folder.iterdir(), reverse=True)
        for file in made:
            flush_to_disk(file, os.O_WRONLY)
            copy_rights(path, file)
            windows.check_replaceable(path.with_name(file.name))
        for file in made:
            windows.replace(file, path.with_name(file.name))
    with contextlib.suppress(OSError):  # not every system can flush a folder
        flush_to_disk(path.parent, os.O_RDONLY)
