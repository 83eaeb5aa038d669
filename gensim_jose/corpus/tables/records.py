"""Rows as records: plain cells, and an id that is unique."""

from __future__ import annotations

import bisect
import itertools
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, Union

from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.tables.cells import as_id, as_text, as_value
from gensim_jose.corpus.tables.layout import ABSENT, Column, Layout, Part, Run
from gensim_jose.storage.text import MAX_TOKEN_BYTES, Split, refuse_long_tokens

# The id, or None where the table has none; the text; and the other cells.
Record = tuple[Union[str, int, None], str, list[Any]]

# So many rows without a string among their texts show that the wrong column was named.
_ROWS_TO_JUDGE = 1000
_MISSING_ID = "an id is missing; give every row one, or none"


class Records(NamedTuple):
    """A run of records, by column."""

    keys: Sequence[str | int] | None
    texts: Sequence[str]
    values: Sequence[Sequence[Any]]

    def by_row(self) -> Iterator[Record]:
        keys: Sequence[str | int | None] = self.keys or [None] * len(self.texts)
        for key, text, *values in strict_zip(keys, self.texts, *self.values):
            yield key, text, values


class _BadRow(ValueError):
    """`place` is the row's within its run."""

    def __init__(self, place: int, problem: str) -> None:
        super().__init__(problem)
        self.place = place


def _all_are(kind: type, cells: Sequence[object]) -> bool:
    return set(map(type, cells)) == {kind}


def _converted(convert: Callable[[object], Any], cells: Sequence[Any], column: Column) -> list[Any]:
    done: list[Any] = []
    try:
        for cell in cells:
            done.append(convert(cell))
    except ValueError as error:
        raise _BadRow(len(done), f"in the column {column.name!r}, {error}") from None
    return done


class _Ids:
    """Checks that every row has an id, or none has, and that no two are the same."""

    def __init__(self, column: Column, are_text: bool) -> None:
        self._column, self._are_text = column, are_text
        self._seen: dict[str | int, None] = {}
        self._numbers = array("q")
        self._parts: list[tuple[int, str]] = []
        self._some_have_none = False

    def begin(self, part: Part) -> None:
        self._parts.append((len(self._seen), f"{part.name}, {part.unit}"))

    def _where(self, index: int) -> str:
        part = bisect.bisect_right([first for first, _ in self._parts], index) - 1
        return f"{self._parts[part][1]} {self._numbers[index]}"

    def _keys(self, cells: Sequence[Any]) -> Sequence[str | int]:
        """A missing id is an empty one."""
        if _all_are(str, cells):
            return list(map(str.strip, cells))
        if not _all_are(int, cells):
            cells = _converted(as_id, ["" if c is ABSENT else c for c in cells], self._column)
        return list(map(str, cells)) if self._are_text else cells

    def take(self, cells: Sequence[Any], numbers: Sequence[int]) -> Sequence[str | int] | None:
        if not self._seen and (self._some_have_none or cells[0] is ABSENT):
            self._some_have_none = True
            for place, cell in enumerate(cells):
                if cell is not ABSENT:
                    raise _BadRow(place, _MISSING_ID)
            return None
        keys, before = self._keys(cells), len(self._seen)
        self._seen.update(zip(keys, itertools.repeat(None)))
        self._numbers.extend(numbers)
        if len(self._seen) < before + len(keys) or "" in self._seen:
            self._refuse(keys, before)
        return keys

    def _refuse(self, keys: Sequence[str | int], before: int) -> NoReturn:
        """Up to the first fault, the keys stand in `_seen` in their own order."""
        seen = list(self._seen)
        added = itertools.zip_longest(keys, seen[before:])
        place = next(n for n, (key, new) in enumerate(added) if key == "" or key != new)
        if (key := keys[place]) == "":
            raise _BadRow(place, _MISSING_ID)
        raise _BadRow(
            place,
            f"duplicate id {key!r}, first at {self._where(seen.index(key))}. "
            f"Make the ids unique, or choose another {self._column.flag}",
        )


class _TextCheck:
    """A cell of a text column may be a number, but not every cell."""

    def __init__(self, columns: Sequence[Column], no_header: str) -> None:
        self._columns, self._no_header = columns, no_header
        self._example: object = None
        self._others = 0
        self._is_settled = not columns

    def _is_label(self, cell: object) -> bool:
        """A column that is named by a number, and holds numbers, had its first row for a header."""
        return self._columns[0].name.isdecimal() and str(cell).strip().isdecimal()

    def see(self, columns: Sequence[Sequence[object]]) -> None:
        for place, cells in enumerate(strict_zip(*columns)):
            if self._is_settled:
                return
            filled = [cell for cell in cells if as_text(cell)]
            if any(hasattr(cell, "__len__") and not self._is_label(cell) for cell in filled):
                self._is_settled = True
            elif filled:
                self._example = filled[0]
                self._others += 1
                if self._others == _ROWS_TO_JUDGE:
                    raise _BadRow(place, self._problem())

    def judge(self) -> None:
        if self._others and not self._is_settled:
            raise ValueError(self._problem())

    def _problem(self) -> str:
        column = self._columns[0]
        hint = f", and if the table has no header, pass {self._no_header}"
        return (
            f"the column {column.name!r} holds no text, but {type(self._example).__name__} "
            f"values such as {self._example}. Choose another with {column.flag}"
            + (hint if column.name.isdecimal() else "")
        )


def _texts(run: Run, columns: Sequence[Column]) -> Sequence[str]:
    """Several texts are joined by line breaks."""
    texts = [
        cells if _all_are(str, cells) else _converted(as_text, cells, column)
        for cells, column in zip(run.columns, columns)
    ]
    if not texts:
        return [""] * len(run.numbers)
    return texts[0] if len(texts) == 1 else list(map("\n".join, strict_zip(*texts)))


def _values(cells: Sequence[Any], column: Column) -> Sequence[Any]:
    if column.role == "row" or _all_are(int, cells):
        return cells
    if _all_are(str, cells):
        return cells if all(cells) else [cell or None for cell in cells]
    return _converted(as_value, cells, column)


def records(
    parts: Iterable[Part], columns: Sequence[Column], split: Split | None, layout: Layout
) -> Iterator[Records]:
    """`columns` are the texts, then the values, and last the id if one is wanted."""
    text_columns = [column for column in columns if column.role == "text"]
    value_columns = [column for column in columns if column.role in ("value", "row")]
    count, has_id = len(text_columns), columns[-1].role == "id"
    ids = _Ids(columns[-1], layout.ids_are_text)
    check = _TextCheck(text_columns, layout.spelling.no_header)
    for part in parts:
        ids.begin(part)
        for run in part.runs:
            try:
                keys = ids.take(run.columns[-1], run.numbers) if has_id else None
                texts = _texts(run, text_columns)
                check.see(run.columns[:count])
                values = list(map(_values, run.columns[count:], value_columns))
            except _BadRow as error:
                number = run.numbers[error.place]
                raise ValueError(f"{part.name}, {part.unit} {number}: {error}") from None
            if split and 4 * max(map(len, texts)) > MAX_TOKEN_BYTES:
                for number, text in strict_zip(run.numbers, texts):
                    refuse_long_tokens(text, split, part.name, number)
            yield Records(keys, texts, values)
    check.judge()
