"""Counting documents by topic and by the values of kept columns."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core import arguments, extras
from gensim_jose.core.batch import Indices
from gensim_jose.corpus.tables import date_columns, dates
from gensim_jose.corpus.tables.cells import as_text, without_zero_fraction
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE

with extras.needs("plot"):
    import pandas

logger = logging.getLogger(__name__)

PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
MISSING = "(missing)"
NO_TOPIC = "(none)"
MAX_ROWS = 1 << 20  # in a table of counts; this is Excel's limit for a sheet


def categorise(name: str, values: NDArray[Any], period: str | None, date_format: str | None) -> Any:
    """Return the values of the column `name` as a ``pandas.Categorical``.

    With a `period`, the values are read as dates, and the categories are all the periods from the
    first to the last, including those without documents.
    """
    if period is None:
        texts = [as_text(value).strip() or None for value in values]
        # pandas may store strings with Arrow, which rejects lone surrogates.
        texts = [text and text.encode(errors="replace").decode() for text in texts]
        # If one table has 7 and another has 7.0, they are the same category.
        spellings = set(filter(None, texts))
        same = {text: n for text in spellings if (n := without_zero_fraction(text)) in spellings}
        texts = [text and same.get(text, text) for text in texts]
        distinct = sorted(set(texts) - {None}, key=lambda text: _natural_sort_key(str(text)))
        return pandas.Categorical(texts, distinct)
    frequency = PERIODS[arguments.choice("period", period, tuple(PERIODS))]
    codes, days = pandas.factorize(np.array(dates.days(name, values, date_format), object))
    if not len(days):
        raise ValueError(f"the column {name!r} contains no dates")
    periods = pandas.PeriodIndex([pandas.Period(day, frequency) for day in days])
    offsets = periods.asi8 - periods.min().ordinal
    if offsets.max() >= MAX_ROWS:
        raise ValueError(
            f"the column {name!r} runs from {min(days)} to {max(days)}, which is too many periods; "
            "check those dates"
        )
    all_periods = pandas.period_range(periods.min(), periods.max())
    names = [
        str(one_period).partition("/")[0] for one_period in all_periods
    ]  # a week is named by its Monday
    return pandas.Categorical.from_codes(np.where(codes < 0, -1, offsets[codes]), names)


def _natural_sort_key(text: str) -> tuple[int, str]:
    """Sort whole numbers first, by their length, and then other texts, ignoring case."""
    return (len(text) if text.isdecimal() else 1 << 30), text.casefold()


def _cross_tabulate(
    categoricals: Sequence[Any], numbers: Indices, topics: Sequence[Topic]
) -> NDArray[np.int64]:
    """Count the documents, with an axis for each of `categoricals` and a last axis for the topics.

    The last index on each axis counts the documents that have a missing value, or no topic.
    """
    sorted_numbers = np.array([NONE, *(topic.number for topic in topics)])
    shape = [*(len(column.categories) + 1 for column in categoricals), len(sorted_numbers)]
    if math.prod(shape[:-1]) > MAX_ROWS:
        raise ValueError(f"the table would have over {MAX_ROWS:,} rows; count by fewer values")
    counts = np.zeros(shape, np.int64)
    np.add.at(
        counts,
        (*(column.codes for column in categoricals), np.searchsorted(sorted_numbers, numbers) - 1),
        1,
    )
    return counts


def counts_frame(
    columns: Mapping[str, NDArray[Any]],
    numbers: Indices,
    topics: Sequence[Topic],
    period: str | None,
    date_format: str | None,
) -> Any:
    """Return the table for ``TopicModel.counts``. `numbers` gives each document's topic.

    `period` applies to the columns that look like dates or, if none does, to the last column.
    """
    if date_format and not period:
        raise ValueError("date_format needs a period, such as period='month'")
    date_names = [name for name in columns if date_columns.is_date_column(columns[name])]
    date_names = date_names or list(columns)[-1:]
    categoricals = [
        categorise(name, values, period if name in date_names else None, date_format)
        for name, values in columns.items()
    ]
    levels = [
        [*column.categories, MISSING] if (column.codes < 0).any() else list(column.categories)
        for column in categoricals
    ]
    counts = _cross_tabulate(categoricals, numbers, topics)[
        tuple(slice(len(level)) for level in levels)
    ]
    index = pandas.MultiIndex.from_product(levels, names=list(columns))
    frame = pandas.DataFrame(
        counts.reshape(len(index), len(topics) + 1),
        index if len(levels) > 1 else index.get_level_values(0),
        [*(topic.title for topic in topics), NO_TOPIC],
    )
    return frame if frame[NO_TOPIC].any() else frame.iloc[:, :-1]
