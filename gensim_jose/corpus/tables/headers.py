"""Which row of a table is its header, and what separates its cells.

The header is the first row that names the text column. Earlier rows are skipped as a title. If one
of them could be the header, that is an error, since a wrong guess would misread the table.
"""

from __future__ import annotations

import csv
import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gensim_jose.corpus.tables.layout import Column, Layout, listed

logger = logging.getLogger(__name__)

# The header must be within this many lines.
LINES = 30
# For a table of one column, where a comma or a semicolon is only text.
NO_SEPARATOR = "\x1f"


class Row(NamedTuple):
    line: int
    last_line: int
    separator: str
    cells: list[str]
    width: int  # without empty cells at its end


def dialect(separator: str, quote: str | None) -> dict[str, Any]:
    return {
        "delimiter": separator,
        "skipinitialspace": separator not in "\t ",
        "quotechar": quote,
        "quoting": csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
    }


def rows_of(head: Sequence[str], separator: str, quote: str | None) -> Iterator[Row]:
    """Split a table's first lines, and leave out those that are blank."""
    reader, line = csv.reader(head, **dialect(separator, quote)), 1
    for cells in reader:
        width = max((n for n, cell in enumerate(cells, 1) if cell.strip()), default=0)
        if head[line - 1].strip(' \t\r\n,;|"') and not head[line - 1].startswith("sep="):
            yield Row(line, reader.line_num, separator, cells, width)
        line = reader.line_num + 1


def _widths_below(row: Row, rows: list[Row]) -> list[int]:
    return [len(r.cells) for r in rows if r.separator == row.separator and r.line > row.line]


def _splits_table(row: Row, rows: list[Row]) -> bool:
    widths = _widths_below(row, rows)
    return row.width > 1 and 2 * sum(width > 1 for width in widths) > len(widths)


def _may_be_header(row: Row, header: Row, rows: list[Row], head: Sequence[str]) -> bool:
    """Whether `row`, which is above `header`, may be the true one."""
    if row.width == 1:
        is_alone = len({each.line for each in rows if each.line < header.line}) == 1
        is_title = head[row.line - 1].startswith("# ") or (is_alone and header.line > row.line + 1)
        return header.width == 1 and row.separator == header.separator and not is_title
    least = header.width if row.separator == header.separator else 2
    if not (_splits_table(row, rows) and least <= row.width <= max(_widths_below(row, rows))):
        return False
    # As in "Posts, March", "Exported,2024-01-05" and "Source:,shop".
    spaced, names = f"{row.separator} ", [cell.strip() for cell in row.cells[: row.width]]
    is_prose = spaced in head[row.line - 1] and spaced not in head[header.line - 1]
    is_dated = row.width == 2 and not any(map(str.isalpha, names[1]))
    is_note = names[0].endswith(":") and not names[-1].endswith(":")
    has_numbers = any(cell.strip().isdecimal() for cell in header.cells)
    return has_numbers or all(map(str.isidentifier, names)) or not (is_prose or is_dated or is_note)


def find(
    name: str, head: Sequence[str], columns: Sequence[Column], separators: str, layout: Layout
) -> Row:
    """`head` holds the table's first lines or, if the header's line is stated, those from it."""
    # Where cells are not quoted, the header's names still may be.
    rows = [row for each in separators for row in rows_of(head, each, layout.quote or '"')]
    rows.sort(key=lambda row: (row.line, -row.width))
    if not rows:
        raise ValueError(f"{name} is empty: it holds no documents")
    if layout.header_line:
        rows = [row for row in rows if row.line == rows[0].line]
    named = [row for row in rows if columns[0].indices_in(row.cells)]
    if not named:  # the caller then lists the likeliest header's names
        return next((row for row in rows if row.width > 1), rows[0])
    header, wide = named[0], next((row for row in named if _splits_table(row, rows)), named[0])
    has_other_columns = any(column.indices_in(wide.cells) for column in columns[1:])
    between = head[header.line : wide.line - 1]
    if header.width == 1 and (
        has_other_columns or (between and not "".join(between).strip("\r\n,;\t"))
    ):
        header = wide  # the row above is a title that consists of the column's name
    if above := [row for row in rows if row.last_line < header.line]:
        rivals = [row for row in above if _may_be_header(row, header, rows, head)]
        if header.width > 1 and not _splits_table(header, rows):
            rivals = above
        elif has_other_columns:
            rivals = [row for row in rivals if all(map(str.isidentifier, row.cells))]
        if rivals:
            raise ValueError(
                f"{name}: line {rivals[0].line} looks like the header, with the columns "
                f"{listed(rivals[0].cells)}, but {columns[0].name!r} is only in line {header.line}."
                f" Choose a column with {columns[0].option}=, or pass header_line={header.line}."
            )
        logger.warning(
            "%s: took line %i for the header, and what is above it for a title. If that is wrong, "
            "pass header_line=.", name, header.line,
        )  # fmt: skip
    if len(header.cells) == 1 and len(separators) > 1:
        return header._replace(separator=NO_SEPARATOR)
    return header
