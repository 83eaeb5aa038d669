import functools
import importlib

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
        return cupy_on_host.use(monkeypatch)
    if reason := _why_no_gpu():
        pytest.skip(reason)
    return cupy_on_host.use(monkeypatch, importlib.import_module("cupy"))
