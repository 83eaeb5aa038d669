"""What a user has said of a table, and what every format's reader returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gensim_jose.core.compat import strict_zip
from gensim_jose.storage.locations import Location, TransportParams

# The cell of an optional column that the table does not have.
ABSENT = object()


class Spelling(NamedTuple):
    """How messages name the options, which the command line has under other names."""

    text: str = "text="
    id: str = "id="
    keep: str = "keep="
    format: str = "format="
    sheet: str = "sheet="
    separator: str = "separator="
    quote: str = "quote="
    header_line: str = "header_line="
    no_header: str = "header=False"
    no_quoting: str = "quote=None"
    keep_all_rows: str = "keep_all_rows=True"
    first_column: int = 0


@dataclass(frozen=True)
class Layout:
    format: str | None = None
    sheet: str | int | None = None
    has_header: bool = True
    header_line: int | None = None
    separator: str | None = None
    quote: str | None = '"'
    keeps_all_rows: bool = False
    encoding: str | None = None
    transport_params: TransportParams = field(default=None, repr=False)
    temp_dir: Location | None = None
    spelling: Spelling = field(default_factory=Spelling)
    ids_are_text: bool = False


class Column(NamedTuple):
    name: str  # in a table with no header, its number
    flag: str
    role: Literal["text", "value", "row", "id"]  # the cell of a "row" is a dict of all the others
    required: bool = True
    otherwise: str | None = None  # the name to take in a table that lacks `name`

    def places_in(self, names: Sequence[str]) -> list[int]:
        """Letter case and spacing count only where they tell columns apart."""
        exact = [place for place, name in enumerate(names) if name == self.name]
        wanted = self.name.casefold().split()
        found = exact or [n for n, name in enumerate(names) if name.casefold().split() == wanted]
        if found or self.otherwise is None:
            return found
        return self._replace(name=self.otherwise, otherwise=None).places_in(names)


class Run(NamedTuple):
    """Some rows, at least one. They are checked a column at a time, which is the faster way."""

    numbers: Sequence[int]  # each row's line or number
    columns: Sequence[Sequence[Any]]  # the cells of each wanted column


class Part(NamedTuple):
    """The rows of one file or frame."""

    name: str
    unit: str  # what the rows' numbers count
    runs: Iterator[Run]


WHOLE_ROW = Column("", "", "row", required=False)


def place_of_whole_row(columns: Sequence[Column]) -> int | None:
    return columns.index(WHOLE_ROW) if WHOLE_ROW in columns else None


def spelled(option: str, value: object) -> str:
    return f"{option}{value!r}" if option.endswith("=") else f"{option} {value}"


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:30]) for name in names[:12] if name) or "none"
    return f"{shown} and {len(names) - 12} more" if len(names) > 12 else shown


def no_such_column(where: str, column: Column, names: Sequence[str], hint: str = "") -> ValueError:
    return ValueError(
        f"{where}: no column is named {column.name!r}, among {listed(names)}. "
        f"Choose one with {column.flag}{hint}"
    )


def place_of(where: str, column: Column, names: Sequence[str]) -> int | None:
    found = [] if column.role == "row" else column.places_in(names)
    if len(found) > 1:
        raise ValueError(f"{where}: {len(found)} columns are named {column.name!r}; rename one")
    return found[0] if found else None


def places_of(
    where: str, columns: Sequence[Column], names: Sequence[str], hint: str = ""
) -> list[int | None]:
    places = [place_of(where, column, names) for column in columns]
    for column, place in strict_zip(columns, places):
        if place is None and column.required:
            raise no_such_column(where, column, names, hint)
    return places
