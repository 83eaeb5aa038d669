"""``gensim-jose count``: count each topic's documents by kept columns, and draw the counts."""

from __future__ import annotations

import io
import math
import warnings
from argparse import Namespace
from typing import Any

from gensim_jose.cli import models, output
from gensim_jose.core import display, extras
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.tables import writing
from gensim_jose.corpus.tables.layout import RowBatch
from gensim_jose.storage import files
from gensim_jose.storage.locations import format_suffix
from gensim_jose.topics import TopicModel
from gensim_jose.topics.counting import MISSING

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_MAX_TICKS = 24
_MAX_COLOURED_TOPICS = 10


def _write_plot(counts: Any, target: str) -> None:
    """Draw a stacked bar for each row of `counts`, a data frame with a column for each topic."""
    with extras.needs("plot"):
        import matplotlib
        from matplotlib.figure import Figure

    from gensim_jose.topics.page.colours import colours

    palette = colours(min(counts.shape[1], _MAX_COLOURED_TOPICS + 1))
    if counts.shape[1] > len(palette):
        # Only the topics with the highest share of any bar get their own colours, and the others
        # are merged. The largest topic of the last bar always gets a colour.
        peak_shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0).max()
        peak_shares[counts.drop(MISSING, errors="ignore").iloc[-1].idxmax()] = math.inf
        minor_topics = peak_shares.nsmallest(counts.shape[1] - _MAX_COLOURED_TOPICS).index
        others = counts[minor_topics].sum(axis=1).rename(f"{len(minor_topics)} others")
        counts, palette[-1] = counts.drop(columns=minor_topics).join(others), "#cbd5e1"

    # A dollar sign in a label must not start a formula. A glyph that the font lacks is reported
    # only once.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("once", "Glyph")
        figure = Figure(figsize=(11, 5), layout="constrained")
        axes = figure.subplots()
        bottoms, positions = counts.cumsum(axis=1) - counts, range(len(counts))
        bars = [
            axes.bar(positions, counts[title], bottom=bottoms[title], color=colour)[0]
            for title, colour in strict_zip(counts, palette)
        ]
        step = 1 + len(counts) // _MAX_TICKS
        names = [display.plain(name)[:24] for name in counts.index]
        axes.set_xticks(positions[::step], names[::step], rotation=45, ha="right")
        axes.set(xlabel=display.plain(counts.index.name), ylabel="documents")
        axes.spines[["top", "right"]].set_visible(False)
        titles = [display.plain(title)[:40] for title in counts]
        figure.legend(bars[::-1], titles[::-1], loc="outside right upper", frameon=False)
        image = io.BytesIO()
        figure.savefig(image, format=format_suffix(target)[1:], dpi=120)
    with files.writing(target) as stream:
        stream.write(image.getvalue())


def run(options: Namespace) -> None:
    for target in (options.output, options.plot):
        models.check_output(target, options.model, options.topics)
    if options.output:
        writing.check_suffix(options.output)
    if options.plot and format_suffix(options.plot) not in _PLOT_SUFFIXES:
        raise ValueError(f"the plot's name must end in one of {', '.join(_PLOT_SUFFIXES)}")
    topics = TopicModel.load(options.topics, models.load(options))
    counts = topics.counts(options.by, options.period, options.date_format)
    by_columns = counts.index.to_frame().to_dict("list")
    if options.output:
        columns = [*by_columns.values(), *counts.to_numpy().T.tolist()]
        batch = RowBatch(range(len(counts)), [*by_columns, *counts], columns)
        writing.write(options.output, lambda: [batch])
    result = [{"value": value, "counts": row} for value, row in counts.to_dict("index").items()]
    # For display, join the values of several --by columns into one label.
    counts.index = counts.index.to_frame().agg(", ".join, axis=1).rename(", ".join(by_columns))
    if options.plot:
        _write_plot(counts, options.plot)
    # The printed table has a row for each topic, because titles are too long for column headings.
    table = counts.rename(index=display.plain, columns=display.plain).T.to_string()
    output.print_result(options, result, table.splitlines())
