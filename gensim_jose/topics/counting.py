"""Documents by topic and by a kept column."""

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
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE

with extras.needs("plot"):
    import pandas

logger = logging.getLogger(__name__)

PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
MISSING = "(missing)"
NO_TOPIC = "(none)"
MAX_ROWS = 1 << 20  # of a table of counts; a sheet holds no more


def groups_of(name: str, values: NDArray[Any], period: str | None, date_format: str | None) -> Any:
    """Return the values as a ``Categorical``. Periods in which nothing happened are there too."""
    if period is None:
        texts = [as_text(value).strip() or None for value in values]
        texts = [text and text.encode(errors="replace").decode() for text in texts]  # for Arrow
        distinct = sorted(set(texts) - {None}, key=lambda text: _natural(str(text)))
        return pandas.Categorical(texts, distinct)
    frequency = PERIODS[arguments.choice("period", period, tuple(PERIODS))]
    codes, days = pandas.factorize(np.array(dates.days(name, values, date_format), object))
    if not len(days):
        raise ValueError(f"the column {name!r} holds no dates")
    periods = pandas.PeriodIndex([pandas.Period(day, frequency) for day in days])
    steps = periods.asi8 - periods.min().ordinal
    if steps.max() >= MAX_ROWS:
        raise ValueError(f"the column {name!r} runs from {min(days)} to {max(days)}; check those")
    every = pandas.period_range(periods.min(), periods.max())
    names = [str(each).partition("/")[0] for each in every]  # a week is named by its Monday
    return pandas.Categorical.from_codes(np.where(codes < 0, -1, steps[codes]), names)


def _natural(text: str) -> tuple[int, str]:
    return (len(text) if text.isdecimal() else 1 << 30), text.casefold()


def tally(groups: Sequence[Any], numbers: Indices, topics: Sequence[Topic]) -> NDArray[np.int64]:
    """Count by each of the groups and then by topic. The last place of each axis is for none."""
    order = np.array([NONE, *(topic.number for topic in topics)])
    shape = [*(len(each.categories) + 1 for each in groups), len(order)]
    if math.prod(shape[:-1]) > MAX_ROWS:
        raise ValueError(f"that table would have over {MAX_ROWS:,} rows; count by fewer values")
    counts = np.zeros(shape, np.int64)
    np.add.at(counts, (*(each.codes for each in groups), np.searchsorted(order, numbers) - 1), 1)
    return counts


def table(
    columns: Mapping[str, NDArray[Any]],
    numbers: Indices,
    topics: Sequence[Topic],
    period: str | None,
    date_format: str | None,
) -> Any:
    """A period applies to the columns that hold dates or, if none plainly does, to the last."""
    if date_format and not period:
        raise ValueError("date_format needs a period, such as period='month'")
    dated = [name for name in columns if date_columns.holds_dates(columns[name])] or [*columns][-1:]
    groups = [
        groups_of(name, values, period if name in dated else None, date_format)
        for name, values in columns.items()
    ]
    levels = [[*each.categories, *[MISSING] * bool((each.codes < 0).any())] for each in groups]
    counts = tally(groups, numbers, topics)[tuple(slice(len(level)) for level in levels)]
    index = pandas.MultiIndex.from_product(levels, names=list(columns))
    frame = pandas.DataFrame(
        counts.reshape(len(index), len(topics) + 1),
        index if len(levels) > 1 else index.get_level_values(0),
        [*(topic.title for topic in topics), NO_TOPIC],
    )
    return frame if frame[NO_TOPIC].any() else frame.iloc[:, :-1]
