"""What each release stored opens whole, and works as it did. Never regenerate its files."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import RELEASE_2, assert_as_released, assert_on_sphere, each_release, released, train
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from gensim_jose import EncodedCorpus, JoSE
from gensim_jose.core.compat import strict_zip
from gensim_jose.topics import Topic, TopicModel

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def unpickled(release, name):
    return pickle.loads((release / f"{name}.pickle").read_bytes())


def as_json(value):
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def corpus_for(release, model):
    lines = (release / "corpus.txt").read_text("utf-8").splitlines()
    return [TaggedDocument(model.tokenize(line), [n]) for n, line in enumerate(lines)]


@pytest.mark.parametrize("mmap", [None, "r"])
@pytest.mark.parametrize("name", ["grown", "unfinished"])
@each_release
def test_a_model_has_its_contents_tokens_and_space(release, name, mmap):
    assert_as_released(JoSE.load(release / f"{name}.model", mmap=mmap), release, name, atol=0)


@each_release
def test_a_model_keeps_all_that_when_it_is_saved_again(release, tmp_path):
    folder = Path(shutil.copytree(release, tmp_path / "copy"))
    JoSE.load(folder / "grown.model").save(folder / "grown.model")
    assert_as_released(JoSE.load(folder / "grown.model"), release, "grown", atol=0)


@each_release
def test_a_grown_model_is_searched_grown_and_trained(release):
    model = JoSE.load(release / "grown.model")
    words = released(release)["grown"]["tokens"][1]
    assert model.dv.most_similar([model.infer_vector(words)])[0] == (500, pytest.approx(1))
    model.add_documents([TaggedDocument(words, ["again"])])
    assert_allclose(model.dv["again"], model.dv[500], atol=1e-5)
    train(model, corpus_for(release, model))
    assert len(model.epoch_losses) == 6
    assert_on_sphere(model)


@each_release
def test_an_unfinished_run_ends_as_it_would_have(release):
    model = JoSE.load(release / "unfinished.model")
    train(model, corpus_for(release, model))
    assert_as_released(model, release, "resumed", atol=1e-4)


@each_release
def test_a_vectorizer_transforms_and_can_be_fitted_again(release):
    vectorizer, expected = unpickled(release, "vectorizer"), released(release)["vectorizer"]
    assert vectorizer.get_params().items() >= expected["params"].items()
    assert_allclose(
        vectorizer.transform(released(release)["queries"]), expected["vectors"], atol=1e-5
    )
    assert len(vectorizer.get_feature_names_out()) == 6
    assert clone(vectorizer).fit_transform(released(release)["queries"]).shape == (4, 6)


@each_release
def test_the_clusterers_predict(release):
    rows = np.float32(released(release)["grown"]["dv"])
    kmeans, mixture = unpickled(release, "kmeans"), unpickled(release, "mixture")
    assert_array_equal(kmeans.labels_, released(release)["kmeans"]["labels"])
    assert_array_equal(kmeans.predict(rows), kmeans.labels_)
    assert_allclose(kmeans.transform(rows), released(release)["kmeans"]["distances"], atol=1e-6)
    assert_array_equal(mixture.predict(rows), released(release)["mixture"]["labels"])
    assert_allclose(
        mixture.score_samples(rows), released(release)["mixture"]["densities"], atol=1e-4
    )


@each_release
def test_topics_have_every_field(release):
    topics = unpickled(release, "topics")
    assert {type(topic) for topic in topics} == {Topic}
    assert as_json([vars(topic) for topic in topics]) == released(release)["topics"]
    rows = np.float32(released(release)["grown"]["dv"])
    for topic in topics:
        assert np.mean(rows[topic.rows] @ topic.center) == pytest.approx(topic.tightness, abs=1e-5)


def test_a_table_s_model_has_its_columns_subwords_and_positions():
    model, expected = JoSE.load(RELEASE_2 / "table.model"), released(RELEASE_2)["table's own"]
    assert_as_released(model, RELEASE_2, "table", atol=0)
    assert model.records(model.dv.index_to_key) == expected["records"]
    assert_allclose(model.wv["launches"], expected["guess"], atol=1e-5)
    assert model.add_documents(["soup"]) == expected["next tags"]


@pytest.mark.parametrize("is_pickled", [False, True])
def test_stored_topics_have_their_names_edits_and_centres(is_pickled):
    model, expected = JoSE.load(RELEASE_2 / "table.model"), released(RELEASE_2)["stored topics"]
    topics = TopicModel.load(RELEASE_2 / "topics.json", model)
    if is_pickled:
        topics = unpickled(RELEASE_2, "topic-model").assign(model)
    for topic, stored in strict_zip(topics.topics_, expected["topics"]):
        assert as_json([topic.number, topic.name, topic.size, topic.words]) == stored
    assert (
        topics.labels_.tolist() == topics.predict(model.dv.vectors).tolist() == expected["labels"]
    )


def test_a_stored_index_finds_the_same():
    search, expected = pytest.importorskip("gensim_jose.search"), released(RELEASE_2)
    index = search.SearchIndex.load(
        RELEASE_2 / "search.index", JoSE.load(RELEASE_2 / "table.model")
    )
    found = index.search(expected["queries"][:2], topn=3, where={"shop": "north"})
    assert_allclose(found, expected["hits"], atol=1e-4)


def test_an_encoded_table_trains_as_it_did():
    expected = released(RELEASE_2)
    with EncodedCorpus(RELEASE_2 / "table.ids") as corpus:
        model = JoSE(corpus, **expected["settings"])
    # The order of equally frequent words is gensim's, and differs between its versions.
    counts = {word: model.wv.get_vecattr(word, "count") for word in model.wv.index_to_key}
    assert counts == dict(strict_zip(expected["table"]["words"], expected["table"]["counts"]))
    assert model.tokenizer == "words+chars"
    assert model.records(expected["table"]["tags"]) == expected["table's own"]["records"]
