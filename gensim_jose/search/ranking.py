"""One score from meaning and keywords. docs/search.md has the formula."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Indices

MEANING = 0.2
KEYWORDS = 0.5
# The best hits show what the query is about; the better, the more.
FEEDBACK = 0.25
FEEDBACK_HITS = 10
FEEDBACK_SHARPNESS = 20
# Documents that are alike tend to be relevant together.
NEIGHBOURS = 0.7
NEIGHBOUR_SHARPNESS = 12
# Only so many candidates get each of the last two terms, so a query takes one matrix product.
CANDIDATES = 200
NEIGHBOURHOOD = 60

_MOST = (MEANING + KEYWORDS + FEEDBACK) * (1 + NEIGHBOURS)


def _top(scores: Floats, count: int) -> Indices:
    """Of equal scores, the earlier comes first."""
    if count < len(scores):
        # Sorting a sample finds a bar that few pass, which is much quicker than partitioning all.
        sample = scores[:: max(len(scores) // (64 * count), 1)]
        rows = np.flatnonzero(scores >= np.partition(sample, -count)[-count])
    else:
        rows = np.arange(len(scores))
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]


def _softmax(values: Floats) -> Floats:
    powers = np.exp(values - values.max(axis=-1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return shares


def rank(
    vectors: Floats,
    cosines: Floats | None,
    keywords: Floats | None,
    is_allowed: NDArray[np.bool_] | None,
    count: int,
) -> tuple[Indices, Floats]:
    """Return the best rows, and their scores of at most 1. One of the two kinds may be absent."""
    scores = np.zeros(len(vectors), np.float32) if cosines is None else MEANING * cosines
    if keywords is not None:
        keywords = keywords if is_allowed is None else keywords * is_allowed
        scores += keywords * np.float32(KEYWORDS / max(keywords.max(), 1e-9))
    # A score of 0 has neither kind of evidence.
    if is_allowed is None and cosines is not None:
        rows = _top(scores, max(count, CANDIDATES))
        rows = rows[scores[rows] != 0]
    else:
        rows = np.flatnonzero(scores if is_allowed is None else scores * is_allowed)
        rows = rows[_top(scores[rows], max(count, CANDIDATES))]
    if not len(rows):
        return rows, scores[:0]
    scores, near = scores[rows], vectors[rows[:CANDIDATES]]

    hits = slice(FEEDBACK_HITS)
    about = _softmax(FEEDBACK_SHARPNESS * scores[hits]) @ near[hits]
    scores[:CANDIDATES] += FEEDBACK * near @ about / max(np.linalg.norm(about), 1e-9)
    order = np.argsort(-scores[:CANDIDATES], kind="stable")
    rows[:CANDIDATES], scores[:CANDIDATES], near = rows[order], scores[order], near[order]

    near, own = near[:NEIGHBOURHOOD], scores[:NEIGHBOURHOOD]
    likeness = NEIGHBOUR_SHARPNESS * near @ near.T
    if len(own) > 1:
        np.fill_diagonal(likeness, -np.inf)
    own += NEIGHBOURS * _softmax(likeness) @ own
    order = np.argsort(-own, kind="stable")
    rows[:NEIGHBOURHOOD], scores[:NEIGHBOURHOOD] = rows[order], own[order]
    return rows[:count], (np.minimum.accumulate(scores)[:count] / _MOST).astype(np.float32)
