"""Reading and writing the word2vec formats."""

from __future__ import annotations

import codecs
import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import smart_open
from gensim.models import KeyedVectors

from gensim_jose.storage import files
from gensim_jose.storage.files import Location


class Part(NamedTuple):
    """Vectors to write under a prefix, in descending order of an attribute if they have it."""

    vectors: KeyedVectors
    prefix: str
    sort_attr: str


def _names(parts: Sequence[Part]) -> list[list[str]]:
    names = [[f"{part.prefix}{key}" for key in part.vectors.index_to_key] for part in parts]
    for name, times in Counter(name for group in names for name in group).items():
        if not name or " " in name or "\n" in name:
            raise ValueError(
                f"the word2vec format cannot hold the key {name!r}: spaces and line breaks end "
                "a key. Rename it, or export the vectors as .npy with the keys as JSON."
            )
        if times > 1:
            raise ValueError(f"{times} keys would be written as {name!r}; choose another prefix")
    return names


def write(
    location: Location,
    parts: Sequence[Part],
    header_rows: int | None,
    binary: bool,
    counts_location: Location | None = None,
    append: bool = False,
) -> None:
    """Write vectors, and if asked their counts, as gensim's ``load_word2vec_format`` reads them."""
    names = _names(parts)
    with contextlib.ExitStack() as stack:

        def opened(target: Location) -> Any:
            return stack.enter_context(
                smart_open.open(target, "ab") if append else files.writing(target)
            )

        stream, counts_stream = (
            opened(location),
            opened(counts_location) if counts_location else None,
        )
        if header_rows is not None:
            stream.write(f"{header_rows} {parts[0].vectors.vector_size}\n".encode())
        for (vectors, _, sort_attr), keys in zip(parts, names, strict=True):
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


def read(location: Location) -> KeyedVectors:
    """Load a word2vec file, text or binary, or a GloVe text file, which has no header."""
    head = next(files.read_chunks(location, 1 << 16), b"")
    first, _, rest = head.partition(b"\n")
    has_header = len(first.split()) == 2 and all(field.isdigit() for field in first.split())
    try:
        codecs.getincrementaldecoder("utf-8")().decode(rest)
        binary = b"\0" in rest
    except UnicodeDecodeError:
        binary = has_header
    try:
        if head.startswith(codecs.BOM_UTF8):
            raise ValueError("it starts with a byte-order mark")
        return KeyedVectors.load_word2vec_format(
            str(location), binary=binary, no_header=not has_header
        )
    except (ValueError, EOFError, TypeError) as error:
        raise ValueError(
            f"pretrained={files.display_name(location)} is not a whole word2vec file in UTF-8 "
            f"({error}). Load it yourself, and pass the KeyedVectors."
        ) from error
