"""JSON Lines, and a JSON array of objects."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.tables.layout import (
    ABSENT,
    Column,
    Part,
    Row,
    no_such_column,
    place_of,
    place_of_whole_row,
)

# An array is parsed whole, which takes several times its size in memory.
MAX_ARRAY_CHARACTERS = 1 << 28
_REMEMBERED_SHAPES = 1000

_decode = json.JSONDecoder(strict=False).decode


def _line_objects(name: str, lines: Iterable[str]) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(lines, 1):
        line = line.lstrip("\ufeff")  # where files were joined
        if line.isspace():
            continue
        try:
            yield number, _decode(line)
        except (ValueError, RecursionError) as error:
            raise ValueError(
                f"{name}, line {number}: expected one JSON object on each line, or one array of "
                f"objects ({getattr(error, 'msg', error)})"
            ) from None


def _array_objects(name: str, lines: Iterable[str]) -> Iterator[tuple[int, object]]:
    text, size = [], 0
    for line in lines:
        text.append(line)
        size += len(line)
        if size > MAX_ARRAY_CHARACTERS:
            raise ValueError(
                f"{name}: a JSON array may have {MAX_ARRAY_CHARACTERS:,} characters, which is the "
                "limit. Save it as JSON Lines, which has none."
            )
    try:
        objects = _decode("".join(text))
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{name}, line {getattr(error, 'lineno', 1)}: expected one JSON array of objects, or "
            f"one JSON object on each line ({getattr(error, 'msg', error)})"
        ) from None
    del text
    yield from enumerate(objects, 1)


def _rows(
    name: str, unit: str, objects: Iterable[tuple[int, object]], columns: Sequence[Column]
) -> Iterator[Row]:
    """Writers often leave out a null. So a key may be absent from some objects, but not all."""
    keys_by_shape: dict[tuple[str, ...], list[str | None]] = {}
    unseen = {column for column in columns if column.required}
    defaults = [None if column.required else ABSENT for column in columns]
    names: tuple[str, ...] | None = None
    whole_at = place_of_whole_row(columns)
    for number, record in objects:
        if not isinstance(record, dict):
            raise ValueError(
                f"{name}, {unit} {number}: expected a JSON object, not a {type(record).__name__}"
            )
        names = tuple(record)
        if (keys := keys_by_shape.get(names)) is None:
            where = f"{name}, {unit} {number}"
            places = [place_of(where, column, names) for column in columns]
            found = {c for c, place in strict_zip(columns, places) if place is not None}
            if not any(column.role == columns[0].role for column in found):
                raise no_such_column(where, columns[0], names, ", or give it the value null.")
            unseen -= found
            if len(keys_by_shape) > _REMEMBERED_SHAPES:
                keys_by_shape.clear()
            keys = keys_by_shape[names] = [None if at is None else names[at] for at in places]
        cells = list(map(record.get, keys, defaults))
        if whole_at is not None:
            cells[whole_at] = record
        yield number, cells
    if names and unseen:
        raise no_such_column(name, min(unseen), names)


def _refusing_columns(name: str, objects: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """One object of lists is a whole table, and not one document of tokens."""
    head = list(itertools.islice(objects, 2))
    values = head[0][1].values() if len(head) == 1 and isinstance(head[0][1], dict) else [0]
    if all(isinstance(value, (list, dict)) for value in values):
        raise ValueError(
            f"{name} holds one object of columns or of nested data. Save it as an array of "
            "objects, as pandas does with orient='records'."
        )
    yield from itertools.chain(head, objects)


def part(name: str, lines: Iterator[str], columns: Sequence[Column], kind: str) -> Part:
    head = []
    for line in lines:
        head.append(line)
        if not line.isspace():
            break
    is_array = bool(head) and head[-1].lstrip().startswith("[")
    unit, read = ("object", _array_objects) if is_array else ("line", _line_objects)
    objects = read(name, itertools.chain(head, lines))
    if kind == "json" and not is_array:
        objects = _refusing_columns(name, objects)
    return Part(name, unit, _rows(name, unit, objects, columns))
