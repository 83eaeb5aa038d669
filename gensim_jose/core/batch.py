"""The one format that every input becomes and the kernel consumes."""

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

# Long documents are cut into pieces of this many tokens, so that all workers can share one.
# A document's last piece is always shorter, if need be empty: that is how its end is known.
PIECE_TOKENS = 10_000


def offsets_of(lengths: Sequence[int] | NDArray[Any]) -> Indices:
    """Return where each of these consecutive runs starts, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def spans(starts: Indices, lengths: Indices) -> Indices:
    """Return ``range(start, start + length)`` for each pair, joined."""
    offsets = offsets_of(lengths)
    places = np.repeat(starts - offsets[:-1], lengths)
    places += np.arange(offsets[-1])
    return places


@dataclass(frozen=True)
class Batch:
    """Pieces of documents: token ids and tags, each with offsets.

    Once a batch is in a model's terms, its tokens are rows of ``wv`` and its tags rows of
    ``dv``, with -1 for what the model does not know.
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
        """Whether each piece ends its document."""
        return self.lengths < PIECE_TOKENS

    @property
    def has_known_word(self) -> NDArray[np.bool_]:
        marks = self.lengths > 0
        if marks.any():
            marks[marks] = np.maximum.reduceat(self.tokens, self.offsets[:-1][marks]) >= 0
        return marks

    @property
    def document_count(self) -> int:
        return int(np.count_nonzero(self.is_last))

    def slice(self, start: int, stop: int) -> Batch:
        offsets = self.offsets[start : stop + 1]
        tag_offsets = self.tag_offsets[start : stop + 1]
        return Batch(
            self.tokens[offsets[0] : offsets[-1]],
            offsets - offsets[0],
            self.tags[tag_offsets[0] : tag_offsets[-1]],
            tag_offsets - tag_offsets[0],
        )

    def take(self, pieces: Indices) -> Batch:
        lengths, tag_counts = (
            each[pieces + 1] - each[pieces] for each in (self.offsets, self.tag_offsets)
        )
        return Batch(
            self.tokens.take(spans(self.offsets[pieces], lengths)),
            offsets_of(lengths),
            self.tags.take(spans(self.tag_offsets[pieces], tag_counts)),
            offsets_of(tag_counts),
        )

    def in_whole_documents(self) -> Batch:
        """Undo ``in_pieces``. The last piece must end a document."""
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

    def in_pieces(self) -> Batch:
        """Cut whole documents into pieces, each with its document's tags."""
        pieces = self.lengths // PIECE_TOKENS + 1
        if pieces.sum() == len(self):
            return self
        owner = np.repeat(np.arange(len(self)), pieces)
        starts = self.offsets[owner] + PIECE_TOKENS * spans(np.zeros_like(pieces), pieces)
        tag_counts = self.tag_counts[owner]
        return Batch(
            self.tokens,
            np.append(starts, self.offsets[-1]),
            self.tags[spans(self.tag_offsets[owner], tag_counts)],
            offsets_of(tag_counts),
        )


Batches = Generator[Batch, None, None]


def cut_points(lengths: Indices, size: int, already: int = 0) -> Indices:
    """Return the indices at which to cut pieces into runs of about `size` tokens.

    Each piece counts one extra, so that a run of empty pieces is bounded too.
    """
    runs = (already + offsets_of(lengths + 1)) // size
    return np.flatnonzero(np.diff(runs)) + 1


def regroup(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Yield the same pieces in batches of about `size` tokens, however they were grouped."""
    held: list[Batch] = []
    seen = 0
    for batch in batches:
        start = 0
        for stop in cut_points(batch.lengths, size, seen):
            yield Batch.join([*held, batch.slice(start, stop)])
            held, start = [], stop
        if start < len(batch):
            held.append(batch.slice(start, len(batch)))
        seen += len(batch.tokens) + len(batch)
    if held:
        yield Batch.join(held)
