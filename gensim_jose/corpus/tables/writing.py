"""Writing a table, in the format that its suffix names. Text never becomes a formula."""

from __future__ import annotations

import codecs
import contextlib
import csv
import datetime
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

from gensim_jose.core import display, extras
from gensim_jose.corpus.tables.cells import as_value, is_missing
from gensim_jose.corpus.tables.frames import cells_of, refuse_periods
from gensim_jose.corpus.tables.layout import ABSENT, RowBatch
from gensim_jose.storage import files
from gensim_jose.storage.locations import Location, format_suffix

Row = dict[str, Any]

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx")
_NUMBER = re.compile(r"[+-][\d.,]*\d([eE][+-]?\d+)?%?")
# What XML cannot hold, and an underscore that would be taken for the start of its escape.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_MOST_IN_A_CELL = 32_767
_MOST_IN_A_SHEET = 1 << 20
_EXACT_IN_A_SHEET = 10**15


class Style(NamedTuple):
    """How a workbook shows a column."""

    width: int  # in characters
    number_format: str = "General"


def check_suffix(target: Location) -> None:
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


def escape_formula(text: str, separator: str) -> str:
    """Return text that a spreadsheet will not run as a formula.

    It may split the line at a comma or a semicolon that is not the file's own separator, and
    quotation marks then protect neither what follows that, nor what follows a line break.
    """
    others = ",;\r\n".replace(separator, "")
    formula = rf"""(^|[{others}])(?=(?:[^\S\r\n]|")*[=+@-])(?!\s*-\d+$)"""
    return re.sub(formula, r"\1'", text)


def write_table(stream: IO[bytes], rows: Iterable[Sequence[object]], delimiter: str = ",") -> None:
    line = io.StringIO()
    writer = csv.writer(line, delimiter=delimiter)  # its own line end makes it quote a lone CR too
    for row in rows:
        writer.writerow(row)
        stream.write(line.getvalue()[:-2].encode(errors="replace") + b"\n")
        line.seek(0)
        line.truncate()


def _delimited(stream: IO[bytes], names: list[str], rows: Iterable[Row], separator: str) -> None:
    def cell(value: Any) -> Any:
        value = _flat(value)
        is_text = isinstance(value, str) and not _NUMBER.fullmatch(value)
        return escape_formula(value, separator) if is_text else value

    stream.write(codecs.BOM_UTF8)  # without it, Excel guesses another encoding
    write_table(stream, [[cell(name) for name in names]], separator)
    write_table(stream, ([cell(row.get(name)) for name in names] for row in rows), separator)


def _json(stream: IO[bytes], rows: Iterable[Row], is_array: bool) -> None:
    for number, row in enumerate(rows):
        before = ("," if number else "[") * is_array
        stream.write(f"{before}{json.dumps(_plain(row))}\n".encode())
    stream.write(b"]\n" * is_array)


def _arrow_array(cells: list[Any]) -> Any:
    """Give a column a type that holds every value as it is. Failing that, it becomes text."""
    import pyarrow

    values = [None if is_missing(cell) else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    for arrow_type in (None, pyarrow.uint64()) if len(kinds) < 2 or kinds == {int, float} else ():
        with contextlib.suppress(pyarrow.ArrowException, OverflowError, UnicodeError, TypeError):
            array = pyarrow.array(values, arrow_type)
            # Parquet cannot hold an object with no keys.
            if "struct<>" not in str(array.type) and array.to_pylist() == values:
                return array
    texts = (value if value is None else str(_flat(value)) for value in values)
    return pyarrow.array([text and display.without_surrogates(text) for text in texts], "string")


def _pandas_metadata(schema: Any, names: list[str]) -> dict[bytes, bytes]:
    """An index that was stored as a range is a column now, and is still the index for pandas."""
    if not (content := schema.pandas_metadata):
        return dict(schema.metadata or {})
    for place, index in enumerate(content["index_columns"]):
        if isinstance(index, dict) and index["name"] in set(names) - set(schema.names):
            name = content["index_columns"][place] = index["name"]
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            content["columns"].append({"name": name, "field_name": name, **types})
    return {**schema.metadata, b"pandas": json.dumps(content).encode()}


def _parquet(stream: IO[bytes], names: list[str], runs: list[RowBatch]) -> None:
    """A column that was read from Parquet is copied as an Arrow array, and so keeps its type."""
    with extras.needs("tables"):
        import pyarrow.parquet

    schema, fields, arrays = runs[0].schema, [], []
    tables = [dict(zip(_unique(run.names), run.columns)) for run in runs]
    for name in names:
        parts = [table.get(name, [None] * len(run.numbers)) for table, run in zip(tables, runs)]
        typed = {part.type for part in parts if hasattr(part, "type")} - {pyarrow.null()}
        if (
            all(hasattr(p, "type") or not any(c is not None for c in p) for p in parts)
            and len(typed) == 1
        ):
            (kind,) = typed
            arrays.append(
                pyarrow.chunked_array(
                    [
                        p if getattr(p, "type", 0) == kind else pyarrow.nulls(len(p), kind)
                        for p in parts
                    ]
                )
            )
        else:
            arrays.append(_arrow_array([cell for part in parts for cell in cells_of(part)]))
        extra = schema.field(name).metadata if schema and schema.names.count(name) == 1 else None
        fields.append(
            pyarrow.field(display.without_surrogates(name), arrays[-1].type, metadata=extra)
        )
    metadata = _pandas_metadata(schema, names) if schema else None
    whole = io.BytesIO()
    pyarrow.parquet.write_table(
        pyarrow.table(arrays, schema=pyarrow.schema(fields, metadata)), whole
    )
    stream.write(whole.getbuffer())


def _workbook(
    stream: IO[bytes], names: list[str], rows: Iterable[Row], styles: Mapping[str, Style]
) -> None:
    with extras.needs("tables"):
        import openpyxl
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.styles import Alignment, Font
        from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if isinstance(value, (datetime.date, datetime.time)) and not getattr(value, "tzinfo", None):
            return value
        value = _flat(value)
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


def _unique(names: list[str]) -> list[str]:
    """A column with no name of its own gets its number."""
    unique: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        if not name or name in unique:
            name = f"{name} {number}".strip()
            while name in unique or name in names:
                name += "_"
        unique[name] = None
    return list(unique)


def _rows(runs: Iterable[RowBatch]) -> Iterator[Row]:
    for run in runs:
        refuse_periods("the table", run.schema or ())
        names = _unique(run.names)
        for cells in zip(*map(cells_of, run.columns)):
            yield {name: cell for name, cell in zip(names, cells) if cell is not ABSENT}


def write_columns(
    target: Location,
    columns: Mapping[str, Sequence[Any]],
    suffix: str | None = None,
    styles: Mapping[str, Style] | None = None,
) -> None:
    numbers = range(len(next(iter(columns.values()))))
    batch = RowBatch(numbers, list(columns), list(map(list, columns.values())))
    write(target, lambda: [batch], suffix=suffix, styles=styles)


def write(
    target: Location,
    read: Callable[[], Iterable[RowBatch]],
    last: Sequence[str] = (),
    suffix: str | None = None,
    styles: Mapping[str, Style] | None = None,
) -> None:
    """The rows are `read` twice, since a later one may have another column. `last` come last."""
    suffix = suffix or format_suffix(target)
    found = dict.fromkeys(name for run in read() for name in _unique(run.names))
    names = [*(name for name in found if name not in last), *last]
    with files.writing(target) as stream:
        if suffix in (".csv", ".tsv"):
            _delimited(stream, names, _rows(read()), "," if suffix == ".csv" else "\t")
        elif suffix in (".jsonl", ".json"):
            _json(stream, _rows(read()), is_array=suffix == ".json")
        elif suffix == ".parquet":
            _parquet(stream, names, list(read()))
        else:
            _workbook(stream, names, _rows(read()), styles or {})
