"""Statistics of how much new documents differ from the text that the model has seen."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from gensim_jose.core.batch import Batch, Floats, Mask, Numbers, offsets_of


def familiarity(batch: Batch, is_new_word: Mask | None = None) -> Floats:
    """Return the share of each text's tokens that are in the vocabulary.

    Three known tokens are added to each text, to smooth the share for short texts. Words that
    `is_new_word` marks count as unknown.
    """
    is_unknown = (
        batch.tokens < 0 if is_new_word is None else np.append(is_new_word, True)[batch.tokens]
    )
    unknown_counts = np.diff(np.searchsorted(np.flatnonzero(is_unknown), batch.offsets))
    return np.asarray(1 - unknown_counts / (batch.lengths + 3), np.float32)


def incidence(batch: Batch, vocabulary_size: int) -> sparse.csr_matrix:
    """Return a matrix of texts by words, with a 1 where the text contains the word."""
    is_known = batch.tokens >= 0
    csr_arrays = is_known[is_known], batch.tokens[is_known], offsets_of(is_known)[batch.offsets]
    matrix = sparse.csr_matrix(csr_arrays, (len(batch), vocabulary_size))
    matrix.sum_duplicates()
    return matrix.astype(np.float32)


def expected_documents(totals: Numbers, counts: Numbers, documents: Numbers) -> Numbers:
    """Estimate how many new documents would contain each word if its frequency had not changed.

    `counts` has each word's number of tokens in the new documents, and `documents` the number of
    new documents that contain it. `totals` has the vocabulary's counts, which include `counts`.
    """
    earlier_counts = np.maximum(totals - counts, 0)
    expected_tokens = earlier_counts * counts.sum() / max(earlier_counts.sum(), 1)
    expected: Numbers = expected_tokens * np.maximum(documents, 1) / np.maximum(counts, 1)
    return expected
