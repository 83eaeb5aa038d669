"""The types that all table readers share: the user's options, and the batches of rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gensim_jose.core import arguments
from gensim_jose.storage.locations import Location, TransportParams

# The value of a cell whose key is absent from its JSON object.
ABSENT = object()


@dataclass(frozen=True)
class Layout:
    """How to read a table. The fields up to `transport_params` are ``TableCorpus``'s options."""

    format: str | None = None
    sheet: str | int | None = None
    header: bool = True
    header_line: int | None = None
    separator: str | None = None
    quote: str | None = '"'
    keep_all_rows: bool = False
    encoding: str | None = None
    transport_params: TransportParams = field(default=None, repr=False)
    temp_dir: Location | None = None
    # The number of the first column if there is no header: 0 in Python, 1 in the commands.
    first_column: int = 0
    ids_are_text: bool = False  # whether int ids are converted to strings
    reads_all_columns: bool = False  # for a table that will be written out again

    def __post_init__(self) -> None:
        arguments.checked(encoding=self.encoding, transport_params=self.transport_params)
        for name, value in (("separator", self.separator), ("quote", self.quote)):
            if value is not None and not (isinstance(value, str) and len(value.strip("\r\n")) == 1):
                raise ValueError(f"{name}= must be one character, not {value!r}")
        if self.separator and self.separator == self.quote:
            raise ValueError(f"the separator and the quote are both {self.quote!r}; change one")
        if self.header_line is not None:
            arguments.integer("header_line", self.header_line, 1)
            if not self.header:
                raise ValueError("give header=False or header_line=, not both")


class Column(NamedTuple):
    """A column to read."""

    name: str  # in a table with no header, its number
    option: str  # the argument that names it: "text", "id", or another for a value to keep
    required: bool = True
    fallback_name: str | None = None  # the name to try if the table has no column `name`

    def indices_in(self, names: Sequence[str]) -> list[int]:
        """Return the indices of the `names` that match this column.

        Exact matches are preferred, then matches that ignore case and spacing, then the fallback
        name.
        """
        wanted = self.name.casefold().split()
        indices = [place for place, name in enumerate(names) if name == self.name]
        indices = indices or [
            n for n, name in enumerate(names) if name.casefold().split() == wanted
        ]
        if indices or self.fallback_name is None:
            return indices
        return Column(self.fallback_name, self.option).indices_in(names)

    def index_in(self, names: Sequence[str], where: str, hint: str = "") -> int | None:
        """Return the column's index in `names`, or None if it is optional and absent.

        Raise ValueError if it is ambiguous, or required and absent. The message starts with
        `where`, and for an absent column ends with `hint`.
        """
        indices = self.indices_in(names)
        if len(indices) > 1:
            raise ValueError(f"{where}: {len(indices)} columns are named {self.name!r}; rename one")
        if self.required and not indices:
            raise ValueError(
                f"{where}: no column is named {self.name!r}, among {listed(names)}. "
                f"Choose one with {self.option}={hint}"
            )
        return indices[0] if indices else None


class RowBatch(NamedTuple):
    """Consecutive rows of a table, stored by column. Variables of this type are often `run`."""

    numbers: Sequence[int]  # each row's line number or row number
    names: list[str]
    columns: list[Any]  # sequences of cells, or pandas or Arrow arrays
    schema: Any = None  # the Arrow schema, if the rows come from Parquet


class Part(NamedTuple):
    """The rows that come from one file or data frame."""

    name: str
    unit: str  # what the row numbers count, for messages: "line", "row", "object" or "item"
    runs: Iterator[RowBatch]


def listed(names: Sequence[str]) -> str:
    """Format names for a message: at most 40 of them, each cut to 500 characters."""
    shown = ", ".join(repr(name[:500]) for name in names[:40] if name) or "none"
    return f"{shown} and {len(names) - 40} more" if len(names) > 40 else shown
