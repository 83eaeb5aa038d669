# The arithmetic of merging workers' rows. Rows have length 1, so they travel as 16-bit fractions.

cdef float PACKED_ONE = 32760  # a little under the largest, since a length may be a little over 1
# AdaSum looks at a change's direction alone, so mere rounding in one worker's row would halve
# another's change along it. A change shorter than this counts for less, down to nothing.
cdef float LEAST_CHANGE = 3e-3


cdef inline float inverse_length(const JoseBuild *build, const float *row, int dim) noexcept nogil:
    return 1 / sqrtf(max(build.dot(row, row, dim), <float>1e-30))


@cython.final
cdef class _ChosenRows:
    """Some rows of a matrix, checked to lie within it."""

    cdef const JoseBuild *build
    cdef float *matrix
    cdef const int64_t *rows
    cdef Py_ssize_t count
    cdef int dim

    def __cinit__(self, matrix, rows):
        self.build, self.count, self.dim = build_in_use(), len(rows), matrix.shape[1]
        self.matrix = <float *>writable(matrix, FLOAT32, len(matrix), self.dim)
        self.rows = <const int64_t *>readable(rows, INT64, self.count)
        if self.count and not 0 <= rows.min() <= rows.max() < len(matrix):
            raise ValueError("a row to merge is not in the matrix")

    cdef inline float *row(self, Py_ssize_t n) noexcept nogil:
        if n + 4 < self.count:
            jose_prefetch_row(self.matrix + self.rows[n + 4] * self.dim, self.dim)
        return self.matrix + self.rows[n] * self.dim

    cdef inline void pack(self, const float *row, int16_t *packed) noexcept nogil:
        cdef float scale = PACKED_ONE * inverse_length(self.build, row, self.dim), shift = 32768.5
        cdef int i
        for i in range(self.dim):  # shifted, so that cutting off the fraction rounds
            packed[i] = <int16_t>(<int32_t>(row[i] * scale + shift) - 32768)


def pack_rows(matrix, rows):
    """Return these rows at length 1, as int16."""
    cdef _ChosenRows chosen = _ChosenRows(matrix, rows)
    result = np.empty((chosen.count, chosen.dim), np.int16)
    cdef int16_t *packed = <int16_t *>writable(result, INT16, chosen.count, chosen.dim)
    cdef Py_ssize_t n
    with nogil:
        for n in range(chosen.count):
            chosen.pack(chosen.row(n), packed + n * chosen.dim)
    return result


def take_over_rows(matrix, rows, merged, sent=None):
    """Set rows to their `merged` values, plus what they have learned since they were `sent`."""
    cdef _ChosenRows chosen = _ChosenRows(matrix, rows)
    cdef Py_ssize_t n, i, dim = chosen.dim
    cdef const int16_t *new = <const int16_t *>readable(merged, INT16, chosen.count, dim)
    cdef const int16_t *old = NULL
    if sent is not None:
        old = <const int16_t *>readable(sent, INT16, chosen.count, dim)
    cdef float scale, unit = 1 / PACKED_ONE
    cdef float *row
    with nogil:
        for n in range(chosen.count):
            row = chosen.row(n)
            if old:
                scale = inverse_length(chosen.build, row, dim)
                for i in range(dim):
                    row[i] = scale * row[i] + unit * (new[n * dim + i] - old[n * dim + i])
            else:
                for i in range(dim):
                    row[i] = unit * new[n * dim + i]


cdef inline void adasum(const JoseBuild *build, float *p, const float *q, int dim) noexcept nogil:
    """Combine `q` into `p`: orthogonal changes add up, and equal ones are averaged."""
    cdef float half = build.dot(p, q, dim) / 2, least = LEAST_CHANGE * LEAST_CHANGE
    build.scale(p, p, 1 - half / max(build.dot(p, p, dim), least), dim)
    build.add(p, q, 1 - half / max(build.dot(q, q, dim), least), dim)


cdef inline void combine_changes(
    const JoseBuild *build, float *changes, Py_ssize_t count, Py_ssize_t dim
) noexcept nogil:
    """Combine rows of changes into the first: pairwise, up a tree."""
    cdef Py_ssize_t k, step = 1
    while step < count:
        k = 0
        while k + step < count:
            adasum(build, changes + k * dim, changes + (k + step) * dim, dim)
            k += 2 * step
        step *= 2


def merge_rows(base, rows, versions):
    """Apply every worker's changes to these rows of `base`, and return them packed.

    A version is a mark for each row that says whether it was sent, and those rows packed.
    """
    cdef _ChosenRows chosen = _ChosenRows(base, rows)
    cdef Py_ssize_t count = len(versions), dim = chosen.dim, n, i, k, found
    marks = np.array([version[0] for version in versions], np.uint8)
    cdef const uint8_t *is_sent = <const uint8_t *>readable(marks, UINT8, count, chosen.count)
    places, scratch = np.empty(count, np.int64), np.empty((count, dim), np.float32)
    cdef const int16_t **unread = <const int16_t **>writable(places, INT64, count)
    for k in range(count):
        unread[k] = <const int16_t *>readable(
            versions[k][1], INT16, np.count_nonzero(marks[k]), dim
        )
    cdef float *changes = <float *>writable(scratch, FLOAT32, count, dim)
    result = np.empty((chosen.count, dim), np.int16)
    cdef int16_t *packed = <int16_t *>writable(result, INT16, chosen.count, dim)
    cdef float unit = 1 / PACKED_ONE
    cdef float *row
    with nogil:
        for n in range(chosen.count):
            row, found = chosen.row(n), 0
            for k in range(count):
                if is_sent[k * chosen.count + n]:
                    for i in range(dim):
                        changes[found * dim + i] = unit * unread[k][i] - row[i]
                    unread[k] += dim
                    found += 1
            if found:
                combine_changes(chosen.build, changes, found, dim)
                chosen.build.add(row, changes, 1, dim)
                chosen.build.scale(row, row, inverse_length(chosen.build, row, dim), dim)
            chosen.pack(row, packed + n * dim)
    return result
