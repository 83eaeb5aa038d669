"""Temporary storage for a table's texts.

The texts are needed several times, but a table may not fit in memory, and a pipe can be read only
once.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import tempfile
from collections.abc import Iterator, Sequence

from gensim_jose.corpus import encoded
from gensim_jose.plugin.texts.database import MAX_CHARACTERS
from gensim_jose.storage import atomic, files
from gensim_jose.storage.locations import Location
from gensim_jose.storage.text import CHUNK_BYTES


class Spool:
    """A sequence of texts that is written once, and can then be iterated over repeatedly.

    Fill it with either ``write_texts`` or ``write_lines``, not both. It moves from memory to a
    temporary file when it grows large. All iterators share one file position, so use one at a time.
    """

    def __init__(self, folder: Location | None) -> None:
        self._folder = os.fspath(folder or tempfile.gettempdir())
        self._file = files.scratch_file(encoded.MEMORY_BYTES, folder)
        self._n_batches = 0

    def close(self) -> None:
        files.discard(self._file)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with atomic.reporting_full_disk(self._folder):
            yield
            self._file.flush()

    def write_lines(self, chunk: bytes) -> None:
        """Append UTF-8 data with one text on each line. The last chunk must end with a newline."""
        with self._writing():
            self._file.write(chunk)

    def write_texts(self, texts: Sequence[str]) -> None:
        with self._writing():
            pickle.dump(texts, self._file)
        self._n_batches += 1

    def __iter__(self) -> Iterator[str]:
        """Yield the texts in order.

        To limit memory, a very long line is truncated. The part that is kept is still longer than
        ``MAX_CHARACTERS``, so callers can tell that it is too long to store.
        """
        self._file.seek(0)
        for _ in range(self._n_batches):
            yield from pickle.load(self._file)
        max_bytes = 4 * MAX_CHARACTERS + 8  # A character takes at most 4 bytes.
        while line := self._file.readline(max_bytes):
            yield line.rstrip(b"\r\n").decode(errors="ignore")
            while not line.endswith(b"\n"):  # Skip the rest of a truncated line.
                line = self._file.readline(CHUNK_BYTES)
