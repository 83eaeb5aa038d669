"""Saving topics to a file, and recording them in their collection's database.

The record lets ``add`` place each new document at once, and store that placement in the database.
The document then keeps its topic through a retraining, although the topics' file has not changed.
The file and the record are linked by a *revision*, which is a digest of the topics.
"""

from __future__ import annotations

import contextlib
import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from gensim_jose.corpus.hashing import hash_words
from gensim_jose.plugin.interface import JoSE
from gensim_jose.plugin.texts import reading, writing
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import get_collection_info
from gensim_jose.storage import kinds, plain
from gensim_jose.storage.locations import Location, TransportParams, local_path
from gensim_jose.topics import tracking
from gensim_jose.topics.members import DocumentSnapshot
from gensim_jose.topics.state import FORMAT_VERSION, State, as_plain, from_plain, without_documents
from gensim_jose.topics.tracking import Placements
from gensim_jose.topics.tree import leaves_of
from gensim_jose.topics.words import tokens_of


def read(location: Location, params: TransportParams = None) -> tuple[dict[str, Any], State]:
    """Return the parameters of a ``TopicModel``, and its state."""
    with plain.reading_json(location, kinds.TOPICS, FORMAT_VERSION, params) as content:
        return dict(content["params"]), from_plain(content)


def _revision_of(state: State) -> str:
    """Return a digest of the topics, so that saving the same topics again adds no new record."""
    digest = hashlib.blake2b(str(state.space).encode(), digest_size=12)
    for array in (state.serials, state.leaves, *(leaf.centre for leaf in leaves_of(state.roots))):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _database_record(state: State) -> dict[str, Any]:
    """Return the state as plain data for the database, without the topics' names or words.

    Hashes of the words are kept, so that ``remove`` can tell if the topics' file lists a word that
    it drops from the vocabulary.
    """
    words = [word for topic in state.topics.values() for word, _ in topic.words]
    topics = {number: replace(topic, words=[], name=None) for number, topic in state.topics.items()}
    return as_plain(replace(state, topics=topics)) | {"word_hashes": hash_words(tokens_of(words))}


def _revision_in_file(location: Location) -> str | None:
    """Return the revision of the topics at `location`, if it is a readable local file of topics."""
    if local_path(location) and kinds.kind_of(location) == kinds.TOPICS:
        with contextlib.suppress(ValueError):
            return read(location)[1].revision
    return None


def write(
    location: Location,
    parameters: dict[str, Any],
    state: State,
    model: JoSE | None,
    params: TransportParams = None,
) -> str | None:
    """Write the file, and record the topics if `model` is a collection's. Returns the revision.

    The steps are to add the new record to the database, write the file, and drop the old record.
    After an interruption, whichever file is on disk still has its record.
    """
    if local_path(location):
        kinds.refuse_other_kind(location, kinds.TOPICS)
    state, old_revision, is_recorded = without_documents(state), None, False
    if model is not None and (info := get_collection_info(model)):
        revision, old_revision = _revision_of(state), _revision_in_file(location)
        state.collection_id, state.revision = info.id, revision
        with reading.tolerating_damage():
            is_recorded = writing.update(
                model, lambda database: database.put_topics(revision, _database_record(state))
            )
    content = {"params": parameters, **as_plain(state)}
    plain.write_json(location, kinds.TOPICS, FORMAT_VERSION, content, params)
    if model is not None and is_recorded and old_revision and old_revision != state.revision:
        writing.update(model, lambda database: database.drop_topics(str(old_revision)))
    return state.revision


def recorded_placements(state: State, model: JoSE) -> list[Placements]:
    """Return the placements that the collection's database has stored for these topics."""
    if state.revision:
        with reading.tolerating_damage(), reading.opened(model) as database:
            return database.placements(state.revision) if database else []
    return []


def place_unplaced_documents(model: JoSE, database: Database) -> list[tuple[State, Placements]]:
    """Place the model's new documents in each set of topics that the database records.

    Returns each set's updated state, with its new placements. Nothing is written.
    """
    results = []
    for state in map(from_plain, database.topics()):
        if state.revision and state.belongs_to(model):
            recorded = database.placements(state.revision)
            rows = tracking.sync_with_model(state, model, DocumentSnapshot.of(model), recorded)
            results.append((state, tracking.placements_of(state, rows)))
    return results


def put_placements(database: Database, placed: list[tuple[State, Placements]]) -> None:
    """Store the placements that ``place_unplaced_documents`` has returned."""
    for state, placements in placed:
        if len(placements["serials"]):
            database.put_placements(str(state.revision), placements)


def lists_any_word(database: Database, words: list[Any]) -> bool:
    """Return whether any of `words` is among the words of the topics that the database records."""
    hashes = hash_words(words)
    return bool(words) and any(
        np.isin(hashes, record["word_hashes"]).any() for record in database.topics()
    )
