"""A report as a workbook, a CSV file, or a page that needs no script and fetches nothing."""

from __future__ import annotations

import html
import string
from importlib import resources
from typing import Any

from gensim_jose.core.display import plain
from gensim_jose.corpus.tables import writing
from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.corpus.tables.sheet_output import Style
from gensim_jose.storage import files, kinds
from gensim_jose.storage.locations import Location, format_suffix
from gensim_jose.topics.report.table import FALSE_DISCOVERY_RATE, QUOTATIONS, Report

_SUFFIXES = ".xlsx", ".csv", ".html"
_ARROWS = {"higher": "\u25b2", "lower": "\u25bc"}


def check(path: Location) -> None:
    if format_suffix(path) not in _SUFFIXES:
        raise ValueError(f"the report's name must end in one of {', '.join(_SUFFIXES)}")
    files.check_writable(path)
    kinds.refuse_other_kind(path, None)


def _styles(report: Report) -> dict[str, Style]:
    styles = dict.fromkeys(report.frame, Style(12))
    styles |= dict.fromkeys(report.shares, Style(12, "0.0%"))
    styles |= dict.fromkeys(("words", *QUOTATIONS), Style(50))
    styles |= {"name": Style(28), "change": Style(12, "+0.0%;-0.0%;0.0%")}
    return styles | ({report.mean: Style(12, "0.00")} if report.mean else {})


def _text(value: object) -> str:
    return "" if is_missing(value) else html.escape(plain(value))


def _number(value: Any, pattern: str) -> str:
    return "" if is_missing(value) else format(value, pattern)


def _figure(report: Report, row: dict[str, Any], name: str) -> str:
    if name == "change":
        return f"<td>{_number(100 * row[name], '+.1f')}</td>"
    pattern = ".1%" if name in report.shares else ",.2f" if name == report.mean else ","
    mark = row.get(report.marks.get(name, ""))
    if mark not in _ARROWS:
        return f"<td>{_number(row[name], pattern)}</td>"
    return f'<td class="{mark}">{_number(row[name], pattern)}&nbsp;{_ARROWS[mark]}</td>'


def _heading(report: Report, name: str) -> str:
    base = f"<small>n = {report.shares[name]:,}</small>" if name in report.shares else ""
    return f"<th>{_text(name)}{'<small>in points</small>' if name == 'change' else base}</th>"


def _page(report: Report) -> str:
    texts = {"topic", "name", "words", *QUOTATIONS, *report.marks.values()}
    figures = [name for name in report.frame if name not in texts]
    largest, bars, lines = report.frame["share"].max(), [], []
    for row in report.frame.to_dict("records"):
        title = f"{_text(row['topic'])} <bdi>{_text(row['name'])}</bdi>"
        kind = "bar other" if is_missing(row["topic"]) else "bar"
        bars.append(
            f'<span class="label">{title}</span><span><span class="{kind}" style="width:'
            f'{0.88 * row["share"] / largest:.2%}"></span>{row["share"]:.1%}</span>'
        )
        quotations = "".join(f'<q dir="auto">{t}</q>' for n in QUOTATIONS if (t := _text(row[n])))
        lines.append(
            f'<tr><th scope="row">{title}<small dir="auto">{_text(row["words"])}</small></th>'
            f"{''.join(_figure(report, row, name) for name in figures)}"
            f'<td class="text">{quotations}</td></tr>'
        )
    note = (
        f"{' and '.join(_ARROWS.values())} mark a segment whose share is higher or lower than the "
        f"other segments' beyond chance (Fisher's exact test, at a false discovery rate of "
        f"{FALSE_DISCOVERY_RATE:.0%})."
    )
    template = (resources.files(__package__) / "page.html").read_text("utf-8")
    return string.Template(template).substitute(
        title=f"{len(lines) - 2} topics in {report.shares['share']:,} texts",
        bars="\n".join(bars),
        headings="".join(_heading(report, name) for name in figures),
        rows="\n".join(lines),
        note=note if report.marks else "",
    )


def write(report: Report, path: Location) -> None:
    if format_suffix(path) == ".html":
        with files.writing(path) as stream:
            stream.write(_page(report).encode())
    else:
        writing.write_columns(path, report.frame.to_dict("list"), styles=_styles(report))
