"""Rows as records: plain cells, and an id that is unique."""

from __future__ import annotations

import bisect
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Union

from gensim_jose.corpus.tables.cells import as_id, as_text, as_value
from gensim_jose.corpus.tables.layout import ABSENT, Column, Layout, Part
from gensim_jose.storage.text import MAX_TOKEN_BYTES, Split, refuse_long_tokens

# The id, or None where the table has none; the text; and the other cells.
Record = tuple[Union[str, int, None], str, list[Any]]

# So many rows without a string among their texts show that the wrong column was named.
_ROWS_TO_JUDGE = 1000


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

    def take(self, cell: object, number: int) -> str | int | None:
        if cell is ABSENT and not self._seen:
            self._some_have_none = True
            return None
        key = cell.strip() if type(cell) is str else "" if cell is ABSENT else as_id(cell)
        if self._are_text:
            key = str(key)
        if key == "" or self._some_have_none:
            raise ValueError("an id is missing; give every row one, or none")
        if key in self._seen:
            raise ValueError(
                f"duplicate id {key!r}, first at {self._where(list(self._seen).index(key))}. "
                f"Make the ids unique, or choose another {self._column.flag}"
            )
        self._seen[key] = None
        self._numbers.append(number)
        return key


def _converted(convert: Callable[[object], Any], cell: object, column: Column) -> Any:
    try:
        return convert(cell)
    except ValueError as error:
        raise ValueError(f"in the column {column.name!r}, {error}") from None


class _TextCheck:
    """A cell of a text column may be a number, but not every cell."""

    def __init__(self, columns: Sequence[Column], no_header: str) -> None:
        self._columns, self._no_header = columns, no_header
        self._example: object = None
        self._others = 0
        self.is_settled = not columns

    def _is_label(self, cell: object) -> bool:
        """A column that is named by a number, and holds numbers, had its first row for a header."""
        return self._columns[0].name.isdecimal() and str(cell).strip().isdecimal()

    def see(self, cells: Sequence[object]) -> None:
        filled = [cell for cell in cells if as_text(cell)]
        if any(hasattr(cell, "__len__") and not self._is_label(cell) for cell in filled):
            self.is_settled = True
        elif filled:
            self._example = filled[0]
            self._others += 1
            if self._others == _ROWS_TO_JUDGE:
                self.judge()

    def judge(self) -> None:
        if self._others and not self.is_settled:
            column = self._columns[0]
            hint = f", and if the table has no header, pass {self._no_header}"
            raise ValueError(
                f"the column {column.name!r} holds no text, but {type(self._example).__name__} "
                f"values such as {self._example}. Choose another with {column.flag}"
                + hint
                * column.name.isdecimal()
            )


def records(
    parts: Iterable[Part], columns: Sequence[Column], split: Split | None, layout: Layout
) -> Iterator[Record]:
    """`columns` are the texts, then the values, and last the id if one is wanted.

    Several texts are joined by line breaks.
    """
    texts = [column for column in columns if column.role == "text"]
    values = [column for column in columns if column.role in ("value", "row")]
    count, has_id = len(texts), columns[-1].role == "id"
    ids, check = (
        _Ids(columns[-1], layout.ids_are_text),
        _TextCheck(texts, layout.spelling.no_header),
    )
    for part in parts:
        ids.begin(part)
        for number, cells in part.rows:
            try:
                key = ids.take(cells[-1], number) if has_id else None
                text = cells[0]
                if count != 1 or type(text) is not str:
                    pairs = zip(cells, texts)
                    text = "\n".join([_converted(as_text, *pair) for pair in pairs])
                if not check.is_settled:
                    check.see(cells[:count])
                others = cells[count : count + len(values)]
                for place, cell in enumerate(others):
                    if (type(cell) is not str or not cell) and values[place].role == "value":
                        others[place] = _converted(as_value, cell, values[place])
            except ValueError as error:
                raise ValueError(f"{part.name}, {part.unit} {number}: {error}") from None
            if split and 4 * len(text) > MAX_TOKEN_BYTES:
                refuse_long_tokens(text, split, part.name, number)
            yield key, text, others
    check.judge()
