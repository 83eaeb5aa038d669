"""Stores batches as checksummed blocks in one file, from which they can be read in any order."""

from __future__ import annotations

import os
import threading
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np

from gensim_jose.core.batch import Batch, offsets_of, regroup

# Blocks are large enough that reading them in random order is as fast as reading them sequentially.
BLOCK_TOKENS = 1 << 16


class Block(NamedTuple):
    """The position, sizes and CRC-32 of one stored batch.

    A block consists of the tags (int64), then the length of each piece, the number of tags of each
    piece, and the tokens (all int32). An ``EncodedCorpus`` file stores these fields in this order.
    """

    position: int
    pieces: int
    tags: int
    tokens: int
    checksum: int

    @property
    def size(self) -> int:
        """The block's size in bytes."""
        return 8 * self.tags + 8 * self.pieces + 4 * self.tokens


def write_blocks(batches: Iterable[Batch], stream: IO[bytes]) -> Iterator[tuple[Block, Batch]]:
    """Append batches to `stream` as little-endian blocks, and yield each block with its batch."""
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
    """A thread-safe reader of the blocks in a stream. `name` is for error messages."""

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
        """Return a block as a batch. Its checksum is verified the first time that it is read."""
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
