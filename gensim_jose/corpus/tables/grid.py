"""The rows of a CSV file or a sheet: which are documents, and what their columns are called."""

from __future__ import annotations

import itertools
import logging
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gensim_jose.corpus.tables.layout import Column, Layout, RowBatch, listed

logger = logging.getLogger(__name__)

# Every cell of some rows, by their lines.
Rows = dict[int, list[Any]]


class Grid:
    """Turns rows into batches of columns. `first` is the header or, with none, the first row."""

    def __init__(
        self, name: str, line: int, first: list[str], columns: Sequence[Column], layout: Layout
    ) -> None:
        self._name, self._layout, self._header = name, layout, first if layout.header else None
        numbers = range(layout.first_column, layout.first_column + len(first))
        self.names = first if layout.header else list(map(str, numbers))
        hint = ", or if the table has no header, pass header=False and the column's number."
        if not layout.header:
            hint = f", by a number from {numbers.start} to {numbers.stop - 1}, for {listed(first)}."
        self.places = [each.index_in(self.names, f"{name}, line {line}", hint) for each in columns]
        self._has_ids = columns[-1].option == "id" and self.places[-1] is not None
        self._skipped: list[int] = []
        self._short: list[int] = []

    def _are_all_documents(self, rows: Rows) -> bool:
        """This quick check spares nearly every run the row-by-row one."""
        if set(map(len, rows.values())) != {len(self.names)}:
            return False
        place = self.places[0] or 0
        cells = [str(row[place] or "") for row in rows.values()]
        return all(map(str.strip, cells)) and self.names[place] not in cells

    def _documents_among(self, rows: Rows) -> Iterator[tuple[int, list[Any]]]:
        """Leave out empty rows and repeated headers, and fill short rows."""
        width, last = len(self.names), max(place or 0 for place in self.places)
        for number, cells in rows.items():
            # In a table of one column, a cell is a document whatever it holds.
            is_empty = (
                not any(cell is not None and str(cell).strip() for cell in cells)
                and not width == len(cells) == 1
            )
            is_header = width > 1 and [cell or "" for cell in cells[:width]] == self._header
            if self._layout.keep_all_rows or not (is_empty or is_header):
                if not is_empty and len(cells) <= last:
                    self._short.append(number)
                yield number, cells[:width] + [""] * (width - len(cells))
            # Skipping an empty row shifts the later rows' numbers, which matters without ids.
            elif is_header or (not self._has_ids and (cells or width == 1)):
                self._skipped.append(number)

    def _without_further_headers(self, rows: Rows) -> Rows:
        """Qualtrics puts the questions below the names and, in CSV, a row of import ids below."""
        numbers = list(itertools.islice(rows, 2))
        marks = [str(cell) for number in numbers[1:] for cell in rows[number][:1]]
        if any(mark.startswith('{"ImportId":') for mark in marks):
            return dict(itertools.islice(rows.items(), 2, None))
        if ("ResponseId", "Response ID") in zip(self.names, rows[numbers[0]]):
            return dict(itertools.islice(rows.items(), 1, None))
        return rows

    def runs(self, unread: Iterable[Rows]) -> Iterator[RowBatch]:
        last = 0
        # Under a header that ends in separators, an unquoted one in a text shifts the later cells.
        spare = len(self.names) - len(list(itertools.dropwhile(operator.not_, self.names[::-1])))
        for place, rows in enumerate(unread):
            if not place and self._header and not self._layout.keep_all_rows:
                rows = self._without_further_headers(rows)
            if rows := rows if self._are_all_documents(rows) else dict(self._documents_among(rows)):
                if spare and (full := [n for n in rows if any(rows[n][-spare:])]):
                    logger.warning(
                        "%s, line %i: a column with no name holds data. If a text has spilt into "
                        "it, quote that text.", self._name, full[0],
                    )  # fmt: skip
                    spare = 0
                yield RowBatch(list(rows), self.names, list(zip(*rows.values())))
                last = max(rows)
        if self._short:
            logger.warning(
                "%s: %i rows end before a column that is read, the first at line %i. The cells "
                "that they lack count as empty.", self._name, len(self._short), self._short[0],
            )  # fmt: skip
        if self._skipped and self._skipped[0] < last:
            logger.warning(
                "%s: skipped %i rows that are empty or repeat the header, the first at line %i. "
                "With keep_all_rows=True, each is a document.",
                self._name, len(self._skipped), self._skipped[0],
            )  # fmt: skip
