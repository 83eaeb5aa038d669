"""Looking up documents by id. The id 7 in a data frame and "7" in a CSV file are the same id."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from gensim_jose.core.arguments import is_int
from gensim_jose.core.display import suggestion
from gensim_jose.plugin.interface import DocumentRows

# Text that survives conversion to an int and back, as "7" does and "007" does not.
_INTEGER = re.compile("0|-?[1-9][0-9]{0,99}")


def has_ids(store: DocumentRows) -> bool:
    """Return whether the documents have ids, rather than only being numbered."""
    return store.ints_are_keys or not store.is_label[list(store.key_to_index.values())].all()


def _as_other_type(document_id: Any) -> Any:
    """Convert "7" to 7, and 7 to "7". Text that is not an integer is returned unchanged."""
    if isinstance(document_id, str):
        return int(document_id) if _INTEGER.fullmatch(document_id) else document_id
    return str(document_id)


def find_tag(store: DocumentRows, document_id: Any) -> Any:
    """Return the tag under which the store has this id, or None."""
    if isinstance(document_id, (bool, np.bool_)):
        raise TypeError("an id must be a string or an int, not True or False")
    tags = document_id, _as_other_type(document_id)
    return next((tag for tag in tags if store.row_of(tag) >= 0), None)


def unknown_id_error(store: DocumentRows, document_id: Any) -> ValueError:
    """Return an error that suggests similar ids, or else shows the first few."""
    examples = ", ".join(map(repr, store.tags_at(np.flatnonzero(store.is_in_use)[:3])))
    hint = suggestion(str(document_id), store.key_to_index) or f"; the first ids are {examples}"
    return ValueError(f"no document has the id {document_id!r}{hint}")


def require_tag(store: DocumentRows, document_id: Any) -> Any:
    """Return the tag under which the store has this id, or raise an error."""
    if (tag := find_tag(store, document_id)) is None:
        raise unknown_id_error(store, document_id)
    return tag


def to_stored_type(store: DocumentRows, ids: list[Any]) -> list[Any]:
    """Convert ids between str and int to match the store.

    A known id takes its stored type. A new id takes the type of the store's first id, if it can.
    """
    first_tags = store.tags_at(np.flatnonzero(store.is_document)[:1])
    if not first_tags or not store.key_to_index:
        return ids
    known, has_int_ids = store.key_to_index, is_int(first_tags[0])

    def convert(document_id: Any) -> Any:
        other = _as_other_type(document_id)
        return other if other in known or is_int(document_id) != has_int_ids else document_id

    return [document_id if document_id in known else convert(document_id) for document_id in ids]
