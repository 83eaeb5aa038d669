"""Converts batches of cells to texts, kept values and ids, and checks that the ids are unique."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gensim_jose.corpus.tables.cells import as_id, as_text, as_value
from gensim_jose.corpus.tables.frames import to_python_values
from gensim_jose.corpus.tables.layout import Column, Layout, Part, RowBatch

# The text column is rejected if this many of its first non-empty cells are all numbers or dates.
_SAMPLE_CELLS = 1000


class Records(NamedTuple):
    """Consecutive rows as documents: their ids, texts and kept values, and their raw cells."""

    part: Part
    cells: RowBatch
    ids: Sequence[str | int] | None
    texts: Sequence[str]
    values: list[Sequence[Any]]  # one sequence for each kept column


def _location(part: Part, number: int) -> str:
    return f"{part.name}, {part.unit} {number}"


def _convert_cells(
    convert: Callable[[object], Any],
    cells: Sequence[Any],
    column: Column,
    part: Part,
    run: RowBatch,
) -> Sequence[Any]:
    """Apply `convert` to a column's cells. An error names the row and the column."""
    # Most columns have a single type, and need no call for each cell.
    kinds = set(map(type, cells))
    if kinds == {str} and convert is as_id:
        return list(map(str.strip, cells))
    if (kinds == {str} and all(cells)) or (kinds == {int} and convert is not as_text):
        return cells
    converted: list[Any] = []
    try:
        converted.extend(map(convert, cells))
    except ValueError as error:
        where = _location(part, run.numbers[len(converted)])
        raise ValueError(f"{where}: in the column {column.name!r}, {error}") from None
    return converted


class _IdChecker:
    """Checks that either all rows have an id or none has, and that the ids are unique."""

    def __init__(self, column: Column) -> None:
        self._column, self._name = column, column.name
        self._remedy = "or choose another column with id="
        if not column.required:  # the commands use a column named "id" by default
            self._remedy = "choose another column with id=, or pass --no-ids."
        self._seen: dict[str | int, None] = {}  # an ordered set
        self._runs: list[tuple[Part, Sequence[int]]] = []  # row numbers, for error messages

    def _location(self, index: int) -> str:
        """Return the file and line of the row that has this index in the whole table."""
        rows = ((part, number) for part, numbers in self._runs for number in numbers)
        return _location(*next(itertools.islice(rows, index, None)))

    def check(self, ids: Sequence[str | int] | None, part: Part, run: RowBatch) -> None:
        """Check the next batch's `ids`, which are None if it has no id column."""
        numbers = run.numbers
        if ids is not None:
            self._name = run.names[self._column.indices_in(run.names)[0]]
        n_earlier, is_first = len(self._seen), not self._runs
        # Consecutive row numbers are stored as a range, to save memory.
        is_range = numbers[-1] - numbers[0] == len(numbers) - 1
        self._runs.append((part, range(numbers[0], numbers[-1] + 1) if is_range else numbers))
        if ids is None and not n_earlier:
            return
        if not (ids and (n_earlier or is_first)):
            ids = [""]  # only some parts have ids, which is reported as a missing id
        self._seen.update(zip(ids, itertools.repeat(None)))
        if len(self._seen) == n_earlier + len(ids) and "" not in self._seen:
            return
        # An id is missing or repeated. Find its row for the error message.
        first_rows = dict(zip(itertools.islice(self._seen, n_earlier), itertools.count()))
        for row, key in enumerate(ids, n_earlier):
            if key == "":
                raise ValueError(
                    f"{self._location(row)}: an id is missing in the column {self._name!r}. Give "
                    f"every row one, {self._remedy}"
                )
            if first_rows.setdefault(key, row) != row:
                raise ValueError(
                    f"{self._location(row)}: duplicate id {key!r}, first at "
                    f"{self._location(first_rows[key])}. Make the ids in the column {self._name!r} "
                    f"unique, {self._remedy}"
                )


def _refuse_numbers(cells: Sequence[Any], column: Column, name: str) -> None:
    """Raise ValueError if all these cells of the text column are numbers or dates."""
    # If the column's name is a number too, a row of data was probably mistaken for the header.
    has_numeric_name = column.name.isdecimal()
    if cells and all(
        not hasattr(c, "__len__") or (has_numeric_name and str(c).isdecimal()) for c in cells
    ):
        hint = ", and if the table has no header, pass header=False" if has_numeric_name else ""
        raise ValueError(
            f"{name}: the column {column.name!r} holds no text, but {type(cells[0]).__name__} "
            f"values such as {cells[0]}. Choose another with text={hint}"
        )


def records(parts: Iterable[Part], columns: Sequence[Column], layout: Layout) -> Iterator[Records]:
    """Yield the rows of all `parts` as ``Records``. `columns` is ordered as in ``Table``."""
    id_checker, name = _IdChecker(columns[-1]), ""
    first_texts: list[Any] = []
    for part in parts:
        name = name or part.name
        for run in part.runs:
            ids, texts, values = None, [], []
            for column in columns:
                if (place := column.index_in(run.names, part.name)) is None:
                    continue
                cells = to_python_values(run.columns[place])
                if column.option == "text":
                    texts.append(_convert_cells(as_text, cells, column, part, run))
                    if len(first_texts) < _SAMPLE_CELLS:
                        first_texts += itertools.compress(cells, texts[-1])
                elif column.option == "id":
                    ids = _convert_cells(as_id, cells, column, part, run)
                    ids = list(map(str, ids)) if layout.ids_are_text else ids
                else:
                    values.append(_convert_cells(as_value, cells, column, part, run))
            id_checker.check(ids, part, run)
            if len(first_texts) >= _SAMPLE_CELLS:
                _refuse_numbers(first_texts, columns[0], name)
            joined = texts[0] if len(texts) == 1 else list(map("\n".join, zip(*texts)))
            yield Records(part, run, ids, joined or [""] * len(run.numbers), values)
    _refuse_numbers(first_texts, columns[0], name)
