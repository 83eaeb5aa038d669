"""A corpus in a model's terms, in the order of one epoch."""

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
from gensim_jose.corpus.counts import Census, Tags, take_census, tally
from gensim_jose.corpus.encoded import EncodedCorpus
from gensim_jose.corpus.lexicon import Lexicon, look_up
from gensim_jose.corpus.readers import Reader
from gensim_jose.corpus.sources import EncodedSource, Source
from gensim_jose.corpus.store import BLOCK_TOKENS
from gensim_jose.plugin.model import novelty, tagging, vocabulary
from gensim_jose.plugin.model.base import BaseModel

logger = logging.getLogger(__name__)

# Documents are shuffled within a group of blocks drawn from all over the corpus.
# Up to three groups are in memory at once, so a corpus of two is simply kept whole.
GROUP_BLOCKS = 48
# Short documents' offsets and tags take more memory than their tokens, so their number is limited.
_GROUP_DOCUMENTS = 1 << 16
_BLOCKS_IN_A_QUICK_PASS = 4  # which shuffles nothing
_BLOCKS_A_READER = 12

Random = Optional[np.random.Generator]


class Passes(Protocol):
    """What a back end needs of a feed."""

    span: slice

    def batches(self, random: Random) -> Batches: ...

    def expect_quick_passes(self) -> None: ...

    def clear_wordless_rows(self) -> None: ...


class AnyFeed(abc.ABC):
    """Turns tags into rows. On its first pass it also notes which rows have a known word."""

    size: tuple[int, int] | None = None  # documents and tokens, if known without reading
    expected_documents: int | None = None
    expected_tokens: int | None = None
    new_words: Mask | None = None  # in an update

    span = slice(None)  # holds the corpus's rows of ``dv``; a batch's tags count from its start

    def __init__(self, model: BaseModel) -> None:
        self._model = model
        self._skipped = 0
        self._is_untagged = False
        self._passes = 0
        self._rows_without_words = [np.empty(0, np.int64)]

    @abc.abstractmethod
    def census(self) -> Census: ...

    @abc.abstractmethod
    def survey(self) -> tuple[Indices, Numbers | None]:
        """Return the corpus's rows of ``dv`` and, unless it is a first run on all, its counts."""

    def _note_rows(self, rows: Indices) -> Indices:
        if rows.min(initial=0) < 0:  # a copy would last for the whole run
            rows = rows[rows >= 0]
        self.span = slice(int(rows.min()), int(rows.max()) + 1) if len(rows) else slice(0, 0)
        is_label = self._model.dv.is_label
        return rows[~is_label[rows]] if is_label.any() else rows

    @abc.abstractmethod
    def read(self, random: Random) -> Iterator[Batch]: ...

    def batches(self, random: Random) -> Batches:
        """Yield the corpus once, in groups of blocks drawn by `random`, or in order without it."""
        yield from self.read(random)
        if not self._passes and self._skipped:
            unknown = "documents that the model does not hold; they train only words"
            if not self._is_untagged:
                unknown = (
                    "tags that the model lacks, or has with another text; those train only words"
                )
            logger.warning(
                "skipped %i %s. build_vocab(documents, update=True) adds new documents.",
                self._skipped, unknown,
            )  # fmt: skip
        self._passes += 1

    @abc.abstractmethod
    def expect_quick_passes(self) -> None:
        """Prepare for passes that do so little that reading would be most of their time."""

    def clear_wordless_rows(self) -> None:
        """Set to zeros the corpus's documents that had no known word to learn from."""
        dv, rows = self._model.dv, np.concatenate(self._rows_without_words)
        dv.vectors[rows[dv.is_wordless[rows] & dv.is_unlocked(rows)]] = 0

    def _note_words(self, rows: Indices) -> None:
        dv = self._model.dv
        dv.is_inferred[rows] = False
        rows = rows[dv.is_wordless[rows]]
        blank = np.unique(rows[dv.vectors[rows, 0] == 0])
        blank = blank[~dv.vectors[blank].any(axis=1)]
        dv.vectors[blank] = vocabulary.document_starts(self._model, len(blank))
        dv.is_wordless[rows] = False

    def _with_rows(self, batch: Batch, rows: Indices) -> Batch:
        """`rows` has one for each of the batch's tags, or -1."""
        is_known = rows >= 0
        if not self._passes:
            has_word = np.repeat(batch.has_known_word, batch.tag_counts)
            self._note_words(rows[is_known & has_word])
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


class Feed(AnyFeed):
    """Serves an encoded corpus, shuffled or not."""

    def __init__(
        self, model: BaseModel, corpus: EncodedCorpus, tags_are_rows: bool = False
    ) -> None:
        super().__init__(model)
        self._tags_are_rows = tags_are_rows
        self.size = len(corpus), corpus.total_words
        self._corpus, self._contents = corpus, corpus.contents
        self._whole: Batch | None = None
        self._is_quick = False
        self._word_rows: Tokens | None = None
        if not self._contents.has_model_ids:
            self._word_rows = look_up(model.wv.key_to_index, self._contents.words)

    def census(self) -> Census:
        return EncodedSource(self._corpus, self._model.document_vectors).census()

    def survey(self) -> tuple[Indices, Numbers | None]:
        model = self._model
        rows = self._rows[1] if model.document_vectors else np.empty(0, np.int64)
        if model.document_vectors and np.array_equal(self._rows[0].numbers, rows):
            self._tags_are_rows = True
            del self._rows  # it would take 16 bytes for each document
        rows = self._note_rows(rows)
        if not model.epoch_losses and len(rows) == np.count_nonzero(model.dv.is_text):
            return rows, None
        counts = np.zeros(len(model.wv) + 1)
        if self._word_rows is None:
            for batch in self._contents.store:
                np.add.at(counts, np.clip(batch.tokens, -1, len(model.wv)), 1)
        else:
            np.add.at(counts, np.clip(self._word_rows, -1, len(model.wv)), self._contents.counts)
        return rows, counts[:-1]

    def expect_quick_passes(self) -> None:
        self._is_quick = True

    def read(self, random: Random) -> Iterator[Batch]:
        count = len(self._contents.store.blocks)
        if count > 2 * GROUP_BLOCKS:
            blocks = random.permutation(count) if random else np.arange(count)
            size = _BLOCKS_IN_A_QUICK_PASS if self._is_quick and not random else GROUP_BLOCKS
            parts = math.ceil(max(count / size, len(self._corpus) / _GROUP_DOCUMENTS))
            groups = np.array_split(blocks, min(parts, count))
            release_free_memory()
            yield from map_ahead(lambda group: self._join(np.sort(group)), groups, 1)
        elif count:
            self._whole = self._whole or self._join(range(count))
            yield self._whole

    @functools.cached_property
    def _rows(self) -> tuple[Tags, Indices]:
        tags = self._contents.tags_for_training or self._contents.tags()
        self._contents.tags_for_training = None
        self._is_untagged = tags.is_untagged
        tagging.supply_hashes(self._model.dv, tags)
        # Only the int tags are needed from here on, and the counts would take memory.
        return replace(Tags.none(), numbers=tags.numbers), tagging.rows_to_train(
            self._model.dv, tags
        )

    def _join(self, blocks: Sequence[int] | Indices) -> Batch:
        """Join blocks. Their tokens go straight to their place, so they are never held twice."""
        store = self._contents.store
        bounds = offsets_of([store.blocks[number].tokens for number in blocks])
        tokens = np.empty(bounds[-1], np.int32)
        places = list(strict_zip(blocks, np.split(tokens, bounds[1:-1])))

        def read(some: list[tuple[int, Tokens]]) -> list[Batch]:
            outlines = []
            for number, place in some:
                batch, rows = store.read(number), self._word_rows
                place[:] = batch.tokens if rows is None else rows.take(batch.tokens)
                outlines.append(replace(batch, tokens=tokens[:0], tags=batch.tags.copy()))
            return outlines

        parts = [places[n : n + _BLOCKS_A_READER] for n in range(0, len(places), _BLOCKS_A_READER)]
        readers = min(self._model.workers, len(parts))
        found = map_ahead(read, parts, readers) if readers > 1 else map(read, parts)
        outlines = list(itertools.chain.from_iterable(found))
        joined = replace(Batch.join(outlines), tokens=tokens)
        if not self._model.document_vectors:
            return Batch.untagged(joined.tokens, joined.offsets)
        if self._tags_are_rows:
            return self._with_rows(joined, joined.tags)
        tags, rows = self._rows
        return self._with_rows(joined, rows[tags.places_of(joined.tags)])


class StreamedFeed(AnyFeed):
    """Reads documents afresh for each pass, and serves them as they come."""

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

    def census(self) -> Census:
        return take_census(self._reader, keeps_tags=self._model.document_vectors)

    def survey(self) -> tuple[Indices, Numbers | None]:
        """A first run on all documents needs no pass for this."""
        model, dv = self._model, self._model.dv
        is_whole = self.expected_documents in (
            None,
            model.corpus_count,
        ) and self.expected_tokens in (None, model.corpus_total_words)
        if not model.epoch_losses and is_whole and not (dv.is_document & (dv.hashes == 0)).any():
            return np.flatnonzero(dv.is_text), None
        with self._encode() as corpus:
            return Feed(model, corpus).survey()

    def read(self, random: Random) -> Iterator[Batch]:
        if self._encoded:
            return self._encoded.read(random)
        return regroup(self._read_afresh(), BLOCK_TOKENS)

    def _read_afresh(self) -> Iterator[Batch]:
        dv, lexicon = self._model.dv, Lexicon(self._model.wv.key_to_index)
        matcher = functools.cache(
            lambda: identity.Matcher(tagging.text_hashes(dv), tagging.training_ranks(dv))
        )
        for batch in self._reader.read(lexicon):
            if self._model.document_vectors:
                tags, *_ = tally([batch], lambda: lexicon.tag_names, lexicon.notes, True)
                self._is_untagged = tags.is_untagged
                rows = tagging.rows_to_train(dv, tags, matcher() if tags.is_untagged else None)
                yield self._with_rows(batch, rows[tags.places_of(batch.tags)])
            else:
                yield Batch.untagged(batch.tokens, batch.offsets)
            lexicon.forget_tags()
            lexicon.notes.hashes.clear()


@contextlib.contextmanager
def open_feed(source: Source, model: BaseModel, shuffle: bool) -> Iterator[AnyFeed]:
    with contextlib.ExitStack() as stack:

        def encode() -> EncodedCorpus:
            return stack.enter_context(source.encoded(model.wv.key_to_index))

        if source.stream and not shuffle:
            yield StreamedFeed(model, source.stream, encode)
        else:
            yield Feed(model, encode())
