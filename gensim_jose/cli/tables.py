"""CSV, TSV and JSON Lines, as rows of the columns that a command wants."""

from __future__ import annotations

import csv
import io
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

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


def _header(head: Sequence[str], wanted: str, delimiters: str) -> tuple[int, str, list[str]]:
    """Return the header's index, delimiter and names; failing that, the likeliest row's."""
    rows = [
        (index, delimiter, next(csv.reader([line], delimiter=delimiter), []))
        for index, line in enumerate(head)
        for delimiter in delimiters
    ]

    def width(row: tuple[int, str, list[str]]) -> int:
        return sum(bool(name.strip()) for name in row[2])

    named = [row for row in rows if _key(wanted) in map(_key, row[2])]
    if not named:
        return next(
            (row for row in rows if width(row) > 1), max(rows, key=width, default=(0, ",", []))
        )
    index, delimiter, names = max(
        (row for row in named if row[0] == named[0][0]), key=lambda row: len(row[2])
    )
    return index, delimiter if len(names) > 1 else _NO_DELIMITER, names


def delimited_rows(
    name: str, lines: Iterable[str], columns: Sequence[Column], tabs: bool, quoting: bool
) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)
    # Excel for Mac ends rows with CR, and breaks lines within a cell with LF.
    lines = (
        part
        for line in lines
        for part in (io.StringIO(line, newline="") if "\r" in line else [line])
    )
    head = list(itertools.islice(lines, _HEADER_LINES))
    number = 1
    try:
        skipped, delimiter, names = _header(head, columns[0].name, "\t,;|" if tabs else ",;\t|")
        places = _find(f"{name}, line {skipped + 1}", names, columns)
        reader = csv.reader(
            itertools.chain(head[skipped + 1 :], lines),
            delimiter=delimiter,
            strict=True,
            skipinitialspace=delimiter != "\t",
            quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        )
        number = skipped + 2
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise ValueError(
                    f"{name}, line {number}: {len(cells)} cells under a header of {len(names)}. "
                    f"Put quotation marks around text that holds {delimiter!r}."
                )
            if any(cell.strip() for cell in cells) and cells != names:
                cells += [""] * (len(names) - len(cells))
                yield number, [None if place is None else cells[place] for place in places]
            number = skipped + 2 + reader.line_num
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
