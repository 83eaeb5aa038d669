"""Adding a table's new rows to a collection, and updating those that it has."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gensim_jose.collection import comparing, converting, ids, indexing, summary, training
from gensim_jose.collection import rows as table_rows
from gensim_jose.collection.change import Change, put_rows
from gensim_jose.collection.comparing import Comparison
from gensim_jose.collection.rows import Rows
from gensim_jose.core.batch import Indices, Mask
from gensim_jose.core.sphere import zero_rows
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.corpus.tables import date_columns, dates
from gensim_jose.corpus.tables.table import Table
from gensim_jose.plugin.interface import (
    Documents,
    Inferrer,
    JoSE,
    encode_texts,
    reading_of,
    tagging,
)
from gensim_jose.plugin.texts import finding, reading
from gensim_jose.plugin.texts.database import MAX_CHARACTERS, Database
from gensim_jose.plugin.texts.info import Level
from gensim_jose.storage.locations import Location
from gensim_jose.topics import stored as topics
from gensim_jose.topics.state import State

logger = logging.getLogger(__name__)

# The model is trained again once it has this many times the documents that it was trained on.
GROWTH_FOR_RETRAINING = 2


@dataclass(frozen=True)
class Options:
    """The arguments of ``Collection.add``."""

    repeats: str | None
    retrain: bool
    keep_texts: bool | None
    date_format: str | None
    index: Location | None


def _level(change: Change, keep_texts: bool | None) -> int:
    """Return how much of the rows' texts to store. Only the choice to keep them is remembered."""
    info = change.info
    if keep_texts:
        change.info = info._replace(level=Level.WHOLE.value, is_level_chosen=True)
        return Level.WHOLE
    if keep_texts is None and info.level and not change.database:
        file = finding.file_of(info.name)
        logger.info(
            "%s is not beside the model, so no text is stored. %s", file, reading.HOW_TO_SUPPLY
        )
    return info.level if keep_texts is None and change.database else Level.NOTHING


def _in_stored_terms(store: Documents, rows: Rows, date_format: str | None) -> None:
    """Spell the ids and the dates so that they can be read beside the stored ones."""
    columns = dict(rows.tags.columns)
    dated = [name for name in comparing.names_of_dates(store) if name in columns]
    if date_format and not dated:
        dated = [
            name for name in store.kept_columns if name in columns and not any(store.column(name))
        ]
    if date_format and not dated:
        raise ValueError("date_format is for a kept column that holds dates, and there is none")
    for name in dated:
        try:
            columns[name] = store.parse_dates(name, columns[name], date_format)
        except dates.AmbiguousDateError:
            # If the stored dates are as ambiguous, a later table may settle them all.
            if not date_columns.needs_parsing(store.column(name)):
                raise
    rows.tags = replace(rows.tags, columns=columns, names=ids.as_stored(store, rows.ids))


def _update_columns(model: JoSE, rows: Rows, found: Comparison) -> dict[str, Indices]:
    """Give stored documents the table's kept values. Returns the rows that changed, by column."""
    dv, places, changed = model.dv, np.flatnonzero(found.stored >= 0), {}
    for name, values in rows.columns(places).items():
        stored = found.stored[places]
        before = dv.column(name)[stored] if name in dv.kept_columns else [None] * len(stored)
        differing = [
            n
            for n, (old, new) in enumerate(zip(before, values))
            if old != new and comparing.plain_value(old) != comparing.plain_value(new)
        ]
        if differing and date_columns.holds_dates([*before, *values]):
            old, new = (
                date_columns.canonical([each[n] for n in differing]) for each in (before, values)
            )
            differing = [n for n, first, second in zip(differing, old, new) if first != second]
        if differing:
            changed[name] = stored[differing]
            dv.set_columns(changed[name], {name: [values[n] for n in differing]})
    return changed


def _insert(model: JoSE, corpus: LoadedCorpus, found: Comparison) -> Indices:
    """Append the new rows, and return the document of each row of the table, or -1."""
    places, dv = np.flatnonzero(found.is_new), model.dv
    restored = found.removal_records[places]
    dv.removed = np.delete(dv.removed, restored[restored >= 0], axis=0)
    if training.can_update(model) or not len(model.wv):
        vectors = np.zeros((len(places), model.vector_size), np.float32)
    else:
        vectors = Inferrer(model).of_loaded(corpus, places)
    held = tagging.Found(np.where(found.stored < 0, found.repeated, found.stored), found.is_new)
    return tagging.insert(dv, corpus.tags, held, vectors, zero_rows(vectors))


def _should_retrain(model: JoSE, has_whole_text: Mask, is_allowed: bool) -> bool:
    count = int(np.count_nonzero(model.dv.is_text))
    is_due = count >= GROWTH_FOR_RETRAINING * (model.corpus_count or 0) or not len(model.wv)
    obstacle = training.obstacle_to_retraining(model, has_whole_text) if is_due else None
    if is_due and is_allowed and not obstacle:
        obstacle = training.obstacle_to_teaching(model)
    if not len(model.wv) and (obstacle or not is_allowed):
        raise ValueError("no word is left in the model, so it cannot take documents; train anew")
    if is_due and is_allowed and obstacle:
        logger.warning("the model has doubled, and would gain by retraining, but %s", obstacle)
    elif is_due and is_allowed:
        logger.info("the collection has doubled, so it is trained again on all %i documents", count)
    return is_due and is_allowed and not obstacle


def _retrain(change: Change, rows: Rows, places: Indices, stored: Indices) -> None:
    """The texts of the documents `stored` are not in the database yet, but at `places`."""
    model, database = change.model, change.database
    store = model.dv.snapshot()
    earlier = store.is_document
    earlier[stored] = False
    from_table = dict(zip(stored.tolist(), rows.texts(places)))

    def texts() -> Iterator[str]:
        from_database = database.texts(store, np.flatnonzero(earlier)) if database else iter(())
        for row in np.flatnonzero(store.is_document).tolist():
            yield from_table[row] if row in from_table else next(from_database)

    with encode_texts(model, texts, rows.name) as corpus:
        training.retrain(model, corpus, change.info.is_pretrained)


def add(change: Change, table: Table, options: Options) -> dict[str, Any]:
    model = change.model
    if options.index:
        indexing.check(options.index, model)
    with table_rows.read(table, reading_of(model)) as rows:
        _in_stored_terms(model.dv, rows, options.date_format)
        tagging.supply_hashes(model.dv, rows.tags, is_adding=True)
        found = comparing.compare(model.dv.snapshot(), change.database, rows, options.repeats)
        converting.convert(change)
        result, corpus, documents = _apply(change, rows, found, options)
        if options.index:
            indexing.catch_up(options.index, model, corpus, documents, rows.texts)
    return result


def _apply(
    change: Change, rows: Rows, found: Comparison, options: Options
) -> tuple[dict[str, Any], LoadedCorpus, Indices]:
    model, corpus = change.model, rows.loaded()
    level, old_words = _level(change, options.keep_texts), dict(model.wv.key_to_index)
    added = np.flatnonzero(found.is_new)
    updated = _update_columns(model, rows, found)
    documents = _insert(model, corpus, found)

    store, levels = model.dv.snapshot(), change.levels()
    has_same_text = np.append(tagging.text_hashes(store), 0)[documents] == rows.tags.hashes
    lacks_text = has_same_text & (np.append(levels, 0)[documents] < level)
    places = np.flatnonzero(found.is_new | lacks_text)
    fits = np.array([len(text) <= MAX_CHARACTERS for text in rows.texts(places)], bool)
    levels[documents[places]] = np.where(fits, level, min(level, Level.PREVIEW))
    is_retrained = bool(len(added)) and _should_retrain(
        model, levels == Level.WHOLE, options.retrain
    )
    earlier = []
    if is_retrained:
        # A stored document that has no topic yet gets it in the space that it came in.
        earlier = topics.place_new_documents(model, change.database) if change.database else []
        _retrain(change, rows, places, documents[places])
    elif len(added) and training.can_update(model):
        training.update(model, corpus, added, documents[added])
    states: list[State] = []

    def write(database: Database) -> None:
        put_rows(database, model.dv.snapshot(), rows, places, documents[places], level)
        for name, changed in updated.items():
            database.drop_index_values(name, store.serials[changed])
        topics.put_placements(database, earlier)
        topics.put_placements(database, placed := topics.place_new_documents(model, database))
        states.extend(state for state, _ in placed)

    is_changed = len(places) or updated or change.has_new_info() or change.has_leftovers()
    if is_changed or not change.is_in_place:
        change.commit(write, needs_database=bool(level))

    def texts_of(wanted: Indices) -> list[str]:
        in_table = np.flatnonzero(np.isin(documents, wanted))
        texts = dict(zip(documents[in_table].tolist(), rows.texts(in_table)))
        others = np.setdiff1d(wanted, documents)
        with reading.tolerating_damage(), reading.opened(model) as database:
            texts.update(zip(others.tolist(), database.texts(store, others) if database else ()))
        return [texts.get(row, "") for row in wanted.tolist()]

    is_left_out = (found.removal_records >= 0) & ~found.is_new
    tagging.warn_of_removed(int(is_left_out.sum()))
    if blank := int(model.dv.is_wordless[documents[added]].sum()):
        logger.warning("%i of the new documents have no word that the model knows", blank)
    result = {
        "added": len(added),
        "skipped": int((~found.is_new & ~is_left_out).sum()),
        "updated": len(
            set(itertools.chain.from_iterable(each.tolist() for each in updated.values()))
        ),
        "repeats": int((found.repeated >= 0).sum()),
        "left_out": int(is_left_out.sum()),
        "restored": int((found.removal_records[added] >= 0).sum()),
        "texts_supplied": int((lacks_text & ~found.is_new).sum()),
        "retrained": is_retrained,
        "documents": int(model.dv.is_document.sum()),
    }
    is_new_word = look_up(old_words, model.wv.index_to_key[: model.embedding.known_words()]) < 0
    result |= summary.report(
        model, corpus, added, documents[added], is_new_word, states, texts_of, bool(level)
    )
    return result, corpus, documents
