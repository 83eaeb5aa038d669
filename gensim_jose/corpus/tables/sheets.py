"""Reads xlsx workbooks with openpyxl."""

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
from gensim_jose.corpus.tables.layout import Column, Layout, RowBatch, listed

with extras.needs("tables"):
    import openpyxl
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.utils.datetime import from_excel

logger = logging.getLogger(__name__)

MAX_UNPACKED_BYTES = 1 << 29
MAX_ROWS = 1 << 20  # Excel's own limit
_BATCH_ROWS = 64
# The escapes that xlsx uses for characters that XML does not allow.
_ESCAPED = re.compile("(?i)_x(00[01][0-9a-f]|005f|fff[ef]|d[89a-f][0-9a-f]{2})_")
# The ids of the built-in East Asian and Thai date formats, which openpyxl treats as numbers.
_OTHER_DATE_FORMATS = {*range(27, 37), *range(50, 59), *range(71, 82)}


@contextlib.contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    """Convert any exception to a ValueError that names the file.

    For a damaged file, openpyxl may raise any type of exception.
    """
    try:
        yield
    except Exception as error:
        raise ValueError(
            f"{name} is not an xlsx workbook, or is damaged or has a password "
            f"({type(error).__name__}: {error}). Open it, and save it as CSV or xlsx."
        ) from error


def _open_workbook(name: str, stream: IO[bytes], with_formulas: bool = False) -> Any:
    """Open a workbook read-only. Its cells have their formulas' results, unless `with_formulas`."""
    with _reporting_damage(name), zipfile.ZipFile(stream) as archive:
        size = sum(
            member.file_size for member in archive.infolist() if "/media/" not in member.filename
        )
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"{name} unpacks to {size:,} bytes, over the limit of {MAX_UNPACKED_BYTES:,}. "
            "Save the sheet as CSV, which has no such limit."
        )
    with _reporting_damage(name), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # these concern styles, which do not matter
        return openpyxl.load_workbook(stream, True, data_only=not with_formulas, keep_links=False)


def _read_rows(
    name: str, sheet: Any, first: int, width: int | None = None
) -> Iterator[tuple[int, Any]]:
    """Yield (row number, cells) for the rows from number `first` on, with `width` columns."""
    sheet.reset_dimensions()  # some writers declare too small a size, which would lose rows
    rows = enumerate(sheet.iter_rows(min_row=first, max_col=width), first)
    with _reporting_damage(name):
        yield from itertools.islice(rows, max(MAX_ROWS + 1 - first, 0))
    if next(rows, None):
        raise ValueError(f"{name} has over {MAX_ROWS:,} rows, which is the limit. Save it as CSV.")


def _choose_sheet(name: str, book: Any, wanted: str | int | None) -> Any:
    """Return the `wanted` sheet, or by default the first visible sheet that is not empty."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if not sheets:
        raise ValueError(
            f"{name} has no sheet that can be read. If it is a Strict Open XML workbook, save it "
            "as an ordinary one, or as CSV."
        )
    if wanted is not None:
        if chosen := (sheets | dict(enumerate(book.worksheets))).get(wanted):
            return chosen
        raise ValueError(f"{name} has no sheet {wanted!r}, among {listed([*sheets])}. Pass sheet=")
    visible = [title for title in sheets if sheets[title].sheet_state == "visible"] or [*sheets]
    with_rows = [title for title in visible if next(_read_rows(name, sheets[title], 1, 1), None)]
    first, *rest = with_rows or visible[:1]
    if rest:
        message = "%s: reading only the sheet %r, and not %s. Choose one with sheet="
        logger.warning(message, name, first, listed(rest))
    return sheets[first]


def _cell_value(cell: Any) -> object:
    """Return a cell's value, with any leading zeros that its format shows. An error gives None."""
    value = cell.value
    if value is None or cell.data_type == "e":
        return None
    if isinstance(value, str):
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
    if type(value) in (int, float) and value >= 0:
        if cell.style_array.numFmtId in _OTHER_DATE_FORMATS:
            return from_excel(value, cell.parent.parent.epoch)
        positive_format = (cell.number_format or "").partition(";")[0]
        # Remove quoting, codes in brackets, and padding.
        pattern = re.sub(r'[\\"]|\[.*?\]|_.', "", positive_format).strip()
        if re.fullmatch("0[-0 ]*0", pattern) and value == int(value):  # 7 shows as 007, or 00-07
            digits = list(str(int(value)).zfill(pattern.count("0")))
            shown = [digits.pop() if mark == "0" else mark for mark in reversed(pattern)]
            return "".join(digits + shown[::-1])
    return value


def _build_grid(
    name: str, sheet: Any, columns: Sequence[Column], layout: Layout
) -> tuple[grid.Grid, int]:
    """Find the sheet's header. Return the ``Grid``, and the number of the first row of data."""
    first = layout.header_line or 1
    rows = itertools.islice(_read_rows(name, sheet, first), headers.MAX_HEADER_LINE)
    head = [[as_text(_cell_value(cell)) for cell in row] for _, row in rows]
    widest = max(head, key=len, default=[])
    if layout.reads_all_columns:  # a row further down may be wider still
        width = max((len(row) for _, row in _read_rows(name, sheet, 1)), default=0)
        widest = widest + [""] * (width - len(widest))
    if not layout.header:
        return grid.Grid(name, 1, widest, columns, layout), 1
    # The header is found as in a TSV file, so write the first rows in that format.
    text = io.StringIO(newline="")
    csv.writer(text, "excel-tab").writerows([" ".join(c.split()) for c in row] for row in head)
    line = headers.find_header(name, text.getvalue().split("\r\n"), columns, "\t", layout).line
    names = head[line - 1] + [""] * (len(widest) - len(head[line - 1]))
    return grid.Grid(name, first + line - 1, names, columns, layout), first + line


def read_runs(
    name: str, stream: IO[bytes], columns: Sequence[Column], layout: Layout
) -> Iterator[RowBatch]:
    """Yield the rows of one sheet in batches, and then check for formulas without results."""
    blanks: set[str] = set()  # cells that may be formulas without a stored result
    errors: list[str] = []

    def read_values() -> Iterator[tuple[int, list[Any]]]:
        """Yield (row number, values), and record the blank cells and the errors."""
        pending: list[int] = []  # empty rows are held back, and dropped if they are last
        for number, row in _read_rows(where, sheet, first, len(table.names)):
            for place in range(len(row)) if layout.reads_all_columns else table.column_indices:
                cell = EMPTY_CELL if place is None else row[place]
                # For a formula that was never evaluated, some writers store nothing and others 0.
                is_blank = cell.value is None or (
                    cell.value == 0 and place == table.column_indices[0]
                )
                if cell.data_type == "e":
                    errors.append(f"{cell.value} in {cell.coordinate}")
                elif is_blank and cell is not EMPTY_CELL and cell.data_type == "n":
                    blanks.add(cell.coordinate)
            pending.append(number)
            if (cells := list(map(_cell_value, row))).count(None) < len(cells):
                yield from ((n, cells if n == number else [None] * len(row)) for n in pending)
                pending.clear()

    with contextlib.closing(_open_workbook(name, stream)) as book:
        sheet = _choose_sheet(name, book, layout.sheet)
        where = f"{name}, sheet {sheet.title!r}"
        try:
            table, first = _build_grid(where, sheet, columns, layout)
        except ValueError as error:
            others = f" Or choose among the sheets {listed(book.sheetnames)} with sheet="
            raise ValueError(f"{error}{others * (len(book.worksheets) > 1)}") from None
        numbered_rows = read_values()
        yield from table.runs(iter(lambda: dict(itertools.islice(numbered_rows, _BATCH_ROWS)), {}))
    # openpyxl reads either results or formulas, so the formulas need a second pass.
    if blanks:
        with contextlib.closing(_open_workbook(name, stream, with_formulas=True)) as book:
            rows = _read_rows(where, book[sheet.title], first, len(table.names))
            for cell in (cell for _, row in rows for cell in row if cell.data_type == "f"):
                if cell.coordinate in blanks:
                    raise ValueError(
                        f"{where}: cell {cell.coordinate} holds a formula that has no stored "
                        "result. Open and save the workbook in a spreadsheet program or, if the "
                        "cell is text that starts with =, write it as a string."
                    )
    if errors:
        message = "%s: %i cells hold an error, and count as empty; the first is %s"
        logger.warning(message, where, len(errors), errors[0])
