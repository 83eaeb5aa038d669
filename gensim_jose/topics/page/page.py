"""The page's data, joined with its markup, its script and Plotly's."""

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
from gensim_jose.topics.display import Dating, given_texts
from gensim_jose.topics.editing import Editor
from gensim_jose.topics.page.colours import colours

with extras.needs("plot"):
    from plotly.offline import get_plotlyjs

    from gensim_jose.topics.page import layout

logger = logging.getLogger(__name__)

# A larger model is sampled, to keep the page under about 50 MB.
MOST_DOCUMENTS = 200_000
_TEXT_CHARACTERS = 32_000_000
_LONGEST_TEXT = 2000
_LONGEST_VALUE = 80
_GRID = 10_000


def _texts(editor: Editor, rows: Indices, documents: Iterable[Any] | None) -> list[str]:
    """Given the documents, as much of each as there is room for; else the previews."""
    previews = reading.previews_if_readable(editor.model, editor.documents.store, rows)
    texts = dict(strict_zip(rows.tolist(), previews))
    if documents is not None:
        room = min(_LONGEST_TEXT, _TEXT_CHARACTERS // len(rows))
        for row, text in given_texts(editor.model, documents):
            if row in texts:
                texts[row] = " ".join(text[: 4 * room].split())[:room]
    return [display.plain(texts[row]) for row in rows.tolist()]


def _over_time(store: DocumentRows, rows: Indices, dating: Dating) -> dict[str, Any] | None:
    """Date `rows` by the stated column or else, if it can be read, the first that seems one."""
    dated = (name for name in store.kept_columns if date_columns.holds_dates(store.column(name)))
    name = dating.column or next(dated, None)
    if not name:
        return None
    try:
        for period in [dating.period] if dating.period else ["month", "week", "day"]:
            groups = counting.groups_of(name, store.column(name), period, dating.date_format)
            if len(groups.categories) > 2:
                break
    except ValueError as error:
        if dating.column:
            raise
        logger.warning("the page shows no topics over time: %s", error)
        return None
    return {
        "column": display.plain(name),
        "unit": period,
        "periods": list(groups.categories),
        "periodOf": groups.codes[rows].tolist(),
    }


def _data(
    editor: Editor, documents: Iterable[Any] | None, title: str | None, dating: Dating
) -> dict[str, Any]:
    dv, found = editor.documents.store, list(editor.state.topics.values())
    total = sum(topic.size for topic in found)
    if not total:
        raise ValueError("no document is in any of these topics, so there is no map to draw")
    random, share = editor.random, min(MOST_DOCUMENTS / total, 1)
    groups: list[Indices] = []
    for topic in found:  # the most typical first
        rows = random.permutation(topic.rows)[: max(int(share * topic.size), 1)]
        groups.append(rows[np.argsort(-(dv.vectors[rows] @ topic.center), kind="stable")])
    rows = np.concatenate(groups)
    over_time = _over_time(dv, rows, dating)  # before the slow map, for it may refuse the dates
    seed = int(random.integers(2**31))
    places = np.rint(_GRID * layout.places_of(dv.vectors, groups, seed)).astype(int)
    tags = [dv.index_to_key[row] for row in rows]
    return {
        "title": display.plain(title or f"{len(found)} topics"),
        "total": total,
        "unplaced": int(np.count_nonzero(dv.is_text)) - total,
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
            for topic, group, colour in strict_zip(found, groups, colours(len(found)))
        ],
        "x": places[:, 0].tolist(),
        "y": places[:, 1].tolist(),
        "ids": [display.plain(tag) for tag in tags],
        "texts": _texts(editor, rows, documents),
        "columns": [
            [
                display.plain(kept),
                [display.plain(as_text(v))[:_LONGEST_VALUE] for v in dv.column(kept)[rows]],
            ]
            for kept in dv.kept_columns
        ],
        "time": over_time,
    }


def page(editor: Editor, documents: Iterable[Any] | None, title: str | None, dating: Dating) -> str:
    folder = resources.files(__package__)
    content = _data(editor, documents, title, dating)
    data = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    parts = {
        "STYLE": (folder / "page.css").read_text("utf-8"),
        "SCRIPT": (folder / "page.js").read_text("utf-8"),
        "PLOTLY": get_plotlyjs(),
        # Users' text is only ever here, where no "<" is left to end the element.
        "DATA": data.replace("<", "\\u003c"),
    }
    # In one pass, so that no part is searched for another's mark.
    markup = (folder / "page.html").read_text("utf-8")
    return re.sub(r"@([A-Z]+)@", lambda mark: parts[mark[1]], markup)
