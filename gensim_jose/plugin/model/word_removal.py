"""Subtracting the words of removed documents from the vocabulary."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from gensim_jose.plugin.model.base import BaseModel


def subtract_words(
    model: BaseModel,
    counts: Mapping[Any, int],
    find_unused: Callable[[list[Any]], Collection[Any]],
) -> list[Any]:
    """Subtract `counts` from the vocabulary, and drop the words that fall below ``min_count``.

    Return the dropped words. ``find_unused(words)`` returns the given words that no remaining
    document contains. Those words are dropped whatever their counts are, because an update may have
    counted a text twice.
    """
    embedding, wv = model.embedding, model.wv
    known = [word for word in counts if word in wv.key_to_index]
    rare = [word for word in counts if word not in wv.key_to_index]
    rows = np.array([wv.key_to_index[word] for word in known], np.int64)
    unused = find_unused(known)
    old_counts = np.concatenate([wv.expandos["count"][rows], embedding.rare_words.counts_of(rare)])
    new_counts = {
        word: 0 if word in unused else max(count - counts[word], 0)
        for word, count in zip(known + rare, old_counts.tolist())
    }
    remaining = np.array([new_counts[word] for word in known], np.int64)
    is_kept = np.ones(len(wv), bool)
    is_kept[rows] = remaining >= max(model.min_count, 1)
    totals = wv.expandos["count"].copy()
    totals[rows] = remaining
    embedding.keep_words(is_kept)
    wv.expandos["count"] = totals[is_kept[: len(totals)]]
    embedding.rare_words = embedding.rare_words.updated(new_counts, wv.key_to_index)
    model.make_cum_table()
    return [word for word in known if word not in wv.key_to_index]
