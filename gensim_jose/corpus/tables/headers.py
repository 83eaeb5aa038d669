"""Finds a table's header row and its separator.

The header is the first row that names the text column, and earlier rows are skipped as a title. If
an earlier row could be the header too, that is an error, because a wrong guess would misread the
table.
"""

from __future__ import annotations

import csv
import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gensim_jose.corpus.tables.layout import Column, Layout, listed

logger = logging.getLogger(__name__)

# The header must be within this many lines.
MAX_HEADER_LINE = 30
# The separator for a table of one column, in which commas and semicolons are ordinary text.
NO_SEPARATOR = "\x1f"


class Row(NamedTuple):
    """One of a table's first rows, as it is split by one candidate separator."""

    line: int  # counted from 1
    last_line: int  # greater than `line` if a quoted cell spans lines
    separator: str
    cells: list[str]
    width: int  # the number of cells, without empty cells at the end


def dialect(separator: str, quote: str | None) -> dict[str, Any]:
    """Return the keyword arguments for ``csv.reader``."""
    return {
        "delimiter": separator,
        "skipinitialspace": separator not in "\t ",
        "quotechar": quote,
        "quoting": csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
    }


def split_rows(head: Sequence[str], separator: str, quote: str | None) -> Iterator[Row]:
    """Split a table's first lines into rows. Skip blank rows and Excel's "sep=" line."""
    reader, line = csv.reader(head, **dialect(separator, quote)), 1
    for cells in reader:
        width = max((n for n, cell in enumerate(cells, 1) if cell.strip()), default=0)
        if head[line - 1].strip(' \t\r\n,;|"') and not head[line - 1].startswith("sep="):
            yield Row(line, reader.line_num, separator, cells, width)
        line = reader.line_num + 1


def _widths_below(row: Row, rows: list[Row]) -> list[int]:
    """Return the number of cells in each later row that is split by the same separator."""
    return [
        len(other.cells)
        for other in rows
        if other.separator == row.separator and other.line > row.line
    ]


def _splits_table(row: Row, rows: list[Row]) -> bool:
    """Return whether the separator of `row` splits both that row and most of the later rows."""
    widths = _widths_below(row, rows)
    return row.width > 1 and 2 * sum(width > 1 for width in widths) > len(widths)


def _may_be_header(row: Row, header: Row, rows: list[Row], head: Sequence[str]) -> bool:
    """Return whether `row`, which is above `header`, could be the header instead of a title."""
    if row.width == 1:
        is_alone = len({other.line for other in rows if other.line < header.line}) == 1
        is_title = head[row.line - 1].startswith("# ") or (is_alone and header.line > row.line + 1)
        return header.width == 1 and row.separator == header.separator and not is_title
    min_width = header.width if row.separator == header.separator else 2
    if not (_splits_table(row, rows) and min_width <= row.width <= max(_widths_below(row, rows))):
        return False
    # Recognise titles such as "Posts, March", "Exported,2024-01-05" and "Source:,shop".
    spaced, names = f"{row.separator} ", [cell.strip() for cell in row.cells[: row.width]]
    is_prose = spaced in head[row.line - 1] and spaced not in head[header.line - 1]
    is_dated = row.width == 2 and not any(map(str.isalpha, names[1]))
    is_note = names[0].endswith(":") and not names[-1].endswith(":")
    # Numbers suggest that `header` is really a row of data.
    has_numbers = any(cell.strip().isdecimal() for cell in header.cells)
    return has_numbers or all(map(str.isidentifier, names)) or not (is_prose or is_dated or is_note)


def find_header(
    name: str, head: Sequence[str], columns: Sequence[Column], separators: str, layout: Layout
) -> Row:
    """Return the header row, with the separator that splits it.

    `head` is the table's first lines or, if the user gave ``header_line``, the lines from there on.
    `separators` are the candidates, in order of preference. `columns` starts with the text column.
    """
    # The header's names may be quoted even if the other cells are not.
    rows = [
        row for separator in separators for row in split_rows(head, separator, layout.quote or '"')
    ]
    rows.sort(key=lambda row: (row.line, -row.width))
    if not rows:
        raise ValueError(f"{name} is empty: it has no documents")
    if layout.header_line:
        rows = [row for row in rows if row.line == rows[0].line]
    candidates = [row for row in rows if columns[0].indices_in(row.cells)]
    if not candidates:  # the caller's error message will list the names in this row
        return next((row for row in rows if row.width > 1), rows[0])
    header = candidates[0]
    multi_column = next((row for row in candidates if _splits_table(row, rows)), header)
    has_other_columns = any(column.indices_in(multi_column.cells) for column in columns[1:])
    between = head[header.line : multi_column.line - 1]
    has_blank_gap = between and not "".join(between).strip("\r\n,;\t")
    if header.width == 1 and (has_other_columns or has_blank_gap):
        header = multi_column  # the earlier row is a title that equals the column's name
    if rows_above := [row for row in rows if row.last_line < header.line]:
        rivals = [row for row in rows_above if _may_be_header(row, header, rows, head)]
        if header.width > 1 and not _splits_table(header, rows):
            rivals = rows_above
        elif has_other_columns:
            rivals = [row for row in rivals if all(map(str.isidentifier, row.cells))]
        if rivals:
            raise ValueError(
                f"{name}: line {rivals[0].line} looks like the header, with the columns "
                f"{listed(rivals[0].cells)}, but {columns[0].name!r} is only in line {header.line}."
                f" Choose a column with {columns[0].option}=, or pass header_line={header.line}."
            )
        logger.warning(
            "%s: line %i is used as the header, and the lines above it are taken for a title. If "
            "that is wrong, pass header_line=.", name, header.line,
        )  # fmt: skip
    if len(header.cells) == 1 and len(separators) > 1:
        return header._replace(separator=NO_SEPARATOR)
    return header
