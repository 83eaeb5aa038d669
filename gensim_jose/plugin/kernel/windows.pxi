# The loop of the window step, which calls simd/window_body.h. It is used for inference, and for
# training if the rule has no block step, as with ``JoSE.paper``.

cdef enum:
    # Negatives are drawn into a ring buffer, half of it at a time. A negative's row is prefetched
    # PREFETCH_AHEAD negatives before its use.
    RING_SIZE = 64
    PREFETCH_AHEAD = 8


@cython.final
cdef class _WindowWalk:
    """The working memory and the totals of one call that takes window steps."""

    cdef _Model model
    cdef _Rows rows
    cdef JoseStep step
    # Separate random streams, so that drawing negatives in advance does not affect the others.
    cdef uint64_t token_random, window_random, negative_random
    cdef int32_t ring[RING_SIZE]
    cdef uint32_t ring_index
    cdef int32_t *shared_negatives  # the negatives that all positives of a window share
    cdef int oldest_shared
    cdef int32_t *kept  # the current piece's tokens after subsampling
    cdef float *inferred  # in inference, the document vector, which is the only one to move
    cdef double loss
    cdef int64_t pairs, trained

    def __cinit__(self, _Model model, _Pieces pieces, RowCopies copies=None):
        self.model = model
        # An upper bound on the negatives drawn, in floating point because it could overflow an
        # integer. There is never a need to copy more rows than the vocabulary has.
        draws = (pieces.total * (2.0 * model.window + 1) + 1) * model.negatives + RING_SIZE
        self.rows = _Rows(model, copies, pieces, int(min(draws, model.word_count)))
        self.kept = <int32_t *>allocate(pieces.longest, sizeof(int32_t))
        self.shared_negatives = <int32_t *>allocate(model.negatives, sizeof(int32_t))
        if not jose_step_open(&self.step, model.dim, 2 * model.window + 1 + model.negatives):
            raise MemoryError("no memory left for a worker")
        self.step.margin, self.step.pair_weight = model.margin, model.pair_weight
        self.step.document_weight = model.document_weight
        self.step.cosine_negatives = model.cosine_negatives

    def __dealloc__(self):
        jose_step_close(&self.step)
        free(self.kept)
        free(self.shared_negatives)

    cdef void train(self, _Pieces pieces, float alpha, float slope, uint64_t seed) noexcept nogil:
        """Train on all pieces. The learning rate starts at `alpha`, and adds `slope` per token."""
        cdef int64_t n, done = 0
        cdef Piece piece
        self.reseed(seed)
        for n in range(pieces.count):
            if n + 1 < pieces.count:
                self.model.prefetch_document(pieces.at(n + 1))
            piece = pieces.at(n)
            self.walk(piece, alpha + slope * done, slope * piece.length)
            done += piece.length

    cdef void reseed(self, uint64_t seed) noexcept nogil:
        self.token_random = next_random(&seed)
        self.window_random = next_random(&seed)
        self.negative_random = next_random(&seed)
        self.ring_index = self.oldest_shared = 0
        self.draw(0)
        self.draw(RING_SIZE // 2)
        self.renew_shared(self.model.negatives)

    cdef inline void draw(self, uint32_t first) noexcept nogil:
        """Refill the half of the ring buffer that starts at index `first`."""
        draw_negatives(self.model, &self.negative_random, &self.ring[first], RING_SIZE // 2)
        self.rows.locate(&self.ring[first], RING_SIZE // 2, False)

    cdef inline void prefetch_word(self, int32_t word) noexcept nogil:
        jose_prefetch_row(self.rows.word(word), self.model.dim)
        JOSE_PREFETCH(&self.rows.word_rates[word])

    cdef inline int32_t next_negative(self) noexcept nogil:
        cdef uint32_t index = self.ring_index
        cdef int32_t word = self.ring[index]
        self.prefetch_word(self.ring[(index + PREFETCH_AHEAD) % RING_SIZE])
        self.ring_index = (index + 1) % RING_SIZE
        if (index + 1) % (RING_SIZE // 2) == 0:
            self.draw(index + 1 - RING_SIZE // 2)
        return word

    cdef inline void renew_shared(self, int count) noexcept nogil:
        """Replace the `count` oldest shared negatives."""
        cdef int _
        for _ in range(count):
            self.shared_negatives[self.oldest_shared] = self.next_negative()
            self.oldest_shared += 1
            if self.oldest_shared == self.model.negatives:
                self.oldest_shared = 0

    cdef inline void set_row(self, int slot, int32_t word, float alpha) noexcept nogil:
        """Put a word's row and learning rate at position `slot` of the next step's list."""
        if self.inferred:
            self.step.frozen_rows[slot] = self.rows.word(word)
        else:
            self.step.rows[slot] = self.rows.word(word)
        self.step.rates[slot] = alpha * self.rows.word_rates[word]

    cdef void walk(self, Piece piece, float alpha, float change) noexcept nogil:
        """Take all the steps of a piece, with a learning rate from `alpha` to `alpha + change`."""
        cdef int64_t count = subsample(self.model, &self.token_random, piece, self.kept)
        cdef int64_t i, j, first, last, reach
        cdef const int32_t *kept = self.kept
        cdef int32_t context = -1
        cdef float slope = change / max(count, 1), rate, negative_rate
        cdef int positives, k, _
        self.trained += count
        self.rows.locate(self.kept, count, True)
        for i in range(min(count, self.model.window + 2)):
            self.prefetch_word(kept[i])
        for i in range(count):
            if self.model.stopped:
                return
            if i + self.model.window + 2 < count:
                self.prefetch_word(kept[i + self.model.window + 2])
            rate, first, last = alpha + slope * i, i, i
            negative_rate = rate * self.model.negative_rate
            if self.model.window:
                if i + 1 < count:
                    jose_prefetch_row(self.rows.context(kept[i + 1]), self.model.dim)
                    JOSE_PREFETCH(&self.rows.context_rates[kept[i + 1]])
                reach = self.model.window
                if self.model.shrink_windows:
                    reach = 1 + random_below(next_random(&self.window_random), self.model.window)
                first, last = max(i - reach, 0), min(i + reach, count - 1)
                context = kept[i]
            # With window 0, the word itself is the only positive, and the document is the anchor.
            if self.model.share_negatives:
                positives = <int>(last - first) + (self.model.window == 0)
                if positives == 0:
                    continue
                for k in range(positives):
                    j = first + k + (first + k >= i and self.model.window != 0)
                    self.set_row(k, kept[j], rate)
                self.renew_shared(self.model.fresh_negatives)
                for k in range(self.model.negatives):
                    self.set_row(positives + k, self.shared_negatives[k], negative_rate)
                self.take_step(positives, self.model.negatives, context, piece, rate)
                continue
            for j in range(first, last + 1):
                if j != i or self.model.window == 0:
                    self.set_row(0, kept[j], rate)
                    for _ in range(self.model.negatives):
                        self.set_row(1, self.next_negative(), negative_rate)
                        self.take_step(1, 1, context, piece, rate)

    cdef inline void take_step(
        self, int positives, int negatives, int32_t word, Piece piece, float alpha
    ) noexcept nogil:
        """Take one step for each tag, with the context of `word`, or with no context if it is -1.

        Words and contexts move only for one random tag.
        """
        cdef int64_t t, row, lead_tag = 0
        cdef const float *frozen_context = self.step.zero
        cdef float *context = self.step.zero
        cdef float *document
        cdef float context_rate = 0, document_rate
        if self.inferred:
            if word >= 0:
                frozen_context = self.rows.context(word)
            self.model.build.infer(
                &self.step, positives, negatives, frozen_context, self.inferred, alpha
            )
            return
        if word >= 0:
            context = self.rows.context(word)
            context_rate = alpha * self.rows.context_rates[word]
        if piece.tag_count > 1:
            lead_tag = random_below(next_random(&self.window_random), piece.tag_count)
        for t in range(max(piece.tag_count, 1)):
            row = piece.tags[t] if piece.tag_count else -1
            document, document_rate = self.step.zero, 0
            if row >= 0:
                document = self.rows.document(row)
                document_rate = alpha * self.model.document_rates[row]
            self.loss += self.model.build.step(
                &self.step, positives, negatives, t == lead_tag,
                context, context_rate if t == lead_tag else 0, document, document_rate,
            )
            self.pairs += <int64_t>positives * negatives
