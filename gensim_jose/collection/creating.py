"""Creating a collection: ``Collection.create`` and the command ``train``.

1. Check that the target can be written. If a model is already there, lock it and read it.
2. Read and tokenize the table (``rows``).
3. Leave out the rows that were removed from that previous model.
4. Train the model on the other rows (``training``), and attach their ids and kept columns.
5. Save the model, and write the texts to its database (``change``). If that fails, save both in a
   new local folder instead.
"""

from __future__ import annotations

import contextlib
import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gensim.models.callbacks import CallbackAny2Vec

from gensim_jose.collection import comparing, converting, training
from gensim_jose.collection.change import Change, check_target, store_texts
from gensim_jose.collection.rows import LoadedTable, load_table
from gensim_jose.core import arguments
from gensim_jose.core.batch import Hashes, Indices
from gensim_jose.core.display import described
from gensim_jose.corpus import identity
from gensim_jose.corpus.tables.table import Table
from gensim_jose.corpus.tokenizers import DEFAULT_TOKENIZER
from gensim_jose.plugin.interface import Documents, JoSE, Removal, read_options_of, tagging, teacher
from gensim_jose.plugin.texts import writing
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import CollectionInfo, Level, get_collection_info
from gensim_jose.search.vocabulary import stop_words_of
from gensim_jose.storage import files, kinds, locking
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    display_name,
    local_path,
    regular_path,
)

logger = logging.getLogger(__name__)


class Options(NamedTuple):
    """Where to save a new collection, and the settings that are not the model's own."""

    target: Location
    params: TransportParams = None
    keep_texts: bool | None = None
    language: str | None = None


class _PreviousModel(NamedTuple):
    """What a new collection needs from the model that it replaces."""

    documents: Documents  # without their vectors
    info: CollectionInfo | None
    tokenizer: str | None


def make_untrained_model(
    paper: bool, settings: dict[str, Any]
) -> tuple[JoSE, Sequence[CallbackAny2Vec]]:
    """Return an untrained model with these settings, and the callbacks to pass to its training."""
    if corpora := settings.keys() & {"documents", "sentences", "corpus_file"}:
        raise TypeError(f"a collection reads its texts from the table, so omit {min(corpora)}")
    callbacks = arguments.checked(callbacks=settings.pop("callbacks", ()))["callbacks"]
    settings["tokenizer"] = settings.get("tokenizer") or DEFAULT_TOKENIZER
    return (JoSE.paper if paper else JoSE)(**settings), callbacks


def create(
    model: JoSE, reader: Table, options: Options, callbacks: Sequence[CallbackAny2Vec]
) -> int:
    """Train an untrained model on a table, and save it as a collection.

    Returns the number of rows that were left out because they had been removed from the model that
    this one replaces.
    """
    if not model.document_vectors:
        raise ValueError("a collection needs document_vectors; for words alone, use JoSE itself")
    read_options, is_pretrained = read_options_of(model), model.embedding.pretrained is not None
    with _lock_previous_model(options) as previous, load_table(reader, read_options) as table:
        n_tokens = table.corpus.total_words
        logger.info("read %s documents, %s tokens", f"{len(table):,}", f"{n_tokens:,}")
        if not n_tokens:
            raise ValueError(f"{table.name} holds no words")

        positions, removed = _exclude_removed(model, table, previous)
        n_left_out = len(table) - len(positions)
        tagging.warn_about_removed(n_left_out)

        if teacher.is_array(model.teacher):  # Such a teacher has a vector for each table row.
            teacher.check_rows(model.teacher, len(table))
            model.teacher = model.teacher[positions] if n_left_out else model.teacher
        # Without ids, the tag is the row's position in the full table, so left-out rows leave gaps.
        numbers = positions.tolist() if n_left_out else range(len(table))
        tags = [table.ids[position] for position in numbers] if table.ids else numbers
        with table.encoded_subset(positions, read_options) as corpus:
            corpus.read_originals = lambda: table.texts(positions)  # A teacher reads raw texts.
            rows = training.train_new_model(model, corpus, tags, bool(table.ids), callbacks)

        model.dv.set_columns(rows, table.kept_columns(positions))
        model.dv.table_options, model.dv.removed = table.tags.table_options, removed
        model.dv.linked_files = previous.documents.linked_files if previous else None
        if not table.ids:
            model.dv.next_number = len(table)
        model.encoding = None  # This table's encoding must not become the default for later files.

        default_level = Level.WHOLE if local_path(options.target) else Level.PREVIEW
        info = _make_info(options, previous, default_level, is_pretrained)

        def write(database: Database) -> None:
            store_texts(database, model.dv.snapshot(), table, positions, rows, info.level)

        _save(model, info, options, None if info.level == Level.NOTHING else write)
    return n_left_out


def create_without_texts(model: JoSE, train: Callable[[], object], options: Options) -> int:
    """Train the model by calling `train`, and save it as a collection that stores no texts.

    This is for training on Ray, where this process never reads the corpus. Documents that had been
    removed from the replaced model can therefore be dropped only after the training. Returns their
    number.
    """
    is_pretrained, n_left_out = model.embedding.pretrained is not None, 0
    with _lock_previous_model(options) as previous:
        has_removals = previous and len(previous.documents.removed)
        if previous and has_removals and previous.tokenizer not in (None, model.tokenizer):
            raise ValueError(
                f"documents were removed from {display_name(options.target)}, and on Ray they can "
                f"be left out only with its tokenizer. Pass tokenizer={previous.tokenizer!r}, or "
                "save the new model under another name."
            )
        train()
        if previous and has_removals:
            n_left_out = _drop_removed(model.dv, previous.documents)
        if n_left_out:
            logger.warning(
                "left out %i documents that were removed from the model, but learned their words. "
                "To avoid that, delete them from the files.", n_left_out,
            )  # fmt: skip
        model.encoding = None
        model.dv.linked_files = previous.documents.linked_files if previous else None
        info = _make_info(options, previous, Level.NOTHING, is_pretrained)
        if info.level != Level.NOTHING:  # The replaced model stored texts, but Ray cannot.
            info = info._replace(level=Level.NOTHING.value, is_level_chosen=False)
        _save(model, info, options, None)
    return n_left_out


def _drop_removed(documents: Documents, previous: Documents) -> int:
    """Drop the documents that had been removed from `previous`, and return their number."""
    # A remaining document may have the same text as a removed one, so it is matched first.
    known = np.append(tagging.text_hashes(previous), previous.removed[:, Removal.TEXT])
    records = identity.match_hashes(known, tagging.text_hashes(documents)) - len(previous)
    rows = np.flatnonzero(records >= 0)
    documents.remove(documents.tags_at(rows))
    documents.removed = previous.removed.copy()
    # Ray trained on the documents that were just dropped, so their words are still counted. The
    # other removed documents were never counted.
    documents.removed[:, Removal.WORDS_NOT_COUNTED] = 1
    documents.removed[records[rows], Removal.WORDS_NOT_COUNTED] = 0
    return len(rows)


@contextlib.contextmanager
def _lock_previous_model(options: Options) -> Iterator[_PreviousModel | None]:
    """Check the options, and then lock and yield the model that is at the target, if there is one.

    The lock is held throughout the training. Otherwise another program could change that model
    meanwhile, and its change would be overwritten.
    """
    check_target(options.target, options.params)
    stop_words_of(options.language)  # This rejects an unknown language before the training.
    path = regular_path(options.target)
    with locking.lock(options.target) if path and path.exists() else contextlib.nullcontext():
        yield _read_previous_model(options)


def _read_previous_model(options: Options) -> _PreviousModel | None:
    """Read the model that will be replaced, and convert any topic files from version 0.3."""
    if kinds.kind_of(options.target, options.params) != kinds.MODEL:
        return None
    try:
        model = JoSE.load(options.target, transport_params=options.params)
    except ValueError as error:
        logger.warning(
            "the model that is being replaced cannot be read, so documents that were removed from "
            "it will not be left out: %s", error,
        )  # fmt: skip
        return None
    if not isinstance(model.dv, Documents):
        return None
    if path := regular_path(options.target):
        writing.recover_database(path, model)
        converting.convert_old_topics(model, path)
    model.dv.vectors = np.empty((len(model.dv), 0), np.float32)  # Free the vectors' memory.
    return _PreviousModel(model.dv, get_collection_info(model), model.embedding.tokenizer)


def _exclude_removed(
    model: JoSE, table: LoadedTable, previous: _PreviousModel | None
) -> tuple[Indices, Hashes]:
    """Return the positions to train on, and the removal records for the new model.

    Rows that were removed from the previous model are left out, unless the table has no others.
    """
    all_positions = np.arange(len(table))
    if not previous:
        return all_positions, model.dv.removed  # which is empty
    removed = previous.documents.removed.copy()
    removed[:, Removal.WORDS_NOT_COUNTED] = 1  # The new vocabulary has not counted these documents.
    # The records' hashes depend on the tokenizer. So hash the table with the previous tokenizer to
    # find the matches, and then store the new tokenizer's hashes in the matched records.
    comparable = table
    if len(removed) and previous.tokenizer not in (None, model.tokenizer):
        comparable = table.rehashed(
            replace(read_options_of(model), raw_tokenizer=previous.tokenizer)
        )
    records = comparing.find_removal_records(previous.documents, comparable)
    was_removed = records >= 0
    removed[records[was_removed], Removal.TEXT] = table.tags.hashes[was_removed]
    if was_removed.all():
        return all_positions, np.delete(removed, records, axis=0)
    return np.flatnonzero(~was_removed), removed


def _make_info(
    options: Options, previous: _PreviousModel | None, default_level: Level, is_pretrained: bool
) -> CollectionInfo:
    """Return the new collection's settings. Those not in `options` come from the previous model."""
    old_info = previous.info if previous else None
    language = options.language or (old_info.language if old_info else None)
    if options.keep_texts is not None:
        level, is_level_chosen = (Level.WHOLE if options.keep_texts else Level.NOTHING).value, True
    elif old_info and old_info.is_level_chosen:
        level, is_level_chosen = old_info.level, True
    else:
        level, is_level_chosen = default_level.value, False
    return CollectionInfo(
        id="",  # The id and the name are set when the model is saved.
        name="",
        level=level,
        is_level_chosen=is_level_chosen,
        language=language,
        stop_words=stop_words_of(language),
        has_copies=bool(old_info and old_info.has_copies),
        is_pretrained=is_pretrained,
    )


def _save(
    model: JoSE, info: CollectionInfo, options: Options, write: writing.Writer | None
) -> None:
    """Save the model and, if `write` is given, a database that `write` fills.

    The training may have taken hours. So if the target cannot be written, the collection is saved
    in a new local folder, which the error names.
    """
    info = info._replace(id=model.space)

    def save_to(target: Location, params: TransportParams = None) -> None:
        change = Change(model, info, target, params)
        change.commit(write or (lambda _: None), needs_database=bool(write))

    try:
        with locking.lock(options.target):
            save_to(options.target, options.params)
    except (OSError, ImportError) as error:
        if path := _save_in_rescue_folder(save_to, model.temp_dir):
            outcome = f"The model is kept at {path}"
        else:
            outcome = "The model could not be saved in any local folder either"
        raise OSError(f"{described(error).rstrip('.')}. {outcome}") from error


def _save_in_rescue_folder(
    save_to: Callable[[Path], None], temp_dir: Location | None
) -> Path | None:
    """Save in a new folder under the working folder, `temp_dir` or the system's temporary folder.

    Returns the model's path in the first of those that works, or None.
    """
    for parent in filter(None, (Path(), temp_dir, tempfile.gettempdir())):
        with contextlib.suppress(OSError):
            files.check_writable(Path(parent, "gensim-jose-rescued"))
            folder = Path(tempfile.mkdtemp(prefix="gensim-jose-rescued-", dir=parent)).absolute()
            try:
                save_to(folder / "model")
            except OSError:
                folder.rmdir()
            else:
                return folder / "model"
    return None
