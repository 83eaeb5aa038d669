# cython: language_level=3, boundscheck=False, wraparound=False
"""Dictionary look-ups of many words. From Python they take longer than pooling the words."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.list cimport PyList_GetItem
from cpython.long cimport PyLong_AsLong
from cpython.object cimport Py_EQ, PyObject_RichCompareBool
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

include "../core/arrays.pxi"

cdef extern from "simd/step.h":
    void JOSE_PREFETCH(const void *address)

cdef enum:
    # A list's words are scattered in memory, so each is fetched this many look-ups early.
    AHEAD = 16
    SHORTCUTS = 1 << 18
    # Fewer words than this do not repay the shortcuts' memory.
    FEW_WORDS = 1 << 17


cdef struct Shortcut:
    PyObject *word  # borrowed from `Numbering.kept`
    uint32_t hash_top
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
    """Does what `number` does with `index`, for list after list. Nothing else may renumber it.

    A dict's look-up waits for memory several times, and cannot be started early. So the first
    word to hash to each of these shortcuts is also kept there, where it can be.
    """

    cdef object index
    cdef bint adds
    cdef Py_ssize_t words_met
    cdef list kept
    cdef Shortcut *shortcuts

    def __cinit__(self, index, bint adds=False):
        refuse_non_dict(index)
        self.index, self.adds, self.kept = index, adds, []

    def __dealloc__(self):
        free(self.shortcuts)

    def number(self, list words not None):
        """Return each word's number."""
        cdef Py_ssize_t count = len(words), i
        if not self.shortcuts:
            self.words_met += count
            if self.words_met < FEW_WORDS:
                return number(self.index, words, self.adds)
            self.shortcuts = <Shortcut *>calloc(SHORTCUTS, sizeof(Shortcut))
            if not self.shortcuts:
                raise MemoryError("no memory left to number the words")
        cdef uint64_t hashes[AHEAD]
        result = np.empty(count, np.int32)
        cdef int32_t *numbers = <int32_t *>writable(result, INT32, count)
        # A word is fetched, then its shortcut, then the word there; and only then compared.
        for i in range(count + AHEAD):
            if i >= AHEAD:
                word = <object>PyList_GetItem(words, i - AHEAD)
                numbers[i - AHEAD] = self.number_of(word, hashes[i % AHEAD])
            if i + AHEAD < count:
                JOSE_PREFETCH(PyList_GetItem(words, i + AHEAD))
            if i < count:
                hashes[i % AHEAD] = <uint64_t>hash(<object>PyList_GetItem(words, i))
                JOSE_PREFETCH(self.shortcut(hashes[i % AHEAD]))
            if 0 <= i - AHEAD // 2 < count:
                JOSE_PREFETCH(self.shortcut(hashes[(i - AHEAD // 2) % AHEAD]).word)
        return result

    cdef inline Shortcut *shortcut(self, uint64_t hashed) noexcept:
        return self.shortcuts + (hashed & (SHORTCUTS - 1))

    cdef inline int32_t number_of(self, word, uint64_t hashed) except -2:
        cdef Shortcut *shortcut = self.shortcut(hashed)
        if (
            shortcut.word
            and shortcut.hash_top == hashed >> 32
            and PyObject_RichCompareBool(<object>shortcut.word, word, Py_EQ)
        ):
            return shortcut.number
        cdef int32_t found = number_in(self.index, word, self.adds)
        if found >= 0 and not shortcut.word:
            self.kept.append(word)
            shortcut[0] = Shortcut(<PyObject *>word, <uint32_t>(hashed >> 32), found)
        return found
