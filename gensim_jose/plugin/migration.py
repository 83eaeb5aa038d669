"""Files of earlier formats. Models of formats 1 and 2 are pickles with arrays in side files."""

from __future__ import annotations

import contextlib
import os
import pickle
import pickletools
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from gensim.utils import SaveLoad

from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.counts import Tags
from gensim_jose.plugin.model.document_rows import DocumentRows, Removal
from gensim_jose.plugin.model.documents import Documents
from gensim_jose.plugin.model.embedding import FIRST_SERIAL, Embedding, name_of_space
from gensim_jose.plugin.model.keyed_vectors import Vectors, without_secrets
from gensim_jose.storage import arrays, files, kinds, plain, windows
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    display_name,
    extended,
    local_path,
)
from gensim_jose.storage.unpickling import RefusedFileError, Unpickler

# What a pickled model names: before version 0.4, and since.
_NEW_MODEL = "gensim_jose.persistence.new_model", "gensim_jose.plugin.persistence.new_model"
_JOSE = "gensim_jose.jose.JoSE", "gensim_jose.plugin.jose.JoSE"
# The last attribute of such a model: each array's name, with the ending of its file's.
_SIDE_FILES = "_side_files"
_ENDING = re.compile(r"\.[0-9a-f]{8}-[^/\\]+\.npy")
_TAIL_BYTES = 1 << 20

# What format 1 does not store.
_FORMAT_1 = {
    "pooling": "frequency",
    "subwords": False,
    "document_vectors": True,
    "_sample_is_automatic": False,
    "_knows_tokenizer": False,
    "_used_positions": 0,
}
DEFAULTS_BY_FORMAT: dict[int, dict[str, float]] = {
    1: {"window": 4, "negative": 3, "margin": 0.35, "sample": 1e-4},
    2: {"window": 7, "negative": 4},
}
_DROPPED = (
    "_block_step", "_spans", "_tables", "_trainers", "hashfxn", "load", _SIDE_FILES,
    "__numpys", "__scipys", "__ignoreds", "__recursive_saveloads",
)  # fmt: skip


class OtherModelError(RefusedFileError, TypeError):
    """The file holds a model of another class."""


class OldModel(SaveLoad):
    """The attributes of such a model, as they were stored."""


def has_side_files(state: Mapping[str, Any]) -> bool:
    """Its own, or those that gensim wrote for an object that held the model."""
    return bool(state.get(_SIDE_FILES) or state.get("__recursive_saveloads"))


def is_old_model(path: Path) -> bool:
    if kinds.kind_of(path) != kinds.MODEL:
        return False
    with files.reading(path) as stream:
        return stream.read(1) == pickle.PROTO


def side_files_of(path: Path) -> list[Path]:
    """Find them without unpickling. Any other file, or none, has none."""
    if not is_old_model(path):
        return []
    try:
        with windows.open_file(path) as stream:
            stream.seek(max(stream.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            _, found, rest = stream.read().rpartition(_SIDE_FILES.encode())
        texts = [str(argument) for _, argument, _ in pickletools.genops(rest)] if found else []
    except (OSError, ValueError):
        return []
    return [Path(f"{path.resolve()}{text}") for text in texts if _ENDING.fullmatch(text)]


def _read_side_file(location: str, mmap: Any, params: TransportParams) -> np.ndarray:
    name, path = display_name(location), local_path(location)
    try:
        with (
            plain.naming_damage(name, "an array"),
            files.seekable(location, params) as stream,
        ):
            size = stream.seek(0, os.SEEK_END)
            stream.seek(0)
            if path and mmap:
                return arrays.mapped(stream, arrays.read_header(stream, size), mmap)
            return arrays.read(stream, size)
    except FileNotFoundError:
        raise FileNotFoundError(
            f"the model's side file {name} is missing. Copy and rename a model together "
            "with all the files whose names start with its own."
        ) from None
    except ValueError as error:
        raise RefusedFileError(str(error)) from error


def attach_side_files(
    old: OldModel, location: Location, mmap: Any, params: TransportParams = None
) -> None:
    path = local_path(location)
    for name, ending in vars(old).get(_SIDE_FILES, {}).items():
        if not _ENDING.fullmatch(ending):
            raise ValueError(f"{ending!r} is not the ending of a side file")
        owner, _, attribute = name.rpartition(".")
        # Saving followed a symbolic link. A download cache links each file by itself instead.
        base = path.resolve() if path and not Path(f"{path}{ending}").exists() else location
        array = _read_side_file(extended(base, ending), mmap, params)
        setattr(getattr(old, owner) if owner else old, attribute, array)


def unpickle(
    stream: IO[bytes], name: str, cls: type, trusted: bool, newest: int
) -> tuple[OldModel, type]:
    """Return the stored attributes, and the class that they should go to."""
    old, classes = OldModel(), []

    def new_model(stored_class: Any, version: int) -> OldModel:
        plain.check_version(name, version, newest)
        classes.append(stored_class if isinstance(stored_class, type) else cls)
        if len(classes) > 1:
            raise TypeError("a model holds another")
        return old

    harmless = ("builtins.hash", "gensim.utils.call_on_class_only", *_JOSE)
    stand_ins = dict.fromkeys((*harmless, f"{cls.__module__}.{cls.__qualname__}"))
    unpickler = Unpickler(stream, trusted, stand_ins | dict.fromkeys(_NEW_MODEL, new_model))
    found = unpickler.read()
    # Format 1 stored `hashfxn`, which has no effect and is often a script's own function.
    unused = vars(old).get("hashfxn")
    unpickler.absent = {key: each for key, each in unpickler.absent.items() if each is not unused}
    first = next(iter(unpickler.absent), "")
    if found is not old and (first.startswith("gensim.") or not first):
        raise OtherModelError(
            f"{name} holds a {first.rpartition('.')[2] or type(found).__name__}, not a JoSE model. "
            "Load it with its own class; JoSE(documents, pretrained=old.wv) can start from its "
            "words."
        )
    unpickler.check(name)
    return old, classes[0]


def _mark_labels(dv: Documents, attributes: Mapping[str, Any]) -> None:
    """Format 1 kept no such mark. It can be told where the tags came from a single corpus.

    If each document has a tag to itself, and many have a shared one, the shared ones are labels.
    """
    events, corpus_count = attributes.get("lifecycle_events") or (), attributes["corpus_count"]
    was_updated = any(str(event.get("msg")).startswith("added ") for event in events)
    if corpus_count and not was_updated:
        counts = dv.doc_counts
        if np.sum(counts == 1) >= corpus_count and 2 * counts[counts > 1].sum() >= corpus_count:
            dv.expandos["is_label"] = counts > 1


def _scanned_tags(old: Mapping[str, Any]) -> dict[str, Any]:
    """For a model that was saved between ``scan_vocab`` and ``prepare_weights``."""
    count, is_label = len(old["word_counts"]), old.get("is_label")
    tags = Tags(
        old["numbers"], old["names"], old["word_counts"], old["doc_counts"],
        np.zeros(count, np.int64), np.zeros(count, bool) if is_label is None else is_label,
        is_label is not None, bool(old.get("opening")), columns=old.get("columns") or {},
    )  # fmt: skip
    return vars(tags)


def migrate(old: Mapping[str, Any]) -> tuple[dict[str, Any], dict[int, str] | None]:
    """Return a model's state in today's format, and its previews."""
    attributes: dict[str, Any] = {
        name: value for name, value in (_FORMAT_1 | dict(old)).items() if name not in _DROPPED
    }
    take = attributes.pop
    embedding = Embedding(attributes["vector_size"], take("_pretrained"))
    embedding.wv, dv = Vectors.adopt(without_secrets(take("wv"))), Documents.adopt(take("dv"))
    embedding.contexts, embedding.centre = take("syn1neg", None), take("_centre")
    embedding.mean_length, embedding.unfinished_run = take("_mean_length"), take("_unfinished")
    tokenizer = take("tokenizer")
    embedding.tokenizer = tokenizer if take("_knows_tokenizer") or tokenizer != "spaces" else None
    embedding.wv.ints_are_keys = embedding.wv.__dict__.pop("has_moved_ints", False)
    embedding.wv.note_int_words(embedding.wv.index_to_key)
    # Words of an update that has yet to be trained have no pooling weight.
    if not np.all(weights := embedding.wv.expandos.get("pool_weight", 1)):
        embedding.wv.expandos[FIRST_SERIAL] = np.asarray(weights != 0, np.int64)
    if attributes["_scanned_tags"]:
        attributes["_scanned_tags"] = _scanned_tags(attributes["_scanned_tags"])
    texts, used_positions, previews = take("_previews", None), take("_used_positions"), None
    if isinstance(dv, Documents):
        is_from_table = bool(dv.key_to_index) and bool(texts or dv.kept_columns)
        dv.ints_are_keys = dv.__dict__.pop("has_moved_ints", False) or is_from_table
        if "is_label" not in dv.expandos:
            _mark_labels(dv, attributes)
        # With no hashes to tell two models' documents apart, their serial numbers must.
        dv.next_serial = 1 + (zlib.crc32(np.asarray(embedding.centre).tobytes()) << 30)
        dv.next_number = used_positions
        dv.catch_up()
        rows = dv.rows_of(list(texts or ())).tolist()
        if texts:
            previews = {int(dv.serials[r]): text for r, text in zip(rows, texts.values()) if r >= 0}
    documents = dv.to_state() if isinstance(dv, Documents) else None
    # Version 0.3 gave such a model this name, which its indexes and topics may have stored.
    space = name_of_space(embedding.wv.vectors[: embedding.known_words()], embedding.centre[:0])
    words = embedding.to_state() | {"space": space}
    return {"attributes": attributes, "embedding": words, "dv": documents}, previews


def from_format_3(state: dict[str, Any]) -> None:
    """Bring a model's state up to date, in place. One that is up to date stays as it is."""
    (state["attributes"].get("_scanned_tags") or {}).pop("previews", None)
    state["attributes"].setdefault("repeatable", False)
    documents = state["dv"] or {}
    if "removed" in documents and documents["removed"].shape[1] == 2:
        documents["removed"] = np.pad(documents["removed"], ((0, 0), (0, len(Removal) - 2)))
    if "table" in (embedding := state["embedding"]):
        return
    for name in ("chunks_in_pass", "chunk_size", "last_chunk"):
        documents.pop(name, None)
    for name in ("is_finished", "is_in_pass", "word_novelty"):
        documents.get("expandos", {}).pop(name, None)
    space, words = embedding["space"], embedding["wv"]
    embedding.update(table=None, space=space and space["name"])
    words["expandos"].pop("came_with_update", None)
    if embedding["is_updated"] and space:  # the last update may have yet to be trained
        is_trained = np.arange(words["index_to_key"]) < len(space["projections"])
        words["expandos"][FIRST_SERIAL] = is_trained.astype(np.int64)


def read_previews(file: str, store: DocumentRows, params: TransportParams) -> dict[int, str]:
    """Return what version 0.3's file of previews has of a store's documents, by serial number."""
    with plain.reading_zip(file, kinds.PREVIEWS, 1, params) as content:
        rows = store.rows_of_serials(content["serials"], content["hashes"])
        entries = strict_zip(content["serials"].tolist(), content["texts"], rows.tolist())
        return {serial: text for serial, text, row in entries if row >= 0}


class Space(NamedTuple):
    """Some words with their vectors, by which pickled topics of version 0.2 know their model."""

    words: list[Any]
    vectors: Any


def is_space_of(landmarks: list[Any], wv: Vectors) -> bool:
    """The first topics and indexes stored some words' vectors, in place of their space's name."""
    words, vectors = landmarks
    rows = [wv.key_to_index.get(plain.as_key(word), -1) for word in words]
    with contextlib.suppress(ValueError):  # of another number of dimensions
        distances = np.linalg.norm(wv.vectors[rows] - np.array(vectors), axis=1)
        return min(rows) >= 0 and bool(distances.max() < 0.01)
    return False


def documents_in_old_file(path: Path, wv: Vectors) -> int | None:
    """Count those of topics or an index of format 1 in this space. Any other file gives None."""
    kind = kinds.kind_of(path)
    if kind in (kinds.INDEX, kinds.TOPICS):
        read = plain.reading_zip if kind == kinds.INDEX else plain.reading_json
        with contextlib.suppress(ValueError), read(path, kind, 1, None) as content:
            if is_space_of(content["space"], wv):
                return len(content["tags"])
    return None
