"""Topics are found, edited, stored and carried over."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from gensim.models.doc2vec import TaggedDocument
from gensim.parsing.preprocessing import STOPWORDS
from helpers import small_model, train
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from gensim_jose import JoSE, TableCorpus
from gensim_jose.core.compat import strict_zip
from gensim_jose.topics import TopicModel


def themed(themes, each=20, prefix="d", seed=0):
    random = np.random.default_rng(seed)
    return [
        TaggedDocument(
            [f"{theme}x{word}" for word in random.integers(25, size=25)] + ["the", "of"] * 4,
            [f"{prefix}-{theme}-{number}"],
        )
        for number in range(each)
        for theme in themes
    ]


def themes_of(model):
    return [tag.split("-")[1] for tag in model.dv.index_to_key]


def numbers_by_theme(topics):
    return {topic.words[0][0][0]: topic.number for topic in topics.topics_}


def trained(documents, **settings):
    return small_model(documents, **{"vector_size": 32, "epochs": 8, **settings})


@pytest.fixture
def model():
    return trained(themed("abcde"))


@pytest.fixture
def topics(model):
    return TopicModel(5).fit(model)


@pytest.mark.parametrize("themes", ["abc", "abcdefg", "abcdefghijk"])
def test_auto_finds_the_number(themes):
    model = trained(themed(themes))
    topics = TopicModel().fit(model)
    assert [topic.number for topic in topics.topics_] == list(range(len(themes)))
    assert adjusted_rand_score(topics.labels_, themes_of(model)) == 1


@pytest.mark.parametrize("texts", [[["a"]], [["a", "b"]] * 40, [["a"], ["b"], []]])
def test_too_little_to_go_on_still_gives_topics(texts):
    topics = TopicModel().fit(small_model(texts))
    assert sum(topic.size for topic in topics.topics_) == sum(map(bool, texts))


@pytest.mark.parametrize("with_documents", [False, True])
def test_words_need_no_stop_list(lee, lee_model, with_documents):
    topics = TopicModel(8).fit(lee_model, lee if with_documents else None)
    words = [word for topic in topics.topics_ for word, _ in topic.words]
    assert len(set(words)) > 70
    assert sum(word in STOPWORDS for word in words) <= 3
    assert {"palestinian", "taliban"} <= set(words)


def test_other_documents_give_no_words(model):
    with pytest.raises(ValueError, match="documents"):
        TopicModel(5).fit(model, themed("ab", prefix="other"))


def test_predict_says_how_well_and_none_of_these(model, topics):
    assert_array_equal(topics.predict(model.dv.vectors), topics.labels_)
    new = model.infer_vectors(themed("abcde", 1, seed=9))
    noise = np.random.default_rng(0).normal(size=(20, 32))
    labels, fits = topics.predict(np.vstack([7 * new, np.zeros(32), noise]), return_fit=True)
    assert labels.tolist() == [numbers_by_theme(topics)[theme] for theme in "abcde"] + [-1] * 21
    assert 1 >= fits[:5].min() > 0.8 > fits[5:].max()
    assert (topics.predict(noise, min_fit=-1) >= 0).all()
    for wrong in (new[0], new[:, :5], new * np.nan):
        with pytest.raises(ValueError, match=r"infer_vectors|NaN"):
            topics.predict(wrong)


def test_edits_move_no_other_document(lee_model):
    topics = TopicModel(6).fit(lee_model).rename({4: "Four"})
    before = topics.labels_
    topics.merge([1, 4])
    assert_array_equal(topics.labels_, np.where(before == 4, 1, before))
    assert (topics[1].name, topics[1].size) == ("Four", np.isin(before, [1, 4]).sum())
    assert topics.split(1, 3) == [6, 7, 8]
    assert_array_equal(np.isin(topics.labels_, [6, 7, 8]), np.isin(before, [1, 4]))
    assert_array_equal(topics.labels_[topics.labels_ < 6], before[topics.labels_ < 6])
    assert_array_equal(topics.predict(lee_model.dv.vectors), topics.labels_)
    assert all(len(topic.words) == 10 for topic in topics.topics_)
    with pytest.raises(KeyError, match=r"4.*\[0, 2, 3, 5, 6, 7, 8\]"):
        topics.rename({4: "Gone"})
    with pytest.raises(ValueError, match="too few"):
        topics.split(0, 999)
    assert topics.fit(lee_model).ended_topics_ == topics.new_topics_ == []


def test_coarser_and_finer_views_nest(lee_model):
    topics = TopicModel(6).fit(lee_model)
    levels = [topics.resized(2), topics, topics.resized(11)]
    assert [len(level.topics_) for level in levels] == [2, 6, 11]
    for coarse, fine in zip(levels, levels[1:]):
        assert len(set(strict_zip(coarse.labels_, fine.labels_))) == len(fine.topics_)


def test_stored_topics_are_whole_and_plain(tmp_path):
    model = trained([TaggedDocument(w, [("post", n)]) for n, (w, _) in enumerate(themed("abcd"))])
    topics = TopicModel(4, n_words=3).fit(model).merge([0, 1]).rename({0: "Über <b>"})
    topics.split(2)
    topics.save(tmp_path / "topics.json")
    assert json.loads((tmp_path / "topics.json").read_text())["version"] == 3
    for twin in (TopicModel.load(tmp_path / "topics.json"), pickle.loads(pickle.dumps(topics))):
        assert twin.get_params() == topics.get_params()
        assert_array_equal(twin.labels_, topics.labels_)
        assert_array_equal(twin.predict(model.dv.vectors), topics.labels_)
        with pytest.raises(ValueError, match=r"assign\(model\)"):
            twin.split(0)
        assert twin.assign(model).topics_ == topics.topics_
        assert twin.split(0) == [6, 7]
    assert "post" not in (tmp_path / "topics.json").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-99], "damaged"),
        (lambda text: text.replace('"roots"', '"other"'), "damaged"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "upgrade"),
        (lambda text: "[]", "not topics"),
    ],
)
def test_a_bad_file_is_named(topics, tmp_path, change, message):
    topics.save(path := tmp_path / "topics.json")
    path.write_text(change(path.read_text()))
    with pytest.raises(ValueError, match=rf"topics\.json.*{message}"):
        TopicModel.load(path)


def test_another_space_is_refused(model, topics):
    model.add_documents(themed("a", 3, "new"))
    model.remove_documents("d-b-0")
    sizes = {topic.words[0][0][0]: topic.size for topic in topics.assign(model).topics_}
    assert sizes == {"a": 23, "b": 19, "c": 20, "d": 20, "e": 20}
    for other in (trained(themed("abcde"), seed=2), trained(themed("abcde"), vector_size=8)):
        with pytest.raises(ValueError, match="another space"):
            topics.assign(other)
    train(model, themed("abcde") + themed("a", 3, "new"))
    with pytest.raises(ValueError, match="another space"):
        topics.split(0)


@pytest.mark.parametrize(("known", "new"), [(12, 12), (16, 8), (24, 12)])
@pytest.mark.parametrize("seed", [0, 9, 10])
def test_a_new_subject_does_not_take_the_new_documents_of_a_known_topic(topics, known, new, seed):
    more = themed("e", known, "new", 1) + themed("f", new, "new", 2)
    model = trained(themed("abcde") + more, seed=seed)
    numbers = numbers_by_theme(topics.fit(model))
    assert topics.new_topics_ == [numbers["f"]]
    assert topics.labels_.tolist() == [numbers[theme] for theme in themes_of(model)]


@pytest.mark.parametrize(
    ("documents", "settings", "ended"),
    [
        (themed("abcde") + themed("af", 12, "new", 1), {}, ""),
        (themed("af", 12, "new", 1) + themed("abcd"), {"seed": 5, "vector_size": 24}, "e"),
        (themed("abcdf", prefix="new"), {"seed": 5}, "e"),
    ],
    ids=["more documents", "another size", "no tag in common"],
)
def test_topics_outlast_a_retraining(topics, documents, settings, ended):
    before = numbers_by_theme(topics)
    topics.rename({before["c"]: "Sea"})
    model = trained(documents, **settings)
    after = numbers_by_theme(topics.fit(model))
    assert after == {theme: before[theme] for theme in "abcde" if theme != ended} | {"f": 5}
    assert (topics.new_topics_, topics.ended_topics_) == ([5], [before[theme] for theme in ended])
    assert topics[before["c"]].name == "Sea"
    assert topics.labels_.tolist() == [after[theme] for theme in themes_of(model)]


def test_added_documents_may_form_a_topic_but_more_of_the_same_do_not():
    model = trained(themed("abcdef"))
    model.remove_documents([f"d-f-{number}" for number in range(20)])
    topics = TopicModel(5).fit(model)
    before = topics.labels_
    model.add_documents(themed("abcde", 6, "more", 1))
    assert topics.fit(model).new_topics_ == []
    model.add_documents(themed("af", 8, "new", 2))
    assert set(topics.assign(model).labels_[-15::2]) == {-1}
    assert topics.fit(model).new_topics_ == [5]
    assert set(topics.labels_[-15::2]) == {5}
    assert_array_equal(topics.labels_[:100], before)


def test_a_few_strays_do_not_keep_a_topic_s_name_alive(caplog):
    documents = themed("abcde")
    topics = TopicModel(5).fit(trained(documents))
    gone = numbers_by_theme(topics)["e"]
    strays = [
        TaggedDocument(words, [f"d-e-{n}"]) for n, (words, _) in enumerate(themed("a", 4, seed=3))
    ]
    topics.rename({gone: "Gone"}).fit(
        trained([d for d in documents if "-e-" not in d.tags[0]] + strays)
    )
    assert topics.ended_topics_ == [gone]
    assert f"have ended: {gone} Gone" in caplog.text


def test_the_same_tags_on_other_texts_carry_nothing_over():
    topics = TopicModel(4).fit(trained([words for words, _ in themed("abcd")]))
    others = [words for words, _ in themed("vwxyz")]
    topics.fit(trained(others))
    assert (topics.ended_topics_, topics.new_topics_) == ([0, 1, 2, 3], [4, 5, 6, 7])


def test_a_changed_number_is_honoured(model, topics):
    assert len(topics.set_params(n_topics=3).fit(model).topics_) == 3
    assert len(topics.set_params(n_topics=6).fit(model).topics_) == 6
    afresh = topics.set_params(n_topics=5, warm_start=False).fit(model)
    assert_array_equal(afresh.labels_, TopicModel(5).fit(model).labels_)


def counts_of(values, **options):
    texts = ["red apple", "blue sea"] * len(values)
    frame = pd.DataFrame({"text": texts[: len(values)], "when": pd.Series(values, dtype=object)})
    return TopicModel(1).fit(small_model(TableCorpus(frame, keep="when"))).counts("when", **options)


def test_counts_by_a_column():
    frame = pd.DataFrame(
        {"text": ["red apple", "blue sea"] * 3 + [""], "shop": [10, 9] * 3 + [None]}
    )
    topics = TopicModel(2).fit(JoSE(TableCorpus(frame, keep="shop"), min_count=1, sample=0))
    topics.rename({topics.labels_[0]: "Fruit", topics.labels_[1]: "Water"})
    counts = topics.counts("shop").rename(columns=lambda title: title.split()[-1])
    assert counts.index.tolist() == ["9", "10", "(missing)"]
    assert counts.to_dict("list") == {"Fruit": [0, 3, 0], "Water": [3, 0, 0], "(none)": [0, 0, 1]}
    with pytest.raises(ValueError, match=r"'date'.*'shop'"):
        topics.counts("date")


@pytest.mark.parametrize(
    ("values", "date_format"),
    [
        (["2024-01-02", "2024-03-31T23:30:00-08:00"], None),
        ([pd.Timestamp("2024-01-02 10:00"), pd.Timestamp("2024-03-01", tz="Asia/Tokyo")], None),
        (["02/01/2024", "31/03/2024 10:15"], None),
        (["Tue 02.01.2024", "Tue 19.03.2024"], None),
        (["1/2/2024", "3/31/2024"], None),
        (["2 Jan 2024", "Sun, March 3, 2024 9:00 PM"], None),
        ([20240102, "2024年3月1日"], None),
        (["2024-01", "2024/3"], None),
        (["02.01.2024", "01.03.2024 08:00"], "%d.%m.%Y"),
        ([1704153600, 1709251200_000], "unix"),
        ([45293, 45352.5], "excel"),
        (["2024. 1. 2.", "2024년 3월 1일"], None),
        (["Tue, 02 Jan 2024 10:00:00 +0100", "March 2024"], None),
    ],
)
def test_counts_over_time(values, date_format):
    counts = counts_of([*values, "N/A"], period="month", date_format=date_format)
    assert counts.iloc[:, 0].to_dict() == {"2024-01": 1, "2024-02": 0, "2024-03": 1, "(missing)": 1}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2024", "03/04/2024"], "day or its month first.*date_format='%d/%m/%Y'"),
        (["13/02/2024", "02/13/2024"], "two orders"),
        (["01/02/24"], "date_format"),
        ([45293], "date_format"),
        (["10:30 01/02/2024 UTC"], "date_format"),
        (["5 March"], "date_format"),
        (["Jan 5-7, 2024"], "date_format"),
        (["Jan to Mar 2024"], "date_format"),
        (["2024-02-30"], "not a date"),
    ],
)
def test_an_ambiguous_date_is_an_error(values, message):
    with pytest.raises(ValueError, match=message):
        counts_of(values, period="month")
    with pytest.raises(ValueError, match="%d/%M/%Y"):
        counts_of(values, period="month", date_format="%d/%M/%Y")


@pytest.mark.parametrize("seed", range(8))
def test_the_parts_of_a_merged_topic_stay_whole_when_fitted_again(lee, lee_model, seed):
    """Each part has a centre under each of the merged topics, and some hold few documents."""
    topics = TopicModel(6, random_state=seed).fit(lee_model)
    topics.merge([1, 4])
    topics.split(1, 3)
    for model in (lee_model, JoSE(lee, workers=1, seed=seed + 2)):
        assert topics.fit(model).new_topics_ == topics.ended_topics_ == []


def test_unix_time_may_be_in_any_unit():
    counts = counts_of([76204800 * 1000**n for n in range(4)], period="day", date_format="unix")
    assert counts.iloc[:, 0].to_dict() == {"1972-06-01": 4}


def test_more_topics_than_documents_are_refused_at_once(topics):
    with pytest.raises(ValueError, match="1000000000"):
        topics.resized(10**9)
