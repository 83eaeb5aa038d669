"""The metadata that a reader collects about a corpus, in addition to its words and tags."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gensim_jose.core.batch import Hashes

Words = Sequence[Any]

# To save memory, equal strings in a column share one object, up to this many distinct strings.
_MAX_INTERNED_STRINGS = 1 << 16


@dataclass
class CorpusMetadata:
    """Metadata about a corpus, which a reader fills in during one pass.

    An ``EncodedCorpus`` file stores several of these fields by name.
    """

    # False on passes that only train. Those store no kept columns and log no warnings about the
    # documents.
    collects_details: bool = True
    # The name of the tokenizer that split the text, or None if the documents were token lists.
    tokenizer: str | None = None
    # Whether the tags are a table's ids. Ids stay in the order of the rows, even if they are ints.
    has_ids: bool = False
    # Whether the documents had no tags, and were therefore tagged with their positions.
    is_untagged: bool = False
    # The hash of each document's tokens, as a list of arrays to be concatenated.
    hashes: list[Hashes] = field(default_factory=list)
    # The options that the table was read with, named after the command-line flags.
    table_options: dict[str, Any] | None = None
    # The kept columns by name. Each has one value for each document.
    columns: dict[str, list[Any]] = field(default_factory=dict)

    def new_column(self, name: str) -> Callable[[Sequence[Any]], None]:
        """Add an empty kept column, and return a function that appends values to it."""
        column = self.columns[name] = []
        interned: dict[Any, Any] = {}

        def extend(values: Sequence[Any]) -> None:
            intern = interned.setdefault if len(interned) < _MAX_INTERNED_STRINGS else interned.get
            # Only strings are interned, because a dict takes 1, 1.0 and True for the same key.
            is_text = set(map(type, values)) <= {str, type(None)}
            column.extend(map(intern, values, values) if is_text else values)

        return extend
