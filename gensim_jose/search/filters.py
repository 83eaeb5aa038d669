"""Which documents have the wanted values in their kept columns."""

from __future__ import annotations

import contextlib
import logging
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core import arguments
from gensim_jose.core.batch import Indices
from gensim_jose.corpus.tables import dates
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.search.entries import Entries

logger = logging.getLogger(__name__)

_SIGNS = {
    "=": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
}


def _grouped(entries: Entries, name: str) -> tuple[list[Any], Indices]:
    """Return a column's distinct values, so that each is tested once, and each entry's."""
    if ("groups", name) not in entries.cache:
        codes: dict[Any, int] = {}
        column = [codes.setdefault(value, len(codes)) for value in entries.column(name)]
        entries.cache["groups", name] = list(codes), np.array(column, np.int64)
    return entries.cache["groups", name]  # type: ignore[no-any-return]


class Conditions(list[tuple[str, str]]):
    """The command line's signs and values for one column: any of the "=", and all the bounds."""


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _as_dates(name: str, values: list[Any]) -> list[Any]:
    try:
        return dates.comparable(name, [each if each is None else as_text(each) for each in values])
    except ValueError as error:
        cause = str(error).partition(". Pass")[0]
        raise ValueError(f"{cause}. To compare them, write the dates as 2025-07-01.") from None


def _by_date(found: list[Any], sign: str, parts: tuple[int, ...]) -> list[bool]:
    return [
        isinstance(each, dates.DateText)
        and _SIGNS[sign](each.moment.timetuple()[: len(parts)], parts)
        for each in found
    ]


def _within(name: str, values: list[Any], sign: str, bound: str) -> list[bool]:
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
    return _by_date(_as_dates(name, values), sign, parts)


def _equal(name: str, values: list[Any], wanted: list[Any]) -> list[bool]:
    """As text, since a CSV file has "5" where a frame has 5. A day takes in all its times."""
    texts = {as_text(each) for each in wanted}
    tests = [[as_text(value) in texts for value in values]]
    if days := [text for text in texts if dates.ISO_DAY.fullmatch(text)]:
        with contextlib.suppress(ValueError):
            found = _as_dates(name, values)
            tests += [_by_date(found, "=", dates.parts_of(day)) for day in days]
    return list(map(any, zip(*tests)))


def _passes(name: str, values: list[Any], wanted: Any) -> list[bool]:
    if isinstance(wanted, Conditions):
        tests = [_within(name, values, sign, bound) for sign, bound in wanted if sign != "="]
        if equals := [value for sign, value in wanted if sign == "="]:
            tests.append(_equal(name, values, equals))
        return list(map(all, zip(*tests)))
    if not callable(wanted):
        return _equal(name, values, arguments.one_or_many(wanted))
    with contextlib.suppress(ValueError):  # it is no column of dates
        values = dates.comparable(name, values)
    try:
        return [value is not None and bool(wanted(value)) for value in values]
    except (TypeError, AttributeError):
        if any(isinstance(each, str) and dates.LIKE_A_DATE.match(each) for each in values):
            _as_dates(name, values)  # this says why they are not dates
        raise


def allowed(entries: Entries, where: Mapping[str, Any]) -> NDArray[np.bool_]:
    is_allowed = np.ones(len(entries), bool)
    for name, wanted in where.items():
        values, groups = _grouped(entries, name)
        passes = _passes(name, values, wanted)
        if not any(passes):
            logger.warning("no document passes the filter on %r, which has %s", name, values[:3])
        is_allowed &= np.array(passes, bool)[groups]
    return is_allowed
