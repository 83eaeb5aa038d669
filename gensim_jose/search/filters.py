"""Which documents have the wanted values in their kept columns."""

from __future__ import annotations

import contextlib
import functools
import logging
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core import arguments
from gensim_jose.corpus.tables import dates
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.search.documents import Documents

logger = logging.getLogger(__name__)

_SIGNS = {
    "=": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
}


class _Column:
    """A column's distinct values, so that each is parsed once, and tested once in a query."""

    def __init__(self, name: str, cells: Iterable[Any]) -> None:
        codes: dict[Any, int] = {}
        self.groups = np.array([codes.setdefault(cell, len(codes)) for cell in cells], np.int64)
        self.name, self.values = name, list(codes)

    @functools.cached_property
    def as_dates(self) -> list[Any]:
        texts = [each if each is None else as_text(each) for each in self.values]
        try:
            return dates.comparable(self.name, texts)
        except ValueError as error:
            cause = str(error).partition(". Pass")[0]
            raise ValueError(f"{cause}. To compare them, write the dates as 2025-07-01.") from None

    @functools.cached_property
    def for_functions(self) -> list[Any]:
        try:
            return dates.comparable(self.name, self.values)
        except ValueError:  # it is no column of dates
            return self.values


class Conditions(list[tuple[str, str]]):
    """The command line's signs and values for one column: any of the "=", and all the bounds."""


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _by_date(found: list[Any], sign: str, parts: tuple[int, ...]) -> list[bool]:
    return [
        isinstance(each, dates.DateText)
        and _SIGNS[sign](each.moment.timetuple()[: len(parts)], parts)
        for each in found
    ]


def _within(column: _Column, sign: str, bound: str) -> list[bool]:
    name, values = column.name, column.values
    texts = [
        text for each in values if (text := as_text(each).strip()).lower() not in dates.NO_DATE
    ]
    are_days = len(bound) == 4 and all(map(dates.COMPACT_DAY.fullmatch, texts))
    limit, others = _number(bound), [text for text in texts if _number(text) is None]
    if limit is not None and len(others) < len(texts) and not are_days:
        if others:
            raise ValueError(
                f"{others[0]!r} in the column {name!r} is no number; write it as 1200.5"
            )
        return [(n := _number(each)) is not None and _SIGNS[sign](n, limit) for each in values]
    try:
        parts = dates.parts_of(bound)
    except ValueError:
        raise ValueError(
            f"cannot compare {name!r}, which has {values[:3]}, with {bound!r}. Compare a column of "
            "numbers with a number, or one of dates with one such as 2025-07-01 or 2025-07."
        ) from None
    return _by_date(column.as_dates, sign, parts)


def _equal(column: _Column, wanted: list[Any]) -> list[bool]:
    """As text, since a CSV file has "5" where a frame has 5. A day takes in all its times."""
    texts = {as_text(each) for each in wanted}
    tests = [[as_text(value) in texts for value in column.values]]
    if days := [text for text in texts if dates.ISO_DAY.fullmatch(text)]:
        with contextlib.suppress(ValueError):
            tests += [_by_date(column.as_dates, "=", dates.parts_of(day)) for day in days]
    return list(map(any, zip(*tests)))


def _passes(column: _Column, wanted: Any) -> list[bool]:
    if isinstance(wanted, Conditions):
        tests = [_within(column, sign, bound) for sign, bound in wanted if sign != "="]
        if equals := [value for sign, value in wanted if sign == "="]:
            tests.append(_equal(column, equals))
        return list(map(all, zip(*tests)))
    if not callable(wanted):
        return _equal(column, arguments.one_or_many(wanted))
    values = column.for_functions
    try:
        return [value is not None and bool(wanted(value)) for value in values]
    except (TypeError, AttributeError):
        if any(isinstance(each, str) and dates.LIKE_A_DATE.match(each) for each in values):
            _ = column.as_dates  # this says why they are not dates
        raise


def allowed(entries: Documents, where: Mapping[str, Any]) -> NDArray[np.bool_]:
    is_allowed = np.ones(len(entries), bool)
    for name, wanted in where.items():
        if ("distinct", name) not in entries.cache:
            entries.cache["distinct", name] = _Column(name, entries.column(name))
        column = entries.cache["distinct", name]
        if not any(passes := _passes(column, wanted)):
            message = "no document passes the filter on %r, which has %s"
            logger.warning(message, name, column.values[:3])
        is_allowed &= np.array(passes, bool)[column.groups]
    return is_allowed
