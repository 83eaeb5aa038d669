"""Topics in a notebook: a frame of the documents, and a summary."""

from __future__ import annotations

import html
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core.compat import strict_zip
from gensim_jose.core.display import no_warnings, plain
from gensim_jose.corpus.originals import originals_of, text_of
from gensim_jose.corpus.readers import Reading, reader_for
from gensim_jose.corpus.tables import values
from gensim_jose.plugin.interface import DocumentRows, JoSE, match
from gensim_jose.topics.predicting import Placed
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE


class Dating(NamedTuple):
    """Which column holds the documents' dates, and how to read and group them."""

    column: str | None
    period: str | None
    date_format: str | None


def given_texts(model: JoSE, documents: Iterable[Any]) -> Iterator[tuple[int, str]]:
    """Yield the row and the text of each of the documents that a user has given."""
    documents = list(documents) if isinstance(documents, Iterator) else documents
    with no_warnings():
        rows = match(model, documents).rows.tolist()
        originals = originals_of(reader_for(documents, None, Reading()))
        yield from strict_zip(rows, map(text_of, originals))


def frame(state: State, store: DocumentRows) -> Any:
    rows = np.flatnonzero(store.is_text)
    placed = Placed.of_stored(state, store.vectors, rows)
    names = {number: plain(topic.label) for number, topic in state.topics.items()}
    columns = {
        "topic": placed.numbers,
        "topic_name": [names.get(number) for number in placed.numbers.tolist()],
        "topic_confidence": np.where(placed.numbers == NONE, np.nan, placed.confidences),
        "topic_fit": placed.fits,
        "topic_second": placed.seconds,
        "topic_second_name": [names.get(number) for number in placed.seconds.tolist()],
    }
    kept = {name: store.column(name)[rows].tolist() for name in store.kept_columns}
    return values.to_frame(columns, kept, store.tags_at(rows))


def summary(state: State, is_stale: bool) -> str:
    def row(kind: str, *cells: object) -> str:
        # A dollar sign would start a formula in Jupyter, unless each stands in its own element.
        texts = (html.escape(plain(cell)).replace("$", "<span>$</span>") for cell in cells)
        return "".join(
            ["<tr>", *(f'<{kind} style="text-align:left">{t}</{kind}>' for t in texts), "</tr>"]
        )

    topics = state.topics.values()
    total = sum(topic.size for topic in topics)
    lines = [
        row(
            "td", topic.number, (topic.name or "") + " (new)" * (topic.number in state.new),
            f"{topic.size:,}", f"{topic.size / max(total, 1):.0%}",
            ", ".join(str(word) for word, _ in topic.words),
        )
        for topic in topics
    ]  # fmt: skip
    head = row("th", "Topic", "Name", "Documents", "Share", "Words")
    note = ", from before the model was last trained; fit again" * is_stale
    caption = f"<caption>{len(topics)} topics of {total:,} documents{note}</caption>"
    return f"<table>{caption}<thead>{head}</thead><tbody>{''.join(lines)}</tbody></table>"
