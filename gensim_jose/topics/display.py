"""Showing topics in a notebook, and helpers that the page and the report share."""

from __future__ import annotations

import html
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core.compat import strict_zip
from gensim_jose.core.display import plain, suppress_warnings
from gensim_jose.corpus.originals import read_original_documents, text_of
from gensim_jose.corpus.readers import ReadOptions, reader_for
from gensim_jose.corpus.tables import values
from gensim_jose.plugin.interface import DocumentRows, JoSE, match
from gensim_jose.topics.predicting import TopicAssignments
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE


class DateOptions(NamedTuple):
    """The kept column that has the documents' dates, and how to parse and group the dates."""

    column: str | None
    period: str | None
    date_format: str | None


def texts_by_row(model: JoSE, documents: Iterable[Any]) -> Iterator[tuple[int, str]]:
    """Yield the model's row (or -1 if it has none) and the text of each of `documents`."""
    documents = list(documents) if isinstance(documents, Iterator) else documents
    with suppress_warnings():
        rows = match(model, documents).rows.tolist()
        originals = read_original_documents(reader_for(documents, None, ReadOptions()))
        yield from strict_zip(rows, map(text_of, originals))


def documents_frame(state: State, store: DocumentRows) -> Any:
    """Return the table for ``TopicModel.to_frame``."""
    rows = np.flatnonzero(store.is_document)
    placed = TopicAssignments.from_fitted_state(state, store.vectors, rows)
    names = {number: plain(topic.label) for number, topic in state.topics.items()}
    columns = {
        "topic": placed.numbers,
        "topic_name": [names.get(number) for number in placed.numbers.tolist()],
        "topic_confidence": np.where(placed.numbers == NONE, np.nan, placed.confidences),
        "topic_fit": placed.similarities,
        "topic_second": placed.second_numbers,
        "topic_second_name": [names.get(number) for number in placed.second_numbers.tolist()],
    }
    kept = {name: store.column(name)[rows].tolist() for name in store.kept_columns}
    return values.to_frame(columns, kept, store.tags_at(rows))


def summary_html(state: State, is_stale: bool) -> str:
    """Return an HTML table of the topics. `is_stale` adds a note that they need a refit."""

    def row(tag: str, *cells: object) -> str:
        # Jupyter reads text between dollar signs as a formula, unless each is in its own element.
        texts = (html.escape(plain(cell)).replace("$", "<span>$</span>") for cell in cells)
        return "".join(
            ["<tr>", *(f'<{tag} style="text-align:left">{t}</{tag}>' for t in texts), "</tr>"]
        )

    topics = state.topics.values()
    total = sum(topic.size for topic in topics)
    lines = []
    for topic in topics:
        name = (topic.name or "") + (" (new)" if topic.number in state.new else "")
        share = topic.size / max(total, 1)
        words = ", ".join(str(word) for word, _ in topic.words)
        lines.append(row("td", topic.number, name, f"{topic.size:,}", f"{share:.0%}", words))
    head = row("th", "Topic", "Name", "Documents", "Share", "Words")
    note = ", from before the model was last trained; fit again" if is_stale else ""
    caption = f"<caption>{len(topics)} topics of {total:,} documents{note}</caption>"
    return f"<table>{caption}<thead>{head}</thead><tbody>{''.join(lines)}</tbody></table>"
