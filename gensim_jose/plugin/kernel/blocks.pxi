# The loop of the block step. It subsamples the pieces, cuts their kept tokens into blocks, and
# calls simd/block_body.h for each block.

cdef enum:
    # Negatives are drawn for STEPS_PER_DRAW steps at a time, and each such set is used
    # USES_PER_DRAW times. When a negative is used again, its row is still in the cache but the
    # context is different.
    STEPS_PER_DRAW = 32
    USES_PER_DRAW = 4
    # Multiplies the learning rate of an untagged piece's temporary vector, which gets only one
    # pass.
    UNTAGGED_RATE = 2
    # A step processes anchors in groups of four, so halving this many or fewer would save nothing.
    FEW_ANCHORS = 4


@cython.final
cdef class _BlockWalk:
    """The working memory and the totals of one ``Kernel.train`` call that takes block steps."""

    cdef _Model model
    cdef JoseBlock block
    cdef JoseBlockArgs args
    cdef _Rows rows
    cdef _OwnRows own_words, own_contexts
    cdef uint64_t random
    # The kept tokens of all pieces. They are subsampled in advance, so that a step can prefetch the
    # rows of the next step.
    cdef int32_t *kept
    cdef int64_t *ends  # where each piece ends in `kept`
    cdef int32_t *negatives
    cdef float *temp_document  # the temporary document vector of a piece that has no tag
    cdef int64_t trained, steps_left, uses_left
    cdef float short_length, pair_weight
    # Whether only every second kept token is an anchor, and whether the odd or even ones are used.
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
        # In a narrow window, a word has too few anchors to drop any. With window 0 it has only one.
        self.halves_anchors = halves_anchors and model.window >= FEW_ANCHORS
        self.kept = <int32_t *>allocate(pieces.total, sizeof(int32_t))
        self.ends = <int64_t *>allocate(pieces.count, sizeof(int64_t))
        self.negatives = <int32_t *>allocate((STEPS_PER_DRAW + 1) * negatives, sizeof(int32_t))
        self.temp_document = <float *>allocate(model.dim, sizeof(float))
        if not jose_block_open(&self.block, model.dim, <int>(positives + negatives)):
            raise MemoryError("no memory left for a worker")
        self.block.window, self.block.negatives = model.window, negatives
        self.block.pair_weight, self.block.negative_rate = self.pair_weight, model.negative_rate
        self.block.damping, self.block.fading = rule.damping, rule.fading
        # An upper bound on the negatives drawn, since there is at most one step for each token.
        draws = (pieces.total // USES_PER_DRAW + STEPS_PER_DRAW + 1) * negatives
        self.rows = _Rows(model, copies, pieces, draws)
        self.block.words, self.block.word_rates = self.rows.words, self.rows.word_rates
        if model.window:
            self.block.contexts = self.rows.contexts
            self.block.context_rates = self.rows.context_rates
        if copies is None:
            self.block.has_prefetchw, self.block.own_rows = HAS_PREFETCHW, own_rows
        self.own_words = _OwnRows(model, self.block.own_rows, False)
        self.own_contexts = _OwnRows(model, self.block.own_rows if model.window else 0, True)
        self.block.own_words, self.block.own_contexts = self.own_words.rows, self.own_contexts.rows
        self.args.document_weight = model.document_weight

    def __dealloc__(self):
        jose_block_close(&self.block)
        free(self.kept)
        free(self.ends)
        free(self.negatives)
        free(self.temp_document)

    cdef void train(self, _Pieces pieces, float alpha, float slope, uint64_t seed) noexcept nogil:
        """Train on all pieces. The learning rate starts at `alpha`, and adds `slope` per token."""
        cdef int64_t n, count = pieces.count, done = 0, start = 0
        cdef Piece piece
        self.parity = seed & 1
        self.random = next_random(&seed)
        for n in range(count):
            piece = pieces.at(n)
            self.trained += subsample(self.model, &self.random, piece, self.kept + self.trained)
            self.ends[n] = self.trained
        self.rows.locate(self.kept, self.trained, True)
        self.draw(self.negatives + STEPS_PER_DRAW * self.block.negatives, self.block.negatives)
        self.own_words.copy_from_shared()
        self.own_contexts.copy_from_shared()
        for n in range(count):
            if n + 1 < count:
                self.model.prefetch_document(pieces.at(n + 1))
            piece = pieces.at(n)
            self.walk(piece, start, self.ends[n], alpha + slope * done, slope * piece.length)
            done, start = done + piece.length, self.ends[n]
        self.own_words.merge_back()
        self.own_contexts.merge_back()

    cdef inline void draw(self, int32_t *negatives, int64_t count) noexcept nogil:
        draw_negatives(self.model, &self.random, negatives, count)
        self.rows.locate(negatives, count, False)

    cdef void walk(
        self, Piece piece, int64_t start, int64_t end, float alpha, float change
    ) noexcept nogil:
        """Take all the steps of one piece, whose kept tokens are ``kept[start:end]``.

        The learning rate goes from `alpha` to ``alpha + change``. In the loop, the tokens from
        `first` to `stop` are a block's anchors, and those from `low` to `high` are its positives.
        """
        cdef int64_t window = self.model.window, size = JOSE_ANCHORS, reach = window
        cdef int64_t first = start, stop = start, anchor, anchors, low, high, partners
        cdef float slope = change / max(end - start, 1)
        cdef float shortness = max(self.short_length / (end - start + 1), 1)
        self.args.margin = self.model.margin * sqrtf(shortness)
        if not piece.tag_count:
            self.init_temp_document(start, end)
        if window and self.model.shrink_windows:
            # With a random first cut, two tokens share a block with the same probability as they
            # share one of word2vec's randomly shrunk windows.
            size, reach = window + 1, 0
            if end - start > size:
                stop -= random_below(next_random(&self.random), size)
        else:
            # Weights do not fall with distance here, so limit an anchor's total to that of 4 pairs.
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
                self.args.tokens, self.args.positives = self.kept + low, <int>(high - low)
                self.choose_anchors(anchor, anchors, low)
                self.set_upcoming(high, end)
                self.renew_negatives()
                self.take_step(piece, alpha + slope * (anchor - start))
                anchor += anchors

    cdef inline void choose_anchors(self, int64_t first, int64_t count, int64_t low) noexcept nogil:
        """Choose the anchors among `count` kept tokens from `first`. Positives start at `low`."""
        cdef int halves = self.halves_anchors and count > FEW_ANCHORS
        cdef int skipped = (first + self.parity) & halves
        self.args.first_anchor, self.args.spacing = <int>(first - low) + skipped, 1 + halves
        self.args.anchors = <int>(count - skipped + halves) >> halves

    cdef inline void set_upcoming(self, int64_t first, int64_t end) noexcept nogil:
        """Tell the step to prefetch the kept tokens from `first`. The piece stops at `end`."""
        self.args.upcoming = self.kept + first
        self.args.upcoming_count = <int>min(self.trained - first, JOSE_ANCHORS)
        self.args.upcoming_anchors = 0b11111111
        if self.halves_anchors and end - first > FEW_ANCHORS:
            self.args.upcoming_anchors = 0b01010101 << ((first + self.parity) & 1)

    cdef void init_temp_document(self, int64_t start, int64_t end) noexcept nogil:
        """Set an untagged piece's temporary vector to the sum of its kept words.

        Words learn worse if the anchors include no document vector.
        """
        cdef int dim = self.model.dim
        cdef int64_t i, word
        cdef const float *words
        memset(self.temp_document, 0, dim * sizeof(float))
        for i in range(start, end):
            word = self.kept[i]
            words = self.own_words.rows if word < self.own_words.count else self.rows.words
            self.model.build.add(self.temp_document, words + word * dim, 1, dim)

    cdef inline void renew_negatives(self) noexcept nogil:
        """Select the negatives of this step, and draw a new set when the old set is used up.

        The buffer has one step more than STEPS_PER_DRAW, because a step prefetches the negatives of
        the next step.
        """
        cdef int64_t count = self.block.negatives
        if self.steps_left == 0:
            memcpy(self.negatives, self.negatives + STEPS_PER_DRAW * count, count * sizeof(int32_t))
            if self.uses_left == 0:
                self.draw(self.negatives + count, STEPS_PER_DRAW * count)
                self.uses_left = USES_PER_DRAW
            self.uses_left -= 1
            self.steps_left = STEPS_PER_DRAW
        self.args.negatives = self.negatives + (STEPS_PER_DRAW - self.steps_left) * count
        self.steps_left -= 1

    cdef inline void take_step(self, Piece piece, float alpha) noexcept nogil:
        """Take one step for each tag. Words and contexts move only for one random tag."""
        cdef int64_t t, row, lead_tag = 0
        if piece.tag_count > 1:
            lead_tag = random_below(next_random(&self.random), piece.tag_count)
        for t in range(max(piece.tag_count, 1)):
            row = piece.tags[t] if piece.tag_count else -1
            self.args.document, self.args.document_rate = NULL, 0
            if not piece.tag_count:
                self.args.document = self.temp_document
                self.args.document_rate = alpha * UNTAGGED_RATE
            elif row >= 0:
                self.args.document = self.rows.document(row)
                self.args.document_rate = alpha * self.model.document_rates[row]
            self.args.alpha = alpha if t == lead_tag else 0
            self.model.build.block(&self.block, &self.args)
