"""What a search needs of the documents."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Protocol

from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Indices
from gensim_jose.search.keywords import Keywords


class Documents(Protocol):
    """They are known by their positions, and indexing gives their vectors."""

    keywords: Keywords
    cache: dict[Hashable, Any]

    def __len__(self) -> int: ...

    def __getitem__(self, entries: Indices) -> Floats: ...

    def cosines(self, queries: Floats) -> Floats: ...

    def tag(self, entry: int) -> Any: ...

    def column_names(self) -> list[str]: ...

    def column(self, name: str) -> NDArray[Any]: ...
