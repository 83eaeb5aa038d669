# Thread-safe addition of document vectors to the sums of their words.
#
# The words are partitioned into stripes, each with a lock. A call buffers the additions of many
# documents, and then applies them stripe by stripe, so that it rarely has to take a lock.

cdef enum:
    STRIPES = 64
    # Neighbouring rows share cache lines, so this many consecutive words are in the same stripe.
    STRIPE_CHUNK_WORDS = 16
    # The buffer is flushed when it has this many floats of document vectors, or this many
    # additions.
    BUFFER_FLOATS = 1 << 17
    BUFFER_ADDITIONS = 1 << 16


cdef inline void round_for_exact_sums(float *vector, int dim) noexcept nogil:
    """Round to multiples of 1/1024, whose sums are exact in float32 up to 16,384.

    A word's sum has about 500 unit vectors, so it stays far below that limit.
    """
    cdef int i
    # The shift makes the value positive, so that truncation rounds to the nearest multiple.
    for i in range(dim):
        vector[i] = (<int32_t>(vector[i] * 1024 + <float>2048.5) - 2048) / <float>1024


cdef inline int stripe_of(int32_t word) noexcept nogil:
    return <uint32_t>word // STRIPE_CHUNK_WORDS % STRIPES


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
    """One call's buffer of pending additions to the words' sums."""

    cdef _Model model
    cdef _Locks locks
    cdef float *sums
    cdef float *documents  # the buffered vectors, each followed by a 1 that counts it
    cdef int32_t *pairs  # `count` pairs of (word, index in `documents`)
    cdef int32_t *by_stripe  # the same pairs, sorted by stripe
    cdef int64_t count, document_count, max_documents

    def __cinit__(self, _Model model, _Pieces pieces, _Locks locks, sums):
        self.model, self.locks = model, locks
        self.sums = <float *>writable(sums, FLOAT32, model.word_count, model.dim + 1)
        self.max_documents = max(min(BUFFER_FLOATS // (model.dim + 1), pieces.count), 1)
        cdef int64_t max_pairs = min(BUFFER_ADDITIONS + pieces.longest, pieces.total)
        self.documents = <float *>allocate(self.max_documents * (model.dim + 1), sizeof(float))
        self.pairs = <int32_t *>allocate(2 * max_pairs + 1, sizeof(int32_t))
        self.by_stripe = <int32_t *>allocate(2 * max_pairs, sizeof(int32_t))

    def __dealloc__(self):
        free(self.documents)
        free(self.pairs)
        free(self.by_stripe)

    cdef void add(self, _Pool pool, const uint32_t *keep, uint64_t *random) noexcept nogil:
        """Buffer the addition of `pool.pooled` to each of its words that `keep` selects."""
        cdef int64_t i, count = self.count, width = self.model.dim + 1
        cdef int32_t word
        memcpy(self.documents + self.document_count * width, pool.pooled, width * sizeof(float))
        for i in range(pool.count):
            word = self.pairs[2 * count] = pool.words[i]
            self.pairs[2 * count + 1] = <int32_t>self.document_count
            count += <uint32_t>next_random(random) <= keep[word]
        self.count = count
        self.document_count += 1
        if count >= BUFFER_ADDITIONS or self.document_count == self.max_documents:
            self.flush(random[0] % STRIPES)

    cdef void flush(self, int first_stripe) noexcept nogil:
        """Sort the buffered additions by stripe, with a counting sort, and apply them.

        Each flush starts at a random `first_stripe`, so that threads rarely wait for each other.
        """
        cdef int64_t ends[STRIPES + 1]
        cdef int64_t i, start
        cdef int offset, stripe
        memset(ends, 0, sizeof(ends))
        for i in range(self.count):
            ends[stripe_of(self.pairs[2 * i]) + 1] += 1
        for stripe in range(STRIPES):
            ends[stripe + 1] += ends[stripe]
        for i in range(self.count):  # this turns each stripe's start into its end
            stripe = stripe_of(self.pairs[2 * i])
            memcpy(self.by_stripe + 2 * ends[stripe], self.pairs + 2 * i, 2 * sizeof(int32_t))
            ends[stripe] += 1
        for offset in range(STRIPES):
            stripe = (first_stripe + offset) % STRIPES
            start = ends[stripe - 1] if stripe else 0
            PyThread_acquire_lock(self.locks.locks[stripe], WAIT_LOCK)
            self.model.build.scatter_add(
                self.sums, self.by_stripe + 2 * start, ends[stripe] - start, self.documents,
                self.model.dim + 1,
            )
            PyThread_release_lock(self.locks.locks[stripe])
        self.count = self.document_count = 0
