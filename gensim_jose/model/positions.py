"""Which rows the documents of an untagged corpus stand for.

The first such corpus is tagged from 0, and each later one goes on from there. ``train`` is not
told which it has been given, so the model knows each by its size and its opening: checksums of
its first documents. Without that, a second corpus would overwrite the vectors of the first.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import Indices
from gensim_jose.model import documents
from gensim_jose.model.embedding import Embedding


class Span(NamedTuple):
    """One corpus, or several that were added in turn. A model stores these as plain tuples."""

    start: int
    documents: int
    tokens: int
    opening: list[int]


def next_free(embedding: Embedding) -> int:
    """Return the number after every int tag that the model has, or has had."""
    dv = embedding.dv
    if not dv.key_to_index:
        return max(len(dv), embedding.used_positions)
    numbers = (int(tag) for tag in dv.index_to_key if isinstance(tag, (int, np.integer)))
    return max(max(numbers, default=-1) + 1, embedding.used_positions)


def _opening_alike(embedding: Embedding, opening: list[int]) -> Iterator[Span]:
    """Yield each corpus that opens in this way: alone, and with those that followed it."""
    spans = [Span(*span) for span in embedding.spans]
    for index, (start, _, _, known) in enumerate(spans):
        if opening[: len(known)] != known:
            continue
        count = tokens = 0
        for span in spans[index:]:
            if span.start != start + count:
                break
            count, tokens = count + span.documents, tokens + span.tokens
            yield Span(start, count, tokens, known)


def claim(embedding: Embedding, opening: list[int], lengths: Indices) -> int:
    """Return the first tag of a new corpus."""
    span = Span(next_free(embedding), len(lengths), int(lengths.sum()), opening)
    embedding.spans = (*embedding.spans, tuple(span))
    return span.start


def repeats_earlier(embedding: Embedding) -> bool:
    """Whether the last corpus has the size and the opening of one before it."""
    *earlier, last = (span[1:] for span in embedding.spans)
    return last in earlier


def find_or_claim(embedding: Embedding, opening: list[int], lengths: Indices) -> int:
    """Return the first tag of a corpus that may be known, or be a known one that has grown."""
    alike = [
        span
        for span in _opening_alike(embedding, opening)
        if span.documents <= len(lengths) and span.tokens == lengths[: span.documents].sum()
    ]
    end = next_free(embedding)
    for span in sorted(alike, key=lambda span: -span.documents):
        if span.documents == len(lengths):
            return span.start
        if span.start + span.documents == end:
            claim(embedding, [-1], lengths[span.documents :])  # no checksum is negative
            return span.start
    return claim(embedding, opening, lengths)


def find(
    embedding: Embedding, opening: list[int], count: int | None, tokens: int | None
) -> int | None:
    """Return the first tag of a known corpus. Of a stream, only one of the sizes may be known."""
    spans = list(_opening_alike(embedding, opening))
    dv = embedding.dv
    if not (embedding.spans or embedding.used_positions or dv.key_to_index):
        # The model was built from a file or from tags, so the sizes alone must decide.
        spans = [Span(0, len(dv), int(documents.lengths(dv).sum()), opening)]
    for span in spans:
        if count in (None, span.documents) and tokens in (None, span.tokens):
            return span.start
    return None
