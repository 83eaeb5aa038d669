"""Taking a removed document's words out of the vocabulary."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from gensim_jose.plugin.model.base import BaseModel


def subtract_words(
    model: BaseModel,
    counts: Mapping[Any, int],
    unused_among: Callable[[list[Any]], Collection[Any]],
) -> list[Any]:
    """Lower the words' counts, and drop those that fall under ``min_count``. Returns those.

    `unused_among` picks the words that no remaining document holds. They go whatever their counts
    say, since an update may have counted a text twice.
    """
    embedding, wv = model.embedding, model.wv
    known = [word for word in counts if word in wv.key_to_index]
    rare = [word for word in counts if word not in wv.key_to_index]
    rows = np.array([wv.key_to_index[word] for word in known], np.int64)
    unused = unused_among(known)
    before = np.concatenate([wv.expandos["count"][rows], embedding.rare_words.counts_of(rare)])
    after = {
        word: 0 if word in unused else max(count - counts[word], 0)
        for word, count in zip(known + rare, before.tolist())
    }
    left = np.array([after[word] for word in known], np.int64)
    is_kept = np.ones(len(wv), bool)
    is_kept[rows] = left >= max(model.min_count, 1)
    totals = wv.expandos["count"].copy()
    totals[rows] = left
    embedding.keep_words(is_kept)
    wv.expandos["count"] = totals[is_kept[: len(totals)]]
    embedding.rare_words = embedding.rare_words.updated(after, wv.key_to_index)
    model.make_cum_table()
    return [word for word in known if word not in wv.key_to_index]
