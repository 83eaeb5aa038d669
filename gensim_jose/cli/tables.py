"""CSV, TSV and JSON Lines, as rows of the columns that a command wants."""

from __future__ import annotations

import csv
import io
import itertools
import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

logger = logging.getLogger(__name__)

# The header must be within this many lines, below any title.
_HEADER_LINES = 30
# For a table of one column, where a comma or a semicolon is only text.
_NO_DELIMITER = "\x1f"


class Column(NamedTuple):
    name: str
    flag: str
    required: bool = True


# A line number, and the cell of each wanted column; None where the table has no such column.
Row = tuple[int, list[str | None]]


def _key(name: str) -> str:
    return " ".join(name.split()).casefold()


def _find(where: str, names: Sequence[str], columns: Sequence[Column]) -> list[int | None]:
    places: list[int | None] = []
    for column in columns:
        found = [place for place, name in enumerate(names) if _key(name) == _key(column.name)]
        exact = [place for place in found if names[place] == column.name]
        found = exact or found
        if len(found) > 1:
            raise ValueError(f"{where}: {len(found)} columns are named {column.name!r}; rename one")
        if not found and column.required:
            listed = ", ".join(repr(name[:30]) for name in names[:12] if name)
            raise ValueError(
                f"{where}: no column is named {column.name!r}, among {listed or 'none'}. "
                f"Choose one with {column.flag}, or add a header."
            )
        places.append(found[0] if found else None)
    return places


class _Header(NamedTuple):
    first_line: int
    last_line: int
    delimiter: str
    names: list[str]


def _candidates(head: Sequence[str], delimiters: str) -> Iterator[_Header]:
    """Yield the first rows as each delimiter would split them, without trailing empty cells."""
    for delimiter in delimiters:
        reader, line = csv.reader(head, delimiter=delimiter, skipinitialspace=delimiter != "\t"), 1
        for cells in reader:
            width = max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)
            yield _Header(line, reader.line_num, delimiter, cells[:width])
            line = reader.line_num + 1


def _header(name: str, head: Sequence[str], wanted: Column, delimiters: str) -> _Header:
    """Return the first row that names the wanted column; failing that, the likeliest header."""
    rows = sorted(_candidates(head, delimiters), key=lambda row: (row.first_line, -len(row.names)))
    named = [row for row in rows if _key(wanted.name) in map(_key, row.names)]
    wide = [row for row in rows if len(row.names) > 1]
    if not named:
        return next(iter(wide + rows), _Header(1, 1, ",", []))
    # A title may be the column's name alone.
    header = next((row for row in named if len(row.names) > 1), named[0])
    for row in wide:
        above = row.first_line < header.first_line and row.delimiter == header.delimiter
        if above and len(row.names) == len(header.names) and _looks_like_names(row, header):
            raise ValueError(
                f"{name}: line {row.first_line} looks like the header, but {wanted.name!r} is only "
                f"in line {header.first_line}. Choose a column with {wanted.flag}, "
                "or remove the title."
            )
    if len(header.names) == 1 and head[header.first_line - 1].count(header.delimiter) == 0:
        return header._replace(delimiter=_NO_DELIMITER)
    return header


def _looks_like_names(row: _Header, below: _Header) -> bool:
    """Whether a row above the one that names the column is a header too, and not a title."""
    is_data = any(cell.strip().isdecimal() for cell in below.names)
    return is_data or all(cell.strip().isidentifier() for cell in row.names)


def delimited_rows(
    name: str, lines: Iterable[str], columns: Sequence[Column], tabs: bool, quoting: bool
) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)
    # Excel for Mac ends rows with CR, and breaks lines within a cell with LF.
    lines = (
        part.removeprefix("\ufeff")
        for line in lines
        for part in (io.StringIO(line, newline="") if "\r" in line else [line])
    )
    head = list(itertools.islice(lines, _HEADER_LINES))
    number = 1
    try:
        first, skipped, delimiter, names = _header(
            name, head, columns[0], "\t,;|" if tabs else ",;\t|"
        )
        places = _find(f"{name}, line {first}", names, columns)
        reader = csv.reader(
            itertools.chain(head[skipped:], lines),
            delimiter=delimiter,
            strict=True,
            skipinitialspace=delimiter != "\t",
            quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        )
        number = skipped + 1
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise ValueError(
                    f"{name}, line {number}: {len(cells)} cells under a header of {len(names)}. "
                    f"Name every column, and quote any text that holds {delimiter!r}."
                )
            if delimiter == "\t" and any("\t" in cell.partition("\n")[2] for cell in cells):
                logger.warning(
                    "%s, line %i: a quoted cell runs over lines that look like rows. If they are, "
                    "pass --no-quoting.", name, number,
                )  # fmt: skip
            if any(cell.strip() for cell in cells) and cells[: len(names)] != names:
                cells += [""] * (len(names) - len(cells))
                yield number, [None if place is None else cells[place] for place in places]
            number = skipped + 1 + reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"{name}, line {number}: a quotation mark is not closed or not doubled ({error}). "
            "If the table does not quote its cells, pass --no-quoting."
        ) from None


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
