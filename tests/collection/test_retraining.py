"""Training again on the stored texts, and what is stored of them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_model
from tickets import FAST, SETTINGS, stored_files, text, tickets

from gensim_jose import Collection, JoSE
from gensim_jose.collection import creating
from gensim_jose.plugin.texts.info import get_collection_info
from gensim_jose.search import SearchIndex
from gensim_jose.topics import TopicModel


def topics_by_id(run):
    run("topics", "model", "--load", "topics.json", "--csv", "members.csv")
    return pd.read_csv("members.csv", dtype=str).fillna("").set_index("id")["topic"].to_dict()


def test_retraining_equals_training_on_the_same_rows(run, trained, add):
    trained(tickets(range(60), "id", "date"))
    add(tickets(range(60, 80), "id", "date"))
    run("remove", "model", "1007")
    run("retrain", "model")
    tickets([n for n in range(80) if n != 7], "id").to_csv("all.csv", index=False)
    run("train", "all.csv", "-o", "fresh", *FAST)
    assert_same_model(model := JoSE.load("model"), JoSE.load("fresh"))
    assert model.records(["1070"])[0]["date"] == "2025-03-12"


def test_add_retrains_once_the_collection_has_doubled(run, trained, add):
    trained(tickets(range(40), "id"))
    first = JoSE.load("model").dv["1000"].copy()
    assert not add(tickets(range(40, 79), "id"))["retrained"]
    assert not add(tickets([79], "id"), "--no-retrain")["retrained"]
    assert (JoSE.load("model").dv["1000"] == first).all()
    assert add(tickets([80], "id"))["retrained"]
    assert not add(tickets(range(81, 161), "id"))["retrained"]
    assert len(run("search", "model", "s0w1", "-n", 999, "--json")) == 161


def test_without_every_text_add_only_updates_and_says_why(run, trained, add):
    trained(tickets(range(20), "id"), "--no-previews")
    assert not add(tickets(range(20, 50), "id"))["retrained"]
    assert "--keep-texts" in run.warnings[0]
    assert not Path("model.texts").exists()
    trained(tickets(range(20), "id"))
    assert not Path("model.texts").exists()
    assert add(tickets(range(50), "id"), "--keep-texts")["retrained"]
    trained(tickets(range(20), "id"))
    assert text(3).encode() in Path("model.texts").read_bytes()
    trained(tickets(range(20), "id"), "--no-previews")
    assert not Path("model.texts").exists()


def test_rows_keep_their_topics_and_indexes_their_documents(run, trained, add):
    """Random texts have no true topics, so any fresh placing would move some."""
    random = np.random.default_rng(0)
    frame = tickets(range(400), "id")
    frame["text"] = [" ".join(f"w{n}" for n in random.integers(150, size=12)) for _ in range(400)]
    # A text of mostly unknown words is an outlier on every platform. The others are only by chance.
    frame.loc[200, "text"] = "w1 " + " ".join(f"unknown{n}" for n in range(11))
    trained(frame[:150])
    run("topics", "model", "-k", 6, "--name", "2=Kept", "--save", "topics.json")
    frame[:150].to_csv("both.csv", index=False)
    frame[390:].to_csv("other.csv", index=False)
    run("index", "model", "both.csv", "other.csv", "-o", "index")
    add(frame[150:250])
    before = topics_by_id(run)
    assert before["1200"] == ""
    shutil.move("topics.json", "away.json")
    assert add(frame[250:380])["retrained"]
    shutil.move("away.json", "topics.json")
    middle = topics_by_id(run)
    assert middle.items() > before.items()
    run("remove", "model", "1003")
    run("retrain", "model")
    del middle["1003"]
    assert topics_by_id(run) == middle
    assert "(Kept)" in run("topics", "model", "--load", "topics.json")
    for number in (5, 300, 395):
        hits = run("search", "model", "index", frame["text"][number], "--json")
        assert hits[0]["id"] == frame["id"][number]
    model = JoSE.load("model")
    own = SearchIndex.load("index", model).entries.own
    assert own["1395"] @ model.infer_vectors([frame["text"][395]])[0] == pytest.approx(1, abs=1e-4)


def test_topics_in_memory_follow_their_collection(tmp_path):
    collection = Collection.create(tmp_path / "model", tickets(range(40), "id"), **SETTINGS)
    topics = TopicModel(4).fit(collection)
    before = topics.labels_
    assert collection.add(tickets(range(40, 100), "id"))["retrained"]
    assert topics.labels_[:40].tolist() == before.tolist()
    assert np.mean(topics.labels_[40:] == np.tile(before[:4], 15)) > 0.8
    assert all(topic.words[0][0][:2] == f"s{topic.rows[0] % 4}" for topic in topics.topics_)


def test_stored_texts_give_the_words_that_texts_would(run, trained):
    trained(tickets(range(60), "id"))
    command = ["topics", "model", "-k", 4, "--json"]
    assert run(*command) == run(*command, "--texts", "old.csv")


def test_search_needs_no_index_and_ranks_as_one_does(run, trained):
    frame = tickets(range(60), "id")
    frame["text"] += [" the running dogs", " a dog runs", " cafés"] * 20
    trained(frame, "--language", "english")
    index = SearchIndex(JoSE.load("model"), Collection.open("model").to_frame()["text"], "english")
    for query in ("the dog s1w2", "cafe", "code7x running"):
        found = [
            (hit["id"], hit["score"]) for hit in run("search", "model", *query.split(), "--json")
        ]
        assert found == [(tag, pytest.approx(score)) for tag, score in index.search(query)]
    assert run("search", "model", "old.csv", "code7x", "--json")[0]["id"] == "1007"


def test_the_page_shows_only_previews_unless_it_is_given_the_texts(run, trained):
    frame = tickets(range(30), "id")
    frame["text"] += " s0w1" * 50 + " The-Very-End"
    trained(frame)
    for flags in ([], ["--texts", "old.csv"]):
        run("topics", "model", "-k", 2, "--html", "page.html", *flags)
        assert ("The-Very-End" in Path("page.html").read_text("utf-8")) == bool(flags)


def test_a_change_with_an_output_leaves_the_collection_alone(run, named):
    before = stored_files()
    run("retrain", "model", "-o", "again")
    run("remove", "model", "1001", "-o", "fewer")
    assert stored_files().items() >= before.items()
    assert (len(Collection.open("again").to_frame()), len(Collection.open("fewer").to_frame())) == (
        60,
        59,
    )


def test_rows_can_be_added_after_all_were_removed_from_an_updated_collection(run):
    collection = Collection.create("model", tickets(range(40), "id"), **SETTINGS)
    collection.add(tickets(range(40, 50), "id"))
    collection.remove(list(collection.to_frame().index))
    assert collection.add(tickets(range(50, 90), "id"))["retrained"]
    assert collection.search("code77x")[0]["id"] == "1077"


def test_a_seeded_collection_retrains_to_the_same_model_on_fewer_cores(run, monkeypatch):
    monkeypatch.setattr("gensim_jose.collection.training.usable_cores", lambda: 1)
    settings = SETTINGS | {"workers": 3, "seed": 7, "batch_words": 100}
    collection = Collection.create("model", tickets(range(200)), **settings)
    before = collection.model.dv.vectors
    collection.retrain()
    assert collection.model.workers == 3
    np.testing.assert_array_equal(collection.model.dv.vectors, before)


def test_repeats_must_be_one_of_its_choices(run):
    collection = Collection.create("model", tickets(range(40)), **SETTINGS)
    with pytest.raises((TypeError, ValueError), match="repeats"):
        collection.add(tickets(range(20, 60)), repeats=False)


def test_an_update_in_python_does_not_make_a_retraining_due(run):
    model = Collection.create("model", tickets(range(100)), **SETTINGS).model
    new = [text(number) for number in range(100, 105)]
    model.build_vocab(new, update=True)
    model.train(new, total_examples=len(new), epochs=1)
    model.save("model")
    result = run("add", "model", write_rows(range(105, 110)), "--keep-texts", "--json")
    assert (result["added"], result["retrained"]) == (5, False)
    assert not any("doubled" in warning for warning in run.warnings)


def write_rows(numbers):
    tickets(numbers).to_csv("rows.csv", index=False)
    return "rows.csv"


def test_training_on_ray_keeps_the_settings_of_the_model_that_it_replaces(run):
    texts = [text(number) for number in range(60)]
    Collection.create("model", texts, language="english", keep_texts=False, **SETTINGS)
    model = JoSE(**SETTINGS)

    def train():
        model.build_vocab(texts)
        model.train(texts, total_examples=len(texts), epochs=1)

    creating.create_without_texts(model, train, creating.Options("model"))
    Collection.create("model", texts, **SETTINGS)
    assert not Path("model.texts").exists()
    assert get_collection_info(JoSE.load("model")).language == "english"


def test_training_on_ray_drops_only_the_removed_documents(run):
    def train_without_texts(texts, **settings):
        def train():
            model.build_vocab(texts)
            model.train(texts, total_examples=len(texts), epochs=1)

        model, _ = creating.make_untrained_model(False, SETTINGS | settings)
        return creating.create_without_texts(model, train, creating.Options("model"))

    texts = [text(number) for number in range(60)]
    Collection.create("model", [*texts, texts[0]], **SETTINGS).remove([5, 60])
    with pytest.raises(ValueError, match="tokenizer"):
        train_without_texts(texts, tokenizer="words")
    assert train_without_texts(texts) == 1
    assert list(Collection.open("model").to_frame().index) == [n for n in range(60) if n != 5]
