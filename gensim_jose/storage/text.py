"""A text file as people save it, turned into chunks of UTF-8 with LF line ends."""

from __future__ import annotations

import codecs
import io
import itertools
import json
import logging
from collections.abc import Callable, Iterable, Iterator

from gensim_jose.storage.files import read_chunks, scratch_file
from gensim_jose.storage.locations import Location, StandardInput, TransportParams, display_name

logger = logging.getLogger(__name__)

CHUNK_BYTES = 1 << 20
MAX_TOKEN_BYTES = 1 << 20
_STRAY_RETURNS = 3

# For a table, whose other columns may hold anything.
MAX_UNSPACED_BYTES = 1 << 26
_CUT_WINDOW = 64
# Few enough that the objects made from them stay in the cache, and die young.
_LINES_AT_ONCE = 256

Split = Callable[[str], list[str]]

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
    line_feeds = returns = 0
    try:
        for text in codecs.iterdecode(chunks, encoding):
            line_feeds += text.count("\n")
            returns += text.count("\r")
            yield text.encode("utf-8", "surrogatepass")
    except UnicodeError as error:
        text = ""
        if isinstance(error, UnicodeDecodeError):
            text = error.object[: error.start].decode(error.encoding, "ignore")
        lines = line_feeds + text.count("\n") or returns + text.count("\r")
        raise undecodable(name, lines + 1, error) from None


def _refuse_binary(head: bytes, location: Location) -> None:
    """Text may hold a stray NUL. Binary files, and UTF-16 read as UTF-8, hold many."""
    is_utf8 = "\ufffd" not in head.decode(errors="replace")[:-1]
    if head.count(0) <= (3 + len(head) // 64 if is_utf8 else 0):
        return
    unpack = "give it the suffix .gz, .bz2, .xz or .zst"
    if isinstance(location, StandardInput):
        unpack = "name the file itself, or pipe it through a program such as zcat"
    raise ValueError(
        f"{display_name(location)}, line 1: this is a binary file, not text. If it is compressed, "
        f"{unpack}; if it is UTF-16, pass encoding='utf-16-le'; "
        "if it is an EncodedCorpus or a TableCorpus, open it as one."
    )


def utf8_chunks(
    location: Location, encoding: str | None = None, transport_params: TransportParams = None
) -> Iterator[bytes]:
    """Yield a file as UTF-8 without a byte-order mark. UTF-8 input is passed on unchecked."""
    chunks: Iterator[bytes] = read_chunks(location, CHUNK_BYTES, transport_params)
    first = next(chunks, b"")
    # It gives these three names for a byte-order mark. Its other answers are guesses.
    codec: str = json.detect_encoding(first)
    if codec not in ("utf-8-sig", "utf-16", "utf-32"):
        codec = codecs.lookup(encoding or "utf-8").name
    chunks = itertools.chain([first] if first else [], chunks)
    if codec not in ("utf-8", "utf-8-sig"):
        chunks = _transcode(chunks, codec, display_name(location))
    first = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    _refuse_binary(first[:8192], location)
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


def _cut_unspaced(text: bytes, split: Split) -> tuple[int, int] | None:
    """Find where one chunk can end and the next begin, so that `split` finds the same tokens.

    That is at punctuation or, overlapping by a letter, among the letter pairs of Chinese.
    """
    for start in range(len(text) - 4 * _CUT_WINDOW, 0, -MAX_TOKEN_BYTES // 16):
        window = text[start : start + 4 * _CUT_WINDOW].decode(errors="surrogateescape")
        whole = split(window)
        for end, overlap in itertools.product(range(8, len(window) - 8), range(4)):
            left = split(window[:end])
            # With no token on the left, the cut may lie within one that began before the window.
            if (left or not whole) and left + split(window[end - overlap :]) == whole:
                heads = window[:end], window[: end - overlap]
                sizes = [len(head.encode(errors="surrogateescape")) for head in heads]
                return start + sizes[0], start + sizes[1]
    return None


def line_chunks(
    location: Location,
    encoding: str | None = None,
    transport_params: TransportParams = None,
    temp_dir: Location | None = None,
    split: Split | None = None,
) -> Iterator[bytes]:
    """Yield a file in chunks that end with a line or, inside a very long line, with a word.

    Every line ends with LF, the last one too. Given the tokenizer `split`, a long run with no
    space is cut so that its tokens stay the same, which may repeat a letter.
    """
    rest = b""
    last_byte = b"\n"
    chunks = utf8_chunks(location, encoding, transport_params)
    for chunk in _with_line_feeds(chunks, display_name(location), temp_dir):
        text, last_byte = rest + chunk, chunk[-1:]
        cut = text.rfind(b"\n") + 1 or _after_last_space(text)
        resume = cut
        if not cut and len(text) > MAX_TOKEN_BYTES + 3:
            # Failing that, the reader refuses this token, and knows its line.
            cut, resume = (split and _cut_unspaced(text, split)) or (len(text), len(text))
        rest = text[resume:]
        if cut:
            yield text[:cut]
    if last_byte != b"\n":
        yield rest + b"\n"


def refuse_long_tokens(text: str, split: Split, name: str, line: int) -> None:
    if 4 * len(text) > MAX_TOKEN_BYTES:
        longest = max(split(text), key=len, default="")
        if len(longest.encode(errors="replace")) > MAX_TOKEN_BYTES:
            raise token_too_long(name, line)


def text_lines(
    location: Location, encoding: str | None = None, split: Split | None = None
) -> Iterator[str]:
    for lines in line_runs(location, encoding, split=split):
        yield from lines


def line_runs(
    location: Location,
    encoding: str | None = None,
    transport_params: TransportParams = None,
    split: Split | None = None,
) -> Iterator[list[str]]:
    """Yield a file's lines in short lists, each with its LF, as ``corpus_file`` would number them.

    A token of `split` that is over the limit is refused before its whole line is read.
    """
    name = display_name(location)
    parts: list[bytes] = []
    number, unspaced = 1, 0
    for chunk in line_chunks(location, encoding, transport_params):
        unspaced = 0 if chunk.endswith(tuple(_SPACES)) else unspaced + len(chunk)
        if not split and unspaced > MAX_UNSPACED_BYTES:
            raise ValueError(
                f"{name}, line {number}: over {MAX_UNSPACED_BYTES:,} bytes with no space or line "
                "end, which is the limit. Check that this is the right file."
            )
        lines = io.BytesIO(chunk).readlines()
        if split and max(map(len, lines)) > MAX_TOKEN_BYTES:
            for its_number, part in enumerate(lines, number):
                refuse_long_tokens(part.decode(errors="ignore"), split, name, its_number)
        unfinished = [] if chunk.endswith(b"\n") else [lines.pop()]
        if lines:
            lines[0], parts = b"".join([*parts, lines[0]]), []
        parts += unfinished
        try:
            for start in range(0, len(lines), _LINES_AT_ONCE):
                yield list(map(bytes.decode, lines[start : start + _LINES_AT_ONCE]))
        except UnicodeDecodeError as error:
            raise undecodable(name, number + lines.index(error.object), error) from None
        number += len(lines)
