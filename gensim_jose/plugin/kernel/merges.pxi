# AdaSum, which merges several workers' changes to a row, and the packed format in which Ray workers
# exchange rows. Rows have length 1, so they can be packed as 16-bit fixed-point numbers.

# The packed value of 1.0. It is below the int16 maximum, since a length may slightly exceed 1.
cdef float PACKED_ONE = 32760
# AdaSum's scaling ignores how long a change is, so a rounding error in one worker's row could halve
# another worker's change in that direction. To prevent this, a shorter change is treated as if it
# had this length.
cdef float MIN_CHANGE = 3e-3


cdef inline float inverse_length(const JoseBuild *build, const float *row, int dim) noexcept nogil:
    return 1 / sqrtf(max(build.dot(row, row, dim), <float>1e-30))


@cython.final
cdef class _ChosenRows:
    """A selection of rows of a matrix, checked to be in range."""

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
        """Return the nth selected row, and prefetch a later one."""
        if n + 4 < self.count:
            jose_prefetch_row(self.matrix + self.rows[n + 4] * self.dim, self.dim)
        return self.matrix + self.rows[n] * self.dim

    cdef inline void pack(self, const float *row, int16_t *packed) noexcept nogil:
        cdef float scale = PACKED_ONE * inverse_length(self.build, row, self.dim), shift = 32768.5
        cdef int i
        # The shift makes the value positive, so that truncation rounds to the nearest integer.
        for i in range(self.dim):
            packed[i] = <int16_t>(<int32_t>(row[i] * scale + shift) - 32768)


def pack_rows(matrix, rows):
    """Return the given rows of a matrix, normalised and packed as int16."""
    cdef _ChosenRows chosen = _ChosenRows(matrix, rows)
    result = np.empty((chosen.count, chosen.dim), np.int16)
    cdef int16_t *packed = <int16_t *>writable(result, INT16, chosen.count, chosen.dim)
    cdef Py_ssize_t n
    with nogil:
        for n in range(chosen.count):
            chosen.pack(chosen.row(n), packed + n * chosen.dim)
    return result


def take_over_rows(matrix, rows, merged, sent=None):
    """Set the given rows of a matrix to their `merged` values, which are packed.

    `sent` has the packed values that the rows had when they were sent to be merged. If it is given,
    each row also keeps the change that it has made since then.
    """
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
    cdef float half = build.dot(p, q, dim) / 2, min_squared = MIN_CHANGE * MIN_CHANGE
    build.scale(p, p, 1 - half / max(build.dot(p, p, dim), min_squared), dim)
    build.add(p, q, 1 - half / max(build.dot(q, q, dim), min_squared), dim)


cdef inline void combine_changes(
    const JoseBuild *build, float *changes, Py_ssize_t count, Py_ssize_t dim
) noexcept nogil:
    """Combine `count` rows of `changes` into the first, by AdaSum over a binary tree."""
    cdef Py_ssize_t k, step = 1
    while step < count:
        k = 0
        while k + step < count:
            adasum(build, changes + k * dim, changes + (k + step) * dim, dim)
            k += 2 * step
        step *= 2


def merge_rows(base, rows, versions):
    """Merge every worker's changes into the given rows of `base`, and return the rows packed.

    `versions` has a pair for each worker: a mask over `rows` of the rows that it sent, and the
    packed values of those rows.
    """
    cdef _ChosenRows chosen = _ChosenRows(base, rows)
    cdef Py_ssize_t count = len(versions), dim = chosen.dim, n, i, k, senders
    masks = np.array([version[0] for version in versions], np.uint8)
    cdef const uint8_t *is_sent = <const uint8_t *>readable(masks, UINT8, count, chosen.count)
    pointers, scratch = np.empty(count, np.int64), np.empty((count, dim), np.float32)
    cdef const int16_t **next_values = <const int16_t **>writable(pointers, INT64, count)
    for k in range(count):
        next_values[k] = <const int16_t *>readable(
            versions[k][1], INT16, np.count_nonzero(masks[k]), dim
        )
    cdef float *changes = <float *>writable(scratch, FLOAT32, count, dim)
    result = np.empty((chosen.count, dim), np.int16)
    cdef int16_t *packed = <int16_t *>writable(result, INT16, chosen.count, dim)
    cdef float unit = 1 / PACKED_ONE
    cdef float *row
    with nogil:
        for n in range(chosen.count):
            row, senders = chosen.row(n), 0
            for k in range(count):
                if is_sent[k * chosen.count + n]:
                    for i in range(dim):
                        changes[senders * dim + i] = unit * next_values[k][i] - row[i]
                    next_values[k] += dim
                    senders += 1
            if senders:
                combine_changes(chosen.build, changes, senders, dim)
                chosen.build.add(row, changes, 1, dim)
                chosen.build.scale(row, row, inverse_length(chosen.build, row, dim), dim)
            chosen.pack(row, packed + n * dim)
    return result
