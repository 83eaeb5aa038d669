"""Reads word vectors in word2vec's text and binary formats, and in GloVe's text format."""

from __future__ import annotations

import codecs
import itertools
import logging
import re
from collections.abc import Iterator
from typing import IO

import numpy as np
from gensim.models import KeyedVectors

from gensim_jose.core.batch import Floats
from gensim_jose.storage import files
from gensim_jose.storage.locations import Location, TransportParams, display_name

logger = logging.getLogger(__name__)

_NUMBER = rb"(?i:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|-?inf)"


def _text_rows(stream: IO[bytes], size: int, first_line: int) -> Iterator[tuple[str, Floats]]:
    """Yield (key, vector) for each line, where a vector has `size` numbers.

    gensim's reader is not used because it fails on keys with spaces, which GloVe's files have.
    """
    for number, line in enumerate(stream, first_line):
        if not line.strip():
            continue
        # The prefix "_" keeps a blank key from being lost.
        key, *numbers = (b"_" + line).rsplit(None, size)
        try:
            if len(numbers) < size or re.search(rb" %s$" % _NUMBER, key):
                raise ValueError
            yield key[1:].decode(errors="replace"), np.array(list(map(float, numbers)), np.float32)
        except ValueError:
            raise ValueError(f"line {number} is not a key and {size} numbers") from None


def _binary_rows(stream: IO[bytes], size: int) -> Iterator[tuple[str, Floats]]:
    """Yield (key, vector) for each binary row, where a vector has `size` numbers.

    gensim's reader is not used because it misreads rows of the wrong size without an error.
    """
    row_pattern = re.compile(rb"(?s)\n?([^ \n\0]*) (.{%i})" % (4 * size))
    data, start = stream.read(), 0
    while row := row_pattern.match(data, start):
        yield row[1].decode(errors="replace"), np.frombuffer(row[2], "<f4")
        start = row.end()
    if data[start:].strip():
        raise ValueError(f"the row at byte {start:,} is not a key and {size} binary numbers")


def _count_numbers(line: bytes) -> int:
    """Return how many numbers a line ends with. The first field is the key, and does not count."""
    fields = reversed(line.split()[1:])
    return len(list(itertools.takewhile(re.compile(_NUMBER).fullmatch, fields)))


def _read_rows(stream: IO[bytes]) -> list[tuple[str, Floats]]:
    """Detect the file's format, and return its (key, vector) pairs."""
    has_bom = stream.read(3) == codecs.BOM_UTF8
    start = stream.seek(3 if has_bom else 0)
    first, second = stream.readline(1 << 25), stream.readline(1 << 25)
    if b"\r" in first.strip():
        raise ValueError("its lines end in a carriage return alone, not in a line feed")
    if not (header := re.fullmatch(rb"\s*(\d+)\s+([1-9]\d{0,6})\s*", first)):
        if not (size := _count_numbers(first)):
            raise ValueError("line 1 is neither a header nor a key and numbers")
        stream.seek(start)
        return list(_text_rows(stream, size, 1))
    count, size = int(header[1]), int(header[2])
    # A malformed row of printable ASCII counts as text too, so that the error gives its line.
    is_text = _count_numbers(second) >= size or re.fullmatch(
        rb"[\t\r\n -~]{%i,}" % (2 * size), second
    )
    stream.seek(start + len(first))
    rows = list(_text_rows(stream, size, 2) if is_text else _binary_rows(stream, size))
    if len(rows) < count:
        raise ValueError(f"it ends after {len(rows):,} of the {count:,} rows that line 1 states")
    return rows


def read(location: Location, params: TransportParams = None) -> KeyedVectors:
    """Read a file of vectors. Skip, with a warning, rows whose key is repeated or not UTF-8."""
    name = display_name(location)
    with files.seekable(location, params) as stream:
        try:
            rows = _read_rows(stream)
        except ValueError as error:
            raise ValueError(
                f"pretrained={name} is not a valid word2vec file: {error}. Correct it, or load it "
                "yourself and pass the KeyedVectors."
            ) from None
    kept: dict[str, Floats] = {}
    for key, vector in rows:
        if "\ufffd" not in key:  # word2vec may truncate a long word within a character
            kept.setdefault(key, vector)
    if n_skipped := len(rows) - len(kept):
        logger.warning(
            "%s: left out %i rows whose key is not UTF-8, or is repeated", name, n_skipped
        )
    vectors = KeyedVectors(len(rows[0][1]) if rows else 0)
    vectors.index_to_key, vectors.key_to_index = list(kept), dict(zip(kept, itertools.count()))
    vectors.vectors = np.array(list(kept.values()), np.float32)
    return vectors
