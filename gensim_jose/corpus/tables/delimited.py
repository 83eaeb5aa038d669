"""Reads CSV and TSV with the csv module.

Arrow's and pandas' readers are not used because they misread damaged files without an error. With
Arrow, an unclosed quotation mark swallows the later rows. With pandas, rows that have one cell too
many shift the columns.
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

_BATCH_ROWS = 256
_FENCE = "```"
_LIMIT_LOCK = threading.RLock()


@contextlib.contextmanager
def _allowing_long_cells() -> Iterator[None]:
    """Raise the csv module's field size limit, and restore it afterwards because it is global."""
    with _LIMIT_LOCK, contextlib.ExitStack() as stack:
        stack.callback(csv.field_size_limit, csv.field_size_limit(MAX_LINE_BYTES))
        yield


def _normalize_lines(lines: list[str]) -> list[str]:
    """Split lines at lone CRs too, and remove byte-order marks from the starts of lines."""
    text = "".join(lines)
    if "\r" in text and re.search("\r[^\n]", text):  # Excel for Mac ends rows with CR
        lines = io.StringIO(text, newline="").readlines()
    # Concatenated files have a byte-order mark at the start of each original file.
    return [line.removeprefix("\ufeff") for line in lines] if "\ufeff" in text else lines


def _detect_first_row(name: str, head: list[str], separators: str, layout: Layout) -> headers.Row:
    """Detect the separator of a table that has no header, and return the table's first row.

    `head` is the table's first lines. The separator is the one that splits all of those rows,
    preferably into equal numbers of cells. The result's `last_line` is 0, so that no line is
    skipped as a header.
    """
    rows = {sep: list(headers.split_rows(head, sep, layout.quote)) for sep in separators}
    if not all(rows.values()):
        raise ValueError(f"{name} is empty: it has no documents")
    stop = -1 if len(head) == headers.MAX_HEADER_LINE else None  # the last row may be cut off
    widths = {sep: {len(row.cells) for row in rows[sep][:stop] or rows[sep]} for sep in rows}
    splitting_all = [sep for sep in separators if min(widths[sep]) > 1]
    consistent = [sep for sep in splitting_all if len(widths[sep]) == 1]
    # Commas may be part of the text, so if only the comma is consistent, consider the others too.
    candidates = splitting_all if consistent == [","] else consistent or splitting_all
    if "\t" in consistent:
        candidates = ["\t"]
    # A TSV file that seems to have another separator is ambiguous.
    if separators[0] == "\t" and candidates and "\t" not in candidates:
        candidates.append("\t")
    if len(candidates) > 1:
        choices = " or ".join(map(repr, candidates))
        raise ValueError(
            f"{name} has no header, and {choices} may separate its cells. "
            "Choose one with separator="
        )
    chosen_rows = rows[(candidates or separators)[0]]
    # Look for a cell that opens a single quote which only a later cell closes.
    cells_as_lines = ["\n".join(["", *row.cells, ""]) for row in chosen_rows]
    splits_quoted = [re.search(r"\n'[^\n]*[^'\n]\n.*'\n", lines) for lines in cells_as_lines]
    if layout.quote != "'" and 2 * sum(map(bool, splits_quoted)) > len(chosen_rows):
        raise ValueError(f"{name}: its text seems to be in single quotes. Set them with quote=")
    # If the separator splits at most half of the rows, the table has one column.
    n_split = sum(len(row.cells) > 1 for row in chosen_rows)
    if not layout.separator and 2 * n_split <= len(chosen_rows):
        return headers.Row(1, 0, headers.NO_SEPARATOR, [head[chosen_rows[0].line - 1].strip()], 1)
    return chosen_rows[0]._replace(last_line=0, width=len(chosen_rows[0].cells))


def _check_row(where: str, cells: list[str], header: headers.Row) -> None:
    """Raise if a row has surplus cells, and warn if a quoted cell seems to contain other rows."""
    separator, width = header.separator, len(header.cells)
    if len(cells) > width and any(cell.strip() for cell in cells[header.width :]):
        raise ValueError(
            f"{where}: {len(cells)} cells in a table of {width} columns. Name every column and "
            f"quote any text that contains {separator!r}, or pass the right separator= or quote=."
        )
    # Prose contains commas too. So unless the separator is a tab, a line in a cell counts as a row
    # only if both that line and this row start with a number.
    row_start = r"\n.*\t" if separator == "\t" else rf"\n\d+{re.escape(separator)}"
    if (separator == "\t" or cells[0].isdecimal()) and any(re.search(row_start, c) for c in cells):
        logger.warning(
            "%s: a quoted cell runs over lines that look like rows. If they are, pass quote=None.",
            where,
        )


def _read_rows(name: str, reader: Any, first_line: int, header: headers.Row) -> Iterator[grid.Rows]:
    """Yield groups of rows from a ``csv.reader`` that starts at line `first_line` of the file."""
    number, width = first_line, len(header.cells)
    while True:
        rows, size = {}, 0
        try:
            with _allowing_long_cells():
                for cells in itertools.islice(reader, _BATCH_ROWS):
                    next_line = first_line + reader.line_num
                    if len(cells) > width or next_line > number + 1:
                        _check_row(f"{name}, line {number}", cells, header)
                    rows[number], number = cells, next_line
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


def _strip_spaces_before_quotes(separator: str, quote: str | None, line: str) -> str:
    """Remove spaces before an opening quotation mark, as ``skipinitialspace`` would."""
    if not quote or f" {quote}" not in line:
        return line
    escaped, start = re.escape(quote), f"(^|{re.escape(separator)})"
    return re.sub(
        rf"{start} *({escaped}(?:[^{escaped}]|{escaped}{escaped})*(?:{escaped}|$))", r"\1\2", line
    )


def _lines_within_fence(name: str, lines: Iterator[str]) -> Iterator[str]:
    """Yield the lines up to a Markdown code block's closing fence, which must end the file."""
    for line in lines:
        if line.strip() == _FENCE:
            break
        yield line
    if any(map(str.strip, lines)):
        raise ValueError(f"{name} has text after its closing {_FENCE}; keep only the table")


def read_runs(
    name: str, text: Iterable[list[str]], columns: Sequence[Column], kind: str, layout: Layout
) -> Iterator[RowBatch]:
    """Find the header of a table, and yield its rows in batches.

    `text` is the file's lines, in groups. `kind` is "csv" or "tsv", and sets the preferred
    separator.
    """
    separators = layout.separator or ("\t,;|" if kind == "tsv" else ",;\t|")
    lines: Iterator[str] = itertools.chain.from_iterable(map(_normalize_lines, text))
    first = list(itertools.islice(lines, 1))
    if first and re.fullmatch(rf"{_FENCE}\w*\s*", first[0]):
        # A blank line replaces the opening fence, so that line numbers stay correct.
        first, lines = ["\n"], _lines_within_fence(name, lines)
    lines = itertools.chain(first, lines)
    skipped_lines = (layout.header_line or 1) - 1
    head = list(itertools.islice(lines, skipped_lines, skipped_lines + headers.MAX_HEADER_LINE))
    with _allowing_long_cells():
        if layout.header:
            header = headers.find_header(name, head, columns, separators, layout)
        else:
            header = _detect_first_row(name, head, separators, layout)
    dialect = headers.dialect(header.separator, layout.quote)
    is_spaced = f"{header.separator} " in head[header.line - 1]
    lines = itertools.chain(head[header.last_line :], lines)
    if layout.reads_all_columns and not is_spaced and dialect["skipinitialspace"]:
        dialect["skipinitialspace"] = False  # the cells will be written out, so keep their spaces
        lines = map(
            functools.partial(_strip_spaces_before_quotes, header.separator, layout.quote), lines
        )
    reader = csv.reader(lines, strict=True, **dialect)
    table = grid.Grid(name, skipped_lines + header.line, header.cells, columns, layout)
    yield from table.runs(_read_rows(name, reader, skipped_lines + header.last_line + 1, header))
