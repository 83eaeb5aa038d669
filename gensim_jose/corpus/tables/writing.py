"""Writes a table in the format of its file's suffix, and keeps text from being run as a formula."""

from __future__ import annotations

import codecs
import csv
import functools
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from gensim_jose.corpus.tables import parquet_output, sheet_output
from gensim_jose.corpus.tables.frames import refuse_periods, to_python_values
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
    """Write rows as delimited UTF-8 text with LF line ends. Formulas are not escaped."""
    line = io.StringIO()
    # The default CRLF line end makes the writer quote a lone CR too.
    writer = csv.writer(line, delimiter=delimiter)
    for row in rows:
        writer.writerow(row)
        stream.write(line.getvalue().removesuffix("\r\n").encode(errors="replace") + b"\n")
        line.seek(0)
        line.truncate()


def _write_delimited(
    stream: IO[bytes], names: list[str], rows: Iterable[Row], separator: str
) -> None:
    cell = functools.partial(for_delimited, separator=separator)
    stream.write(codecs.BOM_UTF8)  # without it, Excel guesses another encoding
    write_table(stream, [[cell(name) for name in names]], separator)
    write_table(stream, ([cell(row.get(name)) for name in names] for row in rows), separator)


def _write_json(stream: IO[bytes], rows: Iterable[Row], is_array: bool) -> None:
    """Write rows as a JSON array or as JSON Lines."""
    stream.write(b"[" * is_array)
    for number, row in enumerate(rows):
        comma = "," * bool(number and is_array)
        stream.write(f"{comma}{json.dumps(for_json(row))}\n".encode())
    stream.write(b"]\n" * is_array)


def _unique_names(names: list[str]) -> list[str]:
    """Make column names unique, by appending the column's number to an empty or repeated name."""
    unique: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        if not name or name in unique:
            name = f"{name} {number}".strip()
            while name in unique or name in names:
                name += "_"
        unique[name] = None
    return list(unique)


def _as_dicts(runs: Iterable[RowBatch]) -> Iterator[Row]:
    """Yield each row as a dict, without the keys that were absent from a JSON input."""
    for run in runs:
        refuse_periods("the table", run.schema or ())
        names = _unique_names(run.names)
        for cells in zip(*map(to_python_values, run.columns)):
            yield {name: cell for name, cell in zip(names, cells) if cell is not ABSENT}


def write_columns(
    target: Location,
    columns: Mapping[str, Sequence[Any]],
    suffix: str | None = None,
    styles: Mapping[str, Style] | None = None,
) -> None:
    """Write a table that is given as a mapping from names to columns. See ``write``."""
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
    """Write the batches that `read` returns to `target`.

    `read` is called twice: first to collect the column names, because later rows may add columns.
    The columns in `last` are placed at the end. `suffix` overrides the target's suffix, and
    `styles` applies only to xlsx.
    """
    suffix = suffix or format_suffix(target)
    all_names = dict.fromkeys(name for run in read() for name in _unique_names(run.names))
    names = [*(name for name in all_names if name not in last), *last]
    with files.writing(target) as stream:
        if suffix in (".csv", ".tsv"):
            _write_delimited(stream, names, _as_dicts(read()), "," if suffix == ".csv" else "\t")
        elif suffix in (".jsonl", ".json"):
            _write_json(stream, _as_dicts(read()), is_array=suffix == ".json")
        elif suffix == ".parquet":
            runs = [run._replace(names=_unique_names(run.names)) for run in read()]
            parquet_output.write(stream, names, runs)
        else:
            sheet_output.write(stream, names, _as_dicts(read()), styles or {})
