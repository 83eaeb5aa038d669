# The kernel's inputs. They are validated once here, so that the inner loops need no bounds checks.

cdef enum:
    # The limit on the vector size, the window and the negatives, so that a step's sizes fit a C
    # int.
    MAX_SIZE = 1 << 24


cdef struct Piece:
    const int32_t *tokens
    int64_t length
    const int64_t *tags
    int64_t tag_count


cdef void *allocate(size_t count, size_t size) except NULL:
    """Allocate zeroed memory for `count` items, plus one spare item."""
    cdef void *memory = calloc(count + 1, size)
    if memory == NULL:
        raise MemoryError("no memory left for a worker")
    return memory


@cython.final
cdef class _Pieces:
    """The pieces of a batch that `order` selects, checked to refer only to existing rows."""

    cdef tuple arrays  # keeps the memory behind the pointers alive
    cdef const int32_t *tokens
    cdef const int64_t *offsets
    cdef const int64_t *tags
    cdef const int64_t *tag_offsets
    cdef const int64_t *order
    cdef int64_t count, longest, total  # pieces, tokens in the longest piece, and tokens in all

    def __cinit__(self, batch, order, int64_t words, int64_t rows):
        self.arrays = batch.tokens, batch.offsets, batch.tags, batch.tag_offsets, order
        tokens, offsets, tags, tag_offsets, _ = self.arrays
        cdef int64_t token_count = len(tokens), tag_count = len(tags)
        cdef int64_t stored = min(len(offsets), len(tag_offsets)) - 1
        self.count = len(order)
        self.tokens = <const int32_t *>readable(tokens, INT32, token_count)
        self.offsets = <const int64_t *>readable(offsets, INT64, len(offsets))
        self.tags = <const int64_t *>readable(tags, INT64, tag_count)
        self.tag_offsets = <const int64_t *>readable(tag_offsets, INT64, len(tag_offsets))
        self.order = <const int64_t *>readable(order, INT64, self.count)
        cdef bint valid
        with nogil:
            valid = self.check(stored, token_count, tag_count, words, rows)
        if not valid:
            raise ValueError("the corpus refers to rows that the model does not have")

    cdef bint check(
        self, int64_t stored, int64_t token_count, int64_t tag_count, int64_t words, int64_t rows
    ) noexcept nogil:
        """Return whether all offsets, tokens and tags are in range. Set `longest` and `total`."""
        cdef int64_t n, index, i
        cdef int32_t highest = -1
        cdef Piece piece
        for n in range(self.count):
            index = self.order[n]
            if not (
                0 <= index < stored
                and 0 <= self.offsets[index] <= self.offsets[index + 1] <= token_count
                and 0 <= self.tag_offsets[index] <= self.tag_offsets[index + 1] <= tag_count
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
        cdef int64_t index = self.order[n]
        cdef Piece piece
        piece.tokens = &self.tokens[self.offsets[index]]
        piece.length = self.offsets[index + 1] - self.offsets[index]
        piece.tags = &self.tags[self.tag_offsets[index]]
        piece.tag_count = self.tag_offsets[index + 1] - self.tag_offsets[index]
        return piece


@cython.final
cdef class _Model:
    """A ``Rule`` and its ``Weights``, as C values and pointers. core/rule.py has the fields."""

    cdef const JoseBuild *build
    cdef tuple arrays
    cdef Py_ssize_t word_count, document_count
    # These three matrices are written only if `trainable` is set.
    cdef float *words
    cdef float *contexts
    cdef float *documents
    cdef const float *word_rates
    cdef const float *context_rates
    cdef const float *document_rates
    cdef const int64_t *document_lengths
    cdef const float *pool_weights
    cdef const float *centre
    cdef const uint32_t *keep
    cdef const uint32_t *alias
    cdef int dim, window, bag_size, negatives, fresh_negatives
    cdef bint shrink_windows, share_negatives, cosine_negatives, trainable
    cdef float margin, pair_weight, document_weight, negative_rate, pooled_weight, repeat_power
    cdef bint stopped
    cdef object block_rule  # None if training uses the window step

    def __cinit__(self, rule, weights, bint trainable):
        if any(array is None for array in weights):
            raise TypeError("an array of the model is missing")
        self.arrays = tuple(weights)
        cdef Py_ssize_t words = len(weights.words), rows = len(weights.documents)
        cdef Py_ssize_t dim = len(weights.centre)
        if not (0 < words < 1LL << 31 and 0 < dim <= MAX_SIZE):
            raise ValueError("the model's arrays have a shape that is out of range")
        self.words = <float *>data_of(weights.words, FLOAT32, words, dim, trainable)
        self.contexts = <float *>data_of(weights.contexts, FLOAT32, words, dim, trainable)
        self.documents = <float *>data_of(weights.documents, FLOAT32, rows, dim, trainable)
        self.word_rates = <const float *>readable(weights.word_rates, FLOAT32, words)
        self.context_rates = <const float *>readable(weights.context_rates, FLOAT32, words)
        self.document_rates = <const float *>readable(weights.document_rates, FLOAT32, rows)
        self.document_lengths = <const int64_t *>readable(weights.document_lengths, INT64, rows)
        self.pool_weights = <const float *>readable(weights.pool_weights, FLOAT32, words)
        self.centre = <const float *>readable(weights.centre, FLOAT32, dim)
        self.keep = <const uint32_t *>readable(weights.keep, UINT32, words)
        self.alias = <const uint32_t *>readable(weights.alias, UINT32, words, 2)
        self.word_count, self.document_count = words, rows
        self.dim, self.trainable = dim, trainable
        self.window, self.negatives = rule.window, rule.negatives
        self.fresh_negatives, self.bag_size = rule.fresh_negatives, rule.bag_size
        if not (0 <= self.window <= MAX_SIZE and 0 < self.negatives <= MAX_SIZE):
            raise ValueError("window or negative is out of range")
        self.shrink_windows, self.share_negatives = rule.shrink_windows, rule.share_negatives
        self.margin, self.pair_weight = rule.margin, rule.pair_weight
        self.cosine_negatives, self.negative_rate = rule.cosine_negatives, rule.negative_rate
        self.document_weight, self.pooled_weight = rule.document_weight, rule.pooled_weight
        self.repeat_power = rule.repeat_power
        self.block_rule = rule.block
        self.build = build_in_use()

    cdef inline float *word(self, Py_ssize_t row) noexcept nogil:
        return self.words + row * self.dim

    cdef inline float *document(self, Py_ssize_t row) noexcept nogil:
        return self.documents + row * self.dim

    cdef inline void prefetch_document(self, Piece piece) noexcept nogil:
        if piece.tag_count and piece.tags[0] >= 0:
            jose_prefetch_row(self.document(piece.tags[0]), self.dim)
            JOSE_PREFETCH(&self.document_rates[piece.tags[0]])
