"""How much an update's words, and so its documents, differ from what the model had seen."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from gensim_jose.core.batch import Batch, Floats, Mask, Numbers, offsets_of


def familiarity(batch: Batch, is_new_word: Mask | None = None) -> Floats:
    """Return the share of each text's tokens that are known, counting three extra known ones.

    The words that are marked as new count as unknown too.
    """
    is_unknown = (
        batch.tokens < 0 if is_new_word is None else np.append(is_new_word, True)[batch.tokens]
    )
    unknown = np.diff(np.searchsorted(np.flatnonzero(is_unknown), batch.offsets))
    return np.asarray(1 - unknown / (batch.lengths + 3), np.float32)


def incidence(batch: Batch, words: int) -> sparse.csr_matrix:
    """Return a 1 for each text and each known word that it holds."""
    is_known = batch.tokens >= 0
    layout = is_known[is_known], batch.tokens[is_known], offsets_of(is_known)[batch.offsets]
    holds = sparse.csr_matrix(layout, (len(batch), words))
    holds.sum_duplicates()
    return holds.astype(np.float32)


def expected_documents(totals: Numbers, counts: Numbers, documents: Numbers) -> Numbers:
    """In how many of the update's documents each word would stand at its earlier rate.

    `counts` and `documents` are the update's, and `totals` include those counts.
    """
    earlier = np.maximum(totals - counts, 0)
    tokens = earlier * counts.sum() / max(earlier.sum(), 1)
    expected: Numbers = tokens * np.maximum(documents, 1) / np.maximum(counts, 1)
    return expected
