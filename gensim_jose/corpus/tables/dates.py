"""Parsing dates, without guessing whether the day or the month comes first."""

from __future__ import annotations

import contextlib
import datetime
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
_WORD_THAT_ISO_KEEPS = re.compile(rf"{_WORDS}|[年月日년월일]")
_WORD_OF_A_DATE = re.compile(rf"{_WORDS}|(?i:[ap]m|z)|UTC|[A-Z]{{1,3}}T")
# As Jira, Excel and Oracle write a date: 22/Sep/25 or 22-Sep-25.
_SHORT_YEAR = re.compile(rf"(?i)(\d\d?)([-/])({'|'.join(_MONTHS)})\2(\d\d){_TIME}")
_DOTTED_YEAR_FIRST = re.compile(r"\d{4}\.\d+\.\d+")
ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
COMPACT_DAY = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
LIKE_A_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?!\d)")
NO_DATE = {"", "-", "n/a", "#n/a", "na", "nan", "nat", "none", "null"}
_EPOCHS = {"unix": Day(1970, 1, 1), "excel": Day(1899, 12, 30)}
# As seconds, this is in the year 2286. A larger number counts milliseconds, or less.
_MOST_SECONDS = 1e10
# These can be read as dates, but are more often numbers or versions, as 2023.1.1 is.
_NUMBER_OR_VERSION = re.compile(r"\d{4}(\.\d+|\.\d\.\d+|\.\d+\.\d|-\d)?")
# strptime ignores a week's number unless it has a day too. These are each kind's first day.
_FIRST_DAY_OF_WEEK = {"%W": "1", "%V": "1", "%U": "0"}


class AmbiguousDateError(ValueError):
    """No date of a column shows whether the day or the month comes first."""


def _check(date_format: str) -> None:
    fields = re.findall("%(.)", date_format)
    lacks_month = "d" in fields and not set(fields) & set("mbB")
    is_whole = set(fields) & set("YyG") and not lacks_month and len(set(fields)) == len(fields)
    if not is_whole and date_format not in _EPOCHS:
        raise ValueError(
            f"{date_format!r} is no pattern for a date. One has %Y for the year, %m for the month "
            "and %d for the day, each once; or else it is 'unix' or 'excel'."
        )


def _stated(text: str, date_format: str) -> Day:
    if date_format in _EPOCHS:
        number = float(text)
        while date_format == "unix" and _MOST_SECONDS < abs(number) < math.inf:
            number /= 1000
        days = number / 86_400 if date_format == "unix" else number
        return _EPOCHS[date_format] + datetime.timedelta(math.floor(days))
    if "%H" not in date_format and "%I" not in date_format:  # a time of day may follow
        text = re.sub(r"[T ,]+\d\d?:\d\d.*", "", text)
    for week, day in _FIRST_DAY_OF_WEEK.items():
        if week in date_format and not re.search("%[aAuwdj]", date_format):
            text, date_format = f"{text} {day}", f"{date_format} %w"
    return datetime.datetime.strptime(text, date_format).date()


def _stated_or_iso(text: str, date_format: str) -> Day:
    """A column may hold ISO dates beside those that need the pattern."""
    try:
        return _stated(text, date_format)
    except ValueError:
        if not ISO.fullmatch(text):
            raise
        return Day.fromisoformat(text[:10])


def day_comes_first(name: str, texts: Iterable[str], usually: bool | None = None) -> bool | None:
    """Any number over 12 settles it for the whole column. Without one, it is as `usually`."""
    found = [match for text in texts if (match := _YEAR_LAST.fullmatch(text))]
    days_first = [match[0] for match in found if int(match[1]) > 12]
    months_first = [match[0] for match in found if int(match[2]) > 12]
    unequal = [match[0] for match in found if int(match[1]) != int(match[2])]
    if days_first and months_first:
        raise ValueError(
            f"the column {name!r} has both {days_first[0]!r} and {months_first[0]!r}, so its "
            "dates are in two orders. Write them in one."
        )
    if days_first or months_first:
        return bool(days_first)
    if unequal and usually is None:
        mark = re.findall(r"[-/.] ?", unequal[0])[0]
        raise AmbiguousDateError(
            f"in the column {name!r}, {unequal[0]!r} may have its day or its month first. Pass "
            f"date_format='%d{mark}%m{mark}%Y' or date_format='%m{mark}%d{mark}%Y'"
        )
    return usually


def _plain(text: str, is_day_first: bool) -> Day:
    only_year = re.fullmatch(r"([12]\d{3})()()", text)
    if match := _COMPACT.fullmatch(text) or _YEAR_FIRST.fullmatch(text) or only_year:
        return Day(*(int(part or 1) for part in match.groups()))
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, match.groups())
        return Day(year, second, first) if is_day_first else Day(year, first, second)
    if match := _SHORT_YEAR.fullmatch(text):
        year = datetime.datetime.strptime(match[4], "%y").year
        return Day(year, _MONTHS.index(match[3].lower()) + 1, int(match[1]))
    # With the month in letters and the year in full, the order cannot mislead.
    timeless = re.sub(r"(?i)\d\d?(:\d\d[\d:.]*| ?[ap]m\b)( ?[-+]\d\d:?\d\d)?", "", text)
    months, numbers = _MONTH.findall(timeless), sorted(map(int, re.findall(r"\d+", timeless)))
    if len(months) != 1 or not 1 <= len(numbers) <= 2 or not 1000 <= numbers[-1] < 3000:
        raise ValueError("it needs one month, one whole year and at most one day")
    return Day(numbers[-1], _MONTHS.index(months[0].lower()) + 1, ([1, *numbers])[-2])


def days(
    name: str, values: Iterable[Value], date_format: str | None, usually: bool | None = None
) -> list[Day | None]:
    """Each day is the one that is written, whatever its time zone."""
    texts = [as_text(value).strip() for value in values]
    distinct = [text for text in dict.fromkeys(texts) if text.lower() not in NO_DATE]
    if date_format:
        _check(date_format)
    is_day_first = not date_format and bool(day_comes_first(name, distinct, usually))
    parsed = {}
    for text in distinct:
        try:
            if date_format:
                parsed[text] = _stated_or_iso(text, date_format)
            else:
                parsed[text] = _plain(text, is_day_first)
        except (ValueError, OverflowError) as error:
            raise ValueError(
                f"in the column {name!r}, {text[:40]!r} is not a date that can be read ({error}). "
                "Pass date_format= with a pattern such as '%d/%m/%y', or 'unix' or 'excel'."
            ) from None
    return [parsed.get(text) for text in texts]


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[[DateText, object], bool]:
    def method(text: DateText, other: object) -> bool:
        if isinstance(other, np.datetime64):
            other = other.astype("datetime64[us]").item()
        if isinstance(other, datetime.datetime):
            is_zoned = text.zone and other.tzinfo
            ours = text.moment.replace(tzinfo=text.zone if is_zoned else other.tzinfo)
            return bool(compare(ours, other))
        if isinstance(other, Day):
            return compare(text.moment.date(), other)
        return compare(str(text), other)

    return method


class DateText(str):
    """A date as it was written. It is text, but also compares with dates, and has their parts."""

    moment: datetime.datetime  # on the clock that it was written by
    zone: datetime.tzinfo | None

    @classmethod
    def of(cls, text: str, day: Day) -> DateText:
        made, time = cls(text), datetime.time()
        if clock := _CLOCK.search(text):
            hour, minute, second, fraction, half, zone = clock.groups("")
            zone = "Z" if zone.isalpha() else zone
            hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
            with contextlib.suppress(ValueError):
                zoned = datetime.datetime.strptime(zone, "%z").tzinfo if zone else None
                micro = int(fraction.ljust(6, "0")[:6])
                time = datetime.time(hours, int(minute), int(second or 0), micro, zoned)
        made.moment, made.zone = datetime.datetime.combine(day, time, None), time.tzinfo
        return made

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "moment":
            raise AttributeError(name)
        return getattr(self.moment, name)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)

    __hash__ = str.__hash__
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)  # type: ignore[assignment]
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)  # type: ignore[assignment]
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)  # type: ignore[assignment]


def comparable(name: str, values: Sequence[Value]) -> list[Any]:
    """Turn a column's text into ``DateText``, or None where it is missing. Other values stay."""
    found = days(name, values, None)
    if not any(found):
        return list(values)
    for value, day in zip(values, found):
        if day and not all(map(_WORD_OF_A_DATE.fullmatch, re.findall("[A-Za-z]+", str(value)))):
            raise ValueError(f"in the column {name!r}, {value!r} is more than a date")
    return [
        (day and DateText.of(value, day)) if isinstance(value, str) else value
        for value, day in zip(values, found)
    ]


def if_date(value: Value) -> Value:
    """A single value can only be known for a date if it is in ISO's form."""
    if isinstance(value, str) and ISO.fullmatch(value):
        with contextlib.suppress(ValueError):
            return DateText.of(value, Day.fromisoformat(value[:10]))
    return value


def parts_of(text: str) -> tuple[int, ...]:
    """Return a date's year, month, day and time, as far as they are written."""
    (date,) = comparable("", [text])
    if not isinstance(date, DateText):
        raise ValueError(f"{text!r} is no date")
    clock, day = _CLOCK.search(text), _CLOCK.sub("", text)
    if clock:
        count = 6 if clock[3] else 5
    else:
        count = 3 if _COMPACT.match(day) else len(re.findall(r"\d+", day) + _MONTH.findall(day))
    return tuple(date.moment.timetuple()[:count])


def read_alone(text: str) -> DateText:
    """Read one date, whatever its column. Unless a number over 12 says otherwise, month first."""
    match = _YEAR_LAST.fullmatch(text)
    return DateText.of(text, _plain(text, is_day_first=bool(match and int(match[1]) > 12)))


def looks_like_date(text: str) -> bool:
    """Whether this can be read without a pattern, and is not more likely a number or a version."""
    try:
        read_alone(text)
    except ValueError:
        return False
    words = re.findall("[A-Za-z]+", text)
    return not _NUMBER_OR_VERSION.fullmatch(text) and all(map(_WORD_OF_A_DATE.fullmatch, words))


def is_plainly_date(text: str) -> bool:
    """Whether this can only be a date, and ISO 8601 can say all that it does."""
    day = _CLOCK.sub("", text)
    return (
        len(re.findall(r"\d+", day) + _MONTH.findall(day)) == 3
        and not _DOTTED_YEAR_FIRST.fullmatch(text)
        and all(map(_WORD_THAT_ISO_KEEPS.fullmatch, re.findall(r"[^\W\d]+", day)))
        and looks_like_date(text)
    )
