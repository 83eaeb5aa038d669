"""Letting the programs that change one model take turns."""

from __future__ import annotations

import contextlib
import logging
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import filelock

from gensim_jose.storage import atomic
from gensim_jose.storage.locations import Location, regular_path

logger = logging.getLogger(__name__)

# Each lock file that is held, with the process and the thread that hold it.
_held: set[tuple[Path, int, int]] = set()


def _acquire(file: Path, name: str, stack: contextlib.ExitStack) -> None:
    lock = filelock.FileLock(file, mode=0o666)  # so that other accounts can take it too
    try:
        lock.acquire(timeout=1)
    except filelock.Timeout:
        logger.info("waiting for another command that is changing %s", name)
        lock.acquire()
    stack.callback(lock.release)


@contextlib.contextmanager
def lock(model: Location) -> Iterator[None]:
    """Wait for any other program that changes this model. Only a local one can be locked."""
    path = regular_path(model)
    if not path or not os.access(path.parent, os.W_OK):
        yield
        return
    file = path.with_name(f".{path.name}.lock")
    holder = file, os.getpid(), threading.get_ident()
    with contextlib.ExitStack() as stack:
        if holder not in _held:
            if sys.platform != "win32" and file.exists() and not os.access(file, os.W_OK):
                import fcntl

                # Another account made the file, and filelock would open it for writing.
                fcntl.flock(stack.enter_context(open(file, "rb")), fcntl.LOCK_EX)
            else:
                _acquire(file, path.name, stack)
            _held.add(holder)
            stack.callback(_held.remove, holder)
            atomic.remove_empty_leftovers(path.parent)
        yield
