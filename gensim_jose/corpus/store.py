"""Batches kept as blocks in one file, and read back in shuffled groups."""

from __future__ import annotations

import os
import threading
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np

from gensim_jose.core.batch import Batch, offsets_of, regroup

# Large enough that reading blocks in random order is as fast as reading them in turn.
BLOCK_TOKENS = 1 << 16


class Block(NamedTuple):
    """Where a block is, and what it holds: tags, two lengths a piece, then tokens."""

    position: int
    pieces: int
    tags: int
    tokens: int
    checksum: int

    @property
    def size(self) -> int:
        return 8 * self.tags + 8 * self.pieces + 4 * self.tokens


def write_blocks(batches: Iterable[Batch], stream: IO[bytes]) -> Iterator[tuple[Block, Batch]]:
    """Append batches to a stream, little-endian, and yield each block as it is written."""
    for batch in regroup(batches, BLOCK_TOKENS):
        numbers = np.concatenate([batch.lengths, batch.tag_counts, batch.tokens], dtype="<i4")
        data = batch.tags.astype("<i8").tobytes() + numbers.tobytes()
        position = stream.tell()
        try:
            stream.write(data)
            stream.flush()
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot store the encoded corpus after {position:,} bytes: {error.strerror}. "
                "It takes 4 bytes a token. Free some space, or choose another folder "
                "(temp_dir= for training).",
            ) from error
        counts = len(batch), len(batch.tags), len(batch.tokens)
        yield Block(position, *counts, zlib.crc32(data)), batch


class BlockStore:
    """Reads blocks from a stream, on any thread."""

    def __init__(self, stream: IO[bytes], blocks: list[Block], name: str) -> None:
        self.blocks = blocks
        self._stream = stream
        self._name = name
        self._lock = threading.Lock()
        self._verified: set[int] = set()

    def append(self, batch: Batch) -> None:
        with self._lock:
            self._stream.seek(0, os.SEEK_END)
            self.blocks.extend(block for block, _ in write_blocks([batch], self._stream))

    def read(self, number: int) -> Batch:
        block = self.blocks[number]
        with self._lock:
            self._stream.seek(block.position)
            data = self._stream.read(block.size)
        if len(data) < block.size or (
            number not in self._verified and zlib.crc32(data) != block.checksum
        ):
            raise ValueError(f"{self._name} is damaged at byte {block.position:,}; encode it again")
        self._verified.add(number)
        numbers = np.frombuffer(data, "<i4", offset=8 * block.tags)
        return Batch(
            numbers[2 * block.pieces :],
            offsets_of(numbers[: block.pieces]),
            np.frombuffer(data, "<i8", block.tags),
            offsets_of(numbers[block.pieces : 2 * block.pieces]),
        )

    def __iter__(self) -> Iterator[Batch]:
        return map(self.read, range(len(self.blocks)))

    def close(self) -> None:
        self._stream.close()
