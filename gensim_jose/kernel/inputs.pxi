# What the kernel is given, checked once so that its loops need not.

cdef enum:
    # Keeps every count of rows and every offset within a row inside a C int.
    MAX_SIZE = 1 << 24


cdef struct Piece:
    const int32_t *tokens
    int64_t length
    const int64_t *tags
    int64_t tag_count


cdef void *allocate(size_t count, size_t size) except NULL:
    cdef void *memory = calloc(count + 1, size)
    if memory == NULL:
        raise MemoryError("no memory left for a worker")
    return memory


@cython.final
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


@cython.final
cdef class _Model:
    """A ``Rule`` and its ``Weights``."""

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
    cdef bint stopped
    cdef object block_rule  # None where training takes window steps

    def __cinit__(self, rule, weights, bint trainable):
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
        self.block_rule = rule.block
        self.build = build_in_use()

    cdef inline void prefetch_document(self, Piece piece) noexcept nogil:
        if piece.tag_count and piece.tags[0] >= 0:
            jose_prefetch_row(&self.documents[piece.tags[0], 0], self.dim)
            JOSE_PREFETCH(&self.document_rates[piece.tags[0]])
