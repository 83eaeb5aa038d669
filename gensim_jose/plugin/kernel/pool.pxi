# Pooling: the weighted sum of the vectors of a piece's distinct words.

cdef enum:
    # For fewer repeats than this, repeats ** repeat_power comes from a table.
    POWER_TABLE_SIZE = 16


cdef inline bint normalise(float *row, int dim) noexcept nogil:
    """Scale a row to length 1. If it is nearly zero, leave it unchanged and return False."""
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


@cython.final
cdef class _Pool:
    """The working memory for pooling one piece at a time. The result is left in `pooled`."""

    cdef _Model model
    cdef int32_t *words  # the piece's `count` distinct words, in order of first occurrence
    cdef int64_t count
    cdef int32_t *tallies  # each word's count in the piece, at index word + 1
    cdef float *weights
    cdef float *pooled
    cdef float powers[POWER_TABLE_SIZE]

    def __cinit__(self, _Model model, _Pieces pieces):
        cdef int repeats
        self.model = model
        self.words = <int32_t *>allocate(pieces.longest, sizeof(int32_t))
        self.weights = <float *>allocate(pieces.longest, sizeof(float))
        self.pooled = <float *>allocate(model.dim + 1, sizeof(float))
        # This is not zeroed here, because for one short document that would take longer than the
        # pooling. ``list_words`` zeroes the entries that it needs.
        self.tallies = <int32_t *>malloc((model.word_count + 1) * sizeof(int32_t))
        if self.tallies == NULL:
            raise MemoryError("no memory left for a worker")
        for repeats in range(1, min(pieces.longest + 1, POWER_TABLE_SIZE)):
            self.powers[repeats] = powf(repeats, model.repeat_power)

    def __dealloc__(self):
        free(self.words)
        free(self.weights)
        free(self.pooled)
        free(self.tallies)

    cdef bint list_words(self, Piece piece) noexcept nogil:
        """Fill `words`, `count` and `tallies`. Return False if the piece has no known word."""
        cdef int32_t *tallies = self.tallies + 1
        cdef int32_t *words = self.words
        cdef int64_t i, count = 0
        cdef int32_t word, before
        for i in range(piece.length):
            tallies[max(piece.tokens[i], -1)] = 0
        self.tallies[0] = 1  # unknown words (-1) count as seen, so they are never listed
        for i in range(piece.length):
            word = max(piece.tokens[i], -1)
            before = tallies[word]
            tallies[word], words[count] = before + 1, word
            count += before == 0
        self.count = count
        return count > 0

    cdef void sum_words(self) noexcept nogil:
        """Set `pooled` to sum(weight * repeats^power * (word - centre)) over `words`."""
        cdef const float *pool_weights = self.model.pool_weights
        cdef int dim = self.model.dim
        cdef float total = 0, power
        cdef int32_t repeats
        cdef int64_t i
        for i in range(self.count):
            repeats = self.tallies[self.words[i] + 1]
            if repeats < POWER_TABLE_SIZE:
                power = self.powers[repeats]
            else:
                power = powf(repeats, self.model.repeat_power)
            self.weights[i] = pool_weights[self.words[i]] * power
            total += self.weights[i]
        self.model.build.sum_rows(
            self.pooled, self.model.words, self.words, self.weights, self.count, dim
        )
        self.model.build.add(self.pooled, self.model.centre, -total, dim)

    cdef bint pool_with(self, Piece piece, const float *extra) noexcept nogil:
        """Set `pooled` to the piece's unit pooled vector. Return False if there is no such vector.

        `extra`, unless it is NULL, is added to the sum of the words before that is normalised.
        """
        cdef int dim = self.model.dim
        if not self.list_words(piece) and extra == NULL:
            return False
        self.sum_words()
        if extra != NULL:
            self.model.build.add(self.pooled, extra, 1, dim)
        if normalise(self.pooled, dim):
            return True
        if self.count:  # the words sum to zero after centring, so use the first word
            memcpy(self.pooled, self.model.word(self.words[0]), dim * sizeof(float))
        return self.count > 0

    cdef inline bint pool(self, Piece piece) noexcept nogil:
        return self.pool_with(piece, NULL)

    cdef inline void add_to(self, float *document, float share) noexcept nogil:
        """Add `pooled` to a document's vector, with `share` of the rule's pooled weight."""
        cdef float weight = self.model.pooled_weight * share
        self.model.build.add(document, self.pooled, weight, self.model.dim)

    cdef bint blend(self, Piece piece, float pooled_weight) noexcept nogil:
        """Set `pooled` to unit(the mean of the piece's tag vectors + pooled_weight * pooled).

        A piece without tags gets its pooled vector. Returns False if the piece has no known word,
        or if the result is zero.
        """
        cdef const JoseBuild *build = self.model.build
        cdef int dim = self.model.dim
        cdef int64_t t, rows = 0
        for t in range(piece.tag_count):
            rows += piece.tags[t] >= 0
        if not rows:
            return self.pool(piece)
        if not (self.pool(piece) if pooled_weight else self.list_words(piece)):
            return False
        build.scale(self.pooled, self.pooled, pooled_weight * rows, dim)
        for t in range(piece.tag_count):
            if piece.tags[t] >= 0:
                build.add(self.pooled, self.model.document(piece.tags[t]), 1, dim)
        return normalise(self.pooled, dim)
