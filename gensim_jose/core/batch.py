"""``Batch``, the format in which every corpus reaches the kernel, and common array type aliases."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Numbers = NDArray[np.float64]
Tokens = NDArray[np.int32]
Indices = NDArray[np.int64]
Hashes = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Long documents are cut into pieces of this many tokens, so that several workers can train one
# document. The last piece of a document is always shorter, even if it has to be empty, so a short
# piece marks the end of a document.
PIECE_TOKENS = 10_000


def offsets_of(lengths: Sequence[int] | NDArray[Any]) -> Indices:
    """Return the start of each of several consecutive segments, followed by the end of the last."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def spans(starts: Indices, lengths: Indices) -> Indices:
    """Concatenate ``range(start, start + length)`` for each start and length."""
    offsets = offsets_of(lengths)
    indices = np.repeat(starts - offsets[:-1], lengths)
    indices += np.arange(offsets[-1])
    return indices


@dataclass(frozen=True)
class Batch:
    """A sequence of document pieces, stored in flat arrays like the rows of a CSR matrix.

    Piece i has the token ids ``tokens[offsets[i]:offsets[i + 1]]`` and the tags
    ``tags[tag_offsets[i]:tag_offsets[i + 1]]``. Most documents are a single piece; see
    ``PIECE_TOKENS``.

    In a batch for the kernel, tokens are row numbers of ``wv`` and tags are row numbers of ``dv``.
    A word or tag that the model does not know is -1.
    """

    tokens: Tokens
    offsets: Indices
    tags: Indices
    tag_offsets: Indices

    @classmethod
    def untagged(cls, tokens: Tokens, offsets: Indices) -> Batch:
        return cls(tokens, offsets, np.empty(0, np.int64), np.zeros(len(offsets), np.int64))

    @classmethod
    def join(cls, batches: Sequence[Batch]) -> Batch:
        """Concatenate batches."""
        if len(batches) == 1:
            return batches[0]
        return cls(
            np.concatenate([batch.tokens for batch in batches]),
            offsets_of(np.concatenate([batch.lengths for batch in batches])),
            np.concatenate([batch.tags for batch in batches]),
            offsets_of(np.concatenate([batch.tag_counts for batch in batches])),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Indices:
        return np.diff(self.offsets)

    @property
    def tag_counts(self) -> Indices:
        return np.diff(self.tag_offsets)

    @property
    def is_last(self) -> NDArray[np.bool_]:
        """Whether each piece is the last piece of its document."""
        return self.lengths < PIECE_TOKENS

    @property
    def has_known_word(self) -> NDArray[np.bool_]:
        """Whether each piece contains at least one word of the vocabulary."""
        result = self.lengths > 0
        if result.any():
            result[result] = np.maximum.reduceat(self.tokens, self.offsets[:-1][result]) >= 0
        return result

    @property
    def document_count(self) -> int:
        return int(np.count_nonzero(self.is_last))

    def slice(self, start: int, stop: int) -> Batch:
        """Return the pieces from `start` to `stop`, without copying their tokens or tags."""
        offsets = self.offsets[start : stop + 1]
        tag_offsets = self.tag_offsets[start : stop + 1]
        return Batch(
            self.tokens[offsets[0] : offsets[-1]],
            offsets - offsets[0],
            self.tags[tag_offsets[0] : tag_offsets[-1]],
            tag_offsets - tag_offsets[0],
        )

    def take(self, pieces: Indices) -> Batch:
        """Return a copy of the pieces with the given indices, in that order."""
        lengths = self.offsets[pieces + 1] - self.offsets[pieces]
        tag_counts = self.tag_offsets[pieces + 1] - self.tag_offsets[pieces]
        return Batch(
            self.tokens.take(spans(self.offsets[pieces], lengths)),
            offsets_of(lengths),
            self.tags.take(spans(self.tag_offsets[pieces], tag_counts)),
            offsets_of(tag_counts),
        )

    def join_pieces(self) -> Batch:
        """Join the pieces of each document. The batch must not end in the middle of a document."""
        last = np.flatnonzero(self.is_last)
        if len(last) == len(self):
            return self
        tag_counts = self.tag_counts[last]
        return Batch(
            self.tokens,
            np.append(0, self.offsets[last + 1]),
            self.tags[spans(self.tag_offsets[last], tag_counts)],
            offsets_of(tag_counts),
        )

    def split_into_pieces(self) -> Batch:
        """Cut whole documents into pieces. Every piece gets all of its document's tags."""
        piece_counts = self.lengths // PIECE_TOKENS + 1
        if piece_counts.sum() == len(self):
            return self
        documents = np.repeat(np.arange(len(self)), piece_counts)
        starts = self.offsets[documents] + PIECE_TOKENS * spans(
            np.zeros_like(piece_counts), piece_counts
        )
        tag_counts = self.tag_counts[documents]
        return Batch(
            self.tokens,
            np.append(starts, self.offsets[-1]),
            self.tags[spans(self.tag_offsets[documents], tag_counts)],
            offsets_of(tag_counts),
        )


Batches = Generator[Batch, None, None]


def cut_points(lengths: Indices, size: int, offset: int = 0) -> Indices:
    """Return the piece indices that divide a sequence of pieces into groups of about `size` tokens.

    Each piece counts as one token more than its length, which limits the number of empty pieces in
    a group. `offset` is the count of the pieces that came before these.
    """
    groups = (offset + offsets_of(lengths + 1)) // size
    return np.flatnonzero(np.diff(groups)) + 1


def regroup(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Yield the pieces in batches of about `size` tokens, cut regardless of the input's batches."""
    pending: list[Batch] = []
    offset = 0
    for batch in batches:
        start = 0
        for stop in cut_points(batch.lengths, size, offset):
            yield Batch.join([*pending, batch.slice(start, stop)])
            pending, start = [], stop
        if start < len(batch):
            pending.append(batch.slice(start, len(batch)))
        offset += len(batch.tokens) + len(batch)
    if pending:
        yield Batch.join(pending)
