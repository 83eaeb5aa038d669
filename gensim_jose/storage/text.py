"""Reading a text file as chunks of UTF-8, or as lines."""

from __future__ import annotations

import codecs
import io
import itertools
import json
import logging
from collections.abc import Callable, Iterable, Iterator

from gensim_jose.storage.files import WHOLE, Span, read_chunks, reading
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    compression_of,
    display_name,
    local_path,
)

logger = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 20
MAX_TOKEN_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 26  # for readers that keep a whole line in memory, such as those of tables
_LOOK_AHEAD_BYTES = 1 << 23
_CUT_WINDOW = 256  # how many bytes ``_cut_unspaced`` examines at a time
# A batch is small enough that the objects made from its lines stay in the CPU cache.
_BATCH_LINES = 256
_SPACES = [chr(code).encode() for code in range(0x3001) if chr(code).isspace()]

Split = Callable[[str], list[str]]


def undecodable(name: str, line: int, error: UnicodeDecodeError, codec: str = "UTF-8") -> Exception:
    """Return the error to raise for invalid bytes at a `line` of the file `name`."""
    return ValueError(
        f"{name}, line {line}: {error.object[error.start : error.end]!r} is not valid {codec}. "
        "Save the file as UTF-8, or pass encoding= with the encoding that it was written in. A "
        "wrong encoding may garble the text without an error."
    )


def _transcode(chunks: Iterable[bytes], codec: str, name: str) -> Iterator[bytes]:
    """Convert chunks from `codec` to UTF-8."""
    line = 1
    try:
        for text in codecs.iterdecode(chunks, codec):
            line += text.count("\n")
            yield text.encode("utf-8", "surrogatepass")
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding, "ignore").count("\n")
        raise undecodable(name, line, error, codec) from None


def _normalize_line_ends(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Convert CR line ends to LF, unless an LF follows the first CR within 8 MiB."""
    for head in chunks:
        if b"\r" in head or b"\n" in head:
            break
        yield head
    else:
        return
    while b"\n" not in head and len(head) < _LOOK_AHEAD_BYTES and (more := next(chunks, b"")):
        head += more
    first_line, has_line_feed, _ = head.partition(b"\n")
    if has_line_feed and first_line.count(b"\r") > 3:
        logger.warning(
            "%s has both CRs and LFs, and except in a table only the LFs end lines. If the CRs "
            "should end lines too, save the file with one kind of line end.", name,
        )  # fmt: skip
    for chunk in itertools.chain([head], chunks):
        yield chunk if has_line_feed else chunk.replace(b"\r", b"\n")


def _detect_codec(first: bytes, encoding: str | None) -> str:
    """Return the codec that a byte-order mark in `first` shows, or else `encoding` or UTF-8."""
    codec: str = json.detect_encoding(first)
    # Only these three results come from a byte-order mark. The others are guesses.
    has_bom = codec in ("utf-8-sig", "utf-16", "utf-32")
    return codec if has_bom else codecs.lookup(encoding or "utf-8").name


def seekable_size(location: Location, encoding: str | None) -> int | None:
    """Return a file's size if reading can start at any of its lines, and otherwise None.

    The file must be local, uncompressed and UTF-8, with LF line ends.
    """
    path = local_path(location)
    if not (path and path.is_file()) or compression_of(location):
        return None
    with reading(location) as stream:
        first = stream.read(CHUNK_BYTES)
    is_plain = _detect_codec(first, encoding).startswith("utf-8") and b"\n" in first
    return path.stat().st_size if is_plain or not first else None


def next_line_start(location: Location, offset: int) -> int:
    """Return the offset of the first line that starts at or after `offset`, or the file's size."""
    offset -= 1
    for chunk in read_chunks(location, CHUNK_BYTES, span=Span(offset)):
        if b"\n" in chunk:
            return offset + chunk.index(b"\n") + 1
        offset += len(chunk)
    return offset


def utf8_chunks(
    location: Location,
    encoding: str | None = None,
    params: TransportParams = None,
    span: Span = WHOLE,
) -> Iterator[bytes]:
    """Yield a file as UTF-8, without a byte-order mark. UTF-8 input is not validated.

    A `span` must consist of whole lines, in a file that has a ``seekable_size``.
    """
    chunks: Iterator[bytes] = read_chunks(location, CHUNK_BYTES, params, span)
    if span.start:
        yield from chunks
        return
    name, first = display_name(location), next(chunks, b"")
    codec = _detect_codec(first, encoding)
    if not codec.startswith("utf-8"):
        chunks = _transcode(itertools.chain([first], chunks), codec, name)
        first = next(chunks, b"")
    sample = first[:8192]
    has_many_nulls = sample.count(0) > 3 + len(sample) // 64
    is_gzip_or_xz = first[:2] in (b"\x1f\x8b", b"\xfd7")
    if has_many_nulls or is_gzip_or_xz:
        raise ValueError(
            f"{name}, line 1: this is a binary file, not text. If it is compressed, give it the "
            "suffix .gz, .bz2, .xz or .zst, or pipe it through a program such as zcat. If it is "
            "UTF-16, pass encoding='utf-16-le'."
        )
    chunks = filter(None, itertools.chain([first.removeprefix(codecs.BOM_UTF8)], chunks))
    yield from _normalize_line_ends(chunks, name)


def _cut_unspaced(text: bytes, split: Split) -> tuple[int, int] | None:
    """Find where to cut text that has no spaces, so that `split` still finds the same tokens.

    Return the end of the first chunk and the start of the second, or None if there is no such
    place. At punctuation the two are equal. Within Chinese text the chunks overlap by a character,
    so that no character pair is lost.
    """
    for start in range(len(text) - _CUT_WINDOW, 0, -MAX_TOKEN_BYTES // 16):
        window = text[start : start + _CUT_WINDOW].decode(errors="surrogateescape")
        tokens = split(window)
        for end, overlap in itertools.product(range(8, len(window) - 8), range(4)):
            left = split(window[:end])
            # Without a token on the left, the cut may be inside a token that began before the
            # window.
            if (left or not tokens) and left + split(window[end - overlap :]) == tokens:
                heads = window[:end], window[: end - overlap]
                sizes = [len(head.encode(errors="surrogateescape")) for head in heads]
                return start + sizes[0], start + sizes[1]
    return None


def cut_between_words(chunks: Iterable[bytes], split: Split | None = None) -> Iterator[bytes]:
    """Cut chunks anew, so that each ends at a line end or, within a very long line, a word end.

    A missing final LF is added. If the tokenizer `split` is given, very long text without spaces is
    cut too.
    """
    rest, last_byte = b"", b"\n"
    for chunk in chunks:
        text, last_byte = rest + chunk, chunk[-1:]
        after_spaces = (text.rfind(space) + len(space) for space in _SPACES if space in text)
        # This chunk ends at `cut`, and the next starts at `resume`.
        cut = resume = text.rfind(b"\n") + 1 or max(after_spaces, default=0)
        if not cut and len(text) > MAX_TOKEN_BYTES + 3:
            # Text that cannot be cut is passed on, and is rejected later as an over-long token.
            cut, resume = (split and _cut_unspaced(text, split)) or (len(text), len(text))
        rest = text[resume:]
        if cut:
            yield text[:cut]
    if last_byte != b"\n":
        yield rest + b"\n"


def line_runs(chunks: Iterable[bytes], name: str) -> Iterator[list[str]]:
    """Yield the decoded lines in short lists. Each line ends with its LF."""
    partial_line, number = bytearray(), 1
    for chunk in cut_between_words(chunks):
        lines = io.BytesIO(chunk).readlines()
        partial_line += lines[0]
        if len(partial_line) > MAX_LINE_BYTES:
            raise ValueError(
                f"{name}, line {number}: the line is longer than the limit of {MAX_LINE_BYTES:,} "
                "bytes. Check that this is the right file, or split the line."
            )
        if not chunk.endswith(b"\n"):
            continue
        lines[0], partial_line = bytes(partial_line), bytearray()
        try:
            for start in range(0, len(lines), _BATCH_LINES):
                yield list(map(bytes.decode, lines[start : start + _BATCH_LINES]))
        except UnicodeDecodeError as error:
            raise undecodable(name, number + lines.index(error.object), error) from None
        number += len(lines)


def text_lines(
    location: Location, encoding: str | None = None, params: TransportParams = None
) -> Iterator[str]:
    """Return an iterator over a file's lines. Each line ends with its LF."""
    runs = line_runs(utf8_chunks(location, encoding, params), display_name(location))
    return itertools.chain.from_iterable(runs)
