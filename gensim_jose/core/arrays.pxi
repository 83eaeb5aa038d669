# Checked pointers into NumPy arrays. Cython's memoryviews need the buffer protocol, which the
# stable ABI lacks before Python 3.11. Whoever keeps a pointer must keep its array too.

from cpython.pycapsule cimport PyCapsule_GetPointer

import numpy as np


cdef enum Element:
    # NumPy's letter for the kind, times 256, plus the size in bytes.
    FLOAT32 = 0x6604
    FLOAT64 = 0x6608
    INT16 = 0x6902
    INT32 = 0x6904
    INT64 = 0x6908
    UINT8 = 0x7501
    UINT32 = 0x7504

cdef enum:
    C_ORDER = 0x1
    NATIVE_BYTE_ORDER = 0x200
    WRITEABLE = 0x400
    # For `columns`: the array has one dimension.
    FLAT = -1


# PyArrayInterface, from NumPy's "array interface protocol".
cdef struct Interface:
    int two, dimensions
    char kind
    int item_bytes, flags
    Py_ssize_t *shape
    Py_ssize_t *strides
    void *data


cdef void *data_of(
    array, Element element, Py_ssize_t rows, Py_ssize_t columns, bint for_writing
) except? NULL:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"expected an array, not {type(array).__name__}")
    capsule = array.__array_struct__
    cdef Interface *face = <Interface *>PyCapsule_GetPointer(capsule, NULL)
    if face.kind * 256 + face.item_bytes != <int>element or not face.flags & NATIVE_BYTE_ORDER:
        raise ValueError(f"an array has the wrong dtype, {array.dtype}")
    if not face.flags & C_ORDER:
        raise ValueError("an array is not C-contiguous")
    if not (
        face.dimensions == (1 if columns == FLAT else 2)
        and face.shape[0] == rows
        and (columns == FLAT or face.shape[1] == columns)
    ):
        raise ValueError("the arrays do not agree in shape")
    if for_writing and not face.flags & WRITEABLE:
        raise ValueError("the arrays are read-only")
    return face.data


cdef inline const void *readable(
    array, Element element, Py_ssize_t rows, Py_ssize_t columns=FLAT
) except? NULL:
    return data_of(array, element, rows, columns, False)


cdef inline void *writable(
    array, Element element, Py_ssize_t rows, Py_ssize_t columns=FLAT
) except? NULL:
    return data_of(array, element, rows, columns, True)
