"""A file of topics, and their record in the collection's database.

The record lets ``add`` place each new document, so that it keeps that topic through a retraining.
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
from gensim_jose.plugin.texts.info import info_of
from gensim_jose.storage import kinds, plain
from gensim_jose.storage.locations import Location, TransportParams, local_path
from gensim_jose.topics import tracking
from gensim_jose.topics.members import Members
from gensim_jose.topics.state import FORMAT_VERSION, State, as_plain, from_plain, without_documents
from gensim_jose.topics.tracking import Placements
from gensim_jose.topics.tree import leaves_of
from gensim_jose.topics.words import tokens_of


def read(location: Location, params: TransportParams = None) -> tuple[dict[str, Any], State]:
    """Return the parameters of a ``TopicModel``, and its state."""
    with plain.reading_json(location, kinds.TOPICS, FORMAT_VERSION, params) as content:
        return dict(content["params"]), from_plain(content)


def _revision_of(state: State) -> str:
    """Equal topics get one name, so a command that is run again records nothing new."""
    digest = hashlib.blake2b(str(state.space).encode(), digest_size=12)
    for array in (state.serials, state.leaves, *(leaf.centre for leaf in leaves_of(state.roots))):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _record(state: State) -> dict[str, Any]:
    """The words are kept only as hashes, by which ``remove`` can tell that the file lists one."""
    words = [
        t for topic in state.topics.values() for word, _ in topic.words for t in tokens_of(word)
    ]
    topics = {number: replace(each, words=[], name=None) for number, each in state.topics.items()}
    return as_plain(replace(state, topics=topics)) | {"word_hashes": hash_words(words)}


def _replaced_revision(location: Location) -> str | None:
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
    """Write the file, and record the topics if `model` is a collection's. Returns the revision."""
    if local_path(location):
        kinds.refuse_other_kind(location, kinds.TOPICS)
    state, replaced, is_recorded = without_documents(state), None, False
    if model is not None and (info := info_of(model)):
        revision, replaced = _revision_of(state), _replaced_revision(location)
        state.collection_id, state.revision = info.id, revision
        with reading.tolerating_damage():
            is_recorded = writing.update(
                model, lambda into: into.put_topics(revision, _record(state))
            )
    content = {"params": parameters, **as_plain(state)}
    plain.write_json(location, kinds.TOPICS, FORMAT_VERSION, content, params)
    if model is not None and is_recorded and replaced and replaced != state.revision:
        writing.update(model, lambda database: database.drop_topics(str(replaced)))
    return state.revision


def recorded_placements(state: State, model: JoSE) -> list[Placements]:
    if state.revision:
        with reading.tolerating_damage(), reading.opened(model) as database:
            return database.placements(state.revision) if database else []
    return []


def place_new_documents(model: JoSE, database: Database) -> list[tuple[State, Placements]]:
    """Bring each of the recorded topics up to date. Returns them, with what is newly placed."""
    results = []
    for state in map(from_plain, database.topics()):
        if state.revision and state.belongs_to(model):
            recorded = database.placements(state.revision)
            rows = tracking.follow(state, model, Members.of(model), recorded)
            results.append((state, tracking.placements_of(state, rows)))
    return results


def put_placements(database: Database, placed: list[tuple[State, Placements]]) -> None:
    for state, placements in placed:
        if len(placements["serials"]):
            database.put_placements(str(state.revision), placements)


def lists_any(database: Database, words: list[Any]) -> bool:
    """Whether a file of recorded topics has one of these among its topics' words."""
    hashes = hash_words(words)
    return bool(words) and any(np.isin(hashes, t["word_hashes"]).any() for t in database.topics())
