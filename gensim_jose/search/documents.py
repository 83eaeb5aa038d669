"""The interface through which a query reads the documents of an index."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Protocol

from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Indices
from gensim_jose.search.keywords import Keywords


class Searchable(Protocol):
    """Documents that can be searched. ``Entries`` and ``SavedCollection`` implement this."""

    keywords: Keywords
    cache: dict[Hashable, Any]  # for derived data; it is emptied when the documents change

    def __len__(self) -> int: ...

    def __getitem__(self, entries: Indices) -> Floats:
        """Return the vectors of some entries."""

    def cosines(self, queries: Floats) -> Floats:
        """Return the cosine similarity between each query vector (row) and each entry (column)."""

    def tag(self, entry: int) -> Any: ...

    def column_names(self) -> list[str]: ...

    def column(self, name: str) -> NDArray[Any]:
        """Return each entry's value in a kept column."""
