"""Decompresses multi-stream bzip2 and xz files, and detects damage in any of their streams.

The standard library treats a later stream that fails to decode as trailing garbage, and ends the
file there without an error. Parallel compressors and ``cat`` both produce multi-stream files.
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


class MultiStreamReader(io.RawIOBase):
    """A readable stream of the decompressed contents of `source`, whose format is `suffix`."""

    def __init__(self, source: IO[bytes], suffix: str) -> None:
        self._source, self._new_decompressor = source, DECOMPRESSORS[suffix]
        self._decompressor = self._new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            compressed = b""
            if self._decompressor.eof:
                compressed = self._decompressor.unused_data.lstrip(b"\0")  # xz allows this padding
                while not compressed:
                    if not (more := self._source.read(_READ_BYTES)):
                        return 0
                    compressed = more.lstrip(b"\0")
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input and not (
                compressed := self._source.read(_READ_BYTES)
            ):
                raise EOFError("the archive ends in the middle of a stream")
            if data := self._decompressor.decompress(compressed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
