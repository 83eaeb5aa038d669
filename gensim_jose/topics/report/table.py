"""Computing the report's table.

It has a row for each topic, the largest first, then a row for the outliers and a row for the empty
texts.
"""

from __future__ import annotations

import logging
import math
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from gensim_jose.core import display, extras
from gensim_jose.core.batch import Indices, Numbers
from gensim_jose.corpus.tables import date_columns, dates
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.corpus.tokenizers import readable
from gensim_jose.plugin.interface import DocumentRows
from gensim_jose.plugin.texts import reading
from gensim_jose.topics import counting
from gensim_jose.topics.display import DateOptions, texts_by_row
from gensim_jose.topics.editing import Editor
from gensim_jose.topics.members import typical_documents
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE

with extras.needs("plot"):
    import pandas

logger = logging.getLogger(__name__)

OUTLIERS, EMPTY = "(outliers)", "(empty)"
QUOTATION_COLUMNS = "quotation 1", "quotation 2", "quotation 3"
# At most this share of the differences that are marked as significant is expected to be chance.
FALSE_DISCOVERY_RATE = 0.05
MAX_SEGMENTS = 100


@dataclass
class Report:
    """The table, and the facts about its columns that are needed to format it."""

    frame: Any = None  # a pandas.DataFrame
    # For each column of shares, the number of documents that they are shares of.
    share_totals: dict[str, int] = field(default_factory=dict)
    # For each segment's column of shares, the name of its column of "higher" and "lower" marks.
    mark_columns: dict[str, str] = field(default_factory=dict)
    mean_column: str | None = None


def _quotations(
    editor: Editor, topics: list[Topic], documents: Iterable[Any] | None
) -> list[list[str]]:
    """Return the shortened texts of each topic's most typical documents."""
    store = editor.documents.store
    rows_by_topic = [
        typical_documents(editor.documents, topic.rows, topic.center, len(QUOTATION_COLUMNS))[0]
        for topic in topics
    ]
    rows = np.concatenate(rows_by_topic)
    texts = dict.fromkeys(rows.tolist(), "")
    with reading.tolerating_damage(), reading.opened(editor.model) as database:
        texts.update(zip(rows.tolist(), database.texts(store, rows) if database else ()))
    if documents is not None:
        texts.update(
            (row, text) for row, text in texts_by_row(editor.model, documents) if row in texts
        )
    if not any(texts.values()):
        logger.warning("the report has no quotations, since the texts are not stored or given")
    return [
        [_shorten(readable(texts[row], editor.model.tokenizer)) for row in topic_rows.tolist()]
        for topic_rows in rows_by_topic
    ]


def _shorten(text: str) -> str:
    """Put a text on one line. If it is long, cut it between words and add an ellipsis."""
    width = 2 * display.PREVIEW_CHARACTERS
    lines = textwrap.wrap(" ".join(display.plain(text[: 4 * width]).split()), width)
    return "".join(lines[:1]) + "\u2026" * (len(lines) > 1)


def _cross_tabulate(groups: Any, report_rows: Indices, n_report_rows: int) -> NDArray[np.int64]:
    """Count the documents by row of the report and by group. The last column is for no value."""
    counts = np.zeros((n_report_rows, len(groups.categories) + 1), np.int64)
    np.add.at(counts, (report_rows, groups.codes), 1)
    return counts


def _column_shares(counts: NDArray[np.int64]) -> Numbers:
    """Divide each count by its column's total. An empty column gives NaN."""
    totals = counts.sum(axis=0)
    return np.asarray(counts / np.where(totals, totals, np.nan))


def _mark_differences(counts: NDArray[np.int64]) -> NDArray[Any]:
    """Return "higher", "lower" or None for each cell of a table of counts by topic and segment.

    A cell is marked if the topic's share of that segment differs significantly from its share of
    the other segments. The test is Fisher's exact test, with the Benjamini-Hochberg correction over
    the whole table.
    """
    sizes, totals = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    if not counts.any():
        return np.full(counts.shape, None)
    null_distribution = stats.hypergeom(counts.sum(), sizes, totals)
    p_lower, p_higher = null_distribution.cdf(counts), null_distribution.sf(counts - 1)
    p_adjusted = stats.false_discovery_control(
        np.clip(2 * np.minimum(p_lower, p_higher), 0, 1), axis=None
    )
    marks = np.where(p_higher < p_lower, "higher", "lower").astype(object)
    marks[p_adjusted.reshape(counts.shape) > FALSE_DISCOVERY_RATE] = None
    return marks


def _parse_numbers(name: str, values: NDArray[Any]) -> Numbers:
    """Parse the values of the column `name` as numbers, with NaN for a missing value."""

    def parse(value: Any) -> float:
        text = str(int(value)) if isinstance(value, bool) else as_text(value).strip()
        if text.lower() in dates.MISSING_DATE_TEXTS:
            return math.nan
        try:
            if math.isfinite(parsed := float(text)):
                return parsed
        except ValueError:
            pass
        raise ValueError(
            f"{text[:40]!r} in the column {name!r} is no number. Write every value in a form "
            "such as 1200.5, or leave the cell empty."
        )

    return np.array(list(map(parse, values)), np.float64)


def _date_column(store: DocumentRows, date_options: DateOptions) -> str | None:
    """Return the kept column that gives the periods, or None if the report has no dates."""
    if date_options.column:
        return date_options.column
    names = [name for name in store.kept_columns if date_columns.is_date_column(store.column(name))]
    if len(names) > 1:
        raise ValueError(
            f"the columns {', '.join(map(repr, names))} all contain dates; choose one of them "
            "with date_column="
        )
    if not names and (date_options.date_format or date_options.period != "month"):
        raise ValueError("no kept column looks like dates; name one with date_column=")
    return names[0] if names else None


def make_report(
    editor: Editor,
    documents: Iterable[Any] | None,
    by: str | None,
    mean: str | None,
    date_options: DateOptions,
) -> Report:
    """Compute the report. ``TopicModel.report`` describes `by`, `mean` and the date options."""
    for argument, name in (("by", by), ("mean", mean)):
        if name is not None and not isinstance(name, str):
            raise TypeError(f"{argument} must be the name of one kept column, not {name!r}")
    store, state = editor.documents.store, editor.state
    topics = sorted(state.topics.values(), key=lambda topic: -topic.size)
    rows = np.flatnonzero(store.is_document)
    if not len(rows):
        raise ValueError("the model has no documents to report on; add some first")

    # Find the row of the report in which each document is counted.
    outliers_row, empty_row, n_report_rows = len(topics), len(topics) + 1, len(topics) + 2
    row_of_topic = {topic.number: row for row, topic in enumerate(topics)} | {NONE: outliers_row}
    numbers = state.topic_numbers()[rows].tolist()
    report_rows = np.array([row_of_topic[number] for number in numbers], np.int64)
    report_rows[(store.is_wordless & (store.word_counts == 0))[rows]] = empty_row

    sizes = np.bincount(report_rows, minlength=n_report_rows)
    report = Report(share_totals={"share": len(rows)})
    columns: dict[str, Any] = {
        "topic": pandas.array([*(topic.number for topic in topics), None, None], "Int64"),
        "name": [*(display.without_surrogates(topic.label) for topic in topics), OUTLIERS, EMPTY],
        "size": sizes,
        "share": sizes / len(rows),
    }

    def add_shares(titles: list[str], counts: NDArray[np.int64]) -> None:
        columns.update(zip(titles, _column_shares(counts).T))
        report.share_totals.update(zip(titles, counts.sum(axis=0).tolist()))

    if date_column := _date_column(store, date_options):
        periods = counting.categorise(
            date_column,
            store.column(date_column)[rows],
            date_options.period,
            date_options.date_format,
        )
        # The last column, which counts the missing dates, is left out.
        counts = _cross_tabulate(periods, report_rows, n_report_rows)[:, :-1]
        last_two = np.flatnonzero(counts.any(axis=0))[-2:]  # a survey's waves may be months apart
        if len(last_two) == 2:
            counts = counts[:, last_two]
            previous, latest = (f"share in {period}" for period in periods.categories[last_two])
            add_shares([previous, latest], counts)
            columns["change"] = columns[latest] - columns[previous]

    if mean is not None:
        report.mean_column = display.without_surrogates(f"mean {mean}")
        values = pandas.Series(_parse_numbers(mean, store.column(mean)[rows]))
        means = values.groupby(report_rows).mean().reindex(range(n_report_rows))
        columns[report.mean_column] = means.to_numpy()

    if by is not None:
        groups = counting.categorise(by, store.column(by)[rows], None, None)
        if len(groups.categories) > MAX_SEGMENTS:
            raise ValueError(
                f"the column {by!r} has {len(groups.categories):,} values, and a report compares "
                f"at most {MAX_SEGMENTS} segments. Choose a coarser column."
            )
        counts = _cross_tabulate(groups, report_rows, n_report_rows)
        segments = list(groups.categories)
        if counts[:, -1].any():
            segments.append(counting.MISSING)
        counts = counts[:, : len(segments)]
        titles = [f"share among {segment}" for segment in segments]
        # Some of the documents that are added after the first fit become outliers, which lowers
        # a later wave's shares of all topics. So a difference is marked only if it also holds
        # without those outliers. The outliers of a fit itself are pinned, and are counted.
        is_counted = (report_rows != outliers_row) | state.is_pinned[rows]
        without = _cross_tabulate(groups[is_counted], report_rows[is_counted], n_report_rows)
        marks = _mark_differences(counts)
        marks[marks != _mark_differences(without[:, : len(segments)])] = None
        for title, segment, column in zip(titles, segments, marks.T):
            report.mark_columns[title] = f"{segment} differs from the rest"
            columns[title] = None  # reserves the position before the marks, for ``add_shares``
            columns[report.mark_columns[title]] = pandas.Series(column, dtype=object)
        add_shares(titles, counts)

    words = [", ".join(str(word) for word, _ in topic.words) for topic in topics]
    columns["words"] = [*map(display.without_surrogates, words), None, None]
    quotations = [*_quotations(editor, topics, documents), [], []]
    for index, title in enumerate(QUOTATION_COLUMNS):
        columns[title] = [
            (texts[index] or None) if index < len(texts) else None for texts in quotations
        ]
    report.frame = pandas.DataFrame(columns)
    return report
