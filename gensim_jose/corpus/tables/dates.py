"""Parses dates. If a column does not show whether days or months come first, that is an error."""

from __future__ import annotations

import contextlib
import datetime
import functools
import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from gensim_jose.corpus.tables.cells import Value, as_text

Day = datetime.date

_TIME = r"(?:[T ,].*)?"
_YEAR_FIRST = re.compile(
    rf"([12]\d{{3}})[-/.年년] ?(\d\d?)(?:[-/.月월] ?(\d\d?)[.日일]?|[.月월])?{_TIME}"
)
_COMPACT = re.compile(rf"([12]\d{{3}})(\d\d)(\d\d){_TIME}")
_YEAR_LAST = re.compile(rf"(?:[A-Za-z]+\.?,? )?(\d\d?)[-/.] ?(\d\d?)[-/.] ?([12]\d{{3}}){_TIME}")
_CLOCK = re.compile(
    r"(?i)(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d+))?)? ?(?:([ap])m)? ?(Z|UTC|GMT(?![-+])|[-+]\d\d:?\d\d)?"
)
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:[-+:.Z\d]+)?")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = re.compile(rf"(?i)(?<![a-z])({'|'.join(_MONTHS)})")
_WORDS = (
    rf"(?i:({'|'.join(_MONTHS)})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?|[a-z]+day|mon|tues?|"
    r"wed|thu(rs)?|fri|sat|sun|st|nd|rd|th|of|at|t)"
)
# The words that a date may have without losing information when it is converted to ISO 8601.
_CONVERTIBLE_WORD = re.compile(rf"{_WORDS}|[年月日년월일]")
# The words that may occur in any date, including the names of time zones.
_DATE_WORD = re.compile(rf"{_WORDS}|(?i:[ap]m|z)|UTC|[A-Z]{{1,3}}T")
# Dates as Jira, Excel and Oracle write them: 22/Sep/25 or 22-Sep-25.
_SHORT_YEAR = re.compile(rf"(?i)(\d\d?)([-/])({'|'.join(_MONTHS)})\2(\d\d){_TIME}")
_DOTTED_YEAR_FIRST = re.compile(r"\d{4}\.\d+\.\d+")
ISO_PERIOD = re.compile(r"\d{4}(-\d\d){0,2}")  # a year, a month or a day
ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
COMPACT_DAY = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
LIKE_A_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?!\d)")
# Lower-case text that stands for a missing date.
MISSING_DATE_TEXTS = {"", "-", "n/a", "#n/a", "na", "nan", "nat", "none", "null"}
_EPOCHS = {"unix": Day(1970, 1, 1), "excel": Day(1899, 12, 30)}
# In seconds, this is in the year 2286. A larger number is taken to be in milliseconds or a finer
# unit.
_MAX_UNIX_SECONDS = 1e10
# These can be read as dates, but are more often numbers or versions, as 2023.1.1 is.
_NUMBER_OR_VERSION = re.compile(r"\d{4}(\.\d+|\.\d\.\d+|\.\d+\.\d|-\d)?")
# strptime ignores a week number unless a weekday is given too. This maps each directive for a week
# number to the first day of such a week.
_FIRST_DAY_OF_WEEK = {"%W": "1", "%V": "1", "%U": "0"}


class AmbiguousDateError(ValueError):
    """No date of a column shows whether the day or the month comes first."""


def _check_format(date_format: str) -> None:
    """Raise ValueError unless `date_format` names an epoch or is a usable ``strptime`` pattern."""
    fields = re.findall("%(.)", date_format)
    lacks_month = "d" in fields and not set(fields) & set("mbB")
    is_complete = set(fields) & set("YyG") and not lacks_month and len(set(fields)) == len(fields)
    if not is_complete and date_format not in _EPOCHS:
        raise ValueError(
            f"{date_format!r} is not a valid date format. Use %Y for the year, %m for the month "
            "and %d for the day, each once, or else pass 'unix' or 'excel'."
        )


def _parse_with_format(text: str, date_format: str) -> Day:
    """Parse a date with a ``strptime`` pattern, or as a "unix" or "excel" number."""
    if date_format in _EPOCHS:
        number = float(text)
        while date_format == "unix" and _MAX_UNIX_SECONDS < abs(number) < math.inf:
            number /= 1000
        days = number / 86_400 if date_format == "unix" else number
        return _EPOCHS[date_format] + datetime.timedelta(math.floor(days))
    if "%H" not in date_format and "%I" not in date_format:  # a time of day may follow
        text = re.sub(r"[T ,]+\d\d?:\d\d.*", "", text)
    for week, day in _FIRST_DAY_OF_WEEK.items():
        if week in date_format and not re.search("%[aAuwdj]", date_format):
            text, date_format = f"{text} {day}", f"{date_format} %w"
    return datetime.datetime.strptime(text, date_format).date()


def _parse_with_format_or_iso(text: str, date_format: str) -> Day:
    """Parse a date with `date_format` or else as ISO 8601, since a column may mix the two."""
    try:
        return _parse_with_format(text, date_format)
    except ValueError:
        if not ISO.fullmatch(text):
            raise
        return Day.fromisoformat(text[:10])


def infer_day_first(name: str, texts: Iterable[str], default: bool | None = None) -> bool | None:
    """Return whether the day comes before the month in dates such as 30/01/2024.

    A day or month number over 12 decides for the whole column, which is called `name`. Without such
    a number, return `default`. If that is None and the order matters, raise ``AmbiguousDateError``.
    """
    matches = [match for text in texts if (match := _YEAR_LAST.fullmatch(text))]
    days_first = [match[0] for match in matches if int(match[1]) > 12]
    months_first = [match[0] for match in matches if int(match[2]) > 12]
    ambiguous = [match[0] for match in matches if int(match[1]) != int(match[2])]
    if days_first and months_first:
        raise ValueError(
            f"the column {name!r} has both {days_first[0]!r} and {months_first[0]!r}, so its "
            "dates are in two orders. Put the day first in all of them, or the month."
        )
    if days_first or months_first:
        return bool(days_first)
    if ambiguous and default is None:
        sep = re.findall(r"[-/.] ?", ambiguous[0])[0]
        raise AmbiguousDateError(
            f"in the column {name!r}, {ambiguous[0]!r} may have its day or its month first. Pass "
            f"date_format='%d{sep}%m{sep}%Y' or date_format='%m{sep}%d{sep}%Y'"
        )
    return default


def _parse_without_format(text: str, is_day_first: bool) -> Day:
    """Parse a date in any of the recognised formats. A missing month or day counts as 1."""
    only_year = re.fullmatch(r"([12]\d{3})()()", text)
    if match := _COMPACT.fullmatch(text) or _YEAR_FIRST.fullmatch(text) or only_year:
        return Day(*(int(part or 1) for part in match.groups()))
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, match.groups())
        return Day(year, second, first) if is_day_first else Day(year, first, second)
    if match := _SHORT_YEAR.fullmatch(text):
        year = datetime.datetime.strptime(match[4], "%y").year
        return Day(year, _MONTHS.index(match[3].lower()) + 1, int(match[1]))
    # If the month is a name and the year has four digits, the order of the parts does not matter.
    without_time = re.sub(r"(?i)\d\d?(:\d\d[\d:.]*| ?[ap]m\b)( ?[-+]\d\d:?\d\d)?", "", text)
    months, numbers = (
        _MONTH.findall(without_time),
        sorted(map(int, re.findall(r"\d+", without_time))),
    )
    if len(months) != 1 or not 1 <= len(numbers) <= 2 or not 1000 <= numbers[-1] < 3000:
        raise ValueError("it needs one month, one four-digit year and at most one day")
    day = numbers[0] if len(numbers) == 2 else 1
    return Day(numbers[-1], _MONTHS.index(months[0].lower()) + 1, day)


def days(
    name: str,
    values: Iterable[Value],
    date_format: str | None,
    default_day_first: bool | None = None,
) -> list[Day | None]:
    """Parse the column `name`, and return each value's calendar day, or None if it is missing.

    The day is the one that is written, whatever its time zone. `default_day_first` applies if the
    dates do not show the order of day and month.
    """
    texts = [as_text(value).strip() for value in values]
    distinct = [text for text in dict.fromkeys(texts) if text.lower() not in MISSING_DATE_TEXTS]
    if date_format:
        _check_format(date_format)
    is_day_first = not date_format and bool(infer_day_first(name, distinct, default_day_first))
    parsed = {}
    for text in distinct:
        try:
            if date_format:
                parsed[text] = _parse_with_format_or_iso(text, date_format)
            else:
                parsed[text] = _parse_without_format(text, is_day_first)
        except (ValueError, OverflowError) as error:
            raise ValueError(
                f"in the column {name!r}, {text[:40]!r} is not a date that can be read ({error}). "
                "Pass date_format= with a pattern such as '%d/%m/%y', or 'unix' or 'excel'. If it "
                "is no date, empty that cell."
            ) from None
    return [parsed.get(text) for text in texts]


def _is_other_date_format(text: str) -> bool:
    """Return whether a string may be a date whose order as text is not its order in time."""
    return bool(re.search(r"\d", text)) and not ISO_DAY.match(text)


@functools.lru_cache  # A filter compares every date of a column with the same few bounds.
def _parse_if_iso_time(text: str) -> datetime.datetime | str:
    """Return an ISO date that has a time of day as a ``datetime``, and other text unchanged."""
    if ":" in text and isinstance(date := parse_if_iso_date(text), DateText):
        return date.moment.replace(tzinfo=date.zone)
    return text


def _make_comparison(compare: Callable[[Any, Any], bool]) -> Callable[[DateText, object], bool]:
    """Return a comparison method for ``DateText``, which compares with dates or as text."""

    is_ordering = compare not in (operator.eq, operator.ne)

    def method(text: DateText, other: object) -> bool:
        if isinstance(other, np.datetime64):
            other = other.astype("datetime64[us]").item()
        if type(other) is str:
            # As text, "2024-02-01 12:00" would come before "2024-02-01T08:00".
            other = _parse_if_iso_time(other)
        if isinstance(other, datetime.datetime):
            is_zoned = text.zone and other.tzinfo
            moment = text.moment.replace(tzinfo=text.zone if is_zoned else other.tzinfo)
            return bool(compare(moment, other))
        if isinstance(other, Day):
            return compare(text.moment.date(), other)
        if type(other) is str and ISO_PERIOD.fullmatch(other):
            # As on the command line, `== "2024-03"` and `<= "2024-03"` include all of March.
            return compare(text.moment.isoformat()[: len(other)], other)
        if type(other) is str and is_ordering and _is_other_date_format(other):
            raise ValueError(f"cannot compare dates with {other!r}; write it as in '2024-06-15'")
        return compare(str(text), other)

    return method


class DateText(str):
    """A date as it was written: a string that also compares with dates and has their attributes."""

    moment: datetime.datetime  # the local time as written, without a time zone
    zone: datetime.tzinfo | None

    @classmethod
    def from_text(cls, text: str, day: Day) -> DateText:
        """Create a ``DateText`` for an already parsed `day`, with any time of day in `text`."""
        date, time = cls(text), datetime.time()
        if clock := _CLOCK.search(text):
            hour, minute, second, fraction, meridiem, zone = clock.groups("")
            zone = "Z" if zone.isalpha() else zone
            hours = int(hour) % 12 + 12 * (meridiem.lower() == "p") if meridiem else int(hour)
            with contextlib.suppress(ValueError):
                tzinfo = datetime.datetime.strptime(zone, "%z").tzinfo if zone else None
                microsecond = int(fraction.ljust(6, "0")[:6])
                time = datetime.time(hours, int(minute), int(second or 0), microsecond, tzinfo)
        date.moment, date.zone = datetime.datetime.combine(day, time, None), time.tzinfo
        return date

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "moment":
            raise AttributeError(name)
        return getattr(self.moment, name)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)

    __hash__ = str.__hash__
    __eq__, __ne__ = _make_comparison(operator.eq), _make_comparison(operator.ne)  # type: ignore[assignment]
    __lt__, __le__ = _make_comparison(operator.lt), _make_comparison(operator.le)  # type: ignore[assignment]
    __gt__, __ge__ = _make_comparison(operator.gt), _make_comparison(operator.ge)  # type: ignore[assignment]


def comparable(name: str, values: Sequence[Value]) -> list[Any]:
    """Convert a column's strings to ``DateText``, or to None where the date is missing.

    Other values are unchanged, and so is a column without any date. Raise ValueError if a value is
    not a date.
    """
    parsed_days = days(name, values, None)
    if not any(parsed_days):
        return list(values)
    for value, day in zip(values, parsed_days):
        if day and not all(map(_DATE_WORD.fullmatch, re.findall("[A-Za-z]+", str(value)))):
            raise ValueError(f"in the column {name!r}, {value!r} has words besides a date")
    return [
        (day and DateText.from_text(value, day)) if isinstance(value, str) else value
        for value, day in zip(values, parsed_days)
    ]


def parse_if_iso_date(value: Value) -> Value:
    """Return an ISO date as ``DateText``, and any other value unchanged.

    Other formats cannot be recognised reliably from a single value.
    """
    if isinstance(value, str) and ISO.fullmatch(value):
        with contextlib.suppress(ValueError):
            return DateText.from_text(value, Day.fromisoformat(value[:10]))
    return value


def date_parts(text: str) -> tuple[int, ...]:
    """Return a date's year, month, day, hour, minute and second, up to the last that is written."""
    (date,) = comparable("", [text])
    if not isinstance(date, DateText):
        raise ValueError(f"{text!r} is not a date")
    clock, day = _CLOCK.search(text), _CLOCK.sub("", text)
    if clock:
        count = 6 if clock[3] else 5
    else:
        count = 3 if _COMPACT.match(day) else len(re.findall(r"\d+", day) + _MONTH.findall(day))
    return tuple(date.moment.timetuple()[:count])


def parse_single(text: str) -> DateText:
    """Parse one date without its column. The month comes first, unless that number is over 12."""
    match = _YEAR_LAST.fullmatch(text)
    is_day_first = bool(match and int(match[1]) > 12)
    return DateText.from_text(text, _parse_without_format(text, is_day_first))


def looks_like_date(text: str) -> bool:
    """Return whether `text` parses without a format, and does not look like a number or version."""
    try:
        parse_single(text)
    except ValueError:
        return False
    words = re.findall("[A-Za-z]+", text)
    return not _NUMBER_OR_VERSION.fullmatch(text) and all(map(_DATE_WORD.fullmatch, words))


def is_certainly_date(text: str) -> bool:
    """Return whether `text` can only be a date, and converts to ISO 8601 without loss."""
    day = _CLOCK.sub("", text)
    return (
        len(re.findall(r"\d+", day) + _MONTH.findall(day)) == 3
        and not _DOTTED_YEAR_FIRST.fullmatch(text)
        and all(map(_CONVERTIBLE_WORD.fullmatch, re.findall(r"[^\W\d]+", day)))
        and looks_like_date(text)
    )
