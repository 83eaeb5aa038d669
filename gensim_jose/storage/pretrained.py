"""Reading word vectors in the word2vec formats, text or binary, or as GloVe's text."""

from __future__ import annotations

import codecs
import contextlib
import io
import itertools
import logging
import re
from collections.abc import Iterable, Iterator

import numpy as np
from gensim.models import KeyedVectors

from gensim_jose.storage import files
from gensim_jose.storage.locations import Location, TransportParams, display_name

logger = logging.getLogger(__name__)

_CHUNK_BYTES = 1 << 20
_LONGEST_LINE = 1 << 25
_NOT_IN_TEXT = re.compile(rb"[^\t\n\r -~]")

# Where a row stands, its key, and its numbers as float32.
Row = tuple[str, bytes, bytes]


class _Malformed(Exception):
    pass


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _trailing_numbers(line: bytes) -> int:
    return len(list(itertools.takewhile(_is_number, reversed(line.split()[1:]))))


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        if len(rest) > _LONGEST_LINE:
            raise _Malformed(f"a line is longer than {_LONGEST_LINE:,} bytes")
        yield from lines
    yield rest


def _text_rows(chunks: Iterable[bytes], size: int, first_line: int) -> Iterator[Row]:
    for number, line in enumerate(_lines(chunks), first_line):
        if not line.strip():
            continue
        marked_key, *numbers = (b"_" + line).rsplit(None, size)  # marked, as a key may be blank
        key = marked_key[1:]
        try:
            # A key may hold spaces, but one that ends in a number is a row that is too long.
            if len(numbers) < size or (b" " in key and _is_number(key.split(b" ")[-1])):
                raise ValueError
            with np.errstate(over="ignore"):
                vector = np.array(list(map(float, numbers)), np.float32)
        except ValueError:
            raise _Malformed(f"line {number} is not a key and {size} numbers") from None
        yield f"line {number}", key, vector.tobytes()


def _binary_rows(chunks: Iterable[bytes], size: int) -> Iterator[Row]:
    rest, number = b"", 0
    for chunk in chunks:
        data, start = rest + chunk, 0
        while 0 <= (space := data.find(b" ", start)) < len(data) - 4 * size:
            number += 1
            key = data[start:space].lstrip(b"\n")
            if b"\n" in key or b"\0" in key:
                raise _Malformed(f"row {number} is not a key and {size} binary numbers")
            start = space + 1 + 4 * size
            yield f"row {number}", key, data[space + 1 : start]
        rest = data[start:]
        if len(rest) > _LONGEST_LINE:
            break
    if rest.strip():
        raise _Malformed(f"row {number + 1} is not a key and {size} binary numbers")


def _rows(chunks: Iterator[bytes]) -> tuple[int | None, int, Iterator[Row]]:
    """Return the number of rows if a header states it, the numbers in each, and the rows."""
    head = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    first, _, rest = head.partition(b"\n")
    if b"\r" in first.strip():
        raise _Malformed("its lines end in a carriage return alone, not in a line feed")
    fields = first.split()
    if len(fields) != 2 or not all(field.isdigit() for field in fields):
        if not (size := _trailing_numbers(first)):
            raise _Malformed("line 1 is neither a header nor a key and numbers")
        return None, size, _text_rows(itertools.chain([head], chunks), size, 1)
    count, size = map(int, fields)
    if not size:
        raise _Malformed("line 1 says that a row has no numbers")
    # Only the first row's numbers decide. A key may hold any bytes.
    row = io.BytesIO(rest).readline()
    after_key = rest.partition(b" ")[2][: 4 * size]
    is_text = _trailing_numbers(row) >= size or not _NOT_IN_TEXT.search(after_key)
    body = itertools.chain([rest], chunks)
    return count, size, _text_rows(body, size, 2) if is_text else _binary_rows(body, size)


def _collect(chunks: Iterator[bytes], name: str) -> KeyedVectors:
    count, size, rows = _rows(chunks)
    index: dict[str, int] = {}
    numbers = bytearray()
    undecodable = []
    found = 0
    for place, key, vector in itertools.islice(rows, count):
        found += 1
        try:
            word = key.decode()
        except UnicodeDecodeError:  # word2vec's own tool cuts a long word at any byte
            undecodable.append(place)
            continue
        if word not in index:
            index[word] = len(index)
            numbers += vector
    if count is not None and found < count:
        raise _Malformed(f"it ends after {found:,} of the {count:,} rows that line 1 states")
    if next(rows, None):
        logger.warning(
            "%s has more rows than the %i that line 1 states; they are left out", name, count
        )
    if undecodable:
        logger.warning(
            "%s: left out %i rows whose key is not UTF-8, the first at %s",
            name, len(undecodable), undecodable[0],
        )  # fmt: skip
    vectors = KeyedVectors(size)
    vectors.index_to_key, vectors.key_to_index = list(index), index
    vectors.vectors = np.frombuffer(numbers, np.float32).reshape(-1, size)
    return vectors


def read(location: Location, params: TransportParams = None) -> KeyedVectors:
    """gensim's reader takes no transport parameters, names no line, and records the URL."""
    name = display_name(location)
    try:
        with contextlib.closing(files.read_chunks(location, _CHUNK_BYTES, params)) as chunks:
            return _collect(chunks, name)
    except _Malformed as error:
        raise ValueError(
            f"pretrained={name} is not a whole word2vec file in UTF-8: {error}. "
            "Mend it, or load it yourself and pass the KeyedVectors."
        ) from None
