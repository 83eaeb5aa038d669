"""``device="cuda"`` as users meet it."""

import contextlib
import copy
import importlib.util
import os
import pickle

import numpy as np
import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import (
    EachEpoch,
    assert_learns_topics,
    assert_on_sphere,
    assert_same_model,
    matrices,
    run_python,
    small_model,
    topic_purity,
    topical_documents,
    train,
    write_lines,
)
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus import store
from gensim_jose.training import feed, finish, schedule

# At this margin every pair is active, so rounding cannot send two runs down different paths.
STEADY = {"vector_size": 50, "margin": 5, "alpha": 0.005}


def assert_as_on_the_cpu(make):
    """A small corpus is trained one slice at a time, with the CPU's random numbers."""
    on_gpu, on_cpu = make("cuda"), make("cpu")
    assert_on_sphere(on_gpu)
    assert on_gpu.total_train_time > 0
    for ours, expected in strict_zip(matrices(on_gpu), matrices(on_cpu)):
        assert_allclose(ours, expected, atol=2e-3)
    assert_allclose(on_gpu.epoch_losses, on_cpu.epoch_losses, rtol=1e-3)
    assert_allclose(on_gpu.infer_vector(["w1_1"]), on_cpu.infer_vector(["w1_1"]), atol=2e-3)


class Unreadable:
    def __iter__(self):
        raise AssertionError("the corpus was read")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"shuffle": False},
        {"window": 0},
        {"refine": False},
        {"pooling": "frequency"},
        {"document_vectors": False, "negative": 4},
        {"sample": 1e-2, "batch_words": 100, "subwords": True},
    ],
    ids=str,
)
def test_a_run_gives_the_cpus_model(cupy, settings):
    documents = [*topical_documents(24), TaggedDocument([], ["empty"])]
    documents[0].tags.append("label")
    assert_as_on_the_cpu(lambda device: small_model(documents, device=device, **STEADY | settings))


def test_an_update_gives_the_cpus_model_and_moves_nothing_earlier(cupy):
    old = [*topical_documents(24), TaggedDocument([], ["blank"])]
    new = topical_documents(8, tag=lambda n: 100 + n, prefix="new")
    new.append(TaggedDocument(new[0].words, ["blank"]))

    def grown(device):
        model = small_model(old, **STEADY)
        words, documents = model.wv.vectors.copy(), model.dv[list(range(24))]
        model.device = device
        model.build_vocab(new, update=True)
        train(model, new)
        assert_array_equal(model.wv.vectors[: len(words)], words)
        assert_array_equal(model.dv[list(range(24))], documents)
        return model

    assert_as_on_the_cpu(grown)


def test_a_blank_document_gets_a_start_once_it_has_a_known_word(cupy):
    documents = topical_documents(24)

    def retrained(device):
        model = small_model(documents, **STEADY, refine=False)
        model.dv.vectors[3], model.device = 0, device
        train(model, documents, epochs=1)
        return model

    assert_as_on_the_cpu(retrained)


def test_callbacks_see_current_vectors_and_their_changes_count(cupy):
    def watched(device):
        seen = []

        def look_then_change(model):
            assert_on_sphere(model)
            seen.append(model.dv[0].copy())
            model.wv.vectors[0] = np.eye(50)[len(seen)]
            model.wv.vectors_lockf = [len(seen) < 2]

        callbacks = [EachEpoch(look_then_change)]
        model = small_model(topical_documents(24), device=device, callbacks=callbacks, **STEADY)
        model.dv.vectors[:4] = seen
        return model

    assert_as_on_the_cpu(watched)


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError, None])
def test_a_run_that_ends_between_epochs_brings_its_vectors_home(cupy, monkeypatch, error):
    documents, next_epoch = topical_documents(24), schedule.Schedule.next_epoch

    def ended(device):
        model = small_model(device=device, **STEADY)
        model.build_vocab(documents)

        def fail_or_stop(self, *arguments):
            if error and self.done == 2:
                raise error
            model.stop_training = not error and self.done == 1  # as another thread may
            return next_epoch(self, *arguments)

        monkeypatch.setattr(schedule.Schedule, "next_epoch", fail_or_stop)
        with pytest.raises(error) if error else contextlib.nullcontext():
            train(model, documents)
        assert len(model.epoch_losses) == 2
        model.embedding.centre[:] = 0  # an error leaves the CPU's as it was
        return model

    assert_as_on_the_cpu(ended)


def test_many_slices_and_sampled_rounds_learn_the_topics(cupy, monkeypatch):
    from gensim_jose.training import gpu

    monkeypatch.setattr(gpu, "TOKENS_A_RACER", 2000)
    monkeypatch.setattr(finish, "SAMPLE_TOKENS", 3000)
    assert_learns_topics(JoSE, 0.95, device="cuda", vector_size=50, batch_words=200)


def test_few_tokens_or_few_tags_are_trained_by_few_racers(cupy):
    from gensim_jose.training.gpu import slices_at_once

    assert slices_at_once(1000, 1000) == 1
    assert slices_at_once(10**9, 2) < 100 < slices_at_once(10**9, 1000)
    assert slices_at_once(10**9, 0) == slices_at_once(10**9, 10**9)


@pytest.mark.parametrize("fits", [True, False])
def test_every_token_is_trained_whether_or_not_the_corpus_fits(cupy, monkeypatch, fits):
    from gensim_jose.cuda import card, kernel, loads

    documents = [*topical_documents(100), *topical_documents(1, 10_500, lambda _: "long")]
    monkeypatch.setattr(store, "BLOCK_TOKENS", 300)
    monkeypatch.setattr(feed, "GROUP_BLOCKS", 2)
    monkeypatch.setattr(loads, "LOAD_BYTES", 4000)
    model = small_model(device="cuda", vector_size=50, epochs=2, workers=2)
    model.build_vocab(documents)
    pool, copied, load_of = cupy.get_default_memory_pool(), [], loads.Load.of
    if not fits:  # there is room for the model, but not for the 54,000 bytes of tokens too
        room = pool.used_bytes() + kernel.working_bytes(48, 50) + 60_000
        monkeypatch.setattr(card, "free_bytes", lambda: room - pool.used_bytes())

    def count_tokens(batches, *sizes):
        copied.extend(len(batch.tokens) for batch in batches)
        return load_of(batches, *sizes)

    monkeypatch.setattr(loads.Load, "of", count_tokens)
    held = pool.used_bytes()
    assert train(model, documents) == (2 * 13_500, 2 * 13_500)
    assert sum(copied) == 13_500 * (1 if fits else 2 + finish.ROUNDS + 1)
    assert pool.used_bytes() <= held
    assert topic_purity(model.dv[list(range(100))]) == 1


def test_the_command_saves_a_model_that_needs_no_gpu(cupy, run, tmp_path, monkeypatch):
    monkeypatch.delattr("gensim_jose.training.run.CpuBackend")
    write_lines(tmp_path / "lines.txt", topical_documents(24))
    run("train", "lines.txt", "-o", "model", "--device", "cuda", "--vector-size", 50)
    code = """
        sys.modules["cupy"] = None
        model = JoSE.load(sys.argv[1])
        model.train([["w0_1", "w0_2"]], total_examples=1, epochs=1)
        print(model.device, len(model.dv))
    """
    assert run_python(code, tmp_path / "model").split() == ["cpu", "24"]


def test_a_copy_keeps_the_device_and_a_pickle_does_not(cupy):
    model = JoSE(device="cuda", vector_size=50)
    assert copy.copy(model).device == copy.deepcopy(model).device == "cuda"
    assert pickle.loads(pickle.dumps(model)).device == "cpu"


def test_epochs_that_a_failed_card_has_lost_are_trained_again(cupy, documents, monkeypatch):
    from gensim_jose.cuda.kernel import GpuKernel

    def fail(*_):
        raise RuntimeError("the card has failed")

    model, held = (
        small_model(device="cuda", vector_size=50),
        cupy.get_default_memory_pool().used_bytes(),
    )
    model.build_vocab(documents)
    monkeypatch.setattr(GpuKernel, "download", fail)
    with pytest.raises(RuntimeError, match="has failed") as failure:
        train(model, documents)
    assert failure.traceback
    assert cupy.get_default_memory_pool().used_bytes() - held < model.wv.vectors.nbytes
    model.device = "cpu"
    train(model, documents)
    assert_same_model(model, small_model(documents, vector_size=50))
    assert len(model.epoch_losses) == 4


@pytest.mark.parametrize(
    "setting",
    [
        {"vector_size": 1025},
        {"share_negatives": False},
        {"negative_step": "cosine"},
        {"negative": 2000},
    ],
    ids=str,
)
def test_an_unsupported_setting_is_refused_before_any_work(cupy, setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))}.*device='cpu'"):
        JoSE(Unreadable(), device="cuda", **setting)


@pytest.mark.parametrize("room", [-20_000, 1000, 30_000], ids=["none", "no words", "no documents"])
def test_a_model_that_does_not_fit_is_refused_and_left_alone(cupy, documents, room):
    from gensim_jose.cuda import kernel

    model, untouched = (small_model(documents, vector_size=50) for _ in range(2))
    model.device, pool = "cuda", cupy.get_default_memory_pool()
    pool.set_limit(size=pool.used_bytes() + kernel.working_bytes(48, 50) + room)
    corpus = documents if room > 1000 else Unreadable()  # only it says which documents are needed
    try:
        with pytest.raises(MemoryError, match="GB free"):
            model.train(corpus, total_examples=60, epochs=7, start_alpha=0.1)
    finally:
        pool.set_limit(size=0)
    assert_same_model(model, untouched)
    assert (model.epochs, model.alpha) == (untouched.epochs, untouched.alpha)


def test_without_cupy_or_a_gpu_the_error_comes_before_any_work():
    code = """
        try:
            JoSE(corpus_file="absent.txt", device="cuda")
        except (ImportError, RuntimeError) as error:
            print(error)
    """
    message = run_python(code, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
    assert ("no usable GPU" if importlib.util.find_spec("cupy") else "pip install") in message


def test_another_device_is_refused(model, documents):
    with pytest.raises(ValueError, match="'cpu' or 'cuda'"):
        JoSE(device="gpu")
    model.device = "cuda:1"
    with pytest.raises(ValueError, match="'cpu' or 'cuda'"):
        train(model, documents)
