"""A local save destroys nothing, waits for nobody and leaves nothing behind."""

import multiprocessing
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gensim.models import KeyedVectors
from helpers import RELEASE_1, assert_same_model, needs_posix, run_python, small_model
from numpy.testing import assert_array_equal

from gensim_jose import EncodedCorpus, JoSE


@pytest.mark.parametrize(
    "name", ["model.20261225-docs.npy", "model.deadbeef-syn1neg.npy", "model.20261225.partial"]
)
def test_a_user_s_file_beside_the_model_stays(model, tmp_path, name):
    (tmp_path / name).write_text("mine")
    for _ in range(2):
        model.save(tmp_path / "model")
    assert (tmp_path / name).read_text() == "mine"


def test_the_first_release_s_side_files_are_known_from_its_pickle(model, tmp_path):
    for file in RELEASE_1.glob("grown.model*"):
        shutil.copy(file, tmp_path)
    (tmp_path / "grown.model.05b4ae0b-notes.npy").write_text("mine")
    model.save(tmp_path / "grown.model")
    assert sorted(os.listdir(tmp_path)) == ["grown.model", "grown.model.05b4ae0b-notes.npy"]


def test_a_rename_that_changes_the_inode(model, tmp_path, monkeypatch):
    def copy_and_remove(source, target):
        shutil.copyfile(source, target)
        os.remove(source)

    monkeypatch.setattr(os, "replace", copy_and_remove)
    model.save(tmp_path / "model")
    assert_same_model(JoSE.load(tmp_path / "model"), model)


@pytest.mark.parametrize("owner", ["model", "model.wv"])
def test_the_next_write_clears_what_killed_ones_left(model, tmp_path, owner):
    code = """
        import os
        model = small_model(topical_documents())
        os.replace = lambda *_: os._exit(0)
        eval(sys.argv[2]).save(sys.argv[1])
    """
    for _ in range(2):
        run_python(code, tmp_path / "model.gz", owner)
    assert os.listdir(tmp_path)
    model.save(tmp_path / "model.gz")
    assert os.listdir(tmp_path) == ["model.gz"]


@needs_posix("chown")
@pytest.mark.skipif(hasattr(os, "geteuid") and os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize("name", ["model", "model.gz"])
def test_owner_and_group_are_kept(model, tmp_path, name):
    model.save(path := tmp_path / name)
    os.chown(path, 1234, 2345)
    path.chmod(0o640)
    model.save(path)
    found = {(s.st_uid, s.st_gid, s.st_mode & 0o777) for s in map(os.stat, tmp_path.iterdir())}
    assert found == {(1234, 2345, 0o640)}


@needs_posix("locks on folders")
@pytest.mark.timeout(20)
def test_a_lock_on_the_folder_stops_nothing(model, tmp_path):
    import fcntl

    descriptor = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    model.save(tmp_path / "model")
    assert_same_model(JoSE.load(tmp_path / "model"), model)
    os.close(descriptor)


@needs_posix("fork")
@pytest.mark.timeout(20)
def test_a_pool_that_forks_during_a_save_stops_nothing(model, documents, tmp_path):
    path, pools = tmp_path / "model", []
    model.save(path)
    files = len(os.listdir(tmp_path))

    class Forking:
        def __reduce__(self):
            pools.append(multiprocessing.get_context("fork").Pool(1))
            pools[0].apply(small_model(documents, seed=2).save, [path], {"sep_limit": 0})
            return int, ()

    model.note = Forking()
    try:
        model.save(path)
        assert_same_model(pools[0].apply(JoSE.load, [path]), model)
    finally:
        pools[0].terminate()
    assert len(os.listdir(tmp_path)) == files


def test_saves_that_overlap_leave_one_set_of_files(model, tmp_path):
    model.save(tmp_path / "model")
    files = len(os.listdir(tmp_path))
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: model.save(tmp_path / "model"), range(60)))
    model.save(tmp_path / "model")
    assert len(os.listdir(tmp_path)) == files


def test_a_script_s_hashfxn_is_not_stored(model, tmp_path):
    code = """
        def own_hash(text):
            return 1
        small_model(topical_documents(), hashfxn=own_hash).save(sys.argv[1])
    """
    run_python(code, tmp_path / "model")
    assert b"own_hash" not in (tmp_path / "model").read_bytes()
    assert_same_model(JoSE.load(tmp_path / "model"), model)


def test_a_released_model_that_names_a_script_s_hashfxn_loads(tmp_path):
    stored = (RELEASE_1 / "unfinished.model").read_bytes()
    assert stored.count(b"builtins\x94\x8c\x04hash") == 1
    (tmp_path / "model").write_bytes(
        stored.replace(b"builtins\x94\x8c\x04hash", b"__main__\x94\x8c\x04mine")
    )
    loaded = JoSE.load(tmp_path / "model")
    assert_same_model(loaded, JoSE.load(RELEASE_1 / "unfinished.model"))
    assert loaded.hashfxn is hash


@needs_posix("limit on file size")
def test_a_full_disk_names_the_file_and_the_cause(tmp_path):
    code = """
        import resource
        model = small_model(topical_documents(), vector_size=200)
        resource.setrlimit(resource.RLIMIT_FSIZE, (25_000, -1))
        try:
            model.save(sys.argv[1])
        except OSError as error:
            print(error)
    """
    printed = run_python(code, tmp_path / "model")
    assert "File too large; free some space" in printed
    assert str(tmp_path / "model") in printed


@pytest.mark.parametrize("sep_limit", [0, 10**9])
def test_a_failed_save_of_keyed_vectors_keeps_the_old_ones(model, tmp_path, sep_limit):
    model.wv.save(tmp_path / "wv", sep_limit=sep_limit)
    before, files = model.wv.vectors, sorted(os.listdir(tmp_path))
    model.wv.vectors, model.wv.note = np.zeros_like(before), (_ for _ in ())
    with pytest.raises(TypeError, match="pickle"):
        model.wv.save(tmp_path / "wv", sep_limit=sep_limit)
    assert_array_equal(KeyedVectors.load(str(tmp_path / "wv")).vectors, before)
    assert sorted(os.listdir(tmp_path)) == files


@pytest.mark.parametrize("folder", ["a b", "100%25"])
def test_file_urls_escaped_or_not(model, documents, tmp_path, folder):
    (tmp_path / folder).mkdir()
    path = tmp_path / folder / "model"
    model.save(path.as_uri())
    for location in (path, path.as_uri(), f"file://{path}"):
        assert_same_model(JoSE.load(location), model)
    assert len(EncodedCorpus.build(path.with_name("ids").as_uri(), documents)) == 60
