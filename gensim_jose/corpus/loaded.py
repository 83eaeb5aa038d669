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
    """A whole corpus as one batch, with the words and tags that the batch refers to."""

    batch: Batch  # documents are not cut into pieces; tokens index `words`, and tags index `tags`
    words: list[Any]
    tags: Tags

    @classmethod
    def read(cls, source: Source) -> LoadedCorpus:
        with source.encoded() as corpus:
            return cls.of(corpus, corpus.contents.tags())

    @classmethod
    def of(cls, corpus: EncodedCorpus, tags: Tags) -> LoadedCorpus:
        """Load an encoded corpus whose distinct tags are `tags`."""
        empty = Batch.untagged(np.empty(0, np.int32), np.zeros(1, np.int64))
        batch = Batch.join([empty, *corpus.contents.store]).join_pieces()
        places = tags.places_of(batch.tags)
        batch = Batch(batch.tokens, batch.offsets, places, batch.tag_offsets)
        return cls(batch, corpus.contents.words, tags)

    def __len__(self) -> int:
        return len(self.batch)

    def texts_of(self, documents: Indices) -> Batch:
        """Return an untagged batch of the documents at the given indices.

        If there are as many indices as documents, they are assumed to be in order.
        """
        texts = Batch.untagged(self.batch.tokens, self.batch.offsets)
        return texts if len(documents) == len(self) else texts.take(documents)

    def with_vocabulary_ids(self, vocabulary: Mapping[Any, int]) -> Batch:
        """Return the batch with each token replaced by its id in `vocabulary`, or by -1."""
        return replace(self.batch, tokens=look_up(vocabulary, self.words).take(self.batch.tokens))

    def counts(self) -> sparse.csr_matrix:
        """Return the documents-by-words matrix of term frequencies."""
        ones = np.ones(len(self.batch.tokens), np.int32)
        csr_arrays = ones, self.batch.tokens.copy(), self.batch.offsets.copy()
        counts = sparse.csr_matrix(csr_arrays, (len(self), len(self.words)))
        counts.sum_duplicates()
        return counts
