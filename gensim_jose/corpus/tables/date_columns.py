"""Kept columns of dates. They are parsed when they are stored, and are ISO 8601 text from then on.

Text that may be something else, such as the version 2023.1.1, is stored as it is. It is read as a
date only when a user asks for that, by naming its column.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Union

from numpy.typing import NDArray

from gensim_jose.corpus.tables import dates
from gensim_jose.corpus.tables.cells import Value, as_text, as_value

Values = Union[Sequence[Value], NDArray[Any]]

_VALUES_TO_JUDGE = 200


def _texts(values: Iterable[Value]) -> Iterator[str]:
    texts = (as_text(value).strip() for value in values)
    return (text for text in texts if text.lower() not in dates.NO_DATE)


def _sample(values: Values) -> list[str]:
    """Return some values from all over a column, or the first if the column is mostly empty."""
    spread = list(_texts(values[:: 1 + len(values) // _VALUES_TO_JUDGE]))
    return spread or [text for text, _ in zip(_texts(values), range(_VALUES_TO_JUDGE))]


def _as_iso(date: dates.DateText) -> Value:
    return as_value(date.moment.replace(tzinfo=date.zone))


def _is_date(text: str) -> bool:
    return bool(dates.ISO.fullmatch(text)) or dates.is_plainly_date(text)


def holds_dates(values: Values) -> bool:
    """Judge by a sample whether a column can be read as dates without a pattern."""
    texts = _sample(values)
    return bool(texts) and all(map(dates.looks_like_date, texts))


def needs_parsing(values: Values, stored: Values = ()) -> bool:
    """Whether these new values, and a sample of the `stored` ones, can only be dates."""
    return (
        all(map(_is_date, _sample(values)))
        and not all(map(dates.ISO.fullmatch, texts := list(_texts(dict.fromkeys(values)))))
        and all(map(_is_date, [*texts, *_sample(stored)]))
    )


def parse(
    name: str, values: Values, is_day_first: bool | None, date_format: str | None = None
) -> tuple[list[Value], bool | None]:
    """Return dates as ISO text, and whether their day came first.

    `is_day_first` says that of the earlier rows, and counts only if these dates do not show it.
    """
    texts = list(_texts(dict.fromkeys(values)))
    if not date_format:
        is_day_first = dates.day_comes_first(name, texts, is_day_first)
    elif order := re.match("%([dm]).%[dm].%Y", date_format):
        is_day_first = order[1] == "d"
    parsed = {
        text: _as_iso(dates.DateText.of(text, day))
        for text, day in zip(texts, dates.days(name, texts, date_format, is_day_first))
        if day and not dates.ISO.fullmatch(text) and (date_format or dates.is_plainly_date(text))
    }
    return [parsed.get(as_text(value).strip(), value) for value in values], is_day_first


def canonical(values: Sequence[Value]) -> list[str]:
    """Return text that is equal for every spelling of a date, and "" for a missing one."""
    read = {}
    for text in _texts(dict.fromkeys(values)):
        try:
            read[text] = str(_as_iso(dates.read_alone(text)))
        except ValueError:
            read[text] = text
    return [read.get(as_text(value).strip(), "") for value in values]


def as_datetimes(values: Sequence[Value]) -> list[Any] | None:
    """Return a column of stored dates as datetimes, or None if it is no such column."""
    parsed = {}
    for text in _texts(dict.fromkeys(values)):
        if not isinstance(date := dates.if_date(text), dates.DateText):
            return None
        parsed[text] = date.moment.replace(tzinfo=date.zone)
    return [parsed.get(as_text(value).strip()) for value in values] if parsed else None
