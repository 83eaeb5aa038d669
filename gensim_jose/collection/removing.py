"""Removing documents from both of a collection's files, and saying what remains elsewhere."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from gensim_jose.collection import comparing, converting, ids
from gensim_jose.collection.change import Change
from gensim_jose.core.batch import Indices
from gensim_jose.plugin.interface import DocumentRows, JoSE, Removal, hash_tags, word_removal
from gensim_jose.plugin.texts import finding
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import Level
from gensim_jose.plugin.texts.word_counts import words_of
from gensim_jose.search import stored as index_file
from gensim_jose.storage.locations import Location
from gensim_jose.topics import stored as topics

logger = logging.getLogger(__name__)


def _only_in_index(file: Location, model: JoSE, names: list[Any]) -> dict[Any, int]:
    """Return the hashes of those of these documents that an index holds itself."""
    entries = index_file.read(file, model)
    if not entries.space:
        raise ValueError(
            f"{file} is an old index of another model, which cannot be changed, and nothing was "
            "removed. Delete it, or make it anew."
        )
    own = entries.own
    tags = {name: ids.find(own, name) for name in names}
    return {name: int(own.hashes[own.row_of(tag)]) for name, tag in tags.items() if tag is not None}


def _clean_index(file: Location, model: JoSE, names: Sequence[Any]) -> None:
    entries, named = index_file.read(file, model), set(map(str, names))
    # An index may number its own documents from 0 too, so only an id is surely the model's.
    is_named = np.zeros(len(entries), bool)
    is_named[entries.is_own] = [
        isinstance(tag, str) and tag in named for tag in entries.own.index_to_key
    ]
    entries.keep(~is_named)
    entries.drop_removed(model)
    index_file.write(entries, file)


def _count_words(
    model: JoSE, store: DocumentRows, database: Database, rows: Indices
) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    for row, text in zip(rows, database.texts(store, rows)):
        tokens = model.tokenize(text)
        # The vocabulary has not counted a document that was only inferred.
        counts.update(dict.fromkeys(tokens, 0) if store.is_inferred[row] else tokens)
    return counts


def _forget_words(model: JoSE, database: Database, counts: Counter[Any]) -> list[Any]:
    store = model.dv.snapshot()
    has_all_texts = (database.levels(store)[store.is_text] == Level.WHOLE).all()

    def unused_among(tokens: list[Any]) -> set[Any]:
        parts = {token: set(words_of(token)) for token in tokens if has_all_texts}
        in_use = database.words_in_use(set().union(*parts.values()), store)
        return {token for token, its in parts.items() if not its <= in_use}

    return word_removal.subtract_words(model, counts, unused_among)


def _what_remains(
    change: Change, without_text: int, dropped_words: list[Any], has_index: bool
) -> list[str]:
    database, remains = change.database, []
    info, beside = change.info, change.path and change.path.with_name(change.info.name or "-")
    if info.level and not database and beside and beside != change.path and beside.exists():
        remains.append(
            f"this model is a copy of {info.name}, whose files still have the documents."
        )
    elif info.level and not database:
        remains.append(
            f"the model had its texts in {finding.file_of(info.name)}, which is not beside it, so "
            "they may be elsewhere. Delete that file, or put it back and remove again."
        )
    if without_text:
        remains.append(
            f"the words of {without_text:,} removed documents stay in the vocabulary, since their "
            "whole texts were not at hand. Train again to drop them. They also stay in any index "
            "that holds its documents' words itself, unless you name it with index=."
        )
    if info.has_copies and not has_index:
        remains.append(
            "another file may hold copies: a standalone index, a file from version 0.3, or texts "
            "that stayed behind when the model was moved. To clean an index, remove the documents "
            "again, and name it with index=."
        )
    if database and topics.lists_any(database, dropped_words):
        remains.append(
            "a file of topics lists a word that has now left the vocabulary. Load the topics and "
            "save them again to drop it."
        )
    return remains


def remove(change: Change, names: list[Any], index: Location | None) -> dict[str, Any]:
    model, dv = change.model, change.model.dv
    found = {name: ids.find(dv, name) for name in names}
    # One that was removed before is no mistake: that command may have been interrupted.
    was_removed = np.isin(hash_tags(list(found)), dv.removed[:, Removal.TAG])
    unknown = [name for name, was in zip(found, was_removed) if found[name] is None and not was]
    linked = (
        converting.old_indexes(model, change.path) if change.path and change.is_in_place else {}
    )
    only_indexed: dict[Any, int] = {}
    for file in [index] if index else linked if unknown else []:
        only_indexed |= _only_in_index(file, model, unknown)
    for name in unknown:
        if name not in only_indexed:
            raise ids.unknown(dv, name)
    converted = converting.convert(change)

    store, database = dv.snapshot(), change.database
    rows = np.unique(store.rows_of([tag for tag in found.values() if tag is not None]))
    whole = rows[change.levels()[rows] == Level.WHOLE]
    counts = _count_words(model, store, database, whole) if database else Counter()
    details = np.column_stack([*comparing.hash_kept_values(store, rows), np.isin(rows, whole)])
    dv.remove(store.tags_at(rows), details)
    is_named = np.isin(dv.removed[:, Removal.TAG], hash_tags(names))
    without_text = int(np.count_nonzero(is_named & (dv.removed[:, Removal.IS_UNLEARNED] == 0)))
    dv.note_removed(list(only_indexed), np.array(list(only_indexed.values()), np.int64))
    dv.removed[len(dv.removed) - len(only_indexed) :, Removal.IS_UNLEARNED] = 1
    dropped_words = _forget_words(model, database, counts) if database and counts else []
    remains = _what_remains(change, without_text, dropped_words, bool(index))
    change.commit()
    for file in [*converted, *([index] if index else [])]:
        _clean_index(file, model, names)
    for remainder in remains:
        logger.warning("%s", remainder)
    return {
        "removed": len(rows) + len(only_indexed),
        "documents": int(dv.is_document.sum()),
        "remains": remains,
    }
