"""What a model's file records about the collection that it belongs to."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple


class Level(enum.IntEnum):
    """How much of a document's text is stored. A preview is the start of the text."""

    NOTHING = 0
    PREVIEW = 1
    WHOLE = 2


class CollectionInfo(NamedTuple):
    """A collection's identity and settings.

    A model's file stores these fields by name, in ``dv.collection``, so they cannot be renamed.
    """

    # The database has the same id. Retraining does not change it.
    id: str
    # The name of the model's file at its last change. A renamed model finds its database by this.
    name: str
    # The ``Level`` at which the texts of new documents are stored.
    level: int
    # Whether the user chose the level. If so, a collection that replaces this one inherits it.
    is_level_chosen: bool = False
    # The language for stemming and stop words in search.
    language: str | None = None
    # That language's stop words, stored because the library that lists them is slow to import.
    stop_words: Sequence[str] = ()
    # Whether another file may contain documents' ids, words or texts. ``remove`` then warns.
    has_copies: bool = False
    # Whether the word vectors started from pretrained ones. Retraining then starts from the
    # current word vectors instead of random ones.
    is_pretrained: bool = False


def get_collection_info(model: Any) -> CollectionInfo | None:
    """Return the model's ``CollectionInfo``, or None if it does not belong to a collection."""
    fields = getattr(model.dv, "collection", None)
    return CollectionInfo(**fields) if fields else None


def is_same_collection(model: Any, collection_id: str | None, space: object) -> bool:
    """Return whether an index or topics were made from this model's collection.

    The model may have been retrained since. `collection_id` and `space` are the values that the
    index or the topics recorded. Files up to version 0.3 record only a space. They can still
    match, because a collection's id is the name of its first space.
    """
    info = get_collection_info(model)
    return info is not None and info.id in (collection_id, space)
