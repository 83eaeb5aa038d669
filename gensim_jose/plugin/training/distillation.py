"""Fitting the pooling table to a teacher's vectors. See docs/how-it-works/training.md."""

from __future__ import annotations

import logging
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from gensim_jose.core.batch import Floats, Hashes, Numbers, offsets_of
from gensim_jose.core.neighbours import nearest
from gensim_jose.core.rule import REPEAT_POWER
from gensim_jose.core.sphere import lengths_of
from gensim_jose.corpus.hashing import hash_documents, hash_words
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.plugin.model import tagging
from gensim_jose.plugin.model.documents import Documents
from gensim_jose.plugin.model.embedding import Embedding
from gensim_jose.plugin.model.settings import Settings
from gensim_jose.plugin.model.teacher import TeacherSample

logger = logging.getLogger(__name__)

MAX_WEIGHT = 0.8
# A teacher that shares no more of each document's nearest neighbours than this gets no weight.
MIN_AGREEMENT = 0.15
# It gets all at these agreements, for corpora of these sizes. The model of a small corpus is itself
# unreliable, so less agreement is enough there.
FULL_AGREEMENTS = 0.27, 0.43
CORPUS_TOKENS = 20_000, 200_000
RIDGE_PENALTY = 0.5
SOLVER_STEPS = 15
N_NEIGHBORS = 10
MAX_COMPARED_DOCUMENTS = 1000


class Targets(NamedTuple):
    """The vectors that the sampled documents should have, with the hashes of their tokens."""

    hashes: Hashes
    vectors: Floats


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / lengths_of(vectors)[:, None], np.float32)


def _centred(vectors: Floats) -> Floats:
    return _unit(vectors - vectors.mean(axis=0))


def neighbour_agreement(first: Floats, second: Floats) -> float:
    """Return the share of each document's nearest neighbours that two embeddings have in common."""
    ours, theirs = (
        nearest(part := each[:MAX_COMPARED_DOCUMENTS], part, N_NEIGHBORS + 1)[0][:, 1:]
        for each in (first, second)
    )
    return float((ours[:, :, None] == theirs[:, None, :]).any(axis=2).mean())


def teacher_weight(student: Floats, teacher: Floats, tokens: float) -> float:
    """Return the teacher's part in the targets. `tokens` is the size of the whole corpus."""
    agreement = neighbour_agreement(student, teacher)
    full = np.interp(np.log(tokens), np.log(CORPUS_TOKENS), FULL_AGREEMENTS)
    weight = float(np.interp(agreement, (MIN_AGREEMENT, full), (0, MAX_WEIGHT)))
    if weight < MAX_WEIGHT / 3:
        logger.warning(
            "the teacher gets %s weight, since it shares only %.0f%% of a document's nearest "
            "neighbours with the model. Does it know the language of these texts? If not, choose "
            "a multilingual teacher.", "little" if weight else "no", 100 * agreement,
        )  # fmt: skip
    return weight


def _joint_targets(student: Floats, teacher: Floats, weight: float) -> Floats:
    """Reduce the two embeddings, side by side, to the student's size and orientation."""
    joint = np.hstack([np.sqrt(1 - weight) * student, np.sqrt(weight) * teacher], dtype=np.float32)
    components = linalg.eigh((joint.T @ joint).astype(np.float64))[1][:, -student.shape[1] :]
    reduced = _unit(joint @ components.astype(np.float32))
    # This rotation changes no cosine, and keeps the documents near the words that they hold.
    return np.asarray(reduced @ linalg.orthogonal_procrustes(reduced, student)[0])


def _ridge(features: sparse.csr_matrix, wanted: Floats) -> Floats:
    """Solve a ridge regression for all columns at once, by conjugate gradients."""
    transposed = features.T.tocsr()
    residual = transposed @ wanted
    solution, direction = np.zeros_like(residual), residual.copy()
    squared = np.einsum("ij,ij->j", residual, residual)
    for _ in range(SOLVER_STEPS):
        product = transposed @ (features @ direction) + np.float32(RIDGE_PENALTY) * direction
        step = squared / np.maximum(np.einsum("ij,ij->j", direction, product), 1e-30)
        solution += step * direction
        residual -= step * product
        earlier, squared = squared, np.einsum("ij,ij->j", residual, residual)
        direction = residual + squared / np.maximum(earlier, 1e-30) * direction
    return np.asarray(solution)


def _term_frequencies(
    sample: TeacherSample, embedding: Embedding
) -> tuple[sparse.csr_matrix, Hashes]:
    """Return the sample's damped word counts, as pooling uses them, and its documents' hashes."""
    tokens = [token for document in sample.documents for token in document]
    lengths = np.array([len(document) for document in sample.documents], np.int64)
    words, owners = look_up(embedding.wv.key_to_index, tokens), np.arange(len(lengths))
    is_known = (words >= 0) & (words < embedding.known_words())
    cells = np.repeat(owners, lengths)[is_known], words[is_known]
    shape = len(lengths), embedding.known_words()
    counts = sparse.csr_matrix((np.ones(len(cells[0]), np.float32), cells), shape)
    return counts.power(REPEAT_POWER), hash_documents(hash_words(tokens), None, offsets_of(lengths))


def _fit_rows(frequencies: sparse.csr_matrix, rows: Floats, targets: Floats) -> Floats:
    """Return weighted word vectors, like `rows`, whose sums point towards the targets."""
    sums = frequencies @ rows
    lengths = lengths_of(sums)
    pooled, identity = sums / lengths[:, None], np.eye(rows.shape[1], dtype=np.float32)
    # The penalty draws the map towards the identity, in directions that a small sample lacks.
    gram = pooled.T @ pooled + RIDGE_PENALTY * identity
    linear_map = identity + linalg.solve(gram, pooled.T @ (targets - pooled), assume_a="pos")
    documents = np.maximum(frequencies.getnnz(axis=0), 1)
    idf: Numbers = 1 + np.log(len(targets) / documents)
    features = sparse.diags(1 / lengths) @ frequencies @ sparse.diags(idf)
    scale = 1 / np.median(np.sqrt(np.ravel(features.power(2).sum(axis=1))))
    used = np.flatnonzero(frequencies.getnnz(axis=0))
    features = (scale * features).astype(np.float32).tocsc()[:, used].tocsr()
    fitted: Floats = rows @ linear_map.astype(np.float32)
    errors = np.asarray(targets - pooled @ linear_map, np.float32)
    fitted[used] += (scale * idf[used, None]) * _ridge(features, errors)
    return fitted


def fit_table(embedding: Embedding, sample: TeacherSample, settings: Settings) -> Targets | None:
    """Give the embedding a pooling table that has learned from the teacher, if it can have one."""
    embedding.remake_table()
    weights = embedding.current_tables(settings).pooling.weights
    rows = embedding.pooled_words() - embedding.centre
    frequencies, hashes = _term_frequencies(sample, embedding)
    has_words = frequencies.getnnz(axis=1) > 0
    if np.count_nonzero(has_words) <= N_NEIGHBORS:
        logger.warning("the teacher was not used: its sample needs over %i texts", N_NEIGHBORS)
        return None
    frequencies, weighted = frequencies[has_words], rows * weights[:, None]
    student, teacher = _centred(_unit(frequencies @ weighted)), _centred(sample.vectors[has_words])
    if not (weight := teacher_weight(student, teacher, embedding.word_counts().sum())):
        return None
    targets = _joint_targets(student, teacher, weight)
    fitted = _fit_rows(frequencies, weighted, targets)
    # Each row keeps its length, and its weight takes up the change. Words that a later update
    # adds to the table then weigh about as much as the others.
    weights = lengths_of(fitted) / lengths_of(rows)
    weights *= np.median(embedding.learned("pool_weight") / weights)
    embedding.set_table(_unit(fitted) * lengths_of(rows)[:, None] + embedding.centre, weights)
    return Targets(hashes[has_words], targets)


def keep_targets(documents: Documents, targets: Targets) -> None:
    """Give the sampled documents their targets, which hold more than the table can."""
    hashes, order = tagging.text_hashes(documents), np.argsort(targets.hashes)
    places = order[np.searchsorted(targets.hashes, hashes, sorter=order) % len(order)]
    rows = np.flatnonzero((targets.hashes[places] == hashes) & ~documents.is_wordless)
    rows = rows[documents.is_unlocked(rows)]
    distinct, firsts = np.unique(hashes[rows], return_index=True)
    documents.pooled_vectors = distinct, documents.vectors[rows[firsts]].astype(np.float16)
    documents.vectors[rows], documents.norms = targets.vectors[places[rows]], None
