"""Finding subjects that new documents have and the earlier ones lack.

Such a subject is a direction along which new documents outnumber old ones far beyond chance. The
vectors are whitened first, which stresses the directions that the old documents hardly use, and a
document that lies far from all old ones ranks higher.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from gensim_jose.core import neighbours
from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.core.sphere import lengths_of
from gensim_jose.plugin.interface import DocumentRows
from gensim_jose.topics import tree
from gensim_jose.topics.members import Members
from gensim_jose.topics.reference import N_NEIGHBORS
from gensim_jose.topics.samples import MEDIUM_SAMPLE, SMALL_SAMPLE
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE

MIN_TOPIC_SIZE = 5
SHRINKAGE = 0.5  # of the variances, towards their mean
# There are this many candidates, and each starts from the new documents among as many neighbours.
N_STARTS = 30
ROUNDS = 4
# A subject needs this log-likelihood ratio, plus the logarithm of the number of documents that it
# could have started from. It needs these odds of being new, against the whole corpus's.
MIN_EVIDENCE = 7.5
MIN_ODDS = 5
# Odds beyond these earn no more evidence, or a subject's pure core would beat the whole of it.
MAX_ODDS = 15
# Documents whose centroid is at a higher cosine than this to a topic's are more of that topic.
SAME_TOPIC = 0.9


class _Documents(NamedTuple):
    """The new documents, and after them the old ones."""

    vectors: Floats
    isolation: Floats
    new_count: int


class _Candidate(NamedTuple):
    evidence: float
    members: Indices
    direction: Floats  # scaled, so that the documents' projections have a spread of 1
    least_score: float


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / lengths_of(vectors)[:, None], np.float32)


def _best_cut(scores: Floats, is_new: Mask) -> tuple[float, int]:
    """Return the evidence of the best top part of the ranking, and its number of new documents."""
    share, count = is_new.mean(), len(scores) * 2 // 5
    top = np.argpartition(-scores, count)[:count]
    new = np.cumsum(is_new[top[np.argsort(-scores[top])]])
    sizes = np.arange(1, len(new) + 1)
    most = max(MAX_ODDS * share / (MAX_ODDS * share + 1 - share), 0.6)
    shares = np.clip(new / sizes, share, most)
    evidence = new * np.log(shares / share) + (sizes - new) * np.log((1 - shares) / (1 - share))
    evidence *= shares / (1 - shares) >= MIN_ODDS * share / (1 - share)
    best = int(evidence.argmax())
    return float(evidence[best]), int(new[best])


def _isolation(vectors: Floats, old: Floats, are_old: bool) -> Floats:
    """Return how far each vector lies from its nearest old ones, as a normal score of its rank.

    New and old documents are ranked apart, since training has drawn the old ones together.
    """
    cosines = neighbours.nearest(vectors, old, N_NEIGHBORS + are_old)[1][:, int(are_old) :]
    ranks = np.argsort(np.argsort(-cosines.sum(axis=1)))
    return np.asarray(special.ndtri((ranks + 0.5) / len(ranks)), np.float32)


def _refine(members: Indices, documents: _Documents) -> _Candidate:
    """Turn to the members' mean, take the documents that lie furthest that way, and repeat."""
    vectors, isolation, new_count = documents
    is_new = np.arange(len(vectors)) < new_count
    for _ in range(ROUNDS):
        total = vectors[members].sum(axis=0)
        direction = _unit(total[None])[0]
        scores = vectors @ direction
        # A member is scored without itself, or any few documents would seem to be a subject.
        scores[members] = np.einsum("ij,ij->i", _unit(total - vectors[members]), vectors[members])
        scale = 1 / max(float(scores.std()), 1e-6)
        scores = scale * scores + isolation
        evidence, count = _best_cut(scores, is_new)
        members = np.argsort(-scores[:new_count])[: max(count, 2)]
    evidence *= count >= MIN_TOPIC_SIZE
    return _Candidate(evidence, members, scale * direction, scores[members[-1]])


def _strongest(documents: _Documents) -> _Candidate:
    """Start from the new documents that have the most new neighbours."""
    vectors, _, new_count = documents
    tried = np.arange(0, new_count, -(-new_count // SMALL_SAMPLE))
    count = min(N_STARTS, len(vectors) // 8 + 1)
    nearest, _ = neighbours.nearest(vectors[tried], vectors, count + 1)
    is_tried = np.zeros(new_count, bool)
    candidates: list[_Candidate] = []
    for place in np.argsort(-(nearest < new_count).sum(axis=1), kind="stable"):
        if not is_tried[tried[place]] and len(candidates) < N_STARTS:
            members = np.union1d(tried[place], nearest[place][nearest[place] < new_count])
            is_tried[members] = True
            candidates.append(_refine(members, documents))
    return max(candidates, key=lambda candidate: candidate.evidence)


def _sample(store: DocumentRows, rows: Indices, random: np.random.Generator) -> Indices:
    """Copies of one text count once."""
    rows = rows if len(rows) <= MEDIUM_SAMPLE else random.choice(rows, MEDIUM_SAMPLE, replace=False)
    _, first = np.unique(np.where(store.hashes[rows], store.hashes[rows], rows), return_index=True)
    return np.sort(rows[first])


def find(store: DocumentRows, old_rows: Indices, new_rows: Indices) -> list[Indices]:
    """Return the rows of each subject among `new_rows`, the most typical first."""
    random = np.random.default_rng(0)
    old = _unit(store.like_new(_sample(store, old_rows, random)))
    if min(len(old), len(new_rows)) < MIN_TOPIC_SIZE:
        return []
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(old.T)))
    whitening = axes / np.sqrt(np.maximum(variances, 0) + SHRINKAGE * variances.mean() + 1e-12)
    mean, whitening = old.mean(axis=0), whitening.astype(np.float32)
    old = _unit((old - mean) @ whitening)
    new = _unit((_unit(store.like_new(new_rows)) - mean) @ whitening)
    isolation, old_isolation = _isolation(new, old, False), _isolation(old, old, True)
    is_left = np.ones(len(new_rows), bool)
    sample = np.searchsorted(new_rows, _sample(store, new_rows, random))
    subjects: list[Indices] = []
    while len(sample := sample[is_left[sample]]) >= MIN_TOPIC_SIZE:
        both = np.concatenate([new[sample], old]), np.append(isolation[sample], old_isolation)
        found = _strongest(_Documents(*both, len(sample)))
        if found.evidence < MIN_EVIDENCE + np.log(min(len(sample), SMALL_SAMPLE)):
            break
        scores = new @ found.direction + isolation
        is_member = is_left & (scores >= found.least_score)
        is_member[sample] = False
        is_member[sample[found.members]] = True
        members = np.flatnonzero(is_member)
        is_left[members] = False
        subjects.append(new_rows[members[np.argsort(-scores[members])]])
    return subjects


def _centroid(vectors: Floats, rows: Indices) -> Floats:
    total = tree.sums_by_group(vectors, rows, np.zeros_like(rows), 1).astype(np.float32)
    return np.ravel(_unit(total))


def _new_topic(state: State, store: DocumentRows, found: Indices, free: Indices) -> Indices:
    """Return the rows that a topic of this subject would have, or none if it needs no topic."""
    vectors, is_found, is_outlier = store.vectors, np.isin(free, found), state.leaves[free] == NONE
    # Inferred vectors differ a little from trained ones, which must not pass for a subject.
    are_inferred = 2 * store.is_inferred[found].sum() > len(found)
    if not len(found) or (are_inferred and 2 * is_outlier[is_found].sum() <= len(found)):
        return found[:0]
    _, fits = tree.place(state.roots, vectors, free)
    # A topic that has grown may be found together with a new subject, so start from the rows that
    # the topics fit worst. A row then joins or leaves only where it fits twice as well,
    # and an outlier joins if it fits nearly as well as the members do.
    is_member = is_found & (fits <= np.median(fits[is_found]))
    for _ in range(ROUNDS):
        centroid = _centroid(vectors, free[is_member])
        _, own = tree.place([tree.Node(centroid)], vectors, free)
        needed = np.where(is_outlier, np.maximum(fits, np.median(own[is_found]) * 2 / 3), 2 * fits)
        is_member = np.where(is_found, 2 * own > fits, own > needed)
        if is_member.sum() < MIN_TOPIC_SIZE:
            return found[:0]
    is_known = tree.place(state.roots, centroid[None], np.arange(1))[1][0] > SAME_TOPIC
    return found[:0] if is_known else free[is_member]


def since_fit(state: State, documents: Members, recent: Indices) -> list[Indices]:
    """Return the rows of each subject that has come since the topics were made, and has no topic.

    A slow subject shows only among many documents, and a sudden one best among few. So the search
    narrows from all that has come, to the newer half of the collection, to the `recent` rows.
    """
    store, originals = documents.store, documents.rows[documents.is_original]
    is_free = (state.was_fitted == 0) & ~np.append(state.subject_leaves(), False)[state.leaves]
    by_age = originals[np.argsort(store.serials[originals], kind="stable")]
    subjects, searched = [], len(originals) + 1
    for window in (originals, by_age[len(by_age) // 2 :], recent):
        new = np.intersect1d(window[is_free[window]], originals)
        if len(new) >= searched:
            continue
        for found in find(store, np.setdiff1d(originals, new), new):
            members = _new_topic(state, store, found[is_free[found]], originals[is_free[originals]])
            is_copy = np.isin(documents.rows[documents.originals], members) & ~documents.is_original
            if len(members):
                subjects.append(np.append(members, documents.rows[is_copy]))
                is_free[members] = False
        searched = int(is_free[new].sum())
    return subjects
