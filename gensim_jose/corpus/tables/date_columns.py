"""Recognises kept columns of dates, and converts them to ISO 8601 text when they are stored.

Text that may not be a date, such as the version 2023.1.1, is stored unchanged. It is parsed only
when the user names its column in an operation that needs dates.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Union

from numpy.typing import NDArray

from gensim_jose.corpus.tables import dates
from gensim_jose.corpus.tables.cells import Value, as_text, as_value

Values = Union[Sequence[Value], NDArray[Any]]

_SAMPLE_SIZE = 200


def _present_texts(values: Iterable[Value]) -> Iterator[str]:
    """Yield the values as stripped text, and skip missing values such as "N/A"."""
    texts = (as_text(value).strip() for value in values)
    return (text for text in texts if text.lower() not in dates.MISSING_DATE_TEXTS)


def _sample(values: Values) -> list[str]:
    """Return evenly spaced values of a column, or its first values if all of those are missing."""
    spaced = list(_present_texts(values[:: 1 + len(values) // _SAMPLE_SIZE]))
    return spaced or [text for text, _ in zip(_present_texts(values), range(_SAMPLE_SIZE))]


def _as_iso(date: dates.DateText) -> Value:
    return as_value(date.moment.replace(tzinfo=date.zone))


def _is_date(text: str) -> bool:
    return bool(dates.ISO.fullmatch(text)) or dates.is_certainly_date(text)


def is_date_column(values: Values) -> bool:
    """Return whether most of a column's values look like dates, judging by a sample.

    The other values are then mistakes, which the code that needs the dates reports.
    """
    texts = _sample(values)
    return 2 * sum(map(dates.looks_like_date, texts)) > len(texts)


def has_only_dates(values: Values) -> bool:
    """Return whether every value that is not missing looks like a date."""
    texts = _present_texts(dict.fromkeys(values))
    return all(dates.ISO.fullmatch(text) or dates.looks_like_date(text) for text in texts)


def needs_parsing(values: Values, stored: Values = ()) -> bool:
    """Return whether `values` are certainly dates, and some are not yet in ISO format.

    A sample of the column's `stored` values must be dates too.
    """
    if not all(map(_is_date, _sample(values))):  # this rejects most columns quickly
        return False
    texts = list(_present_texts(dict.fromkeys(values)))
    is_all_iso = all(map(dates.ISO.fullmatch, texts))
    return not is_all_iso and all(map(_is_date, [*texts, *_sample(stored)]))


def parse(
    name: str, values: Values, is_day_first: bool | None, date_format: str | None = None
) -> tuple[list[Value], bool | None]:
    """Convert the dates of the column `name` to ISO text, and leave other values unchanged.

    Return the values, and whether the day comes before the month (None if that is unknown).
    `is_day_first` is the order of the earlier rows. It is used only if neither these dates nor
    `date_format` show the order.
    """
    texts = list(_present_texts(dict.fromkeys(values)))
    if not date_format:
        is_day_first = dates.infer_day_first(name, texts, is_day_first)
    elif order := re.match("%([dm]).%[dm].%Y", date_format):
        is_day_first = order[1] == "d"
    parsed = {
        text: _as_iso(dates.DateText.from_text(text, day))
        for text, day in zip(texts, dates.days(name, texts, date_format, is_day_first))
        if day and not dates.ISO.fullmatch(text) and (date_format or dates.is_certainly_date(text))
    }
    return [parsed.get(as_text(value).strip(), value) for value in values], is_day_first


def canonical(values: Sequence[Value]) -> list[str]:
    """Return each date as ISO text, so that different spellings of a date compare equal.

    A missing value becomes "", and a value that is not a date becomes its stripped text.
    """
    converted = {}
    for text in _present_texts(dict.fromkeys(values)):
        try:
            converted[text] = str(_as_iso(dates.parse_single(text)))
        except ValueError:
            converted[text] = text
    return [converted.get(as_text(value).strip(), "") for value in values]


def as_datetimes(values: Sequence[Value]) -> list[Any] | None:
    """Convert a column of ISO dates to datetimes. Return None if it is not such a column."""
    parsed = {}
    for text in _present_texts(dict.fromkeys(values)):
        if not isinstance(date := dates.parse_if_iso_date(text), dates.DateText):
            return None
        parsed[text] = date.moment.replace(tzinfo=date.zone)
    return [parsed.get(as_text(value).strip()) for value in values] if parsed else None
