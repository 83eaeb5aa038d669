"""Removing documents from a collection: ``Collection.remove`` and the command ``remove``.

1. Check that every id is known, before anything is changed.
2. Remove the documents from the model, which keeps a removal record for each.
3. Subtract their words from the vocabulary's counts, and drop the words that become too rare.
4. Save the model with a new database that lacks the documents.
5. Remove them from the index that the user named, and from any old index that was just converted.
6. Warn about anything that could not be erased.
"""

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
from gensim_jose.plugin.texts.word_counts import split_into_search_words
from gensim_jose.search import stored as index_file
from gensim_jose.storage.locations import Location
from gensim_jose.topics import stored as topics

logger = logging.getLogger(__name__)


def remove(change: Change, document_ids: list[Any], index: Location | None) -> dict[str, Any]:
    """Remove documents, commit the change, and return the result of ``Collection.remove``."""
    model, dv = change.model, change.model.dv
    tags = {document_id: ids.find_tag(dv, document_id) for document_id in document_ids}
    # An id that was already removed is accepted, so that an interrupted command can be repeated.
    was_removed = np.isin(hash_tags(list(tags)), dv.removed[:, Removal.TAG])
    unknown_ids = [
        document_id
        for document_id, has_record in zip(tags, was_removed)
        if tags[document_id] is None and not has_record
    ]
    index_only = _require_in_indexes(change, unknown_ids, index)
    converted_indexes = converting.convert_old_files(change)

    # Count the documents' words while they are still in the model. That needs their whole texts.
    store, database = dv.snapshot(), change.database
    rows = np.unique(store.rows_of([tag for tag in tags.values() if tag is not None]))
    has_text = change.text_levels()[rows] == Level.WHOLE
    counts = _count_words(model, store, database, rows[has_text]) if database else Counter()

    whole_texts = np.zeros(len(rows), np.int64)
    if database:
        whole_texts[has_text] = comparing.hash_texts(database.texts(store, rows[has_text]))
    # These are the columns of the removal records, from DATES on.
    kept_values = comparing.hash_kept_values(store, rows)
    record_details = np.column_stack([*kept_values, has_text, whole_texts])
    dv.remove(store.tags_at(rows), record_details)
    is_requested = np.isin(dv.removed[:, Removal.TAG], hash_tags(document_ids))
    is_in_vocabulary = dv.removed[:, Removal.WORDS_NOT_COUNTED] == 0
    n_in_vocabulary = int(np.count_nonzero(is_requested & is_in_vocabulary))
    # A document that only an index has gets a record too. The vocabulary never counted its words.
    dv.record_removed(list(index_only), np.array(list(index_only.values()), np.int64))
    dv.removed[len(dv.removed) - len(index_only) :, Removal.WORDS_NOT_COUNTED] = 1

    dropped_words = _subtract_words(model, database, counts) if database and counts else []
    remains = _describe_remains(change, n_in_vocabulary, dropped_words, bool(index))
    change.commit()
    for file in [*converted_indexes, *([index] if index else [])]:
        _remove_from_index(file, model, document_ids)
    for message in remains:
        logger.warning("%s", message)
    return {
        "removed": len(rows) + len(index_only),
        "documents": int(dv.is_document.sum()),
        "remains": remains,
    }


def _require_in_indexes(
    change: Change, unknown_ids: list[Any], index: Location | None
) -> dict[Any, int]:
    """Look up ids that the model lacks in `index`, or by default in the model's old indexes.

    Returns the hash of each document's tokens, by id. Raises an error if an id is not found.
    """
    model, files = change.model, list[Location]()
    if index:
        files = [index]
    elif unknown_ids and change.path and change.is_in_place:
        files = list(converting.find_old_indexes(model, change.path))
    hashes: dict[Any, int] = {}
    for file in files:
        entries = index_file.read(file, model)
        if not entries.space:
            raise ValueError(
                f"{file} is an old index of another model and cannot be changed, so nothing was "
                "removed. Delete that index, or rebuild it."
            )
        for document_id in unknown_ids:
            if (tag := ids.find_tag(entries.own, document_id)) is not None:
                hashes[document_id] = int(entries.own.hashes[entries.own.row_of(tag)])
    for document_id in unknown_ids:
        if document_id not in hashes:
            raise ids.unknown_id_error(model.dv, document_id)
    return hashes


def _remove_from_index(file: Location, model: JoSE, document_ids: Sequence[Any]) -> None:
    """Rewrite an index without these documents, or any others that the model has removed."""
    entries, id_texts = index_file.read(file, model), set(map(str, document_ids))
    # The index may number its own documents from 0, so an equal int does not prove that a document
    # is the one to remove. Only string ids are matched here, and ``drop_removed`` checks the text.
    is_requested = np.zeros(len(entries), bool)
    is_requested[entries.is_own] = [
        isinstance(tag, str) and tag in id_texts for tag in entries.own.index_to_key
    ]
    entries.keep(~is_requested)
    entries.drop_removed(model)
    index_file.write(entries, file)


def _count_words(
    model: JoSE, store: DocumentRows, database: Database, rows: Indices
) -> Counter[Any]:
    """Return how much these documents have contributed to the count of each of their tokens."""
    counts: Counter[Any] = Counter()
    for row, text in zip(rows, database.texts(store, rows)):
        tokens = model.tokenize(text)
        # An inferred document was never counted. Its tokens are listed with a count of 0, so that
        # they are still dropped if no other document contains them.
        counts.update(dict.fromkeys(tokens, 0) if store.is_inferred[row] else tokens)
    return counts


def _subtract_words(model: JoSE, database: Database, counts: Counter[Any]) -> list[Any]:
    """Subtract `counts` from the vocabulary, and return the words that are dropped as a result."""
    store = model.dv.snapshot()
    has_all_texts = (database.levels(store)[store.is_document] == Level.WHOLE).all()

    def find_unused(tokens: list[Any]) -> set[Any]:
        """Return the tokens that no remaining document can contain, if all texts are stored."""
        words_by_token = {
            token: set(split_into_search_words(token)) for token in tokens if has_all_texts
        }
        in_use = database.words_in_use(set().union(*words_by_token.values()), store)
        return {token for token, words in words_by_token.items() if not words <= in_use}

    return word_removal.subtract_words(model, counts, find_unused)


def _describe_remains(
    change: Change, n_in_vocabulary: int, dropped_words: list[Any], has_index: bool
) -> list[str]:
    """Return a warning for each place where data from the removed documents may remain.

    `n_in_vocabulary` is the number of those documents whose words could not be subtracted, and
    `has_index` is whether the user named an index.
    """
    database, info, remains = change.database, change.info, []
    if info.level and not database:
        original = change.path and change.path.with_name(info.name or "-")
        if original and original != change.path and original.exists():
            remains.append(
                f"this model is a copy of {info.name}, whose files still contain the documents."
            )
        else:
            remains.append(
                f"the model's database, {finding.file_of(info.name)}, is not beside it, so the "
                "texts may be elsewhere. Delete that file, or put it back and remove the "
                "documents again."
            )
    if n_in_vocabulary:
        remains.append(
            f"the words of {n_in_vocabulary:,} removed documents stay in the vocabulary, because "
            "their whole texts were not stored. Train the model again to drop those words. They "
            "also stay in any standalone index, unless you name it with index=."
        )
    if info.has_copies and not has_index:
        remains.append(
            "another file may contain copies of the documents: a standalone index, a file from "
            "version 0.3, or a database that was left behind when the model was moved. To clean "
            "an index, remove the documents again, and name the index with index=."
        )
    if database and topics.lists_any_word(database, dropped_words):
        remains.append(
            "a file of topics lists a word that has been dropped from the vocabulary. To drop it "
            "from that file too, load the topics and save them again."
        )
    return remains
