"""One actor: it reads shards, trains its share of the lines, and merges its share of the rows."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import os
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core import sphere
from gensim_jose.core.batch import Batch, Batches, Floats, Hashes, Indices, regroup
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.parallel import Pool
from gensim_jose.corpus.counts import take_census
from gensim_jose.corpus.encoded import TemporaryCorpus
from gensim_jose.corpus.lexicon import Lexicon, look_up
from gensim_jose.corpus.readers import DocumentReader, FileReader, Reading
from gensim_jose.corpus.scanning import Observer
from gensim_jose.distributed import merging, partitioning, splitting
from gensim_jose.distributed.checkpoints import State, read_state, write_state
from gensim_jose.distributed.merging import Packed, Version
from gensim_jose.distributed.splitting import Part
from gensim_jose.plugin.jose import JoSE
from gensim_jose.plugin.kernel.jose_inner import (
    merge_rows,
    normalise_rows,
    pack_rows,
    take_over_rows,
)
from gensim_jose.plugin.model import concentration
from gensim_jose.plugin.model.concentration import Evidence, Sums
from gensim_jose.plugin.model.documents import Documents, NewRows
from gensim_jose.plugin.model.settings import TrainingSettings
from gensim_jose.plugin.training import final_pooling
from gensim_jose.plugin.training.cpu import CpuBackend, Threading
from gensim_jose.plugin.training.feed import Feed
from gensim_jose.plugin.training.jobs import Job
from gensim_jose.plugin.training.schedule import Schedule
from gensim_jose.storage import arrays, files
from gensim_jose.storage.locations import display_name, extended

_DEALT_TOKENS = 1 << 21


class Counted(NamedTuple):
    part: Part  # with the actor that has counted it
    first_line: int
    lines: int
    tokens: int
    checksum: int  # for formats 1 and 2
    hash_sum: int  # of the lines
    placed_hash_sum: int  # of each line's hash times its place in the part


class Report(NamedTuple):
    loss: float  # in the epoch so far
    pairs: float
    seconds: float  # of training, in this round
    bytes_sent: int


class _Checksummed:
    """A reader that notes the lines' hashes and lengths and the tokens' order, however batched."""

    def __init__(self, reader: FileReader) -> None:
        self._reader = reader
        self.of_tokens = self.of_lengths = 0

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        for batch in self._reader.read(lexicon, observe):
            self.of_tokens = zlib.crc32(batch.tokens.astype("<i4").data, self.of_tokens)
            self.of_lengths = zlib.crc32(batch.lengths.astype("<i4").data, self.of_lengths)
            yield batch
        self.hashes: Hashes = np.concatenate([np.empty(0, np.int64), *lexicon.notes.hashes])


class Worker:
    """Word and context rows are stacked in one matrix; worker k merges rows k, k + n, ..."""

    def __init__(
        self, number: int, count: int, threads: int, reading: Reading, home: Mapping[str, str]
    ) -> None:
        os.environ.update(home)  # where credentials are kept; see ``cluster._private``
        self.number, self.count = number, count
        self.reading = replace(reading, workers=threads)
        self.counted: dict[Part, TemporaryCorpus] = {}
        # A round is trained in the background, so that this actor can merge the one before it.
        self.pool, self.background = Pool(threads), Pool(1)

    def _reader(self, part: Part, wants_hashes: bool = False) -> FileReader:
        reading = replace(self.reading, keeps_tags=wants_hashes)
        return FileReader([part.location], reading, may_be_empty=True, span=part.span)

    def ready(self) -> None:
        """Returns once Ray has started, or restarted, this actor."""

    def split(self, locations: list[str]) -> list[Part]:
        """The driver may be on a machine that does not have the files."""
        return splitting.split(locations, self.count, self.reading.encoding)

    def census(
        self, part: Part, max_vocab_size: int | None, wants_hashes: bool
    ) -> tuple[list[str], Indices, Hashes, Counted]:
        try:
            return self._census(part._replace(reader=self.number), max_vocab_size, wants_hashes)
        except ValueError:
            if part.span.start:  # only a pass from the file's start can name the line at fault
                for _ in self._reader(part._replace(span=files.WHOLE)).read(Lexicon({})):
                    pass
            raise

    def _census(
        self, part: Part, max_vocab_size: int | None, wants_hashes: bool
    ) -> tuple[list[str], Indices, Hashes, Counted]:
        """Count a part. Unless its words must be pruned, keep it encoded, to read it only once."""
        reader = _Checksummed(self._reader(part, wants_hashes=True))
        if max_vocab_size:
            found = take_census(reader, max_vocab_size, keeps_tags=False)
            words, counts, tokens = found.words, found.counts, found.tokens
        else:
            corpus = self.counted[part] = TemporaryCorpus(reader, self.reading.temp_dir)
            words, counts = corpus.contents.words, corpus.contents.counts
            tokens, corpus.contents.notes.hashes = corpus.total_words, []
        hashes, checksum = reader.hashes, reader.of_tokens ^ reader.of_lengths
        sums = int(hashes.sum()), int(hashes @ np.arange(len(hashes), dtype=np.int64))
        counted = Counted(part, 0, len(hashes), tokens, checksum, *sums)
        return words, counts, hashes if wants_hashes else hashes[:0], counted

    def set_up(self, model: JoSE, parts: list[Counted], total_lines: int) -> None:
        """Take a copy of the model, which has words but no documents, and start to read."""
        self.background.close()  # a round may be under way, if another worker was lost
        self.model = model = copy.copy(model)
        model.workers, model.dv = self.reading.workers, Documents(model.vector_size)
        self.embedding = embedding = model.embedding
        self.settings = TrainingSettings.read(vars(model))
        # The driver reports on the whole epoch, of which this worker sees only parts.
        self.threads = Threading.silent(model)
        self.rows: Floats = np.concatenate([embedding.wv.vectors, embedding.contexts])
        embedding.wv.vectors, embedding.contexts = np.split(self.rows, 2)
        self.lines = partitioning.lines_of(self.number, self.count, total_lines)
        tags = range(len(self.lines))
        vectors = np.empty((len(tags), embedding.vector_size), np.float32)
        seed = [self.settings.seed, 2, self.number]
        sphere.fill_random(vectors, seed, self.settings.start_bias, model.workers)
        untrained = NewRows.of_unknown_texts(vectors)._replace(is_wordless=np.ones(len(tags), bool))
        model.dv.insert(tags, untrained)
        model.dv.index_to_key = tags  # a list takes 36 bytes a document
        self.has_word = np.zeros(len(embedding.wv) + 1, bool)  # the last is for unknown words
        self.corpus = TemporaryCorpus(DocumentReader([]), self.reading.temp_dir, known={})
        self.unread = regroup(
            itertools.chain.from_iterable(map(self._encode, parts)), _DEALT_TOKENS
        )

    def _encode(self, counted: Counted) -> Iterator[Batch]:
        lines, tokens, known = 0, 0, self.embedding.wv.key_to_index
        batches: Iterable[Batch] = self._reader(counted.part).read(Lexicon(known))
        if corpus := self.counted.get(counted.part):
            rows = look_up(known, corpus.contents.words)
            batches = (
                replace(each, tokens=rows.take(each.tokens)) for each in corpus.contents.store
            )
        for batch in batches:
            lines, tokens = lines + batch.document_count, tokens + len(batch.tokens)
            if lines > counted.lines:
                break
            yield replace(batch, tags=batch.tags + counted.first_line)
        if (lines, tokens) != (counted.lines, counted.tokens):
            raise ValueError(f"{display_name(counted.part.location)} changed after it was counted")

    def deal(self) -> tuple[Any, ...]:
        """Read on. Returns whether there was more, then a batch for each other worker."""
        batch = next(self.unread, None)
        parts: list[Any] = [None] * self.count
        if batch is None:
            self.counted.clear()
        else:
            parts = partitioning.deal(batch, self.count)
        self.own_lines, parts[self.number] = parts[self.number], None
        return batch is not None, *parts

    def receive(self, *parts: Batch | None) -> None:
        parts = (*parts[: self.number], self.own_lines, *parts[self.number + 1 :])
        dv = self.model.dv
        for batch in filter(None, parts):
            np.add.at(dv.word_counts, batch.tags, batch.lengths)
            dv.doc_counts[batch.tags] = 1
            self.has_word[batch.tokens] = True
            self.corpus.contents.append(batch)

    def restore(self, state: State | str | None) -> None:
        """Go back to a checkpoint, or stay at the start. ``owned_rows`` has the part to share."""
        self.base = np.ascontiguousarray(self.rows[self.number :: self.count])  # alone, no copy
        if isinstance(state, str):
            state = read_state(state, self.reading.transport_params)
        if state is not None:
            self.base[:], self.model.dv.vectors[:] = state
        feed = Feed(self.model, self.corpus, tags_are_rows=True)
        self.backend = CpuBackend(self.model, feed, self.threads, self.pool)
        keep = self.embedding.current_tables(self.settings).keep / 2**32
        self.kept_tokens = np.tile(self.embedding.word_counts() * keep, 2)
        # Any word may be drawn as a negative, but only these lines' words are contexts.
        self.may_change = np.append(np.ones(len(keep), bool), self.has_word[:-1])

    def _due(self, done: int, rounds: int) -> list[Indices]:
        """Return the rows that each worker merges after a round."""
        rows = merging.due_rows(self.kept_tokens, done, rounds)
        return [rows[rows % self.count == owner] for owner in range(self.count)]

    def owned_rows(self) -> Packed:
        return pack_rows(self.base, np.arange(len(self.base)))

    def checkpoint(self, location: str | None) -> tuple[State | None, bool]:
        """Write the state, or return it for the object store; and a small sign of success."""
        state = State(self.base, self.model.dv.vectors)
        if location is None:
            return state, True
        write_state(location, state, self.reading.transport_params)
        return None, True

    def begin_epoch(self, schedule: Schedule, rounds: int) -> None:
        own_part = replace(schedule, total_words=self.corpus.total_words)
        seed = [self.settings.seed, 3, schedule.done, self.number]
        self.epoch, self.rounds = own_part.next_epoch(seed, lambda documents, tokens: None), rounds
        self.jobs = self.backend.jobs(self.epoch, self.settings, rounds)
        self.trained_tokens = 0
        self.sent: list[tuple[Indices, Packed]] = []
        self.round = self.background.submit(self._train, 1)

    def _train(self, number: int) -> float:
        """Train one round, and return its seconds."""
        end = math.inf if number == self.rounds else self.corpus.total_words * number / self.rounds

        def jobs() -> Iterator[Job]:
            for job in self.jobs:
                self.trained_tokens += job.tokens
                yield job
                if self.trained_tokens >= end and job.allows_pause:
                    return

        started = time.perf_counter()
        self.backend.run(jobs(), self.epoch, self.settings.workers)
        return time.perf_counter() - started

    def end_round(self, done: int, *merged: Packed) -> tuple[Any, ...]:
        """Wait for a round, take over the `merged` rows of the one before, and start the next.

        Returns a ``Report``; then, for each other worker, this one's version of the rows it merges.
        """
        seconds = self.round.result()
        for (rows, sent), values in zip(self.sent, merged):
            take_over_rows(self.rows, rows, values, sent)
        due = self._due(done, self.rounds) if self.count > 1 else [np.empty(0, np.int64)]
        self.sent = [(rows, pack_rows(self.rows, rows)) for rows in due]
        loss, pairs = self.epoch.loss, self.epoch.pairs
        if done < self.rounds:
            self.round = self.background.submit(self._train, done + 1)
        marks = ((self.may_change[rows], values) for rows, values in self.sent)
        versions: list[Any] = [
            Version(is_sent, values if is_sent.all() else values[is_sent])
            for is_sent, values in marks
        ]
        self.own_version, versions[self.number] = versions[self.number], None
        own_bytes = self.sent[self.number][1].nbytes * (self.count - 1)  # once they are merged
        sent_bytes = own_bytes + sum(version.nbytes for version in versions if version)
        return Report(loss, pairs, seconds, sent_bytes), *versions

    def merge(self, *versions: Version | None) -> Packed:
        rows = self.sent[self.number][0] // self.count
        return merge_rows(self.base, rows, [each or self.own_version for each in versions])

    def apply(self, *merged: Packed) -> None:
        """Take over all rows from their owners, between epochs."""
        if self.count == 1:
            normalise_rows(self.rows, sphere.TOLERANCE)
            return
        for owner, values in enumerate(merged):
            take_over_rows(self.rows, np.arange(owner, len(self.rows), self.count), values)

    def begin_finish(self, tokens: int) -> None:
        self.backend.sync(self.settings)
        if not self.model.document_vectors:
            amount = self.model.alpha * tokens * self.model.epochs
            final_pooling.add_contexts(self.embedding, self.settings, amount, self.pool.map)
        final_pooling.begin(self.embedding, self.settings)
        self.learner = concentration.Learner(self.embedding, tokens)

    def gather(self, pooled_weight: float, stride: int) -> tuple[Sums | None, ...]:
        """Sum these documents by word. Returns no report, then a run of words for each worker."""
        keep = self.learner.keep(stride)
        by_word, overall = self.backend.gather(self.settings, pooled_weight, keep, stride)
        parts: list[Any] = [Sums(part, overall) for part in np.array_split(by_word, self.count)]
        self.own_sums, parts[self.number] = parts[self.number], None
        return None, *parts

    def measure(self, *parts: Sums | None) -> Evidence:
        every = strict_zip(*(part or self.own_sums for part in parts))
        by_word, overall = (functools.reduce(np.add, each) for each in every)
        return concentration.measure(Sums(by_word, overall), self.pool.map)

    def learn(self, *parts: Evidence) -> None:
        evidence = Evidence(*(np.concatenate(each) for each in strict_zip(*parts)))
        self.learner.take(evidence, self.settings, self.pool.map)

    def blend(self) -> None:
        final_pooling.blend(self.backend, self.settings)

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
            arrays.write(stream, array)
