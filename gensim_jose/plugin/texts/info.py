"""What a model's file records of the collection that it belongs to."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple


class Level(enum.IntEnum):
    """How much of a document's text is stored."""

    NOTHING = 0
    PREVIEW = 1
    WHOLE = 2


class CollectionInfo(NamedTuple):
    """A model stores these fields by name."""

    id: str  # the database has the same one, and a retraining keeps it
    name: str  # of the model's file at its last change, by which a renamed model finds its texts
    level: int  # the ``Level`` at which new documents are stored
    is_level_chosen: bool = False  # by the user, so a model that replaces this one keeps it
    language: str | None = None  # for search
    stop_words: Sequence[str] = ()  # the language's, since their library is slow to import
    has_copies: bool = False  # some other file may hold documents' ids, words or texts
    is_pretrained: bool = False  # its words started from pretrained vectors


def info_of(model: Any) -> CollectionInfo | None:
    fields = getattr(model.dv, "collection", None)
    return CollectionInfo(**fields) if fields else None


def is_retraining_of(model: Any, collection_id: str | None, space: object) -> bool:
    """Whether an index or topics were made from this collection, perhaps in an earlier space.

    A collection's id is the name of its first space, so files from before it had one match too.
    """
    info = info_of(model)
    return info is not None and info.id in (collection_id, space)
