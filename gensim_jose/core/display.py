"""Helpers for showing texts, errors and warnings to the user."""

from __future__ import annotations

import contextlib
import difflib
import logging
import re
from collections.abc import Iterable, Iterator

PREVIEW_CHARACTERS = 160

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
_SURROGATES = re.compile("[\ud800-\udfff]")


def without_surrogates(text: str) -> str:
    """Replace surrogate code points, which JSON escapes can produce but UTF-8 cannot encode."""
    return _SURROGATES.sub("\ufffd", text)


def preview_of(text: str) -> str:
    """Return the start of a text, on one line."""
    return " ".join(text[: 4 * PREVIEW_CHARACTERS].split())[:PREVIEW_CHARACTERS]


def plain(value: object) -> str:
    """Return a value as one line of text, without control characters that affect a terminal."""
    return without_surrogates(_CONTROLS.sub(" ", str(value)))


def described(error: BaseException) -> str:
    """Return a short description of an exception, for an error message."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__


def suggestion(wanted: str, known: Iterable[object]) -> str:
    """Return "; did you mean ...?" with up to three similar names, or "" if none is similar."""
    names = (key for key in known if isinstance(key, str))
    matches = difflib.get_close_matches(wanted, names, n=3, cutoff=0.7)
    return f"; did you mean {' or '.join(map(repr, matches))}?" if matches else ""


@contextlib.contextmanager
def suppress_warnings() -> Iterator[None]:
    """Suppress this package's log warnings, such as those that rereading a corpus would repeat."""
    logger = logging.getLogger("gensim_jose")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
