"""Turns chunks of space-separated UTF-8 text into batches of token ids, with the compiled scanner.

1. Worker threads scan the chunks. Each scan numbers the words within its own chunk.
2. The calling thread takes the scans in order, and maps their word numbers to the lexicon's ids.
3. It yields each line as a document, and carries an incomplete last line over to the next chunk.
"""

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

# A function that is called with the words of each document, in order. A very long line of a file
# may take several calls.
Observer = Callable[[Sequence[Any]], None]

# ``SeenWords`` saves looking up every chunk's common words in the lexicon. It is reset when it has
# more words than this, to limit its memory.
_SEEN_WORDS = 400_000
# Merging the chunks' words is serial, so more scanning threads than this would not help.
_MAX_SCANNERS = 4


class Chunk(NamedTuple):
    """Lines of space-separated words. The last line may continue in the next chunk."""

    file_name: str
    first_line: int
    data: bytes


class _ScanResult(NamedTuple):
    """The result of scanning one chunk."""

    chunk: Chunk
    words: bytes  # the chunk's distinct words, each followed by LF
    counts: Indices
    tokens: Tokens  # indices into the distinct words
    line_ends: Indices  # the number of tokens before each LF
    word_hashes: Hashes
    line_hashes: Hashes  # the first hash ignores any part of its line in an earlier chunk

    def decode(self, words: bytes, places: Indices) -> list[str]:
        """Decode LF-terminated `words`. `places` are their indices in ``self.words``.

        Raise an error with the line number if a word is too long or is not valid UTF-8.
        """
        ends = np.flatnonzero(np.frombuffer(words, np.uint8) == ord("\n"))
        for too_long in np.flatnonzero(np.diff(ends, prepend=-1) > text.MAX_TOKEN_BYTES + 1):
            line = self._line_of(places[too_long])
            raise ValueError(
                f"{self.chunk.file_name}, line {line}: a token is longer than the limit of "
                f"{text.MAX_TOKEN_BYTES:,} bytes. Separate the words with spaces."
            )
        try:
            return words.decode().split("\n")[:-1]
        except UnicodeDecodeError as error:
            line = self._line_of(places[words.count(b"\n", 0, error.start)])
            raise text.undecodable(self.chunk.file_name, line, error) from None

    def _line_of(self, word: int) -> int:
        """Return the number of the line where the distinct word with this index first occurs."""
        first_token = np.argmax(self.tokens == word)
        return self.chunk.first_line + int(np.searchsorted(self.line_ends, first_token, "right"))


def _scan_chunk(chunk: Chunk, wants_hashes: bool) -> _ScanResult:
    words, counts, tokens, line_ends = scan(chunk.data)
    word_hashes = line_hashes = np.empty(0, np.int64)
    if wants_hashes:
        word_hashes = hash_lines(words, len(counts))
        bounds = np.concatenate([[0], line_ends, [len(tokens)]], dtype=np.int64)
        line_hashes = hash_documents(word_hashes, tokens, bounds)
    return _ScanResult(chunk, words, counts, tokens, line_ends, word_hashes, line_hashes)


def scan_lines(
    chunks: Iterable[Chunk],
    lexicon: Lexicon,
    workers: int,
    wants_hashes: bool,
    observe: Observer | None,
) -> Batches:
    """Yield batches in which each line is a document, tagged with its index from 0.

    If `wants_hashes`, the documents' hashes are added to the lexicon's metadata.
    """
    # `ids` maps the word numbers of `seen` to the lexicon's ids.
    seen, ids = SeenWords(), np.empty(0, np.int32)
    line, carried_tokens, carried_hash = 0, np.empty(0, np.int32), EMPTY_HASH
    scans = map_ahead(
        lambda chunk: _scan_chunk(chunk, wants_hashes), chunks, min(workers, _MAX_SCANNERS)
    )
    with contextlib.closing(scans):
        for scanned in scans:
            if len(ids) > _SEEN_WORDS:
                seen, ids = SeenWords(), ids[:0]
            numbers, new_words = seen.add(scanned.words)
            words = scanned.decode(new_words, np.flatnonzero(numbers >= len(ids)))
            ids = np.concatenate([ids, lexicon.number_words(words)])
            chunk_ids = ids.take(numbers)
            lexicon.count(chunk_ids, scanned.counts)
            bounds = np.concatenate([[0], scanned.line_ends, [len(scanned.tokens)]], dtype=np.int64)
            if wants_hashes:
                line_hashes = scanned.line_hashes
                # The first line may continue a line of the previous chunk.
                (line_hashes[0],) = hash_documents(
                    scanned.word_hashes, scanned.tokens, bounds[:2], carried_hash
                )
                lexicon.metadata.hashes.append(line_hashes[:-1])
                carried_hash = line_hashes[-1]
            for match in re.finditer(rb"[^\n]+", scanned.chunk.data) if observe else ():
                observe(match[0].decode().split())  # type: ignore[misc]
            tokens = np.concatenate([carried_tokens, chunk_ids.take(scanned.tokens, mode="clip")])
            lengths, steps = np.diff(bounds), np.arange(len(bounds), dtype=np.int64)
            lengths[0] += len(carried_tokens)
            batch = Batch(tokens, offsets_of(lengths), line + steps[:-1], steps).split_into_pieces()
            # The last piece follows the chunk's last LF, so it continues in the next chunk.
            yield batch.slice(0, len(batch) - 1)
            carried_tokens, line = batch.tokens[batch.offsets[-2] :], line + len(scanned.line_ends)
