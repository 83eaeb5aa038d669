"""A row that has been reported keeps its topic."""

import numpy as np
import pandas as pd
import pytest
from gensim.models.doc2vec import TaggedDocument
from numpy.testing import assert_array_equal
from themes import KNOWN, texts

from gensim_jose import Collection, JoSE, TableCorpus
from gensim_jose.topics import TopicModel

SETTINGS = {"vector_size": 24, "workers": 1}


@pytest.fixture
def tickets(run):
    tickets = Collection.create("model", texts(1500, KNOWN, 0), **SETTINGS)
    run("topics", "model", "-k", 5, "--save", "topics.json")
    return tickets


def labels(tickets):
    return TopicModel.load("topics.json", tickets).labels_


def refit(run, *flags):
    return run(
        "topics", "model", "--load", "topics.json", "--refit", "--save", "topics.json", *flags
    )


def test_a_refit_moves_no_row_and_outliers_stay_outliers(tickets, run):
    mixed = [f"{a} {b}" for a, b in zip(texts(100, KNOWN, 2), texts(100, KNOWN, 3))]
    tickets.add(texts(300, KNOWN, 1) + mixed)
    before = labels(tickets)
    assert (before < 0).sum() > 10
    assert "No document has changed" in refit(run)
    assert_array_equal(labels(tickets), before)
    tickets.retrain()
    described = refit(run, "--json")
    assert_array_equal(labels(tickets), before)
    assert [each["change"] for each in described] == [
        {"size_before": each["size"], "moved_in": [], "moved_out": 0} for each in described
    ]


def test_rows_keep_their_topics_in_a_model_that_is_trained_anew(lee, lee_model):
    topics = TopicModel(12).fit(lee_model)
    before = topics.labels_
    topics.fit(JoSE(lee[::-1], workers=1, seed=5, vector_size=50))
    assert_array_equal(topics.labels_, before)
    assert not topics.moved_


def test_a_slow_subject_is_found_once_and_takes_only_its_own_rows(tickets, run):
    is_its, announced = np.zeros(1500, bool), []
    for month in range(12):
        before = labels(tickets)
        news = tickets.add(texts(97, KNOWN, 10 + month) + texts(3, [9], 30 + month))
        is_its = np.append(is_its, np.arange(100) >= 97)
        if not news["new_subjects"]:
            continue
        announced += news["new_subjects"]
        placed = labels(tickets)
        assert_array_equal(placed[: len(before)], before)
        (new,) = [each for each in refit(run, "--json") if "new" in each]
        moved = np.flatnonzero(labels(tickets) != placed)
        assert [each["id"] for each in new["change"]["moved_in"]] == moved.tolist()
        assert sorted(announced[0]["ids"]) == moved.tolist()
        assert is_its[moved].mean() > 0.9
        assert len(moved) > 3
    assert len(announced) == 1
    assert {word[:2] for word in announced[0]["words"][:3]} == {"s9"}
    assert np.mean(labels(tickets)[is_its] == new["topic"]) > 0.6


def test_a_subject_that_has_a_topic_is_not_announced_again(tickets, run):
    assert tickets.add(texts(200, KNOWN, 1) + texts(30, [9], 2))["new_subjects"]
    assert "to topic 6" in refit(run)
    for month in range(3):
        assert not tickets.add(texts(100, KNOWN, month + 3) + texts(90, [9], month + 6))[
            "new_subjects"
        ]
        assert len(refit(run, "--json")) == 6


def test_a_topic_that_grows_is_no_new_subject(tickets, run):
    assert not tickets.add(texts(100, KNOWN, 1) + texts(400, [2], 2))["new_subjects"]
    assert len(refit(run, "--json")) == 5


def test_topics_are_carried_by_their_words_to_a_model_of_other_texts():
    first = JoSE(texts(400, KNOWN, 0), **SETTINGS)
    topics = TopicModel(5).fit(first)
    numbers = {topic.words[0][0][:2]: topic.number for topic in topics.topics_}
    others = texts(300, range(4), 1)
    topics.fit(JoSE(others, **SETTINGS))
    assert topics.labels_.tolist() == [numbers[text[:2]] for text in others]
    assert topics.ended_topics_ == [numbers["s4"]]


def test_a_row_with_no_known_word_stays_out_once_its_words_are_learned(tickets, run):
    tickets.add(["zebra okapi", *texts(50, KNOWN, 1)])
    tickets.add([f"{text} zebra okapi" for text in texts(4, [2], 2)])
    before = labels(tickets)
    tickets.retrain()
    refit(run)
    assert not tickets.model.dv.is_wordless[1500]
    assert_array_equal(labels(tickets), before)


def test_an_add_that_retrains_places_its_rows(tickets):
    assert tickets.add(texts(1500, KNOWN, 1), repeats="add")["retrained"]
    assert np.mean(labels(tickets)[1500:] >= 0) > 0.9


def test_a_subject_outlasts_a_retraining_before_the_refit(run):
    """Its rows are first placed in a small topic, whose centroid they then nearly become."""
    tickets = Collection.create("model", texts(1200, [0, 1, 2], 0) + texts(12, [3], 1), **SETTINGS)
    topics = TopicModel(4).fit(tickets)
    topics.save("topics.json")
    related = [f"{a} {b} {c}" for a, b, c in zip(*(texts(150, [s], 2 + s) for s in (3, 6, 7)))]
    tickets.add(related)
    placed = topics.labels_[-150:]
    topics.state_.leaves[-150:] = topics.state_.leaves[1200]  # even the outliers among them
    assert (placed <= 3).all()
    tickets.retrain()
    (new,) = topics.fit(tickets).new_topics_
    assert np.mean(topics.labels_[-150:] == new) > 0.9


def test_rows_that_alternate_between_topics_keep_them_in_another_model():
    rows = [text for pair in zip(texts(200, [0], 0), texts(200, [1], 1)) for text in pair]
    topics = TopicModel(2, n_words=0).fit(JoSE(rows, **SETTINGS))
    before = topics.labels_
    topics.fit(JoSE(rows, seed=5, **SETTINGS))
    assert not topics.ended_topics_
    assert_array_equal(topics.labels_, before)


def test_topics_outlast_a_retraining_that_none_of_their_rows_does(run):
    tickets = Collection.create("model", texts(600, KNOWN, 0), **SETTINGS)
    topics = TopicModel(5).fit(tickets)
    subject_of = {topic.number: topic.words[0][0][:2] for topic in topics.topics_}
    new = texts(700, KNOWN, 1)
    assert tickets.add(new)["retrained"]
    tickets.remove(list(range(600)))
    topics.fit(tickets)
    found = [subject_of.get(number) for number in topics.to_frame()["topic"]]
    assert np.mean([subject == text[:2] for subject, text in zip(found, new)]) > 0.9


def test_arbitrary_topics_keep_their_rows_in_another_model_of_the_same_texts():
    rows = texts(400, [0], 0)
    topics = TopicModel(8).fit(JoSE(rows, epochs=1, vector_size=4, workers=1))
    before = topics.labels_
    assert_array_equal(topics.fit(JoSE(rows, seed=5, **SETTINGS)).labels_, before)


def test_a_refit_clusters_afresh_when_no_document_has_a_topic(tickets):
    topics = TopicModel(5).fit(tickets)
    tickets.add([f"{a} {b}" for a, b in zip(texts(100, KNOWN, 2), texts(100, KNOWN, 3))])
    labels = topics.assign(tickets).labels_
    tickets.remove(np.flatnonzero(labels >= 0).tolist())
    assert len(tickets) >= 5
    topics.fit(tickets).save("refitted.json")
    assert (TopicModel.load("refitted.json", tickets).labels_ >= 0).any()


def test_a_later_wave_is_not_marked_for_having_outliers(tmp_path):
    def wave(name, answers):
        return TableCorpus(pd.DataFrame({"text": answers, "wave": name}), keep="wave")

    answers = Collection.create(tmp_path / "model", wave("first", texts(600, KNOWN, 0)), **SETTINGS)
    topics = TopicModel(5).fit(answers)
    answers.add(
        wave("second", [f"{a} {b}" for a, b in zip(*(texts(200, KNOWN, n) for n in (2, 3)))])
    )
    outliers = topics.assign(answers).report(by="wave").set_index("name").loc["(outliers)"]
    assert outliers["share among second"] > 0.05
    assert pd.isna(outliers["second differs from the rest"])


def test_marks_agree_with_the_shares_when_a_segment_has_many_outliers(tmp_path):
    parts = [("A", 0, 100), ("A", 1, 100), ("B", 0, 80), ("B", 1, 20), ("B", 5, 150), ("B", 6, 150)]
    frame = pd.concat(
        pd.DataFrame({"shop": shop, "theme": theme, "text": texts(count, [theme], seed)})
        for seed, (shop, theme, count) in enumerate(parts)
    ).sample(frac=1, random_state=0, ignore_index=True)
    shops = Collection.create(tmp_path / "model", TableCorpus(frame, keep="shop"), **SETTINGS)
    examples = {
        row: f"theme {theme}" for theme in (0, 1) for row in frame.index[frame.theme == theme][:15]
    }
    topics = TopicModel(random_state=0).fit(shops, examples=examples, allow_none=True)
    marks = topics.report(by="shop").set_index("name")["A differs from the rest"]
    assert marks.to_dict() == {
        "theme 0": "higher",
        "theme 1": "higher",
        "(outliers)": "lower",
        "(empty)": None,
    }


def test_an_original_document_stays_when_its_duplicate_joins_a_new_topic():
    later = texts(80, [7], 1)
    first = [*texts(600, KNOWN, 0), later[0]]
    # The later documents get the lower rows, so the duplicate comes before its original.
    old, new = (
        [TaggedDocument(text.split(), [tag]) for tag, text in enumerate(part, start)]
        for part, start in ((first, 80), (later, 0))
    )
    model = JoSE(old, min_count=1, **SETTINGS)
    topics = TopicModel(5).fit(model)
    before = topics.labels_[680]
    model.build_vocab(new, update=True)
    model.train(new, total_examples=80, epochs=model.epochs)
    topics.fit(model)
    assert topics.labels_[0] in topics.new_topics_
    assert topics.labels_[680] == before


def test_a_row_that_loses_its_words_keeps_its_topic_without_a_warning(tmp_path, caplog):
    rows = [*texts(600, KNOWN, 0), *(f"{text} rare" for text in texts(4, KNOWN, 1)), "rare"]
    tickets = Collection.create(tmp_path / "model", rows, min_count=5, **SETTINGS)
    topics = TopicModel(5).fit(tickets)
    tickets.remove([600, 601])
    tickets.retrain()
    assert tickets.model.dv.get_vecattr(604, "is_wordless")
    caplog.clear()
    assert topics.fit(tickets).labels_[-1] >= 0
    assert not caplog.text


def test_topics_with_long_chinese_words_carry_over_to_other_documents():
    themes = [["电子邮件", "服务器端", "登录密码"], ["快递包裹", "送货地址", "物流公司"]]

    def corpus(seed):
        random = np.random.default_rng(seed)
        return [" ".join(random.choice(themes[k], 8)) for k in random.integers(2, size=200)]

    first, second = corpus(0), corpus(1)
    topics = TopicModel(2).fit(JoSE(first, **SETTINGS), first).rename({0: "a", 1: "b"})
    assert all(len(topic.words[0][0]) > 2 for topic in topics.topics_)
    topics.fit(JoSE(second, **SETTINGS), second)
    assert not topics.ended_topics_
    assert {topic.name for topic in topics.topics_} == {"a", "b"}


@pytest.mark.parametrize("n_shared_themes", [2, 4])
def test_a_few_shared_documents_do_not_end_the_other_topics(n_shared_themes):
    def tagged(rows, prefix):
        return [TaggedDocument(text.split(), [f"{prefix}{i}"]) for i, text in enumerate(rows)]

    shared = tagged(texts(40, list(KNOWN)[:n_shared_themes], 5), "shared")
    first, second = (tagged(texts(600, KNOWN, seed), seed) + shared for seed in (0, 1))
    topics = TopicModel(5).fit(JoSE(first, **SETTINGS))
    topics.fit(JoSE(second, **SETTINGS))
    assert (topics.ended_topics_, topics.new_topics_) == ([], [])
    assert (topics.labels_ >= 0).all()
