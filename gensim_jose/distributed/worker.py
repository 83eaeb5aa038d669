"""The Ray actor that counts shards, trains a share of the lines, and merges a share of the rows.

``driver.py`` calls the methods of ``Worker``, mostly by their names as strings, so a method cannot
be renamed without changing the driver. In an all-to-all exchange, a worker keeps its message to
itself in an attribute and sends None instead, which avoids a copy through Ray's object store.
"""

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
from gensim_jose.corpus.counts import count_corpus
from gensim_jose.corpus.encoded import TemporaryCorpus
from gensim_jose.corpus.lexicon import Lexicon, look_up
from gensim_jose.corpus.readers import DocumentReader, FileReader, ReadOptions
from gensim_jose.corpus.scanning import Observer
from gensim_jose.distributed import merging, partitioning, splitting
from gensim_jose.distributed.checkpoints import State, read_state, write_state
from gensim_jose.distributed.merging import Packed, RowUpdate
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
from gensim_jose.plugin.training.schedule import EPOCH_STREAM, Schedule
from gensim_jose.storage import arrays, files
from gensim_jose.storage.locations import display_name, extended

# The number of tokens that a worker distributes in one exchange.
_EXCHANGE_TOKENS = 1 << 21


class CountedPart(NamedTuple):
    """The size and the checksums of a part that has been counted."""

    part: Part  # its `reader` is the actor that counted it
    first_line: int  # counted across all shards; set by the driver
    lines: int
    tokens: int
    checksum: int  # used by checkpoints of versions 1 and 2
    hash_sum: int  # the sum of the lines' hashes
    weighted_hash_sum: int  # the sum of each line's hash times its index in the part


class Report(NamedTuple):
    """A worker's statistics after one round."""

    loss: float  # summed over the epoch so far
    pairs: float  # scored in the epoch so far
    seconds: float  # spent on training in this round
    bytes_sent: int


class _ChecksummingReader:
    """A reader that also collects the lines' hashes, and checksums of the tokens and lengths.

    The checksums do not depend on how the lines are divided into batches.
    """

    def __init__(self, reader: FileReader) -> None:
        self._reader = reader
        self.tokens_crc = self.lengths_crc = 0

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        for batch in self._reader.read(lexicon, observe):
            self.tokens_crc = zlib.crc32(batch.tokens.astype("<i4").data, self.tokens_crc)
            self.lengths_crc = zlib.crc32(batch.lengths.astype("<i4").data, self.lengths_crc)
            yield batch
        self.hashes: Hashes = np.concatenate([np.empty(0, np.int64), *lexicon.metadata.hashes])


class Worker:
    """Worker `number` of `count`, which trains its own documents and its own copy of all words.

    The word rows and the context rows are stacked in one matrix, `rows`. Worker k of n *owns* rows
    k, k + n, k + 2n and so on. It keeps their last merged values in `base`, merges all workers'
    changes to them, and saves them in checkpoints.
    """

    def __init__(
        self,
        number: int,
        count: int,
        threads: int,
        read_options: ReadOptions,
        environment: Mapping[str, str],
    ) -> None:
        # Restore the user's home folder, which has the credentials. See ``cluster.connected``.
        os.environ.update(environment)
        self.number, self.count = number, count
        self.read_options = replace(read_options, workers=threads)
        self.counted: dict[Part, TemporaryCorpus] = {}
        # A round is trained in the background, so that this actor can merge the previous round
        # meanwhile.
        self.pool, self.background = Pool(threads), Pool(1)

    def _reader(self, part: Part, wants_hashes: bool = False) -> FileReader:
        read_options = replace(self.read_options, keeps_tags=wants_hashes)
        return FileReader([part.location], read_options, may_be_empty=True, span=part.span)

    def ready(self) -> None:
        """Do nothing. The driver calls this to wait until Ray has (re)started the actor."""

    def split(self, locations: list[str]) -> list[Part]:
        """Divide the shards into parts here, because the driver may not have the files."""
        return splitting.split(locations, self.count, self.read_options.encoding)

    def count_part(
        self, part: Part, max_vocab_size: int | None, wants_hashes: bool
    ) -> tuple[list[str], Indices, Hashes, CountedPart]:
        """Count a part, and return (words, their counts, the lines' hashes, a summary).

        The hashes are empty unless `wants_hashes` is set.
        """
        try:
            return self._count_part(part._replace(reader=self.number), max_vocab_size, wants_hashes)
        except ValueError:
            # An error in a later part has the wrong line number, so reread from the file's start.
            if part.span.start:
                for _ in self._reader(part._replace(span=files.WHOLE)).read(Lexicon({})):
                    pass
            raise

    def _count_part(
        self, part: Part, max_vocab_size: int | None, wants_hashes: bool
    ) -> tuple[list[str], Indices, Hashes, CountedPart]:
        """Count a part. Unless words must be pruned, keep it encoded to avoid reading it again."""
        reader = _ChecksummingReader(self._reader(part, wants_hashes=True))
        if max_vocab_size:
            result = count_corpus(reader, max_vocab_size, keeps_tags=False)
            words, counts, tokens = result.words, result.counts, result.tokens
        else:
            corpus = self.counted[part] = TemporaryCorpus(reader, self.read_options.temp_dir)
            words, counts = corpus.contents.words, corpus.contents.counts
            tokens, corpus.contents.metadata.hashes = corpus.total_words, []
        hashes, checksum = reader.hashes, reader.tokens_crc ^ reader.lengths_crc
        sums = int(hashes.sum()), int(hashes @ np.arange(len(hashes), dtype=np.int64))
        counted = CountedPart(part, 0, len(hashes), tokens, checksum, *sums)
        return words, counts, hashes if wants_hashes else hashes[:0], counted

    def set_up(self, model: JoSE, parts: list[CountedPart], total_lines: int) -> None:
        """Copy the model, create this worker's documents, and prepare to distribute `parts`.

        `model` has a vocabulary but no documents. `parts` are the parts that this actor counted.
        """
        self.background.close()  # a round may be under way, if another worker was lost
        self.model = model = copy.copy(model)
        model.workers, model.dv = self.read_options.workers, Documents(model.vector_size)
        self.embedding = embedding = model.embedding
        self.settings = TrainingSettings.read(vars(model))
        # The driver reports the progress, because a worker sees only a share of each epoch.
        self.threads = Threading.silent(model)
        self.rows: Floats = np.concatenate([embedding.wv.vectors, embedding.contexts])
        embedding.wv.vectors, embedding.contexts = np.split(self.rows, 2)
        self.lines = partitioning.lines_of(self.number, self.count, total_lines)
        tags = range(len(self.lines))
        vectors = np.empty((len(tags), embedding.vector_size), np.float32)
        seed = [self.settings.seed, 2, self.number]
        sphere.fill_random(vectors, seed, self.settings.start_bias, model.workers)
        untrained = NewRows.from_vectors(vectors)._replace(is_wordless=np.ones(len(tags), bool))
        model.dv.insert(tags, untrained)
        model.dv.index_to_key = tags  # unlike a range, a list would take 36 bytes per document
        # Whether each word occurs in this worker's lines. The last entry is for unknown words.
        self.has_word = np.zeros(len(embedding.wv) + 1, bool)
        self.corpus = TemporaryCorpus(DocumentReader([]), self.read_options.temp_dir, known={})
        self.unsent_batches = regroup(
            itertools.chain.from_iterable(map(self._encode, parts)), _EXCHANGE_TOKENS
        )

    def _encode(self, counted: CountedPart) -> Iterator[Batch]:
        """Yield a part as batches with the model's word ids, tagged with line numbers."""
        lines, tokens, known = 0, 0, self.embedding.wv.key_to_index
        batches: Iterable[Batch] = self._reader(counted.part).read(Lexicon(known))
        if corpus := self.counted.get(counted.part):
            rows = look_up(known, corpus.contents.words)
            batches = (
                replace(batch, tokens=rows.take(batch.tokens)) for batch in corpus.contents.store
            )
        for batch in batches:
            lines, tokens = lines + batch.document_count, tokens + len(batch.tokens)
            if lines > counted.lines:
                break
            yield replace(batch, tags=batch.tags + counted.first_line)
        if (lines, tokens) != (counted.lines, counted.tokens):
            raise ValueError(f"{display_name(counted.part.location)} changed after it was counted")

    def send_lines(self) -> tuple[Any, ...]:
        """Partition the next batch of the lines that this actor counted.

        Returns whether there was another batch, followed by a batch or None for each worker.
        """
        batch = next(self.unsent_batches, None)
        parts: list[Any] = [None] * self.count
        if batch is None:
            self.counted.clear()
        else:
            parts = partitioning.partition(batch, self.count)
        self.own_lines, parts[self.number] = parts[self.number], None
        return batch is not None, *parts

    def receive_lines(self, *parts: Batch | None) -> None:
        """Add the lines that each worker sent to this worker's corpus."""
        parts = (*parts[: self.number], self.own_lines, *parts[self.number + 1 :])
        dv = self.model.dv
        for batch in filter(None, parts):
            np.add.at(dv.word_counts, batch.tags, batch.lengths)
            dv.doc_counts[batch.tags] = 1
            self.has_word[batch.tokens] = True
            self.corpus.contents.append(batch)

    def restore(self, state: State | str | None) -> None:
        """Load the owned rows and the documents from a checkpoint, and prepare for training.

        `state` is the state itself, the location of its file, or None to keep the initial values.
        The driver then distributes every worker's ``owned_rows`` with ``set_all_rows``.
        """
        # With a single worker, this is a view of `rows` and not a copy.
        self.base = np.ascontiguousarray(self.rows[self.number :: self.count])
        if isinstance(state, str):
            state = read_state(state, self.read_options.transport_params)
        if state is not None:
            self.base[:], self.model.dv.vectors[:] = state
        feed = Feed(self.model, self.corpus, tags_are_rows=True)
        self.backend = CpuBackend(self.model, feed, self.threads, self.pool)
        keep = self.embedding.current_lookup_tables(self.settings).keep / 2**32
        self.kept_tokens = np.tile(self.embedding.word_counts() * keep, 2)
        # Any word row may change, because any word can be drawn as a negative. A context row
        # changes only if its word occurs in this worker's lines.
        self.may_change = np.append(np.ones(len(keep), bool), self.has_word[:-1])

    def _due_rows_by_owner(self, done: int, rounds: int) -> list[Indices]:
        """Return, for each worker, the rows that it merges after round `done`."""
        rows = merging.due_rows(self.kept_tokens, done, rounds)
        return [rows[rows % self.count == owner] for owner in range(self.count)]

    def owned_rows(self) -> Packed:
        return pack_rows(self.base, np.arange(len(self.base)))

    def checkpoint(self, location: str | None) -> tuple[State | None, bool]:
        """Write the state to `location`, or return it for the object store if that is None.

        The second result is always True. The driver waits for it, to avoid fetching the state.
        """
        state = State(self.base, self.model.dv.vectors)
        if location is None:
            return state, True
        write_state(location, state, self.read_options.transport_params)
        return None, True

    def begin_epoch(self, schedule: Schedule, rounds: int) -> None:
        """Start training the first of an epoch's rounds in the background."""
        own_schedule = replace(schedule, total_words=self.corpus.total_words)
        seed = [self.settings.seed, EPOCH_STREAM, schedule.done, self.number]
        self.epoch = own_schedule.next_epoch(seed, lambda documents, tokens: None)
        self.rounds = rounds
        self.jobs = self.backend.jobs(self.epoch, self.settings, rounds)
        self.trained_tokens = 0
        # For each owner: the rows that were due after the last round, and their values then.
        self.sent: list[tuple[Indices, Packed]] = []
        self.round = self.background.submit(self._train_round, 1)

    def _train_round(self, number: int) -> float:
        """Train round `number`, counting from 1, and return the seconds that it took."""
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
        """Wait for round `done`, apply the previous round's merge, and start the next round.

        `merged` has each owner's result of ``merge`` for the previous round. Returns a ``Report``,
        followed by a ``RowUpdate`` for each worker with the due rows that it owns.
        """
        seconds = self.round.result()
        for (rows, sent), values in zip(self.sent, merged):
            take_over_rows(self.rows, rows, values, sent)
        due = (
            self._due_rows_by_owner(done, self.rounds)
            if self.count > 1
            else [np.empty(0, np.int64)]
        )
        self.sent = [(rows, pack_rows(self.rows, rows)) for rows in due]
        loss, pairs = self.epoch.loss, self.epoch.pairs
        if done < self.rounds:
            self.round = self.background.submit(self._train_round, done + 1)
        updates: list[Any] = []
        for rows, values in self.sent:
            is_sent = self.may_change[rows]
            updates.append(RowUpdate(is_sent, values if is_sent.all() else values[is_sent]))
        self.own_update, updates[self.number] = updates[self.number], None
        # After merging its own rows, this worker sends them to every other worker.
        own_bytes = self.sent[self.number][1].nbytes * (self.count - 1)
        sent_bytes = own_bytes + sum(update.nbytes for update in updates if update)
        return Report(loss, pairs, seconds, sent_bytes), *updates

    def merge(self, *updates: RowUpdate | None) -> Packed:
        """Merge all workers' updates into the owned rows that are due, and return those rows."""
        rows = self.sent[self.number][0] // self.count
        return merge_rows(self.base, rows, [update or self.own_update for update in updates])

    def set_all_rows(self, *merged: Packed) -> None:
        """Replace all rows by their owners' values. The driver calls this between epochs."""
        if self.count == 1:
            normalise_rows(self.rows, sphere.TOLERANCE)
            return
        for owner, values in enumerate(merged):
            take_over_rows(self.rows, np.arange(owner, len(self.rows), self.count), values)

    def begin_pooling(self, tokens: int) -> None:
        """Adjust the words and prepare the final pooling, for a corpus of `tokens` tokens."""
        self.backend.sync(self.settings)
        if not self.model.document_vectors:
            rate_times_tokens = self.model.alpha * tokens * self.model.epochs
            final_pooling.add_contexts(
                self.embedding, self.settings, rate_times_tokens, self.pool.map
            )
        final_pooling.adjust_words(self.embedding, self.settings)
        self.learner = concentration.Learner(self.embedding, tokens)

    def sum_by_word(self, pooled_weight: float, stride: int) -> tuple[Sums | None, ...]:
        """Sum this worker's document vectors by word, as ``CpuBackend.gather`` does.

        Returns None in place of a report, followed by the sums of one range of words for each
        worker.
        """
        keep = self.learner.sampling_thresholds(stride)
        by_word, overall = self.backend.gather(self.settings, pooled_weight, keep, stride)
        parts: list[Any] = [Sums(part, overall) for part in np.array_split(by_word, self.count)]
        self.own_sums, parts[self.number] = parts[self.number], None
        return None, *parts

    def measure_concentrations(self, *parts: Sums | None) -> Evidence:
        """Add up all workers' sums for this worker's range of words, and measure those words."""
        fields = strict_zip(*(part or self.own_sums for part in parts))
        by_word, overall = (functools.reduce(np.add, field) for field in fields)
        return concentration.measure(Sums(by_word, overall), self.pool.map)

    def learn_weights(self, *parts: Evidence) -> None:
        """Set the pooling weights from all workers' measurements."""
        evidence = Evidence(*(np.concatenate(field) for field in strict_zip(*parts)))
        self.learner.update_weights(evidence, self.settings, self.pool.map)

    def blend_documents(self) -> None:
        final_pooling.blend_documents(self.backend, self.settings)

    def word_attributes(self) -> dict[str, np.ndarray]:
        return dict(self.embedding.wv.expandos)

    def word_rows(self) -> Floats:
        return self.rows

    def documents(self) -> tuple[Indices, NewRows]:
        """Return the line numbers of this worker's documents, and their rows."""
        dv = self.model.dv
        flags = dv.is_wordless, dv.is_label
        return self.lines, NewRows(dv.vectors, dv.hashes, dv.word_counts, dv.doc_counts, *flags)

    def write_documents(self, folder: str, trained: bool) -> None:
        """Write the document vectors if `trained`, and otherwise their line numbers.

        The driver has the line numbers written before training, to find out early whether the
        folder is writable.
        """
        array, kind = (self.model.dv.vectors, "vectors") if trained else (self.lines, "lines")
        name = extended(folder, f"/documents-{self.number:05}-of-{self.count:05}.{kind}.npy")
        with files.writing(
            name, self.read_options.transport_params, self.read_options.temp_dir
        ) as stream:
            arrays.write(stream, array)
