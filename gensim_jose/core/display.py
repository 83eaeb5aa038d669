"""Making users' text safe to show."""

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
    """UTF-8 cannot hold half of an emoji, which a JSON file may have."""
    return _SURROGATES.sub("\ufffd", text)


def preview_of(text: str) -> str:
    """Return the start of a text, on one line."""
    return " ".join(text[: 4 * PREVIEW_CHARACTERS].split())[:PREVIEW_CHARACTERS]


def plain(value: object) -> str:
    """Return one line, without the characters that command a terminal."""
    return without_surrogates(_CONTROLS.sub(" ", str(value)))


def described(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__


def suggestion(wanted: str, known: Iterable[object]) -> str:
    """Return the end of an error message that names the nearest of the known names, if any."""
    near = difflib.get_close_matches(wanted, (key for key in known if isinstance(key, str)), 3, 0.7)
    return f"; did you mean {' or '.join(map(repr, near))}?" if near else ""


@contextlib.contextmanager
def no_warnings() -> Iterator[None]:
    """For a second reading of a corpus: the first has given them."""
    logger = logging.getLogger("gensim_jose")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
