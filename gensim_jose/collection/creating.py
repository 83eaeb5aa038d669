"""Making a collection, perhaps in place of an earlier one."""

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
from gensim_jose.collection import rows as table_rows
from gensim_jose.collection.change import Change, check_target, put_rows
from gensim_jose.core import arguments
from gensim_jose.core.display import described
from gensim_jose.corpus import identity
from gensim_jose.corpus.tables.table import Table
from gensim_jose.corpus.tokenizers import FOR_RAW_TEXT
from gensim_jose.plugin.interface import Documents, JoSE, Removal, reading_of, tagging, teacher
from gensim_jose.plugin.texts import writing
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import CollectionInfo, Level, info_of
from gensim_jose.search.vocabulary import stop_words_of
from gensim_jose.storage import files, kinds, locking
from gensim_jose.storage.locations import Location, TransportParams, local_path, regular_path

logger = logging.getLogger(__name__)


class Choices(NamedTuple):
    """Where a new collection goes, and what it keeps."""

    target: Location
    params: TransportParams = None
    keep_texts: bool | None = None
    language: str | None = None


class _Earlier(NamedTuple):
    """What a collection takes over from the one that it replaces."""

    documents: Documents
    info: CollectionInfo | None
    tokenizer: str | None


def untrained_model(
    paper: bool, settings: dict[str, Any]
) -> tuple[JoSE, Sequence[CallbackAny2Vec]]:
    """Return a model with these settings, and the callbacks among them."""
    if corpora := settings.keys() & {"documents", "sentences", "corpus_file"}:
        raise TypeError(f"give the texts as the table, and leave out {min(corpora)}")
    callbacks = arguments.checked(callbacks=settings.pop("callbacks", ()))["callbacks"]
    settings["tokenizer"] = settings.get("tokenizer") or FOR_RAW_TEXT
    return (JoSE.paper if paper else JoSE)(**settings), callbacks


def _read_earlier(choices: Choices) -> _Earlier | None:
    if kinds.kind_of(choices.target, choices.params) != kinds.MODEL:
        return None
    try:
        model = JoSE.load(choices.target, transport_params=choices.params)
    except ValueError as error:
        logger.warning("documents that were removed from the earlier model may return: %s", error)
        return None
    if not isinstance(model.dv, Documents):
        return None
    if path := regular_path(choices.target):
        writing.fetch_database(path, model)
        converting.convert_topics(model, path)
    model.dv.vectors = np.empty((len(model.dv), 0), np.float32)  # to free their memory
    return _Earlier(model.dv, info_of(model), model.embedding.tokenizer)


@contextlib.contextmanager
def _replacing(choices: Choices) -> Iterator[_Earlier | None]:
    """An earlier model stays locked during the training, so that no change to it is lost."""
    check_target(choices.target, choices.params)
    stop_words_of(choices.language)
    path = regular_path(choices.target)
    with locking.lock(choices.target) if path and path.exists() else contextlib.nullcontext():
        yield _read_earlier(choices)


def _info(choices: Choices, earlier: _Earlier | None, usual: Level) -> CollectionInfo:
    before = earlier and earlier.info
    info = CollectionInfo(
        "", "", usual.value, language=choices.language or (before.language if before else None)
    )
    info = info._replace(
        stop_words=stop_words_of(info.language), has_copies=bool(before and before.has_copies)
    )
    if choices.keep_texts is not None:
        level = Level.WHOLE if choices.keep_texts else Level.NOTHING
        return info._replace(level=level.value, is_level_chosen=True)
    if before and before.is_level_chosen:
        return info._replace(level=before.level, is_level_chosen=True)
    return info


def _rescue(change: Change, commit: Callable[[Change], None]) -> Path | None:
    for parent in filter(None, (Path(), change.model.temp_dir, tempfile.gettempdir())):
        with contextlib.suppress(OSError):
            files.check_writable(Path(parent, "gensim-jose-rescued"))
            folder = Path(tempfile.mkdtemp(prefix="gensim-jose-rescued-", dir=parent)).absolute()
            try:
                commit(Change(change.model, change.info, folder / "model", None))
            except OSError:
                folder.rmdir()
            else:
                return folder / "model"
    return None


def _save(model: JoSE, info: CollectionInfo, choices: Choices, write: writing.Write | None) -> None:
    """The training may have taken hours, so a target that fails must not cost the model."""

    def commit(change: Change) -> None:
        change.commit(write or (lambda _: None), needs_database=bool(write))

    info = info._replace(id=model.space)
    change = Change(model, info, choices.target, choices.params)
    try:
        with locking.lock(choices.target):
            commit(change)
    except (OSError, ImportError) as error:
        kept = _rescue(change, commit)
        outcome = f"The model is kept at {kept}" if kept else "No local folder had room for it"
        raise OSError(f"{described(error).rstrip('.')}. {outcome}") from error


def create(
    model: JoSE, table: Table, choices: Choices, callbacks: Sequence[CallbackAny2Vec]
) -> int:
    """Train an untrained model, and save it. Returns how many removed documents were left out."""
    if not model.document_vectors:
        raise ValueError("a collection needs document_vectors; for words alone, use JoSE itself")
    how, is_pretrained = reading_of(model), model.embedding.pretrained is not None
    with _replacing(choices) as earlier, table_rows.read(table, how) as rows:
        logger.info(
            "read %s documents, %s tokens", f"{len(rows):,}", f"{rows.corpus.total_words:,}"
        )
        if not rows.corpus.total_words:
            raise ValueError(f"{rows.name} holds no words")
        places, removed = np.arange(len(rows)), Documents.removed
        if earlier:
            removed, seen = earlier.documents.removed.copy(), rows
            removed[:, Removal.IS_UNLEARNED] = 1
            if len(removed) and earlier.tokenizer not in (None, model.tokenizer):
                seen = rows.as_split_by(replace(how, raw_tokenizer=earlier.tokenizer))
            records = comparing.removed_rows(earlier.documents, seen)
            removed[records[records >= 0], Removal.TEXT] = rows.tags.hashes[records >= 0]
            if (records >= 0).all():
                removed = np.delete(removed, records, axis=0)
            else:
                places = np.flatnonzero(records < 0)
        tagging.warn_of_removed(len(rows) - len(places))
        tags = range(len(rows)) if len(places) == len(rows) else places.tolist()
        if teacher.is_array(model.teacher):
            teacher.check_rows(model.teacher, len(rows))
            model.teacher = model.teacher[places] if len(places) < len(rows) else model.teacher
        with rows.encoded(places, how) as corpus:
            corpus.read_originals = lambda: rows.texts(places)
            stored = training.train_afresh(
                model,
                corpus,
                [rows.ids[n] for n in tags] if rows.ids else tags,
                bool(rows.ids),
                callbacks,
            )
        model.dv.set_columns(stored, rows.columns(places))
        model.dv.table_options, model.dv.removed = rows.tags.table_options, removed
        model.dv.linked_files = earlier.documents.linked_files if earlier else None
        if not rows.ids:
            model.dv.next_number = len(rows)
        model.encoding = None
        info = _info(choices, earlier, Level.WHOLE if local_path(choices.target) else Level.PREVIEW)

        def write(database: Database) -> None:
            put_rows(database, model.dv.snapshot(), rows, places, stored, info.level)

        _save(
            model,
            info._replace(is_pretrained=is_pretrained),
            choices,
            write if info.level else None,
        )
    return len(rows) - len(places)


def create_with(model: JoSE, train: Callable[[], object], choices: Choices) -> int:
    """As ``create``, for a training that reads the corpus elsewhere, as on Ray. No text is kept."""
    is_pretrained, count = model.embedding.pretrained is not None, 0
    with _replacing(choices) as earlier:
        train()
        if earlier and len(removed := earlier.documents.removed):
            rows = identity.rows_of_texts(tagging.text_hashes(model.dv), removed[:, Removal.TEXT])
            model.dv.remove(model.dv.tags_at(rows[rows >= 0]))
            model.dv.removed, count = removed, int(np.count_nonzero(rows >= 0))
        if count:
            logger.warning(
                "left out %i documents that were removed from the model, but learned their words. "
                "To avoid that, delete them from the files.", count,
            )  # fmt: skip
        model.encoding = None
        info = _info(choices._replace(keep_texts=None), None, Level.NOTHING)
        _save(model, info._replace(is_pretrained=is_pretrained), choices, None)
    return count
