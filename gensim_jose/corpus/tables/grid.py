"""Names the columns of a CSV file or a sheet, and skips the rows that are not documents."""

from __future__ import annotations

import itertools
import logging
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gensim_jose.corpus.tables.layout import Column, Layout, RowBatch, listed

logger = logging.getLogger(__name__)

# The cells of consecutive rows, keyed by line number.
Rows = dict[int, list[Any]]


class Grid:
    """Converts the rows of a CSV file or a sheet to batches of columns.

    `first_row` is the header or, if there is none, the first row of data. `line` is its line
    number.
    """

    def __init__(
        self, name: str, line: int, first_row: list[str], columns: Sequence[Column], layout: Layout
    ) -> None:
        self._name, self._layout, self._header = name, layout, first_row if layout.header else None
        numbers = range(layout.first_column, layout.first_column + len(first_row))
        self.names = first_row if layout.header else list(map(str, numbers))
        # The end of the error message for a column that is not found.
        hint = ", or if the table has no header, pass header=False and the column's number."
        if not layout.header:
            cells = listed(first_row)
            hint = f", by a number from {numbers.start} to {numbers.stop - 1}, for {cells}."
        where = f"{name}, line {line}"
        # The index of each requested column, or None for an optional column that is absent.
        self.column_indices = [column.index_in(self.names, where, hint) for column in columns]
        self._has_ids = columns[-1].option == "id" and self.column_indices[-1] is not None
        # The line numbers of skipped rows, and of rows that lack a requested cell.
        self._skipped_lines: list[int] = []
        self._short_lines: list[int] = []

    def _are_all_documents(self, rows: Rows) -> bool:
        """Return True if no row needs to be skipped or padded.

        This quick check lets most batches bypass the slower `_select_documents`.
        """
        if set(map(len, rows.values())) != {len(self.names)}:
            return False
        place = self.column_indices[0] or 0
        cells = list(map(operator.itemgetter(place), rows.values()))
        has_no_blank = all(cells) and all(map(str.strip, map(str, cells)))
        return has_no_blank and self.names[place] not in cells

    def _select_documents(self, rows: Rows) -> Iterator[tuple[int, list[Any]]]:
        """Yield (line, cells) pairs, without empty rows and repeated headers. Pad short rows."""
        width, last_needed = len(self.names), max(place or 0 for place in self.column_indices)
        for number, cells in rows.items():
            # In a table of one column, an empty cell is an empty document.
            is_empty = (
                not any(cell is not None and str(cell).strip() for cell in cells)
                and not width == len(cells) == 1
            )
            is_header = width > 1 and [cell or "" for cell in cells[:width]] == self._header
            if self._layout.keep_all_rows or not (is_empty or is_header):
                if not is_empty and len(cells) <= last_needed:
                    self._short_lines.append(number)
                yield number, cells[:width] + [""] * (width - len(cells))
            # Warn later about a repeated header. Warn about an empty row only if there are no ids,
            # because skipping it then changes the tags of the later rows.
            elif is_header or (not self._has_ids and (cells or width == 1)):
                self._skipped_lines.append(number)

    def _drop_qualtrics_headers(self, rows: Rows) -> Rows:
        """Remove Qualtrics' extra header rows: the questions and, in CSV, the import ids."""
        numbers = list(itertools.islice(rows, 2))
        first_cells = [str(cell) for number in numbers[1:] for cell in rows[number][:1]]
        if any(first_cell.startswith('{"ImportId":') for first_cell in first_cells):
            return dict(itertools.islice(rows.items(), 2, None))
        if ("ResponseId", "Response ID") in zip(self.names, rows[numbers[0]]):
            return dict(itertools.islice(rows.items(), 1, None))
        return rows

    def runs(self, row_groups: Iterable[Rows]) -> Iterator[RowBatch]:
        """Yield the rows that are documents as batches, and finally warn about irregular rows."""
        last_line = 0
        # If the header ends in unnamed columns, an unquoted separator in a text shifts the later
        # cells into them without making the row too long.
        n_unnamed = len(list(itertools.takewhile(operator.not_, reversed(self.names))))
        for group_number, rows in enumerate(row_groups):
            if not group_number and self._header and not self._layout.keep_all_rows:
                rows = self._drop_qualtrics_headers(rows)
            if not self._are_all_documents(rows):
                rows = dict(self._select_documents(rows))
            if rows:
                if n_unnamed and (overflowing := [n for n in rows if any(rows[n][-n_unnamed:])]):
                    logger.warning(
                        "%s, line %i: a column with no name contains data. If a text has spilled "
                        "into it, quote that text.", self._name, overflowing[0],
                    )  # fmt: skip
                    n_unnamed = 0  # warn only once
                yield RowBatch(list(rows), self.names, list(zip(*rows.values())))
                last_line = max(rows)
        if self._short_lines:
            logger.warning(
                "%s: %i rows end before a column that is read, the first at line %i. The cells "
                "that they lack count as empty.",
                self._name, len(self._short_lines), self._short_lines[0],
            )  # fmt: skip
        if (
            self._skipped_lines and self._skipped_lines[0] < last_line
        ):  # skipped rows at the end are harmless
            logger.warning(
                "%s: skipped %i rows that are empty or repeat the header, the first at line %i. "
                "With keep_all_rows=True, each is a document.",
                self._name, len(self._skipped_lines), self._skipped_lines[0],
            )  # fmt: skip
