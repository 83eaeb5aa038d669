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
    Run,
    no_such_column,
    place_of,
    place_of_whole_row,
)

# An array is parsed whole, which takes several times its size in memory.
MAX_ARRAY_CHARACTERS = 1 << 28
_REMEMBERED_SHAPES = 1000
_OBJECTS_AT_ONCE = 256

_DECODER = json.JSONDecoder(strict=False)
_SPACE = " \t\r\n"

# Some objects, by their lines or numbers.
_Objects = dict[int, Any]


def _line_objects(name: str, runs: Iterable[list[str]]) -> Iterator[_Objects]:
    number = 0
    for lines in runs:
        objects = {}
        for line in lines:
            number += 1
            line = line.lstrip("\ufeff").strip(_SPACE)  # a mark stands where files were joined
            if not line or line.isspace():
                continue
            try:
                # ``decode`` takes longer to skip the spaces than to parse a short line.
                objects[number], end = _DECODER.raw_decode(line)
                if end < len(line):
                    raise ValueError("Extra data")
            except (ValueError, RecursionError) as error:
                raise ValueError(
                    f"{name}, line {number}: expected one JSON object on each line, or one array "
                    f"of objects ({getattr(error, 'msg', error)})"
                ) from None
        if objects:
            yield objects


def _array_objects(name: str, runs: Iterable[list[str]]) -> Iterator[_Objects]:
    text, size = [], 0
    for line in itertools.chain.from_iterable(runs):
        text.append(line)
        size += len(line)
        if size > MAX_ARRAY_CHARACTERS:
            raise ValueError(
                f"{name}: a JSON array may have {MAX_ARRAY_CHARACTERS:,} characters, which is the "
                "limit. Save it as JSON Lines, which has none."
            )
    try:
        objects = _DECODER.decode("".join(text))
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{name}, line {getattr(error, 'lineno', 1)}: expected one JSON array of objects, or "
            f"one JSON object on each line ({getattr(error, 'msg', error)})"
        ) from None
    del text
    for start in range(0, len(objects), _OBJECTS_AT_ONCE):
        yield dict(enumerate(objects[start : start + _OBJECTS_AT_ONCE], start + 1))


class _Picker:
    """Writers often leave out a null. So a key may be absent from some objects, but not all."""

    def __init__(self, name: str, unit: str, columns: Sequence[Column]) -> None:
        self._name, self._unit, self._columns = name, unit, columns
        self._keys_by_shape: dict[tuple[str, ...], list[str | None]] = {}
        self._unseen = {column for column in columns if column.required}

    def _keys(self, number: int, record: object) -> list[str | None]:
        """Return each column's key in this object, or None."""
        if not isinstance(record, dict):
            raise ValueError(
                f"{self._name}, {self._unit} {number}: expected a JSON object, "
                f"not a {type(record).__name__}"
            )
        names, columns = tuple(record), self._columns
        if (keys := self._keys_by_shape.get(names)) is None:
            where = f"{self._name}, {self._unit} {number}"
            places = [place_of(where, column, names) for column in columns]
            found = {c for c, place in strict_zip(columns, places) if place is not None}
            if not any(column.role == columns[0].role for column in found):
                raise no_such_column(where, columns[0], names, ", or give it the value null.")
            self._unseen -= found
            if len(self._keys_by_shape) > _REMEMBERED_SHAPES:
                self._keys_by_shape.clear()
            keys = self._keys_by_shape[names] = [None if at is None else names[at] for at in places]
        return keys

    def _keys_by_column(self, objects: _Objects) -> Iterable[Iterable[str | None]]:
        records = objects.values()
        if set(map(type, records)) == {dict} and len(set(map(tuple, records))) == 1:
            return map(itertools.repeat, self._keys(*next(iter(objects.items()))))
        return strict_zip(*itertools.starmap(self._keys, objects.items()))

    def runs(self, unread: Iterable[_Objects]) -> Iterator[Run]:
        defaults = [None if column.required else ABSENT for column in self._columns]
        whole_at = place_of_whole_row(self._columns)
        records: list[Any] = []
        for objects in unread:
            records = list(objects.values())
            cells = [
                list(map(dict.get, records, keys, itertools.repeat(default)))
                for keys, default in strict_zip(self._keys_by_column(objects), defaults)
            ]
            if whole_at is not None:
                cells[whole_at] = records
            yield Run(list(objects), cells)
        if records and self._unseen:
            raise no_such_column(self._name, min(self._unseen), list(records[-1]))


def _refusing_columns(name: str, runs: Iterator[_Objects]) -> Iterator[_Objects]:
    """One object of lists is a whole table, and not one document of tokens."""
    head = list(itertools.islice(runs, 2))
    first = [record for objects in head for record in objects.values()]
    values = first[0].values() if len(first) == 1 and isinstance(first[0], dict) else [0]
    if all(isinstance(value, (list, dict)) for value in values):
        raise ValueError(
            f"{name} holds one object of columns or of nested data. Save it as an array of "
            "objects, as pandas does with orient='records'."
        )
    yield from itertools.chain(head, runs)


def part(name: str, runs: Iterator[list[str]], columns: Sequence[Column], kind: str) -> Part:
    head, start = [], ""
    for lines in runs:
        head.append(lines)
        if start := "".join(lines).lstrip()[:1]:
            break
    is_array = start == "["
    unit, read = ("object", _array_objects) if is_array else ("line", _line_objects)
    objects = read(name, itertools.chain(head, runs))
    if kind == "json" and not is_array:
        objects = _refusing_columns(name, objects)
    return Part(name, unit, _Picker(name, unit, columns).runs(objects))
