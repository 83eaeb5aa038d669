"""Documents' ids. The id 7 of a data frame and the id "7" of its CSV file are the same."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from gensim_jose.core.arguments import is_int
from gensim_jose.core.display import suggestion
from gensim_jose.plugin.interface import DocumentRows

_INTEGER = re.compile("0|-?[1-9][0-9]{0,99}")


def has_ids(store: DocumentRows) -> bool:
    """Whether the documents have tags of their own, and not just numbers."""
    return store.ints_are_keys or not store.is_label[list(store.key_to_index.values())].all()


def _other_spelling(name: Any) -> Any:
    if isinstance(name, str):
        return int(name) if _INTEGER.fullmatch(name) else name
    return str(name)


def find(store: DocumentRows, name: Any) -> Any:
    """Return the tag that an id stands for, or None."""
    if isinstance(name, (bool, np.bool_)):
        raise TypeError("give ids, not True and False")
    return next((tag for tag in (name, _other_spelling(name)) if store.row_of(tag) >= 0), None)


def unknown(store: DocumentRows, name: Any) -> ValueError:
    hint = suggestion(str(name), store.key_to_index)
    examples = ", ".join(map(repr, store.tags_at(np.flatnonzero(store.is_document)[:3])))
    return ValueError(f"no document has the id {name!r}{hint or f'; the first ids are {examples}'}")


def tag_of(store: DocumentRows, name: Any) -> Any:
    if (tag := find(store, name)) is None:
        raise unknown(store, name)
    return tag


def as_stored(store: DocumentRows, names: list[Any]) -> list[Any]:
    """Spell ids as the store does. New ones take the type of its first id, where they can."""
    first = store.tags_at(np.flatnonzero(store.is_text)[:1])
    if not first or not store.key_to_index:
        return names
    known, wants_ints = store.key_to_index, is_int(first[0])

    def spelt(name: Any) -> Any:
        other = _other_spelling(name)
        return other if other in known or is_int(name) != wants_ints else name

    return [name if name in known else spelt(name) for name in names]
