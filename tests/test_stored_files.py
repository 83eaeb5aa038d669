"""What the first release stored opens whole, and works as it did. Never regenerate its files."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import RELEASE_1, assert_as_released, assert_on_sphere, released, train
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from gensim_jose import JoSE
from gensim_jose.topics import Topic

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def unpickled(name):
    return pickle.loads((RELEASE_1 / f"{name}.pickle").read_bytes())


def corpus_for(model):
    lines = (RELEASE_1 / "corpus.txt").read_text("utf-8").splitlines()
    return [TaggedDocument(model.tokenize(line), [n]) for n, line in enumerate(lines)]


@pytest.mark.parametrize("mmap", [None, "r"])
@pytest.mark.parametrize("name", ["grown", "unfinished"])
def test_a_model_has_its_contents_tokens_and_space(name, mmap):
    assert_as_released(JoSE.load(RELEASE_1 / f"{name}.model", mmap=mmap), name, atol=0)


def test_a_model_keeps_all_that_when_it_is_saved_again(tmp_path):
    folder = Path(shutil.copytree(RELEASE_1, tmp_path / "copy"))
    JoSE.load(folder / "grown.model").save(folder / "grown.model")
    assert_as_released(JoSE.load(folder / "grown.model"), "grown", atol=0)


def test_a_grown_model_is_searched_grown_and_trained():
    model = JoSE.load(RELEASE_1 / "grown.model")
    words = released()["grown"]["tokens"][1]
    assert model.dv.most_similar([model.infer_vector(words)])[0] == (500, pytest.approx(1))
    model.add_documents([TaggedDocument(words, ["again"])])
    assert_allclose(model.dv["again"], model.dv[500], atol=1e-5)
    train(model, corpus_for(model))
    assert len(model.epoch_losses) == 6
    assert_on_sphere(model)


def test_an_unfinished_run_ends_as_it_would_have():
    model = JoSE.load(RELEASE_1 / "unfinished.model")
    train(model, corpus_for(model))
    assert_as_released(model, "resumed", atol=1e-4)


def test_a_vectorizer_transforms_and_can_be_fitted_again():
    vectorizer, expected = unpickled("vectorizer"), released()["vectorizer"]
    assert vectorizer.get_params().items() >= expected["params"].items()
    assert_allclose(vectorizer.transform(released()["queries"]), expected["vectors"], atol=1e-5)
    assert len(vectorizer.get_feature_names_out()) == 6
    assert clone(vectorizer).fit_transform(released()["queries"]).shape == (4, 6)


def test_the_clusterers_predict():
    rows = np.float32(released()["grown"]["dv"])
    kmeans, mixture = unpickled("kmeans"), unpickled("mixture")
    assert_array_equal(kmeans.labels_, released()["kmeans"]["labels"])
    assert_array_equal(kmeans.predict(rows), kmeans.labels_)
    assert_allclose(kmeans.transform(rows), released()["kmeans"]["distances"], atol=1e-6)
    assert_array_equal(mixture.predict(rows), released()["mixture"]["labels"])
    assert_allclose(mixture.score_samples(rows), released()["mixture"]["densities"], atol=1e-4)


def test_topics_have_every_field():
    topics = unpickled("topics")
    assert {type(topic) for topic in topics} == {Topic}
    as_json = json.dumps([vars(topic) for topic in topics], default=lambda array: array.tolist())
    assert json.loads(as_json) == released()["topics"]
    rows = np.float32(released()["grown"]["dv"])
    for topic in topics:
        assert np.mean(rows[topic.rows] @ topic.center) == pytest.approx(topic.tightness, abs=1e-5)
