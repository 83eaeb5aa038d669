"""CSV and TSV, through the csv module.

Arrow's reader lets an unclosed quotation mark swallow the later rows, and pandas' shifts the
columns of rows that have a cell too many. Both do so without an error.
"""

from __future__ import annotations

import contextlib
import csv
import functools
import io
import itertools
import logging
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gensim_jose.corpus.tables import grid, headers
from gensim_jose.corpus.tables.layout import Column, Layout, RowBatch
from gensim_jose.storage.text import CHUNK_BYTES, MAX_LINE_BYTES

logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = 256
_FENCE = "```"
_LIMIT_LOCK = threading.RLock()


@contextlib.contextmanager
def allowing_long_cells() -> Iterator[None]:
    """The csv module has one limit for the whole process, so it is raised only for a moment."""
    with _LIMIT_LOCK, contextlib.ExitStack() as stack:
        stack.callback(csv.field_size_limit, csv.field_size_limit(MAX_LINE_BYTES))
        yield


def _for_csv(lines: list[str]) -> list[str]:
    text = "".join(lines)
    if "\r" in text and re.search("\r[^\n]", text):  # Excel for Mac ends rows with CR
        lines = io.StringIO(text, newline="").readlines()
    # Files that were joined keep their byte-order marks.
    return [line.removeprefix("\ufeff") for line in lines] if "\ufeff" in text else lines


def _first_row(name: str, head: list[str], separators: str, layout: Layout) -> headers.Row:
    """With no header, the separator is the one that splits all of the first rows."""
    rows = {each: list(headers.rows_of(head, each, layout.quote)) for each in separators}
    if not all(rows.values()):
        raise ValueError(f"{name} is empty: it holds no documents")
    whole = -1 if len(head) == headers.LINES else None  # the last row may go on below
    widths = {each: {len(row.cells) for row in rows[each][:whole] or rows[each]} for each in rows}
    splitting = [each for each in separators if min(widths[each]) > 1]
    even = [each for each in splitting if len(widths[each]) == 1]
    # Commas may be prose, so any other separator that every row holds is considered too.
    likely = ["\t"] if "\t" in even else splitting if even == [","] else even or splitting
    if separators[0] == "\t" and likely and "\t" not in likely:  # against the file's suffix
        likely.append("\t")
    if len(likely) > 1:
        raise ValueError(
            f"{name} has no header, and {' or '.join(map(repr, likely))} may separate its cells. "
            "Say which with separator="
        )
    found = rows[(likely or separators)[0]]
    splits_quoted = [
        re.search(r"\n'[^\n]*[^'\n]\n.*'\n", "\n".join(["", *r.cells, ""])) for r in found
    ]
    if layout.quote != "'" and 2 * sum(map(bool, splits_quoted)) > len(found):
        raise ValueError(f"{name}: its text seems to be in single quotes. Say so with quote=")
    if not layout.separator and 2 * sum(len(row.cells) > 1 for row in found) <= len(found):
        return headers.Row(1, 0, headers.NO_SEPARATOR, [head[found[0].line - 1].strip()], 1)
    return found[0]._replace(last_line=0, width=len(found[0].cells))


def _check_row(where: str, cells: list[str], header: headers.Row) -> None:
    """Look for signs that a row is not split as it was written."""
    separator, width = header.separator, len(header.cells)
    if len(cells) > width and any(cell.strip() for cell in cells[header.width :]):
        raise ValueError(
            f"{where}: {len(cells)} cells in a table of {width} columns. Name every column and "
            f"quote any text that holds {separator!r}, or pass the right separator= or quote=."
        )
    # Prose has commas, so a line looks like a row only if it and this row start with a number.
    row_start = r"\n.*\t" if separator == "\t" else rf"\n\d+{re.escape(separator)}"
    if (separator == "\t" or cells[0].isdecimal()) and any(re.search(row_start, c) for c in cells):
        logger.warning(
            "%s: a quoted cell runs over lines that look like rows. If they are, pass quote=None.",
            where,
        )


def _rows(name: str, reader: Any, first: int, header: headers.Row) -> Iterator[grid.Rows]:
    number, width = first, len(header.cells)
    while True:
        rows, size = {}, 0
        try:
            with allowing_long_cells():
                for cells in itertools.islice(reader, _ROWS_AT_ONCE):
                    following = first + reader.line_num
                    if len(cells) > width or following > number + 1:
                        _check_row(f"{name}, line {number}", cells, header)
                    rows[number], number = cells, following
                    if (size := size + len("".join(cells))) > CHUNK_BYTES:
                        break
        except csv.Error:
            raise ValueError(
                f"{name}, line {number}: a quotation mark is not closed or not doubled. If the "
                "table does not quote its cells, pass quote=None."
            ) from None
        if not rows:
            return
        yield rows


def _tight_quotes(separator: str, quote: str | None, line: str) -> str:
    """Drop spaces before an opening quotation mark, as ``skipinitialspace`` would."""
    if not quote or f" {quote}" not in line:
        return line
    mark, start = re.escape(quote), f"(^|{re.escape(separator)})"
    return re.sub(rf"{start} *({mark}(?:[^{mark}]|{mark}{mark})*(?:{mark}|$))", r"\1\2", line)


def _within_fence(name: str, lines: Iterator[str]) -> Iterator[str]:
    """Yield the lines up to a Markdown code block's closing fence, which must be the last."""
    for line in lines:
        if line.strip() == _FENCE:
            break
        yield line
    if any(map(str.strip, lines)):
        raise ValueError(f"{name} goes on after its closing {_FENCE}; keep only the table")


def runs(
    name: str, text: Iterable[list[str]], columns: Sequence[Column], kind: str, layout: Layout
) -> Iterator[RowBatch]:
    separators = layout.separator or ("\t,;|" if kind == "tsv" else ",;\t|")
    lines: Iterator[str] = itertools.chain.from_iterable(map(_for_csv, text))
    first = list(itertools.islice(lines, 1))
    if first and re.fullmatch(rf"{_FENCE}\w*\s*", first[0]):
        first, lines = ["\n"], _within_fence(name, lines)
    lines = itertools.chain(first, lines)
    above = (layout.header_line or 1) - 1
    head = list(itertools.islice(lines, above, above + headers.LINES))
    with allowing_long_cells():
        if layout.header:
            header = headers.find(name, head, columns, separators, layout)
        else:
            header = _first_row(name, head, separators, layout)
    dialect = headers.dialect(header.separator, layout.quote)
    is_spaced = f"{header.separator} " in head[header.line - 1]
    lines = itertools.chain(head[header.last_line :], lines)
    if layout.reads_all_columns and not is_spaced and dialect["skipinitialspace"]:
        dialect["skipinitialspace"] = False  # the cells will be written out with their spaces
        lines = map(functools.partial(_tight_quotes, header.separator, layout.quote), lines)
    reader = csv.reader(lines, strict=True, **dialect)
    table = grid.Grid(name, above + header.line, header.cells, columns, layout)
    yield from table.runs(_rows(name, reader, above + header.last_line + 1, header))
