"""From chunks of spaced UTF-8 text to batches of token ids, through the compiled scanner."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core.batch import Batch, Batches, Hashes, Indices, Tokens, offsets_of
from gensim_jose.core.parallel import map_ahead
from gensim_jose.corpus.hashing import EMPTY_HASH, hash_documents, hash_lines
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.scanner import SeenWords, scan
from gensim_jose.storage import text

# Called with each document's words, in order.
Observer = Callable[[Sequence[Any]], None]

# Bounds the table that spares the lexicon a look-up of every chunk's common words.
_SEEN_WORDS = 400_000
# Merging the chunks' words is serial, and keeps up with about this many scanners.
_MAX_SCANNERS = 4


class Chunk(NamedTuple):
    """Lines of words with spaces between them. The last line may go on in the next chunk."""

    file_name: str
    first_line: int
    data: bytes


class _Scanned(NamedTuple):
    chunk: Chunk
    words: bytes  # the chunk's distinct words, one a line
    counts: Indices
    tokens: Tokens  # as indices of those words
    line_ends: Indices
    word_hashes: Hashes
    line_hashes: Hashes  # the first as if no earlier chunk had begun that line

    def decode(self, words: bytes, places: Indices) -> list[str]:
        """Decode the distinct words at `places`, or say in which line one is at fault."""
        ends = np.flatnonzero(np.frombuffer(words, np.uint8) == ord("\n"))
        for long in np.flatnonzero(np.diff(ends, prepend=-1) > text.MAX_TOKEN_BYTES + 1):
            raise ValueError(
                f"{self.chunk.file_name}, line {self._line_of(places[long])}: a token is longer "
                f"than the limit of {text.MAX_TOKEN_BYTES:,} bytes. Separate the words with spaces."
            )
        try:
            return words.decode().split("\n")[:-1]
        except UnicodeDecodeError as error:
            line = self._line_of(places[words.count(b"\n", 0, error.start)])
            raise text.undecodable(self.chunk.file_name, line, error) from None

    def _line_of(self, word: int) -> int:
        first_token = np.argmax(self.tokens == word)
        return self.chunk.first_line + int(np.searchsorted(self.line_ends, first_token, "right"))


def _scanned(chunk: Chunk, wants_hashes: bool) -> _Scanned:
    words, counts, tokens, line_ends = scan(chunk.data)
    word_hashes = line_hashes = np.empty(0, np.int64)
    if wants_hashes:
        word_hashes = hash_lines(words, len(counts))
        bounds = np.concatenate([[0], line_ends, [len(tokens)]], dtype=np.int64)
        line_hashes = hash_documents(word_hashes, tokens, bounds)
    return _Scanned(chunk, words, counts, tokens, line_ends, word_hashes, line_hashes)


def scan_lines(
    chunks: Iterable[Chunk],
    lexicon: Lexicon,
    workers: int,
    notes_hashes: bool,
    observe: Observer | None,
) -> Batches:
    """Yield each line as a document, tagged with its number. Its hash goes into the notes."""
    seen, ids = SeenWords(), np.empty(0, np.int32)
    line, unfinished, unfinished_hash = 0, np.empty(0, np.int32), EMPTY_HASH
    scans = map_ahead(lambda c: _scanned(c, notes_hashes), chunks, min(workers, _MAX_SCANNERS))
    with contextlib.closing(scans):
        for scanned in scans:
            if len(ids) > _SEEN_WORDS:
                seen, ids = SeenWords(), ids[:0]
            numbers, new_words = seen.add(scanned.words)
            words = scanned.decode(new_words, np.flatnonzero(numbers >= len(ids)))
            ids = np.concatenate([ids, lexicon.number_words(words)])
            its_ids = ids.take(numbers)
            lexicon.count(its_ids, scanned.counts)
            bounds = np.concatenate([[0], scanned.line_ends, [len(scanned.tokens)]], dtype=np.int64)
            if notes_hashes:
                of_lines = scanned.line_hashes
                (of_lines[0],) = hash_documents(
                    scanned.word_hashes, scanned.tokens, bounds[:2], unfinished_hash
                )
                lexicon.notes.hashes.append(of_lines[:-1])
                unfinished_hash = of_lines[-1]
            for match in re.finditer(rb"[^\n]+", scanned.chunk.data) if observe else ():
                observe(match[0].decode().split())  # type: ignore[misc]
            tokens = np.concatenate([unfinished, its_ids.take(scanned.tokens, mode="clip")])
            lengths, steps = np.diff(bounds), np.arange(len(bounds), dtype=np.int64)
            lengths[0] += len(unfinished)
            batch = Batch(tokens, offsets_of(lengths), line + steps[:-1], steps).in_pieces()
            yield batch.slice(0, len(batch) - 1)
            unfinished, line = batch.tokens[batch.offsets[-2] :], line + len(scanned.line_ends)
