"""A corpus in a model's terms, in the order of one epoch."""

from __future__ import annotations

import abc
import contextlib
import functools
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Optional

import numpy as np

from gensim_jose.core.batch import Batch, Indices, Tokens, offsets_of, regroup
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.parallel import map_ahead
from gensim_jose.corpus.census import Census, take_census
from gensim_jose.corpus.encoded import EncodedCorpus, contents_of
from gensim_jose.corpus.lexicon import Lexicon, look_up
from gensim_jose.corpus.readers import Batches, Reader
from gensim_jose.corpus.sources import EncodedSource, Source
from gensim_jose.corpus.store import BLOCK_TOKENS
from gensim_jose.model import documents, positions
from gensim_jose.model.embedding import Embedding

logger = logging.getLogger(__name__)

# Documents are shuffled within a group of blocks drawn from all over the corpus.
# Up to three groups are in memory at once, so a corpus of two is simply kept whole.
GROUP_BLOCKS = 48
_BLOCKS_IN_A_QUICK_PASS = 4  # which shuffles nothing

Random = Optional[np.random.Generator]


class AnyFeed(abc.ABC):
    """Turns tags into rows. On its first pass it also notes which rows have a known word."""

    size: tuple[int, int] | None = None  # documents and tokens, if known without reading

    def __init__(self, embedding: Embedding) -> None:
        self._embedding = embedding
        self._skipped: list[int] = []
        self._passes = 0
        self._has_warned = False
        self.expected_size: tuple[int | None, int | None] = None, None
        self._rows_without_words = [np.empty(0, np.int64)]

    @abc.abstractmethod
    def census(self) -> Census: ...

    @abc.abstractmethod
    def _batches(self, random: Random) -> Iterator[Batch]: ...

    def batches(self, random: Random) -> Batches:
        """Yield the corpus once, in groups of blocks drawn by `random`, or in order without it."""
        yield from self._batches(random)
        if not self._passes and any(self._skipped):
            logger.warning(
                "skipped %i tags that the model does not have; their documents train only words. "
                "build_vocab(documents, update=True) adds them.",
                sum(self._skipped),
            )
        self._passes += 1

    @abc.abstractmethod
    def expect_quick_passes(self) -> None:
        """Prepare for passes that do so little that reading would be most of their time."""

    def scatter_wordless_rows(self) -> None:
        documents.scatter(self._embedding.dv, np.concatenate(self._rows_without_words))

    def _first_tag(self, opening: list[int]) -> int | None:
        start = positions.find(self._embedding, opening, *self.expected_size)
        if start is None and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "these untagged documents are no corpus that the model has vectors for, "
                "so they train only words. build_vocab(documents, update=True) adds them; "
                "to reorder or remove documents, tag them."
            )
        return start

    def _with_rows(self, batch: Batch, named_rows: Indices, opening: list[int] | None) -> Batch:
        dv, start = self._embedding.dv, None
        if self._embedding.keeps_documents:
            start = 0 if opening is None else self._first_tag(opening)
        if start is None:
            return Batch.untagged(batch.tokens, batch.offsets)
        rows = documents.rows_of_codes(dv, batch.tags + start, named_rows)
        is_known = rows >= 0
        if not self._passes:
            has_word = np.repeat(batch.has_known_word, batch.tag_counts)
            documents.note_words(dv, rows[has_word])
            self._rows_without_words.append(rows[is_known & ~has_word])
            ends_document = np.repeat(batch.is_last, batch.tag_counts)
            self._skipped.append(int(np.count_nonzero(ends_document & ~is_known)))
        if is_known.all():
            return replace(batch, tags=rows)
        tag_offsets = offsets_of(is_known)[batch.tag_offsets]
        return replace(batch, tags=rows[is_known], tag_offsets=tag_offsets)


class Feed(AnyFeed):
    """Serves an encoded corpus, shuffled or not."""

    def __init__(self, embedding: Embedding, corpus: EncodedCorpus) -> None:
        super().__init__(embedding)
        self.size = len(corpus), corpus.total_words
        self._corpus, self._contents = corpus, contents_of(corpus)
        self._whole: Batch | None = None
        self._is_quick = False
        self._word_rows: Tokens | None = None
        if not self._contents.has_model_ids:
            self._word_rows = look_up(embedding.wv.key_to_index, self._contents.words)

    def census(self) -> Census:
        return EncodedSource(self._corpus, self._embedding.keeps_documents).census()

    def expect_quick_passes(self) -> None:
        self._is_quick = True

    def _batches(self, random: Random) -> Iterator[Batch]:
        count = len(self._contents.store.blocks)
        if count > 2 * GROUP_BLOCKS:
            blocks = random.permutation(count) if random else np.arange(count)
            size = _BLOCKS_IN_A_QUICK_PASS if self._is_quick and not random else GROUP_BLOCKS
            groups = np.array_split(blocks, math.ceil(count / size))
            yield from map_ahead(lambda group: self._read(np.sort(group)), groups, 1)
        elif count:
            self._whole = self._whole or self._read(range(count))
            yield self._whole

    @functools.cached_property
    def _named_rows(self) -> Indices:
        """Not looked up at the start, when the model may have yet to get the corpus's tags."""
        return documents.rows_of_names(self._embedding.dv, self._contents.tag_names)

    def _read(self, blocks: Sequence[int] | Indices) -> Batch:
        """Join blocks. Their tokens go straight to their place, so they are never held twice."""
        store = self._contents.store
        bounds = offsets_of([store.blocks[number].tokens for number in blocks])
        tokens = np.empty(bounds[-1], np.int32)
        outlines = []
        for number, place in strict_zip(blocks, np.split(tokens, bounds[1:-1])):
            batch = store.read(number)
            if self._word_rows is None:
                place[:] = batch.tokens
            else:
                place[:] = self._word_rows.take(batch.tokens)
            outlines.append(replace(batch, tokens=tokens[:0], tags=batch.tags.copy()))
        joined = replace(Batch.join(outlines), tokens=tokens)
        return self._with_rows(joined, self._named_rows, self._contents.notes.opening)


class StreamedFeed(AnyFeed):
    """Reads documents afresh for each pass, and serves them as they come."""

    def __init__(
        self, embedding: Embedding, reader: Reader, encode: Callable[[], EncodedCorpus]
    ) -> None:
        super().__init__(embedding)
        self._reader, self._encode = reader, encode
        self._encoded: Feed | None = None

    def expect_quick_passes(self) -> None:
        if not self._encoded:
            self._encoded = Feed(self._embedding, self._encode())
            self._encoded.expected_size = self.expected_size
            self._encoded._has_warned = self._has_warned
            self._encoded.expect_quick_passes()

    def census(self) -> Census:
        return take_census(self._reader, keeps_tags=self._embedding.keeps_documents)

    def _batches(self, random: Random) -> Iterator[Batch]:
        if self._encoded:
            return self._encoded._batches(random)
        return regroup(self._read(), BLOCK_TOKENS)

    def _read(self) -> Iterator[Batch]:
        lexicon = Lexicon(self._embedding.wv.key_to_index)
        for batch in self._reader.read(lexicon):
            named_rows = documents.rows_of_names(self._embedding.dv, lexicon.tag_names)
            yield self._with_rows(batch, named_rows, lexicon.notes.opening)
            lexicon.forget_tags()


@contextlib.contextmanager
def open_feed(source: Source, embedding: Embedding, shuffle: bool) -> Iterator[AnyFeed]:
    with contextlib.ExitStack() as stack:

        def encode() -> EncodedCorpus:
            return stack.enter_context(source.encoded(embedding.wv.key_to_index))

        if source.stream and not shuffle:
            yield StreamedFeed(embedding, source.stream, encode)
        else:
            yield Feed(embedding, encode())
