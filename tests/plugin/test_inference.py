import _thread
import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE


@pytest.mark.parametrize("make", [JoSE, JoSE.paper])
def test_lee_documents_find_themselves(lee, make):
    model = make(lee, workers=1)
    nearest = (model.infer_vectors(lee) @ model.dv.vectors.T).argmax(axis=1)
    assert np.mean(nearest == np.arange(300)) >= 0.95


def test_inference_is_pure_and_thread_safe(lee, lee_model):
    before = pickle.dumps(lee_model)
    expected = [lee_model.infer_vector(document.words) for document in lee]
    with ThreadPoolExecutor(4) as pool:
        backwards = list(pool.map(lee_model.infer_vector, [words for words, _ in lee[::-1]]))
    assert_array_equal(backwards[::-1], expected)
    assert_allclose(np.linalg.norm(expected, axis=1), 1, atol=1e-5)
    assert pickle.dumps(lee_model) == before


@pytest.mark.parametrize("options", [{}, {"alpha": 0.1, "min_alpha": 0, "epochs": 3}], ids=str)
def test_infer_vectors_equals_infer_vector(lee, lee_model, options):
    model = pickle.loads(pickle.dumps(lee_model))
    model.workers = 3
    texts = [[], *(document.words for document in lee), ["unknown-word"]]
    found = model.infer_vectors(map(iter, texts), **options)
    assert_array_equal(found, [model.infer_vector(words, **options) for words in texts])
    assert found.dtype == np.float32
    assert found.flags.writeable


@pytest.mark.parametrize("options", [{"alpha": 0.2}, {"min_alpha": 0.03}, {"epochs": 9}], ids=str)
def test_the_schedule_is_honoured(lee, lee_model, options):
    words = lee[0].words
    assert not np.allclose(lee_model.infer_vector(words), lee_model.infer_vector(words, **options))


@pytest.mark.parametrize("words", [[], ["unknown-word"]])
def test_no_known_word_gives_the_zero_vector(lee_model, words):
    vector = lee_model.infer_vector(words)
    assert_array_equal(vector, np.zeros(100))
    assert {similarity for _, similarity in lee_model.dv.most_similar([vector])} == {0}


def test_no_documents_give_no_rows(lee_model):
    assert lee_model.infer_vectors([]).shape == (0, 100)


def test_mistakes_are_named(lee_model, no_thread_left):
    with pytest.raises(TypeError, match="single str"):
        lee_model.infer_vector("some text")
    with pytest.raises(TypeError, match="single str"):
        lee_model.infer_vectors([["fire"] * 50_000, "some text"])
    with pytest.raises(TypeError, match="infer_vectors"):
        lee_model.infer_vector([["fire"], ["water"]])
    with pytest.raises(ValueError, match="epochs"):
        lee_model.infer_vector(["fire"], epochs=-1)
    with pytest.raises(RuntimeError, match="no vocabulary"):
        JoSE().infer_vector(["fire"])


def test_a_changed_setting_counts_as_it_does_in_a_copy(model, documents):
    model.sample = 1e-3
    assert_array_equal(
        model.infer_vectors(documents), pickle.loads(pickle.dumps(model)).infer_vectors(documents)
    )


@pytest.mark.timeout(30, method="thread")
def test_ctrl_c_stops_a_long_inference(lee, lee_model, no_thread_left):
    timer = threading.Timer(0.2, _thread.interrupt_main)  # as on Windows, it ends no wait
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        lee_model.infer_vector(lee[0].words * 100, epochs=10**6)
    timer.join()


@pytest.mark.parametrize("sample", [None, 0])
def test_inference_without_subsampling_makes_its_tables_once(lee, lee_model, sample):
    model = copy.deepcopy(lee_model)
    model.sample = sample
    first, tables = model.infer_vector(lee[0].words), model.embedding.lookup_tables
    assert tables.keep.min() == 2**32 - 1
    assert_array_equal(model.infer_vector(lee[0].words), first)
    assert model.embedding.lookup_tables is tables
    assert "s0," in str(model)
