"""Topics from labelled documents, and the neighbours' vote."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import small_model, topical_documents
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.topics import TopicModel, voting

NAMES = ["Refunds", "Delivery", "Login", "Praise"]
EXAMPLES = {f"t{n}": NAMES[n % 4] for n in range(8)}
TRUTH = NAMES * 50


@pytest.fixture
def documents():
    return topical_documents(200, tag="t{}".format)


def names_of(topics):
    return [topics[number].name if number >= 0 else None for number in topics.labels_]


def test_every_row_gets_a_name_and_a_confidence(model):
    topics = TopicModel().fit(model, examples=pd.Series(EXAMPLES | {"t9": None, "t10": " "}))
    assert names_of(topics) == TRUTH
    assert (topics.confidences_[:8] == 1).all()
    assert ((topics.confidences_[8:] > 0.5) & (topics.confidences_[8:] < 1)).all()


def test_an_example_keeps_its_name_against_its_neighbours(model):
    topics = TopicModel().fit(model, examples=EXAMPLES | {"t8": "Login"})
    assert names_of(topics)[8] == names_of(topics.fit(model))[8] == "Login"


def test_they_are_saved_placed_edited_and_refitted(model, documents, tmp_path):
    first = TopicModel().fit(model, examples=EXAMPLES)
    first.save(tmp_path / "topics")
    for topics in (TopicModel.load(tmp_path / "topics", model), pickle.loads(pickle.dumps(first))):
        assert_allclose(topics.assign(model).confidences_, first.confidences_, atol=1e-3)
    new = [words for words, _ in topical_documents(8, seed=5)]
    labels, confidences = topics.predict(new, min_fit=-1, return_confidence=True)
    assert [topics[number].name for number in labels] == NAMES * 2
    assert (confidences > 0.5).all()
    login, praise = first.labels_[2:4]
    topics.merge([login, praise])
    parts = topics.split(first.labels_[0])
    topics.fit(small_model(documents[::-1], seed=7, vector_size=20))
    assert (topics.new_topics_, topics.ended_topics_) == ([], [])
    labels = topics.labels_[::-1]
    assert set(labels[::4]) == set(parts)
    assert set(labels[2::4]) == set(labels[3::4]) == {login}


def test_more_examples_keep_the_numbers(model):
    topics = TopicModel().fit(model, examples={t: n for t, n in EXAMPLES.items() if n != "Login"})
    before = {topic.name: topic.number for topic in topics.topics_}
    topics.fit(model, examples={"t2": "Login", "t6": "LOGIN", "t10": "Login"})
    assert names_of(topics) == TRUTH
    assert {topic.name: topic.number for topic in topics.topics_} == before | {"Login": 3}
    assert topics.new_topics_ == [3]


def test_named_clusters_outlast_examples_of_other_names(model):
    topics = TopicModel(4).fit(model)
    number = topics.labels_[3]
    topics.rename({number: "Praise"})
    topics.fit(model, examples={tag: name for tag, name in EXAMPLES.items() if name != "Praise"})
    assert names_of(topics) == TRUTH
    assert topics.labels_[3] == number
    assert len(topics.set_params(n_topics=2).fit(model).topics_) == 2


def test_a_series_cannot_name_rows_by_an_index_that_the_model_never_saw(documents):
    frame = pd.DataFrame({"text": [words for words, _ in documents], "label": TRUTH})[::-1]
    with pytest.raises(ValueError, match="reset_index"):
        TopicModel().fit(small_model(frame["text"]), examples=frame["label"][:8])
    frame = frame.reset_index()
    topics = TopicModel().fit(small_model(frame["text"]), examples=frame["label"][:8])
    assert names_of(topics) == frame["label"].tolist()


def test_a_topic_outlasts_its_examples_which_leave_no_trace(model, tmp_path):
    topics = TopicModel().fit(model, examples=EXAMPLES)
    model.remove_documents(["t0", "t4"])
    topics.save(tmp_path / "topics")
    assert '"t4"' not in (tmp_path / "topics").read_text()
    assert names_of(topics.fit(model)) == TRUTH[1:4] + TRUTH[5:]


def test_a_new_subject_joins_them(model):
    topics = TopicModel().fit(model, examples=EXAMPLES)
    new = topical_documents(80, tag="n{}".format, seed=3)
    new += topical_documents(100, tag="s{}".format, prefix="x", seed=4)[::4]
    model.build_vocab(new, update=True)
    model.train(new, total_examples=len(new), epochs=model.epochs)
    for _ in range(2):
        names = names_of(topics.fit(model))[:280]
        assert all(name in (wanted, None) for name, wanted in zip(names, NAMES * 70))
        assert names.count(None) <= 8  # one in twenty new rows is expected to be an outlier
        assert set(topics.labels_[280:]) == {4}


@pytest.mark.parametrize("count", [1, 2])
def test_rows_like_no_example_can_stay_out(model, documents, count, tmp_path):
    examples = {f"t{n}": NAMES[n % 4] for n in range(120) if n % 4 < count}
    TopicModel().fit(model, examples=examples, allow_none=True).save(tmp_path / "topics")
    topics = TopicModel.load(tmp_path / "topics", model)
    wanted = [name if name in NAMES[:count] else None for name in TRUTH]
    assert np.mean(np.array(names_of(topics)) == wanted) > 0.95
    assert_array_equal(topics.predict(documents), topics.labels_)
    assert_array_equal(topics.predict([words for words, _ in topical_documents(4, seed=5)])[2:], -1)
    assert names_of(topics.fit(model))[2::4] == [None] * 50


def test_the_rows_to_label_are_where_no_example_is(model):
    topics = TopicModel().fit(model, examples={t: n for t, n in EXAMPLES.items() if n != "Login"})
    tags = topics.to_label(5)
    assert len(set(tags)) == 5
    assert int(tags[0][1:]) % 4 == 2
    assert not {"t0", "t1"} & set(topics.to_label(1000))


@pytest.mark.parametrize(
    ("examples", "error", "says"),
    [
        ({"t0": "a", "absent": "b"}, KeyError, "absent"),
        ({"t0": "a", "t1": "a"}, ValueError, "allow_none"),
        (["t0", "t1"], TypeError, "dict"),
        (pd.Series(["a", "b", "b"], ["t0", "t0", "t1"]), ValueError, "t0"),
    ],
)
def test_bad_examples_leave_the_topics_as_they_were(model, examples, error, says):
    topics = TopicModel(4).fit(model)
    before = topics.labels_
    with pytest.raises(error, match=says):
        topics.fit(model, examples=examples)
    assert_array_equal(topics.labels_, before)


def test_the_command_takes_examples_and_lists_rows_to_label(run, documents):
    texts = [" ".join(words).replace("_", "x") for words, _ in documents]
    frame = pd.DataFrame({"Key": [f"t{n}" for n in range(200)], "text": texts})
    frame.to_csv("all.csv", index=False)
    pd.DataFrame(EXAMPLES.items(), columns=["Key", "label"]).to_csv(
        "known.csv", sep=";", index=False
    )
    run("train", "all.csv", "-o", "model", "--id-column", "Key", "--workers", 1)
    command = ["topics", "model", "--examples", "known.csv", "--save", "topics.json"]
    run(*command, "--to-label", "next.csv")
    doubtful = pd.read_csv("next.csv", dtype=str)
    doubtful.loc[0, "label"] = doubtful.loc[0, "guess"]
    doubtful.to_csv("next.csv", index=False)
    assert "next.csv" in run(*command, "--to-label", "next.csv", status=1)
    run(*command, "--examples", "next.csv", "--load", "topics.json", "--csv", "members.csv")
    members = pd.read_csv("members.csv", index_col="id")
    assert members["topic_name"].tolist() == TRUTH
    assert members.loc[doubtful["id"][0], "topic_confidence"] == 1
    run("place", "model", "topics.json", "all.csv", "-o", "placed.csv")
    assert_allclose(
        pd.read_csv("placed.csv")["topic_confidence"], members["topic_confidence"], atol=2e-3
    )
    assert "-k" in run(*command, "-k", 3, status=1)
    frame.assign(label=TRUTH)[["text", "label"]][:8][::-1].to_csv("texts.csv")
    Path("escaped.csv").write_text("id,label\nt0,'+Fee\nt4,+Fee\n")
    run("topics", "model", "--examples", "texts.csv", "--csv", "members.csv")
    assert pd.read_csv("members.csv")["topic_name"].tolist() == TRUTH
    found = run("topics", "model", "--load", "topics.json", "--examples", "escaped.csv", "--json")
    assert {topic["name"] for topic in found} >= {"+Fee", *NAMES[1:]}
    assert "'+Fee" not in {topic["name"] for topic in found}


def test_equal_texts_share_a_topic_and_predict_agrees(lee):
    texts = [words[:25] for words, _ in lee] * 2
    model = JoSE(texts, workers=1, min_count=2)
    topics = TopicModel(20).fit(model)
    for change in (lambda: None, lambda: topics.split(0), lambda: topics.fit(model)):
        change()
        assert_array_equal(topics.labels_[:300], topics.labels_[300:])
        assert_array_equal(topics.predict(texts), topics.labels_)
        assert_array_equal(topics.predict(model.dv.vectors), topics.labels_)
    model.add_documents([TaggedDocument(texts[7], ["again"])])
    assert topics.labels_[-1] == topics.labels_[7]


def test_a_topics_typical_documents_are_distinct_texts(lee):
    texts = [words for words, _ in lee[:100]] + [lee[0].words] * 6
    for topic in TopicModel(5).fit(JoSE(texts, workers=1)).topics_:
        assert len({tuple(texts[tag]) for tag, _ in topic.documents}) == len(topic.documents) > 1


@pytest.mark.parametrize("voters", [30_000, 600])
def test_neighbours_outvote_wrong_guesses(monkeypatch, voters):
    """With few voters and candidates, this takes the path of a large corpus."""
    monkeypatch.setattr(voting, "LARGE_SAMPLE", voters)
    monkeypatch.setattr(voting, "N_CANDIDATES", voters // 3)
    random, truth = np.random.default_rng(0), np.arange(2000) % 5
    vectors = (np.eye(16)[truth] + 0.15 * random.normal(size=(2000, 16))).astype(np.float32)
    guesses = np.where(random.random(2000) < 0.3, random.integers(5, size=2000), truth)
    winners, _ = voting.vote(
        vectors, np.arange(2000), lambda some: voting.one_hot(guesses[some], 5), 0, truth[:0]
    )
    assert np.mean(winners == truth) > 0.99
