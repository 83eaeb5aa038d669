import functools
import importlib
import shutil
import sys

import cupy_on_host
import pytest


@functools.cache
def _why_no_gpu():
    try:
        importlib.import_module("cupy").cuda.Device().synchronize()
    except (ImportError, RuntimeError) as error:
        return f"needs CuPy and a GPU: {error}"
    return None


@pytest.fixture(params=["host", "gpu"])
def cupy(request, monkeypatch):
    """Run the back end on a GPU, and with the same kernels built for the host."""
    if request.param == "host":
        if sys.platform != "linux" or not shutil.which("c++"):
            pytest.skip("needs Linux and a C++ compiler")
        monkeypatch.setitem(sys.modules, "cupy", cupy_on_host)
    elif reason := _why_no_gpu():
        pytest.skip(reason)
    module = importlib.import_module("cupy")
    monkeypatch.setattr(importlib.import_module("gensim_jose.cuda.card"), "cupy", module)
    return module
