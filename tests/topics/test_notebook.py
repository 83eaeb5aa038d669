"""What an analyst does with a small table in a notebook."""

import copy
import datetime
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import RELEASE_2, topical_documents
from hypothesis import given, settings
from hypothesis import strategies as st

from gensim_jose import JoSE, TableCorpus
from gensim_jose.corpus.tokenizers import (
    spaced_lines,
    split_text,
    split_web_text,
    split_words_and_characters,
)
from gensim_jose.search import SearchIndex
from gensim_jose.search.filters import Conditions
from gensim_jose.topics import TopicModel

DAYS = pd.date_range("2025-06-01 09:30", periods=60)
QUERY = "w0x1 w1x1 w2x1 w3x1"


@pytest.fixture
def frame():
    texts = [" ".join(words).replace("_", "x") for words, _ in topical_documents()]
    ids = [f"t{n}" for n in range(60)]
    return pd.DataFrame({"id": ids, "text": texts, "date": DAYS, "topic": range(60)})


def trained(frame):
    table = TableCorpus(frame, id="id", keep=["date", "topic"])
    return JoSE(table, vector_size=16, workers=1), table


def test_the_frame_has_each_documents_topic_and_real_dates(frame):
    frame.loc[5, ["text", "date"]] = "", pd.NaT
    model, _ = trained(frame)
    topics = TopicModel(4).fit(model).rename({0: "First"})
    found = topics.to_frame()
    assert found.index.tolist() == frame["id"].tolist()
    assert found["topic"].tolist() == topics.labels_.tolist()
    assert set(found["topic_name"][found["topic"] == 0]) == {"First"}
    assert found["topic_"].tolist() == list(range(60))
    assert found["date"].tolist() == frame["date"].tolist()
    assert found["topic_confidence"].isna().tolist() == [n == 5 for n in range(60)]


def test_the_summary_and_the_page_keep_text_as_text(frame, tmp_path):
    model, table = trained(frame)
    assert "text/html" not in TopicModel()._repr_mimebundle_()
    topics = TopicModel(4).fit(model, table).rename({0: "<img src=x>"})
    summary = topics._repr_mimebundle_()["text/html"]
    assert "&lt;img" in summary
    assert all(topic.words[0][0] in summary for topic in topics.topics_)
    topics.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert frame["text"][3] in page
    assert "<img src=x>" not in page
    assert frame["text"][3].encode() not in pickle.dumps(topics)
    model.save(tmp_path / "model")
    with pytest.raises(FileExistsError):
        topics.to_html(tmp_path / "model")


@pytest.mark.parametrize(
    "written", [DAYS, DAYS.tz_localize("Asia/Seoul"), DAYS.strftime("%d/%m/%Y %H:%M")]
)
def test_dates_compare_with_every_kind_of_date(frame, written):
    model, table = trained(frame.assign(date=written))
    index = SearchIndex(model, table)
    for test in (
        lambda day: day >= pd.Timestamp("2025-07-01"),
        lambda day: pd.Timestamp("2025-06-30 10:00") < day,
        lambda day: day > datetime.date(2025, 6, 30),
        lambda day: day >= np.datetime64("2025-07-01"),
        lambda day: day.month == 7,
    ):
        hits = index.search(QUERY, 60, where={"date": test})
        assert {tag for tag, _ in hits} == set(frame["id"][30:])


def test_what_is_not_plainly_a_date_or_a_number_is_not_taken_for_one(frame):
    model, table = trained(frame.assign(date="May 2020 promo", topic=["1,200", "900"] * 30))
    assert set(TopicModel(2).fit(model).to_frame()["date"]) == {"May 2020 promo"}
    with pytest.raises(ValueError, match="1,200"):
        SearchIndex(model, table).search(QUERY, where={"topic": Conditions([(">", "1000")])})
    model, table = trained(frame.assign(date="01/02/2025", topic=[20240130, 20250701] * 30))
    index = SearchIndex(model, table)
    assert len(index.search(QUERY, 60, where={"topic": Conditions([(">=", "2025")])})) == 30
    with pytest.raises(ValueError, match="01/02/2025"):
        index.search(QUERY, where={"date": lambda day: day > DAYS[0]})


def test_stale_topics_can_still_be_shown(frame):
    model, table = trained(frame)
    topics = TopicModel(4).fit(model)
    model.train(table, epochs=5)
    model.add_documents(["w0x1 w0x2"])
    assert "fit again" in topics._repr_html_()


def test_dates_still_serve_as_text(frame):
    model, table = trained(frame)
    hits = SearchIndex(model, table).search(QUERY, 60, where={"date": lambda d: d >= "2025-07"})
    assert len(hits) == 30
    (record,) = model.records(["t0"])
    assert record["date"] == DAYS[0]
    assert record["date"] == json.loads(json.dumps(record))["date"] == "2025-06-01 09:30:00"
    assert copy.deepcopy(record) == record


def test_the_command_takes_ranges(run, frame):
    frame.to_csv("t.csv", index=False)
    run("train", "t.csv", "-o", "model", "--keep-column", "date", "--keep-column", "topic")
    run("index", "model", "t.csv", "-o", "index")
    command = ["search", "model", "index", QUERY, "-n", 99]

    def rows(*conditions):
        hits = run(*command, "--json", *(f"--where={each}" for each in conditions))
        return sorted(int(hit["id"][1:]) for hit in hits)

    assert rows("date>=2025-07-01") == rows("date > 2025-06") == list(range(30, 60))
    assert rows("date>2025-06-02", "date<=2025-06-04") == [2, 3]
    assert rows("date<2025-06-02 09:31") == [0, 1]
    assert rows("date<=June 2025") == rows("date<=2025/06") == list(range(30))
    assert rows("date=2025-06-05") == [4]
    assert rows("topic>8", "topic<11") == [9, 10]
    assert rows("topic=3", "topic=30", "topic<20") == [3]
    assert "'July'" in run(*command, "--where", "date>July", status=1)


@pytest.mark.parametrize("language", [None, "english"])
@pytest.mark.parametrize(
    ("query", "first", "also"),
    [
        ("cafe", 0, 1),
        ("café", 1, 0),
        ("휴가", 2, 3),
        ("휴가를", 3, 2),
        ("straße", 4, 4),
        ("strasse", 4, 4),
    ],
)
def test_search_finds_other_forms_after_the_exact_one(frame, language, query, first, also):
    model, _ = trained(frame)
    texts = ["the cafe shut", "the café shut", "여름 휴가 신청", "여름 휴가를 신청", "Straße zu"]
    table = TableCorpus(pd.DataFrame({"text": texts, "id": list("abcde")}), id="id")
    hits = SearchIndex(model, table, language).search(query)
    assert [tag for tag, _ in hits] == list(dict.fromkeys(["abcde"[first], "abcde"[also]]))


def test_contractions_stay_whole_but_a_stored_model_keeps_its_tokens():
    text = "It DIDN’T work, we've 'paid' José's bill, l'été"
    whole = ["it", "didn't", "work", "we've", "paid", "josé", "bill", "l", "été"]
    for corpus in ([text], TableCorpus(pd.DataFrame({"text": [text]}))):
        model = JoSE(corpus, min_count=1)
        assert model.tokenize(text) == whole
        assert set(model.wv.index_to_key) == set(whole)
    assert JoSE.load(RELEASE_2 / "table.model").tokenize("didn't") == ["didn", "t"]


PIECES = st.sampled_from([*"nNtsdmve'’ éȺ日_\n\x80", "<b>", "&#39;"])


@given(st.lists(st.lists(PIECES, max_size=12).map("".join), max_size=4))
def test_tables_and_strings_are_split_alike(texts):
    for split in (split_web_text, split_text, split_words_and_characters):
        lines = spaced_lines([*texts, ""], split).decode().split("\n")[:-1]
        assert [line.split() for line in lines] == list(map(split, texts))


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"nNtTsSdm1_ '''\n", "ve", "Ve", "LL", "n't", "'s"])).map("".join))
def test_ascii_is_split_as_it_would_be_beside_other_letters(text):
    assert [*split_text(text), "é"] == split_text(f"{text} é")


def test_defaults_follow_the_size_of_raw_text_only(lee):
    tokens = [words for words, _ in lee]
    texts = [" ".join(words) for words in tokens]

    def chosen(corpus, later=(), **given):
        model = JoSE(**given)
        vars(model).update(later)
        model.build_vocab(corpus)
        return model.min_count, model.epochs

    assert chosen(texts[:10]) == (2, 20)
    assert chosen(texts) == (3, 20)
    assert chosen(texts * 2) == chosen(tokens[:10]) == (5, 10)
    assert chosen(texts, min_count=5) == (5, 20)
    assert chosen(texts, later={"epochs": 4}) == (3, 4)
    assert len(JoSE(texts[:10]).epoch_losses) == 20
