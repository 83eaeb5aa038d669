"""Writing vectors for other programs: the word2vec formats, and gensim's own."""

from __future__ import annotations

import contextlib
import copy
import os
import pickle
from collections import Counter
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from gensim.models import KeyedVectors
from gensim.utils import PICKLE_PROTOCOL

from gensim_jose.core.compat import strict_zip
from gensim_jose.storage import atomic, files
from gensim_jose.storage.locations import Location, is_same, local_path


class Part(NamedTuple):
    """Vectors to export, with a `prefix` for their keys.

    They are written in descending order of the attribute `sort_attr`, if they have it.
    """

    vectors: KeyedVectors
    prefix: str
    sort_attr: str


def _prefixed_keys(parts: Sequence[Part]) -> list[list[str]]:
    """Return each part's prefixed keys, after checking that they are valid and unique."""
    names = [[f"{part.prefix}{key}" for key in part.vectors.index_to_key] for part in parts]
    for name, times in Counter(name for group in names for name in group).items():
        if not name or " " in name or "\n" in name:
            raise ValueError(
                f"the word2vec format cannot store the key {name!r}: spaces and line breaks end "
                "a key. Rename it, or export the vectors as .npy with the keys as JSON."
            )
        if times > 1:
            raise ValueError(f"{times} keys would be written as {name!r}; choose another prefix")
    return names


def write_word2vec(
    location: Location,
    parts: Sequence[Part],
    header_rows: int | None,
    binary: bool,
    counts_location: Location | None = None,
    append: bool = False,
) -> None:
    """Write vectors in the format that gensim's ``load_word2vec_format`` reads.

    `header_rows` is the row count for the header line, or None to write no header. If
    `counts_location` is given, each key's count is written there, like gensim's ``fvocab``.
    """
    names = _prefixed_keys(parts)
    if counts_location and is_same(counts_location, location):
        raise ValueError("fvocab is the same file as the vectors; choose another name")
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(files.writing(location, append=append))
        counts_stream = None
        if counts_location:
            counts_stream = stack.enter_context(files.writing(counts_location, append=append))
        if header_rows is not None:
            stream.write(f"{header_rows} {parts[0].vectors.vector_size}\n".encode())
        for (vectors, _, sort_attr), keys in strict_zip(parts, names):
            if counts_stream and sort_attr not in vectors.expandos:
                raise ValueError(f"fvocab needs the attribute {sort_attr!r}, which is not set")
            counts = np.zeros(len(keys), np.int64)
            if sort_attr in vectors.expandos:
                vectors.allocate_vecattrs()
                counts = vectors.expandos[sort_attr]
            for row in sorted(range(len(keys)), key=counts.__getitem__, reverse=True):
                vector = np.asarray(vectors.vectors[row], "<f4")
                numbers = vector.tobytes() if binary else f"{' '.join(map(str, vector))}\n".encode()
                stream.write(f"{keys[row]} ".encode() + numbers)
                if counts_stream:
                    counts_stream.write(f"{keys[row]} {counts[row]}\n".encode())


def save_keyed_vectors(
    vectors: KeyedVectors, target: Location | IO[bytes], *args: Any, **kwargs: Any
) -> None:
    """Save `vectors` in gensim's format, and replace any old file atomically.

    `vectors` should be a shallow copy. It gets its own list of lifecycle events, because gensim
    appends to that list. A URL is not passed to gensim, which would record it in the file along
    with any credentials.
    """
    vectors.lifecycle_events = copy.copy(getattr(vectors, "lifecycle_events", []))
    if not isinstance(target, (str, os.PathLike)):
        vectors.save(target, *args, **kwargs)
        return
    path = local_path(target)
    if path is None or not files.is_replaceable(path):
        with files.writing(target) as stream:
            pickle.dump(vectors, stream, PICKLE_PROTOCOL)
        return
    with atomic.replacing(path) as temporary:
        vectors.save(str(temporary), *args, **kwargs)
