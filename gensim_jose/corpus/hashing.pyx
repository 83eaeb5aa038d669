# cython: language_level=3, boundscheck=False, wraparound=False
"""64-bit hashes of words and documents. Models store them, so the formulas must never change."""

from cpython.unicode cimport PyUnicode_AsEncodedString
from libc.stdint cimport int32_t, int64_t, uint64_t

include "../core/arrays.pxi"

cdef uint64_t _EMPTY = 0x4BF29CE484222325
cdef uint64_t _ODD = 0x9E3779B97F4A7C15

# The hash of a document with no tokens. No hash is 0, because 0 means "unknown".
EMPTY_HASH = <int64_t>_EMPTY


cdef inline uint64_t mix(uint64_t state, uint64_t value) noexcept nogil:
    state = (state ^ value) * _ODD
    return (state ^ (state >> 32)) or _ODD


cdef bytes as_bytes(word):
    if isinstance(word, str):
        return PyUnicode_AsEncodedString(word, "utf-8", "surrogatepass")
    # UTF-8 never contains the byte 0xFF, so the int 7 and the string "7" get different hashes.
    return b"\xff" + ascii(word.item() if isinstance(word, np.generic) else word).encode()


cdef uint64_t hash_word(word) except 0:
    cdef bytes data = as_bytes(word)
    cdef const unsigned char *letters = data
    cdef uint64_t state = _EMPTY
    cdef Py_ssize_t i
    for i in range(len(data)):
        state = mix(state, letters[i])
    return state


def hash_words(list words not None):
    """Return each word's hash."""
    cdef Py_ssize_t count = len(words), i
    result = np.empty(count, np.int64)
    cdef uint64_t *hashes = <uint64_t *>writable(result, INT64, count)
    for i in range(count):
        hashes[i] = hash_word(words[i])
    return result


def hash_lines(bytes words not None, Py_ssize_t count):
    """Return the hashes of `count` UTF-8 words that each end with LF. This releases the GIL."""
    result = np.zeros(count, np.int64)
    cdef uint64_t *hashes = <uint64_t *>writable(result, INT64, count)
    cdef const unsigned char *letters = words
    cdef uint64_t state = _EMPTY
    cdef Py_ssize_t size = len(words), n = 0, i
    with nogil:
        for i in range(size):
            if letters[i] != 10:
                state = mix(state, letters[i])
            elif n < count:
                hashes[n], state = state, _EMPTY
                n += 1
    return result


def hash_numbered_words(list words not None, numbers, cache):
    """Return each word's hash, using and filling a cache.

    `cache` is indexed by the words' `numbers`, and has 0 where the hash is not yet known. A word
    whose number is out of range, such as -1, is hashed without the cache.
    """
    cdef Py_ssize_t count = len(words), size = len(cache), i
    cdef const int32_t *places = <const int32_t *>readable(numbers, INT32, count)
    cdef uint64_t *known = <uint64_t *>writable(cache, INT64, size)
    result = np.empty(count, np.int64)
    cdef uint64_t *hashes = <uint64_t *>writable(result, INT64, count)
    for i in range(count):
        if not 0 <= places[i] < size:
            hashes[i] = hash_word(words[i])
            continue
        if not known[places[i]]:
            known[places[i]] = hash_word(words[i])
        hashes[i] = known[places[i]]
    return result


def hash_documents(word_hashes, tokens, offsets, int64_t first=EMPTY_HASH):
    """Return the hash of each document, where document n is ``tokens[offsets[n]:offsets[n + 1]]``.

    The tokens are indices into `word_hashes`. If `tokens` is None, `word_hashes` has one hash for
    each token. If the first document began in an earlier call, `first` is its hash so far.
    """
    cdef Py_ssize_t count = len(offsets) - 1, size = len(word_hashes), n, i, word
    cdef Py_ssize_t total = size if tokens is None else len(tokens)
    cdef const uint64_t *of_words = <const uint64_t *>readable(word_hashes, INT64, size)
    cdef const int32_t *words = NULL
    if tokens is not None:
        words = <const int32_t *>readable(tokens, INT32, total)
    cdef const int64_t *bounds = <const int64_t *>readable(offsets, INT64, count + 1)
    result = np.empty(count, np.int64)
    cdef uint64_t *hashes = <uint64_t *>writable(result, INT64, count)
    cdef uint64_t state = <uint64_t>first
    with nogil:
        for n in range(count):
            for i in range(max(bounds[n], 0), min(bounds[n + 1], total)):
                word = words[i] if words else i
                if not 0 <= word < size:
                    with gil:
                        raise IndexError(f"token {word} is not one of the {size} words")
                state = mix(state, of_words[word])
            hashes[n], state = state, _EMPTY
    return result
