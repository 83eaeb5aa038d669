"""The rows of a CSV file or a sheet: which are documents, and where each wanted cell is."""

from __future__ import annotations

import functools
import logging
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

from gensim_jose.corpus.tables import headers
from gensim_jose.corpus.tables.layout import (
    ABSENT,
    Column,
    Layout,
    Run,
    listed,
    place_of_whole_row,
    places_of,
)

logger = logging.getLogger(__name__)

# Every cell of some rows, by their lines.
Rows = dict[int, list[Any]]


def find_header(
    name: str, head: Sequence[str], columns: Sequence[Column], separators: str, layout: Layout
) -> headers.Row:
    """`head` holds the lines from the stated header line on, or else from the first."""
    header = headers.find(name, head, columns, separators, layout)
    if headers.has_title(head, header) and columns[0].places_in(header.names):
        logger.warning(
            "%s: took line %i for the header, and what is above it for a title; "
            "%s says which line it is", name, header.first_line, layout.spelling.header_line,
        )  # fmt: skip
    above = (layout.header_line or 1) - 1
    return header._replace(first_line=above + header.first_line, last_line=above + header.last_line)


class Grid:
    """Picks the wanted cells. `names` are the header's or, with none, the first row's cells."""

    def __init__(
        self, name: str, line: int, names: list[str], columns: Sequence[Column], layout: Layout
    ) -> None:
        self._name, self._layout, self.width = name, layout, len(names)
        self._header = names if layout.has_header else None
        where, spelling = f"{name}, line {line}", layout.spelling
        if layout.has_header:
            hint = f", or if the table has no header, pass {spelling.no_header} and its number."
            self.places = places_of(where, columns, names, hint)
        else:
            self.places = [self._numbered(where, column, names) for column in columns]
        self.whole_at = place_of_whole_row(columns)
        self._has_ids = columns[-1].role == "id" and self.places[-1] is not None
        self._skipped: list[int] = []
        self._short: list[int] = []
        self._has_lost_rows = False

    @functools.cached_property
    def _keys(self) -> list[str]:
        """A column with no name of its own gets its number."""
        keys: list[str] = []
        for number, name in enumerate(self._header or [""] * self.width, 1):
            keys.append(name if name and name not in keys else f"{name} {number}".strip())
        return keys

    def _numbered(self, where: str, column: Column, cells: list[str]) -> int | None:
        first = self._layout.spelling.first_column
        if not column.required:
            return None
        if column.name.isdecimal() and 0 <= int(column.name) - first < len(cells):
            return int(column.name) - first
        raise ValueError(
            f"{where}: there is no column {column.name!r}. With no header, give {column.flag} a "
            f"number from {first} to {first + len(cells) - 1}, for {listed(cells)}."
        )

    def runs(self, unread: Iterable[Rows], joins: Container[int] = ()) -> Iterator[Run]:
        """`joins` are the lines at which another file was appended."""
        for rows in unread:
            if not self._are_plainly_documents(rows):
                rows = self._documents_among(rows, joins)
            elif self._skipped:
                self._has_lost_rows = True
            if rows:
                yield Run(list(rows), self._picked(list(rows.values())))
        self._report(self._short, self._skipped if self._has_lost_rows else [])

    def _are_plainly_documents(self, rows: Rows) -> bool:
        if set(map(len, rows.values())) != {self.width}:
            return False
        place = self.places[0] or 0
        cells = [str(row[place]) for row in rows.values()]
        may_repeat_header = self._header is not None and self._header[place] in cells
        return all(map(str.strip, cells)) and not may_repeat_header

    def _documents_among(self, rows: Rows, joins: Container[int]) -> Rows:
        """Leave out empty rows and repeated headers, and fill short rows."""
        width, last = self.width, max(place or 0 for place in self.places)
        documents: Rows = {}
        for number, cells in rows.items():
            is_empty = not any(str(cell).strip() for cell in cells)
            is_header = cells[:width] == self._header
            if width == 1:  # one cell is a document, whatever it holds
                is_empty = is_empty and len(cells) != 1
                is_header = is_header and number in joins
            if (is_empty or is_header) and not self._layout.keeps_all_rows:
                # An empty row costs only its number, which matters where there are no ids.
                if is_header or (not self._has_ids and (cells or width == 1)):
                    self._skipped.append(number)
                    self._has_lost_rows |= is_header
                continue
            if not is_empty and len(cells) <= last:
                self._short.append(number)
            if self._skipped:  # empty rows at the very end are no loss
                self._has_lost_rows = True
            documents[number] = cells + [""] * (width - len(cells))
        return documents

    def _picked(self, rows: list[list[Any]]) -> list[list[Any]]:
        columns = [
            [ABSENT] * len(rows) if place is None else [row[place] for row in rows]
            for place in self.places
        ]
        if self.whole_at is not None:
            columns[self.whole_at] = [dict(zip(self._keys, row)) for row in rows]
        return columns

    def _report(self, short: list[int], skipped: list[int]) -> None:
        if short:
            logger.warning(
                "%s: %i rows end before a column that is read, the first at line %i. The cells "
                "that they lack count as empty.", self._name, len(short), short[0],
            )  # fmt: skip
        if skipped:
            logger.warning(
                "%s: skipped %i rows that are empty or repeat the header, the first at line %i. "
                "With %s, each is a document.",
                self._name, len(skipped), skipped[0], self._layout.spelling.keep_all_rows,
            )  # fmt: skip
