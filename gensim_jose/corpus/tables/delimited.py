"""CSV and TSV."""

from __future__ import annotations

import csv
import io
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence

from gensim_jose.corpus.tables import grid, headers
from gensim_jose.corpus.tables.layout import Column, Layout, Run

logger = logging.getLogger(__name__)

_MARK = "\ufeff"
_INNER_RETURN = re.compile("\r[^\n]")


class _Lines:
    """A table's lines, for ``csv``. Files that were joined keep their byte-order marks."""

    def __init__(self, runs: Iterable[list[str]]) -> None:
        self._runs = runs
        self.count = 0  # up to the end of the current run
        self.marked: set[int] = set()

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(map(self._mended, self._runs))

    def _mended(self, lines: list[str]) -> list[str]:
        text = "".join(lines)
        # Excel for Mac ends rows with CR, and breaks lines within a cell with LF.
        if "\r" in text and _INNER_RETURN.search(text):
            lines = io.StringIO(text, newline="").readlines()
        if _MARK in text:
            self.marked.update(
                n for n, line in enumerate(lines, self.count + 1) if line[0] == _MARK
            )
            lines = [line.removeprefix(_MARK) for line in lines]
        self.count += len(lines)
        return lines


def _first_row(name: str, head: list[str], separators: str, layout: Layout) -> headers.Row:
    """With no header, the separator is the one that gives the first rows the same width."""
    rows = {each: list(headers.rows_of(head, each, layout)) for each in separators}
    if len(head) == headers.LINES:  # the last row may go on below
        rows = {each: found[:-1] or found for each, found in rows.items()}
    rows = {each: [row for row in found if row.names] for each, found in rows.items()}
    widths = {each: {row.width for row in found} for each, found in rows.items()}
    splitting = [each for each in separators if min(widths[each], default=0) > 1]
    even = [each for each in splitting if len(widths[each]) == 1]
    # Prose has commas, so another separator that every row holds is a rival even if uneven.
    likely = splitting if even == [","] else even or splitting
    if "\t" in likely:
        likely = ["\t"]
    if separators[0] == "\t" and likely and likely != ["\t"]:  # against the file's suffix
        likely.append("\t")
    if len(likely) > 1:
        raise ValueError(
            f"{name} has no header, and {' or '.join(map(repr, likely))} may separate its cells. "
            f"Say which with {layout.spelling.separator}"
        )
    separator = (likely or separators)[0]
    if not rows[separator]:
        raise ValueError(f"{name} is empty: it holds no documents")
    first = rows[separator][0]
    is_split = [row.width > 1 for row in rows[separator]]
    if not layout.separator and 2 * sum(is_split) <= len(is_split):
        return headers.Row(1, 0, headers.NO_SEPARATOR, [head[first.first_line - 1].strip()], 1)
    return first._replace(last_line=0, names=first.names + [""] * (first.width - len(first.names)))


class _Checks:
    """Signs that rows are not split as they were written."""

    def __init__(self, name: str, header: headers.Row, layout: Layout) -> None:
        self._name, self._header, self._layout = name, header, layout

    def _has_single_quotes(self, cells: list[str]) -> bool:
        opens = [n for n, cell in enumerate(cells) if re.fullmatch(r"(?s)'.*[^']", cell)]
        closes = [n for n, cell in enumerate(cells) if re.fullmatch(r"(?s)[^'].*'", cell)]
        return self._layout.quote != "'" and bool(opens and closes) and opens[0] < closes[-1]

    def refuse_surplus(self, number: int, cells: list[str]) -> None:
        width, separator = len(self._header.names), self._header.separator
        if not any(cell.strip() for cell in cells[width:]):
            return
        spelling = self._layout.spelling
        if self._has_single_quotes(cells):
            remedy = f"If its text is in single quotes, say so with {spelling.quote}"
        elif self._layout.has_header:
            remedy = f"Name every column, and quote any text that holds {separator!r}."
        else:
            remedy = f"Quote any text that holds {separator!r}, or pass {spelling.separator}"
        above = "a header" if self._layout.has_header else "a first row"
        raise ValueError(
            f"{self._name}, line {number}: {len(cells)} cells under {above} of {width}. {remedy}"
        )

    def refuse_cut_quotes(self, rows: list[list[str]]) -> None:
        """With no header to count cells against, rows may all be cut alike."""
        if 2 * sum(map(self._has_single_quotes, rows)) > len(rows):
            raise ValueError(
                f"{self._name}: its text seems to be in single quotes, with "
                f"{self._header.separator!r} within. Say so with {self._layout.spelling.quote}"
            )

    def warn_of_hidden_rows(self, number: int, cells: list[str]) -> None:
        separator = self._header.separator
        # Prose has commas, so there a line must start with a number too, as this row does.
        row_start = r"\n.*\t" if separator == "\t" else rf"\n\d+{re.escape(separator)}"
        may_hide_rows = separator == "\t" or cells[0].isdecimal()
        if may_hide_rows and any(re.search(row_start, cell) for cell in cells):
            logger.warning(
                "%s, line %i: a quoted cell runs over lines that look like rows. If they are, "
                "pass %s.", self._name, number, self._layout.spelling.no_quoting,
            )  # fmt: skip


def _numbered(
    name: str, below: Iterable[str], lines: _Lines, header: headers.Row, layout: Layout
) -> Iterator[grid.Rows]:
    """Yield about a run of `lines` at a time, so that long texts never pile up."""
    reader = csv.reader(below, strict=True, **headers.dialect(header.separator, layout))
    checks, width = _Checks(name, header, layout), len(header.names)
    number = first = header.last_line + 1
    rows: grid.Rows = {}
    try:
        for cells in reader:
            following = first + reader.line_num
            if len(cells) > width:
                checks.refuse_surplus(number, cells)
            if following > number + 1:
                checks.warn_of_hidden_rows(number, cells)
            if not rows:
                last = lines.count
            rows[number] = cells
            number = following
            if number > last:
                yield rows
                rows = {}
    except csv.Error as error:
        raise ValueError(
            f"{name}, line {number}: a quotation mark is not closed or not doubled ({error}). "
            f"If the table does not quote its cells, pass {layout.spelling.no_quoting}."
        ) from None


def runs(
    name: str, text: Iterable[list[str]], columns: Sequence[Column], kind: str, layout: Layout
) -> Iterator[Run]:
    csv.field_size_limit(2**31 - 1)
    separators = layout.separator or ("\t,;|" if kind == "tsv" else ",;\t|")
    lines = _Lines(text)
    unread = iter(lines)
    above = (layout.header_line or 1) - 1
    head = list(itertools.islice(unread, above, above + headers.LINES))
    if layout.has_header:
        header = grid.find_header(name, head, columns, separators, layout)
    else:
        header = _first_row(name, head, separators, layout)
        first_rows = [row.names for row in headers.rows_of(head, header.separator, layout)]
        _Checks(name, header, layout).refuse_cut_quotes(first_rows)
    table = grid.Grid(name, header.first_line, header.names, columns, layout)
    below = itertools.chain(head[header.last_line - above :], unread)
    yield from table.runs(_numbered(name, below, lines, header, layout), lines.marked)
