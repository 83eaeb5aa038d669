"""A lock file that lets only one process at a time change a model."""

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

# The locks that are currently held, as (lock file, process id, thread id).
_held_locks: set[tuple[Path, int, int]] = set()


def _acquire(file: Path, name: str, stack: contextlib.ExitStack) -> None:
    """Wait for the lock `file` of the model `name`, and release it when `stack` is closed."""
    lock = filelock.FileLock(file, mode=0o666)  # so that other accounts can take it too
    try:
        lock.acquire(timeout=1)
    except filelock.Timeout:
        logger.info("waiting for another command that is changing %s", name)
        lock.acquire()
    stack.callback(lock.release)


@contextlib.contextmanager
def lock(model: Location) -> Iterator[None]:
    """Hold a model's lock during the block. The same thread may take the lock again.

    A remote model, or one in a read-only folder, is not locked.
    """
    path = regular_path(model)
    if not path or not os.access(path.parent, os.W_OK):
        yield
        return
    file = path.with_name(f".{path.name}.lock")
    owner = file, os.getpid(), threading.get_ident()
    with contextlib.ExitStack() as stack:
        if owner not in _held_locks:
            if sys.platform != "win32" and file.exists() and not os.access(file, os.W_OK):
                import fcntl

                # The file belongs to another account, and filelock would fail to open it for
                # writing.
                fcntl.flock(stack.enter_context(open(file, "rb")), fcntl.LOCK_EX)
            else:
                _acquire(file, path.name, stack)
            _held_locks.add(owner)
            stack.callback(_held_locks.remove, owner)
            atomic.remove_empty_leftovers(path.parent)
        yield
