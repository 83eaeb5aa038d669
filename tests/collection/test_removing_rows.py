"""A removed document is gone from every file, and stays out."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from tickets import FAST, SECRETS, secrets_in, stored_files, tickets

from gensim_jose import Collection, JoSE


def move_new_over_model(run):
    tickets(range(60, 70), "id", "date").assign(shop="south").to_csv("new.csv", index=False)
    run("add", "model", "new.csv", "-o", "new")
    os.replace("new", "model")


def move_new_over_model_and_train(run):
    move_new_over_model(run)
    run("train", "old.csv", "-o", "model", "--keep-column", "shop", *FAST)


def move_everything(_):
    os.mkdir("away")
    os.rename("index", "away/renamed")
    os.rename("topics.json", "away/renamed.json")


@pytest.mark.parametrize(
    "before",
    [
        lambda run: None,
        move_everything,
        move_new_over_model,
        move_new_over_model_and_train,
        lambda run: run("retrain", "model"),
    ],
)
def test_no_file_holds_a_removed_document(run, named, before):
    run("index", "model", "old.csv", "-o", "index")
    run("topics", "model", "-k", 4, "--words", 50, "--documents", 50, "--save", "topics.json")
    before(run)
    assert secrets_in() == SECRETS
    result = run("remove", "model", "T7-secret", "--json")
    assert (secrets_in(), result["remains"], run.warnings) == ([], [], [])
    assert run("search", "model", "code8x", "--json")[0]["id"] == "1008"


def test_removing_lowers_the_counts_to_those_of_the_other_documents(run, named):
    run("remove", "model", "T7-secret", "1009")
    named.drop([7, 9]).to_csv("rest.csv", index=False)
    run("train", "rest.csv", "-o", "rest", *FAST)
    ours, theirs = (JoSE.load(name).wv for name in ("model", "rest"))
    assert {w: ours.get_vecattr(w, "count") for w in ours.index_to_key} == {
        w: theirs.get_vecattr(w, "count") for w in theirs.index_to_key
    }


def test_a_word_that_a_file_of_topics_lists_is_reported(run, trained):
    frame = tickets(range(40), "id")
    frame.loc[[3, 7], "text"] += " zebulon zebulon"
    trained(frame)
    run("topics", "model", "-k", 4, "--words", 50, "--save", "topics.json")
    assert run("remove", "model", "1003", "--json")["remains"] == []
    assert "file of topics" in run("remove", "model", "1007", "--json")["remains"][0]
    run("topics", "model", "--load", "topics.json", "--save", "topics.json")
    assert secrets_in() == []


def test_a_standalone_index_is_reported_and_can_be_cleaned(run, named):
    run("index", "model", "old.csv", "-o", "copy", "--standalone")
    run("remove", "model", "T7-secret")
    assert "--index" in run.warnings[0]
    assert secrets_in() == [b"zebulon"]
    run("remove", "model", "T7-secret", "--index", "copy")
    assert secrets_in() == []


@pytest.mark.parametrize("columns", [["id"], ["date"], []])
def test_a_removed_row_stays_out_until_it_is_added_by_itself(run, trained, add, columns):
    frame = tickets(range(60), *columns)
    frame.loc[7, "text"] += " zebulon zebulon zebulon"
    trained(frame)
    run("remove", "model", "1007" if "id" in columns else 7)
    assert add(frame).items() >= {"added": 0, "left_out": 1}.items()
    assert add(pd.concat([frame[7:8], tickets([60, 61], *columns)]))["added"] == 2
    run("retrain", "model")
    assert trained(frame).items() >= {"documents": 59, "left_out": 1}.items()
    assert "removed" in run.warnings[0]
    assert secrets_in() == []
    assert run("search", "model", "code8x", "--json")[0]["id"] == ("1008" if "id" in columns else 8)
    assert add(frame[7:8]).items() >= {"added": 1, "restored": 1}.items()
    assert trained(frame)["documents"] == 60


def test_a_removed_text_may_recur_on_another_day(run, trained, add):
    trained(frame := tickets(range(40), "date"))
    run("remove", "model", 7)
    assert add(tickets([50, 51], "date").assign(text=frame["text"][7:9].tolist()))["added"] == 2


def test_another_model_s_files_are_not_changed(run, named, add):
    add(tickets(range(60, 70), "id", "date").assign(shop="south"), "-o", "second")
    run("index", "second", "old.csv", "new.csv", "-o", "ix")
    run("index", "second", "old.csv", "new.csv", "-o", "copy", "--standalone")
    before = stored_files()
    run("remove", "model", "T7-secret")
    assert {name for name, data in stored_files().items() if before[name] != data} == {
        "model",
        "model.texts",
    }
    run("remove", "model", "T7-secret", "--index", "copy")
    for index, count in (("ix", 70), ("copy", 69)):
        assert len(run("search", "second", index, "s0w1", "-n", 99, "--json")) == count


def test_a_renamed_model_keeps_its_texts_when_its_name_is_used_again(run, named, trained):
    os.rename("model", "earlier")
    trained(tickets(range(100, 140), "id"))
    assert run("search", "earlier", "code8x", "--json")[0]["id"] == "1008"
    run("remove", "earlier", "T7-secret")
    assert secrets_in() == []


def test_a_copy_of_the_model_alone_leaves_the_texts_to_the_original(run, named):
    shutil.copy("model", "copy")
    before = Path("model.texts").read_bytes()
    assert "copy of model" in run("remove", "copy", "T7-secret", "--json")["remains"][0]
    assert Path("model.texts").read_bytes() == before


def test_saving_in_python_drops_removed_documents_from_the_database(named):
    model = JoSE.load("model")
    model.remove_documents("T7-secret")
    model.save("model")
    assert b"ebulon" not in Path("model.texts").read_bytes()
    assert Collection.open("model").search("code8x")[0]["id"] == "1008"


def test_an_unknown_id_removes_nothing(run, named):
    before = stored_files()
    assert "'absent'" in run("remove", "model", "1001", "absent", status=1)
    assert stored_files() == before


def test_a_collection_can_be_emptied_and_filled_again(run, trained, add):
    trained(frame := tickets(range(20), "id"))
    assert run("remove", "model", *frame["id"], "--json")["documents"] == 0
    assert len(JoSE.load("model").wv) == 0
    assert add(tickets(range(30, 50), "id"))["retrained"]
    assert run("search", "model", "code33x", "--json")[0]["id"] == "1033"


@pytest.mark.parametrize("table", [["alice", "bob", "carol"], ["carol", "bob"], ["alice", "carol"]])
def test_training_leaves_out_the_very_row_that_was_removed(run, trained, table):
    def frame(names):
        equals = pd.DataFrame({"text": "backup failed", "date": "2025-07-01", "status": names})
        return pd.concat([equals, tickets(range(40), "date", "status")])

    trained(frame(["alice", "bob", "carol"]))
    run("remove", "model", 1)
    trained(frame(table))
    assert set(Collection.open("model").to_frame()["status"]) == {"open", *table} - {"bob"}


@pytest.mark.parametrize("columns", [["id"], []])
def test_a_removed_row_stays_out_under_another_tokenizer_or_form_of_id(run, trained, columns):
    frame = tickets(range(40), *columns).assign(text=lambda each: each["text"] + " Don't!")
    trained(frame)
    run("remove", "model", "1007" if columns else 7)
    for flags in (["--tokenizer", "spaces"], ["--tokenizer", "spaces"], []):
        assert trained(frame, *flags)["left_out"] == 1
    assert trained(frame.assign(**{name: frame[name] + ".0" for name in columns}))["left_out"] == 1


def test_a_removed_id_with_another_text_is_added_with_a_warning(run, trained, add):
    trained(frame := tickets(range(40), "id"))
    run("remove", "model", "1007")
    frame.loc[7, "text"] += " corrected"
    assert add(frame)["added"] == 1
    assert "'1007'" in run.warnings[0]


def test_copies_are_still_reported_after_training_or_moving(run, named, trained, add):
    run("index", "model", "old.csv", "-o", "copy", "--standalone")
    trained(named)
    assert "copies" in run("remove", "model", "1001", "--json")["remains"][0]
    os.remove("model"), os.mkdir("away")
    trained(named)
    add(tickets([70], "id", "date").assign(shop="south"), "-o", "away/new")
    os.replace("away/new", "model")
    assert "copies" in run("remove", "model", "1001", "--json")["remains"][0]


def test_words_that_an_earlier_removal_left_are_reported(run, named):
    model = JoSE.load("model")
    model.remove_documents("T7-secret")
    model.save("model")
    assert "stay in the vocabulary" in run("remove", "model", "T7-secret", "--json")["remains"][0]
    run("retrain", "model")
    assert (run("remove", "model", "T7-secret", "--json")["remains"], secrets_in()) == ([], [])


def test_skipping_repeats_does_not_restore_a_removed_text_under_another_id(run, named, add):
    run("remove", "model", "T7-secret")
    assert add(named[7:8].assign(id="other"), "--repeats", "skip")["added"] == 0
    assert secrets_in() == []


def test_a_text_that_differs_only_in_symbols_can_replace_a_removed_one(run, trained, add):
    trained(frame := tickets(range(40), "id"))
    run("remove", "model", "1007")
    frame.loc[7, "text"] += "++"
    assert add(frame).items() >= {"added": 1, "left_out": 0}.items()
    assert trained(frame)["documents"] == 40
    assert not run.warnings


@pytest.mark.parametrize("flags", [(), ("--repeats", "skip")])
def test_a_removed_text_stays_out_after_an_edited_one_replaces_it(run, trained, add, flags):
    edited, original = tickets(range(40), "id"), tickets(range(40), "id")
    original.loc[7, "text"] += "<a href='mailto:zeb@example.com'></a>"
    trained(original)
    run("remove", "model", "1007")
    assert add(edited, *flags)["added"] == 1
    run("remove", "model", "1007")
    assert add(original).items() >= {"added": 0, "left_out": 1}.items()
    assert add(edited[7:8])["restored"] == 1
    assert trained(original)["documents"] == 39
