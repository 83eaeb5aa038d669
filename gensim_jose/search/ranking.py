"""One score from meaning and keywords. docs/how-it-works/search.md has the formula."""

from __future__ import annotations

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.search.documents import Documents
from gensim_jose.search.keywords import Found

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

# So many of the documents that hold a rare code of the query come first.
MAX_PROMOTED = 3


def top(scores: Floats, count: int) -> Indices:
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


def _promote(rows: Indices, holders: list[int], found: Found) -> Indices:
    best = sorted(set(holders), key=lambda row: (-found.scores[row], row))[:MAX_PROMOTED]
    return np.concatenate([best, rows[~np.isin(rows, best)]])


def first_scores(
    documents: int, cosines: Floats | None, keywords: Floats | None, is_allowed: Mask | None
) -> Floats:
    """Score every document. One of the two kinds of evidence may be absent."""
    scores = np.zeros(documents, np.float32) if cosines is None else MEANING * cosines
    if keywords is not None:
        keywords = keywords if is_allowed is None else keywords * is_allowed
        scores += keywords * np.float32(KEYWORDS / max(keywords.max(), 1e-9))
    return scores


def rank(
    documents: Documents,
    scores: Floats,
    found: Found | None,
    leading: Indices,
    is_allowed: Mask | None,
    count: int,
) -> tuple[Indices, Floats]:
    """Return the best rows, and their scores of at most 1. The `leading` rows come first."""
    rows, scores = _rescored(documents, scores, leading, is_allowed, count)
    # The scores stay with the places, and so in order.
    rows = rows[np.argsort(~np.isin(rows, leading), kind="stable")]
    if found:
        holders = [row for row in found.with_rare_code if is_allowed is None or is_allowed[row]]
        if len(leading):  # those hold every word of the query, so no other may pass them
            holders = [row for row in holders if row in leading]
        rows = _promote(rows, holders, found) if holders else rows
    return rows[: len(scores)][:count], scores[:count]


def _rescored(
    vectors: Documents, scores: Floats, leading: Indices, is_allowed: Mask | None, count: int
) -> tuple[Indices, Floats]:
    # A score of 0 has neither kind of evidence.
    if is_allowed is None and np.count_nonzero(scores[:CANDIDATES]) == CANDIDATES:
        rows = top(scores, max(count, CANDIDATES))
        rows = rows[scores[rows] != 0]
    else:
        rows = np.flatnonzero(scores if is_allowed is None else scores * is_allowed)
        rows = rows[top(scores[rows], max(count, CANDIDATES))]
    rows = np.append(rows, np.setdiff1d(leading, rows))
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
    return rows, (np.minimum.accumulate(scores) / _MOST).astype(np.float32)
