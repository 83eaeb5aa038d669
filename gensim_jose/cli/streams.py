"""The standard streams, and what Windows does differently with them."""

from __future__ import annotations

import errno
import io
import os
import sys


def set_up() -> None:
    """Windows gives a pipe or a file its legacy code page, which lacks most scripts."""
    is_legacy = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = "utf-8" if is_legacy else stream.encoding
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def is_closed_pipe(error: BaseException) -> bool:
    """Whether this comes of writing to a closed pipe, as under ``head``."""
    if isinstance(error, BrokenPipeError):
        return True
    # Windows says only "Invalid argument", so see whether standard output is what fails.
    if isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename:
        try:
            print(flush=True)
        except OSError:
            return True
    return False


def drop_output() -> None:
    """Python would fail again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
