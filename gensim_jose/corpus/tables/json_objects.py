"""JSON Lines, and a JSON array of objects, which may stand within an object."""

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
_OBJECTS_AT_ONCE = 256
_DECODER = json.JSONDecoder(strict=False)

# Some objects, by their lines or numbers.
_Objects = dict[int, Any]


def _not_json(name: str, line: int, error: Exception) -> ValueError:
    return ValueError(
        f"{name}, line {line}: expected one JSON array of objects, or one JSON object on each line "
        f"({getattr(error, 'msg', error)}). pandas writes those with orient='records'."
    )


def _line_objects(name: str, chunks: Iterable[bytes]) -> Iterator[_Objects]:
    number = 0
    for lines in text.line_runs(chunks, name):
        objects = {}
        for number, line in enumerate(lines, number + 1):  # noqa: B020
            if line := line.lstrip("\ufeff").strip():  # a mark stands where files were joined
                try:  # ``decode`` takes longer to skip the spaces than to parse a short line
                    objects[number], end = _DECODER.raw_decode(line)
                    if end < len(line):
                        raise ValueError("Extra data")
                except (ValueError, RecursionError) as error:
                    raise _not_json(name, number, error) from None
        yield objects


def _rows_within(name: str, whole: dict[str, Any], column: Column) -> list[Any]:
    """Return the rows of a file that is one object: the object itself, or its one list of them."""
    names = list(whole)
    if any(isinstance(whole[names[place]], str) for place in column.indices_in(names)):
        return [whole]
    lists = [key for key in names if isinstance(whole[key], list)]
    lists = [key for key in lists if set(map(type, whole[key])) == {dict}]
    if len(lists) > 1:
        raise ValueError(
            f"{name} has lists of objects under {listed(lists)}. Save the one to read as a file of "
            "its own."
        )
    if not lists and any(isinstance(each, (list, dict)) for each in whole.values()):
        raise _not_json(name, 1, ValueError(f"this is one object, with the keys {listed(names)}"))
    return list(whole[lists[0]]) if lists else [whole]


def _is_one_value(start: bytes, kind: str) -> bool:
    """A .json file holds JSON Lines if its first line ends an object, and more lines follow."""
    lines = re.split(rb"\s*\n\s*", start.strip(), maxsplit=1)
    is_lines = len(lines) == 2 and lines[0].endswith(b"}")
    return lines[0].startswith(b"[") or (kind == "json" and bool(lines[0]) and not is_lines)


def _array_objects(name: str, chunks: Iterable[bytes], text_column: Column) -> Iterator[_Objects]:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > MAX_ARRAY_BYTES:
            raise ValueError(
                f"{name} is over the limit of {MAX_ARRAY_BYTES:,} bytes for a JSON array. Save it "
                "as JSON Lines, which has none."
            )
    try:
        objects = _DECODER.decode(data.decode())
    except UnicodeDecodeError as error:
        raise text.undecodable(name, data.count(b"\n", 0, error.start) + 1, error) from None
    except (ValueError, RecursionError) as error:
        raise _not_json(name, getattr(error, "lineno", 1), error) from None
    del data
    if isinstance(objects, dict):
        objects = _rows_within(name, objects, text_column)
    elif not isinstance(objects, list):
        objects = [objects]
    for start in range(0, len(objects), _OBJECTS_AT_ONCE):
        yield dict(enumerate(objects[start : start + _OBJECTS_AT_ONCE], start + 1))


def _runs(where: str, unread: Iterator[_Objects], columns: Sequence[Column]) -> Iterator[RowBatch]:
    """Writers often leave out a null. So a key may be absent from some objects, but not all."""
    seen: dict[str, None] = {}
    while (objects := next(unread, None)) is not None:
        if not objects:
            continue
        records = list(objects.values())
        if set(map(type, records)) != {dict}:
            number, other = next(item for item in objects.items() if type(item[1]) is not dict)
            raise ValueError(f"{where} {number}: expected a JSON object, not {other!r:.40}")
        names = list(dict.fromkeys(itertools.chain.from_iterable(records)))
        if len(records) > 1 and len({name.casefold().strip() for name in names}) < len(names):
            # Keys differ only in letter case, so each object must be looked at by itself.
            unread = itertools.chain(({n: each} for n, each in objects.items()), unread)
            continue
        seen.update(dict.fromkeys(names[:1000] if len(seen) < 1000 else ()))
        for column in columns:
            if found := column.indices_in(names):
                seen[names[found[0]]] = None
            elif column.required:
                names.append(column.name)
        cells = [[record.get(name, ABSENT) for record in records] for name in names]
        yield RowBatch(list(objects), names, cells)
    for column in columns if seen else ():
        if not column.indices_in(list(seen)):
            column.index_in(list(seen), where.rpartition(",")[0])  # this raises if it is required


def part(name: str, chunks: Iterator[bytes], columns: Sequence[Column], kind: str) -> Part:
    first = next(chunks, b"")
    chunks = itertools.chain([first] * bool(first), chunks)
    is_array = _is_one_value(first, kind)
    objects = _array_objects(name, chunks, columns[0]) if is_array else _line_objects(name, chunks)
    unit = "object" if is_array else "line"
    return Part(name, unit, _runs(f"{name}, {unit}", objects, columns))
