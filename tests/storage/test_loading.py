"""Whatever was saved can be loaded."""

import datetime
import gc
import io
import pathlib
import pickle
import time
import zoneinfo
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from gensim.models.doc2vec import TaggedDocument
from gensim.similarities import WordEmbeddingSimilarityIndex
from helpers import assert_same_model, small_model

from gensim_jose import JoSE
from gensim_jose.storage.unpickling import Unpickler, untrusted_names


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_load_takes_a_pickle(model, tmp_path, protocol):
    (tmp_path / "model").write_bytes(pickle.dumps(model, protocol))
    assert_same_model(JoSE.load(tmp_path / "model"), model)


@pytest.mark.parametrize(
    "tag",
    [
        pd.Timestamp("2025-07-01"),
        pd.Timestamp("2025-07-01", tz="UTC"),
        pd.Timestamp("2025-07-01", tz="Europe/Oslo"),
        pd.Timedelta(days=1),
        pd.Period("2025-07", "M"),
        pd.Period("2025Q3"),
        pd.Interval(1, 2),
        np.datetime64("2025-07-01"),
        datetime.datetime(2025, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo")),
    ],
    ids=repr,
)
def test_tags_and_attributes_of_common_types(documents, tmp_path, tag):
    model = small_model([*documents, TaggedDocument(["w0_0"], [tag])])
    model.notes = [pd.NaT, pd.NA, pathlib.Path("a"), np.complex64(1)]
    model.save(tmp_path / "model")
    loaded = JoSE.load(tmp_path / "model")
    assert (loaded.dv.index_to_key[-1], repr(loaded.notes)) == (tag, repr(model.notes))


@pytest.mark.parametrize(
    ("value", "own", "other"),
    [
        (pathlib.PurePosixPath("a"), b"pathlib\n", b"pathlib._local\n"),
        (np.float32(2), b"numpy.core.", b"numpy._core."),
        (np.float32(2), b"numpy._core.", b"numpy.core."),
    ],
)
def test_modules_that_other_versions_name_otherwise(value, own, other):
    data = pickle.dumps(value, 2).replace(own, other)
    assert Unpickler(io.BytesIO(data), trusted=False).read() == value


def test_getattr_reaches_nothing_but_a_time_zone():
    assert untrusted_names(pickle.dumps("a".upper)) == ["builtins.getattr"]


def test_saving_says_if_loading_will_need_trust(model, tmp_path, caplog):
    model.notes = np.random.default_rng(0)
    model.save(tmp_path / "model")
    assert "trusted=True" in caplog.text


def test_a_gensim_object_that_holds_large_documents_is_saved(model, tmp_path):
    index = WordEmbeddingSimilarityIndex(model.dv)
    index.save(str(tmp_path / "index"), sep_limit=1)
    loaded = WordEmbeddingSimilarityIndex.load(str(tmp_path / "index"), mmap="r")
    assert (loaded.keyedvectors.vectors == model.dv.vectors).all()


def test_threads_load_while_garbage_is_collected(model, tmp_path):
    model.save(tmp_path / "model")
    threshold = gc.get_threshold()
    gc.callbacks.append(pause := lambda *_: time.sleep(1e-5))
    gc.set_threshold(20, 1000, 1000)
    try:
        with ThreadPoolExecutor(4) as pool:
            loaded = list(pool.map(JoSE.load, [tmp_path / "model"] * 40))
    finally:
        gc.callbacks.remove(pause)
        gc.set_threshold(*threshold)
    for each in loaded:
        assert_same_model(each, model)
