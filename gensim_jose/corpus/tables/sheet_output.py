"""Writes an xlsx workbook. A value that a cell cannot represent exactly is written as text."""

from __future__ import annotations

import datetime
import io
import math
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any, NamedTuple

from gensim_jose.core import extras
from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.corpus.tables.values import flatten

# Characters that XML does not allow, and an underscore that would be read as the start of an
# escape.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_MAX_CELL_LENGTH = 32_767
_MAX_ROWS = 1 << 20
_EXACT_INT_LIMIT = 10**15  # Excel keeps 15 significant digits


class Style(NamedTuple):
    """The width and number format of a column."""

    width: int  # in characters
    number_format: str = "General"


def _is_representable_date(value: Any) -> bool:
    """Return whether `value` is a date or time that a sheet can represent exactly.

    A sheet has no time zones, has a precision of milliseconds, and treats 1900 as a leap year.
    """
    if not isinstance(value, (datetime.date, datetime.time)) or is_missing(value):
        return False
    is_early = isinstance(value, datetime.date) and (value.year, value.month) < (1900, 3)
    return not (
        is_early or getattr(value, "tzinfo", None) or getattr(value, "microsecond", 0) % 1000
    )


def write(
    stream: IO[bytes],
    names: list[str],
    rows: Iterable[Mapping[str, Any]],
    styles: Mapping[str, Style],
) -> None:
    """Write the columns `names` of `rows` as one sheet. `styles` is keyed by column name."""
    with extras.needs("tables"):
        import openpyxl
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.styles import Alignment, Font
        from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def to_cell(value: Any) -> Any:
        if _is_representable_date(value):
            return value
        value = flatten(value)
        limit = _EXACT_INT_LIMIT if isinstance(value, int) else math.inf
        if isinstance(value, (int, float)) and abs(value) >= limit:
            value = str(value)
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        text = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        if len(text) > _MAX_CELL_LENGTH:
            raise ValueError(
                f"a sheet's cell holds only {_MAX_CELL_LENGTH:,} characters; write CSV"
            )
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # otherwise text that starts with = becomes a formula
        return cell

    def to_styled_cell(value: Any, name: str, is_header: bool = False) -> Any:
        content = to_cell(value)
        if name not in styles:
            return content
        cell = content if hasattr(content, "data_type") else WriteOnlyCell(sheet, content)
        cell.number_format, cell.font = styles[name].number_format, Font(bold=is_header)
        cell.alignment = Alignment(vertical="top", wrap_text=True)
        return cell

    for number, name in enumerate(names, 1):
        if name in styles:
            sheet.column_dimensions[get_column_letter(number)].width = styles[name].width
    buffer = io.BytesIO()
    try:
        sheet.append([to_styled_cell(name, name, is_header=True) for name in names])
        for number, row in enumerate(rows, 2):
            if number > _MAX_ROWS:
                raise ValueError(f"a sheet holds only {_MAX_ROWS:,} rows; write CSV")
            sheet.append([to_styled_cell(row.get(name), name) for name in names])
    finally:
        book.save(buffer)  # saving also deletes openpyxl's temporary file
    stream.write(buffer.getbuffer())
