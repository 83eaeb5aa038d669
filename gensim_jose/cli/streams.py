"""Handling the encoding of the standard streams, and closed pipes, on every system."""

from __future__ import annotations

import errno
import io
import os
import sys


def configure_encoding() -> None:
    """Make standard output and standard error able to print any text.

    On Windows, redirected output uses a legacy code page that lacks most scripts, so it is switched
    to UTF-8 unless the user chose an encoding. Characters that cannot be encoded are escaped.
    """
    forces_utf8 = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = "utf-8" if forces_utf8 else stream.encoding
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def is_closed_pipe(error: BaseException) -> bool:
    """Return whether the error came from writing to a closed pipe, as when ``head`` has exited."""
    if isinstance(error, BrokenPipeError):
        return True
    # Windows reports only "Invalid argument", so test whether standard output is the cause.
    if isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename:
        try:
            print(flush=True)
        except OSError:
            return True
    return False


def discard_stdout() -> None:
    """Redirect standard output to the null device, so that the flush at exit cannot fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
