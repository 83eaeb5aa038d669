"""A table loses no row, and nothing is guessed in silence."""

import copy
import csv
import gzip
import io
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import copy_old_model, previews_of, small_model
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from gensim_jose import JoSE
from gensim_jose.cli import inputs
from gensim_jose.cli.parser import parse
from gensim_jose.core.compat import strict_zip

FAST = [
    "--vector-size",
    "4",
    "--min-count",
    "1",
    "--sample",
    "0",
    "--epochs",
    "30",
    "--workers",
    "1",
]


@pytest.fixture
def read(run):
    def train(content, *flags, name="t.csv", status=0):
        Path(name).write_bytes(content.encode())
        printed = run("train", name, "-o", "model", *FAST, *flags, status=status)
        return printed if status else previews_of("model")

    return train


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("Post type,Post body\ntext,blue ocean\nlink,red sky", "'Post type', 'Post body'"),
        ("Post type, Post body\ntext, blue ocean\nlink, red sky", "'Post type', 'Post body'"),
        ("Post type;Post body;By\nlink;red;me\ntext;blue;\n", "'Post type', 'Post body', 'By'"),
        ("Post type,Post body\n\ntext,blue ocean\n\nlink,red sky", "'Post type', 'Post body'"),
        ('Post no,Post body\na,"x;text;y"\nb,c', "'Post no', 'Post body'"),
        ('Post no,Post body\na,"x\ntext\ny"\nb,c', "'Post no', 'Post body'"),
        ("#,Post type,Post body\na,text,blue\nb,link,red", "'#', 'Post type', 'Post body'"),
        ("Type:,Body:\ntext,blue ocean\nlink,red sky", "'Type:', 'Body:'"),
        ("Word\napple\n\ntext\npear", "'Word'"),
        ("Post\nred sky\ntext\nblue ocean", "'Post'"),
    ],
)
def test_a_row_of_data_is_not_taken_for_the_header(read, content, columns):
    assert columns in read(content, status=1)


@pytest.mark.parametrize(
    "title",
    [
        "Posts\n",
        "Posts, 3 March\n",
        "Exported,2024-01-05\n\n",
        "Source:,shop\n\n",
        "a,b,c\n",
        "a;b;c\n",
    ],
)
def test_a_title_is_skipped_with_a_warning(read, run, title):
    assert read(f"{title}text,kind\nred,a\nblue,b") == {0: "red", 1: "blue"}
    assert "for a title" in run.warnings[0]


def test_the_layout_can_be_stated(read, run):
    content = "Post type:Post body\ntext:kind\nred, sky:a\n"
    assert read(content, "--header-line", 2, "--separator", ":") == {0: "red, sky"}
    assert not run.warnings
    assert "line 1: no column" in read("Posts\ntext\nred", "--header-line", 1, status=1)


def test_in_one_column_every_cell_is_a_document(read):
    found = read('text\nred\n""\ntext\n \ntext, more\nblue\n')
    assert list(found.values()) == ["red", "", "text", "", "text, more", "blue"]


def test_skipped_rows_that_shift_the_numbers_are_reported_or_kept(read, run):
    content = "text,kind\nred,a\n,\ntext,kind\nblue,b\n"
    assert read(content) == {0: "red", 1: "blue"}
    assert "skipped 2 rows" in run.warnings[0]
    assert read(content, "--keep-all-rows") == {0: "red", 1: "", 2: "text", 3: "blue"}


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ('id,text\n1,"Open quote\n2,red sky\n3,6 foot 2"\n4,green', "look like rows"),
        ("id,text\n1,red\n2;blue", "1 rows end before a column that is read, the first at line 3"),
    ],
)
def test_rows_that_may_be_misread_get_a_warning(read, run, content, warning):
    read(content)
    assert warning in run.warnings[0]


def test_every_text_column_and_every_query_is_used(read, run):
    content = "title,body\nred,sky\nblue,ocean\ngreen,grass"
    found = read(content, "--text-column", "title", "--text-column", "body")
    assert list(found.values()) == ["red sky", "blue ocean", "green grass"]
    both = run("similar", "model", "--text", "red", "--text", "ocean", "--json")
    assert both == run("similar", "model", "--text", "red ocean", "--json")
    others = run("similar", "model", "--document", 0, "--document", 1, "--json")
    assert [item["id"] for item in others] == [2]


def test_a_json_id_is_text(read):
    assert read('{"id": 7, "text": "red sky"}', name="t.jsonl") == {"7": "red sky"}


def test_unknown_words_of_a_query_are_named(read, run):
    read("text\nred sky\nblue ocean")
    for command in ("similar", "infer"):
        run(command, "model", "--text", "red zebra")
        assert "does not know: 'zebra'" in run.warnings[0]


def test_labels_are_not_found_as_documents(run, documents):
    small_model([TaggedDocument(words, [n, "sport"]) for words, (n,) in documents]).save("model")
    found = run("similar", "model", "--document", 0, "-n", 99, "--json")
    assert {item["id"] for item in found} == set(range(1, 60))
    run("topics", "model", "-k", 2, "--csv", "topics.csv")
    assert "sport" not in Path("topics.csv").read_text()
    Path("labels.txt").write_text("a\nb\nc\nd\n" * 15)
    assert "macro_f1 1.000" in run("evaluate", "model", "--labels", "labels.txt")


def test_no_output_replaces_another_or_the_model(run, model):
    model.save("model")
    assert "a file each" in run("topics", "model", "--csv", "x", "--html", "./x", status=1)
    old, side_file = copy_old_model(Path())
    assert "is the input" in run("export", old, "-o", side_file, status=1)


TABLES = {"csv": "title,body\nred,sky\n", "jsonl": '{"text": "red sky"}\n', "tsv": "a\tb\nc\td\n"}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_that_is_read_as_lines_gets_a_warning(run, monkeypatch, caplog, kind):
    Path("piped").write_text(TABLES[kind])
    with open("piped") as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        run("train", "-", "-o", "model", *FAST)
    assert f"--format {kind}" in run.warnings[0]
    Path(f"t.{kind}").write_text("one column\nred sky\n")
    for name in ("piped", f"t.{kind}"):
        small_model(corpus_file=name)
        assert f"{name} looks like a table ({kind})" in caplog.text


def test_prose_gets_no_such_warning(read, run):
    read("Well, this is prose; it has commas\nred sky\n", name="t.txt")
    assert not run.warnings


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no socket as standard input")
def test_standard_input_may_be_a_socket(tmp_path):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"red sky\nblue ocean\n")
        ours.shutdown(socket.SHUT_WR)
        command = [
            sys.executable,
            "-m",
            "gensim_jose",
            "train",
            "-",
            "-o",
            tmp_path / "m",
            "--json",
        ]
        printed = subprocess.check_output([*command, *FAST], stdin=theirs)
    assert json.loads(printed)["documents"] == 2


def test_compressed_standard_input_names_the_remedy(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"red", mtime=0))))
    assert "zcat" in run("train", "-", "-o", "model", status=1)


@pytest.mark.parametrize("kind", ["lines", "csv"])
def test_an_endless_token_is_refused_quickly(run, monkeypatch, kind):
    class Endless(io.RawIOBase):
        given = 0

        def readable(self):
            return True

        def readinto(self, buffer):
            self.given += len(buffer)
            assert self.given < (8 if kind == "lines" else 70) << 20
            buffer[:] = b"x" * len(buffer)
            return len(buffer)

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Endless())))
    message = run("train", "-", "--format", kind, "-o", "model", status=1)
    assert "standard input, line 1" in message
    assert "limit" in message


def test_a_long_token_counts_only_in_a_text_column(read):
    long = "x" * (2 << 20)
    assert read(f"text,picture\nred sky,{long}") == {0: "red sky"}
    assert "line 2: a token is longer" in read(f"text,picture\n{long},red", status=1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
@pytest.mark.timeout(20)
def test_a_folder_with_links_gives_each_file_once(run):
    for name in ("posts/sub/a", "posts/b", "elsewhere/c", "beside"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("red sky")
    links = {"sub/up": "..", "sub/back": "..", "alias": "sub", "out": "..", "more": "../elsewhere"}
    for name, target in links.items():
        os.symlink(target, f"posts/{name}")
    run("train", "posts", "-o", "model", *FAST)
    assert JoSE.load("model").dv.index_to_key == ["b", "more/c", "sub/a"]


def test_no_formula_appears_where_a_spreadsheet_splits_differently(read, run):
    read('id,text\n"a,=1",red;=1+1\n@user,"blue; ""@SUM(A1)"\n')
    run("topics", "model", "-k", 1, "--csv", "topics.csv")
    run("infer", "model", "t.csv", "-o", "vectors.tsv")
    for name, separator in (("topics.csv", ";"), ("vectors.tsv", ",")):
        lines = Path(name).read_text("utf-8-sig").splitlines()
        cells = [cell.lstrip(' "') for line in lines for cell in line.split(separator)]
        assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    run(
        "export",
        "model",
        "-o",
        "board",
        "--format",
        "projector",
        "--previews",
        "--vectors",
        "documents",
    )
    assert "\n@user\t" in Path("board/metadata.tsv").read_text()


OPTIONS = parse(["train", "t.csv", "-o", "model"])
pieces = st.sampled_from([*",;|\t\n\"' aé", "\r\n", "text", "id", "kind", "1"])
cells = st.lists(pieces, max_size=4).map("".join)


@settings(max_examples=400, suppress_health_check=list(HealthCheck))
@given(
    names=st.lists(st.sampled_from(["text", "id", "kind", "Post body"]), min_size=1, unique=True),
    rows=st.lists(st.lists(cells, min_size=4, max_size=4), min_size=1, max_size=5),
    dialect=st.fixed_dictionaries(
        {
            "delimiter": st.sampled_from(",;\t|"),
            "lineterminator": st.sampled_from(["\n", "\r\n"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        }
    ),
    keeps_all=st.booleans(),
)
def test_any_table_that_csv_writes_is_read_whole_or_refused(
    tmp_path, names, rows, dialect, keeps_all
):
    rows = [row[: len(names)] for row in rows]
    # One name, a blank line and then "text" are the very bytes of a title above a header.
    assume("text" in names or len(names) > 1 or rows[0][0].strip(' \t\r\n,;|"'))
    with open(tmp_path / "t.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows([names, *rows])
    options = copy.copy(OPTIONS)
    options.inputs, options.keep_all_rows = [str(tmp_path / "t.csv")], keeps_all
    if len(names) > 1 and not keeps_all:  # the two kinds of row that the manual says are skipped
        rows = [r for r in rows if "".join(r).strip() and [c.lstrip(" ") for c in r] != names]
    records = [dict(strict_zip(names, row)) for row in rows]
    ids = [record["id"].strip() if "id" in names else n for n, record in enumerate(records)]
    try:
        found = [
            (tag, text.strip()) for tag, text in inputs.read_texts(inputs.from_options(options))
        ]
    except ValueError as error:
        causes = {
            "no column is named 'text'": "text" not in names,
            "looks like the header": "text" not in names,
            "an id is missing": "" in ids,
            "duplicate id": len(set(ids)) < len(ids),
            "is empty": not records,
        }
        assert any(holds and cause in str(error) for cause, holds in causes.items()), error
    else:
        assert found == [(tag, record["text"].strip()) for tag, record in strict_zip(ids, records)]
