"""``gensim-jose report``: print a summary of the topics, and optionally write it to a file."""

from __future__ import annotations

from argparse import Namespace

from gensim_jose.cli import models, output
from gensim_jose.core import display
from gensim_jose.corpus.tables.cells import as_value
from gensim_jose.topics import TopicModel


def run(options: Namespace) -> None:
    models.check_output(options.output, options.model, options.topics)
    topics = TopicModel.load(options.topics, models.load(options))
    frame = topics.report(
        options.by, options.mean, date_column=options.date_column,
        period=options.period or "month", date_format=options.date_format, path=options.output,
    )  # fmt: skip
    result = [
        {name: as_value(value) for name, value in row.items()} for row in frame.to_dict("records")
    ]
    # The words and the quotations are too wide for a terminal.
    shown = frame.drop(columns=["words", *frame.filter(regex=r"^quotation \d$")]).astype(object)
    shown = shown.where(shown.notna(), "").rename(columns=display.plain)
    shown["name"] = shown["name"].map(display.plain)
    lines = shown.to_string(index=False, float_format="{:.3f}".format).splitlines()
    output.print_result(options, result, lines)
