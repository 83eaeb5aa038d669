"""Threads share a model, as in a web service."""

import copy
import multiprocessing
import os
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import EachEpoch, needs_posix, train
from numpy.testing import assert_allclose

from gensim_jose import JoSE

WORDS = ["w1_1", "w1_2"]


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def while_adding(model, action, times):
    stop = threading.Event()

    def add():
        while not stop.is_set():
            model.add_documents([TaggedDocument(WORDS, [f"new {len(model.dv)}"])])

    with ThreadPoolExecutor(1) as pool:
        adder = pool.submit(add)
        try:
            for _ in range(times):
                action()
        finally:
            stop.set()
        adder.result()
    assert len(model.dv) > 60


def assert_whole(model):
    dv = model.dv
    assert {len(values) for values in (dv.vectors, *dv.expandos.values())} == {len(dv)}
    assert len(dv.key_to_index) == len(dv) - 60
    assert_allclose(dv.vectors[60:] @ model.infer_vector(WORDS), 1, atol=1e-5)


def test_a_save_during_adds_is_a_snapshot(model, tmp_path):
    def save():
        model.save(tmp_path / "model")
        for each in (
            JoSE.load(tmp_path / "model"),
            pickle.loads(pickle.dumps(model)),
            copy.deepcopy(model),
        ):
            assert_whole(each)

    while_adding(model, save, 10)


def test_four_threads_add_everything(model):
    def add(number):
        model.add_documents([TaggedDocument(WORDS, [f"new {number}"])])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(400)))
    assert len(model.dv) == 460
    assert_whole(model)


def test_of_threads_that_add_the_same_tag_one_succeeds(model):
    together = threading.Barrier(4)

    def documents():
        yield TaggedDocument(WORDS, ["new"])
        together.wait(10)

    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(model.add_documents, documents()) for _ in range(4)]
    assert sorted(type(call.exception()).__name__ for call in calls) == ["NoneType"] + 3 * [
        "ValueError"
    ]
    assert_whole(model)


def test_no_search_fails_during_adds(model):
    def search():
        last = model.dv.index_to_key[-1]
        assert len(model.dv.most_similar(last)) == 10
        assert len(model.dv.most_similar_cosmul([model.dv.get_vector(last, norm=True)])) == 10
        assert len(model.dv.get_normed_vectors()) >= 60

    while_adding(model, search, 500)


def test_a_search_waits_for_no_other(model):
    together = threading.Barrier(2)

    class Meeting:
        def most_similar(self, vector, count):
            return [(together.wait(10), 1.0)]

    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda _: model.dv.most_similar(0, indexer=Meeting()), range(2))
    assert sorted(found) == [[(0, 1)], [(1, 1)]]


@needs_posix("fork")
@pytest.mark.skipif("QEMU_CPU" in os.environ, reason="qemu 7 cannot start a thread after a fork")
def test_a_child_that_is_forked_during_adds_can_add(model):
    def in_child():
        model.add_documents([TaggedDocument(WORDS, ["child"])])
        assert_whole(model)

    def fork():
        child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
        child.start()
        child.join(20)
        assert child.exitcode == 0

    while_adding(model, fork, 8)


def test_what_may_overlap_with_training(model, documents):
    def between_epochs(_):
        new = [TaggedDocument(WORDS, [f"new {len(model.dv)}"])]
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(model.dv.most_similar, [model.infer_vector(WORDS)]).result()
            with pytest.raises(RuntimeError, match="thread"):
                pool.submit(model.add_documents, new).result()
        model.add_documents(new)

    train(model, documents, callbacks=[EachEpoch(between_epochs)])
    assert len(model.dv) == 64


def test_searches_and_inference_go_on_during_training(model, documents):
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(train, model, documents, epochs=60)
        while not run.done():
            assert len(model.dv.most_similar([model.infer_vector(WORDS)])) == 10
        run.result()
