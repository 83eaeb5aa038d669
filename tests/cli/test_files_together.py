"""A model, its texts, its index and its topics, as the commands keep them."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import RELEASE_2, previews_of, small_model, topical_documents

from gensim_jose import JoSE
from gensim_jose.search import SearchIndex
from gensim_jose.topics import TopicModel

FAST = ["--vector-size", "16", "--min-count", "2", "--sample", "0", "--workers", "1"]
SECRETS = [b"T-007", b"Secretword", b"secretword", b"hidden-shop"]


@pytest.fixture
def frame(run):
    texts = [" ".join(words).replace("_", "x") for words, _ in topical_documents(60)]
    texts[7] = f"Secretword {texts[7]}"
    frame = pd.DataFrame({"Ticket": [f"T-{n:03}" for n in range(60)], "Body": texts, "shop": "a"})
    frame.loc[7, "shop"] = "hidden-shop"
    for name, part in (("old", frame[:40]), ("new", frame[40:50]), ("newer", frame[50:])):
        part.to_csv(f"{name}.csv", index=False, sep="^")
    Path("made").mkdir()
    columns = ["--id-column", "Ticket", "--text-column", "Body", "--keep-column", "shop"]
    run("train", "old.csv", "-o", "made/model", "--separator", "^", *columns, *FAST)
    run("index", "made/model", "old.csv", "-o", "made/index")
    run("topics", "made/model", "-k", 4, "--documents", 20, "--save", "made/topics.json")
    return frame


def indexed(folder="made"):
    return len(SearchIndex.load(f"{folder}/index", JoSE.load(f"{folder}/model")))


def secrets_in(folder):
    stored = b"".join(path.read_bytes() for path in Path(folder).iterdir())
    return [secret for secret in SECRETS if secret in stored]


def test_the_model_remembers_how_its_table_was_read(run, frame):
    assert run("add", "made/model", "new.csv", "--json")["added"] == 10
    assert run("add", "made/model", "new.csv", "--id-column", "Ticket", "--json")["added"] == 0
    assert JoSE.load("made/model").dv.index_to_key == frame["Ticket"][:50].tolist()
    assert indexed() == 50
    frame[40:50].assign(Other=range(10)).to_csv("other.csv", sep="^")
    assert "other ids" in run("add", "made/model", "other.csv", "--id-column", "Other", status=1)
    frame[50:].drop(columns="Ticket").to_csv("other.csv", sep="^")
    assert "'Ticket'" in run("add", "made/model", "other.csv", status=1)
    frame[50:].rename(columns={"Body": "text"}).to_json("other.jsonl", orient="records", lines=True)
    assert run("add", "made/model", "other.jsonl", "--json")["documents"] == 60


def test_a_file_that_has_grown_adds_its_end(run):
    lines = [" ".join(words) + "\n" for words, _ in topical_documents(1100, 4, words=99)]
    Path("lines.txt").write_text("".join(lines[:1000]))
    run("train", "lines.txt", "-o", "model", *FAST, "--epochs", 1)
    run("index", "model", "lines.txt", "-o", "index")
    for content, count in (
        (lines, 1100),
        (lines, 1100),
        (["thanks\n"], 1101),
        (["thanks\n"], 1101),
    ):
        Path("lines.txt").write_text("".join(content))
        assert run("add", "model", "lines.txt", "--json")["documents"] == indexed(".") == count


def test_raw_text_needs_a_tokenizer_for_a_model_of_tokens(run):
    small_model([["red", "sky"], ["blue", "sea"]] * 5).save("model")
    Path("raw.txt").write_text("Red sky!\nBlue, blue sea.\n")
    Path("split.txt").write_text("red sky\n")
    for command in (["add"], ["infer"], ["index", "-o", "index"]):
        assert "--tokenizer" in run(command[0], "model", "raw.txt", *command[1:], status=1)
    run("index", "model", "split.txt", "-o", "index")
    assert "--tokenizer" in run("add", "model", "split.txt", status=1)
    run("add", "model", "raw.txt", "--tokenizer", "words")
    model = JoSE.load("model")
    assert model.dv.hashes[10] == model.dv.hashes[0]


@pytest.mark.parametrize("before", ["nothing", "moving", "training again"])
def test_a_removed_document_is_gone_from_every_file(run, frame, before):
    folder = "made"
    if before == "moving":
        os.rename("made", folder := "moved")
    if before == "training again":
        flags = ["--id-column", "Ticket", "--text-column", "Body", "--separator", "^", "--seed", 2]
        run("train", "old.csv", "-o", "made/model", "--keep-column", "shop", *flags, *FAST)
    assert secrets_in(folder) == SECRETS
    for count in (1, 0):
        assert run("remove", f"{folder}/model", "T-007", "--json")["removed"] == count
        assert secrets_in(folder) == []
    assert "T-777" in run("remove", f"{folder}/model", "T-777", status=1)


def test_a_removed_document_stays_out(run, frame):
    run("remove", "made/model", "T-007")
    for command in (
        ["index", "made/model", "old.csv", "-o", "made/index"],
        ["add", "made/model", "old.csv"],
    ):
        run(*command)
        assert "removed" in run.warnings[0]
        assert (indexed(), secrets_in("made")) == (39, [])


def test_a_document_that_only_the_index_has_can_be_removed(run, frame):
    run("index", "made/model", "old.csv", "new.csv", "-o", "made/index")
    assert "holds the words of 10 documents" in run.warnings[0]
    (hit,) = run("search", "made/model", "made/index", frame["Body"][45], "-n", 1, "--json")
    assert (hit["id"], hit["preview"]) == ("T-045", frame["Body"][45][:160])
    assert "T-045" in run("remove", "made/model", "T-045", status=1)
    run("remove", "made/model", "T-045", "--index", "made/index")
    assert b"T-045" not in Path("made/index").read_bytes()
    run("index", "made/model", "old.csv", "new.csv", "-o", "made/index")
    assert indexed() == 49
    assert run("add", "made/model", "new.csv", "--json")["documents"] == indexed() == 49


def test_a_copy_of_the_model_leaves_the_original_s_files_alone(run, frame):
    shutil.copy("made/model", "made/copy")
    run("remove", "made/copy", "T-007")
    run("remove", "made/model", "T-008", "-o", "made/other")
    assert indexed() == 40
    assert previews_of("made/other")["T-009"]


def test_only_the_database_holds_text(run, frame):
    def holding(text):
        return [path.name for path in Path("made").iterdir() if text.encode() in path.read_bytes()]

    assert holding(frame["Body"][3][:20]) == holding(frame["Body"][3][-20:]) == ["model.texts"]
    assert (holding("secretword"), holding("T-007")) == (["model.texts"], ["model"])


def test_a_model_without_its_database_works_on(run, frame):
    run("index", "made/model", "old.csv", "-o", "made/copy", "--standalone")
    Path("made/model.texts").unlink()
    assert run("search", "made/model", "made/copy", "w1x1", "--json")[0]["preview"] == ""
    run("add", "made/model", "new.csv", "--index", "made/copy")
    assert not Path("made/model.texts").exists()
    assert len(run("search", "made/model", "made/copy", "w1x1", "-n", 99, "--json")) == 50
    for command in (
        "search made/model w1x1",
        "search made/model made/index w1x1",
        "retrain made/model",
    ):
        assert "--keep-texts" in run(*command.split(), status=1)
    remains = run("remove", "made/model", "T-001", "--json")["remains"]
    assert "may be elsewhere" in remains[0]
    assert "stay in the vocabulary" in remains[1]
    assert run("add", "made/model", "old.csv", "new.csv", "--keep-texts", "--json")["added"] == 0
    assert run("retrain", "made/model", "--json")["documents"] == indexed() == 49


@pytest.mark.parametrize(
    "command",
    [
        "index made/model old.csv -o made/topics.json",
        "add made/model new.csv -o made/topics.json",
        "export made/model -o made/index",
        "export made/model -o made/model.texts",
        "train old.csv -o made/index",
        "topics made/model --csv made/index",
        "place made/model made/topics.json new.csv -o made/other.json",
    ],
)
def test_a_file_of_another_kind_is_never_replaced(run, frame, command):
    shutil.copy("made/topics.json", "made/other.json")
    before = {path: path.read_bytes() for path in Path("made").iterdir()}
    assert "would destroy" in run(*command.split(), status=1)
    assert {path: path.read_bytes() for path in Path("made").iterdir()} == before


def test_an_add_that_stops_before_its_standalone_index_completes(run, frame, monkeypatch):
    run("index", "made/model", "old.csv", "-o", "made/index", "--standalone")
    with monkeypatch.context() as patch:
        patch.setattr("gensim_jose.search.stored.write", lambda *_: open("absent"))  # noqa: SIM115
        run("add", "made/model", "new.csv", "--index", "made/index", status=1)
    assert (len(JoSE.load("made/model").dv), indexed()) == (50, 40)
    run("add", "made/model", "new.csv", "--index", "made/index")
    assert indexed() == 50


def test_an_index_of_a_subset_grows_only_when_it_is_named(run, frame):
    frame[:5].to_csv("some.csv", index=False, sep="^")
    run("index", "made/model", "some.csv", "-o", "made/index")
    run("add", "made/model", "new.csv")
    run("remove", "made/model", "T-001")
    assert indexed() == 4
    run("add", "made/model", "newer.csv", "--index", "made/index")
    assert indexed() == 14


def test_an_index_s_own_column_is_kept_in_the_database(run, frame):
    frame[:40].assign(owner=[f"owner{n:02}" for n in range(40)]).to_csv("o.csv", sep="^")
    run("index", "made/model", "o.csv", "-o", "made/index", "--keep-column", "owner")
    search = ["search", "made/model", "made/index", "w3x1", "--json", "--where", "owner=owner07"]
    assert [hit["id"] for hit in run(*search)] == ["T-007"]
    run("remove", "made/model", "T-007")
    assert not any(b"owner07" in path.read_bytes() for path in Path("made").iterdir())


@pytest.fixture
def lines(run):
    texts = [" ".join(words) + "\n" for words, _ in topical_documents(60)]
    for name, part in (("a", texts[:40]), ("ab", texts[:50]), ("c", texts[50:])):
        Path(f"{name}.txt").write_text("".join(part))
    run("train", "a.txt", "-o", "model", *FAST)


def test_an_index_s_own_numbers_are_not_the_model_s(run, lines):
    run("index", "model", "c.txt", "-o", "index")
    run("remove", "model", 3)
    assert indexed(".") == 10
    run("index", "model", "ab.txt", "-o", "index")
    run("remove", "model", 45, "--index", "index")
    run("index", "model", "ab.txt", "-o", "index")
    assert indexed(".") == 48
    run("add", "model", "c.txt")
    assert (
        len({hit["id"] for hit in run("search", "model", "index", "w0", "-n", 99, "--json")}) == 58
    )


def test_a_copy_in_another_folder_leaves_a_shared_index_alone(run, frame):
    run("index", "made/model", "old.csv", "-o", "index")
    shutil.copytree("made", "copy")
    run("remove", "copy/model", "T-007")
    assert (len(SearchIndex.load("index", JoSE.load("made/model"))), indexed("copy")) == (40, 39)


def test_a_renamed_model_keeps_its_files(run, frame):
    os.rename("made/model", "made/renamed")
    run("remove", "made/renamed", "T-007")
    assert secrets_in("made") == []
    assert previews_of("made/renamed")["T-008"]


def test_an_earlier_release_s_files_beside_the_model_are_found(run):
    shutil.copytree(RELEASE_2, "old")
    run("remove", "old/table.model", 3)
    assert "tags" not in json.loads(Path("old/topics.json").read_text())
    model = JoSE.load("old/table.model")
    assert TopicModel.load("old/topics.json", model).labels_[3] == -1
    before = SearchIndex.load(RELEASE_2 / "search.index", JoSE.load(RELEASE_2 / "table.model"))
    assert len(SearchIndex.load("old/search.index", model)) == len(before) - 1
