"""Making users' text safe to show."""

from __future__ import annotations

import contextlib
import logging
import re
from collections.abc import Iterator

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
_SURROGATES = re.compile("[\ud800-\udfff]")


def without_surrogates(text: str) -> str:
    """UTF-8 cannot hold half of an emoji, which a JSON file may have."""
    return _SURROGATES.sub("\ufffd", text)


def plain(value: object) -> str:
    """Return one line, without the characters that command a terminal."""
    return without_surrogates(_CONTROLS.sub(" ", str(value)))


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
