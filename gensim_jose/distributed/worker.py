"""One actor: it reads shards, trains its share of the lines, and merges its share of the rows."""

from __future__ import annotations

import copy
import itertools
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gensim_jose import files, sphere, vocabulary, weights, workers
from gensim_jose.batch import Batch, Floats, Indices, regroup
from gensim_jose.corpus.encoded import EncodedCorpus
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.readers import FileReader
from gensim_jose.distributed import dealing, merging
from gensim_jose.distributed.checkpoints import State, read_state, write_state
from gensim_jose.distributed.merging import Rows
from gensim_jose.feed import Feed
from gensim_jose.jose_inner import Kernel
from gensim_jose.parallel import map_ahead

_DEALT_TOKENS = 1 << 21


class Shard(NamedTuple):
    location: str
    first_line: int
    lines: int
    tokens: int


class Worker:
    """Word and context rows are stacked in one matrix; worker k merges rows k, k + n, ..."""

    def __init__(self, number: int, count: int, threads: int, reading: dict[str, Any]) -> None:
        self.number, self.count, self.threads, self.reading = number, count, threads, reading

    def _reader(self, location: str) -> FileReader:
        return FileReader(location, workers=self.threads, may_be_empty=True, **self.reading)

    def ready(self) -> None:
        """Returns once Ray has started, or restarted, this actor."""

    def census(
        self, location: str, max_vocab_size: int | None
    ) -> tuple[list[str], Indices, int, int]:
        found = vocabulary.take_census(self._reader(location), max_vocab_size)
        return found.words, found.counts, found.documents, found.tokens

    def set_up(self, model: Any, shards: list[Shard], total_lines: int) -> None:
        """Take a copy of the model, which has words but no documents, and start to read."""
        self.model = model = copy.copy(model)
        self.rows: Floats = np.concatenate([model.wv.vectors, model.syn1neg])
        model.wv.vectors, model.syn1neg = np.split(self.rows, 2)
        self.lines = dealing.lines_of(self.number, self.count, total_lines)
        model.dv.index_to_key = range(len(self.lines))  # a list would take 36 bytes a document
        model.dv.expandos = {
            "word_count": np.zeros(len(self.lines), np.int64),
            "is_wordless": np.ones(len(self.lines), bool),
        }
        model.dv.vectors = np.empty((len(self.lines), model.vector_size), np.float32)
        sphere.fill_random(
            model.dv.vectors, [model.seed, 2, self.number], weights.POLE * model.refine
        )
        self.corpus = EncodedCorpus._appendable(self.reading["temp_dir"])
        self.unread = regroup(
            itertools.chain.from_iterable(map(self._encode, shards)), _DEALT_TOKENS
        )

    def _encode(self, shard: Shard) -> Iterator[Batch]:
        lines = tokens = 0
        for batch in self._reader(shard.location).read(Lexicon(self.model.wv.key_to_index)):
            lines, tokens = lines + batch.document_count, tokens + len(batch.tokens)
            if lines > shard.lines:
                break
            yield replace(batch, tags=batch.tags + shard.first_line)
        if (lines, tokens) != (shard.lines, shard.tokens):
            raise ValueError(f"{files.display_name(shard.location)} changed after it was counted")

    def deal(self) -> tuple[Any, ...]:
        """Read on. Returns whether there was more, then a batch for each worker."""
        batch = next(self.unread, None)
        return (
            (False, *[None] * self.count)
            if batch is None
            else (True, *dealing.deal(batch, self.count))
        )

    def receive(self, *parts: Batch | None) -> None:
        for batch in filter(None, parts):
            np.add.at(self.model.dv.expandos["word_count"], batch.tags, batch.lengths)
            self.corpus._append(batch)

    def restore(self, state: State | str | None) -> None:
        """Go back to a checkpoint, or stay at the start. ``owned_rows`` has the part to share."""
        self.base = self.rows[self.number :: self.count].copy()
        if isinstance(state, str):
            state = read_state(state, self.reading["transport_params"])
        if state is not None:
            self.base[:], self.model.dv.vectors[:] = state
        self.feed = Feed(self.model, self.corpus)
        self.kernel = Kernel(
            weights.rule_of(self.model), weights.training_weights(self.model), True
        )
        self.probe = np.random.default_rng(0).standard_normal(self.rows.shape[1], np.float32)

    def owned_rows(self) -> Rows:
        return Rows(np.arange(len(self.base)), self.base)

    def checkpoint(self, location: str | None) -> tuple[State | None, bool]:
        """Write the state, or return it for the object store; and a small sign of success."""
        state = State(self.base, self.model.dv.vectors)
        if location is None:
            return state, True
        write_state(location, state, self.reading["transport_params"])
        return None, True

    def begin_epoch(self, number: int, first_alpha: float, last_alpha: float) -> None:
        random = np.random.default_rng([self.model.seed, 3, number, self.number])
        total = self.corpus.total_words
        self.epoch = workers.Epoch(
            number, first_alpha, last_alpha, random, None, total, lambda *_: None
        )
        order = random if self.model.shuffle else None
        self.slices = workers.slices(self.feed.batches(order), self.model.batch_words, order)

    def _jobs_until(self, tokens: float) -> Iterator[tuple[Any, ...]]:
        while self.epoch.tokens < tokens and (work := next(self.slices, None)):
            yield work.batch, work.order, *self.epoch.advance(work.documents, work.tokens)

    def train(self, fraction: float) -> tuple[Any, ...]:
        """Train up to a fraction of the epoch.

        Returns loss, pairs, seconds and bytes sent; then, for each worker, the touched rows
        that it merges.
        """
        # A row's product with a random vector shows whether it moved, without a second copy.
        before = self.rows @ self.probe
        started = time.perf_counter()
        jobs = self._jobs_until(fraction * self.corpus.total_words)
        results = list(map_ahead(lambda job: self.kernel.train(*job), jobs, self.threads))
        seconds = time.perf_counter() - started
        is_touched = self.rows @ self.probe != before
        parts: list[Rows | None] = []
        for owner in range(self.count):
            numbers = np.flatnonzero(is_touched[owner :: self.count])
            parts.append(Rows(numbers, self.rows.take(numbers * self.count + owner, axis=0)))
        self.own_part, parts[self.number] = parts[self.number], None
        _, loss, pairs = np.sum([(0, 0, 0), *results], axis=0)
        return (loss, pairs, seconds, sum(part.nbytes for part in parts if part)), *parts

    def merge(self, *versions: Rows | None) -> Rows:
        return merging.merge(self.base, [version or self.own_part for version in versions])  # type: ignore[misc]

    def apply(self, *merged: Rows) -> int:
        """Take over every worker's merged rows. Returns the bytes that came from the others."""
        for owner, part in enumerate(merged):
            self.rows[part.numbers * self.count + owner] = part.values
        return sum(part.nbytes for part in merged) - merged[self.number].nbytes

    def finish(self) -> None:
        model = self.model
        weights.settle(model)
        if model.refine:
            model.workers = self.threads
            workers.Trainer(model, self.feed).finish()

    def word_rows(self) -> Floats:
        return self.rows

    def documents(self) -> tuple[Indices, Floats, dict[str, Any]]:
        return self.lines, self.model.dv.vectors, self.model.dv.expandos

    def write_documents(self, folder: str, trained: bool) -> None:
        """Write the lines first, which shows early that the folder can be written."""
        array, kind = (self.model.dv.vectors, "vectors") if trained else (self.lines, "lines")
        name = f"{folder}/documents-{self.number:05}-of-{self.count:05}.{kind}.npy"
        with files.writing(name, self.reading["transport_params"]) as stream:
            files.write_array(stream, array)
