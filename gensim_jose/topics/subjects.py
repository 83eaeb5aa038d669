"""Detecting new subjects: groups of similar new documents that no earlier documents resemble.

A subject shows up as a direction along which new documents are far more common than chance would
allow. ``find`` looks for subjects in these steps:

1. Whiten the vectors with the old documents' covariance. This stresses the directions that the old
   documents hardly use.
2. Start each of several candidates from a new document that has many new neighbours.
3. Rank all documents along the mean direction of the candidate's members, with a bonus for being
   far from all old documents. Cut the ranking where new documents are most significantly
   over-represented above the cut. Those new documents become the members. Repeat this a few times.
4. If the best candidate has enough evidence, accept it, set its members aside and search again.

``find_subjects_needing_topics`` runs that search for a refit, and drops the subjects that an
existing topic already covers.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from gensim_jose.core import neighbours
from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.core.sphere import normalised
from gensim_jose.plugin.interface import DocumentRows
from gensim_jose.topics import tree
from gensim_jose.topics.members import DocumentSnapshot
from gensim_jose.topics.reference import N_NEIGHBORS
from gensim_jose.topics.samples import MEDIUM_SAMPLE, SMALL_SAMPLE
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE

MIN_TOPIC_SIZE = 5
# To regularise the whitening, this share of the mean variance is added to every variance.
SHRINKAGE = 0.5
N_CANDIDATES = 30  # that the search tries
N_SEED_NEIGHBOURS = 30  # A candidate starts from a document and this many of its neighbours.
ROUNDS = 4  # of refining a subject's members
# Evidence is a log-likelihood ratio against chance. A subject needs this much, plus the logarithm
# of the number of possible starting documents, which corrects for multiple testing.
MIN_EVIDENCE = 7.5
# Within a subject, the odds of a document being new must be this many times the overall odds.
MIN_ODDS = 5
# Higher odds ratios earn no extra evidence. Otherwise the core of a subject, where all documents
# are new, would score higher than the whole subject.
MAX_ODDS = 15
# A subject whose centroid is more similar than this to an existing topic's is that same topic.
SAME_TOPIC_COSINE = 0.9


class _Documents(NamedTuple):
    """The documents to compare. The first `n_new` are new, and the rest are old."""

    vectors: Floats  # whitened, and of length 1
    isolation: Floats  # see ``_isolation``
    n_new: int


class _Candidate(NamedTuple):
    """A possible subject. A document's score is ``vector @ direction + isolation``."""

    evidence: float
    members: Indices  # positions among the new documents, the highest score first
    direction: Floats  # scaled so that the projections on it have a standard deviation of 1
    min_score: float  # the score of the last member


def _best_cutoff(scores: Floats, is_new: Mask) -> tuple[float, int]:
    """Find the cutoff in a ranking above which new documents are the most over-represented.

    Returns the evidence for that cutoff, and the number of new documents above it.
    """
    base_share = is_new.mean()
    max_size = len(scores) * 2 // 5
    top = np.argpartition(-scores, max_size)[:max_size]
    # The next arrays have an element for each possible cutoff.
    n_new = np.cumsum(is_new[top[np.argsort(-scores[top])]])
    sizes = np.arange(1, len(n_new) + 1)
    # Cap the share of new documents at the value that MAX_ODDS implies, or at 60% if that is more.
    max_share = max(MAX_ODDS * base_share / (MAX_ODDS * base_share + 1 - base_share), 0.6)
    shares = np.clip(n_new / sizes, base_share, max_share)
    # This is the binomial log-likelihood ratio of the observed share against the base share.
    evidence = n_new * np.log(shares / base_share)
    evidence += (sizes - n_new) * np.log((1 - shares) / (1 - base_share))
    evidence *= shares / (1 - shares) >= MIN_ODDS * base_share / (1 - base_share)
    best = int(evidence.argmax())
    return float(evidence[best]), int(n_new[best])


def _isolation(vectors: Floats, old: Floats, skips_self: bool) -> Floats:
    """Return how far each vector is from its nearest `old` vectors, as the z-score of its rank.

    New and old documents are ranked separately, because training has made the old documents more
    similar to each other. `skips_self` is for when `vectors` is `old` itself.
    """
    _, cosines = neighbours.nearest(vectors, old, N_NEIGHBORS + skips_self)
    ranks = np.argsort(np.argsort(-cosines[:, int(skips_self) :].sum(axis=1)))
    return np.asarray(special.ndtri((ranks + 0.5) / len(ranks)), np.float32)


def _refine(members: Indices, documents: _Documents) -> _Candidate:
    """Grow a candidate from its first `members`, by alternately updating direction and members."""
    vectors, isolation, n_new = documents
    is_new = np.arange(len(vectors)) < n_new
    for _ in range(ROUNDS):
        total = vectors[members].sum(axis=0)
        direction = normalised(total[None])[0]
        scores = vectors @ direction
        # Score each member against the mean of the other members. Otherwise any small group of
        # documents would look like a subject.
        scores[members] = np.einsum(
            "ij,ij->i", normalised(total - vectors[members]), vectors[members]
        )
        scale = 1 / max(float(scores.std()), 1e-6)
        scores = scale * scores + isolation
        evidence, n_members = _best_cutoff(scores, is_new)
        members = np.argsort(-scores[:n_new])[: max(n_members, 2)]
    evidence *= n_members >= MIN_TOPIC_SIZE
    return _Candidate(evidence, members, scale * direction, scores[members[-1]])


def _strongest_candidate(documents: _Documents) -> _Candidate:
    """Grow several candidates, and return the one that has the most evidence.

    The candidates start from the new documents that have the most new neighbours.
    """
    vectors, _, n_new = documents
    step = -(-n_new // SMALL_SAMPLE)  # rounded up
    seeds = np.arange(0, n_new, step)
    n_neighbours = min(N_SEED_NEIGHBOURS, len(vectors) // 8 + 1)
    nearest, _ = neighbours.nearest(vectors[seeds], vectors, n_neighbours + 1)
    is_new_neighbour = nearest < n_new
    is_used = np.zeros(n_new, bool)
    candidates: list[_Candidate] = []
    for index in np.argsort(-is_new_neighbour.sum(axis=1), kind="stable"):
        if not is_used[seeds[index]] and len(candidates) < N_CANDIDATES:
            members = np.union1d(seeds[index], nearest[index][is_new_neighbour[index]])
            is_used[members] = True
            candidates.append(_refine(members, documents))
    return max(candidates, key=lambda candidate: candidate.evidence)


def _sample_distinct(store: DocumentRows, rows: Indices, random: np.random.Generator) -> Indices:
    """Return a sorted random sample of `rows`, in which no text appears twice."""
    rows = rows if len(rows) <= MEDIUM_SAMPLE else random.choice(rows, MEDIUM_SAMPLE, replace=False)
    _, first = np.unique(np.where(store.hashes[rows], store.hashes[rows], rows), return_index=True)
    return np.sort(rows[first])


def find(store: DocumentRows, old_rows: Indices, new_rows: Indices) -> list[Indices]:
    """Return the rows of each new subject among `new_rows`, which must be sorted.

    Within a subject, the most typical rows come first.
    """
    random = np.random.default_rng(0)
    old = normalised(store.vectors_as_if_new(_sample_distinct(store, old_rows, random)))
    if min(len(old), len(new_rows)) < MIN_TOPIC_SIZE:
        return []

    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(old.T)))
    deviations = np.sqrt(np.maximum(variances, 0) + SHRINKAGE * variances.mean() + 1e-12)
    mean, whitening = old.mean(axis=0), (axes / deviations).astype(np.float32)
    old = normalised((old - mean) @ whitening)
    new = normalised((normalised(store.vectors_as_if_new(new_rows)) - mean) @ whitening)
    new_isolation = _isolation(new, old, skips_self=False)
    old_isolation = _isolation(old, old, skips_self=True)

    is_available = np.ones(len(new_rows), bool)  # not yet in a subject
    sample = np.searchsorted(new_rows, _sample_distinct(store, new_rows, random))
    subjects: list[Indices] = []
    while len(sample) >= MIN_TOPIC_SIZE:
        vectors = np.concatenate([new[sample], old])
        isolation = np.append(new_isolation[sample], old_isolation)
        candidate = _strongest_candidate(_Documents(vectors, isolation, len(sample)))
        if candidate.evidence < MIN_EVIDENCE + np.log(min(len(sample), SMALL_SAMPLE)):
            break
        # New documents outside the sample join if they score as high as the last member.
        scores = new @ candidate.direction + new_isolation
        is_member = is_available & (scores >= candidate.min_score)
        is_member[sample] = False
        is_member[sample[candidate.members]] = True
        members = np.flatnonzero(is_member)
        subjects.append(new_rows[members[np.argsort(-scores[members])]])
        is_available[members] = False
        sample = sample[is_available[sample]]
    return subjects


def _centroid(vectors: Floats, rows: Indices) -> Floats:
    total = tree.sums_by_group(vectors, rows, np.zeros_like(rows), 1).astype(np.float32)
    return np.ravel(normalised(total))


def _centroids_of_pinned_documents(state: State, documents: DocumentSnapshot) -> list[tree.Node]:
    """Return each leaf's centroid, computed only from its pinned documents.

    The current centroids are not used. A new subject's documents are at first placed in existing
    topics, and pull those centroids towards the subject, so it would seem to be covered already.
    """
    nodes = [tree.Node(leaf.centre) for leaf in tree.leaves_of(state.roots)]
    rows = documents.rows[(state.is_pinned & (state.leaves != NONE))[documents.rows]]
    sums = tree.sums_by_group(documents.vectors, rows, state.leaves[rows], len(nodes))
    tree.set_centroids(nodes, sums)
    return nodes


def _choose_members(
    state: State, documents: DocumentSnapshot, subject_rows: Indices, movable_rows: Indices
) -> Indices:
    """Return the rows for a subject's new topic, or no rows if the subject needs no topic.

    The members are chosen from `movable_rows`, which include `subject_rows`, by comparing each
    document's similarity to the subject with its similarity to the existing topics.
    """
    store, vectors, no_rows = documents.store, documents.vectors, subject_rows[:0]
    is_in_subject = np.isin(movable_rows, subject_rows)
    is_outlier = state.leaves[movable_rows] == NONE
    # Inferred vectors differ slightly from trained vectors, and that alone can look like a subject.
    # So a subject of mostly inferred vectors must also consist mostly of outliers.
    is_mostly_inferred = 2 * store.is_inferred[subject_rows].sum() > len(subject_rows)
    is_mostly_outliers = 2 * is_outlier[is_in_subject].sum() > len(subject_rows)
    if not len(subject_rows) or (is_mostly_inferred and not is_mostly_outliers):
        return no_rows
    topics = _centroids_of_pinned_documents(state, documents)
    _, topic_cosines = tree.nearest_leaves(topics, vectors, movable_rows)
    # The search may have mixed a new subject with an existing topic that has grown. So start from
    # the half of the subject that is the least similar to the existing topics.
    is_member = is_in_subject & (topic_cosines <= np.median(topic_cosines[is_in_subject]))
    for _ in range(ROUNDS):
        centroid = _centroid(vectors, movable_rows[is_member])
        _, subject_cosines = tree.nearest_leaves([tree.Node(centroid)], vectors, movable_rows)
        # A document stays in the subject unless its cosine to an existing topic is at least twice
        # its cosine to the subject.
        stays = 2 * subject_cosines > topic_cosines
        # Another document joins if its cosine to the subject is more than twice its cosine to the
        # nearest existing topic. An outlier joins if it is more similar to the subject than to any
        # topic, and reaches two thirds of the members' median similarity.
        outlier_threshold = np.median(subject_cosines[is_in_subject]) * 2 / 3
        joins = subject_cosines > np.where(
            is_outlier, np.maximum(topic_cosines, outlier_threshold), 2 * topic_cosines
        )
        is_member = np.where(is_in_subject, stays, joins)
        if is_member.sum() < MIN_TOPIC_SIZE:
            return no_rows
    _, (nearest_topic_cosine,) = tree.nearest_leaves(topics, centroid[None], np.arange(1))
    return no_rows if nearest_topic_cosine > SAME_TOPIC_COSINE else movable_rows[is_member]


def find_subjects_needing_topics(
    state: State, documents: DocumentSnapshot, recent_rows: Indices
) -> list[Indices]:
    """Return the rows of each subject that has appeared since the topics were made.

    Subjects that an existing topic covers are left out. The state is not changed.

    A slowly growing subject can be detected only over a long period, and a sudden one is clearest
    over a short period. So the search runs on up to three windows, from the longest to the
    shortest:

    1. all documents that came after the topics were made;
    2. those of them that are in the newer half of the collection;
    3. `recent_rows`. A refit passes the rows since the last fit, and ``add`` the rows that it adds.
    """
    store = documents.store
    distinct_rows = documents.rows[documents.is_original]
    # A document may move only if the topics were not made from it, and if it is not already in the
    # topic of a new subject.
    is_in_subject_topic = np.append(state.subject_leaves(), False)[state.leaves]
    is_movable = ~state.is_pinned & ~is_in_subject_topic
    oldest_first = distinct_rows[np.argsort(store.serials[distinct_rows], kind="stable")]
    newer_half = oldest_first[len(oldest_first) // 2 :]
    subjects = []
    searched: list[Indices] = []
    for window in (distinct_rows, newer_half, recent_rows):
        new_rows = np.intersect1d(window[is_movable[window]], distinct_rows)
        if any(np.array_equal(new_rows, rows[is_movable[rows]]) for rows in searched):
            continue
        searched.append(new_rows)
        for rows in find(store, np.setdiff1d(distinct_rows, new_rows), new_rows):
            movable_rows = distinct_rows[is_movable[distinct_rows]]
            members = _choose_members(state, documents, rows[is_movable[rows]], movable_rows)
            if len(members):
                # Duplicates were left out of the search, and follow their originals.
                has_member_text = np.isin(documents.rows[documents.originals], members)
                is_duplicate = has_member_text & ~documents.is_original
                duplicates = documents.rows[is_duplicate & ~state.is_pinned[documents.rows]]
                subjects.append(np.append(members, duplicates))
                is_movable[members] = False
    return subjects
