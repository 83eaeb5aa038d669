"""Filtering documents by their kept columns, for the ``where`` argument of a search.

Each filter is tested on a column's distinct values, and the results are then mapped to the entries.
"""

from __future__ import annotations

import functools
import logging
import operator
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core import arguments
from gensim_jose.corpus.tables import date_columns, dates
from gensim_jose.corpus.tables.cells import as_text, without_zero_fraction
from gensim_jose.search.documents import Searchable

logger = logging.getLogger(__name__)

_OPERATORS = {
    "=": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
}


class _Column:
    """A kept column as its distinct values, so that each value is parsed and tested only once."""

    def __init__(self, name: str, cells: NDArray[Any]) -> None:
        codes: dict[Any, int] = {}
        # For each entry, the index of its value in `values`.
        self.value_indices = np.array(
            [codes.setdefault(cell, len(codes)) for cell in cells], np.int64
        )
        self.name, self.values = name, list(codes)
        self.has_dates = date_columns.is_date_column(cells)

    def _read_dates(self, texts: list[str | None]) -> list[Any]:
        try:
            return dates.comparable(self.name, texts)
        except ValueError as error:
            # The error's advice to pass date_format= does not apply to a search.
            cause = str(error).partition(". Pass")[0]
            advice = "Correct the column, and write its dates as 2025-07-01."
            if isinstance(error, dates.AmbiguousDateError):
                advice += " For a collection, you can instead add its table again with date_format="
            raise ValueError(f"{cause}. {advice}") from None

    @functools.cached_property
    def as_dates(self) -> list[Any]:
        """The values as dates. Raises ``ValueError`` if they cannot be read as dates."""
        return self._read_dates([None if each is None else as_text(each) for each in self.values])

    @functools.cached_property
    def dates_for_equality(self) -> list[Any]:
        """The values as dates, with None for text such as "TBD", which cannot equal any date."""
        texts = map(as_text, self.values)
        try:
            return self._read_dates([text if re.search(r"\d", text) else None for text in texts])
        except ValueError:
            if self.has_dates:
                raise
            return [None] * len(self.values)

    @functools.cached_property
    def predicate_arguments(self) -> list[Any]:
        """The values as they are passed to a user's function: as dates, if they are dates."""
        try:
            return dates.comparable(self.name, self.values)
        except ValueError:
            # Comparing unreadable dates as text would give wrong results, so `as_dates` raises.
            return self.as_dates if self.has_dates else self.values


class Conditions(list[tuple[str, str]]):
    """The (operator, value) pairs that ``--where`` gives for one column.

    A cell passes if it satisfies every inequality, and equals any of the "=" values if there are
    some.
    """


def _parse_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _compare_dates(values: list[Any], sign: str, parts: tuple[int, ...]) -> list[bool]:
    """Compare dates with `parts`, which are a year, a month, a day and so on, as far as given."""
    return [
        isinstance(value, dates.DateText)
        and _OPERATORS[sign](value.moment.timetuple()[: len(parts)], parts)
        for value in values
    ]


def _parse_bound(column: _Column, bound: str) -> tuple[int, ...]:
    """Return the year, month and so on of the date that a filter compares with."""
    try:
        return dates.date_parts(bound)
    except ValueError:
        raise ValueError(
            f"cannot compare {column.name!r}, which has {column.values[:3]}, with {bound!r}. "
            "Compare a column of numbers with a number, or a column of dates with a date such as "
            "2025-07-01 or 2025-07."
        ) from None


def _compare_with_bound(column: _Column, sign: str, bound: str) -> list[bool]:
    """Compare the values with `bound`: as numbers if both are numbers, and otherwise as dates."""
    name, values = column.name, column.values
    stripped = (as_text(value).strip() for value in values)
    texts = [text for text in stripped if text.lower() not in dates.MISSING_DATE_TEXTS]
    # A year and days such as 20250701 look like numbers, but must be compared as dates.
    is_year_with_days = len(bound) == 4 and all(map(dates.COMPACT_DAY.fullmatch, texts))
    limit = _parse_number(bound)
    non_numbers = [text for text in texts if _parse_number(text) is None]
    if limit is not None and len(non_numbers) < len(texts) and not is_year_with_days:
        if non_numbers:
            raise ValueError(
                f"{non_numbers[0]!r} in the column {name!r} is not a number; write numbers in a "
                "form such as 1200.5"
            )
        numbers = map(_parse_number, values)
        return [number is not None and _OPERATORS[sign](number, limit) for number in numbers]
    parts = _parse_bound(column, bound)
    return _compare_dates(column.as_dates, sign, parts)


def _equals_any(column: _Column, wanted: list[Any]) -> list[bool]:
    """Test whether each value is among `wanted`. A day, month or year matches any time within it.

    Values are compared as text, because a CSV file has "5" or "5.0" where a data frame has 5.
    """
    texts = {without_zero_fraction(as_text(value)) for value in wanted}
    tests = [[without_zero_fraction(as_text(value)) in texts for value in column.values]]
    for period in filter(dates.ISO_PERIOD.fullmatch, texts):
        # Four digits alone are a year only in a column of dates.
        if (column.has_dates or "-" in period) and any(column.dates_for_equality):
            parts = _parse_bound(column, period)
            tests.append(_compare_dates(column.dates_for_equality, "=", parts))
    return list(map(any, zip(*tests)))


def _test_values(column: _Column, wanted: Any) -> list[bool]:
    """Test each value against `wanted`: ``Conditions``, a function, a value or a list of values."""
    if isinstance(wanted, Conditions):
        tests = [_compare_with_bound(column, sign, bound) for sign, bound in wanted if sign != "="]
        if equals := [value for sign, value in wanted if sign == "="]:
            tests.append(_equals_any(column, equals))
        return list(map(all, zip(*tests)))
    if not callable(wanted):
        return _equals_any(column, arguments.as_item_list(wanted))
    values = column.predicate_arguments
    try:
        return [value is not None and bool(wanted(value)) for value in values]
    except (TypeError, AttributeError) as error:
        if any(isinstance(value, str) and dates.LIKE_A_DATE.match(value) for value in values):
            _ = column.as_dates  # raises an error that explains why they were not read as dates
        if any(isinstance(value, str) and _parse_number(value) is not None for value in values):
            raise TypeError(
                f"the function for the column {column.name!r} failed: {error}. That column holds "
                "numbers as text, as any from a CSV file does, so convert them with float()."
            ) from error
        raise


def allowed_entries(entries: Searchable, where: Mapping[str, Any]) -> NDArray[np.bool_]:
    """Mark the entries that pass every filter in `where`."""
    is_allowed = np.ones(len(entries), bool)
    for name, wanted in where.items():
        if ("distinct", name) not in entries.cache:
            entries.cache["distinct", name] = _Column(name, entries.column(name))
        column = entries.cache["distinct", name]
        if not any(passes := _test_values(column, wanted)):
            message = "no document passes the filter on %r, which has values such as %s"
            logger.warning(message, name, column.values[:3])
        is_allowed &= np.array(passes, bool)[column.value_indices]
    return is_allowed
