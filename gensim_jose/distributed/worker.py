"""One actor: it reads shards, trains its share of the lines, and merges its share of the rows."""

from __future__ import annotations

import copy
import functools
import itertools
import os
import time
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core import sphere
from gensim_jose.core.batch import Batch, Batches, Floats, Hashes, Indices, regroup
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.census import take_census
from gensim_jose.corpus.encoded import TemporaryCorpus
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.readers import DocumentReader, FileReader, Reading
from gensim_jose.corpus.scanning import Observer
from gensim_jose.distributed import dealing, merging
from gensim_jose.distributed.checkpoints import State, read_state, write_state
from gensim_jose.distributed.merging import Rows
from gensim_jose.jose import JoSE
from gensim_jose.jose_inner import normalise_rows
from gensim_jose.model import concentration
from gensim_jose.model.concentration import Evidence, Sums
from gensim_jose.model.documents import Documents, NewRows
from gensim_jose.model.settings import TrainingSettings
from gensim_jose.storage import files
from gensim_jose.storage.locations import display_name, extended
from gensim_jose.training import finish, progress
from gensim_jose.training.cpu import CpuBackend, Slice, Threading
from gensim_jose.training.feed import Feed
from gensim_jose.training.schedule import Schedule

_DEALT_TOKENS = 1 << 21


class Shard(NamedTuple):
    location: str
    first_line: int
    lines: int
    tokens: int
    checksum: int


class _Checksummed:
    """A reader that notes the order of the tokens and the lines' lengths, however batched."""

    def __init__(self, reader: FileReader) -> None:
        self._reader = reader
        self.of_tokens = self.of_lengths = 0

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        for batch in self._reader.read(lexicon, observe):
            self.of_tokens = zlib.crc32(batch.tokens.astype("<i4").data, self.of_tokens)
            self.of_lengths = zlib.crc32(batch.lengths.astype("<i4").data, self.of_lengths)
            yield batch


class Worker:
    """Word and context rows are stacked in one matrix; worker k merges rows k, k + n, ..."""

    def __init__(
        self, number: int, count: int, threads: int, reading: Reading, home: Mapping[str, str]
    ) -> None:
        os.environ.update(home)  # where credentials are kept; see ``cluster._private``
        self.number, self.count = number, count
        self.reading = replace(reading, workers=threads)

    def _reader(self, location: str, wants_hashes: bool = False) -> FileReader:
        return FileReader(
            [location], replace(self.reading, keeps_tags=wants_hashes), may_be_empty=True
        )

    def ready(self) -> None:
        """Returns once Ray has started, or restarted, this actor."""

    def census(
        self, location: str, max_vocab_size: int | None, wants_hashes: bool
    ) -> tuple[list[str], Indices, Hashes, Shard]:
        reader = _Checksummed(self._reader(location, wants_hashes))
        found = take_census(reader, max_vocab_size, keeps_tags=wants_hashes)
        checksum = reader.of_tokens ^ reader.of_lengths
        return (
            found.words,
            found.counts,
            found.tags.hashes,
            Shard(location, 0, found.documents, found.tokens, checksum),
        )

    def set_up(self, model: JoSE, shards: list[Shard], total_lines: int) -> None:
        """Take a copy of the model, which has words but no documents, and start to read."""
        self.model = model = copy.copy(model)
        model.workers, model.dv = self.reading.workers, Documents(model.vector_size)
        self.embedding = embedding = model.embedding
        self.settings = TrainingSettings.read(vars(model))
        # The driver reports on the whole epoch, of which this worker sees only parts.
        self.threads = Threading.silent(model)
        self.rows: Floats = np.concatenate([embedding.wv.vectors, embedding.contexts])
        embedding.wv.vectors, embedding.contexts = np.split(self.rows, 2)
        self.lines = dealing.lines_of(self.number, self.count, total_lines)
        tags = range(len(self.lines))
        vectors = np.empty((len(tags), embedding.vector_size), np.float32)
        sphere.fill_random(vectors, [self.settings.seed, 2, self.number], self.settings.start_bias)
        untrained = NewRows.of_unknown_texts(vectors)._replace(is_wordless=np.ones(len(tags), bool))
        model.dv.insert(tags, untrained)
        model.dv.index_to_key = tags  # a list takes 36 bytes a document
        self.corpus = TemporaryCorpus(DocumentReader([]), self.reading.temp_dir, known={})
        self.unread = regroup(
            itertools.chain.from_iterable(map(self._encode, shards)), _DEALT_TOKENS
        )

    def _encode(self, shard: Shard) -> Iterator[Batch]:
        lines = tokens = 0
        for batch in self._reader(shard.location).read(Lexicon(self.embedding.wv.key_to_index)):
            lines, tokens = lines + batch.document_count, tokens + len(batch.tokens)
            if lines > shard.lines:
                break
            yield replace(batch, tags=batch.tags + shard.first_line)
        if (lines, tokens) != (shard.lines, shard.tokens):
            raise ValueError(f"{display_name(shard.location)} changed after it was counted")

    def deal(self) -> tuple[Any, ...]:
        """Read on. Returns whether there was more, then a batch for each worker."""
        batch = next(self.unread, None)
        if batch is None:
            return False, *[None] * self.count
        return True, *dealing.deal(batch, self.count)

    def receive(self, *parts: Batch | None) -> None:
        dv = self.model.dv
        for batch in filter(None, parts):
            np.add.at(dv.word_counts, batch.tags, batch.lengths)
            dv.doc_counts[batch.tags] = 1
            self.corpus.contents.append(batch)

    def restore(self, state: State | str | None) -> None:
        """Go back to a checkpoint, or stay at the start. ``owned_rows`` has the part to share."""
        self.base = self.rows[self.number :: self.count].copy()
        if isinstance(state, str):
            state = read_state(state, self.reading.transport_params)
        if state is not None:
            self.base[:], self.model.dv.vectors[:] = state
        feed = Feed(self.model, self.corpus, tags_are_rows=True)
        self.backend = CpuBackend(self.model, feed, self.threads)
        self.probe = np.random.default_rng(0).standard_normal(self.rows.shape[1], np.float32)

    def owned_rows(self) -> Rows:
        return Rows(np.arange(len(self.base)), self.base)

    def checkpoint(self, location: str | None) -> tuple[State | None, bool]:
        """Write the state, or return it for the object store; and a small sign of success."""
        state = State(self.base, self.model.dv.vectors)
        if location is None:
            return state, True
        write_state(location, state, self.reading.transport_params)
        return None, True

    def begin_epoch(self, schedule: Schedule) -> None:
        own_part = replace(schedule, total_words=self.corpus.total_words)
        seed = [self.settings.seed, 3, schedule.done, self.number]
        self.epoch = own_part.next_epoch(seed, progress.ignore)
        self.work = self.backend.work_of(self.epoch, self.settings)

    def _work_until(self, tokens: float) -> Iterator[Slice]:
        while self.epoch.tokens < tokens and (part := next(self.work, None)):
            yield part

    def train(self, fraction: float) -> tuple[Any, ...]:
        """Train up to a fraction of the epoch.

        Returns loss, pairs, seconds and bytes sent; then, for each worker, the touched rows
        that it merges.
        """
        # A row's product with a random vector shows whether it moved, without a second copy.
        before = self.rows @ self.probe
        started = time.perf_counter()
        self.epoch.results.clear()
        work = self._work_until(fraction * self.corpus.total_words)
        self.backend.train_on(work, self.epoch, self.settings)
        normalise_rows(self.rows, sphere.TOLERANCE)
        seconds = time.perf_counter() - started
        is_touched = self.rows @ self.probe != before
        parts: list[Rows | None] = []
        for owner in range(self.count):
            numbers = np.flatnonzero(is_touched[owner :: self.count])
            parts.append(Rows(numbers, self.rows.take(numbers * self.count + owner, axis=0)))
        self.own_part, parts[self.number] = parts[self.number], None
        sent = sum(part.nbytes for part in parts if part)
        return (self.epoch.loss, self.epoch.pairs, seconds, sent), *parts

    def merge(self, *versions: Rows | None) -> Rows:
        return merging.merge(self.base, [version or self.own_part for version in versions])  # type: ignore[misc]

    def apply(self, *merged: Rows) -> int:
        """Take over every worker's merged rows. Returns the bytes that came from the others."""
        for owner, part in enumerate(merged):
            self.rows[part.numbers * self.count + owner] = part.values
        return sum(part.nbytes for part in merged) - merged[self.number].nbytes

    def begin_finish(self, tokens: int) -> None:
        self.backend.sync(self.settings)
        finish.begin(self.embedding, self.settings)
        self.learner = concentration.Learner(self.embedding, tokens)

    def gather(self, pooled_weight: float) -> tuple[Sums | None, ...]:
        """Sum these documents by word. Returns no report, then a run of words for each worker."""
        by_word, overall = self.backend.gather(self.settings, pooled_weight, self.learner.keep)
        return None, *(Sums(part, overall) for part in np.array_split(by_word, self.count))

    def measure(self, *parts: Sums) -> Evidence:
        by_word, overall = (functools.reduce(np.add, each) for each in strict_zip(*parts))
        return concentration.measure(Sums(by_word, overall))

    def learn(self, *parts: Evidence) -> None:
        evidence = Evidence(*(np.concatenate(each) for each in strict_zip(*parts)))
        self.learner.take(evidence, self.settings)

    def blend(self) -> None:
        finish.blend(self.backend, self.settings)

    def word_attributes(self) -> dict[str, np.ndarray]:
        return dict(self.embedding.wv.expandos)

    def word_rows(self) -> Floats:
        return self.rows

    def documents(self) -> tuple[Indices, NewRows]:
        dv = self.model.dv
        marks = dv.is_wordless, dv.is_label
        return self.lines, NewRows(dv.vectors, dv.hashes, dv.word_counts, dv.doc_counts, *marks)

    def write_documents(self, folder: str, trained: bool) -> None:
        """Write the lines first, which shows early that the folder can be written."""
        array, kind = (self.model.dv.vectors, "vectors") if trained else (self.lines, "lines")
        name = extended(folder, f"/documents-{self.number:05}-of-{self.count:05}.{kind}.npy")
        with files.writing(name, self.reading.transport_params, self.reading.temp_dir) as stream:
            files.write_array(stream, array)
