# cython: language_level=3, boundscheck=False, wraparound=False
"""Dictionary look-ups of many words. From Python they take longer than pooling the words."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.list cimport PyList_GetItem
from cpython.long cimport PyLong_AsLong
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t

include "../core/arrays.pxi"

cdef extern from "simd/step.h":
    void JOSE_PREFETCH(const void *address)

cdef enum:
    # A list's words are scattered in memory, so each is fetched this many look-ups early.
    AHEAD = 16


def number(index, list words not None, bint adds=False):
    """Return each word's number in the dict `index`.

    A missing word gets -1 or, if `adds`, is added with the next number.
    """
    if not isinstance(index, dict):
        raise TypeError(f"the index must be a dict, not {type(index).__name__}")
    cdef Py_ssize_t count = len(words), i
    cdef PyObject *found
    result = np.empty(count, np.int32)
    cdef int32_t *numbers = <int32_t *>writable(result, INT32, count)
    for i in range(count):
        if i + AHEAD < count:
            JOSE_PREFETCH(PyList_GetItem(words, i + AHEAD))
        word = <object>PyList_GetItem(words, i)
        found = PyDict_GetItemWithError(index, word)
        if found:
            numbers[i] = <int32_t>PyLong_AsLong(<object>found)
        elif adds:
            numbers[i] = len(index)
            index[word] = numbers[i]
        else:
            numbers[i] = -1
    return result
