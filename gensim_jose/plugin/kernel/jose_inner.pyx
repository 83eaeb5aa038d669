# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: auto_pickle=False
"""The inner loops of training, pooling and inference, which run without the GIL.

docs/how-it-works/training.md has the equations, and defines the terms (anchor, block step, window
step). "Kept" tokens are those that remain after subsampling. The module is made of these files:

- builds.pxi: declarations of the C functions in simd/, and the choice of an instruction set
- inputs.pxi: validation of the model's arrays and of batches
- draws.pxi: random numbers, subsampling and negative sampling
- merges.pxi: AdaSum, and the 16-bit format in which Ray workers exchange rows
- pool.pxi and sums.pxi: pooled vectors, and the per-word sums that measure concentration
- copies.pxi: each worker's copies of rows, for repeatable training
- own_rows.pxi: each call's copies of the most frequent rows, for lock-free training
- blocks.pxi and windows.pxi: the loops over tokens for the block step and the window step
"""

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.math cimport powf, sqrtf
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

import os

include "../../core/arrays.pxi"
include "builds.pxi"
include "inputs.pxi"
include "draws.pxi"
include "merges.pxi"
include "pool.pxi"
include "sums.pxi"
include "copies.pxi"
include "own_rows.pxi"
include "blocks.pxi"
include "windows.pxi"


cdef class Kernel:
    """Trains and infers on a model's arrays. Any number of threads may share one kernel.

    `rule` is a ``Rule`` and `weights` is a ``Weights``. If `trainable` is false, only ``infer`` is
    available, and the arrays may be read-only. With the block step, each call of ``train`` without
    `copies` trains private copies of the first `own_rows` words and contexts, and merges them into
    `weights` when it ends.
    """

    cdef _Model model
    cdef _Locks locks
    cdef Py_ssize_t own_rows

    def __cinit__(self, rule, weights, bint trainable=False, Py_ssize_t own_rows=0):
        self.model = _Model(rule, weights, trainable)
        self.locks = _Locks() if trainable else None
        self.own_rows = min(max(own_rows, 0), self.model.word_count)

    @property
    def stopped(self):
        return self.model.stopped

    def stop(self):
        """Make running and future calls end early. A stopped kernel cannot be restarted."""
        self.model.stopped = True

    def train(
        self, batch, order, float first_alpha, float last_alpha, uint64_t seed,
        bint halves_anchors=False, RowCopies copies=None,
    ):
        """Train on the pieces of `batch` whose indices are in `order`.

        The learning rate falls linearly from `first_alpha` to `last_alpha`. Changes are written to
        the weights, or to a worker's `copies` if given. With `halves_anchors`, a block step uses
        every second anchor, at twice the weight.

        Returns (tokens kept after subsampling, summed loss, pairs scored).
        """
        cdef _Pieces pieces = self.pieces_to_train(batch, order)
        cdef float slope = (last_alpha - first_alpha) / max(pieces.total, 1)
        cdef _BlockWalk blocks
        cdef _WindowWalk windows
        if self.model.block_rule is not None:
            blocks = _BlockWalk(self.model, pieces, copies, self.own_rows, halves_anchors)
            with nogil:
                blocks.train(pieces, first_alpha, slope, seed)
            return blocks.trained, blocks.block.loss, blocks.block.pairs
        windows = _WindowWalk(self.model, pieces, copies)
        with nogil:
            windows.train(pieces, first_alpha, slope, seed)
        return windows.trained, windows.loss, windows.pairs

    def gather(
        self, batch, order, float pooled_weight, keep, sums, uint64_t seed, bint rounds=False
    ):
        """Add each piece's vector to the rows of `sums` for the distinct words of the piece.

        The vector is ``unit(trained + pooled_weight * pooled)``, with a 1 appended that counts the
        additions. A word's row is skipped if a random uint32 exceeds the word's value in `keep`. If
        `rounds` is true, the vectors are rounded so that the sums do not depend on the order of the
        additions.

        Returns the sum of the vectors of all the pieces.
        """
        cdef _Model model = self.model
        cdef _Pieces pieces = self.pieces_to_train(batch, order)
        cdef _Pool pool = _Pool(model, pieces)
        cdef const uint32_t *thresholds = <const uint32_t *>readable(keep, UINT32, model.word_count)
        cdef _Additions additions = _Additions(model, pieces, self.locks, sums)
        result = np.zeros(model.dim + 1, np.float64)
        cdef double *total = <double *>writable(result, FLOAT64, model.dim + 1)
        cdef int64_t n, i
        with nogil:
            for n in range(pieces.count):
                if model.stopped or not pool.blend(pieces.at(n), pooled_weight):
                    continue
                pool.pooled[model.dim] = 1
                if rounds:
                    round_for_exact_sums(pool.pooled, model.dim)
                additions.add(pool, thresholds, &seed)
                for i in range(model.dim + 1):
                    total[i] += pool.pooled[i]
            additions.flush(seed % STRIPES)
        return result

    def finish(self, batch, order):
        """Add each piece's pooled vector to its tags' rows, weighted by its share of their tokens.

        The caller normalises the rows afterwards. Normalising after each piece would give a tag's
        last pieces more weight than its first.
        """
        cdef _Model model = self.model
        cdef _Pieces pieces = self.pieces_to_train(batch, order)
        cdef _Pool pool = _Pool(model, pieces)
        cdef int64_t n, t, row
        cdef Piece piece
        cdef float share
        with nogil:
            for n in range(pieces.count):
                piece = pieces.at(n)
                if model.stopped or not pool.pool(piece):
                    continue
                for t in range(piece.tag_count):
                    row = piece.tags[t]
                    if row >= 0 and model.document_rates[row] != 0:
                        share = <float>piece.length / max(model.document_lengths[row], 1)
                        pool.add_to(model.document(row), min(share, 1))

    def infer(
        self, batch, rates, float alpha, float min_alpha, int epochs, uint64_t seed, extras=None
    ):
        """Return a vector for each document of `batch`, or zeros if it has no known word.

        A document starts as its pooled vector, and then takes `epochs` passes of the window step.
        `rates` has a multiplier of the learning rate for each document. `extras` has a vector for
        each document, which is added to the sum of its words before that is normalised.
        """
        cdef _Model model = self.model
        rates = np.ascontiguousarray(rates, np.float32)
        cdef Py_ssize_t count = len(rates), dim = model.dim
        cdef const float *document_rates = <const float *>readable(rates, FLOAT32, count)
        cdef _Pieces pieces = _Pieces(batch, np.arange(count, dtype=np.int64), model.word_count, 0)
        result = np.zeros((count, dim), np.float32)
        cdef float *vectors = <float *>writable(result, FLOAT32, count, dim)
        cdef float *vector
        cdef float alpha_change = (min_alpha - alpha) / max(epochs, 1), rate, first_alpha
        cdef _Pool pool = _Pool(model, pieces)
        cdef _WindowWalk windows = _WindowWalk(model, pieces) if epochs > 0 else None
        cdef int64_t n
        cdef int epoch
        cdef Piece piece
        cdef const float *extra_rows = NULL
        if extras is not None:
            extra_rows = <const float *>readable(extras, FLOAT32, count, dim)
        with nogil:
            for n in range(count):
                piece, rate, vector = pieces.at(n), document_rates[n], vectors + n * dim
                if not pool.pool_with(piece, extra_rows + n * dim if extra_rows else NULL):
                    continue
                memcpy(vector, pool.pooled, dim * sizeof(float))
                if epochs <= 0:
                    continue
                # Reseed for every document, so that its vector does not depend on the rest of the
                # batch.
                windows.reseed(seed)
                windows.inferred = vector
                for epoch in range(epochs):
                    if model.stopped:
                        break
                    first_alpha = alpha + alpha_change * epoch
                    windows.walk(piece, rate * first_alpha, rate * alpha_change)
                pool.add_to(vector, 1)
                normalise(vector, model.dim)
        return result

    cdef _Pieces pieces_to_train(self, batch, order):
        if not self.model.trainable:
            raise ValueError("this kernel was made for inference")
        return _Pieces(batch, order, self.model.word_count, self.model.document_count)


def normalise_rows(matrix, float tolerance, bint keeps_zeros=False):
    """Scale to length 1, in place, each row whose squared length is not within `tolerance` of 1.

    A zero or non-finite row becomes (1, 0, 0, ...), except that `keeps_zeros` leaves zero rows.
    """
    cdef const JoseBuild *build = build_in_use()
    if np.ndim(matrix) != 2 or not 0 < matrix.shape[1] <= MAX_SIZE:
        raise ValueError("the rows' size is out of range")
    cdef Py_ssize_t count = len(matrix), _
    cdef int dim = matrix.shape[1]
    cdef float *row = <float *>writable(matrix, FLOAT32, count, dim)
    cdef float squared
    with nogil:
        for _ in range(count):
            squared = build.dot(row, row, dim)
            if keeps_zeros and squared == 0:
                pass
            elif not 1e-30 < squared < 3e38:
                memset(row, 0, dim * sizeof(float))
                row[0] = 1
            elif not -tolerance <= squared - 1 <= tolerance:
                build.scale(row, row, 1 / sqrtf(squared), dim)
            row += dim
