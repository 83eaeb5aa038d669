"""Replacing a local file, and any side files, whole or not at all.

Each write keeps a journal beside its target. That lists a file before it is made, and the old
model's side files before it is replaced. Afterwards, or in the next write if this one is killed,
the listed files go, unless the target names them. Nothing else is ever removed. What Windows will
not yet delete stays listed, for a later write.

A journal is locked while its writer lives. Nobody waits for that lock: it only tells others to
leave the journal alone.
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

from gensim_jose.storage import side_files, windows

_HEADING = "gensim-jose is writing, or was killed while it wrote. Its next write removes this.\n"
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC))

# On NFS, a process's own locks do not stop its other threads.
_our_journals: set[Path] = set()


def _lock(stream: IO[str], exclusive: bool) -> bool:
    """Return whether the lock was free, on a file system that has locks."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(stream.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(stream, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _journal_prefix(path: Path) -> str:
    return f".gensim-jose-{zlib.crc32(os.fsencode(path.name)):08x}-"


def _partial_of(journal: Path) -> Path:
    return journal.with_suffix(".partial")


def _listed_in(journal: Path, is_ours: bool) -> set[str] | None:
    """Return the endings that a journal lists, or None if it is in use or is no journal."""
    if journal in _our_journals:
        return None
    with open(journal, encoding="utf-8", errors="replace") as stream:
        if not is_ours and not _lock(stream, exclusive=False):
            return None
        if stream.readline() not in (_HEADING, ""):
            return None
        return set(filter(side_files.ENDING.fullmatch, stream.read().splitlines()))


def _remove(file: Path) -> bool:
    """Return whether the file is gone."""
    try:
        file.unlink(missing_ok=True)
    except PermissionError:
        return False
    return True


def _clear_up(path: Path, own: Path) -> None:
    """Remove what ended writes have listed, unless the file now at `path` names it."""
    journals = {own}
    with contextlib.suppress(PermissionError):  # a folder may be written to and not listed
        journals.update(path.parent.glob(f"{_journal_prefix(path)}*.journal"))
    lists = {}
    for journal in journals:
        with contextlib.suppress(OSError):  # just cleared up by another, or another user's
            lists[journal] = _listed_in(journal, is_ours=journal == own)
    others_are_writing = None in lists.values()
    for journal, listed in lists.items():
        if listed is None:
            continue
        # This goes first: without it, that write can no longer put its side files to use.
        if not _remove(_partial_of(journal)):
            continue
        folder = journal.with_suffix(".folder")
        shutil.rmtree(folder, ignore_errors=True)
        in_use = listed & side_files.named_by(path) if listed else set()
        are_gone = [_remove(Path(f"{path}{ending}")) for ending in listed - in_use]
        # Another writer may be about to replace this model, without having seen it.
        if all(are_gone) and not folder.exists() and not (in_use and others_are_writing):
            _remove(journal)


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


class Replacement:
    """The new files of one write. ``replacing`` makes it."""

    stream: IO[bytes]

    def __init__(self, path: Path, token: str, journal: IO[str]) -> None:
        self._path, self._token, self._journal = path, token, journal

    @contextlib.contextmanager
    def staging(self, name: Path) -> Iterator[Path]:
        """Yield a stand-in for `name`, for a writer that chooses its own side files' names."""
        folder = Path(self._journal.name).with_suffix(".folder")
        folder.mkdir(0o700)
        made = folder / name.name
        yield made
        with open(made, "rb") as stream:
            shutil.copyfileobj(stream, self.stream)
        self.stream.flush()
        others = set(folder.iterdir()) - {made}
        for file in (*others, made):  # the set must not be replaced in part
            windows.check_replaceable(name.with_name(file.name))
        for file in others:
            for old in (self._path, name.with_name(file.name)):
                _take_over_rights(old, file)
            windows.replace(file, name.with_name(file.name))

    def note(self, endings: set[str]) -> None:
        self._journal.writelines(f"{ending}\n" for ending in endings)
        self._journal.flush()

    @contextlib.contextmanager
    def create(self, file: Path) -> Iterator[IO[bytes]]:
        with open(file, "xb") as stream:
            _take_over_rights(self._path, file)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())

    @contextlib.contextmanager
    def side_file(self, array: str) -> Iterator[tuple[str, IO[bytes]]]:
        """Open a file beside the target. Yields its ending, which the target must name."""
        ending = side_files.ending_of(self._token, array)
        file = Path(f"{self._path}{ending}")
        if file.exists():
            raise FileExistsError(errno.EEXIST, "is in the way; save again", str(file))
        self.note({ending})
        with naming_full_disk(file), self.create(file) as stream:
            yield ending, stream
        _sync_folder(file.parent)


def require_folder_of(path: Path) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "no such folder; create it first", str(path.parent))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Replacement]:
    """Write beside a regular file, and take its place once complete."""
    windows.check_name(path)
    path = path.resolve()
    require_folder_of(path)
    windows.check_replaceable(path)
    token = secrets.token_hex(4)
    journal = path.with_name(f"{_journal_prefix(path)}{token}.journal")
    _our_journals.add(journal)
    try:
        with naming_full_disk(path), open(journal, "x", encoding="utf-8") as notes:
            _lock(notes, exclusive=True)
            notes.write(_HEADING)
            notes.flush()
            with contextlib.suppress(OSError):  # first, for the room that they take
                _clear_up(path, journal)
            replacement = Replacement(path, token, notes)
            with replacement.create(_partial_of(journal)) as replacement.stream:
                yield replacement
            with contextlib.suppress(PermissionError):
                replacement.note(side_files.named_by(path))
            windows.replace(_partial_of(journal), path)
            _sync_folder(path.parent)
    except PermissionError as error:
        if error.filename != str(journal):
            raise
        raise PermissionError(
            errno.EACCES, "no permission to write here", str(path.parent)
        ) from None
    finally:
        _our_journals.discard(journal)
        with contextlib.suppress(OSError):
            _clear_up(path, journal)
