# Functions that check a NumPy array's type and shape, and return a pointer to its data. They
# replace Cython's memoryviews, which need the buffer protocol, and the stable ABI lacks that before
# Python 3.11. A caller must keep a reference to the array for as long as it uses the pointer.

from cpython.pycapsule cimport PyCapsule_GetPointer

import numpy as np


cdef enum Element:
    # Each value is 256 * the character code of NumPy's `dtype.kind`, plus the item size in bytes.
    FLOAT32 = 0x6604
    FLOAT64 = 0x6608
    INT16 = 0x6902
    INT32 = 0x6904
    INT64 = 0x6908
    UINT8 = 0x7501
    UINT32 = 0x7504

cdef enum:
    # Flags of PyArrayInterface.
    C_ORDER = 0x1
    NATIVE_BYTE_ORDER = 0x200
    WRITEABLE = 0x400
    # Pass this as `columns` for a one-dimensional array.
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
    """Return the data pointer of a C-contiguous array that has the given type and shape."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"expected an array, not {type(array).__name__}")
    capsule = array.__array_struct__
    cdef Interface *info = <Interface *>PyCapsule_GetPointer(capsule, NULL)
    if info.kind * 256 + info.item_bytes != <int>element or not info.flags & NATIVE_BYTE_ORDER:
        raise ValueError(f"an array has the wrong dtype, {array.dtype}")
    if not info.flags & C_ORDER:
        raise ValueError("an array is not C-contiguous")
    if not (
        info.dimensions == (1 if columns == FLAT else 2)
        and info.shape[0] == rows
        and (columns == FLAT or info.shape[1] == columns)
    ):
        raise ValueError("the arrays do not agree in shape")
    if for_writing and not info.flags & WRITEABLE:
        raise ValueError("the arrays are read-only")
    return info.data


cdef inline const void *readable(
    array, Element element, Py_ssize_t rows, Py_ssize_t columns=FLAT
) except? NULL:
    return data_of(array, element, rows, columns, False)


cdef inline void *writable(
    array, Element element, Py_ssize_t rows, Py_ssize_t columns=FLAT
) except? NULL:
    return data_of(array, element, rows, columns, True)
