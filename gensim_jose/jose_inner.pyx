# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False, auto_pickle=False
"""The inner loop, without the GIL: subsampling, windows, negatives and the step."""

from libc.math cimport powf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

import os

import numpy as np


cdef extern from "simd/step.h" nogil:
    ctypedef struct JoseStep:
        float margin, pair_weight, document_weight
        int cosine_negatives
        float **rows
        const float **frozen_rows
        float *rates
        float *zero

    ctypedef struct JoseBuild:
        const char *name
        float (*step)(JoseStep *, int, int, int, float *, float, float *, float) noexcept nogil
        float (*infer)(JoseStep *, int, int, const float *, float *, float) noexcept nogil
        void (*add)(float *, const float *, float, int) noexcept nogil

    int jose_step_open(JoseStep *step, int dim, int max_rows)
    void jose_step_close(JoseStep *step)
    const JoseBuild *jose_usable_build(int index)
    void jose_prefetch_row(const float *row, int dim)
    void JOSE_PREFETCH(const void *address)


cdef enum:
    # Negatives are drawn half a ring at a time, and their rows fetched AHEAD draws early.
    RING = 64
    AHEAD = 8
    # Keeps every count of rows and every offset within a row inside a C int.
    MAX_SIZE = 1 << 24


cdef struct Worker:
    JoseStep step
    # A stream for each use, so that drawing negatives ahead does not shift the others.
    uint64_t token_random, window_random, negative_random
    int32_t negatives[RING]
    uint32_t next_negative
    int32_t *shared  # the window's negatives
    int oldest_shared
    int32_t *kept  # a piece after subsampling; or its distinct words, while pooling
    int32_t *repeats  # how often each distinct word stands in the piece
    int32_t *slots  # a hash table of 1 + the index in `kept`
    float *pooled
    float *inferred  # if set, the one vector that moves
    double loss
    int64_t pairs, trained


cdef struct Piece:
    const int32_t *tokens
    int64_t length
    const int64_t *tags
    int64_t tag_count


def instruction_sets():
    """Name the builds of the step that this processor can run, fastest first."""
    names = []
    while jose_usable_build(len(names)) != NULL:
        names.append(jose_usable_build(len(names)).name.decode())
    return tuple(names)


cdef tuple USABLE = instruction_sets()


def instruction_set():
    """Name the build in use: the fastest, unless GENSIM_JOSE_SIMD names another."""
    name = os.environ.get("GENSIM_JOSE_SIMD", "").lower() or USABLE[0]
    if name not in USABLE:
        raise ValueError(
            f"GENSIM_JOSE_SIMD={name} cannot run on this processor; "
            f"unset it, or choose from {', '.join(USABLE)}"
        )
    return name


def alias_table(weights):
    """Build Vose's table: draw a row evenly, then keep it below column 0 or take column 1."""
    cdef double[::1] mass = np.array(weights, np.float64) * (len(weights) / np.sum(weights))
    cdef Py_ssize_t count = mass.shape[0], small = 0, large = count, row, donor
    result = np.empty((count, 2), np.uint32)
    cdef uint32_t[:, ::1] table = result
    cdef int64_t[::1] stacks = np.empty(count, np.int64)  # small rows from 0, large from the end
    for row in range(count):
        table[row, 0], table[row, 1] = 0xFFFFFFFFU, row
        if mass[row] < 1:
            stacks[small] = row
            small += 1
        else:
            large -= 1
            stacks[large] = row
    while small > 0 and large < count:
        small -= 1
        row, donor = stacks[small], stacks[large]
        table[row, 0], table[row, 1] = <uint32_t>(max(mass[row], 0) * 4294967295.0), donor
        mass[donor] -= 1 - mass[row]
        if mass[donor] < 1:
            large += 1
            stacks[small] = donor
            small += 1
    return result


cdef inline uint64_t next_random(uint64_t *state) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline uint32_t below(uint64_t bits, uint64_t bound) noexcept nogil:
    return <uint32_t>((bits >> 32) * bound >> 32)


cdef inline bint normalise(float *row, int dim) noexcept nogil:
    """Scale a row to length 1. Returns False, and leaves it, if it has no direction."""
    cdef float squared = 0, scale
    cdef int i
    for i in range(dim):
        squared += row[i] * row[i]
    if squared < 1e-12:
        return False
    scale = 1 / sqrtf(squared)
    for i in range(dim):
        row[i] *= scale
    return True


cdef class _Pieces:
    """The chosen pieces of a batch, each checked to lie within the model."""

    cdef const int32_t[::1] tokens
    cdef const int64_t[::1] offsets, tags, tag_offsets, order
    cdef int64_t longest, total

    def __cinit__(self, batch, const int64_t[::1] order not None, int64_t words, int64_t rows):
        self.tokens, self.offsets = batch.tokens, batch.offsets
        self.tags, self.tag_offsets = batch.tags, batch.tag_offsets
        self.order = order
        if self.tokens is None or self.offsets is None:
            raise TypeError("a batch needs tokens and offsets")
        if self.tags is None or self.tag_offsets is None:
            raise TypeError("a batch needs tags and their offsets")
        cdef bint valid
        with nogil:
            valid = self.check(words, rows)
        if not valid:
            raise ValueError("the corpus refers to rows that the model does not have")

    cdef bint check(self, int64_t words, int64_t rows) noexcept nogil:
        cdef int64_t count = min(self.offsets.shape[0], self.tag_offsets.shape[0]) - 1, n, at, i
        cdef int32_t highest = -1
        cdef Piece piece
        for n in range(self.order.shape[0]):
            at = self.order[n]
            if not (
                0 <= at < count
                and 0 <= self.offsets[at] <= self.offsets[at + 1] <= self.tokens.shape[0]
                and 0 <= self.tag_offsets[at] <= self.tag_offsets[at + 1] <= self.tags.shape[0]
            ):
                return False
            piece = self.at(n)
            for i in range(piece.length):
                highest = max(highest, piece.tokens[i])
            for i in range(piece.tag_count):
                if piece.tags[i] >= rows:
                    return False
            self.longest = max(self.longest, piece.length)
            self.total += piece.length
        return highest < words and self.longest < 1LL << 31

    cdef inline Piece at(self, int64_t n) noexcept nogil:
        cdef int64_t at = self.order[n]
        cdef Piece piece
        piece.tokens = &self.tokens[self.offsets[at]]
        piece.length = self.offsets[at + 1] - self.offsets[at]
        piece.tags = &self.tags[self.tag_offsets[at]]
        piece.tag_count = self.tag_offsets[at + 1] - self.tag_offsets[at]
        return piece


cdef class Kernel:
    """Trains and infers on checked arrays. Any number of threads may share one.

    `rule` is a ``Rule`` and `weights` a ``Weights``. Unless `trainable`, no method writes
    to `weights`, which may then be read-only.
    """

    cdef const JoseBuild *build
    # Read by every method.
    cdef const float[:, ::1] words, contexts, documents
    cdef const float[::1] word_rates, context_rates, document_rates, document_shares
    cdef const float[::1] pool_weights, centre
    cdef const uint32_t[::1] keep
    cdef const uint32_t[:, ::1] alias
    # The same three matrices, for `train` and `finish` to write to. Unset unless `trainable`.
    cdef float[:, ::1] moving_words, moving_contexts, moving_documents
    cdef int dim, window, negatives, fresh_negatives
    cdef bint shrink_windows, share_negatives, cosine_negatives, trainable
    cdef float margin, pair_weight, document_weight, negative_rate, pooled_weight, repeat_power
    cdef readonly bint stopped

    def __cinit__(self, rule, weights, bint trainable=False):
        if any(array is None for array in weights):
            raise TypeError("an array of the model is missing")
        self.words, self.contexts = weights.words, weights.contexts
        self.documents, self.centre = weights.documents, weights.centre
        self.word_rates, self.context_rates = weights.word_rates, weights.context_rates
        self.document_rates, self.document_shares = weights.document_rates, weights.document_shares
        self.keep, self.alias = weights.keep, weights.alias
        self.pool_weights = weights.pool_weights
        cdef Py_ssize_t words = self.words.shape[0], dim = self.words.shape[1]
        if not (
            0 < words < 1LL << 31
            and 0 < dim <= MAX_SIZE
            and words == self.contexts.shape[0] == self.keep.shape[0] == self.alias.shape[0]
            and words == self.word_rates.shape[0] == self.context_rates.shape[0]
            and words == self.pool_weights.shape[0]
            and dim == self.contexts.shape[1] == self.documents.shape[1] == self.centre.shape[0]
            and self.documents.shape[0] == self.document_rates.shape[0]
            and self.documents.shape[0] == self.document_shares.shape[0]
            and self.alias.shape[1] == 2
        ):
            raise ValueError("the model's arrays do not agree in shape")
        matrices = (weights.words, weights.contexts, weights.documents)
        if trainable and any(memoryview(matrix).readonly for matrix in matrices):
            raise ValueError("the model's arrays are read-only")
        if trainable:
            self.moving_words, self.moving_contexts, self.moving_documents = matrices
        self.dim, self.trainable = dim, trainable
        self.window, self.negatives = rule.window, rule.negatives
        self.fresh_negatives = rule.fresh_negatives
        if not (0 <= self.window <= MAX_SIZE and 0 < self.negatives <= MAX_SIZE):
            raise ValueError("window or negative is out of range")
        self.shrink_windows, self.share_negatives = rule.shrink_windows, rule.share_negatives
        self.margin, self.pair_weight = rule.margin, rule.pair_weight
        self.cosine_negatives, self.negative_rate = rule.cosine_negatives, rule.negative_rate
        self.document_weight, self.pooled_weight = rule.document_weight, rule.pooled_weight
        self.repeat_power = rule.repeat_power
        self.build = jose_usable_build(USABLE.index(instruction_set()))

    def stop(self):
        """Make every call that is running, or yet to come, return at once."""
        self.stopped = True

    def train(self, batch, order, float first_alpha, float last_alpha, uint64_t seed):
        """Train on ``batch[order]``, writing to the words, contexts and documents.

        Returns tokens kept, summed loss, and pairs scored.
        """
        cdef _Pieces pieces = self.pieces_to_train(batch, order)
        cdef float slope = (last_alpha - first_alpha) / max(pieces.total, 1), alpha
        cdef int64_t n, done = 0
        cdef Piece piece
        cdef Worker worker
        self.open(&worker, pieces.longest)
        with nogil:
            self.reseed(&worker, seed)
            for n in range(pieces.order.shape[0]):
                if n + 1 < pieces.order.shape[0]:
                    self.prefetch_document(pieces.at(n + 1))
                piece, alpha = pieces.at(n), first_alpha + slope * done
                self.walk(&worker, piece, alpha, slope * piece.length)
                done += piece.length
            self.close(&worker)
        return worker.trained, worker.loss, worker.pairs

    def finish(self, batch, order):
        """Add each piece's pooled words to its tags' rows. The caller then normalises them.

        Normalising after each piece would let a tag's last pieces outweigh its first.
        """
        cdef _Pieces pieces = self.pieces_to_train(batch, order)
        cdef int64_t n, t, row
        cdef Piece piece
        cdef float share
        cdef Worker worker
        self.open(&worker, pieces.longest)
        with nogil:
            for n in range(pieces.order.shape[0]):
                piece = pieces.at(n)
                if self.stopped or not self.pool(&worker, piece):
                    continue
                for t in range(piece.tag_count):
                    row = piece.tags[t]
                    if row >= 0 and self.document_rates[row] != 0:
                        share = min(self.document_shares[row] * piece.length, 1)
                        self.add_pooled(&worker, &self.moving_documents[row, 0], share)
            self.close(&worker)

    def infer(self, batch, rates, float alpha, float min_alpha, int epochs, uint64_t seed):
        """Return a vector for each document of `batch`; zeros for one with no known word."""
        cdef const float[::1] its_rates = np.ascontiguousarray(rates, np.float32)
        cdef _Pieces pieces = _Pieces(
            batch, np.arange(its_rates.shape[0], dtype=np.int64), self.words.shape[0], 0
        )
        result = np.zeros((its_rates.shape[0], self.dim), np.float32)
        cdef float[:, ::1] vectors = result
        cdef float change = (min_alpha - alpha) / max(epochs, 1), rate, start
        cdef int64_t n
        cdef int epoch
        cdef Piece piece
        cdef Worker worker
        self.open(&worker, pieces.longest)
        with nogil:
            for n in range(vectors.shape[0]):
                piece, rate = pieces.at(n), its_rates[n]
                if not self.pool(&worker, piece):
                    continue
                memcpy(&vectors[n, 0], worker.pooled, self.dim * sizeof(float))
                # Every document starts from the same seed, so its neighbours do not matter.
                self.reseed(&worker, seed)
                worker.inferred = &vectors[n, 0]
                for epoch in range(epochs):
                    if self.stopped:
                        break
                    start = alpha + change * epoch
                    self.walk(&worker, piece, rate * start, rate * change)
                self.add_pooled(&worker, &vectors[n, 0], 1)
                normalise(&vectors[n, 0], self.dim)
            self.close(&worker)
        return result

    cdef _Pieces pieces_to_train(self, batch, order):
        if not self.trainable:
            raise ValueError("this kernel was made for inference")
        return _Pieces(batch, order, self.words.shape[0], self.documents.shape[0])

    cdef int open(self, Worker *worker, int64_t longest) except -1:
        """Allocate all that a call needs."""
        cdef int64_t distinct = min(longest, self.words.shape[0]) + 1
        memset(worker, 0, sizeof(Worker))
        worker.kept = <int32_t *>calloc(longest + 1, sizeof(int32_t))
        worker.shared = <int32_t *>calloc(self.negatives, sizeof(int32_t))
        worker.repeats = <int32_t *>calloc(distinct, sizeof(int32_t))
        worker.slots = <int32_t *>calloc(4 * distinct, sizeof(int32_t))
        worker.pooled = <float *>calloc(self.dim, sizeof(float))
        if not (
            jose_step_open(&worker.step, self.dim, 2 * self.window + 1 + self.negatives)
            and worker.kept and worker.shared and worker.repeats and worker.slots and worker.pooled
        ):
            self.close(worker)
            raise MemoryError("no memory left for a worker")
        worker.step.margin, worker.step.pair_weight = self.margin, self.pair_weight
        worker.step.document_weight = self.document_weight
        worker.step.cosine_negatives = self.cosine_negatives
        return 0

    cdef void close(self, Worker *worker) noexcept nogil:
        jose_step_close(&worker.step)
        free(worker.kept)
        free(worker.shared)
        free(worker.repeats)
        free(worker.slots)
        free(worker.pooled)

    cdef inline void prefetch_document(self, Piece piece) noexcept nogil:
        if piece.tag_count and piece.tags[0] >= 0:
            jose_prefetch_row(&self.documents[piece.tags[0], 0], self.dim)
            JOSE_PREFETCH(&self.document_rates[piece.tags[0]])

    cdef inline void prefetch_word(self, int32_t word) noexcept nogil:
        jose_prefetch_row(&self.words[word, 0], self.dim)
        JOSE_PREFETCH(&self.word_rates[word])

    cdef inline void reseed(self, Worker *worker, uint64_t seed) noexcept nogil:
        worker.token_random = next_random(&seed)
        worker.window_random = next_random(&seed)
        worker.negative_random = next_random(&seed)
        worker.next_negative = worker.oldest_shared = 0
        self.draw_negatives(worker, 0)
        self.draw_negatives(worker, RING // 2)
        self.renew_shared(worker, self.negatives)

    cdef void draw_negatives(self, Worker *worker, uint32_t first) noexcept nogil:
        cdef uint64_t bits, random = worker.negative_random, words = self.words.shape[0]
        cdef const uint32_t *table = &self.alias[0, 0]
        cdef uint64_t i, row, other, take_other
        for i in range(first, first + <uint64_t>RING // 2):
            bits = next_random(&random)
            row = below(bits, words)
            other = table[2 * row + 1]
            # Without a branch, so that the table's cache misses overlap.
            take_other = (<uint32_t>bits >= table[2 * row]) & (other < words)
            worker.negatives[i] = <int32_t>(row ^ ((row ^ other) & -take_other))
        worker.negative_random = random

    cdef inline int32_t next_negative(self, Worker *worker) noexcept nogil:
        cdef uint32_t at = worker.next_negative
        cdef int32_t word = worker.negatives[at]
        self.prefetch_word(worker.negatives[(at + AHEAD) % RING])
        worker.next_negative = (at + 1) % RING
        if (at + 1) % (RING // 2) == 0:
            self.draw_negatives(worker, at + 1 - RING // 2)
        return word

    cdef inline void renew_shared(self, Worker *worker, int count) noexcept nogil:
        cdef int _
        for _ in range(count):
            worker.shared[worker.oldest_shared] = self.next_negative(worker)
            worker.oldest_shared += 1
            if worker.oldest_shared == self.negatives:
                worker.oldest_shared = 0

    cdef inline void put(self, Worker *worker, int slot, int32_t word, float alpha) noexcept nogil:
        if worker.inferred:
            worker.step.frozen_rows[slot] = &self.words[word, 0]
        else:
            worker.step.rows[slot] = &self.moving_words[word, 0]
        worker.step.rates[slot] = alpha * self.word_rates[word]

    cdef inline int64_t subsample(self, Worker *worker, Piece piece) noexcept nogil:
        cdef uint64_t bits, random = worker.token_random
        cdef const uint32_t *keep = &self.keep[0]
        cdef int32_t *kept = worker.kept
        cdef int64_t i, count = 0
        for i in range(piece.length):
            bits = next_random(&random)
            if piece.tokens[i] >= 0:
                kept[count] = piece.tokens[i]
                count += <uint32_t>bits <= keep[piece.tokens[i]]
        worker.token_random = random
        return count

    cdef void walk(self, Worker *worker, Piece piece, float alpha, float change) noexcept nogil:
        """Take every step of a piece."""
        cdef int64_t count = self.subsample(worker, piece), i, j, first, last, reach
        cdef const int32_t *kept = worker.kept
        cdef int32_t context = -1
        cdef float slope = change / max(count, 1), rate
        cdef int positives, k, _
        worker.trained += count
        for i in range(min(count, self.window + 2)):
            self.prefetch_word(kept[i])
        for i in range(count):
            if self.stopped:
                return
            if i + self.window + 2 < count:
                self.prefetch_word(kept[i + self.window + 2])
            rate, first, last = alpha + slope * i, i, i
            if self.window:
                if i + 1 < count:
                    jose_prefetch_row(&self.contexts[kept[i + 1], 0], self.dim)
                    JOSE_PREFETCH(&self.context_rates[kept[i + 1]])
                reach = self.window
                if self.shrink_windows:
                    reach = 1 + below(next_random(&worker.window_random), self.window)
                first, last = max(i - reach, 0), min(i + reach, count - 1)
                context = kept[i]
            # With window 0, a word stands against its document alone.
            if self.share_negatives:
                positives = <int>(last - first) + (self.window == 0)
                if positives == 0:
                    continue
                for k in range(positives):
                    j = first + k + (first + k >= i and self.window != 0)
                    self.put(worker, k, kept[j], rate)
                self.renew_shared(worker, self.fresh_negatives)
                for k in range(self.negatives):
                    self.put(worker, positives + k, worker.shared[k], rate * self.negative_rate)
                self.step(worker, positives, self.negatives, context, piece, rate)
                continue
            for j in range(first, last + 1):
                if j != i or self.window == 0:
                    self.put(worker, 0, kept[j], rate)
                    for _ in range(self.negatives):
                        self.put(worker, 1, self.next_negative(worker), rate * self.negative_rate)
                        self.step(worker, 1, 1, context, piece, rate)

    cdef inline void step(
        self, Worker *worker, int positives, int negatives, int32_t word, Piece piece, float alpha
    ) noexcept nogil:
        """Step from the context of `word`, or from none if it is -1, once for each tag.

        The words move with one of the tags, drawn at random.
        """
        cdef int64_t t, row, leader = 0
        cdef const float *frozen_context = worker.step.zero
        cdef float *context = worker.step.zero
        cdef float *document
        cdef float context_rate = 0, document_rate
        if worker.inferred:
            if word >= 0:
                frozen_context = &self.contexts[word, 0]
            self.build.infer(
                &worker.step, positives, negatives, frozen_context, worker.inferred, alpha
            )
            return
        if word >= 0:
            context, context_rate = &self.moving_contexts[word, 0], alpha * self.context_rates[word]
        if piece.tag_count > 1:
            leader = below(next_random(&worker.window_random), piece.tag_count)
        for t in range(max(piece.tag_count, 1)):
            row = piece.tags[t] if piece.tag_count else -1
            document, document_rate = worker.step.zero, 0
            if row >= 0:
                document = &self.moving_documents[row, 0]
                document_rate = alpha * self.document_rates[row]
            worker.loss += self.build.step(
                &worker.step, positives, negatives, t == leader,
                context, context_rate if t == leader else 0, document, document_rate,
            )
            worker.pairs += <int64_t>positives * negatives

    cdef bint pool(self, Worker *worker, Piece piece) noexcept nogil:
        """Set `pooled` to the direction of sum(weight * repeats^power * (word - centre)).

        Returns False if the piece has no known word.
        """
        cdef int64_t size = 4 * (min(piece.length, self.words.shape[0]) + 1), distinct = 0, i, at
        cdef int32_t word
        cdef float weight, total = 0
        memset(worker.slots, 0, size * sizeof(int32_t))
        for i in range(piece.length):
            word = piece.tokens[i]
            if word < 0:
                continue
            at = below(<uint64_t>word * 0x9E3779B97F4A7C15ULL, size)
            while worker.slots[at] and worker.kept[worker.slots[at] - 1] != word:
                at = at + 1 if at + 1 < size else 0
            if not worker.slots[at]:
                worker.kept[distinct], worker.repeats[distinct] = word, 0
                distinct += 1
                worker.slots[at] = <int32_t>distinct
            worker.repeats[worker.slots[at] - 1] += 1
        if distinct == 0:
            return False
        memset(worker.pooled, 0, self.dim * sizeof(float))
        for i in range(distinct):
            if i + 4 < distinct:
                jose_prefetch_row(&self.words[worker.kept[i + 4], 0], self.dim)
            weight = self.pool_weights[worker.kept[i]]
            if worker.repeats[i] > 1:
                weight *= powf(worker.repeats[i], self.repeat_power)
            self.build.add(worker.pooled, &self.words[worker.kept[i], 0], weight, self.dim)
            total += weight
        self.build.add(worker.pooled, &self.centre[0], -total, self.dim)
        if not normalise(worker.pooled, self.dim):  # the words' mean is the centre itself
            memcpy(worker.pooled, &self.words[worker.kept[0], 0], self.dim * sizeof(float))
        return True

    cdef inline void add_pooled(self, Worker *worker, float *document, float share) noexcept nogil:
        self.build.add(document, worker.pooled, self.pooled_weight * share, self.dim)
