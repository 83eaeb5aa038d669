"""Cutting batches into calls of the kernel, and those into jobs for the threads."""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import PIECE_TOKENS, Batch, Indices, Numbers, cut_points, offsets_of
from gensim_jose.jose_inner import Kernel
from gensim_jose.model.settings import TrainingSettings
from gensim_jose.training.schedule import Epoch

# Each job wakes two threads, which need the GIL. So jobs are large until near an epoch's end.
MOST_TOKENS = 1_000_000


class Slices(NamedTuple):
    """A batch's pieces in some order, cut into slices of about equal numbers of tokens."""

    batch: Batch
    order: Indices
    bounds: Indices  # of the slices, within `order`
    documents: Indices  # in each slice
    tokens: Indices

    @classmethod
    def of(cls, batch: Batch, size: int, random: np.random.Generator | None = None) -> Slices:
        order = np.arange(len(batch), dtype=np.int64)
        if random:
            random.shuffle(order)
        lengths = batch.lengths[order]
        starts = np.append(0, cut_points(lengths[:-1], size))
        documents = np.add.reduceat(lengths < PIECE_TOKENS, starts, dtype=np.int64)
        return cls(
            batch, order, np.append(starts, len(order)), documents, np.add.reduceat(lengths, starts)
        )

    def pieces(self, number: int) -> Indices:
        return self.order[self.bounds[number] : self.bounds[number + 1]]


class Call(NamedTuple):
    """The arguments of ``Kernel.train``."""

    batch: Batch
    order: Indices
    first_alpha: float
    last_alpha: float
    seed: int
    halves_anchors: bool


@dataclass
class Job:
    """Some consecutive slices: what gensim's worker loop hands to ``_do_train_job``."""

    kernel: Kernel
    epoch: Epoch
    slices: Slices
    alphas: Numbers  # at every slice's bounds
    seeds: list[int]
    numbers: range  # of this job's slices
    documents: int
    tokens: int
    errors: list[BaseException]
    halves_anchors: bool

    def __len__(self) -> int:
        return self.documents

    @property
    def calls(self) -> Iterator[Call]:
        for n in self.numbers:
            first, last = self.alphas[n : n + 2].tolist()
            pieces = self.slices.pieces(n)
            yield Call(self.slices.batch, pieces, first, last, self.seeds[n], self.halves_anchors)

    def run(self) -> tuple[int, int]:
        """Return the tokens trained on, and read. An error must not end the worker's loop."""
        kept, loss, pairs = 0, 0.0, 0.0
        try:
            for call in self.calls:
                if not self.kernel.stopped:
                    result = self.kernel.train(*call)
                    kept, loss, pairs = kept + result[0], loss + result[1], pairs + result[2]
        except BaseException as error:
            self.errors.append(error)
            self.kernel.stop()
        self.epoch.results.append((kept, loss, pairs))
        return kept, self.tokens


def jobs_of(
    batches: Iterable[Batch],
    kernel: Kernel,
    epoch: Epoch,
    settings: TrainingSettings,
    errors: list[BaseException],
    most_tokens: int,
    halves_anchors: bool,
) -> Iterator[Job]:
    for batch in batches:
        slices = Slices.of(batch, settings.batch_words, epoch.random if settings.shuffle else None)
        left = (epoch.total_words or 0) - epoch.tokens
        alphas, seeds = epoch.advance(slices.documents, slices.tokens)
        documents, tokens = (
            offsets_of(slices.documents).tolist(),
            offsets_of(slices.tokens).tolist(),
        )
        first = 0
        while first < len(seeds):
            size = min(most_tokens, (left - tokens[first]) / (2 * settings.workers))
            stop = bisect.bisect_left(tokens, tokens[first] + size, first + 1, len(seeds))
            sizes = documents[stop] - documents[first], tokens[stop] - tokens[first]
            epoch.on_progress(*sizes)
            numbers = range(first, stop)
            yield Job(kernel, epoch, slices, alphas, seeds, numbers, *sizes, errors, halves_anchors)
            first = stop
