"""Excel's xlsx workbooks."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from typing import IO, Any

from gensim_jose.core import extras
from gensim_jose.corpus.tables import grid, headers
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.corpus.tables.layout import Column, Layout, Run, listed

with extras.needs("tables"):
    import openpyxl
    from openpyxl.cell.read_only import EMPTY_CELL

logger = logging.getLogger(__name__)

MAX_UNPACKED_BYTES = 1 << 29
MAX_ROWS = 1 << 20  # Excel's own
# Past the last wanted column, so many more are looked at to tell whether a row is empty.
_OTHER_COLUMNS = 100
_ROWS_AT_ONCE = 64
# How a sheet writes the control characters that XML cannot hold.
_ESCAPED = re.compile("_x(00[01][0-9A-Fa-f])_")
_ZEROS = re.compile("(00+)(;.*)?")


@contextlib.contextmanager
def _naming_damage(name: str) -> Iterator[None]:
    """openpyxl raises whatever its parsing of a damaged file happens to."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            f"{name} is not an xlsx workbook, or is damaged or has a password "
            f"({type(error).__name__}: {error}). Open it, and save it as CSV or xlsx."
        ) from error


def _open(name: str, stream: IO[bytes], with_formulas: bool = False) -> Any:
    with _naming_damage(name), zipfile.ZipFile(stream) as archive:
        size = sum(each.file_size for each in archive.infolist() if "/media/" not in each.filename)
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"{name} unpacks to {size:,} bytes, over the limit of {MAX_UNPACKED_BYTES:,}. "
            "Save the sheet as CSV, which has none."
        )
    with _naming_damage(name), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of styles, which are not read
        return openpyxl.load_workbook(
            stream, read_only=True, data_only=not with_formulas, keep_links=False
        )


def _cells(
    name: str, sheet: Any, first: int, width: int | None = None
) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some writers state too small a size, which would cut rows off
    number = 0
    with _naming_damage(name):
        for number, row in enumerate(sheet.iter_rows(min_row=first, max_col=width), first):
            if number > MAX_ROWS:
                break
            yield number, row
    if number > MAX_ROWS:
        raise ValueError(f"{name} has over {MAX_ROWS:,} rows, which is the limit. Save it as CSV.")


def _choose(name: str, book: Any, layout: Layout) -> Any:
    sheets, wanted = book.worksheets, layout.sheet
    titles = [sheet.title for sheet in sheets]
    if wanted is None:
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        filled = [sheet for sheet in shown if next(_cells(name, sheet, 1, 1), None)]
        if not filled:
            raise ValueError(f"{name} is empty: it holds no documents")
        if filled[1:]:
            logger.warning(
                "%s: reading only the sheet %r, and not %s. Choose one with %s", name,
                filled[0].title, listed([each.title for each in filled[1:]]), layout.spelling.sheet,
            )  # fmt: skip
        return filled[0]
    if wanted in titles:
        return book[wanted]
    if isinstance(wanted, int) and 0 <= wanted < len(sheets):
        return sheets[wanted]
    raise ValueError(
        f"{name} has no sheet {wanted!r}, among {listed(titles)}. "
        f"Choose one with {layout.spelling.sheet}"
    )


def _value(cell: Any) -> object:
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, str):
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
    if type(value) is int and value >= 0 and (zeros := _ZEROS.fullmatch(cell.number_format or "")):
        return str(value).zfill(len(zeros[1]))  # the sheet shows 7 as 007
    return value


def _grid(
    name: str, sheet: Any, columns: Sequence[Column], layout: Layout
) -> tuple[grid.Grid, int]:
    """Return the columns' places, and the first row below the header."""
    first = layout.header_line or 1
    head = [
        [as_text(_value(cell)) for cell in row]
        for _, row in itertools.islice(_cells(name, sheet, first), headers.LINES)
    ]
    if not layout.has_header:
        return grid.Grid(name, 1, max(head, key=len, default=[]), columns, layout), 1
    text = io.StringIO()
    csv.writer(text, "excel-tab").writerows(
        [" ".join(cell.split()) for cell in row] for row in head
    )
    header = grid.find_header(name, text.getvalue().splitlines(True), columns, "\t", layout)
    return grid.Grid(name, header.first_line, header.names, columns, layout), header.last_line + 1


def _refuse_formulas(name: str, sheet: Any, blanks: set[tuple[int, int]]) -> None:
    """A program that writes a formula does not work it out, so the cell only seems empty."""
    width = 1 + max(place for _, place in blanks)
    for number, row in _cells(name, sheet, min(blanks)[0], width):
        for place, cell in enumerate(row):
            if cell.data_type == "f" and (number, place) in blanks:
                raise ValueError(
                    f"{name}: cell {cell.coordinate} holds a formula that has no stored result. "
                    "Open and save the workbook in a spreadsheet program or, if the cell is text "
                    "that starts with =, write it as a string."
                )


class _Body:
    """The rows below the header, and those of their wanted cells that may be misread."""

    def __init__(self, name: str, sheet: Any, table: grid.Grid, first: int, texts: int) -> None:
        self._texts = table.places[:texts]
        self._wanted = [place for place in table.places if place is not None]
        self._read = min(table.width, max(self._wanted) + 1 + _OTHER_COLUMNS)
        if table.whole_at is not None:
            self._read = table.width
        self._rows = _cells(name, sheet, first, self._read)
        self.blanks: set[tuple[int, int]] = set()
        self.errors: list[str] = []

    def __iter__(self) -> Iterator[tuple[int, list[Any]]]:
        waiting: list[int] = []  # empty rows, which are no part of the table if they come last
        for number, row in self._rows:
            for place in self._wanted:
                cell = row[place]
                if cell.data_type == "e":
                    self.errors.append(f"{cell.value} in {cell.coordinate}")
                elif cell is not EMPTY_CELL and cell.data_type == "n":
                    # For a result that it lacks, one writer stores nothing, and another 0.
                    is_zero_text = cell.value == 0 and place in self._texts
                    if cell.value is None or is_zero_text:
                        self.blanks.add((number, place))
            values = [_value(cell) for cell in row]
            if values.count("") == len(values):
                waiting.append(number)
                continue
            yield from ((empty, [""] * self._read) for empty in waiting)
            waiting.clear()
            yield number, values

    def in_runs(self) -> Iterator[grid.Rows]:
        unread = iter(self)
        while rows := dict(itertools.islice(unread, _ROWS_AT_ONCE)):
            yield rows


def runs(name: str, stream: IO[bytes], columns: Sequence[Column], layout: Layout) -> Iterator[Run]:
    with contextlib.closing(_open(name, stream)) as book:
        sheet = _choose(name, book, layout)
        where = f"{name}, sheet {sheet.title!r}"
        try:
            table, first = _grid(where, sheet, columns, layout)
        except ValueError as error:
            if len(book.worksheets) == 1:
                raise
            raise ValueError(
                f"{error} Or choose among the sheets {listed(book.sheetnames)} with "
                f"{layout.spelling.sheet}"
            ) from None
        body = _Body(where, sheet, table, first, sum(c.role == "text" for c in columns))
        yield from table.runs(body.in_runs())
    if body.blanks:
        with contextlib.closing(_open(name, stream, with_formulas=True)) as book:
            _refuse_formulas(where, book[sheet.title], body.blanks)
    if body.errors:
        logger.warning(
            "%s: %i cells hold an error, and count as empty; the first is %s",
            where, len(body.errors), body.errors[0],
        )  # fmt: skip
