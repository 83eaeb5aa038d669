"""Saving, loading, copying and exporting."""

import copy
import errno
import io
import json
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from gensim.models import Doc2Vec, KeyedVectors
from gensim.models.doc2vec import TaggedDocument
from gensim.utils import SaveLoad
from helpers import (
    assert_on_sphere,
    assert_same_model,
    copy_old_model,
    needs_posix,
    run_python,
    small_model,
    topical_documents,
    train,
)
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.plugin import persistence

DATA = Path(__file__).parent.parent / "data"


def assert_interchangeable(copied, model, documents):
    assert type(copied) is JoSE
    assert_array_equal(copied.infer_vectors(documents), model.infer_vectors(documents))
    for each in (copied, model):
        train(each, documents)
    assert_same_model(copied, model)


@pytest.mark.parametrize(
    "name",
    [
        "model",
        "model.gz",
        "model.bz2",
        "model.xz",
        "a b#" + "?" * (os.name == "posix"),
        "модель 模型",
    ],
)
def test_a_loaded_model_goes_on_as_the_saved_one(model, documents, tmp_path, name):
    model.save(tmp_path / name)
    assert_interchangeable(JoSE.load(tmp_path / name), model, documents)


def through_a_handle(model):
    model.save(stream := io.BytesIO())
    return JoSE.load(io.BytesIO(stream.getvalue()))


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, through_a_handle, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_copies_are_whole_and_independent(documents, clone):
    model = small_model(documents, trim_rule=lambda *_: 0)
    assert_interchangeable(clone(model), model, documents)


def test_joblib_workers_can_use_a_model(model, documents):
    # max_nbytes=0 hands the workers read-only maps of the arrays.
    jobs = (joblib.delayed(model.infer_vector)(words) for words, _ in documents[:4])
    assert_array_equal(joblib.Parallel(2, max_nbytes=0)(jobs), model.infer_vectors(documents[:4]))


class Owner(SaveLoad):
    pass


def test_a_model_within_another_of_gensim_s_objects(model, documents, tmp_path):
    path = str(tmp_path / "model")
    owner = Owner()
    owner.model = model
    owner.save(path + "2", sep_limit=0)
    assert_interchangeable(Owner.load(path + "2").model, model, documents)


def test_saved_keyed_vectors_do_not_need_this_package(model, tmp_path):
    model.add_documents([TaggedDocument(["w0_0"], [99])])
    model.dv.save(tmp_path / "dv")
    assert b"gensim_jose" not in (tmp_path / "dv").read_bytes()
    assert_array_equal(KeyedVectors.load(str(tmp_path / "dv"))[99], model.dv[99])


def test_credentials_are_not_saved(documents):
    model = small_model(documents, transport_params={"password": "hunter2"})
    assert b"hunter2" not in pickle.dumps(model)


def test_a_read_only_map_searches_infers_and_trains_on_a_copy(model, documents, tmp_path):
    model.save(tmp_path / "model")
    mapped = JoSE.load(tmp_path / "model", mmap="r")
    assert isinstance(mapped.dv.vectors, np.memmap)
    assert mapped.dv.most_similar(0) == model.dv.most_similar(0)
    assert_interchangeable(mapped, model, documents)
    assert_same_model(JoSE.load(tmp_path / "model"), small_model(documents))


@needs_posix("deleting of mapped files; see test_windows_rules")
def test_a_mapped_model_can_grow_and_overwrite_its_own_files(model, tmp_path):
    model.save(tmp_path / "model")
    files = len(os.listdir(tmp_path))
    mapped = JoSE.load(tmp_path / "model", mmap="r")
    mapped.add_documents([TaggedDocument(["w0_0"], ["new"])])
    mapped.save(tmp_path / "model")
    assert_same_model(JoSE.load(tmp_path / "model"), mapped)
    assert len(os.listdir(tmp_path)) == files


def test_saving_leaves_other_models_alone(model, documents, tmp_path):
    names = ["model.1", "model.deadbeef", "model"]
    for name in names:
        model.save(tmp_path / name)
    for name in names:
        assert_same_model(JoSE.load(tmp_path / name), model)


@needs_posix("modes of files")
def test_saving_keeps_a_link_and_the_permissions(model, documents, tmp_path):
    model.save(tmp_path / "real")
    (tmp_path / "real").chmod(0o600)
    (tmp_path / "link").symlink_to("real")
    train(model, documents)
    model.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}
    assert_same_model(JoSE.load(tmp_path / "link"), model)


def test_a_missing_folder_leaves_the_live_model_whole(model, documents, tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        model.save(tmp_path / "missing" / "model")
    assert_interchangeable(model, small_model(documents), documents)


@needs_posix("fork")
@pytest.mark.slow
def test_a_save_that_is_killed_anywhere_leaves_the_old_model_or_the_new(tmp_path):
    code = """
        import os, signal, itertools
        path = os.path.join(sys.argv[1], "model")
        old, new = (small_model(topical_documents(), seed=seed) for seed in (1, 2))
        old.save(path)
        files = len(os.listdir(sys.argv[1]))
        for moment in itertools.count():
            old.save(path)
            assert len(os.listdir(sys.argv[1])) == files, "the killed save's files remain"
            if not (child := os.fork()):
                calls = itertools.count()

                def die(frame, event, function):
                    touches_disk = getattr(function, "__name__", "") in {
                        "open", "write", "tofile", "flush", "fsync", "dump", "replace", "unlink"
                    }
                    if event != "c_exception" and touches_disk and next(calls) == moment:
                        os.kill(os.getpid(), signal.SIGKILL)

                sys.setprofile(die)
                new.save(path)
                os._exit(0)
            status = os.waitpid(child, 0)[1]
            found = JoSE.load(path)
            assert_same_model(found, {1: old, 2: new}[found.seed])
            print(found.seed, end="")
            if not status:
                break
    """
    outcomes = run_python(code, tmp_path)
    assert outcomes == "".join(sorted(outcomes))
    assert outcomes.count("1") > 30
    assert outcomes.count("2") > 5


@needs_posix("limit on file size")
def test_a_save_that_runs_out_of_disk_leaves_the_old_model(tmp_path):
    code = """
        import os, resource
        old, new = (small_model(topical_documents(), seed=seed) for seed in (1, 2))
        for name in ("model", "model.gz"):
            path = os.path.join(sys.argv[1], name)
            old.save(path)
            files = sorted(os.listdir(sys.argv[1]))
            for limit in (0, 100, 3000, 3500):
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
                try:
                    new.save(path)
                except OSError:
                    print("failed")
                resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
                assert_same_model(JoSE.load(path), old)
                assert sorted(os.listdir(sys.argv[1])) == files
    """
    assert run_python(code, tmp_path).count("failed") == 8


@pytest.mark.parametrize("renamed", [False, True])
def test_an_error_at_the_rename_keeps_the_set_that_is_in_place(
    model, documents, tmp_path, monkeypatch, renamed
):
    old, replace = small_model(documents, seed=2), os.replace
    old.save(tmp_path / "model")

    def interrupted(*paths):
        if renamed:
            replace(*paths)
        raise OSError(errno.EINTR, "interrupted")

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(OSError, match="interrupted"):
        model.save(tmp_path / "model")
    assert_same_model(JoSE.load(tmp_path / "model"), model if renamed else old)


@pytest.mark.parametrize("name", ["model", "model.gz"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.9999])
def test_a_truncated_file_is_named(model, tmp_path, name, kept):
    model.save(path := tmp_path / name)
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(ValueError, match=f"{name} is truncated"):
        JoSE.load(path)


@pytest.mark.parametrize("mmap", [None, "r", "r+", "c"])
def test_an_old_model_s_bad_side_file_is_named(tmp_path, mmap):
    old, side = copy_old_model(tmp_path)
    os.truncate(side, 300)
    with pytest.raises(ValueError, match=f"{side.name} is truncated"):
        JoSE.load(old, mmap=mmap)
    side.unlink()
    with pytest.raises(FileNotFoundError, match=f"{side.name} is missing"):
        JoSE.load(old, mmap=mmap)


def test_a_newer_format_is_refused(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(persistence, "FORMAT_VERSION", persistence.FORMAT_VERSION + 1)
        model.save(tmp_path / "model")
    with pytest.raises(ValueError, match=rf"version {persistence.FORMAT_VERSION + 1}.*upgrade"):
        JoSE.load(tmp_path / "model")


def test_other_files_are_refused(tmp_path):
    Doc2Vec().save(str(tmp_path / "doc2vec"))
    with pytest.raises(TypeError, match="Doc2Vec"):
        JoSE.load(tmp_path / "doc2vec")
    (tmp_path / "text").write_text("cos it is text")
    with pytest.raises(ValueError, match="JoSE"):
        JoSE.load(tmp_path / "text")


def test_the_first_release_s_model_opens_whole(tmp_path):
    """Never regenerate these files: they stand for what users have stored."""
    expected = json.loads((DATA / "format-1.json").read_text())
    model = JoSE.load(shutil.copytree(DATA, tmp_path / "data") / "format-1.model")
    assert (model.wv.index_to_key, model.dv.index_to_key) == (expected["words"], expected["tags"])
    assert_array_equal(model.wv.vectors, np.float32(expected["wv"]))
    assert_array_equal(model.dv.vectors, np.float32(expected["dv"]))
    assert_allclose(model.infer_vector(expected["words"][:5]), expected["inferred"], atol=1e-5)
    train(model, topical_documents(8, tag=expected["tags"].__getitem__))
    assert model.epoch_losses[:2] == expected["epoch_losses"]
    assert len(model.epoch_losses) == 4  # it was a checkpoint, and its run has now ended
    assert_on_sphere(model)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("tag", [int, lambda n: n * 7, lambda n: n if n < 9 else f"é{n}"])
def test_word2vec_format_reads_back(tmp_path, tag, binary):
    model = small_model(topical_documents(tag=tag))
    model.save_word2vec_format(tmp_path / "all", True, fvocab=tmp_path / "counts", binary=binary)
    model.dv.save_word2vec_format(tmp_path / "dv", binary=binary)
    both = KeyedVectors.load_word2vec_format(
        str(tmp_path / "all"), str(tmp_path / "counts"), binary
    )
    tags = [tag(n) for n in range(60)]
    assert both.index_to_key == model.wv.index_to_key + [f"*dt_{each}" for each in tags]
    assert_array_equal(both.vectors, np.vstack([model.wv.vectors, model.dv[tags]]))
    alone = KeyedVectors.load_word2vec_format(str(tmp_path / "dv"), binary=binary)
    assert_array_equal(alone.vectors, model.dv[tags])


@pytest.mark.parametrize("tags", [["two words"], ["line\nbreak"], [0, "0"]])
def test_keys_that_word2vec_format_cannot_hold_are_refused(tmp_path, tags):
    (path := tmp_path / "vectors").write_text("old")
    with pytest.raises(ValueError, match="key"):
        small_model([TaggedDocument(["a", "b"], tags)]).save_word2vec_format(path, True)
    assert path.read_text() == "old"


def test_loading_during_saves_always_finds_a_whole_model(model, tmp_path):
    def save_and_load(_):
        model.save(tmp_path / "model")
        for _ in range(5):
            assert_same_model(JoSE.load(tmp_path / "model"), model)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(save_and_load, range(30)))
