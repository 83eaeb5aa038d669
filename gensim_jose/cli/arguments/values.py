"""Parsers of the flags' values."""

from __future__ import annotations

import argparse
import re
import sys
from typing import Any


class WarnIfRepeated(argparse.Action):
    """An action that keeps a flag's last value, and warns if that overrides a different value."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        options: argparse.Namespace,
        value: Any,
        flag: str | None = None,
    ) -> None:
        if getattr(options, self.dest) not in (None, value):
            print(f"gensim-jose: warning: only the last {flag} counts", file=sys.stderr)
        setattr(options, self.dest, value)


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"must be a positive integer, not {text!r}")
    return int(text)


def parse_sample(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be a number or auto, not {text!r}") from None


def parse_separator(text: str) -> str:
    separator = "\t" if text in ("tab", "\\t") else text
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"must be one character, or the word tab, not {text!r}")
    return separator


def parse_topic_count(text: str) -> int | str:
    return text if text == "auto" else parse_positive_int(text)


def parse_topic_numbers(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(,\d+)+", text):
        raise argparse.ArgumentTypeError(f"must be topic numbers such as 3,7, not {text!r}")
    return [int(number) for number in text.split(",")]


def parse_topic_name(text: str) -> tuple[int, str]:
    number, equals_sign, name = text.partition("=")
    if not equals_sign or not number.isdecimal():
        raise argparse.ArgumentTypeError(
            f"must be a topic's number and name, such as 3=Sport, not {text!r}"
        )
    return int(number), name


def parse_condition(text: str) -> tuple[str, ...]:
    """Split a filter into its column, its operator and its value."""
    if not (match := re.fullmatch(r"(?s)([^=]*?)(?:(?<!!)(=)(.*)|\s*([<>]=?)\s*([^=<>]+))", text)):
        raise argparse.ArgumentTypeError(
            f"must use =, <, <=, > or >=, as in desk=home or date>=2025-07-01, not {text!r}"
        )
    return tuple(part for part in match.groups() if part is not None)
