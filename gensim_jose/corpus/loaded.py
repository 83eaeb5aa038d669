"""A corpus that has been read into memory, as token ids."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from gensim_jose.core.batch import Batch, Indices
from gensim_jose.corpus.counts import Tags
from gensim_jose.corpus.encoded import EncodedCorpus
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.sources import Source


@dataclass(frozen=True)
class LoadedCorpus:
    batch: Batch  # whole documents; its tokens index `words`, and its tags index `tags`
    words: list[Any]
    tags: Tags

    @classmethod
    def read(cls, source: Source) -> LoadedCorpus:
        with source.encoded() as corpus:
            return cls.of(corpus, corpus.contents.tags())

    @classmethod
    def of(cls, corpus: EncodedCorpus, tags: Tags) -> LoadedCorpus:
        empty = Batch.untagged(np.empty(0, np.int32), np.zeros(1, np.int64))
        batch = Batch.join([empty, *corpus.contents.store]).in_whole_documents()
        places = tags.places_of(batch.tags)
        batch = Batch(batch.tokens, batch.offsets, places, batch.tag_offsets)
        return cls(batch, corpus.contents.words, tags)

    def __len__(self) -> int:
        return len(self.batch)

    def texts_of(self, documents: Indices) -> Batch:
        texts = Batch.untagged(self.batch.tokens, self.batch.offsets)
        return texts if len(documents) == len(self) else texts.take(documents)

    def in_terms_of(self, vocabulary: Mapping[Any, int]) -> Batch:
        """Return the batch with each token as its number in `vocabulary`, or -1."""
        return replace(self.batch, tokens=look_up(vocabulary, self.words).take(self.batch.tokens))

    def counts(self) -> sparse.csr_matrix:
        """Return how often each document holds each word."""
        ones = np.ones(len(self.batch.tokens), np.int32)
        layout = ones, self.batch.tokens.copy(), self.batch.offsets.copy()
        counts = sparse.csr_matrix(layout, (len(self), len(self.words)))
        counts.sum_duplicates()
        return counts
