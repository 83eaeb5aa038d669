# Private copies of the most frequent rows, for lock-free training. If all threads wrote to these
# rows directly, their cache lines would move between the cores constantly.

@cython.final
cdef class _OwnRows:
    """Copies of the first `count` word or context rows, for the duration of one call."""

    cdef const JoseBuild *build
    cdef float *shared
    cdef const float *rates
    cdef float *rows
    cdef float *originals  # the values of the rows when they were copied
    cdef float *change  # scratch space for the other threads' change to one row
    cdef Py_ssize_t count
    cdef int dim

    def __cinit__(self, _Model model, Py_ssize_t count, bint for_contexts):
        self.build, self.dim, self.count = model.build, model.dim, count
        self.shared = model.contexts if for_contexts else model.words
        self.rates = model.context_rates if for_contexts else model.word_rates
        self.rows = <float *>allocate((2 * count + 1) * model.dim, sizeof(float))
        self.originals, self.change = self.rows + count * self.dim, self.rows + 2 * count * self.dim

    def __dealloc__(self):
        free(self.rows)

    cdef inline void normalise_into(self, float *to, const float *row) noexcept nogil:
        cdef float squared = max(self.build.dot(row, row, self.dim), <float>1e-30)
        self.build.scale(to, row, 1 / sqrtf(squared), self.dim)

    cdef void copy_from_shared(self) noexcept nogil:
        memcpy(self.originals, self.shared, self.count * self.dim * sizeof(float))
        memcpy(self.rows, self.originals, self.count * self.dim * sizeof(float))

    cdef void merge_back(self) noexcept nogil:
        """Write the rows back, combining this call's changes with other threads' by AdaSum.

        Simply adding the changes would overshoot when they point in the same direction.
        """
        cdef Py_ssize_t n, dim = self.dim
        cdef float *row
        cdef float *start
        for n in range(self.count):
            if self.rates[n] == 0:
                continue
            row, start = self.rows + n * dim, self.originals + n * dim
            self.normalise_into(start, start)
            self.normalise_into(row, row)
            self.normalise_into(self.change, self.shared + n * dim)
            self.build.add(row, start, -1, dim)
            self.build.add(self.change, start, -1, dim)
            adasum(self.build, row, self.change, dim)
            self.build.add(row, start, 1, dim)
            memcpy(self.shared + n * dim, row, dim * sizeof(float))
