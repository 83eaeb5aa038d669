"""``device="cuda"`` as users meet it. tests/test_kernel.py checks the kernel's arithmetic."""

import ctypes
import importlib.util
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from back_ends import needs_gpu
from gensim.models.doc2vec import TaggedDocument
from helpers import (
    EachEpoch,
    assert_learns_topics,
    assert_on_sphere,
    assert_same_model,
    learns_topics,
    run_python,
    small_model,
    topic_purity,
    topical_documents,
    train,
)
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE, feed, weights
from gensim_jose.corpus import store
from gensim_jose.cuda import launch


@pytest.mark.parametrize(("make", "size"), [(JoSE, 100), (JoSE, 1024), (JoSE.paper, 7)])
def test_the_kernel_compiles_with_nvrtc(make, size):
    package = importlib.util.find_spec("nvidia")
    folders = package.submodule_search_locations if package else []
    found = [path for folder in folders for path in Path(folder).glob("*/lib/libnvrtc.so.*")]
    if not found:
        pytest.skip("needs NVRTC from NVIDIA's wheel")
    builtins = next(found[0].parent.glob("libnvrtc-builtins.so.*"))
    ctypes.CDLL(str(builtins), ctypes.RTLD_GLOBAL)
    nvrtc, program = ctypes.CDLL(str(found[0])), ctypes.c_void_p()
    source = launch.source(size, weights.rule_of(make())).encode()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=sm_80"))
    log = ctypes.create_string_buffer(1 << 20)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert (status, log.value) == (0, b"")


def test_without_cupy_or_a_gpu_the_error_comes_before_any_work():
    code = """
        class Unreadable:
            def __iter__(self):
                raise AssertionError("read")

        try:
            JoSE(Unreadable(), device="cuda")
        except (ImportError, RuntimeError) as error:
            print(error)
    """
    message = run_python(code, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
    assert ("no usable GPU" if importlib.util.find_spec("cupy") else "pip install") in message


@needs_gpu
@learns_topics
@pytest.mark.parametrize("settings", [{}, {"window": 0}, {"shuffle": False}], ids=str)
def test_it_learns_topics_on_the_sphere(make, purity, settings):
    assert_learns_topics(make, purity, device="cuda", **settings)


@needs_gpu
@pytest.mark.parametrize("size", [100, 1024])
def test_many_warps_infer_what_the_cpu_does(lee, size):
    model = JoSE(lee, device="cuda", vector_size=size)
    assert_on_sphere(model)
    texts = [[], *(words for words, _ in lee)]
    on_gpu = model.infer_vectors(texts)
    assert_array_equal(model.infer_vectors(texts[::-1])[::-1], on_gpu)
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.device == "cpu"
    assert b"cupy" not in pickle.dumps(model)
    # Rounding may tip a pair over the hinge.
    assert_allclose(on_gpu, loaded.infer_vectors(texts), atol=5e-3)
    assert np.median(np.abs(on_gpu - loaded.infer_vectors(texts))) < 1e-6
    assert np.mean((on_gpu[1:] @ model.dv.vectors.T).argmax(axis=1) == np.arange(300)) >= 0.95


@needs_gpu
@pytest.mark.parametrize("fits", [True, False])
def test_every_token_is_trained_whether_or_not_the_corpus_stays_on_the_card(monkeypatch, fits):
    from gensim_jose.cuda import device

    documents = [*topical_documents(200), TaggedDocument([], [200]), *topical_documents(1, 25_000)]
    model = small_model(device="cuda", workers=3)
    model.build_vocab(documents)
    monkeypatch.setattr(store, "BLOCK_TOKENS", 500)
    monkeypatch.setattr(feed, "GROUP_BLOCKS", 3)
    if not fits:
        monkeypatch.setattr(device, "free_bytes", lambda: device.WORKING_BYTES + 50_000)
    copied, upload = [], device.upload
    monkeypatch.setattr(
        device, "upload", lambda batch: copied.append(len(batch.tokens)) or upload(batch)
    )
    assert train(model, documents) == (4 * 31_000, 4 * 31_000)
    assert sum(copied) == 31_000 * (1 if fits else 4)
    assert topic_purity(model.dv.vectors[:200]) == 1


@needs_gpu
def test_callbacks_see_current_vectors_and_their_changes_count(documents):
    seen = []

    def look_then_freeze(model):
        assert_on_sphere(model)
        seen.append(model.wv.vectors.copy())
        model.wv.vectors_lockf = [len(seen) < 2]

    small_model(documents, device="cuda", callbacks=[EachEpoch(look_then_freeze)])
    assert not np.allclose(seen[0], seen[1])
    assert_array_equal(seen[1], seen[3])


@needs_gpu
def test_an_interrupted_run_brings_its_vectors_home(documents):
    class Failing:
        passes = 0

        def __iter__(self):
            self.passes += 1
            if self.passes == 3:
                raise KeyboardInterrupt
            return iter(documents)

    model = small_model(device="cuda", shuffle=False)
    model.build_vocab(documents)
    before = model.wv.vectors.copy()
    with pytest.raises(KeyboardInterrupt):
        model.train(Failing(), total_examples=60, epochs=4)
    assert_on_sphere(model)
    assert not np.allclose(model.wv.vectors, before)


@needs_gpu
def test_what_does_not_fit_is_refused(model, documents):
    import cupy

    with pytest.raises(ValueError, match="up to 1024"):
        JoSE(device="cuda", vector_size=1025)
    model.device = "cuda"
    cupy.get_default_memory_pool().set_limit(1 << 20)
    try:
        with pytest.raises(MemoryError, match="on the GPU"):
            train(model, documents)
    finally:
        cupy.get_default_memory_pool().set_limit(0)
    assert_same_model(model, small_model(documents))
