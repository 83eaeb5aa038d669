"""Writing a table, in the format that its suffix names. Text never becomes a formula."""

from __future__ import annotations

import codecs
import contextlib
import datetime
import io
import json
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

from gensim_jose.cli import models, output
from gensim_jose.core import extras
from gensim_jose.corpus.tables.cells import as_value, is_missing
from gensim_jose.storage import files
from gensim_jose.storage.locations import format_suffix

Row = dict[str, Any]

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx")
_NUMBER = re.compile(r"[+-][\d.,]*\d([eE][+-]?\d+)?%?")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f]")
_MOST_IN_A_CELL = 32_767
_MOST_IN_A_SHEET = 1 << 20
_EXACT_IN_A_SHEET = 10**15


def check_suffix(target: str) -> None:
    if format_suffix(target) not in _SUFFIXES:
        raise ValueError(f"the output's name must end in one of {', '.join(_SUFFIXES)}")


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    if isinstance(value, bytes):
        return value.hex()
    return value if isinstance(value, str) else as_value(value)


def _flat(value: Any) -> Any:
    plain = _plain(value)
    return json.dumps(plain, ensure_ascii=False) if isinstance(plain, (list, dict)) else plain


def _delimited(stream: IO[bytes], names: list[str], rows: Iterable[Row], separator: str) -> None:
    def cell(value: Any) -> Any:
        value = _flat(value)
        is_text = isinstance(value, str) and not _NUMBER.fullmatch(value)
        return output.disarmed(value, separator) if is_text else value

    stream.write(codecs.BOM_UTF8)  # without it, Excel guesses another encoding
    models.write_table(stream, [[cell(name) for name in names]], separator)
    models.write_table(stream, ([cell(row.get(name)) for name in names] for row in rows), separator)


def _json(stream: IO[bytes], rows: Iterable[Row], is_array: bool) -> None:
    for number, row in enumerate(rows):
        before = ("," if number else "[") * is_array
        stream.write(f"{before}{json.dumps(_plain(row))}\n".encode())
    stream.write(b"]\n" * is_array)


def _parquet(stream: IO[bytes], names: list[str], rows: Iterable[Row]) -> None:
    with extras.needs("tables"):
        import pyarrow.parquet

    held, arrays = list(rows), []
    for name in names:
        values = [None if is_missing(value := row.get(name)) else value for row in held]
        try:
            arrays.append(pyarrow.array(values))
        except (pyarrow.ArrowException, OverflowError):  # a column of mixed types becomes text
            arrays.append(pyarrow.array([None if v is None else str(_flat(v)) for v in values]))
    whole = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(arrays, names), whole)
    stream.write(whole.getbuffer())


def _workbook(stream: IO[bytes], names: list[str], rows: Iterable[Row]) -> None:
    with extras.needs("tables"):
        import openpyxl
        from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if isinstance(value, datetime.date) and not getattr(value, "tzinfo", None):
            return value
        value = _flat(value)
        if isinstance(value, int) and abs(value) >= _EXACT_IN_A_SHEET:
            value = str(value)
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        if len(text) > _MOST_IN_A_CELL:
            raise ValueError(f"a sheet's cell holds only {_MOST_IN_A_CELL:,} characters; write CSV")
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"
        return written

    whole = io.BytesIO()
    try:
        sheet.append([cell(name) for name in names])
        for number, row in enumerate(rows, 2):
            if number > _MOST_IN_A_SHEET:
                raise ValueError(f"a sheet holds only {_MOST_IN_A_SHEET:,} rows; write CSV")
            sheet.append([cell(row.get(name)) for name in names])
    finally:
        book.save(whole)  # this also deletes its scratch file
    stream.write(whole.getbuffer())


@contextlib.contextmanager
def _set_aside(rows: Iterable[Row]) -> Iterator[tuple[list[str], Iterator[Row]]]:
    """Yield every column's name, and the rows again: a later row may have one more."""
    names: dict[str, Any] = {}
    count = 0
    with tempfile.TemporaryFile() as scratch:
        for row in rows:
            names.update(row)
            pickle.dump(row, scratch)
            count += 1
        scratch.seek(0)
        yield list(names), (pickle.load(scratch) for _ in range(count))


def write(target: str, rows: Iterable[Row], last: Sequence[str] = ()) -> None:
    """The columns in `last` come after all the others."""
    suffix = format_suffix(target)
    with _set_aside(rows) as (found, again), files.writing(target) as stream:
        names = [*(name for name in found if name not in last), *last]
        if suffix in (".csv", ".tsv"):
            _delimited(stream, names, again, "," if suffix == ".csv" else "\t")
        elif suffix in (".jsonl", ".json"):
            _json(stream, again, is_array=suffix == ".json")
        elif suffix == ".parquet":
            _parquet(stream, names, again)
        else:
            _workbook(stream, names, again)
