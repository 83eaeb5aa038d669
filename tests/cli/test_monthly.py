"""The commands that keep topics and an index up to date."""

import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import topical_documents

from gensim_jose import JoSE, TableCorpus
from gensim_jose.topics import TopicModel

FAST = ["--vector-size", "16", "--min-count", "1", "--sample", "0", "--workers", "1"]


@pytest.fixture
def frame(run):
    texts = [" ".join(words).replace("_", "x") for words, _ in topical_documents(40)]
    frame = pd.DataFrame({"id": [f"{n:03}" for n in range(40)], "text": texts, "day": "01/02/2024"})
    frame[:32].to_csv("old.csv", index=False)
    frame[32:].to_csv("new.csv", index=False)
    run("train", "old.csv", "-o", "model", "--keep-column", "day", *FAST)
    run("topics", "model", "-k", 4, "--save", "topics.json")
    return frame


def test_editing_stored_topics(run, frame):
    load = ["topics", "model", "--load", "topics.json", "--json"]
    edited = run(*load, "--merge", "1,2", "--split", 3, "--name", "1=A=B", "--save", "topics.json")
    assert [(topic["topic"], topic.get("name")) for topic in edited] == [
        (1, "A=B"), (4, None), (5, None), (6, None),
    ]  # fmt: skip
    assert run(*load) == edited
    assert len(run(*load, "-k", 2)) == 2
    run(*load, "--name", "4=Lost")
    assert "not kept" in run.warnings[0]
    assert "no topic 2" in run(*load, "--name", "2=Gone", status=1)
    assert "--load topics.json --refit" in run("topics", "model", "--save", "topics.json", status=1)
    assert [len(topic["words"]) for topic in run(*load, "--words", 3)] == [3] * 4
    run(*load, "--merge", "5,6", "--save", "other.json")
    assert "exists" in run(*load, "--save", "other.json", status=1)
    assert len(run("topics", "model", "--load", "other.json", "--refit", "-k", 4, "--json")) == 4
    Path("lines.txt").write_text("red sky\nblue sea\n" * 9)
    run("train", "lines.txt", "-o", "model", *FAST)
    assert "nothing was written" in run(*load, "--refit", "--save", "topics.json", status=1)
    assert TopicModel.load("topics.json")[1].name == "A=B"


def test_ids_that_start_afresh_do_not_take_the_old_rows_topics(run, frame):
    frame[33:].assign(id=frame["id"][:7].tolist()).to_csv("again.csv", index=False)
    run("place", "model", "topics.json", "again.csv", "-o", "out.csv")
    assert (
        pd.read_csv("out.csv")["topic"].tolist()
        == TopicModel.load("topics.json").labels_[1:8].tolist()
    )


def test_adding_and_removing(run, frame):
    run("index", "model", "old.csv", "-o", "index")
    assert run("add", "model", "new.csv", "--index", "index", "--json")["documents"] == 40
    stored = Path("model").read_bytes()
    assert run("add", "model", "new.csv", "--json").items() >= {"added": 0, "skipped": 8}.items()
    assert Path("model").read_bytes() == stored
    search = ["search", "model", "index", "w3x1", "-n", 99, "--json", "--where", "day=01/02/2024"]
    assert len(run(*search)) == 40
    run("remove", "model", "039", "--index", "index", "007")
    assert {item["id"] for item in run(*search)} == set(frame["id"]) - {"039", "007"}
    assert b'"039"' not in Path("index").read_bytes()
    assert run("search", "model", "index", "zebra") == "nothing found\n"
    assert "no word of it" in run.warnings[0]
    frame[39:].to_csv("one.csv", index=False)
    run("add", "model", "one.csv")
    assert len(run(*search)) == 39
    run("index", "model", "one.csv", "-o", "index")
    run(*search)
    assert "38 more documents than the index" in run.warnings[0]


def test_rows_without_ids_are_not_added_twice(run, frame):
    frame[["text"]].to_csv("plain.csv", index=False)
    run("train", "plain.csv", "-o", "model", *FAST)
    assert run("add", "model", "plain.csv", "--json")["documents"] == 40


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "jsonl", "json", "parquet", "xlsx"])
def test_a_table_is_written_back_whole(run, frame, suffix):
    notes = ["line\r\nbreak, é", "=1+1", "-0.5", None, "007", "a\x07b", "x", "y"]
    table = frame[32:].assign(note=notes)
    table.loc[39, "text"] = "zebra"
    table.to_parquet("in.parquet", index=False)
    run("place", "model", "topics.json", "in.parquet", "-o", f"out.{suffix}")
    kept = ["note", "topic", "topic_name", "topic_fit"]
    back = JoSE(TableCorpus(f"out.{suffix}", id="id", keep=kept), min_count=1, epochs=1)
    rows = back.records(table["id"])
    if "sv" in suffix:
        notes[1] = "'=1+1"
    assert [row["note"] for row in rows] == notes
    numbers = TopicModel.load("topics.json").labels_
    assert [row["topic"] and int(row["topic"]) for row in rows] == [*numbers[:7], None]
    again = ["place", "model", "topics.json", f"out.{suffix}", "-o", "again.jsonl"]
    assert "--topic-column" in run(*again, status=1)
    run(*again, "--topic-column", "theme")
    first = json.loads(Path("again.jsonl").read_text().splitlines()[0])
    endings = ["", "_name", "_fit", "_second", "_second_name"]
    assert list(first) == [
        *table,
        *(start + end for start in ("topic", "theme") for end in endings),
    ]


def test_mistakes_name_the_flag(run, frame):
    count = ["count", "model", "topics.json", "--by", "day", "--period", "month", "--json"]
    assert "--date-format '%d/%m/%Y'" in run(*count, status=1)
    assert run(*count, "--date-format", "%d/%m/%Y")[0]["value"] == "2024-02"
    run("train", "old.csv", "-o", "model", *FAST, "--seed", 2)
    for command in (count, ["place", "model", "topics.json", "new.csv", "-o", "out.csv"]):
        assert "another space" in run(*command, status=1)
