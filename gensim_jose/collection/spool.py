"""A table's texts wait in a temporary file, since a table may be large, or come through a pipe."""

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
    """Takes runs of texts, or else chunks of plain lines, and then gives the texts back."""

    def __init__(self, folder: Location | None) -> None:
        self._folder = os.fspath(folder or tempfile.gettempdir())
        self._file = files.scratch_file(encoded.MEMORY_BYTES, folder)
        self._runs = 0

    def close(self) -> None:
        files.discard(self._file)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with atomic.naming_full_disk(self._folder):
            yield
            self._file.flush()

    def write_lines(self, chunk: bytes) -> None:
        with self._writing():
            self._file.write(chunk)

    def write_run(self, texts: Sequence[str]) -> None:
        with self._writing():
            pickle.dump(texts, self._file)
        self._runs += 1

    def __iter__(self) -> Iterator[str]:
        """Of a line that is too long to store, only a part that is still too long is read."""
        self._file.seek(0)
        for _ in range(self._runs):
            yield from pickle.load(self._file)
        while line := self._file.readline(4 * MAX_CHARACTERS + 8):
            yield line.rstrip(b"\r\n").decode(errors="ignore")
            while not line.endswith(b"\n"):
                line = self._file.readline(CHUNK_BYTES)
