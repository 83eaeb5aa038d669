"""Adding a table to a collection: ``Collection.add`` and the command ``add``.

1. Read the table, and compare it with the collection to find the new rows (``comparing``).
2. For rows that are already stored, update the kept columns (those besides the text and the id).
   Insert the new rows into the model.
3. Train. If the collection has doubled, and has all its texts, retrain the model from scratch.
   Otherwise train on the new documents only, which leaves the other documents' vectors unchanged.
4. Save the model, and write the new texts to the database. If topics have been saved for this
   collection, record each new document's topic there too.
5. Report the counts, and the new words and subjects (``summary``).
6. If the user named an index, add the rows to it too.
"""

from __future__ import annotations

import functools
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gensim_jose.collection import comparing, converting, ids, indexing, summary, training
from gensim_jose.collection.change import Change, store_texts
from gensim_jose.collection.comparing import Comparison
from gensim_jose.collection.rows import LoadedTable, load_table
from gensim_jose.core.batch import Indices, Mask
from gensim_jose.core.sphere import zero_rows
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.corpus.tables import date_columns, dates
from gensim_jose.corpus.tables.table import Table
from gensim_jose.plugin.interface import (
    DocumentRows,
    Documents,
    Inferrer,
    JoSE,
    encode_texts,
    read_options_of,
    tagging,
)
from gensim_jose.plugin.texts import finding, reading
from gensim_jose.plugin.texts.database import MAX_CHARACTERS, Database
from gensim_jose.plugin.texts.info import Level
from gensim_jose.storage.locations import Location
from gensim_jose.topics import stored as topics
from gensim_jose.topics.state import State

logger = logging.getLogger(__name__)

# Retrain when the number of documents has grown by this factor since the last full training.
GROWTH_FOR_RETRAINING = 2


@dataclass(frozen=True)
class Options:
    """The arguments of ``Collection.add``, which describes them."""

    repeats: str | None
    retrain: bool
    keep_texts: bool | None
    date_format: str | None
    index: Location | None


def add(change: Change, reader: Table, options: Options) -> dict[str, Any]:
    """Add a table's new rows, commit the change, and return the result of ``Collection.add``."""
    model = change.model
    if options.index:
        indexing.check_index_belongs_to(options.index, model)
    with load_table(reader, read_options_of(model)) as table:
        # 1. Compare.
        old_date_orders = model.dv.is_day_first
        _normalize_dates_and_ids(model.dv, table, options.date_format)
        # A model from version 0.1 or 0.2 has no hashes of its texts, so take them from the table.
        tagging.backfill_hashes(model.dv, table.tags, is_adding=True)
        comparison = comparing.compare(model.dv.snapshot(), change.database, table, options.repeats)
        new_positions = np.flatnonzero(comparison.is_new)
        converting.convert_old_files(change)

        n_documents = int(model.dv.is_document.sum()) + len(new_positions)
        is_retraining_due = bool(len(new_positions)) and _is_retraining_due(model, n_documents)
        # Retraining will make the vectors incomparable with the saved centroids, so first give a
        # topic to each stored document that has none.
        placements_before_retraining = []
        if is_retraining_due and options.retrain and change.database:
            placements_before_retraining = topics.place_unplaced_documents(model, change.database)

        # 2. Change the documents in memory. `rows` has the model's row for each position, or -1.
        corpus, old_vocabulary = table.load_corpus(), dict(model.wv.key_to_index)
        text_level = _choose_text_level(change, options.keep_texts)
        updated_rows = _update_kept_columns(model, table, comparison)
        rows = _insert_new_documents(model, corpus, comparison)
        new_rows, store = rows[new_positions], model.dv.snapshot()
        text_positions, has_whole_text = _plan_text_storage(
            change, table, comparison.is_new, rows, text_level
        )

        # 3. Train.
        will_retrain = is_retraining_due and _decide_whether_to_retrain(
            model, has_whole_text, options.retrain
        )
        if will_retrain:
            _retrain(change, table, text_positions, rows[text_positions])
        elif len(new_rows) and training.can_update(model):
            training.update(model, corpus, new_positions, new_rows)

        # 4. Save.
        topic_states: list[State] = []

        def write(database: Database) -> None:
            text_rows = rows[text_positions]
            store_texts(database, model.dv.snapshot(), table, text_positions, text_rows, text_level)
            for column, changed_rows in updated_rows.items():
                # An index may have a copy of the old values, which would hide the new ones.
                database.drop_index_values(column, store.serials[changed_rows])
            topics.put_placements(database, placements_before_retraining)
            placements = topics.place_unplaced_documents(model, database)
            topics.put_placements(database, placements)
            topic_states.extend(state for state, _ in placements)

        # If this table settled whether the day or the month comes first, the stored dates were
        # rewritten, so the model must be saved.
        date_order_changed = any(
            order != old_date_orders.get(name) for name, order in model.dv.is_day_first.items()
        )
        has_rows_to_write = len(new_positions) or len(text_positions)
        is_changed = (
            has_rows_to_write or updated_rows or date_order_changed or change.has_new_info()
        )
        if is_changed or change.has_stale_documents() or not change.is_in_place:
            change.commit(write, needs_database=bool(text_level))

        # 5. Report.
        result: dict[str, Any] = _count_outcomes(comparison, updated_rows)
        result["texts_supplied"] = len(text_positions) - len(new_positions)
        result["retrained"] = will_retrain
        result["documents"] = int(model.dv.is_document.sum())
        tagging.warn_about_removed(result["left_out"])
        if wordless := int(model.dv.is_wordless[new_rows].sum()):
            logger.warning("%i of the new documents have no word that the model knows", wordless)
        vocabulary = model.wv.index_to_key[: model.embedding.vocabulary_size()]
        is_new_word = look_up(old_vocabulary, vocabulary) < 0
        result |= summary.describe_words(model, corpus, new_positions, is_new_word)
        read_texts = functools.partial(_read_texts, model, store, table, rows)
        result["new_subjects"] = summary.describe_new_subjects(
            model, new_rows, topic_states, read_texts, shows_previews=bool(text_level)
        )

        # 6. Update the index.
        if options.index:
            indexing.add_to_index(options.index, model, corpus, rows, table.texts)
    return result


def _normalize_dates_and_ids(store: Documents, table: LoadedTable, date_format: str | None) -> None:
    """Convert the table's dates to ISO text, and its ids to the type of the stored ids."""
    columns = dict(table.tags.columns)
    date_names = [name for name in comparing.date_column_names(store) if name in columns]
    if not date_format:
        # Skip a column that mixes dates with cells such as "TBD": it was stored unconverted too.
        date_names = [
            name for name in date_names if date_columns.has_only_dates(store.column(name))
        ]
    if date_format and not date_names:  # The format may be for a column that is empty so far.
        date_names = [
            name for name in store.kept_columns if name in columns and not any(store.column(name))
        ]
    if date_format and not date_names:
        raise ValueError(
            "date_format was given, but none of the table's kept columns contains dates; omit it"
        )
    for name in date_names:
        try:
            columns[name] = store.parse_dates(name, columns[name], date_format)
        except dates.AmbiguousDateError:
            # Ambiguous dates are accepted if the stored ones are ambiguous too, because a later
            # table may show whether the day or the month comes first.
            has_ambiguous_stored_dates = date_columns.needs_parsing(store.column(name))
            if not has_ambiguous_stored_dates:
                raise
    table_ids = ids.to_stored_type(store, table.ids)
    table.tags = replace(table.tags, columns=columns, names=table_ids)


def _choose_text_level(change: Change, keep_texts: bool | None) -> int:
    """Return the ``Level`` at which to store this table's texts.

    ``keep_texts=True`` also becomes the collection's setting. False applies only to this table.
    """
    info = change.info
    if keep_texts:
        change.info = info._replace(level=Level.WHOLE.value, is_level_chosen=True)
        return Level.WHOLE
    if keep_texts is None and info.level and not change.database:
        logger.warning(
            "%s is not beside the model, so no text is stored. %s",
            finding.file_of(info.name), reading.HOW_TO_STORE_TEXTS,
        )  # fmt: skip
    return info.level if keep_texts is None and change.database else Level.NOTHING


def _update_kept_columns(
    model: JoSE, table: LoadedTable, comparison: Comparison
) -> dict[str, Indices]:
    """Copy the table's kept values to the documents that the model already has.

    Returns the rows whose values changed, for each column that had a change. A value that is only
    written differently, such as 7 and "7.0", is not a change.
    """
    dv, positions = model.dv, np.flatnonzero(comparison.stored_rows >= 0)
    rows, changed_rows = comparison.stored_rows[positions], {}
    for name, new_values in table.kept_columns(positions).items():
        old_values = dv.column(name)[rows] if name in dv.kept_columns else [None] * len(rows)
        changed = [
            i
            for i, (old, new) in enumerate(zip(old_values, new_values))
            if old != new and comparing.normalize_value(old) != comparing.normalize_value(new)
        ]
        if changed and date_columns.is_date_column([*old_values, *new_values]):
            old_dates = date_columns.canonical([old_values[i] for i in changed])
            new_dates = date_columns.canonical([new_values[i] for i in changed])
            changed = [i for i, old, new in zip(changed, old_dates, new_dates) if old != new]
        if changed:
            changed_rows[name] = rows[changed]
            dv.set_columns(changed_rows[name], {name: [new_values[i] for i in changed]})
    return changed_rows


def _insert_new_documents(model: JoSE, corpus: LoadedCorpus, comparison: Comparison) -> Indices:
    """Insert the new documents into ``model.dv``, and return its row for each table position.

    A skipped repeat gets the row of the document that it repeats. A removed document gets -1.
    """
    positions, dv = np.flatnonzero(comparison.is_new), model.dv
    # A removed document that is being restored no longer needs its removal record.
    records = comparison.removal_records[positions]
    remaining_records = np.delete(dv.removed, records[records >= 0], axis=0)
    if training.can_update(model) or not len(model.wv):  # Training will set the vectors.
        vectors = np.zeros((len(positions), model.vector_size), np.float32)
    else:
        vectors = Inferrer(model).infer_loaded(corpus, positions)
    is_stored = comparison.stored_rows >= 0
    known_rows = np.where(is_stored, comparison.stored_rows, comparison.rows_of_originals)
    matches = tagging.TagLookup(known_rows, comparison.is_new)
    rows = tagging.insert(dv, corpus.tags, matches, vectors, zero_rows(vectors))
    # ``insert`` drops any removal record with a new document's id and tokens, even if the texts
    # differ, say in punctuation. Put such records back, so that the removed text stays out.
    dv.removed = remaining_records
    return rows


def _plan_text_storage(
    change: Change, table: LoadedTable, is_new: Mask, rows: Indices, level: int
) -> tuple[Indices, Mask]:
    """Choose the texts to store. `level` says how much of each: nothing, a preview or all of it.

    Every new text is chosen, and so is every known text that is stored at a lower level.
    Returns their positions in the table, and a mask of the model's rows that will then have their
    whole text in the database.
    """
    levels = change.text_levels()
    stored_hashes = tagging.text_hashes(change.model.dv.snapshot())
    has_same_text = np.append(stored_hashes, 0)[rows] == table.tags.hashes
    lacks_text = has_same_text & (np.append(levels, 0)[rows] < level)
    positions = np.flatnonzero(is_new | lacks_text)
    is_storable = np.array([len(text) <= MAX_CHARACTERS for text in table.texts(positions)], bool)
    new_levels = np.where(is_storable, level, min(level, Level.PREVIEW))
    # Skip an over-long text whose preview is already stored.
    is_needed = is_new[positions] | (levels[rows[positions]] < new_levels)
    levels[rows[positions]] = new_levels
    return positions[is_needed], levels == Level.WHOLE


def _is_retraining_due(model: JoSE, n_documents: int) -> bool:
    """Return whether the collection has doubled, or removals have emptied its vocabulary."""
    n_trained = model.documents_at_last_full_training or model.corpus_count or 0
    return not len(model.wv) or n_documents >= GROWTH_FOR_RETRAINING * n_trained


def _decide_whether_to_retrain(model: JoSE, has_whole_text: Mask, is_allowed: bool) -> bool:
    """Return whether to retrain now, and warn if something prevents it.

    Raises an error if the vocabulary is empty, and retraining is prevented or switched off.
    """
    has_words = bool(len(model.wv))
    if has_words and not is_allowed:
        return False
    obstacle = training.obstacle_to_retraining(model, has_whole_text)
    if is_allowed and not obstacle:
        obstacle = training.obstacle_to_teaching(model)
    if not has_words and (obstacle or not is_allowed):
        reason = obstacle or "retraining is switched off. Leave out retrain=False (--no-retrain)."
        raise ValueError(
            f"the vocabulary is empty, so documents can be added only by retraining, but {reason}"
        )
    if obstacle:
        logger.warning("the collection has doubled and should be retrained, but %s", obstacle)
        return False
    cause = "the collection has doubled" if has_words else "the vocabulary is empty"
    logger.info("%s, so it is retrained on all %i documents", cause, model.dv.is_document.sum())
    return True


def _retrain(change: Change, table: LoadedTable, positions: Indices, rows: Indices) -> None:
    """Retrain the model on the texts of all its documents.

    The texts of `rows` are not in the database yet, so they are read from the table at `positions`.
    """
    model, database = change.model, change.database
    store = model.dv.snapshot()
    is_in_database = store.is_in_use.copy()
    is_in_database[rows] = False
    table_texts = dict(zip(rows.tolist(), table.texts(positions)))

    def all_texts() -> Iterator[str]:
        database_rows = np.flatnonzero(is_in_database)
        database_texts = database.texts(store, database_rows) if database else iter(())
        for row in np.flatnonzero(store.is_in_use).tolist():
            yield table_texts[row] if row in table_texts else next(database_texts)

    with encode_texts(model, all_texts, table.name) as corpus:
        training.retrain(model, corpus, change.info.is_pretrained)


def _count_outcomes(comparison: Comparison, updated_rows: dict[str, Indices]) -> dict[str, int]:
    """Count what happened to the table's rows. ``Collection.add`` describes the keys."""
    is_new, was_removed = comparison.is_new, comparison.removal_records >= 0
    return {
        "added": int(is_new.sum()),
        "skipped": int((~is_new & ~was_removed).sum()),
        "updated": len({row for rows in updated_rows.values() for row in rows.tolist()}),
        "repeats": int((comparison.rows_of_originals >= 0).sum()),
        "left_out": int((was_removed & ~is_new).sum()),
        "restored": int((was_removed & is_new).sum()),
    }


def _read_texts(
    model: JoSE,
    store: DocumentRows,
    table: LoadedTable,
    row_of_position: Indices,
    wanted_rows: Indices,
) -> list[str]:
    """Return the texts of `wanted_rows`, from the table or else the database, or "" if in neither.

    `row_of_position` has the model's row for each position in the table.
    """
    positions = np.flatnonzero(np.isin(row_of_position, wanted_rows))
    texts = dict(zip(row_of_position[positions].tolist(), table.texts(positions)))
    other_rows = np.setdiff1d(wanted_rows, row_of_position)
    with reading.tolerating_damage(), reading.opened(model) as database:
        if database:
            texts.update(zip(other_rows.tolist(), database.texts(store, other_rows)))
    return [texts.get(row, "") for row in wanted_rows.tolist()]
