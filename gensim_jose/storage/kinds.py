"""Identifies this package's files by their first bytes, so that no kind overwrites another."""

from __future__ import annotations

import re

from gensim_jose.storage import files
from gensim_jose.storage.locations import Location, TransportParams, display_name, local_path

# Files store these strings, so they must not change. Messages use them too.
MODEL = "a model"
TEXTS = "a model's texts"
PREVIEWS = "a model's previews"  # version 0.3 wrote these in place of the texts
INDEX = "a search index"
TOPICS = "topics"
ENCODED_CORPUS = "an encoded corpus"

MODEL_VERSION = 4
START_BYTES = 256  # enough of a file to identify its kind
ENCODED_CORPUS_START = b"JoSEcorp"
# SQLite stores this id in a database's header, to identify the program that owns the file.
APPLICATION_ID = b"JoSE"
_DATABASE = re.compile(rb"(?s)SQLite format 3\0.{52}" + APPLICATION_ID)
# The JSON header that ``plain`` writes, either alone or as the first member of a zip file.
_JSON_HEADER = re.compile(rb'(?s)(?:PK.{28}header\.json.*?)?\{"kind": "([^"]+)", "version": \d')
_PICKLED_MODEL = re.compile(rb"(?s)\x80.{2,20}gensim_jose\.persistence")


def kind_of(location: Location, params: TransportParams = None) -> str | None:
    """Return a file's kind, or None if it cannot be read or was not written by this package."""
    if (path := local_path(location)) and not path.is_file():
        return None
    try:
        with files.reading(location, params) as stream:
            return kind_from_first_bytes(stream.read(START_BYTES))
    except OSError:
        return None


def kind_from_first_bytes(start: bytes) -> str | None:
    """Return the kind of the file whose first bytes are `start`, or None."""
    if match := _JSON_HEADER.match(start):
        kind = match[1].decode(errors="replace")
        return kind if kind in (MODEL, PREVIEWS, INDEX, TOPICS) else None
    if _DATABASE.match(start):
        return TEXTS
    if start.startswith(ENCODED_CORPUS_START):
        return ENCODED_CORPUS
    return MODEL if _PICKLED_MODEL.match(start) else None


def refuse_other_kind(target: Location, kind: str | None, params: TransportParams = None) -> None:
    """Raise FileExistsError if `target` is a file of this package, but not of this `kind`."""
    existing = kind_of(target, params)
    if existing not in (None, kind):
        raise FileExistsError(
            f"{display_name(target)} holds {existing}, which writing there would destroy. Choose "
            "another name, or delete that file first."
        )
