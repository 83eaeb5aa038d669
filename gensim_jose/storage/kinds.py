"""Telling this package's files by how they start, so that none replaces one of another kind."""

from __future__ import annotations

import re

from gensim_jose.storage import files
from gensim_jose.storage.locations import Location, TransportParams, display_name, local_path

# Files store these names.
MODEL = "a model"
TEXTS = "a model's texts"
PREVIEWS = "a model's previews"  # version 0.3 wrote these in place of the texts
INDEX = "a search index"
TOPICS = "topics"
ENCODED_CORPUS = "an encoded corpus"

MODEL_VERSION = 4
START_BYTES = 256
ENCODED_CORPUS_START = b"JoSEcorp"
# SQLite keeps this in the header of a database, to say which program it belongs to.
APPLICATION_ID = b"JoSE"
_DATABASE = re.compile(rb"(?s)SQLite format 3\0.{52}" + APPLICATION_ID)
_STATED_KIND = re.compile(rb'(?s)(?:PK.{28}header\.json.*?)?\{"kind": "([^"]+)", "version": \d')
_PICKLED_MODEL = re.compile(rb"(?s)\x80.{2,20}gensim_jose\.persistence")


def kind_of(location: Location, params: TransportParams = None) -> str | None:
    """Return None if there is no such file, or it is not one of ours."""
    if (path := local_path(location)) and not path.is_file():
        return None
    try:
        with files.reading(location, params) as stream:
            return kind_by_start(stream.read(START_BYTES))
    except OSError:
        return None


def kind_by_start(start: bytes) -> str | None:
    if match := _STATED_KIND.match(start):
        kind = match[1].decode(errors="replace")
        return kind if kind in (MODEL, PREVIEWS, INDEX, TOPICS) else None
    if _DATABASE.match(start):
        return TEXTS
    if start.startswith(ENCODED_CORPUS_START):
        return ENCODED_CORPUS
    return MODEL if _PICKLED_MODEL.match(start) else None


def refuse_other_kind(target: Location, kind: str | None, params: TransportParams = None) -> None:
    found = kind_of(target, params)
    if found not in (None, kind):
        raise FileExistsError(
            f"{display_name(target)} holds {found}, which this would destroy. Choose another name, "
            "or delete that file first."
        )
