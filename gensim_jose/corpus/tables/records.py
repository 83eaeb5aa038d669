"""From any format's runs of cells to texts, kept values and ids that are unique."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gensim_jose.corpus.tables.cells import as_id, as_text, as_value
from gensim_jose.corpus.tables.frames import cells_of
from gensim_jose.corpus.tables.layout import Column, Layout, Part, RowBatch

# The text column is refused if its first 1,000 cells that are not empty are all numbers or dates.
_ROWS_TO_JUDGE = 1000


class Records(NamedTuple):
    """A run of rows, read as documents."""

    part: Part
    cells: RowBatch
    ids: Sequence[str | int] | None
    texts: Sequence[str]
    values: list[Sequence[Any]]  # of each kept column


def _location(part: Part, number: int) -> str:
    return f"{part.name}, {part.unit} {number}"


def _converted(
    convert: Callable[[object], Any],
    cells: Sequence[Any],
    column: Column,
    part: Part,
    run: RowBatch,
) -> Sequence[Any]:
    kinds = set(map(type, cells))
    if kinds == {str} and convert is as_id:
        return list(map(str.strip, cells))
    if (kinds == {str} and all(cells)) or (kinds == {int} and convert is not as_text):
        return cells
    done: list[Any] = []
    try:
        done.extend(map(convert, cells))
    except ValueError as error:
        where = _location(part, run.numbers[len(done)])
        raise ValueError(f"{where}: in the column {column.name!r}, {error}") from None
    return done


class _Ids:
    """Checks that every row has an id, or none has, and that no two are the same."""

    def __init__(self, column: Column) -> None:
        self._column, self._name = column, column.name
        self._other_ids = "or choose another column with id="
        if not column.required:  # the commands take a column of this name without being asked
            self._other_ids = "choose another column with id=, or pass --no-ids."
        self._seen: dict[str | int, None] = {}  # in the rows' order
        self._runs: list[tuple[Part, Sequence[int]]] = []

    def _location(self, index: int) -> str:
        rows = ((part, number) for part, numbers in self._runs for number in numbers)
        return _location(*next(itertools.islice(rows, index, None)))

    def check(self, ids: Sequence[str | int] | None, part: Part, run: RowBatch) -> None:
        numbers = run.numbers
        if ids is not None:
            self._name = run.names[self._column.indices_in(run.names)[0]]
        before, is_first = len(self._seen), not self._runs
        is_range = numbers[-1] - numbers[0] == len(numbers) - 1
        self._runs.append((part, range(numbers[0], numbers[-1] + 1) if is_range else numbers))
        if ids is None and not before:
            return
        ids = ids if ids and (before or is_first) else [""]  # some rows have ids, and some none
        self._seen.update(zip(ids, itertools.repeat(None)))
        if len(self._seen) == before + len(ids) and "" not in self._seen:
            return
        first_rows = dict(zip(itertools.islice(self._seen, before), itertools.count()))
        for row, key in enumerate(ids, before):
            if key == "":
                raise ValueError(
                    f"{self._location(row)}: an id is missing in the column {self._name!r}. Give "
                    f"every row one, {self._other_ids}"
                )
            if first_rows.setdefault(key, row) != row:
                raise ValueError(
                    f"{self._location(row)}: duplicate id {key!r}, first at "
                    f"{self._location(first_rows[key])}. Make the ids in the column {self._name!r} "
                    f"unique, {self._other_ids}"
                )


def _refuse_numbers(cells: Sequence[Any], column: Column, name: str) -> None:
    """A cell of a text column may be a number, but not every cell."""
    # A column that is named by a number, and holds numbers, had its first row taken for a header.
    is_data = column.name.isdecimal()
    if cells and all(not hasattr(c, "__len__") or (is_data and str(c).isdecimal()) for c in cells):
        raise ValueError(
            f"{name}: the column {column.name!r} holds no text, but {type(cells[0]).__name__} "
            f"values such as {cells[0]}. Choose another with text="
            + ", and if the table has no header, pass header=False"
            * is_data
        )


def records(parts: Iterable[Part], columns: Sequence[Column], layout: Layout) -> Iterator[Records]:
    seen_ids, name = _Ids(columns[-1]), ""
    first_texts: list[Any] = []
    for part in parts:
        name = name or part.name
        for run in part.runs:
            ids, texts, values = None, [], []
            for column in columns:
                if (place := column.index_in(run.names, part.name)) is None:
                    continue
                cells = cells_of(run.columns[place])
                if column.option == "text":
                    texts.append(_converted(as_text, cells, column, part, run))
                    if len(first_texts) < _ROWS_TO_JUDGE:
                        first_texts += itertools.compress(cells, texts[-1])
                elif column.option == "id":
                    ids = _converted(as_id, cells, column, part, run)
                    ids = list(map(str, ids)) if layout.ids_are_text else ids
                else:
                    values.append(_converted(as_value, cells, column, part, run))
            seen_ids.check(ids, part, run)
            if len(first_texts) >= _ROWS_TO_JUDGE:
                _refuse_numbers(first_texts, columns[0], name)
            joined = texts[0] if len(texts) == 1 else list(map("\n".join, zip(*texts)))
            yield Records(part, run, ids, joined or [""] * len(run.numbers), values)
    _refuse_numbers(first_texts, columns[0], name)
