# Each worker's private copies of the rows that it trains, for repeatable training.
#
# During a round, no worker writes to a row that another worker may read, so no result depends on
# the timing of the threads. When all workers have ended the round, the copies of each row are
# merged in the order of the workers' numbers. training/rounds.py coordinates this.

cdef enum:
    # How many rows ahead of their use to prefetch them.
    ROWS_AHEAD = 6
    # The workers divide the merging among themselves in chunks of this many rows.
    MERGE_CHUNK_ROWS = 128


@cython.final
cdef class _MatrixCopy:
    """One worker's copies of some rows of a matrix. A copy's "slot" is its row in `values`."""

    cdef const JoseBuild *build
    cdef int dim
    cdef float *shared
    cdef const float *shared_rates
    cdef Py_ssize_t size  # the number of rows in the shared matrix
    cdef int32_t *slots  # for each shared row, its slot plus 1, or 0 if it has no copy
    cdef int64_t *rows  # the shared rows that have a copy; `count` of them
    cdef Py_ssize_t count, capacity
    cdef float *values
    cdef float *rates
    cdef tuple arrays  # the NumPy arrays that own the memory of `rows`, `values` and `rates`

    def __dealloc__(self):
        free(self.slots)

    cdef int attach(
        self, _Model model, float *shared, const float *rates, Py_ssize_t size
    ) except 0:
        self.build, self.dim = model.build, model.dim
        self.shared, self.shared_rates, self.size = shared, rates, size
        self.slots = <int32_t *>allocate(size, sizeof(int32_t))
        self.arrays = np.empty(0, np.int64), np.empty((0, self.dim), "f4"), np.empty(0, "f4")
        return 1

    cdef int reserve(self, Py_ssize_t used, Py_ssize_t more) except 0:
        """Make room for `more` slots after the `used` slots. This may move the three arrays."""
        cdef Py_ssize_t capacity = min(2 * (used + more), self.size)
        if min(used + more, self.size) > self.capacity:
            grown = tuple([np.empty((capacity, *old.shape[1:]), old.dtype) for old in self.arrays])
            for new, old in zip(grown, self.arrays):
                new[:used] = old[:used]
            self.rows = <int64_t *>writable(grown[0], INT64, capacity)
            self.values = <float *>writable(grown[1], FLOAT32, capacity, self.dim)
            self.rates = <float *>writable(grown[2], FLOAT32, capacity)
            self.arrays, self.capacity = grown, capacity
        return 1

    cdef void refresh(self, Py_ssize_t limit) noexcept nogil:
        """Refresh the copies of the first `limit` rows. If that is all rows, drop all copies."""
        cdef Py_ssize_t n
        if limit >= self.size:
            for n in range(self.count):
                self.slots[self.rows[n]] = 0
            self.count = 0
            return
        for n in range(limit):
            if self.slots[n]:
                memcpy(self.copy_of(n), self.shared + n * self.dim, self.dim * sizeof(float))

    cdef inline float *copy_of(self, int64_t row) noexcept nogil:
        return self.values + <Py_ssize_t>(self.slots[row] - 1) * self.dim

    cdef inline void assign(self, int64_t row, Py_ssize_t slot) noexcept nogil:
        self.slots[row], self.rows[self.count] = <int32_t>slot + 1, row
        self.count += 1

    cdef void fill(self, Py_ssize_t first) noexcept nogil:
        """Copy the values and rates of the newly assigned rows, ``rows[first:count]``."""
        cdef Py_ssize_t n
        cdef int64_t row
        for n in range(first - ROWS_AHEAD, self.count):
            if n + ROWS_AHEAD < self.count:
                jose_prefetch_row(self.shared + self.rows[n + ROWS_AHEAD] * self.dim, self.dim)
            if n >= first:
                row = self.rows[n]
                self.rates[self.slots[row] - 1] = self.shared_rates[row]
                memcpy(self.copy_of(row), self.shared + row * self.dim, self.dim * sizeof(float))


@cython.final
cdef class _Merge:
    """The part of the merge of one matrix that worker `number` performs."""

    cdef _MatrixCopy own
    cdef Py_ssize_t workers, number
    cdef const int32_t **slots
    cdef const float **values
    cdef float *changes

    def __cinit__(self, list copies, Py_ssize_t number):
        self.own, self.workers, self.number = copies[number], len(copies), number
        self.slots = <const int32_t **>allocate(self.workers, sizeof(void *))
        self.values = <const float **>allocate(self.workers, sizeof(void *))
        self.changes = <float *>allocate(self.workers * self.own.dim, sizeof(float))
        for k in range(self.workers):
            self.slots[k] = (<_MatrixCopy>copies[k]).slots
            self.values[k] = (<_MatrixCopy>copies[k]).values

    def __dealloc__(self):
        free(self.slots)
        free(self.values)
        free(self.changes)

    cdef inline const float *worker_copy(self, Py_ssize_t worker, int64_t row) noexcept nogil:
        """Return a worker's copy of a row, or NULL if the worker has no copy."""
        cdef Py_ssize_t slot = self.slots[worker][row]
        return self.values[worker] + (slot - 1) * self.own.dim if slot else NULL

    cdef void merge_row(self, int64_t row) noexcept nogil:
        """Combine all workers' changes to a row by AdaSum, and write it to the shared matrix."""
        cdef const JoseBuild *build = self.own.build
        cdef Py_ssize_t k, copy_count = 0, dim = self.own.dim
        cdef float *shared = self.own.shared + row * dim
        cdef float *change
        cdef const float *last_copy = NULL
        cdef const float *copy
        for k in range(self.workers):
            if self.slots[k][row]:
                copy_count, last_copy = copy_count + 1, self.worker_copy(k, row)
        if not copy_count or self.own.shared_rates[row] == 0:
            return
        if copy_count == 1:
            memcpy(shared, last_copy, dim * sizeof(float))
            return
        build.scale(shared, shared, inverse_length(build, shared, dim), dim)
        change = self.changes
        for k in range(self.workers):
            copy = self.worker_copy(k, row)
            if copy:
                build.scale(change, copy, inverse_length(build, copy, dim), dim)
                build.add(change, shared, -1, dim)
                change += dim
        combine_changes(build, self.changes, copy_count, dim)
        build.add(shared, self.changes, 1, dim)

    cdef void merge_first(self, Py_ssize_t limit) noexcept nogil:
        """Merge this worker's chunks of the first `limit` rows."""
        cdef Py_ssize_t k, row, start = self.number * MERGE_CHUNK_ROWS, stop
        limit = min(limit, self.own.size)
        while start < limit:
            stop = min(start + MERGE_CHUNK_ROWS, limit)
            for row in range(start, stop):
                for k in range(self.workers if row + ROWS_AHEAD < stop else 0):
                    if self.slots[k][row + ROWS_AHEAD]:
                        jose_prefetch_row(self.worker_copy(k, row + ROWS_AHEAD), self.own.dim)
                self.merge_row(row)
            start += self.workers * MERGE_CHUNK_ROWS

    cdef void merge_listed(self) noexcept nogil:
        """Merge each row for which this worker is the first that has a copy.

        When few rows have copies, this is faster than ``merge_first``.
        """
        cdef Py_ssize_t n, k
        for n in range(self.own.count):
            k = 0
            while not self.slots[k][self.own.rows[n]]:
                k += 1
            if k == self.number:
                self.merge_row(self.own.rows[n])


@cython.final
cdef class RowCopies:
    """One worker's copies of a kernel's rows, which are reused from round to round."""

    cdef _Model model
    cdef _MatrixCopy words, contexts, documents
    cdef object repeated
    cdef const uint8_t *is_repeated

    def __cinit__(self, Kernel kernel not None):
        cdef _Model model = kernel.model
        if not model.trainable:
            raise ValueError("this kernel was made for inference")
        self.model = model
        self.words, self.contexts, self.documents = _MatrixCopy(), _MatrixCopy(), _MatrixCopy()
        self.words.attach(model, model.words, model.word_rates, model.word_count)
        self.contexts.attach(model, model.contexts, model.context_rates, model.word_count)
        self.documents.attach(model, model.documents, model.document_rates, model.document_count)

    def begin_round(self, is_repeated, Py_ssize_t merged_words):
        """Refresh the copies after a merge of the first `merged_words` words.

        `is_repeated` marks the documents that several workers may train, which are copied too. All
        other documents are trained in place. None marks no document.
        """
        self.is_repeated, self.repeated = NULL, is_repeated
        if is_repeated is not None:
            self.is_repeated = <const uint8_t *>readable(is_repeated, UINT8, self.documents.size)
        with nogil:
            self.words.refresh(merged_words)
            self.contexts.refresh(merged_words)
            self.documents.refresh(self.documents.size)

    def merge(self, list workers, Py_ssize_t word_count):
        """Merge this worker's share of the documents and of the first `word_count` words.

        Every one of the `workers` must call this, after all of them have stopped training.
        """
        cdef RowCopies other
        words, contexts, documents = [], [], []
        for other in workers:
            if other is None or other.model is not self.model:
                raise ValueError("these copies belong to different kernels")
            words.append(other.words)
            contexts.append(other.contexts)
            documents.append(other.documents)
        number = workers.index(self)
        cdef _Merge word_merge = _Merge(words, number)
        cdef _Merge context_merge = _Merge(contexts, number)
        cdef _Merge document_merge = _Merge(documents, number)
        with nogil:
            word_merge.merge_first(word_count)
            context_merge.merge_first(word_count)
            document_merge.merge_listed()

    cdef int reserve(self, _Pieces pieces, Py_ssize_t negatives) except 0:
        """Make room for a call that trains `pieces` and draws at most `negatives` negatives."""
        cdef Py_ssize_t n, tags = 0
        if self.is_repeated:
            for n in range(pieces.count):
                tags += pieces.at(n).tag_count
        self.documents.reserve(self.documents.count, tags)
        self.contexts.reserve(self.words.count, pieces.total + negatives)
        return self.words.reserve(self.words.count, pieces.total + negatives)

    cdef void to_slots(self, int32_t *words, int64_t count, bint with_contexts) noexcept nogil:
        """Replace word ids by their slots in place, and copy the rows that have no copy yet.

        A context has the same slot as its word.
        """
        cdef Py_ssize_t n, first_word = self.words.count, first_context = self.contexts.count
        cdef const int32_t *slots = self.contexts.slots if with_contexts else self.words.slots
        cdef int32_t word
        for n in range(count):
            word = words[n]
            if not slots[word]:
                if not self.words.slots[word]:
                    self.words.assign(word, self.words.count)
                if with_contexts:
                    self.contexts.assign(word, self.words.slots[word] - 1)
            words[n] = slots[word] - 1
        self.words.fill(first_word)
        self.contexts.fill(first_context)

    cdef inline float *document(self, int64_t row) noexcept nogil:
        """Return the row to train for a document: a copy if it is repeated, else the original."""
        if not (self.is_repeated and self.is_repeated[row]):
            return self.model.document(row)
        if not self.documents.slots[row]:
            self.documents.assign(row, self.documents.count)
            self.documents.fill(self.documents.count - 1)
        return self.documents.copy_of(row)


@cython.final
cdef class _Rows:
    """The rows that one call trains: either the model's own rows, or a worker's copies."""

    cdef _Model model
    cdef RowCopies copies  # None if the call trains the model's own rows
    cdef float *words
    cdef float *contexts
    cdef const float *word_rates
    cdef const float *context_rates

    def __cinit__(self, _Model model, RowCopies copies, _Pieces pieces, Py_ssize_t negatives):
        self.model, self.copies = model, copies
        self.words, self.word_rates = model.words, model.word_rates
        self.contexts, self.context_rates = model.contexts, model.context_rates
        if copies is not None:
            if copies.model is not model:
                raise ValueError("these copies belong to another kernel")
            copies.reserve(pieces, negatives)
            self.words, self.word_rates = copies.words.values, copies.words.rates
            self.contexts, self.context_rates = copies.contexts.values, copies.contexts.rates

    cdef inline void locate(self, int32_t *words, int64_t count, bint are_tokens) noexcept nogil:
        """Replace word ids in place by row numbers in `self.words`.

        `are_tokens` is false for negatives, which need no context rows.
        """
        if self.copies is not None:
            self.copies.to_slots(words, count, are_tokens and self.model.window)

    cdef inline float *word(self, Py_ssize_t row) noexcept nogil:
        return self.words + row * self.model.dim

    cdef inline float *context(self, Py_ssize_t row) noexcept nogil:
        return self.contexts + row * self.model.dim

    cdef inline float *document(self, int64_t row) noexcept nogil:
        return self.model.document(row) if self.copies is None else self.copies.document(row)
