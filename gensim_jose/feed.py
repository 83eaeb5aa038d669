"""A corpus in a model's terms, in the order of one epoch."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gensim_jose.batch import Batch, Indices, offsets_of, regroup
from gensim_jose.corpus.encoded import EncodedCorpus
from gensim_jose.corpus.lexicon import Lexicon, look_up
from gensim_jose.corpus.readers import Batches, DocumentReader
from gensim_jose.corpus.store import BLOCK_TOKENS
from gensim_jose.parallel import map_ahead
from gensim_jose.vocabulary import rows_of_names, tag_rows

logger = logging.getLogger(__name__)

# Documents are shuffled within a group of blocks drawn from all over the corpus.
# Up to three groups are in memory at once, so a corpus of two is simply kept whole.
GROUP_BLOCKS = 48


def _without_unknown_tags(batch: Batch, rows: Indices) -> Batch:
    known = rows >= 0
    if known.all():
        return replace(batch, tags=rows)
    return replace(batch, tags=rows[known], tag_offsets=offsets_of(known)[batch.tag_offsets])


class Feed:
    """Serves an encoded corpus, shuffled or not, or streams documents as they come."""

    def __init__(self, model: Any, source: EncodedCorpus | DocumentReader) -> None:
        self._model, self._source = model, source
        self._whole: Batch | None = None
        self._skipped: list[int] = []
        self._passes = 0
        if isinstance(source, EncodedCorpus):
            self._named_rows = rows_of_names(model.dv, source._tag_names)
            self._word_rows = None
            if not source._has_model_ids:
                self._word_rows = look_up(model.wv.key_to_index, source._words)

    def _note_rows_with_words(self, batch: Batch, rows: Indices) -> None:
        marks = self._model.dv.expandos.get("is_wordless", np.zeros(0, bool))
        has_word = batch.lengths > 0
        if has_word.any():
            has_word[has_word] = (
                np.maximum.reduceat(batch.tokens, batch.offsets[:-1][has_word]) >= 0
            )
        with_words = rows[np.repeat(has_word, batch.tag_counts)]
        marks[with_words[(with_words >= 0) & (with_words < len(marks))]] = False

    def _in_model_terms(self, batch: Batch, named_rows: Indices) -> Batch:
        rows = tag_rows(self._model.dv, batch.tags, named_rows)
        if not self._passes:
            ends = np.repeat(batch.is_last, batch.tag_counts)
            self._note_rows_with_words(batch, rows)
            self._skipped.append(int(np.count_nonzero(ends & (rows < 0))))
        return _without_unknown_tags(batch, rows)

    def _read(self, corpus: EncodedCorpus, blocks: Sequence[int] | Indices) -> Batch:
        """Join blocks. Their tokens go straight to their place, so they are never held twice."""
        bounds = offsets_of([corpus._store.blocks[number].tokens for number in blocks])
        tokens, outlines = np.empty(bounds[-1], np.int32), []
        for number, place in zip(blocks, np.split(tokens, bounds[1:-1]), strict=True):
            batch = corpus._store.read(number)
            place[:] = (
                batch.tokens if self._word_rows is None else self._word_rows.take(batch.tokens)
            )
            outlines.append(replace(batch, tokens=tokens[:0], tags=batch.tags.copy()))
        return self._in_model_terms(replace(Batch.join(outlines), tokens=tokens), self._named_rows)

    def _encoded(
        self, corpus: EncodedCorpus, random: np.random.Generator | None
    ) -> Iterator[Batch]:
        count = len(corpus._store.blocks)
        if 0 < count <= 2 * GROUP_BLOCKS:
            self._whole = self._whole or self._read(corpus, range(count))
            yield self._whole
        elif count:
            blocks = random.permutation(count) if random else np.arange(count)
            parts = np.array_split(blocks, -(-count // GROUP_BLOCKS))
            yield from map_ahead(lambda part: self._read(corpus, np.sort(part)), parts, 1)

    def _streamed(self, reader: DocumentReader) -> Iterator[Batch]:
        lexicon = Lexicon(self._model.wv.key_to_index)
        for batch in reader.read(lexicon):
            yield self._in_model_terms(batch, rows_of_names(self._model.dv, lexicon.tag_names))
            lexicon.forget_tags()

    def batches(self, random: np.random.Generator | None) -> Batches:
        """Yield the corpus once, in groups of blocks drawn by `random`, or in order without it."""
        if isinstance(self._source, EncodedCorpus):
            yield from self._encoded(self._source, random)
        else:
            yield from regroup(self._streamed(self._source), BLOCK_TOKENS)
        if not self._passes and any(self._skipped):
            logger.warning(
                "skipped %i tags that the model does not have; their documents train only words. "
                "build_vocab(documents, update=True) adds them.",
                sum(self._skipped),
            )
        self._passes += 1
