"""What a user has said of a table, and what every format's reader yields."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gensim_jose.core import arguments
from gensim_jose.storage.locations import Location, TransportParams

# The cell of a JSON object that lacks the key.
ABSENT = object()


@dataclass(frozen=True)
class Layout:
    """The options of ``TableCorpus``, and after them those that only the commands set."""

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
    first_column: int = 0  # its number in a table with no header: 0 in Python, 1 in the commands
    ids_are_text: bool = False
    reads_all_columns: bool = False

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
    fallback_name: str | None = None  # the name to take in a table that lacks `name`

    def indices_in(self, names: Sequence[str]) -> list[int]:
        """Letter case and spacing count only where they tell columns apart."""
        wanted = self.name.casefold().split()
        found = [place for place, name in enumerate(names) if name == self.name]
        found = found or [n for n, name in enumerate(names) if name.casefold().split() == wanted]
        if found or self.fallback_name is None:
            return found
        return Column(self.fallback_name, self.option).indices_in(names)

    def index_in(self, names: Sequence[str], where: str, hint: str = "") -> int | None:
        found = self.indices_in(names)
        if len(found) > 1:
            raise ValueError(f"{where}: {len(found)} columns are named {self.name!r}; rename one")
        if self.required and not found:
            raise ValueError(
                f"{where}: no column is named {self.name!r}, among {listed(names)}. "
                f"Choose one with {self.option}={hint}"
            )
        return found[0] if found else None


class RowBatch(NamedTuple):
    """Some consecutive rows, by column."""

    numbers: Sequence[int]  # each row's line or number
    names: list[str]
    columns: list[Any]  # lists of cells, or Arrow arrays
    schema: Any = None  # a Parquet file's


class Part(NamedTuple):
    """The rows of one file or frame."""

    name: str
    unit: str  # what the rows' numbers count: "line", "row" or "object"
    runs: Iterator[RowBatch]


def listed(names: Sequence[str]) -> str:
    """List up to 40 names, each cut at 500 characters."""
    shown = ", ".join(repr(name[:500]) for name in names[:40] if name) or "none"
    return f"{shown} and {len(names) - 40} more" if len(names) > 40 else shown
