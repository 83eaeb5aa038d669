# Adding documents to their words' sums, from several threads, with no addition lost.
#
# The words are partitioned into stripes, each with a lock. A call sets aside the additions of many
# documents, and then makes them stripe by stripe, so that it takes each lock seldom.

cdef enum:
    STRIPES = 64
    # Neighbouring rows share cache lines, so a stripe takes words in runs of this many.
    WORDS_IN_A_RUN = 16
    HELD_FLOATS = 1 << 17
    HELD_ADDITIONS = 1 << 16


cdef inline void round_for_exact_sums(float *vector, int dim) noexcept nogil:
    """Round to multiples of 1/1024, whose sums are exact in float32 up to 16,384.

    A word's sum takes in about 500 unit vectors, so it stays far below that.
    """
    cdef int i
    for i in range(dim):  # shifted, so that cutting off the fraction rounds
        vector[i] = (<int32_t>(vector[i] * 1024 + <float>2048.5) - 2048) / <float>1024


cdef inline int stripe_of(int32_t word) noexcept nogil:
    return <uint32_t>word // WORDS_IN_A_RUN % STRIPES


@cython.final
cdef class _Locks:
    cdef PyThread_type_lock locks[STRIPES]

    def __cinit__(self):
        for stripe in range(STRIPES):
            self.locks[stripe] = PyThread_allocate_lock()
            if self.locks[stripe] == NULL:
                raise MemoryError("no memory left for a lock")

    def __dealloc__(self):
        for stripe in range(STRIPES):
            if self.locks[stripe] != NULL:
                PyThread_free_lock(self.locks[stripe])


@cython.final
cdef class _Additions:
    """One call's additions that have yet to be made."""

    cdef _Model model
    cdef _Locks locks
    cdef float *sums
    cdef float *documents  # each with a 1 after it, which counts it
    cdef int32_t *pairs  # a word, then a document
    cdef int32_t *by_stripe  # the same pairs, sorted
    cdef int64_t count, document_count, most_documents

    def __cinit__(self, _Model model, _Pieces pieces, _Locks locks, sums):
        self.model, self.locks = model, locks
        self.sums = <float *>writable(sums, FLOAT32, model.word_count, model.dim + 1)
        self.most_documents = max(min(HELD_FLOATS // (model.dim + 1), pieces.count), 1)
        cdef int64_t most = min(HELD_ADDITIONS + pieces.longest, pieces.total)
        self.documents = <float *>allocate(self.most_documents * (model.dim + 1), sizeof(float))
        self.pairs = <int32_t *>allocate(2 * most + 1, sizeof(int32_t))
        self.by_stripe = <int32_t *>allocate(2 * most, sizeof(int32_t))

    def __dealloc__(self):
        free(self.documents)
        free(self.pairs)
        free(self.by_stripe)

    cdef void add(self, _Pool pool, const uint32_t *keep, uint64_t *random) noexcept nogil:
        """Add the pool's vector to the sums of those of its words that are kept."""
        cdef int64_t i, count = self.count, width = self.model.dim + 1
        cdef int32_t word
        memcpy(self.documents + self.document_count * width, pool.pooled, width * sizeof(float))
        for i in range(pool.count):
            word = self.pairs[2 * count] = pool.words[i]
            self.pairs[2 * count + 1] = <int32_t>self.document_count
            count += <uint32_t>next_random(random) <= keep[word]
        self.count = count
        self.document_count += 1
        if count >= HELD_ADDITIONS or self.document_count == self.most_documents:
            self.flush(random[0] % STRIPES)

    cdef void flush(self, int first_stripe) noexcept nogil:
        """Calls start at different stripes, and so seldom wait for each other."""
        cdef int64_t ends[STRIPES + 1]
        cdef int64_t i, start
        cdef int turn, stripe
        memset(ends, 0, sizeof(ends))
        for i in range(self.count):
            ends[stripe_of(self.pairs[2 * i]) + 1] += 1
        for stripe in range(STRIPES):
            ends[stripe + 1] += ends[stripe]
        for i in range(self.count):  # this turns each stripe's start into its end
            stripe = stripe_of(self.pairs[2 * i])
            memcpy(self.by_stripe + 2 * ends[stripe], self.pairs + 2 * i, 2 * sizeof(int32_t))
            ends[stripe] += 1
        for turn in range(STRIPES):
            stripe = (first_stripe + turn) % STRIPES
            start = ends[stripe - 1] if stripe else 0
            PyThread_acquire_lock(self.locks.locks[stripe], WAIT_LOCK)
            self.model.build.spread(
                self.sums, self.by_stripe + 2 * start, ends[stripe] - start, self.documents,
                self.model.dim + 1,
            )
            PyThread_release_lock(self.locks.locks[stripe])
        self.count = self.document_count = 0
