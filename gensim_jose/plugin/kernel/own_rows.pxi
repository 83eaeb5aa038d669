# For threads that write to the shared matrices: a call's own copies of the commonest rows, which
# would otherwise move between the cores' caches all the time.

@cython.final
cdef class _OwnRows:
    """The first `count` rows of a matrix, for the length of one call."""

    cdef const JoseBuild *build
    cdef float *shared
    cdef const float *rates
    cdef float *rows
    cdef float *starts  # as they were taken
    cdef float *change  # the other threads', to one row
    cdef Py_ssize_t count
    cdef int dim

    def __cinit__(self, _Model model, Py_ssize_t count, bint of_contexts):
        self.build, self.dim, self.count = model.build, model.dim, count
        self.shared = model.contexts if of_contexts else model.words
        self.rates = model.context_rates if of_contexts else model.word_rates
        self.rows = <float *>allocate((2 * count + 1) * model.dim, sizeof(float))
        self.starts, self.change = self.rows + count * self.dim, self.rows + 2 * count * self.dim

    def __dealloc__(self):
        free(self.rows)

    cdef inline void unit(self, float *to, const float *row) noexcept nogil:
        cdef float squared = max(self.build.dot(row, row, self.dim), <float>1e-30)
        self.build.scale(to, row, 1 / sqrtf(squared), self.dim)

    cdef void take(self) noexcept nogil:
        memcpy(self.starts, self.shared, self.count * self.dim * sizeof(float))
        memcpy(self.rows, self.starts, self.count * self.dim * sizeof(float))

    cdef void give_back(self) noexcept nogil:
        """Combine each change with the other threads'. Simply added, equal ones would overshoot."""
        cdef Py_ssize_t n, dim = self.dim
        cdef float *row
        cdef float *start
        for n in range(self.count):
            if self.rates[n] == 0:
                continue
            row, start = self.rows + n * dim, self.starts + n * dim
            self.unit(start, start)
            self.unit(row, row)
            self.unit(self.change, self.shared + n * dim)
            self.build.add(row, start, -1, dim)
            self.build.add(self.change, start, -1, dim)
            adasum(self.build, row, self.change, dim)
            self.build.add(row, start, 1, dim)
            memcpy(self.shared + n * dim, row, dim * sizeof(float))
