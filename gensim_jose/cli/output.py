"""Showing users' text as text: in a terminal, and in a table."""

from __future__ import annotations

import contextlib
import json
import logging
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
_SURROGATES = re.compile("[\ud800-\udfff]")


def without_surrogates(text: str) -> str:
    """UTF-8 cannot hold half of an emoji, which a JSON file may have."""
    return _SURROGATES.sub("\ufffd", text)


def plain(value: object) -> str:
    """Return one line, without the characters that command a terminal."""
    return without_surrogates(_CONTROLS.sub(" ", str(value)))


def escape_formula(text: str, separator: str) -> str:
    """Return text that a spreadsheet will not run as a formula.

    It may split the line at a comma or a semicolon that is not the file's own separator, and
    quotation marks then protect neither what follows that, nor what follows a line break.
    """
    others = ",;\r\n".replace(separator, "")
    formula = rf"""(^|[{others}])(?=(?:[^\S\r\n]|")*[=+@-])(?!\s*-\d+$)"""
    return re.sub(formula, r"\1'", text)


def cell(value: object, separator: str = ",") -> str:
    return escape_formula(plain(value), separator)


@contextlib.contextmanager
def no_warnings() -> Iterator[None]:
    logger = logging.getLogger("gensim_jose")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def described(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__


def to_json(value: Any) -> str:
    return json.dumps(
        value, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item)
    )


def progress(options: Namespace, message: str) -> None:
    if not options.quiet:
        print(plain(message), file=sys.stderr)


def show(options: Namespace, result: Any, lines: Iterable[str]) -> None:
    print(to_json(result) if options.json else "\n".join(map(plain, lines)))
