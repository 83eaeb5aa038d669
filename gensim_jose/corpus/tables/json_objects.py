"""Reads JSON Lines, and JSON arrays of objects. An array may be wrapped in an object."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gensim_jose.corpus.tables.layout import ABSENT, Column, Part, RowBatch, listed
from gensim_jose.storage import text

# An array is parsed whole, which takes several times its size in memory.
MAX_ARRAY_BYTES = 1 << 28
_BATCH_OBJECTS = 256
_MAX_REMEMBERED_KEYS = 1000
_DECODER = json.JSONDecoder(strict=False)

# Consecutive objects, keyed by line number or by position in the array.
_Objects = dict[int, Any]


def _invalid_json_error(name: str, line: int, error: Exception) -> ValueError:
    return ValueError(
        f"{name}, line {line}: expected one JSON array of objects, or one JSON object on each line "
        f"({getattr(error, 'msg', error)}). In pandas, write it with orient='records'."
    )


def _parse_lines(name: str, chunks: Iterable[bytes]) -> Iterator[_Objects]:
    """Parse JSON Lines, and yield the values in groups."""
    number = 0
    for lines in text.line_runs(chunks, name):
        objects = {}
        for number, line in enumerate(lines, number + 1):  # noqa: B020
            if line := line.lstrip("\ufeff").strip():  # concatenated files have byte-order marks
                try:  # ``raw_decode`` is much faster than ``decode`` on short lines
                    objects[number], end = _DECODER.raw_decode(line)
                    if end < len(line):
                        raise ValueError("Extra data")
                except (ValueError, RecursionError) as error:
                    raise _invalid_json_error(name, number, error) from None
        yield objects


def _unwrap_rows(name: str, root: dict[str, Any], column: Column) -> list[Any]:
    """Return the rows of a file that consists of one JSON object.

    If the object has the text `column`, it is the only row. Otherwise its one list of objects is
    the rows.
    """
    names = list(root)
    if any(isinstance(root[names[place]], str) for place in column.indices_in(names)):
        return [root]
    lists = [key for key in names if isinstance(root[key], list)]
    lists = [key for key in lists if set(map(type, root[key])) == {dict}]
    if len(lists) > 1:
        raise ValueError(
            f"{name} has several lists of objects, under {listed(lists)}. Save the list that you "
            "want to read as a separate file."
        )
    if not lists and any(isinstance(value, (list, dict)) for value in root.values()):
        raise _invalid_json_error(
            name, 1, ValueError(f"this is one object, with the keys {listed(names)}")
        )
    return list(root[lists[0]]) if lists else [root]


def _is_single_value(start: bytes, kind: str) -> bool:
    """Return whether a file that begins with `start` is one JSON value instead of JSON Lines.

    A .json file is read as JSON Lines if its first line ends an object and more lines follow.
    """
    lines = re.split(rb"\s*\n\s*", start.strip(), maxsplit=1)
    is_lines = len(lines) == 2 and lines[0].endswith(b"}")
    return lines[0].startswith(b"[") or (kind == "json" and bool(lines[0]) and not is_lines)


def _parse_array(name: str, chunks: Iterable[bytes], text_column: Column) -> Iterator[_Objects]:
    """Parse a file that is one JSON value, and yield its rows in groups, numbered from 1."""
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > MAX_ARRAY_BYTES:
            raise ValueError(
                f"{name} is over the limit of {MAX_ARRAY_BYTES:,} bytes for a JSON array. Save it "
                "as JSON Lines, which has no such limit."
            )
    try:
        objects = _DECODER.decode(data.decode())
    except UnicodeDecodeError as error:
        raise text.undecodable(name, data.count(b"\n", 0, error.start) + 1, error) from None
    except (ValueError, RecursionError) as error:
        raise _invalid_json_error(name, getattr(error, "lineno", 1), error) from None
    del data
    if isinstance(objects, dict):
        objects = _unwrap_rows(name, objects, text_column)
    elif not isinstance(objects, list):
        objects = [objects]
    for start in range(0, len(objects), _BATCH_OBJECTS):
        yield dict(enumerate(objects[start : start + _BATCH_OBJECTS], start + 1))


def _to_row_batches(
    where: str, groups: Iterator[_Objects], columns: Sequence[Column]
) -> Iterator[RowBatch]:
    """Convert groups of objects to batches of columns.

    Writers often omit null values, so a required key may be absent from some objects, but not from
    all. `where` is the file's name and the unit of its numbers, as in "a.jsonl, line".
    """
    seen: dict[str, None] = {}  # keys, as an ordered set, for the final check and its message
    while (objects := next(groups, None)) is not None:
        if not objects:
            continue
        records = list(objects.values())
        if set(map(type, records)) != {dict}:
            number, other = next(item for item in objects.items() if type(item[1]) is not dict)
            raise ValueError(f"{where} {number}: expected a JSON object, not {other!r:.40}")
        names = list(dict.fromkeys(itertools.chain.from_iterable(records)))
        if len(records) > 1 and len({name.casefold().strip() for name in names}) < len(names):
            # Some keys differ only in letter case or spacing, so process each object separately.
            groups = itertools.chain(({n: value} for n, value in objects.items()), groups)
            continue
        if len(seen) < _MAX_REMEMBERED_KEYS:
            seen.update(dict.fromkeys(names[:_MAX_REMEMBERED_KEYS]))
        for column in columns:
            if indices := column.indices_in(names):
                seen[names[indices[0]]] = None
            elif column.required:
                names.append(column.name)
        cells = [[record.get(name, ABSENT) for record in records] for name in names]
        yield RowBatch(list(objects), names, cells)
    for column in columns if seen else ():
        if not column.indices_in(list(seen)):
            column.index_in(list(seen), where.rpartition(",")[0])  # this raises if it is required


def read_part(name: str, chunks: Iterator[bytes], columns: Sequence[Column], kind: str) -> Part:
    """Return the rows of a file, given as UTF-8 chunks. `kind` is "json" or "jsonl"."""
    first = next(chunks, b"")
    chunks = itertools.chain([first] * bool(first), chunks)
    is_array = _is_single_value(first, kind)
    objects = _parse_array(name, chunks, columns[0]) if is_array else _parse_lines(name, chunks)
    unit = "object" if is_array else "line"
    return Part(name, unit, _to_row_batches(f"{name}, {unit}", objects, columns))
