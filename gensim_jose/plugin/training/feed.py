"""Feeds, which read a corpus for each pass and translate its words and tags into a model's rows.

``Feed`` reads an encoded corpus, and can shuffle it. ``StreamedFeed`` reads a Python iterable again
for each epoch. ``open_feed`` chooses between them.
"""

from __future__ import annotations

import abc
import contextlib
import functools
import itertools
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Optional, Protocol

import numpy as np

from gensim_jose.core.batch import (
    Batch,
    Batches,
    Indices,
    Mask,
    Numbers,
    Tokens,
    offsets_of,
    regroup,
)
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.parallel import map_ahead, release_free_memory
from gensim_jose.corpus import identity
from gensim_jose.corpus.counts import CorpusCounts, Tags, count_corpus, tally
from gensim_jose.corpus.encoded import EncodedCorpus
from gensim_jose.corpus.lexicon import Lexicon, look_up
from gensim_jose.corpus.readers import Reader
from gensim_jose.corpus.sources import EncodedSource, Source
from gensim_jose.corpus.store import BLOCK_TOKENS
from gensim_jose.plugin.model import novelty, tagging, vocabulary
from gensim_jose.plugin.model.base import BaseModel

logger = logging.getLogger(__name__)

# Documents are shuffled within a group of this many blocks, drawn from all over the corpus. Up to
# three groups are in memory at once, so a corpus of up to two groups is simply kept in memory.
GROUP_BLOCKS = 48
# The number of documents in a group is limited too, because the offsets and tags of very short
# documents take more memory than their tokens.
_MAX_GROUP_DOCUMENTS = 1 << 16
_QUICK_PASS_GROUP_BLOCKS = 4  # a pooling pass does not shuffle, so its groups can be small
_BLOCKS_PER_READER = 12

Random = Optional[np.random.Generator]


class BatchSource(Protocol):
    """The part of a feed that ``CpuBackend`` uses. ``BaseFeed`` and ``KeptFeed`` implement it."""

    span: slice

    def batches(self, random: Random) -> Batches: ...

    def expect_quick_passes(self) -> None: ...

    def clear_wordless_rows(self) -> None: ...


class BaseFeed(abc.ABC):
    """The base class of the feeds of a training run.

    During its first pass, a feed also records in ``dv`` which documents contain a known word, and
    what share of their tokens is known.
    """

    size: tuple[int, int] | None = None  # (documents, tokens), if known without reading
    expected_documents: int | None = None
    expected_tokens: int | None = None
    new_words: Mask | None = None  # in an update, the words that get new rows in the pooling table

    # The range of ``dv`` that contains the corpus's rows. A batch's tags are relative to its start.
    span = slice(None)

    def __init__(self, model: BaseModel) -> None:
        self._model = model
        self._skipped = 0
        self._is_untagged = False
        self._passes = 0
        self._rows_without_words = [np.empty(0, np.int64)]

    @abc.abstractmethod
    def count_corpus(self) -> CorpusCounts:
        """Count the corpus's documents, words and tags."""

    @abc.abstractmethod
    def survey(self) -> tuple[Indices, Numbers | None]:
        """Return the rows of ``dv`` that the corpus trains, and its count of each model word.

        The counts are None if the model is untrained and the corpus contains all of its documents.
        """

    def _set_span(self, rows: Indices) -> Indices:
        """Set `span` to cover the rows, and return the rows that are neither -1 nor labels."""
        # Copy only if necessary, because the result may be kept for the whole run.
        if rows.min(initial=0) < 0:
            rows = rows[rows >= 0]
        self.span = slice(int(rows.min()), int(rows.max()) + 1) if len(rows) else slice(0, 0)
        is_label = self._model.dv.is_label
        return rows[~is_label[rows]] if is_label.any() else rows

    @abc.abstractmethod
    def read(self, random: Random) -> Iterator[Batch]:
        """Yield the batches of one pass. Callers use ``batches``, which wraps this method."""

    def batches(self, random: Random) -> Batches:
        """Yield the corpus once. If `random` is given, blocks may be read in a random order."""
        yield from self.read(random)
        if not self._passes and self._skipped:
            if self._is_untagged:
                skipped = "documents that are not in the model; they train only words"
            else:
                skipped = (
                    "tags that are not in the model, or that have another text there; "
                    "their documents train only words"
                )
            logger.warning(
                "skipped %i %s. To add new documents, call build_vocab(documents, update=True).",
                self._skipped, skipped,
            )  # fmt: skip
        self._passes += 1

    @abc.abstractmethod
    def expect_quick_passes(self) -> None:
        """Prepare for the pooling passes, which compute so little that reading dominates."""

    def clear_wordless_rows(self) -> None:
        """Set the vectors of the corpus's wordless documents to zeros, unless they are frozen."""
        dv, rows = self._model.dv, np.concatenate(self._rows_without_words)
        dv.vectors[rows[dv.is_wordless[rows] & dv.is_unlocked(rows)]] = 0

    def _mark_trainable(self, rows: Indices) -> None:
        """Mark rows as trained and not wordless, and give zero vectors a random start."""
        dv = self._model.dv
        dv.is_inferred[rows] = False
        rows = rows[dv.is_wordless[rows]]
        zero_rows = np.unique(rows[dv.vectors[rows, 0] == 0])
        zero_rows = zero_rows[~dv.vectors[zero_rows].any(axis=1)]
        dv.vectors[zero_rows] = vocabulary.initial_document_vectors(self._model, len(zero_rows))
        dv.is_wordless[rows] = False

    def _map_tags_to_rows(self, batch: Batch, rows: Indices) -> Batch:
        """Return the batch with its tags replaced by rows, relative to the start of `span`.

        `rows` has the row of ``dv`` for each tag of the batch. Tags whose row is -1 are dropped.
        """
        is_known = rows >= 0
        if not self._passes:
            has_word = np.repeat(batch.has_known_word, batch.tag_counts)
            self._mark_trainable(rows[is_known & has_word])
            familiarity = novelty.familiarity(batch, self.new_words)
            familiarity = np.repeat(familiarity, batch.tag_counts)
            self._model.dv.set_familiarity(rows[is_known], familiarity[is_known])
            self._rows_without_words.append(rows[is_known & ~has_word])
            ends_document = np.repeat(batch.is_last, batch.tag_counts)
            self._skipped += int(np.count_nonzero(ends_document & ~is_known))
        rows = rows - (self.span.start or 0)
        if is_known.all():
            return replace(batch, tags=rows)
        tag_offsets = offsets_of(is_known)[batch.tag_offsets]
        return replace(batch, tags=rows[is_known], tag_offsets=tag_offsets)


class Feed(BaseFeed):
    """A feed that reads an encoded corpus.

    `tags_are_rows` says that the corpus's tags are already row numbers of ``dv``.
    """

    def __init__(
        self, model: BaseModel, corpus: EncodedCorpus, tags_are_rows: bool = False
    ) -> None:
        super().__init__(model)
        self._tags_are_rows = tags_are_rows
        self.size = len(corpus), corpus.total_words
        self._corpus, self._contents = corpus, corpus.contents
        self._cached_corpus: Batch | None = None  # the whole corpus, if it is small enough to cache
        self._is_quick = False
        # Maps the corpus's token ids to rows of ``wv``. None if the ids are rows already.
        self._word_rows: Tokens | None = None
        if not self._contents.has_model_ids:
            self._word_rows = look_up(model.wv.key_to_index, self._contents.words)

    def count_corpus(self) -> CorpusCounts:
        return EncodedSource(self._corpus, self._model.document_vectors).corpus_counts()

    def survey(self) -> tuple[Indices, Numbers | None]:
        model = self._model
        rows = self._tag_rows[1] if model.document_vectors else np.empty(0, np.int64)
        if model.document_vectors and np.array_equal(self._tag_rows[0].numbers, rows):
            self._tags_are_rows = True
            del self._tag_rows  # this cache takes 16 bytes for each document
        rows = self._set_span(rows)
        if not model.epoch_losses and len(rows) == np.count_nonzero(model.dv.is_document):
            return rows, None
        counts = np.zeros(len(model.wv) + 1)  # the last entry counts unknown words
        if self._word_rows is None:
            for batch in self._contents.store:
                np.add.at(counts, np.clip(batch.tokens, -1, len(model.wv)), 1)
        else:
            np.add.at(counts, np.clip(self._word_rows, -1, len(model.wv)), self._contents.counts)
        return rows, counts[:-1]

    def expect_quick_passes(self) -> None:
        self._is_quick = True

    def read(self, random: Random) -> Iterator[Batch]:
        block_count = len(self._contents.store.blocks)
        if block_count > 2 * GROUP_BLOCKS:
            blocks = random.permutation(block_count) if random else np.arange(block_count)
            group_size = _QUICK_PASS_GROUP_BLOCKS if self._is_quick and not random else GROUP_BLOCKS
            group_count = math.ceil(
                max(block_count / group_size, len(self._corpus) / _MAX_GROUP_DOCUMENTS)
            )
            groups = np.array_split(blocks, min(group_count, block_count))
            release_free_memory()
            yield from map_ahead(lambda group: self._read_group(np.sort(group)), groups, 1)
        elif block_count:
            self._cached_corpus = self._cached_corpus or self._read_group(range(block_count))
            yield self._cached_corpus

    @functools.cached_property
    def _tag_rows(self) -> tuple[Tags, Indices]:
        """The corpus's distinct tags, and the row of ``dv`` for each tag, or -1."""
        tags = self._contents.tags_for_training or self._contents.tags()
        self._contents.tags_for_training = None
        self._is_untagged = tags.is_untagged
        tagging.backfill_hashes(self._model.dv, tags)
        rows = tagging.rows_to_train(self._model.dv, tags)
        # Keep only the int tags, to save the memory of the counts.
        return replace(Tags.none(), numbers=tags.numbers), rows

    def _read_group(self, blocks: Sequence[int] | Indices) -> Batch:
        """Read blocks of the corpus into one batch of the model's rows.

        Each block's tokens are written directly into the final array, to avoid a second copy.
        """
        store = self._contents.store
        bounds = offsets_of([store.blocks[number].tokens for number in blocks])
        tokens = np.empty(bounds[-1], np.int32)
        destinations = list(strict_zip(blocks, np.split(tokens, bounds[1:-1])))

        def read_blocks(assigned: list[tuple[int, Tokens]]) -> list[Batch]:
            """Fill each block's destination, and return the blocks without their tokens."""
            layouts = []
            for number, destination in assigned:
                batch, rows = store.read(number), self._word_rows
                destination[:] = batch.tokens if rows is None else rows.take(batch.tokens)
                layouts.append(replace(batch, tokens=tokens[:0], tags=batch.tags.copy()))
            return layouts

        parts = [
            destinations[n : n + _BLOCKS_PER_READER]
            for n in range(0, len(destinations), _BLOCKS_PER_READER)
        ]
        readers = min(self._model.workers, len(parts))
        results = map_ahead(read_blocks, parts, readers) if readers > 1 else map(read_blocks, parts)
        layouts = list(itertools.chain.from_iterable(results))
        joined = replace(Batch.join(layouts), tokens=tokens)
        if not self._model.document_vectors:
            return Batch.untagged(joined.tokens, joined.offsets)
        if self._tags_are_rows:
            return self._map_tags_to_rows(joined, joined.tags)
        tags, rows = self._tag_rows
        return self._map_tags_to_rows(joined, rows[tags.places_of(joined.tags)])


class StreamedFeed(BaseFeed):
    """A feed that reads the original documents again for each epoch, without shuffling.

    `encode` returns the corpus in encoded form, which the pooling passes and ``survey`` use.
    """

    def __init__(
        self, model: BaseModel, reader: Reader, encode: Callable[[], EncodedCorpus]
    ) -> None:
        super().__init__(model)
        self._reader, self._encode = reader, encode
        self._encoded: Feed | None = None

    def expect_quick_passes(self) -> None:
        if not self._encoded:
            self._encoded = Feed(self._model, self._encode())
            self._encoded.expect_quick_passes()

    def count_corpus(self) -> CorpusCounts:
        return count_corpus(self._reader, keeps_tags=self._model.document_vectors)

    def survey(self) -> tuple[Indices, Numbers | None]:
        model, dv = self._model, self._model.dv
        documents_match = self.expected_documents in (None, model.corpus_count)
        tokens_match = self.expected_tokens in (None, model.corpus_total_words)
        is_complete = documents_match and tokens_match
        # A first run on all of the model's documents does not need an extra pass.
        if not model.epoch_losses and is_complete and not (dv.is_in_use & (dv.hashes == 0)).any():
            return np.flatnonzero(dv.is_document), None
        with self._encode() as corpus:
            return Feed(model, corpus).survey()

    def read(self, random: Random) -> Iterator[Batch]:
        if self._encoded:
            return self._encoded.read(random)
        return regroup(self._read_documents(), BLOCK_TOKENS)

    def _read_documents(self) -> Iterator[Batch]:
        dv, lexicon = self._model.dv, Lexicon(self._model.wv.key_to_index)
        matcher = functools.cache(
            lambda: identity.RowMatcher(tagging.text_hashes(dv), tagging.training_ranks(dv))
        )
        for batch in self._reader.read(lexicon):
            if self._model.document_vectors:
                tags, *_ = tally([batch], lambda: lexicon.tag_names, lexicon.metadata, True)
                self._is_untagged = tags.is_untagged
                rows = tagging.rows_to_train(dv, tags, matcher() if tags.is_untagged else None)
                yield self._map_tags_to_rows(batch, rows[tags.places_of(batch.tags)])
            else:
                yield Batch.untagged(batch.tokens, batch.offsets)
            lexicon.forget_tags()
            lexicon.metadata.hashes.clear()


@contextlib.contextmanager
def open_feed(source: Source, model: BaseModel, shuffle: bool) -> Iterator[BaseFeed]:
    """Yield a feed for a corpus, and release any temporary encoded copy afterwards."""
    with contextlib.ExitStack() as stack:

        def encode() -> EncodedCorpus:
            return stack.enter_context(source.encoded(model.wv.key_to_index))

        if source.stream and not shuffle:
            yield StreamedFeed(model, source.stream, encode)
        else:
            yield Feed(model, encode())
