"""A removed document leaves nothing behind, and takes nothing else with it."""

import threading

import numpy as np
import pytest
from helpers import EachEpoch, small_model, topical_documents, train
from numpy.testing import assert_array_equal

from gensim_jose import JoSE


def test_nothing_of_it_is_in_the_next_save(run, tmp_path):
    lines = [f"key-{n},red sky {'!' * n},product-{n}" for n in range(9)]
    (tmp_path / "t.csv").write_text("\n".join(["id,text,product", *lines]))
    run("train", "t.csv", "-o", "model", "--keep-column", "product")
    (tmp_path / "t.csv").unlink()
    model = JoSE.load("model")
    traces = [b"key-8", b"product-8", b"!" * 8, model.dv["key-8"].tobytes()]

    def stored():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir())

    assert all(trace in stored() for trace in traces)
    model.remove_documents(["key-8", "key-2"])
    model.save("model")
    assert not any(trace in stored() for trace in traces)
    assert JoSE.load("model").records("key-3") == [{"tag": "key-3", "product": "product-3"}]


def test_the_others_keep_their_tags(model, documents, caplog, tmp_path):
    before = model.dv.vectors.copy()
    model.dv.vectors_lockf = np.float32(np.arange(60) != 9)
    model.dv.most_similar(0)
    model.remove_documents(np.array([3, 59, 3]))
    model.save(tmp_path / "model")
    for each in (model, JoSE.load(tmp_path / "model")):
        others = [tag for tag in range(59) if tag != 3]
        assert_array_equal(each.dv[others], before[others])
        assert {tag for tag, _ in each.dv.most_similar([before[3]], topn=99)} == set(others)
        with pytest.raises(KeyError):
            each.dv[3]
    assert model.add_documents([["w0_1"]]) == [60]
    train(model, documents)
    assert "skipped 2 tags" in caplog.text
    assert_array_equal(model.dv[9], before[9])


def test_it_is_all_or_nothing(model, documents):
    with pytest.raises(KeyError, match="'3'"):
        model.remove_documents([2, "3"])
    with pytest.raises(RuntimeError, match="being trained"):
        train(model, documents, callbacks=[EachEpoch(lambda live: live.remove_documents([2]))])
    with pytest.raises(TypeError, match="flatnonzero"):
        model.remove_documents(np.arange(60) > 50)
    assert len(model.dv) == 60
    model.remove_documents(range(60))
    assert model.dv.vectors.shape == (0, 16)
    assert model.add_documents(documents[:2]) == [0, 1]


def test_searches_go_on_meanwhile():
    model = small_model(topical_documents(300, 5, tag=str), epochs=1)
    last = model.dv["299"].copy()
    removing = threading.Thread(target=lambda: [model.remove_documents(str(n)) for n in range(290)])
    removing.start()
    while removing.is_alive():
        assert_array_equal(model.dv["299"], last)
        assert model.dv.most_similar([last], topn=1)[0][0] == "299"
    assert len(model.dv) == 10
