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

_SIGNS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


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


def _within(name: str, values: list[Any], sign: str, bound: str) -> list[bool]:
    compare, numbers = _SIGNS[sign], list(map(_number, values))
    if (limit := _number(bound)) is not None and any(each is not None for each in numbers):
        return [each is not None and compare(each, limit) for each in numbers]
    try:
        parts = dates.parts_of(bound)
    except ValueError:
        raise ValueError(
            f"cannot compare {name!r}, which has {values[:3]}, with {bound!r}. Compare a column of "
            "numbers with a number, or one of dates with one such as 2025-07-01 or 2025-07."
        ) from None
    found = dates.comparable(name, [each if each is None else as_text(each) for each in values])
    return [
        isinstance(each, dates.DateText) and compare(each.moment.timetuple()[: len(parts)], parts)
        for each in found
    ]


def _passes(name: str, values: list[Any], wanted: Any) -> list[bool]:
    if isinstance(wanted, Conditions):
        tests = [_within(name, values, sign, bound) for sign, bound in wanted if sign != "="]
        if equals := [value for sign, value in wanted if sign == "="]:
            tests.append(_passes(name, values, equals))
        return list(map(all, zip(*tests)))
    if callable(wanted):
        with contextlib.suppress(ValueError):  # it is no column of dates
            values = dates.comparable(name, values)
        return [value is not None and bool(wanted(value)) for value in values]
    # As text, since a CSV file has "5" where a frame has 5.
    texts = {as_text(each) for each in arguments.one_or_many(wanted)}
    return [as_text(value) in texts for value in values]


def allowed(entries: Entries, where: Mapping[str, Any]) -> NDArray[np.bool_]:
    is_allowed = np.ones(len(entries), bool)
    for name, wanted in where.items():
        values, groups = _grouped(entries, name)
        passes = _passes(name, values, wanted)
        if not any(passes):
            logger.warning("no document passes the filter on %r, which has %s", name, values[:3])
        is_allowed &= np.array(passes, bool)[groups]
    return is_allowed
