"""The page's data, joined with its markup, its script and Plotly's."""

from __future__ import annotations

import json
import logging
import re
from argparse import Namespace
from importlib import resources
from pathlib import PurePath
from typing import Any

import numpy as np

from gensim_jose.cli import inputs, output
from gensim_jose.cli.page.colours import colours
from gensim_jose.core import extras
from gensim_jose.core.batch import Indices
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.jose import JoSE
from gensim_jose.matching import match
from gensim_jose.storage.locations import display_name
from gensim_jose.topics import TopicModel, counting

with extras.needs("plot"):
    from plotly.offline import get_plotlyjs

    from gensim_jose.cli.page import layout

logger = logging.getLogger(__name__)

# A larger model is sampled, to keep the page under about 50 MB.
MOST_DOCUMENTS = 200_000
_TEXT_CHARACTERS = 32_000_000
_LONGEST_TEXT = 2000
_LONGEST_VALUE = 80
_GRID = 10_000
_LIKE_A_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b")


def _texts(model: JoSE, rows: Indices, options: Namespace) -> list[str]:
    """With --texts, as much of each as there is room for; else the previews."""
    texts = {row: model.dv.preview(row) for row in rows.tolist()}
    if options.inputs:
        room = min(_LONGEST_TEXT, _TEXT_CHARACTERS // len(rows))
        with output.no_warnings():
            found = match(model, inputs.documents(options)).rows.tolist()
            for row, (_, text) in strict_zip(found, inputs.texts(options)):
                if row in texts:
                    texts[row] = " ".join(text[: 4 * room].split())[:room]
    return [output.plain(texts[row]) for row in rows.tolist()]


def _over_time(model: JoSE, topics: TopicModel, options: Namespace) -> dict[str, Any] | None:
    """Count by the stated column of dates or else, if it can be read, the first that seems one."""
    name = options.date_column
    for kept in () if name else model.dv.kept_columns:
        first = next((value for value in model.dv.column(kept) if value), "")
        name = name or (kept if _LIKE_A_DATE.match(str(first)) else None)
    if not name:
        return None
    try:
        for period in [options.period] if options.period else ["month", "week", "day"]:
            counts = topics.counts(name, period, options.date_format)
            counts = counts.drop(index=counting.MISSING, errors="ignore")
            if len(counts) > 2:
                break
    except ValueError as error:
        if options.date_column:
            raise
        logger.warning("the page shows no topics over time: %s", error)
        return None
    rows = [counts[topic.title].tolist() for topic in topics.topics_]
    return {
        "column": output.plain(name),
        "unit": period,
        "periods": list(counts.index),
        "counts": rows,
    }


def _data(model: JoSE, topics: TopicModel, options: Namespace) -> dict[str, Any]:
    over_time = _over_time(model, topics, options)
    dv, found = model.dv, topics.topics_
    total = sum(topic.size for topic in found)
    if not total:
        raise ValueError("no document is in any of these topics, so there is no map to draw")
    random, share = np.random.default_rng(options.seed), min(MOST_DOCUMENTS / total, 1)
    groups: list[Indices] = []
    for topic in found:  # the most typical first
        rows = random.permutation(topic.rows)[: max(int(share * topic.size), 1)]
        groups.append(rows[np.argsort(-(dv.vectors[rows] @ topic.center), kind="stable")])
    rows = np.concatenate(groups)
    places = np.rint(_GRID * layout.places_of(dv.vectors, groups, options.seed)).astype(int)
    name = output.plain(PurePath(display_name(options.model)).name)
    tags = [dv.index_to_key[row] for row in rows]
    return {
        "title": f"{len(found)} topics of {name}",
        "total": total,
        "unplaced": int(np.count_nonzero(dv.is_text)) - total,
        "topics": [
            {
                "number": topic.number,
                "name": output.plain(topic.name or ""),
                "words": [output.plain(word) for word, _ in topic.words],
                "size": topic.size,
                "shown": len(group),
                "colour": colour,
                "isNew": options.refit and topic.number in topics.new_topics_,
            }
            for topic, group, colour in strict_zip(found, groups, colours(len(found)))
        ],
        "x": places[:, 0].tolist(),
        "y": places[:, 1].tolist(),
        "ids": [output.plain(tag) for tag in tags],
        "texts": _texts(model, rows, options),
        "columns": [
            [
                output.plain(kept),
                [output.plain(as_text(v))[:_LONGEST_VALUE] for v in dv.column(kept)[rows]],
            ]
            for kept in dv.kept_columns
        ],
        "time": over_time,
    }


def page(model: JoSE, topics: TopicModel, options: Namespace) -> str:
    folder = resources.files(__package__)
    data = json.dumps(_data(model, topics, options), ensure_ascii=False, separators=(",", ":"))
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
