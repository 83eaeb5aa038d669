"""The report's rows and columns."""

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
from gensim_jose.topics.display import Dating, given_texts
from gensim_jose.topics.editing import Editor
from gensim_jose.topics.members import typical_documents
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE

with extras.needs("plot"):
    import pandas

logger = logging.getLogger(__name__)

OUTLIERS, EMPTY = "(outliers)", "(empty)"
QUOTATIONS = "quotation 1", "quotation 2", "quotation 3"
# Of the differences that are marked, this share is expected to be chance.
FALSE_DISCOVERY_RATE = 0.05
MAX_SEGMENTS = 100


@dataclass
class Report:
    """The table, and what its writers need to know of the columns."""

    frame: Any = None
    shares: dict[str, int] = field(default_factory=dict)  # each with the rows that it is a share of
    marks: dict[str, str] = field(default_factory=dict)  # from a column of shares to that of marks
    mean: str | None = None


def _quotations(
    editor: Editor, topics: list[Topic], documents: Iterable[Any] | None
) -> list[list[str]]:
    store = editor.documents.store
    chosen = [
        typical_documents(editor.documents, topic.rows, topic.center, len(QUOTATIONS))[0]
        for topic in topics
    ]
    rows = np.concatenate(chosen)
    texts = dict.fromkeys(rows.tolist(), "")
    with reading.tolerating_damage(), reading.opened(editor.model) as database:
        texts.update(zip(rows.tolist(), database.texts(store, rows) if database else ()))
    if documents is not None:
        texts.update((row, t) for row, t in given_texts(editor.model, documents) if row in texts)
    if not any(texts.values()):
        logger.warning("the report has no quotations, since the texts are not stored or given")
    return [
        [_shortened(readable(texts[row], editor.model.tokenizer)) for row in its.tolist()]
        for its in chosen
    ]


def _shortened(text: str) -> str:
    width = 2 * display.PREVIEW_CHARACTERS
    lines = textwrap.wrap(" ".join(display.plain(text[: 4 * width]).split()), width)
    return "".join(lines[:1]) + "\u2026" * (len(lines) > 1)


def _tally(groups: Any, owners: Indices, count: int) -> NDArray[np.int64]:
    """Count the documents of each of the report's rows by group, the missing value last."""
    counts = np.zeros((count, len(groups.categories) + 1), np.int64)
    np.add.at(counts, (owners, groups.codes), 1)
    return counts


def _shares(counts: NDArray[np.int64]) -> Numbers:
    totals = counts.sum(axis=0)
    return np.asarray(counts / np.where(totals, totals, np.nan))


def differences(counts: NDArray[np.int64]) -> NDArray[Any]:
    """Mark the segments whose share of a topic differs from the other segments' beyond chance.

    That is Fisher's exact test, with Benjamini and Hochberg's correction for the whole table.
    """
    sizes, totals = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    if not counts.any():
        return np.full(counts.shape, None)
    chance = stats.hypergeom(counts.sum(), sizes, totals)
    lower, higher = chance.cdf(counts), chance.sf(counts - 1)
    values = stats.false_discovery_control(np.clip(2 * np.minimum(lower, higher), 0, 1), axis=None)
    marks = np.where(higher < lower, "higher", "lower").astype(object)
    marks[values.reshape(counts.shape) > FALSE_DISCOVERY_RATE] = None
    return marks


def _numbers(name: str, values: NDArray[Any]) -> Numbers:
    def number(value: Any) -> float:
        text = str(int(value)) if isinstance(value, bool) else as_text(value).strip()
        if text.lower() in dates.NO_DATE:
            return math.nan
        try:
            if math.isfinite(found := float(text)):
                return found
        except ValueError:
            pass
        raise ValueError(
            f"{text[:40]!r} in the column {name!r} is no number. Write each as 1200.5, or leave "
            "its cell empty."
        )

    return np.array(list(map(number, values)), np.float64)


def _date_column(store: DocumentRows, dating: Dating) -> str | None:
    if dating.column:
        return dating.column
    names = [name for name in store.kept_columns if date_columns.holds_dates(store.column(name))]
    if len(names) > 1:
        raise ValueError(
            f"the columns {', '.join(map(repr, names))} all hold dates. Say which gives the "
            "periods with date_column="
        )
    if not names and (dating.date_format or dating.period != "month"):
        raise ValueError("no kept column plainly holds dates; name one with date_column=")
    return names[0] if names else None


def make(
    editor: Editor,
    documents: Iterable[Any] | None,
    by: str | None,
    mean: str | None,
    dating: Dating,
) -> Report:
    store, state = editor.documents.store, editor.state
    topics = sorted(state.topics.values(), key=lambda topic: -topic.size)
    rows, count = np.flatnonzero(store.is_text), len(topics) + 2
    if not len(rows):
        raise ValueError("the model has no documents to report on; add some first")
    places = {topic.number: place for place, topic in enumerate(topics)} | {NONE: len(topics)}
    owners = np.array([places[number] for number in state.numbers()[rows].tolist()], np.int64)
    owners[(store.is_wordless & (store.word_counts == 0))[rows]] = len(topics) + 1
    sizes, report = np.bincount(owners, minlength=count), Report(shares={"share": len(rows)})
    columns: dict[str, Any] = {
        "topic": pandas.array([*(topic.number for topic in topics), None, None], "Int64"),
        "name": [*(display.without_surrogates(topic.label) for topic in topics), OUTLIERS, EMPTY],
        "size": sizes,
        "share": sizes / len(rows),
    }

    def add_shares(prefix: str, names: list[str], counts: NDArray[np.int64]) -> list[str]:
        titles = [f"{prefix} {name}" for name in names]
        columns.update(zip(titles, _shares(counts).T))
        report.shares.update(zip(titles, counts.sum(axis=0).tolist()))
        return titles

    if name := _date_column(store, dating):
        groups = counting.groups_of(
            name, store.column(name)[rows], dating.period, dating.date_format
        )
        if len(groups.categories) > 1:
            counts = _tally(groups, owners, count)[:, -3:-1]
            before, now = add_shares("share in", list(groups.categories[-2:]), counts)
            columns["change"] = columns[now] - columns[before]
    if mean is not None:
        report.mean = display.without_surrogates(f"mean {mean}")
        values = pandas.Series(_numbers(mean, store.column(mean)[rows]))
        columns[report.mean] = values.groupby(owners).mean().reindex(range(count)).to_numpy()
    if by is not None:
        groups = counting.groups_of(by, store.column(by)[rows], None, None)
        if len(groups.categories) > MAX_SEGMENTS:
            raise ValueError(
                f"the column {by!r} has {len(groups.categories):,} values, and a report compares "
                f"at most {MAX_SEGMENTS} segments. Choose a coarser column."
            )
        counts = _tally(groups, owners, count)
        names = [*groups.categories, *[counting.MISSING] * bool(counts[:, -1].any())]
        counts = counts[:, : len(names)]
        for title, segment, marks in zip(
            [f"share of {n}" for n in names], names, differences(counts).T
        ):
            report.marks[title] = f"{segment} differs from the rest"
            columns[title], columns[report.marks[title]] = None, marks
        add_shares("share of", names, counts)
    words = [", ".join(str(word) for word, _ in topic.words) for topic in topics]
    columns["words"] = [*map(display.without_surrogates, words), None, None]
    quotations = [*_quotations(editor, topics, documents), [], []]
    for place, title in enumerate(QUOTATIONS):
        columns[title] = ["".join(each[place : place + 1]) or None for each in quotations]
    report.frame = pandas.DataFrame(columns)
    return report
