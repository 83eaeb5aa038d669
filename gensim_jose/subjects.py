"""Finding subjects that new documents have and the earlier ones lack.

Such a subject is a direction along which new documents outnumber old ones far beyond chance. The
vectors are whitened first, which stresses the directions that the old documents hardly use.
docs/topics.md has the method.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gensim_jose.core import neighbours
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.model.document_rows import DocumentRows
from gensim_jose.model.keyed_vectors import lengths_of

_MOST_OLD, _MOST_NEW = 12_000, 3000  # so the time does not grow with the archive
_SHRINKAGE = 0.5  # of the variances, towards their mean
_NEIGHBOURS = 60
_STARTS = 16
_ROUNDS = 4
# A subject needs this log-likelihood ratio, and these odds of being new against the corpus's.
_EVIDENCE = 15.5
_ODDS = 3
_USUAL_NEW = 1000  # fewer new documents give chance fewer tries, and need less evidence
# A member with under this share of the median member's cosine to their centre came in by chance.
_STRAY = 1 / 3
# Odds beyond these earn no more evidence, or a subject's pure core would beat the whole of it.
_MOST_ODDS = 10
_FEWEST = 5
_MOST_SUBJECTS = 10


class _Candidate(NamedTuple):
    evidence: float
    members: Indices
    direction: Floats
    least_score: float


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / lengths_of(vectors)[:, None], np.float32)


def _best_cut(scores: Floats, is_new: Indices) -> tuple[float, int]:
    """Return the evidence of the best top part of the ranking, and its number of new documents."""
    share = is_new.mean()
    new = np.cumsum(is_new[np.argsort(-scores)][: len(scores) * 2 // 5])
    sizes = np.arange(1, len(new) + 1)
    most = max(_MOST_ODDS * share / (_MOST_ODDS * share + 1 - share), 0.6)
    shares = np.clip(new / sizes, share, most)
    evidence = new * np.log(shares / share) + (sizes - new) * np.log((1 - shares) / (1 - share))
    best = int(evidence.argmax())
    odds = shares[best] / (1 - shares[best]) * (1 - share) / share
    return float(evidence[best]) * bool(odds >= _ODDS), int(new[best])


def _settle(members: Indices, new: Floats, old: Floats, novelty: Floats) -> _Candidate:
    """Turn to the members' mean, take the documents that lie furthest that way, and repeat."""
    is_new = np.repeat([1, 0], [len(new), len(old)])
    for _ in range(_ROUNDS):
        total = new[members].sum(axis=0)
        direction = _unit(total[None])[0]
        scores = np.concatenate([new @ direction, old @ direction])
        # A member is scored without itself, or any few documents would seem to be a subject.
        scores[members] = np.einsum("ij,ij->i", _unit(total - new[members]), new[members])
        evidence, count = _best_cut(scores, is_new)
        scale = 1 / max(float(scores.std()), 1e-6)
        # Novelty was measured on these very documents, so it counts only half towards the evidence.
        members = np.argsort(-(scale * scores[: len(new)] + novelty / 2))[: max(count, 2)]
    joint = scale * scores[: len(new)] + novelty
    members = np.argsort(-joint)[: len(members)]
    return _Candidate(evidence * (count >= _FEWEST), members, scale * direction, joint[members[-1]])


def _strongest(new: Floats, old: Floats, novelty: Floats) -> _Candidate:
    """Start from the documents that have the most new and novel neighbours."""
    count, both = min(_NEIGHBOURS, (len(new) + len(old)) // 8 + 1), np.concatenate([new, old])
    nearest, _ = neighbours.nearest(new, both, count + 1)
    promise = novelty.copy()
    for values in (np.ones(len(new)), novelty):
        around = np.pad(values, (0, len(old)))[nearest].sum(axis=1)
        promise += around / max(around.std(), 1e-6)
    is_tried = np.zeros(len(new), bool)
    candidates: list[_Candidate] = []
    for start in np.argsort(-promise, kind="stable"):
        if not is_tried[start] and len(candidates) < _STARTS:
            members = np.union1d([start], nearest[start][nearest[start] < len(new)])
            is_tried[members] = True
            candidates.append(_settle(members, new, old, novelty))
    return max(candidates, key=lambda candidate: candidate.evidence)


def _sample(store: DocumentRows, rows: Indices, most: int, random: np.random.Generator) -> Indices:
    """Copies of one text count once."""
    rows = rows if len(rows) <= most else random.choice(rows, most, replace=False)
    _, first = np.unique(np.where(store.hashes[rows], store.hashes[rows], rows), return_index=True)
    return np.sort(rows[first])


def find(
    store: DocumentRows, old_rows: Indices, new_rows: Indices, are_inferred: bool = False
) -> list[Indices]:
    """Return the rows of each subject among `new_rows`, the most typical first.

    Whitening would stress how inferred vectors differ from trained ones. For those it is left out,
    and the result is only candidates, for the caller to judge.
    """
    random = np.random.default_rng(0)
    old = _unit(store.vectors[_sample(store, old_rows, _MOST_OLD, random)])
    if min(len(old), len(new_rows)) < _FEWEST:
        return []
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(old.T)) * (not are_inferred))
    whitening = axes / np.sqrt(np.maximum(variances, 0) + _SHRINKAGE * variances.mean() + 1e-12)
    mean, whitening = old.mean(axis=0), whitening.astype(np.float32)
    old = _unit((old - mean) @ whitening)
    new = _unit((_unit(store.vectors[new_rows]) - mean) @ whitening)
    novelty = store.novelty[new_rows]
    novelty = (novelty - novelty.mean()) / max(float(novelty.std()), 1e-6)
    is_left = np.ones(len(new_rows), bool)
    sample = np.searchsorted(new_rows, _sample(store, new_rows, _MOST_NEW, random))
    needed = _EVIDENCE + np.log(min(len(sample) / _USUAL_NEW, 1))
    subjects: list[Indices] = []
    while len(sample := sample[is_left[sample]]) >= _FEWEST and len(subjects) < _MOST_SUBJECTS:
        found = _strongest(new[sample], old, novelty[sample])
        if found.evidence < (_EVIDENCE / 2 if are_inferred else needed):
            break
        scores = new @ found.direction + novelty
        is_member = is_left & (scores >= found.least_score)
        is_member[sample] = False
        is_member[sample[found.members]] = True
        members = np.flatnonzero(is_member)
        is_left[members] = False
        vectors = _unit(store.vectors[new_rows[members]])
        fits = vectors @ vectors.sum(axis=0)
        members = members[fits >= min(_STRAY * np.median(fits), fits.max())]
        subjects.append(new_rows[members[np.argsort(-scores[members])]])
    return subjects
