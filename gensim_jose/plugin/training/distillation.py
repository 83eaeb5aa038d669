"""Distillation: fitting the pooling table to the vectors of a teacher, a pretrained encoder.

1. The model (the student) pools the sample of documents that the teacher has encoded.
2. The teacher gets a weight, according to how well its nearest neighbours match the student's.
3. The two sets of vectors are combined into a target vector for each sampled document.
4. The table is fitted so that pooling those documents approximates their targets.

docs/how-it-works/training.md has the details.
"""

from __future__ import annotations

import logging
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from gensim_jose.core.batch import Floats, Hashes, Indices, Numbers, offsets_of
from gensim_jose.core.neighbours import nearest
from gensim_jose.core.rule import REPEAT_POWER
from gensim_jose.core.sphere import lengths_of, normalised
from gensim_jose.corpus.hashing import hash_documents, hash_words
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.plugin.model import tagging
from gensim_jose.plugin.model.documents import Documents
from gensim_jose.plugin.model.embedding import Embedding
from gensim_jose.plugin.model.settings import Settings
from gensim_jose.plugin.model.teacher import TeacherSample

logger = logging.getLogger(__name__)

MAX_TEACHER_WEIGHT = 0.8  # of the teacher in the targets
# The teacher's weight is 0 if its ``neighbour_agreement`` with the student is at most this.
MIN_AGREEMENT = 0.15
# The teacher gets MAX_TEACHER_WEIGHT at these agreements, for corpora of these sizes. Less
# agreement is required on a small corpus, because the student itself is unreliable there.
FULL_AGREEMENTS = 0.27, 0.43
CORPUS_TOKENS = 20_000, 200_000
RIDGE_PENALTY = 0.5
SOLVER_STEPS = 15
N_NEIGHBORS = 10
MAX_COMPARED_DOCUMENTS = 1000


class Targets(NamedTuple):
    """The target vectors of the sampled documents, and the hashes of the documents' tokens."""

    hashes: Hashes
    vectors: Floats


def _centred(vectors: Floats) -> Floats:
    return normalised(vectors - vectors.mean(axis=0))


def neighbour_agreement(first: Floats, second: Floats) -> float:
    """Return the share of each document's nearest neighbours that two embeddings have in common."""

    def neighbours(vectors: Floats) -> Indices:
        sample = vectors[:MAX_COMPARED_DOCUMENTS]
        rows, _ = nearest(sample, sample, N_NEIGHBORS + 1)
        return rows[:, 1:]  # the nearest is the document itself

    is_shared = (neighbours(first)[:, :, None] == neighbours(second)[:, None, :]).any(axis=2)
    return float(is_shared.mean())


def teacher_weight(student: Floats, teacher: Floats, tokens: float) -> float:
    """Return the teacher's weight in the targets. `tokens` is the size of the whole corpus."""
    agreement = neighbour_agreement(student, teacher)
    full_agreement = np.interp(np.log(tokens), np.log(CORPUS_TOKENS), FULL_AGREEMENTS)
    weight = float(np.interp(agreement, (MIN_AGREEMENT, full_agreement), (0, MAX_TEACHER_WEIGHT)))
    if weight < MAX_TEACHER_WEIGHT / 3:
        logger.warning(
            "the teacher gets %s weight, since it shares only %.0f%% of a document's nearest "
            "neighbours with the model. Does it know the language of these texts? If not, choose "
            "a multilingual teacher.", "little" if weight else "no", 100 * agreement,
        )  # fmt: skip
    return weight


def _joint_targets(student: Floats, teacher: Floats, weight: float) -> Floats:
    """Concatenate the two embeddings, and reduce the result to the student's size by PCA."""
    joint = np.hstack([np.sqrt(1 - weight) * student, np.sqrt(weight) * teacher], dtype=np.float32)
    components = linalg.eigh((joint.T @ joint).astype(np.float64))[1][:, -student.shape[1] :]
    reduced = normalised(joint @ components.astype(np.float32))
    # Rotate the result to match the student, which keeps documents near their words and changes no
    # cosine between documents.
    return np.asarray(reduced @ linalg.orthogonal_procrustes(reduced, student)[0])


def _solve_ridge(features: sparse.csr_matrix, targets: Floats) -> Floats:
    """Solve a ridge regression for all columns at once, by conjugate gradients."""
    transposed = features.T.tocsr()
    residual = transposed @ targets
    solution, direction = np.zeros_like(residual), residual.copy()
    squared = np.einsum("ij,ij->j", residual, residual)
    for _ in range(SOLVER_STEPS):
        product = transposed @ (features @ direction) + np.float32(RIDGE_PENALTY) * direction
        step = squared / np.maximum(np.einsum("ij,ij->j", direction, product), 1e-30)
        solution += step * direction
        residual -= step * product
        previous_squared, squared = squared, np.einsum("ij,ij->j", residual, residual)
        direction = residual + squared / np.maximum(previous_squared, 1e-30) * direction
    return np.asarray(solution)


def _term_frequencies(
    sample: TeacherSample, embedding: Embedding
) -> tuple[sparse.csr_matrix, Hashes]:
    """Return the sample's document-term matrix, and the hashes of its documents.

    The counts are raised to ``REPEAT_POWER``, as they are in pooling.
    """
    tokens = [token for document in sample.documents for token in document]
    lengths = np.array([len(document) for document in sample.documents], np.int64)
    words, document_numbers = look_up(embedding.wv.key_to_index, tokens), np.arange(len(lengths))
    is_known = (words >= 0) & (words < embedding.vocabulary_size())
    coordinates = np.repeat(document_numbers, lengths)[is_known], words[is_known]
    shape = len(lengths), embedding.vocabulary_size()
    counts = sparse.csr_matrix((np.ones(len(coordinates[0]), np.float32), coordinates), shape)
    return counts.power(REPEAT_POWER), hash_documents(hash_words(tokens), None, offsets_of(lengths))


def _fit_rows(frequencies: sparse.csr_matrix, rows: Floats, targets: Floats) -> Floats:
    """Return adjusted `rows`, so that ``frequencies @ rows`` points towards the targets.

    `rows` are the centred word vectors times their pooling weights. One linear map is applied to
    all of them. Ridge regression then fits a correction for each word that occurs in the sample.
    """
    sums = frequencies @ rows
    lengths = lengths_of(sums)
    pooled, identity = sums / lengths[:, None], np.eye(rows.shape[1], dtype=np.float32)
    # The penalty keeps the map near the identity in directions that the sample does not cover.
    gram = pooled.T @ pooled + RIDGE_PENALTY * identity
    linear_map = identity + linalg.solve(gram, pooled.T @ (targets - pooled), assume_a="pos")
    document_frequencies = np.maximum(frequencies.getnnz(axis=0), 1)
    idf: Numbers = 1 + np.log(len(targets) / document_frequencies)
    features = sparse.diags(1 / lengths) @ frequencies @ sparse.diags(idf)
    scale = 1 / np.median(np.sqrt(np.ravel(features.power(2).sum(axis=1))))
    used = np.flatnonzero(frequencies.getnnz(axis=0))
    features = (scale * features).astype(np.float32).tocsc()[:, used].tocsr()
    fitted: Floats = rows @ linear_map.astype(np.float32)
    errors = np.asarray(targets - pooled @ linear_map, np.float32)
    fitted[used] += (scale * idf[used, None]) * _solve_ridge(features, errors)
    return fitted


def fit_table(embedding: Embedding, sample: TeacherSample, settings: Settings) -> Targets | None:
    """Fit the embedding's pooling table to the teacher's sample, and return the targets.

    Returns None, and leaves the embedding pooling from its own word vectors, if the sample is too
    small or the teacher gets no weight.
    """
    embedding.unfreeze_table()
    weights = embedding.current_lookup_tables(settings).pooling.weights
    rows = embedding.pooled_words() - embedding.centre
    frequencies, hashes = _term_frequencies(sample, embedding)
    has_words = frequencies.getnnz(axis=1) > 0
    if np.count_nonzero(has_words) <= N_NEIGHBORS:
        logger.warning(
            "the teacher was not used: its sample needs over %i texts that contain a known word",
            N_NEIGHBORS,
        )
        return None
    frequencies, weighted = frequencies[has_words], rows * weights[:, None]
    student, teacher = (
        _centred(normalised(frequencies @ weighted)),
        _centred(sample.vectors[has_words]),
    )
    if not (weight := teacher_weight(student, teacher, embedding.word_counts().sum())):
        return None
    targets = _joint_targets(student, teacher, weight)
    fitted = _fit_rows(frequencies, weighted, targets)
    # Keep each row's original length, and move the change of length into its weight. Words that a
    # later update adds to the table then weigh about as much as the fitted words.
    weights = lengths_of(fitted) / lengths_of(rows)
    weights *= np.median(embedding.learned("pool_weight") / weights)
    embedding.set_table(normalised(fitted) * lengths_of(rows)[:, None] + embedding.centre, weights)
    return Targets(hashes[has_words], targets)


def keep_targets(documents: Documents, targets: Targets) -> None:
    """Set the sampled documents' vectors to their targets, which pooling only approximates.

    The pooled vectors that this replaces are kept in ``documents.pooled_vectors``.
    """
    hashes, order = tagging.text_hashes(documents), np.argsort(targets.hashes)
    # For each document, the index of the target with the same hash, if there is such a target.
    matches = order[np.searchsorted(targets.hashes, hashes, sorter=order) % len(order)]
    rows = np.flatnonzero((targets.hashes[matches] == hashes) & ~documents.is_wordless)
    rows = rows[documents.is_unlocked(rows)]
    distinct_hashes, first_indices = np.unique(hashes[rows], return_index=True)
    documents.pooled_vectors = (
        distinct_hashes,
        documents.vectors[rows[first_indices]].astype(np.float16),
    )
    documents.vectors[rows], documents.norms = targets.vectors[matches[rows]], None
