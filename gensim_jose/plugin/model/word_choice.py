"""A vectorised version of gensim's ``prepare_vocab``, whose Python loops are slow.

It handles only the common case: a new vocabulary, without ``trim_rule`` or ``max_final_vocab``. A
test checks that the result equals gensim's.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from gensim_jose.plugin.model.embedding import Embedding
from gensim_jose.plugin.model.weights import keep_probabilities


def select_frequent_words(
    embedding: Embedding, raw_vocab: Mapping[Any, int], min_count: float, sample: float, sort: bool
) -> dict[str, int] | None:
    """Put the words that reach `min_count` into ``wv``, and the others into ``rare_words``.

    Return ``prepare_vocab``'s report. If the counts are not positive ints, or no word reaches
    `min_count`, change nothing and return None. The caller then falls back on gensim.
    """
    counts = np.array(list(raw_vocab.values()))
    if counts.dtype.kind != "i" or counts.min() < 1 or counts.max() < min_count:
        return None
    wv, is_kept = embedding.wv, counts >= min_count
    rare = list(itertools.compress(raw_vocab, (~is_kept).tolist()))
    embedding.rare_words = embedding.rare_words.with_counts(rare, counts[~is_kept])
    wv.index_to_key = list(itertools.compress(raw_vocab, is_kept.tolist()))
    wv.expandos["count"] = counts = counts[is_kept].astype(np.int64)
    if sort:
        wv.sort_by_descending_frequency()
    else:
        wv.key_to_index = {word: row for row, word in enumerate(wv.index_to_key)}
    keep = keep_probabilities(counts.astype(np.float64), sample)
    return {
        "drop_unique": len(is_kept) - len(counts),
        "retain_total": int(counts.sum()),
        "downsample_unique": int(np.count_nonzero(keep < 1)),
        "downsample_total": int(np.sum(keep * counts)),
        "num_retained_words": len(counts),
    }
