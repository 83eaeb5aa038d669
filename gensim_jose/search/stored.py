"""An index's file."""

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
# Format 1 copied each vector. The model's under the same tag is the same document if this near.
_SAME_DOCUMENT = 0.75


def write(entries: Entries, location: Location, params: TransportParams = None) -> None:
    same = "space", "collection_id", "serials", "hashes", "is_own", "columns"
    state = {name: getattr(entries, name) for name in same} | {
        "own": entries.own.to_state(),
        "previews": [entries.previews.get(serial, "") for serial in entries.own.serials.tolist()],
        "keywords": entries.keywords.to_state(),
        "view": entries.view and entries.view._asdict(),
    }
    plain.write_zip(location, kinds.INDEX, FORMAT_VERSION, state, params)
    if local_path(location) and kinds.kind_of(file := finding.file_of(location)) == kinds.PREVIEWS:
        Path(file).unlink()  # format 2 kept the previews there


def read(location: Location, model: JoSE, params: TransportParams = None) -> Entries:
    """The entries have no rows until they ``follow`` a model. Only format 1 needs one here."""
    with plain.reading_zip(location, kinds.INDEX, FORMAT_VERSION, params) as state:
        if state["version"] == 1:
            return _migrate(state, model)
        own = Documents.from_state(state["own"])
        own.removed = Documents.removed
        entries = Entries(own.vector_size, state["space"], Keywords.from_state(state["keywords"]))
        entries.own = own
        entries.extend(state["serials"], state["hashes"], state["is_own"], 0 * state["serials"])
        entries.columns = state["columns"]
        if len(entries) != len(state["keywords"]["offsets"]) - 1:
            raise ValueError("it has word counts for another number of documents")
        if state["version"] > 2:
            entries.collection_id = state["collection_id"]
            entries.view = state["view"] and View(**state["view"])
            entries.previews = dict(zip(own.serials.tolist(), state["previews"]))
            return entries
    if len(own) and kinds.kind_of(file := finding.file_of(location), params) == kinds.PREVIEWS:
        entries.previews = migration.read_previews(file, own.snapshot(), params)
    return entries


def _migrated_keywords(old: dict[str, Any]) -> Keywords:
    terms = old["terms"]
    layout = tuple(old[f"counts_{part}"] for part in ("data", "indices", "indptr"))
    counts = sparse.csr_matrix(layout, (len(old["tags"]), len(terms)))
    counts.check_format()
    if old["language"]:
        words = [term + STEM_MARK for term in terms]
    else:  # the starts of words are derived again
        kept = [column for column, term in enumerate(terms) if not term.endswith("*")]
        words, counts = [terms[column] for column in kept], counts[:, kept]
    parts = {"counts": counts.data, "columns": counts.indices, "offsets": counts.indptr}
    return Keywords.from_state(old | parts | {"words": words})


def _migrate(old: dict[str, Any], model: JoSE) -> Entries:
    space = model.space if migration.is_space_of(old["space"], model.wv) else ""
    entries = Entries(model.vector_size, space, _migrated_keywords(old))
    if not space:
        return entries
    tags, store = [plain.as_key(tag) for tag in old["tags"]], model.dv.snapshot()
    vectors, is_own = old["vectors"].reshape(len(tags), model.vector_size), np.isnan(old["marks"])
    rows = store.rows_of(tags)
    known = np.flatnonzero(rows >= 0)
    cosines = np.einsum("ij,ij->i", store.vectors[rows[known]], vectors[known])
    is_same = (store.vectors[rows[known], 0] == old["marks"][known]) | (cosines > _SAME_DOCUMENT)
    rows[known[~is_same]] = -1
    own_tags = [tag for tag, own in zip(tags, is_own) if own]
    own_rows = entries.own.insert(own_tags, NewRows.of_unknown_texts(vectors[is_own]), are_ids=True)
    entries.own.next_number = old["next_position"]
    texts = {plain.as_key(tag): text for tag, text in old["previews"]}
    own_serials = entries.own.serials[own_rows].tolist()
    entries.previews = {serial: texts.get(tag, "") for serial, tag in zip(own_serials, own_tags)}
    serials = np.append(store.serials, 0)[rows]
    serials[is_own] = entries.own.serials[own_rows]
    entries.extend(serials, np.zeros_like(serials), is_own, rows)
    entries.follow(model)
    kept = np.flatnonzero(serials > 0)
    entries.set_columns(0, {name: [each[n] for n in kept] for name, each in old["columns"].items()})
    return entries
