"""From chunks of spaced UTF-8 text to a lexicon's numbers, through the compiled scanner."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gensim_jose.core.batch import Hashes, Indices, Tokens
from gensim_jose.corpus.hashing import EMPTY_HASH, hash_documents, hash_words
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.scanner import SeenWords, scan
from gensim_jose.storage import text

# Bounds the table that spares the lexicon a look-up of every chunk's common words.
_SEEN_WORDS = 400_000


@dataclass(frozen=True)
class Scanned:
    name: str
    chunk: bytes
    words: bytes
    counts: Indices
    tokens: Tokens
    line_ends: Indices

    @classmethod
    def of(cls, chunk: bytes, name: str) -> Scanned:
        return cls(name, chunk, *scan(chunk))

    def decode(self, words: bytes, places: Indices, first_line: int) -> list[str]:
        """Decode some of the distinct words, which hold every byte that is not space."""
        ends = np.flatnonzero(np.frombuffer(words, np.uint8) == ord("\n"))
        too_long = np.flatnonzero(np.diff(ends, prepend=-1) > text.MAX_TOKEN_BYTES + 1)
        if len(too_long):
            raise text.token_too_long(self.name, first_line + self._line_of(places[too_long[0]]))
        try:
            return words.decode().split("\n")[:-1]
        except UnicodeDecodeError as error:
            place = places[words.count(b"\n", 0, error.start)]
            raise text.undecodable(self.name, first_line + self._line_of(place), error) from None

    def _line_of(self, word: int) -> int:
        return int(np.searchsorted(self.line_ends, np.argmax(self.tokens == word), side="right"))


class Translator:
    """Turns each chunk's own word numbers into a lexicon's, and can note each line's hash."""

    def __init__(self, lexicon: Lexicon, notes_hashes: bool) -> None:
        self._lexicon, self._notes_hashes = lexicon, notes_hashes
        self._unfinished_line = EMPTY_HASH
        self._forget()

    def _forget(self) -> None:
        self._seen, self._ids = SeenWords(), np.empty(0, np.int32)
        self._hashes: Hashes = np.empty(0, np.int64)

    def tokens(self, scanned: Scanned, first_line: int) -> Tokens:
        if len(self._ids) > _SEEN_WORDS:
            self._forget()
        numbers, new_words = self._seen.add(scanned.words)
        words = scanned.decode(new_words, np.flatnonzero(numbers >= len(self._ids)), first_line)
        self._ids = np.concatenate([self._ids, self._lexicon.number_words(words)])
        ids = self._ids.take(numbers)
        self._lexicon.count(ids, scanned.counts)
        if self._notes_hashes:
            self._hashes = np.concatenate([self._hashes, hash_words(words)])
            self._note_lines(self._hashes.take(numbers).take(scanned.tokens), scanned.line_ends)
        return ids.take(scanned.tokens)

    def _note_lines(self, token_hashes: Hashes, line_ends: Indices) -> None:
        offsets = np.concatenate([[0], line_ends, [len(token_hashes)]], dtype=np.int64)
        hashes = hash_documents(token_hashes, offsets, self._unfinished_line)
        self._lexicon.notes.hashes.append(hashes[:-1])
        self._unfinished_line = hashes[-1]
