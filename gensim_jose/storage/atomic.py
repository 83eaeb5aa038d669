"""Replacing a local file whole or not at all: write beside it, then rename.

A writer locks its partial file. Nobody waits for that lock: it only tells the next write, which
clears up what killed ones left, to leave this one alone.
"""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import psutil

from gensim_jose.storage import windows

if sys.platform != "win32":
    import fcntl

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC))

# On NFS, a process's own locks do not stop its other threads.
_our_partials: set[Path] = set()


def _prefix(path: Path) -> str:
    return f".gensim-jose-{zlib.crc32(os.fsencode(path.name)):08x}-"


def _remove(partial: Path) -> None:
    shutil.rmtree(partial.with_suffix(".folder"), ignore_errors=True)
    with contextlib.suppress(OSError):
        partial.unlink()


def _clear_up(path: Path) -> None:
    for partial in set(path.parent.glob(f"{_prefix(path)}*.partial")) - _our_partials:
        with contextlib.suppress(OSError, ValueError):  # it is in use, or is another user's
            if sys.platform == "win32":  # a file is closed before it is renamed, and so unlocked
                if not psutil.pid_exists(int(partial.stem.split("-")[-2])):
                    _remove(partial)
            else:
                with open(partial, "rb") as stream:
                    fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    _remove(partial)


@contextlib.contextmanager
def _new_partial(path: Path) -> Iterator[Path]:
    """Make an empty file beside `path`, and hold its lock. It goes unless it has been renamed."""
    while True:
        partial = path.with_name(f"{_prefix(path)}{os.getpid()}-{secrets.token_hex(4)}.partial")
        with contextlib.ExitStack() as stack:
            _our_partials.add(partial)
            stack.callback(_our_partials.discard, partial)
            try:
                descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            except PermissionError:
                problem = "no permission to write here"
                raise PermissionError(errno.EACCES, problem, str(path.parent)) from None
            stack.callback(_remove, partial)
            if sys.platform == "win32":
                os.close(descriptor)
            else:
                stack.callback(os.close, descriptor)
                with contextlib.suppress(OSError):  # some file systems have no locks
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
            if partial.exists():  # else another write cleared it up before it was locked
                yield partial
                return


def _sync_folder(folder: Path) -> None:
    """Make renames in a folder survive a power cut, where the system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _take_over_rights(old: Path, new: Path) -> None:
    if sys.platform == "win32":  # a new file gets its folder's rights
        return
    try:
        rights = old.stat()
    except FileNotFoundError:
        return
    for owner, group in ((-1, rights.st_gid), (rights.st_uid, -1)):
        with contextlib.suppress(OSError):  # only root may give a file away
            os.chown(new, owner, group)
    with contextlib.suppress(PermissionError):  # some file systems have no modes
        os.chmod(new, rights.st_mode)


@contextlib.contextmanager
def naming_full_disk(name: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_explained = error.filename or error.__cause__
        if error.errno not in _NO_ROOM or is_explained:
            raise
        remedy = "free some space, or choose another folder"
        raise OSError(error.errno, f"{error.strerror}; {remedy}", str(name)) from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write beside a regular file, and take its place once complete."""
    windows.check_name(path)
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "no such folder; create it first", str(path.parent))
    windows.check_replaceable(path)
    _clear_up(path)
    with naming_full_disk(path), _new_partial(path) as partial:
        with open(partial, "wb") as stream:
            _take_over_rights(path, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        windows.replace(partial, path)
        _sync_folder(path.parent)


@contextlib.contextmanager
def replacing_with_side_files(path: Path) -> Iterator[Path]:
    """Yield a stand-in for `path`, for a writer that chooses its own side files' names."""
    with replacing(path) as stream:
        folder = Path(stream.name).with_suffix(".folder")
        folder.mkdir(0o700)
        made = folder / path.name
        yield made
        with open(made, "rb") as main_file:
            shutil.copyfileobj(main_file, stream)
        stream.flush()
        others = set(folder.iterdir()) - {made}
        for file in others:  # the set must not be replaced in part
            windows.check_replaceable(path.with_name(file.name))
        for file in others:
            for old in (path, path.with_name(file.name)):
                _take_over_rights(old, file)
            windows.replace(file, path.with_name(file.name))
