# Random numbers, subsampling and negative sampling.

def alias_table(weights):
    """Build the table for sampling rows in proportion to `weights`, by Vose's alias method.

    To sample, draw a row uniformly. Keep it if a random uint32 is less than the row's first column,
    and otherwise take the row that the second column names.
    """
    cdef Py_ssize_t count = len(weights), small = 0, large = count, row, donor
    masses = np.array(weights, np.float64) * (count / np.sum(weights))
    result = np.empty((count, 2), np.uint32)
    # Two stacks share this array: rows with a mass below 1 at its start, and the others at its end.
    both_stacks = np.empty(count, np.int64)
    cdef double *mass = <double *>writable(masses, FLOAT64, count)
    cdef uint32_t *table = <uint32_t *>writable(result, UINT32, count, 2)
    cdef int64_t *stacks = <int64_t *>writable(both_stacks, INT64, count)
    for row in range(count):
        table[2 * row], table[2 * row + 1] = 0xFFFFFFFFU, row
        if mass[row] < 1:
            stacks[small] = row
            small += 1
        else:
            large -= 1
            stacks[large] = row
    while small > 0 and large < count:
        small -= 1
        row, donor = stacks[small], stacks[large]
        table[2 * row], table[2 * row + 1] = <uint32_t>(max(mass[row], 0) * 4294967295.0), donor
        mass[donor] -= 1 - mass[row]
        if mass[donor] < 1:
            large += 1
            stacks[small] = donor
            small += 1
    return result


cdef inline uint64_t next_random(uint64_t *state) noexcept nogil:
    """Advance the state, and return 64 random bits (SplitMix64)."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline uint32_t random_below(uint64_t bits, uint64_t bound) noexcept nogil:
    """Map the high 32 of 64 random bits to an integer from 0 to ``bound - 1``."""
    return <uint32_t>((bits >> 32) * bound >> 32)


cdef void draw_negatives(
    _Model model, uint64_t *state, int32_t *negatives, int64_t count
) noexcept nogil:
    """Fill `negatives` with `count` word ids drawn from the model's alias table."""
    cdef uint64_t bits, random = state[0], words = model.word_count, row, other, take_other
    cdef const uint32_t *table = model.alias
    cdef int64_t i
    for i in range(count):
        bits = next_random(&random)
        row = random_below(bits, words)
        other = table[2 * row + 1]
        # Select without a branch, so that the cache misses of successive draws overlap.
        take_other = (<uint32_t>bits >= table[2 * row]) & (other < words)
        negatives[i] = <int32_t>(row ^ ((row ^ other) & -take_other))
    state[0] = random


cdef inline int64_t subsample(
    _Model model, uint64_t *state, Piece piece, int32_t *kept
) noexcept nogil:
    """Copy the tokens that survive subsampling to `kept`, and return their number.

    Unknown words are dropped. `kept` needs room for one token more than the number that survive.
    """
    cdef uint64_t random = state[0]
    cdef const uint32_t *keep = model.keep
    cdef int64_t i, other, count = 0
    cdef int32_t word
    for i in range(piece.length):
        word = piece.tokens[i]
        kept[count] = word
        count += (<uint32_t>next_random(&random) <= keep[max(word, 0)]) & (word >= 0)
    if model.bag_size > 0:  # a Fisher-Yates shuffle within each group of `bag_size` tokens
        for i in range(count):
            other = i - random_below(next_random(&random), i % model.bag_size + 1)
            kept[i], kept[other] = kept[other], kept[i]
    state[0] = random
    return count
