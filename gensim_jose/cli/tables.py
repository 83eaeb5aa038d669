"""CSV, TSV and JSON Lines, as rows of the columns that a command wants."""

from __future__ import annotations

import csv
import io
import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gensim_jose.cli import headers
from gensim_jose.cli.headers import Column

logger = logging.getLogger(__name__)

# A line number, and the cell of each wanted column; None where the table has no such column.
Row = tuple[int, list[str | None]]

_MARK = "\ufeff"


class Layout(NamedTuple):
    """What the user has said of a delimited table."""

    separators: str  # the likeliest first
    header_line: int | None
    has_quoting: bool
    keeps_all_rows: bool


def _find(where: str, names: Sequence[str], columns: Sequence[Column]) -> list[int | None]:
    places: list[int | None] = []
    for column in columns:
        found = column.places_in(names)
        if len(found) > 1:
            raise ValueError(f"{where}: {len(found)} columns are named {column.name!r}; rename one")
        if not found and column.required:
            raise ValueError(
                f"{where}: no column is named {column.name!r}, among {headers.listed(names)}. "
                f"Choose one with {column.flag}, or add a header."
            )
        places.append(found[0] if found else None)
    return places


class _Lines:
    """A table's lines, for ``csv``. Files that were joined keep their byte-order marks."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = lines
        self.marked: set[int] = set()

    def __iter__(self) -> Iterator[str]:
        # Excel for Mac ends rows with CR, and breaks lines within a cell with LF.
        parts = (
            part
            for line in self._lines
            for part in (io.StringIO(line, newline="") if "\r" in line else [line])
        )
        for number, part in enumerate(parts, 1):
            if part.startswith(_MARK):
                self.marked.add(number)
            yield part.removeprefix(_MARK)


def _read_header(
    name: str, lines: Iterator[str], columns: Sequence[Column], layout: Layout
) -> tuple[headers.Row, Iterator[str]]:
    """Return the header, and the lines below it."""
    above = (layout.header_line or 1) - 1
    head = list(itertools.islice(lines, above, above + headers.LINES))
    header = headers.find(name, head, columns, layout.separators, bool(layout.header_line))
    if headers.has_title(head, header) and columns[0].places_in(header.names):
        logger.warning(
            "%s: took line %i for the header, and what is above it for a title; "
            "--header-line says which line it is", name, header.first_line,
        )  # fmt: skip
    below = itertools.chain(head[header.last_line :], lines)
    first, last = above + header.first_line, above + header.last_line
    return header._replace(first_line=first, last_line=last), below


def _check_row(name: str, number: int, cells: list[str], header: headers.Row) -> None:
    if any(cell.strip() for cell in cells[len(header.names) :]):
        raise ValueError(
            f"{name}, line {number}: {len(cells)} cells under a header of {len(header.names)}. "
            f"Name every column, and quote any text that holds {header.separator!r}."
        )
    # Prose has commas, so there a line must start with a number too, as this row does.
    row_start = r"\n.*\t" if header.separator == "\t" else rf"\n\d+{re.escape(header.separator)}"
    may_hide_rows = header.separator == "\t" or (cells and cells[0].isdecimal())
    if may_hide_rows and any("\n" in cell and re.search(row_start, cell) for cell in cells):
        logger.warning(
            "%s, line %i: a quoted cell runs over lines that look like rows. If they are, "
            "pass --no-quoting.", name, number,
        )  # fmt: skip


def delimited_rows(
    name: str, text: Iterable[str], columns: Sequence[Column], layout: Layout
) -> Iterator[Row]:
    """Yield the rows. The last of `columns` is the id's."""
    csv.field_size_limit(2**31 - 1)
    lines = _Lines(text)
    number = 1
    skipped: list[int] = []
    skipped_above_a_row = 0
    short: list[int] = []
    try:
        header, below = _read_header(name, iter(lines), columns, layout)
        places = _find(f"{name}, line {header.first_line}", header.names, columns)
        width = len(header.names)
        reader = csv.reader(
            below,
            delimiter=header.separator,
            strict=True,
            skipinitialspace=header.separator not in "\t ",
            quoting=csv.QUOTE_MINIMAL if layout.has_quoting else csv.QUOTE_NONE,
        )
        number = header.last_line + 1
        for cells in reader:
            _check_row(name, number, cells, header)
            is_empty = not any(cell.strip() for cell in cells)
            is_header = cells[:width] == header.names
            if width == 1:  # one cell is a document, whatever it holds
                is_empty, is_header = (
                    len(cells) != 1 and is_empty,
                    is_header and number in lines.marked,
                )
            if layout.keeps_all_rows or not (is_empty or is_header):
                if not is_empty and len(cells) <= max(place or 0 for place in places):
                    short.append(number)
                cells += [""] * (width - len(cells))
                skipped_above_a_row = len(skipped)
                yield number, [None if place is None else cells[place] for place in places]
            # An empty row costs nothing but its number, so it matters only where there are no ids.
            elif is_header or (places[-1] is None and (cells or width == 1)):
                skipped.append(number)
                skipped_above_a_row += is_header
            number = header.last_line + 1 + reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"{name}, line {number}: a quotation mark is not closed or not doubled ({error}). "
            "If the table does not quote its cells, pass --no-quoting."
        ) from None
    if short:
        logger.warning(
            "%s: %i rows end before a column that is read, the first at line %i. The cells that "
            "they lack count as empty.", name, len(short), short[0],
        )  # fmt: skip
    if skipped_above_a_row:
        logger.warning(
            "%s: skipped %i rows that are empty or repeat the header, the first at line %i. "
            "With --keep-all-rows, each is a document.", name, len(skipped), skipped[0],
        )  # fmt: skip


def _json_cell(where: str, value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    if isinstance(value, list | Mapping):
        raise ValueError(f"{where}: expected a string or a number, not a {type(value).__name__}")
    return "" if value is None else str(value)


def json_rows(name: str, lines: Iterable[str], columns: Sequence[Column]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = f"{name}, line {number}"
        try:
            record = json.loads(line, strict=False)
            if not isinstance(record, dict):
                raise ValueError(f"found a {type(record).__name__}")
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise ValueError(f"{where}: expected one JSON object on each line ({cause})") from None
        values = list(record.values())
        places = _find(where, list(record), columns)
        yield (
            number,
            [None if place is None else _json_cell(where, values[place]) for place in places],
        )
