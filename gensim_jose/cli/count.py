"""``gensim-jose count``"""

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

_PICTURES = (".png", ".svg", ".pdf")
_MOST_TICKS = 24
_MOST_COLOURS = 10


def _draw(counts: Any, target: str) -> None:
    with extras.needs("plot"):
        import matplotlib
        from matplotlib.figure import Figure

    from gensim_jose.topics.page.colours import colours

    shades = colours(min(counts.shape[1], _MOST_COLOURS + 1))
    if counts.shape[1] > len(shades):
        # A topic that leads any bar should have a colour, and the last bar's leader always has.
        peaks = counts.div(counts.sum(axis=1).clip(lower=1), axis=0).max()
        peaks[counts.drop(MISSING, errors="ignore").iloc[-1].idxmax()] = math.inf
        rest = peaks.nsmallest(counts.shape[1] - _MOST_COLOURS).index
        others = counts[rest].sum(axis=1).rename(f"{len(rest)} others")
        counts, shades[-1] = counts.drop(columns=rest).join(others), "#cbd5e1"

    # Users' text is no formula. Another font may lack a script, which is worth no warning each.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("once", "Glyph")
        figure = Figure(figsize=(11, 5), layout="constrained")
        axes = figure.subplots()
        bottoms, places = counts.cumsum(axis=1) - counts, range(len(counts))
        bars = [
            axes.bar(places, counts[title], bottom=bottoms[title], color=colour)[0]
            for title, colour in strict_zip(counts, shades)
        ]
        step = 1 + len(counts) // _MOST_TICKS
        names = [display.plain(name)[:24] for name in counts.index]
        axes.set_xticks(places[::step], names[::step], rotation=45, ha="right")
        axes.set(xlabel=display.plain(counts.index.name), ylabel="documents")
        axes.spines[["top", "right"]].set_visible(False)
        titles = [display.plain(title)[:40] for title in counts]
        figure.legend(bars[::-1], titles[::-1], loc="outside right upper", frameon=False)
        picture = io.BytesIO()
        figure.savefig(picture, format=format_suffix(target)[1:], dpi=120)
    with files.writing(target) as stream:
        stream.write(picture.getvalue())


def run(options: Namespace) -> None:
    for target in (options.output, options.plot):
        models.check_output(target, options.model, options.topics)
    if options.output:
        writing.check_suffix(options.output)
    if options.plot and format_suffix(options.plot) not in _PICTURES:
        raise ValueError(f"the plot's name must end in one of {', '.join(_PICTURES)}")
    topics = TopicModel.load(options.topics, models.load(options))
    counts = topics.counts(options.by, options.period, options.date_format)
    values = counts.index.to_frame().to_dict("list")
    if options.output:
        columns = [*values.values(), *counts.to_numpy().T.tolist()]
        batch = RowBatch(range(len(counts)), [*values, *counts], columns)
        writing.write(options.output, lambda: [batch])
    result = [{"value": value, "counts": row} for value, row in counts.to_dict("index").items()]
    counts.index = counts.index.to_frame().agg(", ".join, axis=1).rename(", ".join(values))
    if options.plot:
        _draw(counts, options.plot)
    # Topics run down, since their titles are long.
    shown = counts.rename(index=display.plain, columns=display.plain).T.to_string()
    output.show(options, result, shown.splitlines())
