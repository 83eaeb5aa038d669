"""Reading and writing NumPy's .npy format on any stream."""

from __future__ import annotations

import io
import math
import re
import struct
import types
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_MAGIC = b"\x93NUMPY\x01\x00"
_CHUNK_BYTES = 1 << 20
# The header is parsed with a regular expression where possible. NumPy uses ``ast``, which is not
# thread-safe in Python 3.11.
_HEADER = re.compile(
    rb"\{'descr': '([^']+)', 'fortran_order': (True|False), 'shape': \(([\d, ]*)\), \}\s*"
)


class Header(NamedTuple):
    """The header of a .npy file."""

    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]


def write(stream: IO[bytes], array: NDArray[Any]) -> None:
    """Write an array in the .npy format.

    NumPy is given only the stream's ``write`` method. Otherwise it could write straight to the
    underlying file, and bypass any compression.
    """
    write_only: Any = types.SimpleNamespace(write=stream.write)
    np.lib.format.write_array(write_only, np.require(array, requirements="C"), (1, 0), False)


def read_header(stream: IO[bytes], file_size: int | None) -> Header:
    """Read the header, and leave the stream at the start of the data.

    Arrays of Python objects are rejected. If `file_size` is given, it must match the header.
    """
    if stream.read(len(_MAGIC)) != _MAGIC:
        raise ValueError("this is not a NumPy array")
    length = stream.read(2)
    text = stream.read(*struct.unpack("<H", length))
    if match := _HEADER.fullmatch(text):
        shape = tuple(map(int, re.findall(rb"\d+", match[3])))
        header = Header(shape, match[2] == b"True", np.dtype(match[1].decode()))
    else:  # an array with named fields
        header = Header(*np.lib.format.read_array_header_1_0(io.BytesIO(length + text)))
    size = len(_MAGIC) + len(length) + len(text) + math.prod(header.shape) * header.dtype.itemsize
    if header.dtype.hasobject or file_size not in (None, size):
        raise ValueError("the array's header does not match its data")
    return header


def read(stream: IO[bytes], file_size: int | None = None) -> NDArray[Any]:
    """Read an array in chunks, so that the data is never in memory twice."""
    shape, is_fortran, dtype = read_header(stream, file_size)
    flat = np.empty(math.prod(shape), dtype)
    data = flat.view(np.uint8)
    for start in range(0, len(data), _CHUNK_BYTES):
        part = data[start : start + _CHUNK_BYTES]
        part.data[:] = stream.read(len(part))
    return flat.reshape(shape, order="F" if is_fortran else "C")


def mapped(stream: IO[bytes], header: Header, mode: Any) -> NDArray[Any]:
    """Memory-map the array whose data starts at the stream's position."""
    order: Any = "F" if header.is_fortran else "C"
    return np.memmap(stream, header.dtype, mode, stream.tell(), header.shape, order)
