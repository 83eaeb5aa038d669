"""Documents by topic and by a kept column."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core import arguments, extras
from gensim_jose.corpus.tables import dates
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE

with extras.needs("plot"):
    import pandas

logger = logging.getLogger(__name__)

PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
MISSING = "(missing)"
NO_TOPIC = "(none)"
_MOST_PERIODS = 100_000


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
    if steps.max() > _MOST_PERIODS:
        raise ValueError(f"the column {name!r} runs from {min(days)} to {max(days)}; check those")
    every = pandas.period_range(periods.min(), periods.max())
    names = [str(each).partition("/")[0] for each in every]  # a week is named by its Monday
    return pandas.Categorical.from_codes(np.where(codes < 0, -1, steps[codes]), names)


def _natural(text: str) -> tuple[int, str]:
    return (len(text) if text.isdecimal() else 1 << 30), text.casefold()


def table(
    name: str,
    values: NDArray[Any],
    numbers: NDArray[Any],
    topics: Sequence[Topic],
    period: str | None,
    date_format: str | None,
) -> Any:
    if date_format and not period:
        raise ValueError("date_format needs a period, such as period='month'")
    groups = groups_of(name, values, period, date_format)
    order = np.array([NONE, *(topic.number for topic in topics)])
    counts = np.zeros((len(groups.categories) + 1, len(order)), np.int64)
    # The last row and column take the codes of -1.
    np.add.at(counts, (groups.codes, np.searchsorted(order, numbers) - 1), 1)
    index = pandas.Index([*groups.categories, MISSING], name=name)
    frame = pandas.DataFrame(counts, index, [*(topic.title for topic in topics), NO_TOPIC])
    return frame.iloc[: None if counts[-1].any() else -1, : None if counts[:, -1].any() else -1]
