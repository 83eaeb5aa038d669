"""Writing an xlsx workbook. What a cell cannot hold exactly is written as text."""

from __future__ import annotations

import datetime
import io
import math
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any, NamedTuple

from gensim_jose.core import extras
from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.corpus.tables.values import flat

# What XML cannot hold, and an underscore that would be taken for the start of its escape.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_MOST_IN_A_CELL = 32_767
_MOST_IN_A_SHEET = 1 << 20
_EXACT_IN_A_SHEET = 10**15


class Style(NamedTuple):
    """How a workbook shows a column."""

    width: int  # in characters
    number_format: str = "General"


def _is_date_in_a_sheet(value: Any) -> bool:
    """A sheet has no time zones, counts milliseconds, and is wrong about February 1900."""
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
    with extras.needs("tables"):
        import openpyxl
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.styles import Alignment, Font
        from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if _is_date_in_a_sheet(value):
            return value
        value = flat(value)
        if isinstance(value, (int, float)) and abs(value) >= (
            _EXACT_IN_A_SHEET if isinstance(value, int) else math.inf
        ):
            value = str(value)
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        if len(text) > _MOST_IN_A_CELL:
            raise ValueError(f"a sheet's cell holds only {_MOST_IN_A_CELL:,} characters; write CSV")
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"
        return written

    def styled(value: Any, name: str, is_header: bool = False) -> Any:
        content = cell(value)
        if name not in styles:
            return content
        written = content if hasattr(content, "data_type") else WriteOnlyCell(sheet, content)
        written.number_format, written.font = styles[name].number_format, Font(bold=is_header)
        written.alignment = Alignment(vertical="top", wrap_text=True)
        return written

    for number, name in enumerate(names, 1):
        if name in styles:
            sheet.column_dimensions[get_column_letter(number)].width = styles[name].width
    whole = io.BytesIO()
    try:
        sheet.append([styled(name, name, is_header=True) for name in names])
        for number, row in enumerate(rows, 2):
            if number > _MOST_IN_A_SHEET:
                raise ValueError(f"a sheet holds only {_MOST_IN_A_SHEET:,} rows; write CSV")
            sheet.append([styled(row.get(name), name) for name in names])
    finally:
        book.save(whole)  # this also deletes its scratch file
    stream.write(whole.getbuffer())
