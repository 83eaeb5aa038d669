"""A subject that the model has never seen is reported, and none is invented."""

from pathlib import Path

import numpy as np
import pytest
from helpers import train
from themes import KNOWN, UNSEEN, texts

from gensim_jose import JoSE
from gensim_jose.topics import TopicModel


@pytest.fixture
def model():
    return JoSE(texts(1000, KNOWN, 0), vector_size=24, workers=1)


def test_add_reports_new_words_risen_words_and_the_subject(run, model):
    model.save("model")
    run("topics", "model", "-k", 5, "--save", "topics.json")
    Path("plain.txt").write_text("\n".join(texts(200, KNOWN, 1)))
    plain = run("add", "model", "plain.txt", "--json")
    assert (plain["new_words"], plain["rising_words"], plain["new_subjects"]) == ([], [], [])
    Path("month.txt").write_text(
        "\n".join(texts(200, KNOWN, 2) + [f"{t} c7" for t in texts(60, UNSEEN, 3)])
    )
    assert " documents: c7 s9w" in run("add", "model", "month.txt", "-o", "other")
    news = run("add", "model", "month.txt", "--json")
    assert {word[:2] for word in news["new_words"]} == {"s9"}
    assert news["rising_words"][0]["word"] == "c7"
    (subject,) = news["new_subjects"]
    assert len(set(subject["ids"]) ^ set(range(1400, 1460))) <= 2
    assert np.array_equal(JoSE.load("model").dv.vectors[:1000], model.dv.vectors)
    refitted = run("topics", "model", "--load", "topics.json", "--refit", "--json")
    assert [
        (topic["size"], topic["words"][0]["word"][:2]) for topic in refitted if "new" in topic
    ] == [(subject["size"], "s9")]


def test_a_subject_lasts_through_later_fits(model):
    topics = TopicModel(5).fit(model)
    for month, new in (
        (texts(200, KNOWN, 1) + texts(40, UNSEEN, 2), [5]),
        (texts(200, [*KNOWN, 9], 3), []),
    ):
        model.build_vocab(month, update=True)
        train(model, month)
        assert topics.fit(model).new_topics_ == new
    assert set(topics.labels_[1200:1240]) == {5}
    assert (topics.labels_[1240:] == 5).tolist() == [text.startswith("s9") for text in month]


def test_texts_on_other_subjects_get_no_topic(model, tmp_path):
    TopicModel(5).fit(model).save(tmp_path / "topics.json")
    topics = TopicModel.load(tmp_path / "topics.json", model)
    known, unseen = texts(400, KNOWN, 1), texts(100, UNSEEN, 2)
    for form in (list, model.infer_vectors):
        assert np.mean(topics.predict(form(unseen)) == -1) > 0.9
        assert np.mean(topics.predict(form(known)) == -1) < 0.12
    assert (topics.predict(unseen, min_fit=-1) >= 0).all()
    assert np.array_equal(topics.predict(texts(1000, KNOWN, 0)), topics.labels_)
    with pytest.raises(ValueError, match="needs the model"):
        TopicModel.load(tmp_path / "topics.json").predict(known)


def test_documents_that_are_only_inferred_make_no_false_subject(lee):
    model = JoSE(lee[:200], workers=1)
    topics = TopicModel(2).fit(model)
    model.add_documents([words[1:] for words, _ in lee[:100]])
    assert topics.fit(model).new_topics_ == []


def test_a_row_on_another_subject_gets_no_topic_after_add_too(run, model):
    model.dv.vectors_lockf = [0]  # which must not keep the new rows from learning
    model.save("model")
    run("topics", "model", "-k", 5, "--save", "topics.json")
    month = texts(200, KNOWN, 2) + texts(60, UNSEEN, 3)
    Path("month.txt").write_text("\n".join(month))
    run("add", "model", "month.txt")
    model = JoSE.load("model")
    assert np.sum(model.dv.vectors[1000:] * model.infer_vectors(month), axis=1).min() > 0.9
    labels = TopicModel.load("topics.json", model).predict(month)
    assert np.mean(labels[:200] == -1) < 0.15 < 0.9 < np.mean(labels[200:] == -1)
