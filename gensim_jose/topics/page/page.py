"""Building the topic page, by putting the data, the style and the scripts into page.html."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Iterable
from importlib import resources
from typing import Any

import numpy as np

from gensim_jose.core import display, extras
from gensim_jose.core.batch import Indices
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.tables import date_columns
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.plugin.interface import DocumentRows
from gensim_jose.plugin.texts import reading
from gensim_jose.topics import counting
from gensim_jose.topics.display import DateOptions, texts_by_row
from gensim_jose.topics.editing import Editor
from gensim_jose.topics.page.colours import colours

with extras.needs("plot"):
    from plotly.offline import get_plotlyjs

    from gensim_jose.topics.page import layout

logger = logging.getLogger(__name__)

# These limits keep the page under about 50 MB. A model with more documents is sampled.
MAX_DOCUMENTS = 200_000
_MAX_TOTAL_CHARACTERS = 32_000_000
_MAX_TEXT_CHARACTERS = 2000
_MAX_VALUE_CHARACTERS = 80  # of a kept column's value
_GRID_SIZE = 10_000  # coordinates are stored as whole numbers up to this, which are short in JSON


def _texts(editor: Editor, rows: Indices, documents: Iterable[Any] | None) -> list[str]:
    """Return the text to show for each row: the start of its document if given, or its preview."""
    previews = reading.previews_if_readable(editor.model, editor.documents.store, rows)
    texts = dict(strict_zip(rows.tolist(), previews))
    if documents is not None:
        max_length = min(_MAX_TEXT_CHARACTERS, _MAX_TOTAL_CHARACTERS // len(rows))
        for row, text in texts_by_row(editor.model, documents):
            if row in texts:
                texts[row] = " ".join(text[: 4 * max_length].split())[:max_length]
    return [display.plain(texts[row]) for row in rows.tolist()]


def _time_data(
    store: DocumentRows, rows: Indices, date_options: DateOptions
) -> dict[str, Any] | None:
    """Return the data for the chart of topics over time, or None if there are no usable dates.

    By default the dates come from the first kept column that looks like dates, and the period is
    the longest of month, week and day that gives at least three bars.
    """
    date_names = (
        name for name in store.kept_columns if date_columns.is_date_column(store.column(name))
    )
    name = date_options.column or next(date_names, None)
    if not name:
        return None
    try:
        for period in [date_options.period] if date_options.period else ["month", "week", "day"]:
            periods = counting.categorise(
                name, store.column(name), period, date_options.date_format
            )
            if len(periods.categories) > 2:
                break
    except ValueError as error:
        if date_options.column:
            raise
        logger.warning("the page shows no topics over time: %s", str(error))
        return None
    return {
        "column": display.plain(name),
        "unit": period,
        "periods": list(periods.categories),
        "periodOf": periods.codes[rows].tolist(),
    }


def _page_data(
    editor: Editor, documents: Iterable[Any] | None, title: str | None, date_options: DateOptions
) -> dict[str, Any]:
    """Return the data that page.js reads.

    The lists "x", "y", "ids" and "texts" have an element for each document that is shown. They are
    ordered by topic, and within a topic the most typical documents come first.
    """
    store, topics = editor.documents.store, list(editor.state.topics.values())
    total = sum(topic.size for topic in topics)
    if not total:
        raise ValueError("no document is in any of these topics, so there is no map to draw")
    random, share = editor.random, min(MAX_DOCUMENTS / total, 1)
    groups: list[Indices] = []
    for topic in topics:
        rows = random.permutation(topic.rows)[: max(int(share * topic.size), 1)]
        groups.append(rows[np.argsort(-(store.vectors[rows] @ topic.center), kind="stable")])
    rows = np.concatenate(groups)
    # Read the dates first, so that an error in them is raised before the slow layout.
    over_time = _time_data(store, rows, date_options)
    seed = int(random.integers(2**31))
    points = np.rint(_GRID_SIZE * layout.map_points(store.vectors, groups, seed)).astype(int)
    tags = [store.index_to_key[row] for row in rows]
    return {
        "title": display.plain(title or f"{len(topics)} topics"),
        "total": total,
        "unplaced": int(np.count_nonzero(store.is_document)) - total,
        "topics": [
            {
                "number": topic.number,
                "name": display.plain(topic.name or ""),
                "words": [display.plain(word) for word, _ in topic.words],
                "size": topic.size,
                "shown": len(group),
                "colour": colour,
                "isNew": topic.number in editor.state.new,
            }
            for topic, group, colour in strict_zip(topics, groups, colours(len(topics)))
        ],
        "x": points[:, 0].tolist(),
        "y": points[:, 1].tolist(),
        "ids": [display.plain(tag) for tag in tags],
        "texts": _texts(editor, rows, documents),
        "columns": [
            [
                display.plain(name),
                [
                    display.plain(as_text(value))[:_MAX_VALUE_CHARACTERS]
                    for value in store.column(name)[rows]
                ],
            ]
            for name in store.kept_columns
        ],
        "time": over_time,
    }


def render(
    editor: Editor, documents: Iterable[Any] | None, title: str | None, date_options: DateOptions
) -> str:
    """Return the page's HTML."""
    folder = resources.files(__package__)
    content = _page_data(editor, documents, title, date_options)
    data = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    parts = {
        "STYLE": (folder / "page.css").read_text("utf-8"),
        "SCRIPT": (folder / "page.js").read_text("utf-8"),
        "PLOTLY": get_plotlyjs(),
        # All user text is in this JSON. Escaping "<" keeps it from closing the script element.
        "DATA": data.replace("<", "\\u003c"),
    }
    # Substitute in a single pass, so that a placeholder within a user's text is left alone.
    markup = (folder / "page.html").read_text("utf-8")
    return re.sub(r"@([A-Z]+)@", lambda placeholder: parts[placeholder[1]], markup)
