"""The start of each document's text. It is kept beside a model or an index, and never in one."""

from __future__ import annotations

import numpy as np

from gensim_jose.core.compat import strict_zip
from gensim_jose.model.document_rows import DocumentRows
from gensim_jose.storage import kinds, plain
from gensim_jose.storage.locations import Location, TransportParams, extended, local_path

FORMAT_VERSION = 1


def file_of(location: Location) -> str:
    path = local_path(location)
    return extended(path.resolve() if path and path.is_symlink() else location, ".texts")


def _read(file: str, store: DocumentRows, params: TransportParams) -> tuple[dict[int, str], int]:
    """Return the previews of the store's documents, and how many the file has in all."""
    with plain.reading_zip(file, kinds.PREVIEWS, FORMAT_VERSION, params) as content:
        rows = store.rows_of_serials(content["serials"], content["hashes"])
        entries = strict_zip(content["serials"].tolist(), content["texts"], rows.tolist())
        return {serial: text for serial, text, row in entries if row >= 0}, len(rows)


def load(location: Location, store: DocumentRows) -> None:
    """Give the store its previews, if the file at `location` has some beside it."""
    file = file_of(location)
    if store.previews is None and kinds.kind_of(file) == kinds.PREVIEWS:
        store.previews, _ = _read(file, store, None)


def save(location: Location, store: DocumentRows, params: TransportParams = None) -> None:
    """Write the store's previews. If it has read none, only drop those of other documents."""
    file, previews = file_of(location), store.previews
    path = local_path(file)
    is_there = bool(path or previews is not None) and kinds.kind_of(file, params) == kinds.PREVIEWS
    stored, count = _read(file, store, params) if is_there else ({}, 0)
    previews = stored if previews is None else previews
    rows = np.flatnonzero(np.isin(store.serials, list(previews)))
    texts = [previews[serial] for serial in store.serials[rows].tolist()]
    if len(texts) == count and stored == dict(zip(store.serials[rows].tolist(), texts)):
        return
    if len(rows) or not path:
        content = {"serials": store.serials[rows], "hashes": store.hashes[rows], "texts": texts}
        if path and path.exists() and not is_there:
            raise FileExistsError(f"{file} is in the way of the previews; move it, and save again")
        plain.write_zip(file, kinds.PREVIEWS, FORMAT_VERSION, content, params)
    else:
        path.unlink(missing_ok=True)
