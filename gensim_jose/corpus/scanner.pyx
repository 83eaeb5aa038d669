# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Split UTF-8 text into lines and words as ``str.split`` does, without the GIL."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy

import os

include "../core/arrays.pxi"


cdef extern from "core/prefetch.h" nogil:
    void JOSE_PREFETCH(const void *address)


cdef extern from "Python.h":
    bint PY_LITTLE_ENDIAN


cdef enum:
    LETTER, SPACE, MAYBE_SPACE

cdef enum:
    LOOKAHEAD = 8

# The class of each byte. MAYBE_SPACE marks the first bytes of multi-byte white space characters.
cdef uint8_t KIND[256]
for _byte in range(256):
    KIND[_byte] = SPACE if _byte < 128 and chr(_byte).isspace() else LETTER
for _byte in (0xC2, 0xE1, 0xE2, 0xE3):
    KIND[_byte] = MAYBE_SPACE

# A random key prevents input that is crafted to cause collisions. Word ids do not depend on it.
cdef uint64_t HASH_KEY = int.from_bytes(os.urandom(8), "little")
cdef uint64_t ODD = 0x9E3779B97F4A7C15ULL
cdef uint64_t EACH_BYTE = 0x0101010101010101ULL


cdef struct Slot:
    uint64_t head  # the word's first 8 bytes: most words are told apart without a memcmp
    uint32_t length  # 0 in an empty slot
    int32_t word


# A hash table of words, with linear probing and 2 ** bits slots.
cdef struct Table:
    Slot *slots
    int bits
    int32_t size
    int64_t *starts  # the offset of each word's first occurrence in the text


cdef inline int space_length(const uint8_t *at, const uint8_t *end) noexcept nogil:
    """Return the length in bytes of the white space character at `at`, or 0 if there is none."""
    cdef uint32_t code
    if KIND[at[0]] != MAYBE_SPACE:
        return KIND[at[0]]
    if at[0] == 0xC2:
        return 2 if end - at >= 2 and (at[1] == 0x85 or at[1] == 0xA0) else 0
    if end - at < 3:
        return 0
    code = at[0] << 16 | at[1] << 8 | at[2]
    if 0xE28080 <= code <= 0xE2808A:
        return 3
    return 3 if code in (0xE19A80, 0xE280A8, 0xE280A9, 0xE280AF, 0xE2819F, 0xE38080) else 0


cdef inline int plain_bytes(const uint8_t *at, const uint8_t *end, uint64_t *head) noexcept nogil:
    """Count the leading bytes from 0x21 to 0x7F among the next 8, and copy them to `head`.

    This tests all 8 bytes at once, because a loop would cause a branch misprediction at the end of
    every word. It returns 0 near the end of the text and on big-endian machines, where the caller's
    loop does all the work.
    """
    cdef uint64_t bytes_, stops, mask
    head[0] = 0
    if end - at < 8 or not PY_LITTLE_ENDIAN:
        return 0
    memcpy(&bytes_, at, 8)
    stops = ((bytes_ - 0x21 * EACH_BYTE) | bytes_) & 0x80 * EACH_BYTE
    mask = ((stops & (~stops + 1)) >> 7) - 1
    head[0] = bytes_ & mask
    return <int>((mask & EACH_BYTE) * EACH_BYTE >> 56)


cdef inline uint64_t slot_of(
    const uint8_t *word, uint32_t length, uint64_t head, int bits
) noexcept nogil:
    """Return the slot at which to start probing for a word."""
    cdef uint64_t state = (head ^ HASH_KEY) * ODD, part
    cdef uint32_t done = 8
    while done < length:
        memcpy(&part, word + min(done, length - 8), 8)
        state = (state ^ state >> 32 ^ part) * ODD
        done += 8
    return (state ^ state >> 32 ^ length) * ODD >> (64 - bits)


cdef bint grow(Table *table, const uint8_t *text) noexcept nogil:
    """Double the number of slots. Return False if memory runs out."""
    cdef int bits = table.bits + 1
    cdef uint64_t old, new, mask = (1ULL << bits) - 1
    cdef Slot slot
    cdef Slot *slots = <Slot *>calloc(mask + 1, sizeof(Slot))
    if slots == NULL:
        return False
    if table.slots != NULL:
        for old in range(1ULL << table.bits):
            slot = table.slots[old]
            if slot.length:
                new = slot_of(text + table.starts[slot.word], slot.length, slot.head, bits)
                while slots[new].length:
                    new = (new + 1) & mask
                slots[new] = slot
    free(table.slots)
    table.slots, table.bits = slots, bits
    return True


cdef inline int32_t word_id(
    Table *table, const uint8_t *text, const uint8_t *word, uint32_t length, uint64_t head
) noexcept nogil:
    """Return a word's id, adding the word if it is new. Return -1 if memory runs out."""
    cdef uint64_t at = slot_of(word, length, head, table.bits), mask = (1ULL << table.bits) - 1
    cdef Slot *slot = &table.slots[at]
    while slot.length:
        if slot.head == head and slot.length == length and (
            length <= 8 or memcmp(text + table.starts[slot.word], word, length) == 0
        ):
            return slot.word
        at = (at + 1) & mask
        slot = &table.slots[at]
    slot[0] = Slot(head, length, table.size)
    table.starts[table.size] = word - text
    table.size += 1
    if 2ULL * table.size > mask and not grow(table, text):
        return -1
    return table.size - 1


def scan(bytes text not None):
    """Number the words of a text in order of first appearance.

    Return four values:

    - the distinct words, each followed by LF, and not yet validated as UTF-8;
    - the count of each distinct word;
    - the text as word ids;
    - the number of tokens before each LF.
    """
    if len(text) >= 2**31:
        raise ValueError("scan takes at most 2 GiB at a time")
    cdef const uint8_t *start = text
    cdef const uint8_t *end = start + len(text)
    cdef const uint8_t *at = start
    cdef const uint8_t *word
    # The arrays are sized for the worst case. Pages that are never written use no memory.
    cdef Py_ssize_t most = len(text) // 2 + 1, n_tokens = 0, n_lines = 0, n_letters = 0
    all_tokens, all_counts = np.empty(most, np.int32), np.empty(most, np.int64)
    all_line_ends = np.empty(len(text) + 1, np.int64)
    all_starts, all_letters = np.empty(most, np.int64), np.empty(len(text) + 1, np.uint8)
    cdef int32_t *tokens = <int32_t *>writable(all_tokens, INT32, most)
    cdef int64_t *counts = <int64_t *>writable(all_counts, INT64, most)
    cdef int64_t *line_ends = <int64_t *>writable(all_line_ends, INT64, len(text) + 1)
    cdef int64_t *starts = <int64_t *>writable(all_starts, INT64, most)
    cdef uint8_t *letters = <uint8_t *>writable(all_letters, UINT8, len(text) + 1)
    # Prose has a distinct word for about every 50 bytes, so the table seldom has to grow.
    cdef Table table = Table(NULL, min(max(len(text).bit_length() - 6, 4), 16), 0, starts)
    cdef int32_t token = 0, known = 0
    cdef uint64_t head
    cdef int skip

    with nogil:
        if not grow(&table, start):
            token = -1
        while at < end and token >= 0:
            skip = space_length(at, end)
            if skip:
                line_ends[n_lines] = n_tokens
                n_lines += at[0] == 10
                at += skip
                continue
            word = at
            at += plain_bytes(at, end, &head)
            while at < end and (KIND[at[0]] == LETTER or not space_length(at, end)):
                if at - word < 8:
                    head |= <uint64_t>at[0] << 8 * (at - word)
                at += 1
            token = word_id(&table, start, word, <uint32_t>(at - word), head)
            if token == known:
                known += 1
                counts[token] = 0
                memcpy(&letters[n_letters], word, at - word)
                n_letters += at - word + 1
                letters[n_letters - 1] = 10
            if token >= 0:
                counts[token] += 1
                tokens[n_tokens] = token
                n_tokens += 1
        free(table.slots)
    if token < 0:
        raise MemoryError("no memory left for the table of words")
    words = PyBytes_FromStringAndSize(<char *>letters, n_letters)
    return words, all_counts[:known].copy(), all_tokens[:n_tokens], all_line_ends[:n_lines].copy()


cdef inline Py_ssize_t measure(
    const uint8_t *word, const uint8_t *end, uint64_t *head
) noexcept nogil:
    """Return the length of a word that ends with LF, and copy its first 8 bytes to `head`."""
    cdef Py_ssize_t length = plain_bytes(word, end, head)
    while word[length] != 10:
        if length < 8:
            head[0] |= <uint64_t>word[length] << 8 * length
        length += 1
    return length


cdef with_room(array, Py_ssize_t used, Py_ssize_t more):
    """Return `array`, or a larger copy of its `used` items if `more` items would not fit."""
    if used + more < len(array):
        return array
    larger = np.empty(2 * (used + more) + 1, array.dtype)
    larger[:used] = array[:used]
    return larger


cdef class SeenWords:
    """A table that numbers words across many scans, so that each word is decoded only once."""

    cdef Table table
    cdef object letters, starts
    cdef Py_ssize_t n_letters

    def __cinit__(self):
        self.table = Table(NULL, 9, 0, NULL)
        self.letters, self.starts = np.empty(1, np.uint8), np.empty(1, np.int64)
        if not grow(&self.table, NULL):
            raise MemoryError

    def __dealloc__(self):
        free(self.table.slots)

    def add(self, bytes words not None):
        """Add LF-terminated words, as ``scan`` returns them.

        Return each word's number, and the words that were new, also LF-terminated.
        """
        cdef Py_ssize_t count = words.count(b"\n"), first_new = self.n_letters, n, length
        if self.table.size + count >= 2**31 or len(words) >= 2**31:
            raise ValueError("too many distinct words")
        self.letters = with_room(self.letters, self.n_letters, len(words))
        self.starts = with_room(self.starts, self.table.size, count)
        result = np.empty(count, np.int32)
        cdef int32_t *numbers = <int32_t *>writable(result, INT32, count)
        cdef uint8_t *letters = <uint8_t *>writable(self.letters, UINT8, len(self.letters))
        cdef const uint8_t *at = words
        cdef const uint8_t *ahead = at
        cdef const uint8_t *end = at + len(words)
        cdef uint8_t *word
        cdef uint64_t head
        cdef int32_t number = 0, known
        self.table.starts = <int64_t *>writable(self.starts, INT64, len(self.starts))
        with nogil:
            for n in range(-LOOKAHEAD, count):
                if n + LOOKAHEAD < count:  # prefetch, because the table exceeds the CPU cache
                    length = measure(ahead, end, &head)
                    JOSE_PREFETCH(
                        &self.table.slots[slot_of(ahead, <uint32_t>length, head, self.table.bits)]
                    )
                    ahead += length + 1
                if n < 0:
                    continue
                # The word is copied after the known words, and is kept there only if it is new.
                word, length = &letters[self.n_letters], measure(at, end, &head)
                memcpy(word, at, length + 1)
                at += length + 1
                known = self.table.size
                number = word_id(&self.table, letters, word, <uint32_t>length, head)
                if number < 0:
                    break
                numbers[n] = number
                if number == known:
                    self.n_letters += length + 1
        if number < 0:
            raise MemoryError("no memory left for the table of words")
        return result, self.letters[first_new:self.n_letters].tobytes()
