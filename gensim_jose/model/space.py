"""A class that the pickled topics of version 0.2 name. It must not move."""

from __future__ import annotations

from typing import Any, NamedTuple


class Space(NamedTuple):
    """Some words with their vectors, by which such topics know their model."""

    words: list[Any]
    vectors: Any
