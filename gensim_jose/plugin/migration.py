"""Reading files that earlier releases wrote.

A model of format 1 or 2 is a pickle, with its large arrays in separate "side files". Loading it
takes three steps:

1. ``unpickle`` reads the pickle's attributes into an ``OldModel``, by default without running any
   code from the file.
2. ``attach_side_files`` loads the arrays.
3. ``migrate`` converts the attributes into the state that ``StoredModel.__setstate__`` expects.

A model of format 3 needs only ``upgrade_format_3``. The remaining functions support old files of
previews, topics and search indexes.
"""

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
from gensim_jose.plugin.model.embedding import FIRST_SERIAL, Embedding, compute_space_name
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

# The import paths that a pickled model refers to: before version 0.4, and from version 0.4 on.
_NEW_MODEL_NAMES = "gensim_jose.persistence.new_model", "gensim_jose.plugin.persistence.new_model"
_JOSE_CLASS_NAMES = "gensim_jose.jose.JoSE", "gensim_jose.plugin.jose.JoSE"
# The last attribute in an old model's pickle. It maps each array's name to the suffix of its side
# file.
_SIDE_FILES_ATTRIBUTE = "_side_files"
_SIDE_FILE_SUFFIX = re.compile(r"\.[0-9a-f]{8}-[^/\\]+\.npy")
# How much of the end of a pickle is searched for that attribute.
_TAIL_BYTES = 1 << 20

# The attributes that format 1 does not store, with the values that such a model gets.
_MISSING_FROM_FORMAT_1 = {
    "pooling": "frequency",
    "subwords": False,
    "document_vectors": True,
    "_sample_is_automatic": False,
    "_knows_tokenizer": False,
    "_used_positions": 0,
}
# The constructor's defaults in the releases that wrote each format.
DEFAULTS_BY_FORMAT: dict[int, dict[str, float]] = {
    1: {"window": 4, "negative": 3, "margin": 0.35, "sample": 1e-4},
    2: {"window": 7, "negative": 4},
}
_OBSOLETE_ATTRIBUTES = (
    "_block_step", "_spans", "_tables", "_trainers", "hashfxn", "load", _SIDE_FILES_ATTRIBUTE,
    "__numpys", "__scipys", "__ignoreds", "__recursive_saveloads",
)  # fmt: skip


class OtherModelError(RefusedFileError, TypeError):
    """The file contains an object that is not a JoSE model."""


class OldModel(SaveLoad):
    """A container for the attributes of a model of format 1 or 2, exactly as they were stored."""


def has_side_files(state: Mapping[str, Any]) -> bool:
    """Return whether some of a pickled model's arrays are in side files.

    Either the model wrote them itself, or gensim wrote them for an object that contained the model.
    """
    return bool(state.get(_SIDE_FILES_ATTRIBUTE) or state.get("__recursive_saveloads"))


def is_old_model(path: Path) -> bool:
    """Return whether the file is a model that was stored as a pickle."""
    if kinds.kind_of(path) != kinds.MODEL:
        return False
    with files.reading(path) as stream:
        return stream.read(1) == pickle.PROTO


def side_files_of(path: Path) -> list[Path]:
    """List an old model's side files without unpickling it. For any other path, return []."""
    if not is_old_model(path):
        return []
    try:
        with windows.open_file(path) as stream:
            stream.seek(max(stream.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            _, found, rest = stream.read().rpartition(_SIDE_FILES_ATTRIBUTE.encode())
        pickled_values = (
            [str(argument) for _, argument, _ in pickletools.genops(rest)] if found else []
        )
    except (OSError, ValueError):
        return []
    return [
        Path(f"{path.resolve()}{suffix}")
        for suffix in pickled_values
        if _SIDE_FILE_SUFFIX.fullmatch(suffix)
    ]


def _read_side_file(location: str, mmap: Any, params: TransportParams) -> np.ndarray:
    """Read the array in a side file, or memory-map it if `mmap` is set and the file is local."""
    name, path = display_name(location), local_path(location)
    try:
        with (
            plain.reporting_damage(name, "an array"),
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
    """Load the side files of the model at `location`, and set them as attributes of `old`."""
    path = local_path(location)
    for name, suffix in vars(old).get(_SIDE_FILES_ATTRIBUTE, {}).items():
        if not _SIDE_FILE_SUFFIX.fullmatch(suffix):
            raise ValueError(f"{suffix!r} is not a valid suffix for a side file")
        owner, _, attribute = name.rpartition(".")
        # If the path is a symbolic link, saving wrote the side files beside its target. In a
        # download cache, however, each side file has its own link beside the model's link.
        base = path.resolve() if path and not Path(f"{path}{suffix}").exists() else location
        array = _read_side_file(extended(base, suffix), mmap, params)
        setattr(getattr(old, owner) if owner else old, attribute, array)


def unpickle(
    stream: IO[bytes], name: str, cls: type, trusted: bool, newest_version: int
) -> tuple[OldModel, type]:
    """Unpickle a model. Return its stored attributes and the class to instantiate.

    `name` is the file's name for messages. `cls` is the class on which ``load`` was called, and is
    returned if the stored class was not imported. `newest_version` is the newest supported format.
    """
    old, stored_classes = OldModel(), []

    def new_model(stored_class: Any, version: int) -> OldModel:
        plain.check_version(name, version, newest_version)
        stored_classes.append(stored_class if isinstance(stored_class, type) else cls)
        if len(stored_classes) > 1:
            raise TypeError("the pickle contains a model inside another model")
        return old

    ignored_names = ("builtins.hash", "gensim.utils.call_on_class_only", *_JOSE_CLASS_NAMES)
    stand_ins = dict.fromkeys((*ignored_names, f"{cls.__module__}.{cls.__qualname__}"))
    unpickler = Unpickler(stream, trusted, stand_ins | dict.fromkeys(_NEW_MODEL_NAMES, new_model))
    loaded = unpickler.read()
    # Format 1 stored `hashfxn`, which is often a function from the user's script. It has no effect,
    # so a function that cannot be loaded is not an error.
    hashfxn = vars(old).get("hashfxn")
    unpickler.absent = {key: stub for key, stub in unpickler.absent.items() if stub is not hashfxn}
    first_absent = next(iter(unpickler.absent), "")
    if loaded is not old and (first_absent.startswith("gensim.") or not first_absent):
        class_name = first_absent.rpartition(".")[2] or type(loaded).__name__
        raise OtherModelError(
            f"{name} holds a {class_name}, not a JoSE model. Load it with its own class. To start "
            "from its word vectors, call JoSE(documents, pretrained=old.wv)."
        )
    unpickler.check(name)
    return old, stored_classes[0]


def _mark_labels(dv: Documents, attributes: Mapping[str, Any]) -> None:
    """Infer which tags are labels, because format 1 did not record that.

    This is possible only if all tags came from a single corpus. If every document has a unique tag,
    and shared tags are used at least half as often as there are documents, the shared tags are
    labels.
    """
    events, corpus_count = attributes.get("lifecycle_events") or (), attributes["corpus_count"]
    was_updated = any(str(event.get("msg")).startswith("added ") for event in events)
    if corpus_count and not was_updated:
        counts = dv.doc_counts
        if np.sum(counts == 1) >= corpus_count and 2 * counts[counts > 1].sum() >= corpus_count:
            dv.expandos["is_label"] = counts > 1


def _migrate_scanned_tags(old: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the tags of a model that was saved between ``scan_vocab`` and ``prepare_weights``."""
    count, is_label = len(old["word_counts"]), old.get("is_label")
    tags = Tags(
        old["numbers"], old["names"], old["word_counts"], old["doc_counts"],
        np.zeros(count, np.int64), np.zeros(count, bool) if is_label is None else is_label,
        is_label is not None, bool(old.get("opening")), columns=old.get("columns") or {},
    )  # fmt: skip
    return vars(tags)


def migrate(old: Mapping[str, Any]) -> tuple[dict[str, Any], dict[int, str] | None]:
    """Convert the attributes of a model of format 1 or 2.

    Return the model's state in the current format, and its previews by serial number, or None if it
    has no previews.
    """
    attributes: dict[str, Any] = {
        name: value
        for name, value in (_MISSING_FROM_FORMAT_1 | dict(old)).items()
        if name not in _OBSOLETE_ATTRIBUTES
    }
    pop = attributes.pop
    embedding = Embedding(attributes["vector_size"], pop("_pretrained"))
    embedding.wv, dv = Vectors.adopt(without_secrets(pop("wv"))), Documents.adopt(pop("dv"))
    embedding.contexts, embedding.centre = pop("syn1neg", None), pop("_centre")
    embedding.mean_length, embedding.unfinished_run = pop("_mean_length"), pop("_unfinished")
    tokenizer = pop("tokenizer")
    embedding.tokenizer = tokenizer if pop("_knows_tokenizer") or tokenizer != "spaces" else None
    embedding.wv.ints_are_keys = embedding.wv.__dict__.pop("has_moved_ints", False)
    embedding.wv.detect_int_words(embedding.wv.index_to_key)
    # A pooling weight of 0 means that an update added the word but has not trained it yet.
    if not np.all(weights := embedding.wv.expandos.get("pool_weight", 1)):
        embedding.wv.expandos[FIRST_SERIAL] = np.asarray(weights != 0, np.int64)
    if attributes["_scanned_tags"]:
        attributes["_scanned_tags"] = _migrate_scanned_tags(attributes["_scanned_tags"])
    previews_by_tag, used_positions, previews = pop("_previews", None), pop("_used_positions"), None
    if isinstance(dv, Documents):
        is_from_table = bool(dv.key_to_index) and bool(previews_by_tag or dv.kept_columns)
        dv.ints_are_keys = dv.__dict__.pop("has_moved_ints", False) or is_from_table
        if "is_label" not in dv.expandos:
            _mark_labels(dv, attributes)
        # These documents have no hashes, so only their serial numbers can distinguish them from
        # another model's documents. Start the numbers at an offset that depends on the model.
        dv.next_serial = 1 + (zlib.crc32(np.asarray(embedding.centre).tobytes()) << 30)
        dv.next_number = used_positions
        dv.sync_metadata()
        rows = dv.rows_of(list(previews_by_tag or ())).tolist()
        if previews_by_tag:
            previews = {
                int(dv.serials[row]): text
                for row, text in zip(rows, previews_by_tag.values())
                if row >= 0
            }
    dv_state = dv.to_state() if isinstance(dv, Documents) else None
    # Compute the space's name as version 0.3 did, because saved indexes and topics may refer to it.
    space = compute_space_name(
        embedding.wv.vectors[: embedding.vocabulary_size()], embedding.centre[:0]
    )
    embedding_state = embedding.to_state() | {"space": space}
    return {"attributes": attributes, "embedding": embedding_state, "dv": dv_state}, previews


def upgrade_format_3(state: dict[str, Any]) -> None:
    """Upgrade a model's state from format 3, in place. A current state is left unchanged."""
    (state["attributes"].get("_scanned_tags") or {}).pop("previews", None)
    state["attributes"].setdefault("repeatable", False)
    documents = state["dv"] or {}
    if (removed := documents.get("removed")) is not None:  # Older records have fewer columns.
        documents["removed"] = np.pad(removed, ((0, 0), (0, len(Removal) - removed.shape[1])))
    if "table" in (embedding := state["embedding"]):  # only format 4 and later have this key
        return
    for name in ("chunks_in_pass", "chunk_size", "last_chunk"):
        documents.pop(name, None)
    for name in ("is_finished", "is_in_pass", "word_novelty"):
        documents.get("expandos", {}).pop(name, None)
    space, words = embedding["space"], embedding["wv"]
    embedding.update(table=None, space=space and space["name"])
    words["expandos"].pop("came_with_update", None)
    if embedding["is_updated"] and space:  # the words of the last update may be untrained
        is_trained = np.arange(words["index_to_key"]) < len(space["projections"])
        words["expandos"][FIRST_SERIAL] = is_trained.astype(np.int64)


def read_previews(file: str, store: DocumentRows, params: TransportParams) -> dict[int, str]:
    """Read a file of previews from version 0.3. Return those of `store` by serial number."""
    with plain.reading_zip(file, kinds.PREVIEWS, 1, params) as content:
        rows = store.rows_of_serials(content["serials"], content["hashes"])
        entries = strict_zip(content["serials"].tolist(), content["texts"], rows.tolist())
        return {serial: text for serial, text, row in entries if row >= 0}


class Space(NamedTuple):
    """A sample of words and their vectors, by which topics from version 0.2 identify their model.

    Pickles from that version refer to this class by name.
    """

    words: list[Any]
    vectors: Any


def matches_landmarks(landmarks: list[Any], wv: Vectors) -> bool:
    """Return whether the (words, vectors) pair `landmarks` was sampled from `wv`.

    Topics and indexes of format 1 stored such a sample instead of the name of their space.
    """
    words, vectors = landmarks
    rows = [wv.key_to_index.get(plain.as_key(word), -1) for word in words]
    with contextlib.suppress(ValueError):  # the number of dimensions differs
        distances = np.linalg.norm(wv.vectors[rows] - np.array(vectors), axis=1)
        return min(rows) >= 0 and bool(distances.max() < 0.01)
    return False


def count_documents_in_old_file(path: Path, wv: Vectors) -> int | None:
    """Count the documents in a topics or index file of format 1 that was made with `wv`.

    Return None for any other file.
    """
    kind = kinds.kind_of(path)
    if kind in (kinds.INDEX, kinds.TOPICS):
        read = plain.reading_zip if kind == kinds.INDEX else plain.reading_json
        with contextlib.suppress(ValueError), read(path, kind, 1, None) as content:
            if matches_landmarks(content["space"], wv):
                return len(content["tags"])
    return None
