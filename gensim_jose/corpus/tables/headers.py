"""Which row of a table is its header, and what separates its cells.

The header is the first row that names the wanted column. Rows above it pass for a title only
where they cannot be a header themselves: a wrong guess would lose them, and misread the rest.
"""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gensim_jose.corpus.tables.layout import Column, Layout, listed, spelled

# The header must be within this many lines, below any title.
LINES = 30
# For a table of one column, where a comma or a semicolon is only text.
NO_SEPARATOR = "\x1f"


class Row(NamedTuple):
    first_line: int
    last_line: int
    separator: str
    names: list[str]  # without trailing empty cells
    width: int  # with them


def dialect(separator: str, layout: Layout) -> dict[str, Any]:
    return {
        "delimiter": separator,
        "skipinitialspace": separator not in "\t ",
        "quotechar": layout.quote,
        "quoting": csv.QUOTE_MINIMAL if layout.quote else csv.QUOTE_NONE,
    }


def rows_of(head: Sequence[str], separators: str, layout: Layout) -> Iterator[Row]:
    """Yield the first rows as each separator would split them."""
    for separator in separators:
        reader = csv.reader(head, **dialect(separator, layout))
        line = 1
        for cells in reader:
            width = len(cells)
            while cells and not cells[-1].strip():
                cells.pop()
            yield Row(line, reader.line_num, separator, cells, width)
            line = reader.line_num + 1


def _is_blank(line: str) -> bool:
    return not line.strip(' \t\r\n,;|"')


def _holds_text(line: str) -> bool:
    return not _is_blank(line) and not line.startswith("sep=")  # Excel's hint


def _is_title(row: Row, header: Row, head: Sequence[str], columns: Sequence[Column]) -> bool:
    """Whether a row that is as wide as the table is nevertheless no header."""
    is_data = any(cell.strip().isdecimal() for cell in header.names)
    is_names = all(cell.strip().isidentifier() for cell in row.names)
    is_like_header = row.separator == header.separator and len(row.names) == len(header.names)
    if is_like_header and len(row.names) > 1 and (is_data or is_names):
        return False
    if sum(bool(column.places_in(header.names)) for column in columns) > 1:
        return True
    line = head[row.first_line - 1]
    stands_apart = _is_blank(head[header.first_line - 2])
    if len(row.names) == 1:
        is_alone = sum(map(_holds_text, head[: header.first_line - 1])) == 1
        return line.startswith("# ") or (stands_apart and is_alone)
    # As in "Posts, 3 March", "Exported,2024-01-05" and, above a blank line, "Source:,shop".
    spaced = f"{row.separator} "
    is_prose = spaced in line and spaced not in head[header.first_line - 1]
    is_dated = len(row.names) == 2 and not any(map(str.isalpha, row.names[1]))
    is_note = stands_apart and row.names[0].strip().endswith(":")
    return (is_prose or is_dated or is_note) and not is_data


def _has_a_table_below(header: Row, rows: list[Row], head: Sequence[str]) -> bool:
    """Whether most rows below hold its separator. If not, it may be a text in one column."""
    below = [
        "".join(head[row.first_line - 1 : row.last_line])
        for row in rows
        if row.separator == header.separator and row.first_line > header.last_line and row.names
    ]
    return 2 * sum(header.separator in text for text in below) > len(below)


def _rival(
    rows: list[Row], header: Row, head: Sequence[str], columns: Sequence[Column]
) -> Row | None:
    """Find a row above `header` that may be the true one, with `header` among its data."""
    above = [
        row
        for row in rows
        if row.last_line < header.first_line and _holds_text(head[row.first_line - 1])
    ]
    if above and len(header.names) > 1 and not _has_a_table_below(header, rows, head):
        return above[0]
    for row in above:
        # The header's line, as this row's separator would have it.
        below = [
            other
            for other in rows
            if other.separator == row.separator and other.last_line >= header.first_line
        ]
        line = below[0]
        if row.separator == header.separator:
            explains_it = True
        else:
            explains_it = len(row.names) > 1 and (len(line.names) > 1 or len(header.names) == 1)
        is_as_wide = len(line.names) <= len(row.names) <= max(other.width for other in below)
        if explains_it and is_as_wide and not _is_title(row, header, head, columns):
            return row
    return None


def _first_that_names(
    rows: list[Row], head: Sequence[str], columns: Sequence[Column]
) -> Row | None:
    named = [row for row in rows if columns[0].places_in(row.names)]
    if not named:
        return None
    wide = next((row for row in named if len(row.names) > 1), named[0])
    # A title may be the column's name alone. So may a header, with that word among its texts.
    between = head[named[0].last_line : wide.first_line - 1]
    stands_apart = between and not "".join(between).strip(f"\r\n{wide.separator}")
    names_more = any(column.places_in(wide.names) for column in columns[1:])
    if (stands_apart or names_more) and _has_a_table_below(wide, rows, head):
        return wide
    return named[0]


def find(
    name: str, head: Sequence[str], columns: Sequence[Column], separators: str, layout: Layout
) -> Row:
    """Return the header among a table's first lines; if none names the column, the likeliest."""
    # Where cells are not quoted, the header's names still may be.
    rows = list(rows_of(head, separators, replace(layout, quote=layout.quote or '"')))
    rows.sort(key=lambda row: (row.first_line, -len(row.names)))
    if layout.header_line:
        rows = [row for row in rows if row.first_line == 1]
    header = _first_that_names(rows, head, columns)
    if header is None:
        wide = [row for row in rows if len(row.names) > 1]
        return next(iter(wide + rows), Row(1, 1, ",", [], 0))
    if rival := _rival(rows, header, head, columns):
        raise ValueError(
            f"{name}: line {rival.first_line} looks like the header, with the columns "
            f"{listed(rival.names)}, but {columns[0].name!r} is only in line {header.first_line}. "
            f"Choose a column with {columns[0].flag}, or pass "
            f"{spelled(layout.spelling.header_line, header.first_line)}."
        )
    if len(header.names) == 1 and header.separator not in head[header.first_line - 1]:
        return header._replace(separator=NO_SEPARATOR if len(separators) > 1 else separators)
    return header


def has_title(head: Sequence[str], header: Row) -> bool:
    return any(map(_holds_text, head[: header.first_line - 1]))
