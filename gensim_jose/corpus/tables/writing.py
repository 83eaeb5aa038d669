"""Writing a table, in the format that its suffix names. Text never becomes a formula."""

from __future__ import annotations

import codecs
import csv
import functools
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from gensim_jose.corpus.tables import parquet_output, sheet_output
from gensim_jose.corpus.tables.frames import cells_of, refuse_periods
from gensim_jose.corpus.tables.layout import ABSENT, RowBatch
from gensim_jose.corpus.tables.sheet_output import Style
from gensim_jose.corpus.tables.values import for_delimited, for_json
from gensim_jose.storage import files
from gensim_jose.storage.locations import Location, format_suffix

Row = dict[str, Any]

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx")


def check_suffix(target: Location) -> None:
    if format_suffix(target) not in _SUFFIXES:
        raise ValueError(f"the output's name must end in one of {', '.join(_SUFFIXES)}")


def write_table(stream: IO[bytes], rows: Iterable[Sequence[object]], delimiter: str = ",") -> None:
    line = io.StringIO()
    writer = csv.writer(line, delimiter=delimiter)  # its own line end makes it quote a lone CR too
    for row in rows:
        writer.writerow(row)
        stream.write(line.getvalue()[:-2].encode(errors="replace") + b"\n")
        line.seek(0)
        line.truncate()


def _delimited(stream: IO[bytes], names: list[str], rows: Iterable[Row], separator: str) -> None:
    cell = functools.partial(for_delimited, separator=separator)
    stream.write(codecs.BOM_UTF8)  # without it, Excel guesses another encoding
    write_table(stream, [[cell(name) for name in names]], separator)
    write_table(stream, ([cell(row.get(name)) for name in names] for row in rows), separator)


def _json(stream: IO[bytes], rows: Iterable[Row], is_array: bool) -> None:
    stream.write(b"[" * is_array)
    for number, row in enumerate(rows):
        before = "," * bool(number and is_array)
        stream.write(f"{before}{json.dumps(for_json(row))}\n".encode())
    stream.write(b"]\n" * is_array)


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
            runs = [run._replace(names=_unique(run.names)) for run in read()]
            parquet_output.write(stream, names, runs)
        else:
            sheet_output.write(stream, names, _rows(read()), styles or {})
