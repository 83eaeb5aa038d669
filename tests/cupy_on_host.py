"""What the back end uses of CuPy, on NumPy arrays and with the kernels built for the host."""

import ctypes
import functools
import importlib
import shutil
import subprocess
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import temporary_folder

SHARED_BYTES = 48 * 1024
_ENTRIES = f"""
thread_local Row shared_rows[{SHARED_BYTES} / sizeof(Row)];
ENTRY(train, ARGUMENT(Model, 0), ARGUMENT(Pieces, 1), ARGUMENT(Slices, 2))
ENTRY(gather, ARGUMENT(Model, 0), ARGUMENT(Pieces, 1), ARGUMENT(Sums, 2))
ENTRY(finish, ARGUMENT(Model, 0), ARGUMENT(Pieces, 1))
"""


class _Pool:
    limit = used = 0

    def set_limit(self, size):
        self.limit = size

    def get_limit(self):
        return self.limit

    def used_bytes(self):
        return self.used

    def free_bytes(self):
        return 0

    def free_all_blocks(self):
        pass

    def count(self, size):
        self.used += size
        assert not self.limit or self.used <= self.limit, "out of memory"


class _Array(np.ndarray):
    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)

    def set(self, array):
        assert (array.shape, array.dtype) == (self.shape, self.dtype)
        self[...] = array

    def get(self, out=None):
        if out is None:
            return np.array(self)
        out[...] = self
        return out


get_default_memory_pool = functools.cache(_Pool)
_ATTRIBUTES = {"MaxSharedMemoryPerBlockOptin": SHARED_BYTES, "MultiProcessorCount": 1}
cuda = SimpleNamespace(
    Device=lambda: SimpleNamespace(attributes=_ATTRIBUTES, mem_info=(1 << 33,) * 2)
)


def empty(shape, dtype):
    array = _Array(shape, dtype)
    array.reshape(-1).view(np.uint8).fill(255)  # NaN, or -1
    get_default_memory_pool().count(array.nbytes)
    weakref.finalize(array, get_default_memory_pool().count, -array.nbytes)
    return array


def zeros(shape, dtype):
    array = empty(shape, dtype)
    array.fill(0)
    return array


@functools.cache
def _built(code):
    header = Path(__file__).with_name("cuda_on_host.h")
    with temporary_folder() as folder:
        command = ["c++", "-xc++", "-O1", "-shared", "-fPIC", "-include", header, "-", "-o"]
        subprocess.run([*command, folder / "on.so"], input=code + _ENTRIES, text=True, check=True)
        return ctypes.CDLL(str(folder / "on.so"))


class RawModule:
    def __init__(self, code):
        self.library = _built(code)

    def get_function(self, name):
        def launch(grid, block, arguments, shared_mem):
            assert shared_mem <= SHARED_BYTES
            addresses = (ctypes.c_void_p * len(arguments))(
                *(each.ctypes.data for each in arguments)
            )
            assert getattr(self.library, f"launch_{name}")(*grid, *block, addresses)

        return launch


def use(monkeypatch, cupy=None):
    """Give the back end this module, or else the real one."""
    if not cupy and (sys.platform != "linux" or not shutil.which("c++")):
        pytest.skip("needs Linux and a C++ compiler")
    cupy = cupy or sys.modules[__name__]
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(importlib.import_module("gensim_jose.cuda.card"), "cupy", cupy)
    return cupy
