# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False, auto_pickle=False
"""The inner loops, without the GIL. Their parts are in kernel/, and their arithmetic in simd/."""

cimport cython
from libc.math cimport fabsf, powf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

import os

import numpy as np

include "kernel/builds.pxi"
include "kernel/inputs.pxi"
include "kernel/draws.pxi"
include "kernel/blocks.pxi"
include "kernel/windows.pxi"
include "kernel/pool.pxi"


cdef class Kernel:
    """Trains and infers on checked arrays. Any number of threads may share one.

    `rule` is a ``Rule`` and `weights` a ``Weights``. Unless `trainable`, no method writes
    to `weights`, which may then be read-only.
    """

    cdef _Model model

    def __cinit__(self, rule, weights, bint trainable=False):
        self.model = _Model(rule, weights, trainable)

    @property
    def stopped(self):
        return self.model.stopped

    def stop(self):
        """Make every call that is running, or yet to come, return at once."""
        self.model.stopped = True

    def train(self, batch, order, float first_alpha, float last_alpha, uint64_t seed):
        """Train on ``batch[order]``, writing to the words, contexts and documents.

        Returns tokens kept, summed loss, and pairs scored.
        """
        cdef _Pieces pieces = self.pieces_to_train(batch, order)
        cdef float slope = (last_alpha - first_alpha) / max(pieces.total, 1)
        cdef _BlockWalk blocks
        cdef _WindowWalk windows
        if self.model.block_rule is not None:
            blocks = _BlockWalk(self.model, pieces)
            with nogil:
                blocks.train(pieces, first_alpha, slope, seed)
            return blocks.trained, blocks.block.loss, blocks.block.pairs
        windows = _WindowWalk(self.model, pieces)
        with nogil:
            windows.train(pieces, first_alpha, slope, seed)
        return windows.trained, windows.loss, windows.pairs

    def gather(
        self, batch, order, float pooled_weight, const uint32_t[::1] keep not None,
        float[:, ::1] sums not None, uint64_t seed,
    ):
        """Add each piece's direction, with a 1 appended, to the rows of `sums` for its words.

        A word takes part if 32 random bits are at most its `keep`. Returns the same sum over
        all the pieces.
        """
        cdef _Model model = self.model
        cdef _Pieces pieces = self.pieces_to_train(batch, order)
        cdef _Pool pool = _Pool(model, pieces)
        if not (
            sums.shape[0] == keep.shape[0] == model.words.shape[0]
            and sums.shape[1] == model.dim + 1
        ):
            raise ValueError("the sums do not agree with the model in shape")
        result = np.zeros(model.dim + 1, np.float64)
        cdef double[::1] total = result
        cdef int64_t n, i
        with nogil:
            for n in range(pieces.order.shape[0]):
                if model.stopped or not pool.blend(pieces.at(n), pooled_weight):
                    continue
                pool.spread(&sums[0, 0], &keep[0], &seed)
                for i in range(model.dim + 1):
                    total[i] += pool.pooled[i]
        return result

    def finish(self, batch, order):
        """Add each piece's pooled words to its tags' rows. The caller then normalises them.

        Normalising after each piece would let a tag's last pieces outweigh its first.
        """
        cdef _Model model = self.model
        cdef _Pieces pieces = self.pieces_to_train(batch, order)
        cdef _Pool pool = _Pool(model, pieces)
        cdef int64_t n, t, row
        cdef Piece piece
        cdef float share
        with nogil:
            for n in range(pieces.order.shape[0]):
                piece = pieces.at(n)
                if model.stopped or not pool.pool(piece):
                    continue
                for t in range(piece.tag_count):
                    row = piece.tags[t]
                    if row >= 0 and model.document_rates[row] != 0:
                        share = min(model.document_shares[row] * piece.length, 1)
                        pool.add_to(&model.moving_documents[row, 0], share)

    def infer(
        self, batch, rates, float alpha, float min_alpha, int epochs, uint64_t seed,
        const float[:, ::1] extras=None,
    ):
        """Return a vector for each document of `batch`; zeros for one with no known word.

        With 0 epochs, that is its pooled vector. Its row of `extras` joins the pooled sum.
        """
        cdef _Model model = self.model
        cdef const float[::1] its_rates = np.ascontiguousarray(rates, np.float32)
        cdef _Pieces pieces = _Pieces(
            batch, np.arange(its_rates.shape[0], dtype=np.int64), model.words.shape[0], 0
        )
        result = np.zeros((its_rates.shape[0], model.dim), np.float32)
        cdef float[:, ::1] vectors = result
        cdef float change = (min_alpha - alpha) / max(epochs, 1), rate, start
        cdef _Pool pool = _Pool(model, pieces)
        cdef _WindowWalk windows = _WindowWalk(model, pieces) if epochs > 0 else None
        cdef int64_t n
        cdef int epoch
        cdef Piece piece
        cdef bint has_extras = extras is not None
        if has_extras and (extras.shape[0] != vectors.shape[0] or extras.shape[1] != model.dim):
            raise ValueError("the extras do not agree with the batch in shape")
        with nogil:
            for n in range(vectors.shape[0]):
                piece, rate = pieces.at(n), its_rates[n]
                if not pool.pool_with(piece, &extras[n, 0] if has_extras else NULL):
                    continue
                memcpy(&vectors[n, 0], pool.pooled, model.dim * sizeof(float))
                if epochs <= 0:
                    continue
                # Every document starts from the same seed, so its neighbours do not matter.
                windows.reseed(seed)
                windows.inferred = &vectors[n, 0]
                for epoch in range(epochs):
                    if model.stopped:
                        break
                    start = alpha + change * epoch
                    windows.walk(piece, rate * start, rate * change)
                pool.add_to(&vectors[n, 0], 1)
                normalise(&vectors[n, 0], model.dim)
        return result

    cdef _Pieces pieces_to_train(self, batch, order):
        if not self.model.trainable:
            raise ValueError("this kernel was made for inference")
        return _Pieces(batch, order, self.model.words.shape[0], self.model.documents.shape[0])


def normalise_rows(float[:, ::1] matrix not None, float tolerance):
    """Scale to length 1 the rows whose squared length is further from it than `tolerance`.

    A row with no direction becomes the first axis.
    """
    cdef const JoseBuild *build = build_in_use()
    cdef Py_ssize_t row
    cdef int dim = matrix.shape[1]
    cdef float squared
    if not 0 < matrix.shape[1] <= MAX_SIZE:
        raise ValueError("the rows' size is out of range")
    with nogil:
        for row in range(matrix.shape[0]):
            squared = build.dot(&matrix[row, 0], &matrix[row, 0], dim)
            if not 1e-30 < squared < 3e38:
                matrix[row, :] = 0
                matrix[row, 0] = 1
            elif fabsf(squared - 1) > tolerance:
                build.scale(&matrix[row, 0], &matrix[row, 0], 1 / sqrtf(squared), dim)
