"""bzip2 and xz files of several streams, read strictly.

The standard library takes a later stream that does not decode for trailing rubbish, and ends
the file there without an error. Parallel compressors and ``cat`` both make such files.
"""

from __future__ import annotations

import bz2
import io
import lzma
from collections.abc import Callable
from typing import IO, Any

DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    ".bz2": bz2.BZ2Decompressor,
    ".xz": lzma.LZMADecompressor,
}
_READ_BYTES = 1 << 16


class AllStreams(io.RawIOBase):
    def __init__(self, stored: IO[bytes], suffix: str) -> None:
        self._stored, self._start = stored, DECOMPRESSORS[suffix]
        self._stream = self._start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            compressed = b""
            if self._stream.eof:
                compressed = self._stream.unused_data.lstrip(b"\0")  # xz allows this padding
                while not compressed:
                    if not (more := self._stored.read(_READ_BYTES)):
                        return 0
                    compressed = more.lstrip(b"\0")
                self._stream = self._start()
            elif self._stream.needs_input and not (compressed := self._stored.read(_READ_BYTES)):
                raise EOFError("the archive ends in the middle of a stream")
            if data := self._stream.decompress(compressed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
