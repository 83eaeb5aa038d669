"""What a pass over a corpus finds out, beside its words and tags."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gensim_jose.core.batch import Hashes

Words = Sequence[Any]

# Equal strings in a column share one object, for up to this many distinct strings.
_SHARED_STRINGS = 1 << 16


@dataclass
class Notes:
    # False on the passes that only train, which neither store nor warn.
    are_wanted: bool = True
    # What split the text, unless it came as tokens.
    tokenizer: str | None = None
    # The tags are a table's ids, which keep the rows' order even if they are ints.
    has_ids: bool = False
    # The documents came without tags, so theirs are their positions in this corpus.
    is_untagged: bool = False
    # The hash of each document's tokens, in arrays of consecutive documents.
    hashes: list[Hashes] = field(default_factory=list)
    # The options that a table was read with, under the names of the command line's flags.
    table_options: dict[str, Any] | None = None
    # One value for each document.
    columns: dict[str, list[Any]] = field(default_factory=dict)

    def new_column(self, name: str) -> Callable[[Sequence[Any]], None]:
        """Return a function that extends it."""
        column = self.columns[name] = []
        shared: dict[str, str] = {}

        def extend(values: Sequence[Any]) -> None:
            share = shared.setdefault if len(shared) < _SHARED_STRINGS else shared.get
            column.extend([share(each, each) if type(each) is str else each for each in values])

        return extend
