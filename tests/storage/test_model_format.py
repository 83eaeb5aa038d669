"""A model is one file of plain data, and loading it runs no code."""

import datetime
import io
import os
import pickle
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from gensim.models import Doc2Vec
from gensim.models.doc2vec import TaggedDocument
from helpers import (
    RELEASE_1,
    RELEASE_2,
    assert_same_model,
    copy_old_model,
    previews_of,
    small_model,
    train,
)
from numpy.testing import assert_array_equal

from gensim_jose import JoSE, TableCorpus
from gensim_jose.plugin import persistence
from gensim_jose.search import SearchIndex
from gensim_jose.topics import TopicModel


class Calls:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


class Mine(JoSE):
    pass


def old_pickle(**changes):
    """Return a released model's pickle, with some attributes changed."""

    class State:
        pass

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            return (lambda *_: State()) if name == "new_model" else super().find_class(module, name)

    state = vars(Reader(io.BytesIO((RELEASE_2 / "unfinished.model").read_bytes())).load())
    stored = Calls(persistence.new_model, JoSE, 2)
    stored.reduced += (state | {name: change(state) for name, change in changes.items()},)
    return pickle.dumps(stored)


def test_it_is_one_zip_of_json_and_arrays_that_can_be_mapped(tmp_path):
    model = Mine([TaggedDocument(["a", 7], [("post", 1), np.str_("b")])], min_count=1)
    model.save(tmp_path / "model")
    assert os.listdir(tmp_path) == ["model"]
    names = zipfile.ZipFile(tmp_path / "model").namelist()
    assert {name.rpartition(".")[2] for name in names} == {"json", "npy"}
    assert b"Mine" not in (tmp_path / "model").read_bytes().replace(b"Mine<", b"")
    loaded = Mine.load(tmp_path / "model", mmap="r")
    assert type(loaded) is Mine
    assert_same_model(loaded, model)
    for matrix in (loaded.wv.vectors, loaded.syn1neg, loaded.dv.vectors):
        assert isinstance(matrix, np.memmap)
        assert matrix.ctypes.data % 64 == 0


def test_training_a_writeable_map_leaves_the_file_whole(model, documents, tmp_path):
    model.save(tmp_path / "model")
    train(JoSE.load(tmp_path / "model", mmap="r+"), documents)
    assert_same_model(JoSE.load(tmp_path / "model"), model)


def test_plain_values_that_json_cannot_hold_come_back(tmp_path):
    model = small_model([TaggedDocument(["a"], [datetime.date(2024, 1, 2), frozenset([1])])])
    model.notes = notes = {
        1: {b"x"},
        "$array": (np.float32(2), np.arange(2).astype(object).tolist()),
    }
    model.save(tmp_path / "model")
    loaded = JoSE.load(tmp_path / "model")
    assert_same_model(loaded, model)
    assert loaded.notes == notes


@pytest.mark.parametrize("where", ["alone", "format 2", "format 3"])
def test_a_pickle_that_calls_a_function_is_refused_unless_trusted(model, tmp_path, where):
    trap, path = Calls(os.mkdir, str(tmp_path / "ran")), tmp_path / "model"
    if where == "format 3":
        model.note = trap
        model.save(path)
    else:
        path.write_bytes(
            pickle.dumps(trap) if where == "alone" else old_pickle(note=lambda _: trap)
        )
    with pytest.raises(ValueError, match=r"\.mkdir.*trusted=True"):
        JoSE.load(path)
    assert not (tmp_path / "ran").exists()
    if where != "alone":
        assert JoSE.load(path, trusted=True).note is None
        assert (tmp_path / "ran").exists()


def test_the_classes_that_a_model_may_name_cannot_be_made_to_touch_files(tmp_path):
    for trap in (Calls(np.memmap, str(tmp_path / "ran"), "u1", "w+", 0, 9), Calls(JoSE)):
        (tmp_path / "model").write_bytes(old_pickle(note=lambda _, trap=trap: trap))
        with pytest.raises(ValueError, match="JoSE"):
            JoSE.load(tmp_path / "model")
    assert os.listdir(tmp_path) == ["model"]


def test_a_save_replaces_no_file_of_another_kind(model, documents, tmp_path):
    SearchIndex(model, documents).save(tmp_path / "index.gz")
    model.save(tmp_path / "model")
    with pytest.raises(FileExistsError, match="a search index"):
        model.save(tmp_path / "index.gz")
    with pytest.raises(FileExistsError, match="a model"):
        TopicModel(2).fit(model).save(tmp_path / "model")


def test_an_old_model_loads_through_gensim_too(tmp_path):
    old, _ = copy_old_model(tmp_path)
    assert_same_model(Doc2Vec.load(str(old)), JoSE.load(old))


def test_an_old_model_s_previews_move_to_their_own_file(tmp_path):
    (tmp_path / "model").write_bytes(old_pickle(_previews=lambda _: {2: "Dear Sir", 3: "Hello"}))
    model = JoSE.load(tmp_path / "model")
    model.remove_documents(3)
    model.save(tmp_path / "model")
    assert b"Dear Sir" not in (tmp_path / "model").read_bytes()
    assert set(previews_of(tmp_path / "model").items()) >= {(2, "Dear Sir"), (3, "")}


@pytest.mark.parametrize("was_updated", [False, True])
def test_the_first_format_s_labels_are_told_by_their_counts(tmp_path, was_updated):
    def dv(state):
        state["dv"].expandos.pop("is_label")
        state["dv"].expandos["doc_count"][0] = 18
        return state["dv"]

    events = [{"msg": "added 0 new words"}] * was_updated
    stored = old_pickle(dv=dv, corpus_count=lambda _: 18, lifecycle_events=lambda _: events)
    assert pickle.loads(stored).dv.is_label.sum() == (not was_updated)


@pytest.mark.parametrize("release", [RELEASE_1, RELEASE_2], ids=["1", "2"])
def test_an_old_model_learns_its_texts_from_a_corpus_of_the_same_lengths(release, caplog):
    lines = (release / "corpus.txt").read_text("utf-8").splitlines()
    model = JoSE.load(release / "unfinished.model")
    before = model.dv.vectors.copy()
    train(model, lines[::-1], start_alpha=0.01)
    assert_array_equal(model.dv.vectors, before)
    train(model, lines, start_alpha=0.01)
    assert model.add_documents([*lines, "soup"]) == [19]


def test_old_files_follow_a_removal_and_are_saved_anew(tmp_path):
    folder = shutil.copytree(RELEASE_2, tmp_path / "copy")
    model = JoSE.load(folder / "table.model")
    index, topics = (
        SearchIndex.load(folder / "search.index", model),
        TopicModel.load(folder / "topics.json", model),
    )
    labels, (best, _), *_ = topics.labels_, *index.search("soup")
    model.remove_documents(best)
    for each, name in ((model, "table.model"), (index, "search.index"), (topics, "topics.json")):
        each.save(folder / name)
    model = JoSE.load(folder / "table.model")
    again = SearchIndex.load(folder / "search.index", model)
    assert again.search("soups", where={"shop": "north"}) == index.search(
        "soups", where={"shop": "north"}
    )
    assert len(again) == 16
    labels[best] = -1
    assert_array_equal(TopicModel.load(folder / "topics.json", model).labels_, labels)
    with pytest.raises(ValueError, match="another space"):
        SearchIndex.load(RELEASE_2 / "search.index", JoSE.load(RELEASE_1 / "grown.model"))


def test_a_document_added_by_hand_has_no_kept_values():
    model = small_model(TableCorpus(pd.DataFrame({"text": ["a b"], "shop": [1]}), keep="shop"))
    model.dv.add_vector("new", np.ones(16))
    assert model.records("new") == [{"tag": "new", "shop": None}]
