"""A text file as people save it, turned into chunks of UTF-8 with LF line ends."""

from __future__ import annotations

import codecs
import io
import itertools
import logging
from collections.abc import Iterable, Iterator

from gensim_jose.storage.files import (
    Location,
    TransportParams,
    display_name,
    read_chunks,
    scratch_file,
)

logger = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 20
MAX_TOKEN_BYTES = 1 << 20
_STRAY_RETURNS = 3

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_SPACES = [chr(code).encode() for code in range(0x3001) if chr(code).isspace()]


def undecodable(name: str, line: int, error: UnicodeError) -> ValueError:
    cause = str(error)
    if isinstance(error, UnicodeDecodeError):
        cause = f"{error.object[error.start : error.end]!r} is not valid {error.encoding}"
    return ValueError(
        f"{name}, line {line}: {cause}. "
        "Name the file's encoding, such as encoding='cp1252', or save it as UTF-8."
    )


def token_too_long(name: str, line: int) -> ValueError:
    return ValueError(
        f"{name}, line {line}: a token is longer than the limit of {MAX_TOKEN_BYTES:,} bytes. "
        "Separate the words with spaces."
    )


def _transcode(chunks: Iterable[bytes], encoding: str, name: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    line_feeds = returns = 0
    for chunk in itertools.chain(chunks, [b""]):
        state = decoder.getstate()
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            decoder.setstate(state)
            decoder.errors = "ignore"
            unread = len(error.object) - error.start if hasattr(error, "object") else len(chunk)  # type: ignore[attr-defined]
            text = decoder.decode(chunk[: max(len(chunk) - unread, 0)])
            lines = line_feeds + text.count("\n") or returns + text.count("\r")
            raise undecodable(name, lines + 1, error) from None
        line_feeds += text.count("\n")
        returns += text.count("\r")
        if text:
            yield text.encode("utf-8", "surrogatepass")


def _refuse_binary(head: bytes, name: str) -> None:
    """Text may hold a stray NUL. Binary files, and UTF-16 read as UTF-8, hold many."""
    nuls = head.count(0)
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
        binary = nuls > 3 + len(head) // 64
    except UnicodeDecodeError:
        binary = nuls > 0
    if binary:
        raise ValueError(
            f"{name}, line 1: this is a binary file, not text. If it is compressed, give it the "
            "suffix .gz, .bz2, .xz or .zst; if it is UTF-16, pass encoding='utf-16-le'; "
            "if it is an EncodedCorpus, open it as one."
        )


def utf8_chunks(
    location: Location, encoding: str | None = None, transport_params: TransportParams = None
) -> Iterator[bytes]:
    """Yield a file as UTF-8 without a byte-order mark. UTF-8 input is passed on unchecked."""
    name = display_name(location)
    chunks = read_chunks(location, CHUNK_BYTES, transport_params)
    first = next(chunks, b"")
    marked = next((codec for mark, codec in _MARKS.items() if first.startswith(mark)), None)
    codec = marked or codecs.lookup(encoding or "utf-8").name
    chunks = itertools.chain([first] if first else [], chunks)
    if codec != "utf-8":
        chunks = _transcode(chunks, codec, name)
    first = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    _refuse_binary(first[:8192], name)
    if first:
        yield first
    yield from chunks


def _with_line_feeds(
    chunks: Iterator[bytes], name: str, temp_dir: Location | None
) -> Iterator[bytes]:
    """CR ends lines only in a file that has no LF; in any other it is white space."""
    with scratch_file(2 * CHUNK_BYTES, temp_dir) as undecided:
        decider, returns = b"", 0
        for chunk in chunks:
            returns += chunk.partition(b"\n")[0].count(b"\r")
            if b"\n" in chunk:
                decider = chunk
                break
            if undecided.tell() or b"\r" in chunk:
                undecided.write(chunk)
            else:
                yield chunk
        undecided.seek(0)
        while chunk := undecided.read(CHUNK_BYTES):
            yield chunk if decider else chunk.replace(b"\r", b"\n")
    if decider:
        if returns > _STRAY_RETURNS:
            logger.warning(
                "%s: line 1 holds %i CRs, which are read as spaces because the file also has LFs. "
                "If they end lines, save it with one kind of line end.", name, returns,
            )  # fmt: skip
        yield decider
        yield from chunks


def _after_last_space(text: bytes) -> int:
    return max((text.rfind(space) + len(space) for space in _SPACES if space in text), default=0)


def line_chunks(
    location: Location,
    encoding: str | None = None,
    transport_params: TransportParams = None,
    temp_dir: Location | None = None,
) -> Iterator[bytes]:
    """Yield a file in chunks that end with a line or, inside a very long line, with a word.

    Every line ends with LF, the last one too.
    """
    rest = b""
    last_byte = b"\n"
    chunks = utf8_chunks(location, encoding, transport_params)
    for chunk in _with_line_feeds(chunks, display_name(location), temp_dir):
        text, last_byte = rest + chunk, chunk[-1:]
        cut = text.rfind(b"\n") + 1 or _after_last_space(text)
        if not cut and len(text) > MAX_TOKEN_BYTES + 3:
            cut = len(text)  # the reader refuses this token, and knows its line
        rest = text[cut:]
        if cut:
            yield text[:cut]
    if last_byte != b"\n":
        yield rest + b"\n"


def text_lines(
    location: Location, encoding: str | None = None, transport_params: TransportParams = None
) -> Iterator[str]:
    """Yield a file's lines, each with its LF, as ``corpus_file`` would number them."""
    parts: list[bytes] = []
    number = 0
    for chunk in line_chunks(location, encoding, transport_params):
        for part in io.BytesIO(chunk):
            parts.append(part)
            if part.endswith(b"\n"):
                number += 1
                try:
                    line = b"".join(parts).decode()
                except UnicodeDecodeError as error:
                    raise undecodable(display_name(location), number, error) from None
                parts.clear()
                yield line
