# The block step's walk: cut the kept tokens into blocks, and take a step on each.

cdef enum:
    # Negatives are drawn for this many steps at a time, and gone through this many times. By a
    # row's next use the context has changed, but the row is still in this core's cache.
    STEPS_DRAWN = 32
    USES_OF_A_DRAW = 4
    # The learning rate of an untagged piece's vector, which gets one pass only.
    STAND_IN_RATE = 2
    # A step's work goes by quads of anchors, so halving so few would save nothing.
    FEW_ANCHORS = 4


@cython.final
cdef class _BlockWalk:
    """One call's working memory and tallies."""

    cdef _Model model
    cdef JoseBlock block
    cdef JoseTurn turn
    cdef _Rows rows
    cdef _OwnRows own_words, own_contexts
    cdef uint64_t random
    # All pieces are subsampled first, so that a step can fetch the next one's rows.
    cdef int32_t *kept
    cdef int64_t *ends  # of each piece, in `kept`
    cdef int32_t *negatives
    cdef float *stand_in  # the vector of a piece that has no tag, for as long as it is walked
    cdef int64_t trained, steps_left, uses_left
    cdef float short_length, pair_weight
    # Whether only every second kept token is an anchor, and whether those are the odd ones.
    cdef bint halves_anchors
    cdef int parity

    def __cinit__(
        self, _Model model, _Pieces pieces, RowCopies copies, Py_ssize_t own_rows,
        bint halves_anchors,
    ):
        cdef int64_t positives = min(2 * model.window + JOSE_ANCHORS, pieces.longest)
        rule = model.block_rule
        cdef int64_t negatives = rule.negatives
        if not (0 < negatives <= MAX_SIZE and negatives % 4 == 0):
            raise ValueError("a block's negatives must be a multiple of 4")
        self.model, self.short_length, self.pair_weight = model, rule.short_length, rule.pair_weight
        # In a narrow window a word has too few anchors to spare, or is its own only one.
        self.halves_anchors = halves_anchors and model.window >= FEW_ANCHORS
        self.kept = <int32_t *>allocate(pieces.total, sizeof(int32_t))
        self.ends = <int64_t *>allocate(pieces.count, sizeof(int64_t))
        self.negatives = <int32_t *>allocate((STEPS_DRAWN + 1) * negatives, sizeof(int32_t))
        self.stand_in = <float *>allocate(model.dim, sizeof(float))
        if not jose_block_open(&self.block, model.dim, <int>(positives + negatives)):
            raise MemoryError("no memory left for a worker")
        self.block.window, self.block.negatives = model.window, negatives
        self.block.pair_weight, self.block.negative_rate = self.pair_weight, model.negative_rate
        self.block.damping, self.block.fading = rule.damping, rule.fading
        # There is at most one step for each token.
        draws = (pieces.total // USES_OF_A_DRAW + STEPS_DRAWN + 1) * negatives
        self.rows = _Rows(model, copies, pieces, draws)
        self.block.words, self.block.word_rates = self.rows.words, self.rows.word_rates
        if model.window:
            self.block.contexts = self.rows.contexts
            self.block.context_rates = self.rows.context_rates
        if copies is None:
            self.block.can_claim, self.block.own_rows = CAN_CLAIM, own_rows
        self.own_words = _OwnRows(model, self.block.own_rows, False)
        self.own_contexts = _OwnRows(model, self.block.own_rows if model.window else 0, True)
        self.block.own_words, self.block.own_contexts = self.own_words.rows, self.own_contexts.rows
        self.turn.document_weight = model.document_weight

    def __dealloc__(self):
        jose_block_close(&self.block)
        free(self.kept)
        free(self.ends)
        free(self.negatives)
        free(self.stand_in)

    cdef void train(self, _Pieces pieces, float alpha, float slope, uint64_t seed) noexcept nogil:
        cdef int64_t n, count = pieces.count, done = 0, start = 0
        cdef Piece piece
        self.parity = seed & 1
        self.random = next_random(&seed)
        for n in range(count):
            piece = pieces.at(n)
            self.trained += subsample(self.model, &self.random, piece, self.kept + self.trained)
            self.ends[n] = self.trained
        self.rows.locate(self.kept, self.trained, True)
        self.draw(self.negatives + STEPS_DRAWN * self.block.negatives, self.block.negatives)
        self.own_words.take()
        self.own_contexts.take()
        for n in range(count):
            if n + 1 < count:
                self.model.prefetch_document(pieces.at(n + 1))
            piece = pieces.at(n)
            self.walk(piece, start, self.ends[n], alpha + slope * done, slope * piece.length)
            done, start = done + piece.length, self.ends[n]
        self.own_words.give_back()
        self.own_contexts.give_back()

    cdef inline void draw(self, int32_t *negatives, int64_t count) noexcept nogil:
        draw_negatives(self.model, &self.random, negatives, count)
        self.rows.locate(negatives, count, False)

    cdef void walk(
        self, Piece piece, int64_t start, int64_t end, float alpha, float change
    ) noexcept nogil:
        """Take every step of a piece, whose kept tokens are ``kept[start:end]``."""
        cdef int64_t window = self.model.window, size = JOSE_ANCHORS, reach = window
        cdef int64_t first = start, stop = start, anchor, anchors, low, high, partners
        cdef float slope = change / max(end - start, 1)
        cdef float shortness = max(self.short_length / (end - start + 1), 1)
        self.turn.margin = self.model.margin * sqrtf(shortness)
        if not piece.tag_count:
            self.start_stand_in(start, end)
        if window and self.model.shrink_windows:
            # Cut at a random place, two tokens share a block as often as a shrunk window.
            size, reach = window + 1, 0
            if end - start > size:
                stop -= below(next_random(&self.random), size)
        else:
            # No pair fades here, so together they get the weight of four.
            partners = min(2 * window, end - start - 1)
            self.block.pair_weight = self.pair_weight * 4 / max(partners, 4)
        while stop < end:
            first, stop = max(stop, start), min(stop + size, end)
            low, high = max(first - reach, start), min(stop + reach, end)
            if window and high - low == 1:
                continue
            anchor = first
            while anchor < stop:
                if self.model.stopped:
                    return
                anchors = min(stop - anchor, JOSE_ANCHORS)
                self.turn.tokens, self.turn.positives = self.kept + low, <int>(high - low)
                self.choose_anchors(anchor, anchors, low)
                self.look_ahead(high, end)
                self.renew_negatives()
                self.take_step(piece, alpha + slope * (anchor - start))
                anchor += anchors

    cdef inline void choose_anchors(self, int64_t first, int64_t count, int64_t low) noexcept nogil:
        """Choose among `count` kept tokens, in a step whose positives start at `low`."""
        cdef int halves = self.halves_anchors and count > FEW_ANCHORS
        cdef int skipped = (first + self.parity) & halves
        self.turn.first_anchor, self.turn.spacing = <int>(first - low) + skipped, 1 + halves
        self.turn.anchors = <int>(count - skipped + halves) >> halves

    cdef inline void look_ahead(self, int64_t first, int64_t end) noexcept nogil:
        """Name the tokens whose rows are to be fetched, in a piece that stops at `end`."""
        self.turn.upcoming = self.kept + first
        self.turn.upcoming_count = <int>min(self.trained - first, JOSE_ANCHORS)
        self.turn.upcoming_anchors = 0b11111111
        if self.halves_anchors and end - first > FEW_ANCHORS:
            self.turn.upcoming_anchors = 0b01010101 << ((first + self.parity) & 1)

    cdef void start_stand_in(self, int64_t start, int64_t end) noexcept nogil:
        """Start it at the sum of the kept words. With no document at all, words learn worse."""
        cdef int dim = self.model.dim
        cdef int64_t i, word
        cdef const float *words
        memset(self.stand_in, 0, dim * sizeof(float))
        for i in range(start, end):
            word = self.kept[i]
            words = self.own_words.rows if word < self.own_words.count else self.rows.words
            self.model.build.add(self.stand_in, words + word * dim, 1, dim)

    cdef inline void renew_negatives(self) noexcept nogil:
        """The step also looks at the next step's negatives, so those are always drawn."""
        cdef int64_t count = self.block.negatives
        if self.steps_left == 0:
            memcpy(self.negatives, self.negatives + STEPS_DRAWN * count, count * sizeof(int32_t))
            if self.uses_left == 0:
                self.draw(self.negatives + count, STEPS_DRAWN * count)
                self.uses_left = USES_OF_A_DRAW
            self.uses_left -= 1
            self.steps_left = STEPS_DRAWN
        self.turn.negatives = self.negatives + (STEPS_DRAWN - self.steps_left) * count
        self.steps_left -= 1

    cdef inline void take_step(self, Piece piece, float alpha) noexcept nogil:
        """Step once for each tag. The words move with one of them, drawn at random."""
        cdef int64_t t, row, leader = 0
        if piece.tag_count > 1:
            leader = below(next_random(&self.random), piece.tag_count)
        for t in range(max(piece.tag_count, 1)):
            row = piece.tags[t] if piece.tag_count else -1
            self.turn.document, self.turn.document_rate = NULL, 0
            if not piece.tag_count:
                self.turn.document, self.turn.document_rate = self.stand_in, alpha * STAND_IN_RATE
            elif row >= 0:
                self.turn.document = self.rows.document(row)
                self.turn.document_rate = alpha * self.model.document_rates[row]
            self.turn.alpha = alpha if t == leader else 0
            self.model.build.block(&self.block, &self.turn)
