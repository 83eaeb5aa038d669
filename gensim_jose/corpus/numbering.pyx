# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Looks up many words in a dict. In Python, this would take longer than pooling the words."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.list cimport PyList_GetItem
from cpython.long cimport PyLong_AsLong
from cpython.object cimport Py_EQ, PyObject_RichCompareBool
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy

include "../core/arrays.pxi"

cdef extern from "core/prefetch.h":
    void JOSE_PREFETCH(const void *address)

cdef enum:
    # A list's words are scattered in memory, so each is prefetched this many look-ups early.
    AHEAD = 16
    # The number of slots in the cache of a `Numbering`. A slot is called a shortcut.
    SHORTCUTS = 1 << 18
    # The cache is allocated only after this many words, because it is not worthwhile for fewer.
    FEW_WORDS = 1 << 17


cdef struct Shortcut:
    PyObject *word  # borrowed from `Numbering.kept`
    uint32_t hash_top  # the upper 32 bits of the word's hash
    int32_t number


cdef refuse_non_dict(index):
    if not isinstance(index, dict):
        raise TypeError(f"the index must be a dict, not {type(index).__name__}")


cdef inline int32_t number_in(index, word, bint adds) except -2:
    cdef PyObject *found = PyDict_GetItemWithError(index, word)
    if found:
        return <int32_t>PyLong_AsLong(<object>found)
    if not adds:
        return -1
    cdef int32_t added = len(index)
    index[word] = added
    return added


def number(index, list words not None, bint adds=False):
    """Return each word's number in the dict `index`.

    A missing word gets -1 or, if `adds`, is added with the next number.
    """
    refuse_non_dict(index)
    cdef Py_ssize_t count = len(words), i
    result = np.empty(count, np.int32)
    cdef int32_t *numbers = <int32_t *>writable(result, INT32, count)
    for i in range(count):
        if i + AHEAD < count:
            JOSE_PREFETCH(PyList_GetItem(words, i + AHEAD))
        word = <object>PyList_GetItem(words, i)
        numbers[i] = number_in(index, word, adds)
    return result


cdef class Numbering:
    """A faster form of `number`, for looking up many lists of words in the same `index`.

    A dict look-up causes several cache misses, and cannot be prefetched. So this class keeps a
    direct-mapped cache that can be. Each slot keeps the first word of the index that hashes to it.
    The cache is never invalidated, so other code must not change the numbers in `index`.
    """

    cdef object index
    cdef bint adds
    cdef Py_ssize_t words_met
    cdef list kept  # keeps the cached words alive
    cdef Shortcut *shortcuts
    # The buffer of `append`: all numbers, and the words that missed the cache with their positions.
    cdef int32_t *appended
    cdef int64_t *places
    cdef list looked_up
    cdef Py_ssize_t count, capacity

    def __cinit__(self, index, bint adds=False):
        refuse_non_dict(index)
        self.index, self.adds, self.kept, self.looked_up = index, adds, [], []

    def __dealloc__(self):
        free(self.shortcuts)
        free(self.appended)
        free(self.places)

    def number(self, list words not None):
        """Return each word's number."""
        cdef Py_ssize_t count = len(words)
        if not self.has_shortcuts(count):
            return number(self.index, words, self.adds)
        result = np.empty(count, np.int32)
        self.fill(<int32_t *>writable(result, INT32, count), words, count, False)
        return result

    def append(self, list words not None):
        """Number the words, buffer the numbers for `take`, and return the buffer's length.

        This is faster than joining many lists and numbering the result, which would access each
        word three times.
        """
        cdef Py_ssize_t count = len(words), i
        if self.count + count >= self.capacity:
            self.grow(2 * (self.count + count) + 1)
        if self.has_shortcuts(count):
            self.fill(self.appended + self.count, words, count, True)
        else:
            for i in range(count):
                word = <object>PyList_GetItem(words, i)
                self.appended[self.count + i] = self.look_up(word, self.count + i)
        self.count += count
        return self.count

    def take(self):
        """Empty the buffer, and return its numbers, the cache misses' words, and their positions.

        Those words include every unknown word, and the first occurrence of every other word.
        """
        words, self.looked_up = self.looked_up, []
        cdef Py_ssize_t count = self.count, few = len(words)
        numbers, places = np.empty(count, np.int32), np.empty(few, np.int64)
        if count:
            memcpy(writable(numbers, INT32, count), self.appended, count * sizeof(int32_t))
            memcpy(writable(places, INT64, few), self.places, few * sizeof(int64_t))
        self.count = 0
        return numbers, words, places

    cdef grow(self, Py_ssize_t capacity):
        cdef void *appended = realloc(self.appended, capacity * sizeof(int32_t))
        if appended:
            self.appended = <int32_t *>appended
        cdef void *places = realloc(self.places, capacity * sizeof(int64_t))
        if places:
            self.places = <int64_t *>places
        if not (appended and places):
            raise MemoryError("no memory left to number the words")
        self.capacity = capacity

    cdef bint has_shortcuts(self, Py_ssize_t more_words) except -1:
        self.words_met += more_words
        if not self.shortcuts and self.words_met >= FEW_WORDS:
            self.shortcuts = <Shortcut *>calloc(SHORTCUTS, sizeof(Shortcut))
            if not self.shortcuts:
                raise MemoryError("no memory left to number the words")
        return self.shortcuts != NULL

    cdef fill(self, int32_t *numbers, list words, Py_ssize_t count, bint appends):
        cdef uint64_t hashes[AHEAD]
        cdef Py_ssize_t i, done
        # The loop is a pipeline. For each word, it prefetches the word, then the word's cache slot,
        # then the word in that slot, and finally compares the two words.
        for i in range(-AHEAD, count + AHEAD):
            done = i - AHEAD
            if done >= 0:
                numbers[done] = self.number_of(
                    <object>PyList_GetItem(words, done), hashes[done % AHEAD],
                    self.count + done if appends else -1,
                )
            if i + AHEAD < count:
                JOSE_PREFETCH(PyList_GetItem(words, i + AHEAD))
            if 0 <= i < count:
                hashes[i % AHEAD] = <uint64_t>hash(<object>PyList_GetItem(words, i))
                JOSE_PREFETCH(self.shortcut(hashes[i % AHEAD]))
            if 0 <= i - AHEAD // 2 < count:
                JOSE_PREFETCH(self.shortcut(hashes[(i - AHEAD // 2) % AHEAD]).word)

    cdef inline Shortcut *shortcut(self, uint64_t hashed) noexcept:
        return self.shortcuts + (hashed & (SHORTCUTS - 1))

    cdef inline int32_t look_up(self, word, Py_ssize_t place) except -2:
        """Look a word up in the dict. `place` is its position in the buffer, or else -1."""
        cdef int32_t found = number_in(self.index, word, self.adds)
        # An `append` that raised leaves its words in `looked_up`, so check the capacity.
        if place >= 0 and len(self.looked_up) < self.capacity:
            self.places[len(self.looked_up)] = place
            self.looked_up.append(word)
        return found

    cdef inline int32_t number_of(self, word, uint64_t hashed, Py_ssize_t place) except -2:
        cdef Shortcut *shortcut = self.shortcut(hashed)
        if (
            shortcut.word
            and shortcut.hash_top == hashed >> 32
            and PyObject_RichCompareBool(<object>shortcut.word, word, Py_EQ)
        ):
            return shortcut.number
        cdef int32_t found = self.look_up(word, place)
        if found >= 0 and not shortcut.word:
            self.kept.append(word)
            shortcut[0] = Shortcut(<PyObject *>word, <uint32_t>(hashed >> 32), found)
        return found
