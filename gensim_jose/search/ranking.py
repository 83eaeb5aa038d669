"""Combining vector similarity and BM25 into one ranking.

1. Every document gets a weighted sum of its cosine similarity and its BM25 score.
2. Pseudo-relevance feedback: the best candidates gain for being similar to the best few hits.
3. Smoothing: each of the very best gains from the scores of the similar documents among them.
4. Documents that contain the whole query as a phrase move to the front.
5. Documents that contain a rare code from the query move to the very front.

docs/how-it-works/search.md has the formula.
"""

from __future__ import annotations

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.search.documents import Searchable
from gensim_jose.search.keywords import KeywordResult

COSINE_WEIGHT = 0.2
KEYWORD_WEIGHT = 0.5
# The weight of pseudo-relevance feedback. It uses the mean vector of the best FEEDBACK_HITS hits,
# each weighted by exp(FEEDBACK_SHARPNESS * score).
FEEDBACK_WEIGHT = 0.25
FEEDBACK_HITS = 10
FEEDBACK_SHARPNESS = 20
# The weight of smoothing, which helps because similar documents tend to be relevant together. Each
# other document counts in proportion to exp(NEIGHBOUR_SHARPNESS * cosine similarity).
SMOOTHING_WEIGHT = 0.7
NEIGHBOUR_SHARPNESS = 12
# Only the best N_CANDIDATES get feedback, and the best N_SMOOTHED get smoothing, so that a query
# reads all the vectors only once.
N_CANDIDATES = 200
N_SMOOTHED = 60

_MAX_SCORE = (COSINE_WEIGHT + KEYWORD_WEIGHT + FEEDBACK_WEIGHT) * (1 + SMOOTHING_WEIGHT)

# At most this many documents move to the front for containing a rare code.
MAX_PROMOTED = 3


def top_indices(scores: Floats, count: int) -> Indices:
    """Return the indices of the `count` highest scores, best first, and earlier first in a tie."""
    if count < len(scores):
        # A sample gives a threshold that few scores reach, faster than partitioning all scores.
        sample = scores[:: max(len(scores) // (64 * count), 1)]
        rows = np.flatnonzero(scores >= np.partition(sample, -count)[-count])
    else:
        rows = np.arange(len(scores))
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]


def _softmax(values: Floats) -> Floats:
    powers = np.exp(values - values.max(axis=-1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return shares


def _promote(rows: Indices, code_rows: list[int], keyword_result: KeywordResult) -> Indices:
    """Put the `code_rows` that have the best BM25 scores in front of the other `rows`."""
    best = sorted(set(code_rows), key=lambda row: (-keyword_result.scores[row], row))[:MAX_PROMOTED]
    return np.concatenate([best, rows[~np.isin(rows, best)]])


def initial_scores(
    n_documents: int, cosines: Floats | None, bm25: Floats | None, is_allowed: Mask | None
) -> Floats:
    """Return every document's weighted sum of cosine similarity and BM25. Either may be None.

    BM25 is divided by the best score among the allowed documents.
    """
    scores = np.zeros(n_documents, np.float32) if cosines is None else COSINE_WEIGHT * cosines
    if bm25 is not None:
        bm25 = bm25 if is_allowed is None else bm25 * is_allowed
        scores += bm25 * np.float32(KEYWORD_WEIGHT / max(bm25.max(), 1e-9))
    return scores


def rank(
    documents: Searchable,
    scores: Floats,
    keyword_result: KeywordResult | None,
    phrase_rows: Indices,
    is_allowed: Mask | None,
    count: int,
) -> tuple[Indices, Floats]:
    """Return the `count` best rows and their final scores, which are at most 1.

    `scores` are the initial scores of all documents. `phrase_rows` contain the whole query as a
    phrase, and so come first.
    """
    rows, scores = _rescore(documents, scores, phrase_rows, is_allowed, count)
    # From here on only the rows are reordered, so that the scores stay in descending order.
    rows = rows[np.argsort(~np.isin(rows, phrase_rows), kind="stable")]
    if keyword_result:
        code_rows = [
            row for row in keyword_result.rare_code_rows if is_allowed is None or is_allowed[row]
        ]
        if len(phrase_rows):  # a document with only the code must not overtake a phrase match
            code_rows = [row for row in code_rows if row in phrase_rows]
        rows = _promote(rows, code_rows, keyword_result) if code_rows else rows
    return rows[: len(scores)][:count], scores[:count]


def _rescore(
    documents: Searchable, scores: Floats, phrase_rows: Indices, is_allowed: Mask | None, count: int
) -> tuple[Indices, Floats]:
    """Choose the candidates, and apply feedback and smoothing. Returns their rows and scores."""
    # A score of 0 means that a document matches neither by vector nor by keyword. The first branch
    # avoids copying the scores, in the usual case that few of them are 0.
    if is_allowed is None and np.count_nonzero(scores[:N_CANDIDATES]) == N_CANDIDATES:
        rows = top_indices(scores, max(count, N_CANDIDATES))
        rows = rows[scores[rows] != 0]
    else:
        rows = np.flatnonzero(scores if is_allowed is None else scores * is_allowed)
        rows = rows[top_indices(scores[rows], max(count, N_CANDIDATES))]
    rows = np.append(rows, np.setdiff1d(phrase_rows, rows))
    if not len(rows):
        return rows, scores[:0]
    scores, vectors = scores[rows], documents[rows[:N_CANDIDATES]]

    # Apply pseudo-relevance feedback, and sort the candidates again.
    target = _softmax(FEEDBACK_SHARPNESS * scores[:FEEDBACK_HITS]) @ vectors[:FEEDBACK_HITS]
    scores[:N_CANDIDATES] += FEEDBACK_WEIGHT * vectors @ target / max(np.linalg.norm(target), 1e-9)
    order = np.argsort(-scores[:N_CANDIDATES], kind="stable")
    rows[:N_CANDIDATES], scores[:N_CANDIDATES], vectors = rows[order], scores[order], vectors[order]

    # Smooth the best scores, and sort those rows again.
    vectors, best_scores = vectors[:N_SMOOTHED], scores[:N_SMOOTHED]
    logits = NEIGHBOUR_SHARPNESS * vectors @ vectors.T
    if len(best_scores) > 1:
        np.fill_diagonal(logits, -np.inf)  # a document is not its own neighbour
    best_scores += SMOOTHING_WEIGHT * _softmax(logits) @ best_scores
    order = np.argsort(-best_scores, kind="stable")
    rows[:N_SMOOTHED], scores[:N_SMOOTHED] = rows[order], best_scores[order]
    # A gain can be negative, so cap each score at the one before it to keep them descending.
    return rows, (np.minimum.accumulate(scores) / _MAX_SCORE).astype(np.float32)
