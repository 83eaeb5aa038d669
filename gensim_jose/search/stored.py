"""Reading and writing an index's file, including files in older formats."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gensim_jose.plugin.interface import Documents, JoSE, NewRows, migration
from gensim_jose.plugin.texts import finding
from gensim_jose.search.entries import Entries, View
from gensim_jose.search.keywords import Keywords
from gensim_jose.search.vocabulary import STEM_MARK
from gensim_jose.storage import kinds, plain
from gensim_jose.storage.locations import Location, TransportParams, local_path

FORMAT_VERSION = 3
# Format 1 stored a copy of each document's vector. The model's document with the same tag is taken
# to be the same document if the two vectors are more similar than this.
_SAME_DOCUMENT_COSINE = 0.75


def write(entries: Entries, location: Location, params: TransportParams = None) -> None:
    attributes = "space", "collection_id", "serials", "hashes", "is_own", "columns"
    state = {name: getattr(entries, name) for name in attributes} | {
        "own": entries.own.to_state(),
        "previews": [entries.previews.get(serial, "") for serial in entries.own.serials.tolist()],
        "keywords": entries.keywords.to_state(),
        "view": entries.view and entries.view._asdict(),
    }
    plain.write_zip(location, kinds.INDEX, FORMAT_VERSION, state, params)
    if local_path(location) and kinds.kind_of(file := finding.file_of(location)) == kinds.PREVIEWS:
        Path(file).unlink()  # format 2 kept the previews in this separate file


def read(location: Location, model: JoSE, params: TransportParams = None) -> Entries:
    """Read an index's entries. Call ``Entries.follow`` next, to find their rows in the model.

    `model` is used only to convert a file in format 1.
    """
    with plain.reading_zip(location, kinds.INDEX, FORMAT_VERSION, params) as state:
        if state["version"] == 1:
            return _read_format_1(state, model)
        own = Documents.from_state(state["own"])
        own.removed = Documents.removed  # the class's default, which is empty
        entries = Entries(own.vector_size, state["space"], Keywords.from_state(state["keywords"]))
        entries.own = own
        placeholder_rows = np.zeros_like(state["serials"])
        entries.extend(state["serials"], state["hashes"], state["is_own"], placeholder_rows)
        entries.columns = state["columns"]
        if len(entries) != len(state["keywords"]["offsets"]) - 1:
            raise ValueError("its word counts do not match its number of documents")
        if state["version"] > 2:
            entries.collection_id = state["collection_id"]
            entries.view = state["view"] and View(**state["view"])
            entries.previews = dict(zip(own.serials.tolist(), state["previews"]))
            return entries
    # Format 2 kept the previews in a separate file.
    if len(own) and kinds.kind_of(file := finding.file_of(location), params) == kinds.PREVIEWS:
        entries.previews = migration.read_previews(file, own.snapshot(), params)
    return entries


def _keywords_from_format_1(old: dict[str, Any]) -> Keywords:
    """Convert format 1's counts, which were of stems or of word prefixes."""
    terms = old["terms"]
    csr_arrays = tuple(old[f"counts_{part}"] for part in ("data", "indices", "indptr"))
    counts = sparse.csr_matrix(csr_arrays, (len(old["tags"]), len(terms)))
    counts.check_format()
    if old["language"]:
        words = [term + STEM_MARK for term in terms]
    else:  # drop the prefixes, which ``Vocabulary`` derives from the words
        kept = [column for column, term in enumerate(terms) if not term.endswith("*")]
        words, counts = [terms[column] for column in kept], counts[:, kept]
    parts = {"counts": counts.data, "columns": counts.indices, "offsets": counts.indptr}
    return Keywords.from_state(old | parts | {"words": words})


def _read_format_1(old: dict[str, Any], model: JoSE) -> Entries:
    """Convert an index in format 1, which identified documents by their tags and vectors.

    For another model's index, the result has no entries and an empty ``space``.
    """
    space = model.space if migration.matches_landmarks(old["space"], model.wv) else ""
    entries = Entries(model.vector_size, space, _keywords_from_format_1(old))
    if not space:
        return entries
    tags, store = [plain.as_key(tag) for tag in old["tags"]], model.dv.snapshot()
    # A document's "mark" is the first coordinate of its vector in the model, or NaN if it has none.
    vectors, is_own = old["vectors"].reshape(len(tags), model.vector_size), np.isnan(old["marks"])
    rows = store.rows_of(tags)
    known = np.flatnonzero(rows >= 0)
    cosines = np.einsum("ij,ij->i", store.vectors[rows[known]], vectors[known])
    is_same = (store.vectors[rows[known], 0] == old["marks"][known]) | (
        cosines > _SAME_DOCUMENT_COSINE
    )
    rows[known[~is_same]] = -1
    own_tags = [tag for tag, is_own_tag in zip(tags, is_own) if is_own_tag]
    own_rows = entries.own.insert(own_tags, NewRows.from_vectors(vectors[is_own]), are_ids=True)
    entries.own.next_number = old["next_position"]
    texts = {plain.as_key(tag): text for tag, text in old["previews"]}
    own_serials = entries.own.serials[own_rows].tolist()
    entries.previews = {serial: texts.get(tag, "") for serial, tag in zip(own_serials, own_tags)}
    serials = np.append(store.serials, 0)[rows]
    serials[is_own] = entries.own.serials[own_rows]
    entries.extend(serials, np.zeros_like(serials), is_own, rows)
    entries.follow(model)
    kept = np.flatnonzero(serials > 0)
    entries.set_columns(
        0, {name: [values[n] for n in kept] for name, values in old["columns"].items()}
    )
    return entries
