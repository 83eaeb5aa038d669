"""The commands on a folder that version 0.3 wrote."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import RELEASE_3, released
from tickets import stored_files

from gensim_jose import JoSE

PRINTED = released(RELEASE_3)["commands"]


@pytest.fixture(autouse=True)
def folder(run):
    shutil.copytree(RELEASE_3 / "commands", ".", dirs_exist_ok=True)


def rounded(result):
    return json.loads(
        json.dumps(result), parse_float=lambda text: pytest.approx(float(text), abs=1e-4)
    )


def assert_prints_as_released(run):
    for command, expected in PRINTED.items():
        printed = run(*command.split(), "--json")
        for hit in printed if command.startswith("search") else ():
            del hit["snippet"], hit["matches"]  # version 0.3 had neither
        assert printed == rounded(expected), command


def test_reading_changes_no_file(run):
    before = stored_files()
    assert_prints_as_released(run)
    assert "--keep-texts" in run("search", "model", "soup", status=1)
    assert stored_files() == before


@pytest.mark.parametrize(
    "command",
    ["add model old.csv", "topics model -k 2 --save second.json", "index model old.csv -o second"],
)
def test_the_first_change_converts_every_file(run, command):
    run(*command.split())
    assert_prints_as_released(run)
    assert JoSE.load("model").dv.linked_files is None
    assert Path("model.texts").read_bytes().startswith(b"SQLite")
    assert not Path("partial.texts").exists()
    assert not any(
        b"code3x" in data or b"key-03" in data
        for name, data in stored_files().items()
        if "model" not in name
    )


def test_removing_reaches_the_linked_files(run):
    secrets = b"key-13", b"code13x", b"owner-13", b"key-16", b"code16x", b"owner-16"
    run("remove", "model", "key-13", "key-16")
    assert "stay in the vocabulary" in run.warnings[0]
    assert not [each for each in secrets if any(each in data for data in stored_files().values())]


def test_the_index_follows_and_the_texts_can_be_supplied(run):
    before = run("topics", "model", "--load", "topics.json", "--json")
    count = run("add", "model", "other.csv", "--json")["documents"]
    assert len(run("search", "model", "index", "soup", "-n", 99, "--json")) == count
    assert "--keep-texts" in run("retrain", "model", status=1)
    result = run("add", "model", "old.csv", "new.csv", "other.csv", "--keep-texts", "--json")
    assert result.items() >= {"added": 0, "texts_supplied": count, "left_out": 1}.items()
    run("retrain", "model")
    after = run("topics", "model", "--load", "topics.json", "--json")
    assert [(t["topic"], t.get("name")) for t in after] == [
        (t["topic"], t.get("name")) for t in before
    ]
    assert run("search", "model", "index", "code16x", "--json")[0]["id"] == "key-16"


def test_a_conversion_that_is_interrupted_goes_on(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("gensim_jose.search.stored.write", lambda *_: open("absent"))  # noqa: SIM115
        run("add", "model", "old.csv", status=1)
    assert_prints_as_released(run)
    run("add", "model", "old.csv")
    assert b"code3x" not in Path("index").read_bytes()
    assert_prints_as_released(run)


def test_a_copy_or_an_output_converts_nothing_of_the_original(run):
    shutil.copy("model", "copy")
    before = stored_files()
    del before["copy"]
    run("add", "model", "other.csv", "-o", "second")
    run("remove", "copy", "key-03")
    assert stored_files().items() >= before.items()
    assert run("similar", "second", "--document", "key-03", "--json")[0]["preview"]


def test_training_anew_keeps_removed_rows_out_and_names_the_old_indexes(run):
    assert run("train", "old.csv", "-o", "model", "--json")["left_out"] == 1
    assert "copies" in run("remove", "model", "key-03", "--json")["remains"][-1]
    assert sum("left as it is" in line for line in run.warnings) == 2
    assert b"key-03" not in Path("topics.json").read_bytes()


def test_a_new_model_that_is_moved_over_the_old_one_has_its_files(run):
    run("add", "model", "other.csv", "-o", "new")
    Path("new").replace("model")
    run("remove", "model", "key-03")
    assert not any(b"code3x" in data or b"key-03" in data for data in stored_files().values())


def test_a_linked_file_that_has_been_moved_is_reported(run):
    Path("partial").unlink()
    Path("topics.json").rename("moved.json")
    assert "version 0.3" in run("remove", "model", "key-03", "--json")["remains"][-1]
