"""Windows' rules for files: its own where the tests run on it, and a strict mock everywhere.

Wine is more lenient than Windows, so the mock is laid over it too.
"""

import errno
import gc
import mmap
import os
import sys
import tempfile
import threading
import weakref
from pathlib import Path

import pytest
from gensim.models import KeyedVectors
from helpers import assert_same_model, small_model, write_lines
from numpy.testing import assert_array_equal

from gensim_jose import Collection, EncodedCorpus, JoSE
from gensim_jose.storage import files, windows

IN_USE = "in use"


@pytest.fixture(autouse=True)
def windows_rules(monkeypatch):
    """No file that this process has open or mapped is replaced, renamed or deleted."""
    holders = weakref.WeakKeyDictionary()
    real_open, real_map = open, mmap.mmap

    def identity(file):
        status = os.stat(file)
        return status.st_dev, status.st_ino

    def noting_open(*arguments, **options):
        stream = real_open(*arguments, **options)
        holders[stream] = identity(stream.fileno())
        return stream

    def noting_map(descriptor, *arguments, **options):
        mapping = real_map(descriptor, *arguments, **options)
        holders[mapping] = identity(descriptor)
        return mapping

    def refusing(function):
        def call(*paths, **options):
            held = {file for holder, file in list(holders.items()) if not holder.closed}
            if any(os.path.exists(path) and identity(path) in held for path in paths):
                raise PermissionError(errno.EACCES, "Access is denied", str(paths[0]))
            return function(*paths, **options)

        return call

    monkeypatch.setattr("builtins.open", noting_open)
    monkeypatch.setattr(mmap, "mmap", noting_map)
    monkeypatch.setattr(os, "replace", refusing(os.replace))
    monkeypatch.setattr(os, "rename", refusing(os.rename))
    monkeypatch.setattr(Path, "unlink", refusing(Path.unlink))
    monkeypatch.setattr(windows, "IS_WINDOWS", True)
    monkeypatch.setattr(windows, "RETRY_SECONDS", 0.05)


def test_a_mapped_model_is_kept_whole_until_it_is_free(model, documents, tmp_path):
    model.save(path := tmp_path / "model")
    mapped, other = JoSE.load(path, mmap="r"), small_model(documents, seed=2)
    with pytest.raises(PermissionError, match=IN_USE):
        other.save(path)
    assert_same_model(JoSE.load(path), model)
    del mapped
    other.save(path)
    assert os.listdir(tmp_path) == ["model"]


def test_a_mapped_collection_can_be_changed_after_a_search(documents, tmp_path):
    texts = [" ".join(document.words) for document in documents]
    Collection.create(tmp_path / "model", texts, vector_size=16, min_count=1, epochs=1)
    collection = Collection.open(tmp_path / "model", mmap="r")
    (hit,) = collection.search(texts[0], topn=1)
    collection.remove(hit["id"])
    assert len(collection) == len(texts) - 1


@pytest.mark.parametrize("name", ["model", "model.gz"])
@pytest.mark.parametrize("is_opened_meanwhile", [False, True])
def test_a_model_that_stays_open_is_kept_whole(
    model, documents, tmp_path, name, is_opened_meanwhile
):
    model.save(path := tmp_path / name)
    before, new, streams = sorted(os.listdir(tmp_path)), small_model(documents, seed=2), []

    class Opening:
        def __reduce__(self):
            streams.append(open(path, "rb"))  # noqa: SIM115
            return int, ()

    new.note = Opening() if is_opened_meanwhile else Opening().__reduce__()
    with pytest.raises(PermissionError, match=IN_USE):
        new.save(path)
    streams[0].close()
    assert_same_model(JoSE.load(path), model)
    assert sorted(os.listdir(tmp_path)) == before


def test_a_save_waits_for_a_reader_that_soon_leaves(model, documents, tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "RETRY_SECONDS", 60)
    model.save(path := tmp_path / "model")
    new = small_model(documents, seed=2)
    with open(path, "rb") as stream:
        threading.Timer(0.2, stream.close).start()
        new.save(path)
    assert_same_model(JoSE.load(path), new)


def test_a_load_waits_out_the_moment_of_replacing(model, tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "RETRY_SECONDS", 60)
    model.save(tmp_path / "model")
    calls, real_open = [], open

    def every_other_time(path, *arguments, **options):
        calls.append(Path(path).name)
        if calls[-1] == "model" and calls.count("model") % 2:
            raise PermissionError(errno.EACCES, "Access is denied", str(path))
        return real_open(path, *arguments, **options)

    monkeypatch.setattr("builtins.open", every_other_time)
    assert_same_model(JoSE.load(tmp_path / "model"), model)


def test_mapped_keyed_vectors_are_not_replaced_in_part(model, documents, tmp_path):
    path = str(tmp_path / "wv")
    model.wv.save(path, sep_limit=0)
    before, mapped = sorted(os.listdir(tmp_path)), KeyedVectors.load(path, mmap="r")
    with pytest.raises(PermissionError, match=IN_USE):
        small_model(documents[:2]).wv.save(path, sep_limit=0)
    assert_array_equal(KeyedVectors.load(path)[mapped.index_to_key], model.wv.vectors)
    assert sorted(os.listdir(tmp_path)) == before


def test_an_encoded_corpus_is_built_again_once_it_is_closed(documents, tmp_path):
    corpus = EncodedCorpus.build(tmp_path / "ids", documents)
    with pytest.raises(PermissionError, match=IN_USE):
        EncodedCorpus.build(tmp_path / "ids", iter(pytest.fail, None))
    corpus.close()
    assert len(EncodedCorpus.build(tmp_path / "ids", documents[:5])) == 5


def test_a_target_that_a_program_has_open_is_refused_before_the_work(run, tmp_path):
    (tmp_path / "empty.txt").write_text("")
    with open(tmp_path / "model", "wb"):
        assert IN_USE in run("train", "empty.txt", "-o", "model", status=1)


def test_a_read_only_target_is_refused(model, tmp_path, monkeypatch):
    model.save(path := tmp_path / "model")
    path.chmod(0o444)
    if sys.platform != "win32":  # root may write anything
        monkeypatch.setattr(os, "access", lambda file, _: os.stat(file).st_mode & 0o200)
    with pytest.raises(PermissionError, match="read-only"):
        model.save(path)
    assert os.listdir(tmp_path) == ["model"]


@pytest.mark.parametrize("name", ["model 12:30", "model?", "a|b", "model.", "aux.model", "CON"])
def test_a_name_that_windows_forbids_is_refused(run, model, tmp_path, name):
    (tmp_path / "empty.txt").write_text("")
    assert "Windows allows no" in run("train", "empty.txt", "-o", name, status=1)
    with pytest.raises(OSError, match="Windows"):
        model.save(name)
    with pytest.raises(OSError, match="Windows"):
        model.wv.save_word2vec_format(name, append=True)
    assert os.listdir(tmp_path) == ["empty.txt"]


def test_a_folder_is_called_a_folder(model, tmp_path):
    for call in (model.save, JoSE.load, EncodedCorpus):
        with pytest.raises(IsADirectoryError):
            call(tmp_path)


def test_a_folder_that_takes_no_files_never_reaches_tempfile(documents, tmp_path, monkeypatch):
    """There, it would be tried two billion times."""

    def refuse(path, *_):
        raise PermissionError(errno.EACCES, "Access is denied", str(path))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "mkdir", refuse)
        patch.setattr(tempfile, "SpooledTemporaryFile", pytest.fail)
        patch.setattr(tempfile, "TemporaryFile", pytest.fail)
        with pytest.raises(PermissionError, match="Access is denied"):
            small_model(documents, temp_dir=tmp_path)
        with pytest.raises(PermissionError, match="folder"):
            files.check_writable(tmp_path / "model")


def test_scratch_files_leave_nothing_behind(documents, tmp_path, monkeypatch):
    monkeypatch.setattr("gensim_jose.corpus.encoded.MEMORY_BYTES", 1)
    (folder := tmp_path / "scratch").mkdir()
    corpus = write_lines(tmp_path / "corpus.txt", documents)
    assert_same_model(small_model(corpus_file=corpus, temp_dir=folder), small_model(documents))
    gc.collect()
    assert not os.listdir(folder)
