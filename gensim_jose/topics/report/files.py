"""Writing a report as a workbook, a CSV file, or a self-contained HTML page without scripts."""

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
from gensim_jose.topics.report.table import FALSE_DISCOVERY_RATE, QUOTATION_COLUMNS, Report

_SUFFIXES = ".xlsx", ".csv", ".html"
_ARROWS = {"higher": "\u25b2", "lower": "\u25bc"}


def check_path(path: Location) -> None:
    """Raise an error if a report cannot be written to `path`."""
    if format_suffix(path) not in _SUFFIXES:
        raise ValueError(f"the report's name must end in one of {', '.join(_SUFFIXES)}")
    files.check_writable(path)
    kinds.refuse_other_kind(path, None)


def _styles(report: Report) -> dict[str, Style]:
    """Return each column's width and number format, for a workbook."""
    styles = dict.fromkeys(report.frame, Style(12))
    styles |= dict.fromkeys(report.share_totals, Style(12, "0.0%"))
    styles |= dict.fromkeys(("words", *QUOTATION_COLUMNS), Style(50))
    styles |= {"name": Style(28), "change": Style(12, "+0.0%;-0.0%;0.0%")}
    return styles | ({report.mean_column: Style(12, "0.00")} if report.mean_column else {})


def _escape(value: object) -> str:
    return "" if is_missing(value) else html.escape(plain(value))


def _format_number(value: Any, pattern: str) -> str:
    return "" if is_missing(value) else format(value, pattern)


def _number_cell(report: Report, row: dict[str, Any], name: str) -> str:
    """Return the HTML cell for a number, with an arrow if it is marked as significant."""
    if name == "change":
        return f"<td>{_format_number(round(100 * row[name], 1) + 0.0, '+.1f')}</td>"
    pattern = (
        ".1%" if name in report.share_totals else ",.2f" if name == report.mean_column else ","
    )
    mark = row.get(report.mark_columns.get(name, ""))
    if mark not in _ARROWS:
        return f"<td>{_format_number(row[name], pattern)}</td>"
    return f'<td class="{mark}">{_format_number(row[name], pattern)}&nbsp;{_ARROWS[mark]}</td>'


def _heading_cell(report: Report, name: str) -> str:
    subtitle = ""
    if name == "change":
        subtitle = "<small>in points</small>"
    elif name in report.share_totals:
        subtitle = f"<small>n = {report.share_totals[name]:,}</small>"
    return f"<th>{_escape(name)}{subtitle}</th>"


def _render_page(report: Report) -> str:
    """Return the HTML of a bar chart of the topics' shares, followed by the table."""
    text_columns = {"topic", "name", "words", *QUOTATION_COLUMNS, *report.mark_columns.values()}
    number_columns = [name for name in report.frame if name not in text_columns]
    largest_share = report.frame["share"].max()
    bars, table_rows = [], []
    for row in report.frame.to_dict("records"):
        title = f"{_escape(row['topic'])} <bdi>{_escape(row['name'])}</bdi>"
        css_class = "bar other" if is_missing(row["topic"]) else "bar"
        width = 0.88 * row["share"] / largest_share  # leaves room for the percentage
        bars.append(
            f'<span class="label">{title}</span><span><span class="{css_class}" '
            f'style="width:{width:.2%}"></span>{row["share"]:.1%}</span>'
        )
        cells = "".join(_number_cell(report, row, name) for name in number_columns)
        texts = [_escape(row[name]) for name in QUOTATION_COLUMNS]
        quotations = "".join(f'<q dir="auto">{text}</q>' for text in texts if text)
        table_rows.append(
            f'<tr><th scope="row">{title}<small dir="auto">{_escape(row["words"])}</small></th>'
            f'{cells}<td class="text">{quotations}</td></tr>'
        )
    note = (
        f"{' and '.join(_ARROWS.values())} mark a segment whose share is higher or lower than the "
        f"other segments' beyond chance (Fisher's exact test, at a false discovery rate of "
        f"{FALSE_DISCOVERY_RATE:.0%})."
    )
    n_topics = len(table_rows) - 2  # the last two rows are the outliers and the empty texts
    template = (resources.files(__package__) / "page.html").read_text("utf-8")
    return string.Template(template).substitute(
        title=f"{n_topics} topics in {report.share_totals['share']:,} texts",
        bars="\n".join(bars),
        headings="".join(_heading_cell(report, name) for name in number_columns),
        rows="\n".join(table_rows),
        note=note if report.mark_columns else "",
    )


def write(report: Report, path: Location) -> None:
    """Write the report in the format that the suffix of `path` names."""
    if format_suffix(path) == ".html":
        with files.writing(path) as stream:
            stream.write(_render_page(report).encode())
    else:
        writing.write_columns(path, report.frame.to_dict("list"), styles=_styles(report))
