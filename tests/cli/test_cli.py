import csv
import gzip
import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from gensim.models import KeyedVectors
from helpers import assert_same_model, topical_documents
from numpy.testing import assert_array_equal

from gensim_jose import JoSE

FAST = [
    "--vector-size",
    "16",
    "--min-count",
    "1",
    "--sample",
    "0",
    "--epochs",
    "3",
    "--workers",
    "1",
]
NAMES = ["Apple", "Boat", "Cloud", "Drum"]
TEXTS = [
    " ".join(NAMES[n % 4] + word[3:] for word in words) + ', "é"; the end.'
    for words, (n,) in topical_documents(24)
]
ROWS = [[f"d{n:02}", text] for n, text in enumerate(TEXTS)]

try:
    os.stat("absent.txt")
except FileNotFoundError as error:
    NO_SUCH_FILE = error.strerror  # in the system's own words


def table(rows, header=("id", "text"), **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return stream.getvalue()


@pytest.fixture
def trained(run, tmp_path):
    def train(name, content, *flags):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        run("train", name, "-o", "model", *FAST, *flags)
        return JoSE.load("model")

    return train


@pytest.fixture
def clean(trained):
    return trained("clean.csv", table(ROWS))


BROKEN_LINES = [[tag, text.replace(" ", "\n", 3)] for tag, text in ROWS]
SAVED = {
    "semicolons.csv": table(ROWS, delimiter=";"),
    "excel.csv": "\ufeffsep=;\r\n" + table(ROWS, delimiter=";", lineterminator="\r\n"),
    "utf-16.tsv": table(ROWS, delimiter="\t").encode("utf-16"),
    "breaks.csv": table(BROKEN_LINES),
    "mac.csv": table(BROKEN_LINES, lineterminator="\r"),
    "long.csv": table([[ROWS[0][0], ROWS[0][1] + " " * 200_000], *ROWS[1:]]),
    "empty rows.csv": table([[], *ROWS[:5], ["", ""], [], *ROWS[5:], ["", " "]]),
    "case.CSV": table(ROWS, (" ID", "Text ")),
    "title.csv": 'Export of posts, 2024; "final"\n,\n' + table(ROWS),
    "columns.csv": table([["", text, "x", tag] for tag, text in ROWS], ("", "text", "y", "id")),
    "titled text.csv": "Text\n\n" + table(ROWS),
    "tall header.csv": table([[tag, 1, text] for tag, text in ROWS], ("id", "Made\nat", "text")),
    "joined.csv": "\ufeff" + table(ROWS[:9]) + "\ufeff" + table(ROWS[9:]),
    "packed.csv.gz": gzip.compress(table(ROWS).encode()),
    "records.jsonl": "\n\n".join(
        json.dumps({"Text": text, "id": tag, "n": 1}) for tag, text in ROWS
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_tables_as_spreadsheets_save_them(clean, trained, name):
    assert clean.dv.index_to_key == [tag for tag, _ in ROWS]
    assert_same_model(trained(name, SAVED[name]), clean)


def test_lines_folders_and_single_columns(clean, trained, run, tmp_path):
    for name, content in (
        ("lines.txt", "\n".join(TEXTS)),
        ("one.csv", table(zip(TEXTS), ["text"], delimiter="\t")),
    ):
        model = trained(name, content)
        assert model.dv.index_to_key == list(range(24))
        assert_array_equal(model.dv.vectors, clean.dv.vectors)
    (tmp_path / "posts" / "sub").mkdir(parents=True)
    (tmp_path / "posts" / ".DS_Store").write_bytes(bytes(99))
    for tag, text in BROKEN_LINES:
        (tmp_path / "posts" / "sub" / tag).write_bytes(text.encode())
    run("train", "posts", "-o", "model", *FAST)
    assert JoSE.load("model").dv.index_to_key[:2] == ["sub/d00", "sub/d01"]
    assert_array_equal(JoSE.load("model").dv.vectors, clean.dv.vectors)


def test_an_empty_cell_keeps_its_document(trained):
    model = trained(
        "t.csv",
        table([*ROWS, ["blank", ""], ["short"]], ("key", "body")),
        "--text-column",
        "Body",
        "--id-column",
        "key",
    )
    assert model.dv.index_to_key[-2:] == ["blank", "short"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "id,text\na,x\nb,y\na,z", "line 4: duplicate id 'a', first at t.csv, line 2"),
        ("t.csv", "id,text\na,x\n,y", "line 3: an id is missing"),
        ("t.csv", "id,body,type\n1,a,html\n2,b,text", "line 1 looks like the header"),
        ("t.csv", "id,text,,\n1,a, b,,", "line 2: 5 cells"),
        ("t.csv", "Posts\nid;body\na;x", "no column is named 'text', among 'id', 'body'"),
        ("t.csv", "text,text\na,x", "2 columns are named 'text'"),
        ("t.csv", "id,text\na,x, y", "line 2: 3 cells"),
        ("t.csv", 'id,text\na,x\nb,"y\nc,z', "line 3: a quotation mark is not closed"),
        ("t.csv", "id,text\n", "is empty"),
        ("t.csv", "", "is empty"),
        ("t.jsonl", '{"text": "a"}\n{"text"', "line 2"),
        ("t.jsonl", '{"text": {}}', "expected a string"),
        ("t.txt", b"a\ncaf\xe9", "line 2: b'\\xe9'"),
        ("t.txt", b"caf\xe9", "--encoding"),
        ("t.txt", "...", "holds no words"),
        ("t.txt", "too few words", "Lower --min-count"),
        ("t.xlsx", "PK", "save it as CSV"),
    ],
)  # fmt: skip
def test_bad_input_gets_one_clear_line(run, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    assert message in run("train", name, "-o", "model", status=1)
    assert os.listdir() == [name]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train absent.txt -o m", 1, f"absent.txt: {NO_SUCH_FILE}"),
        ("train clean.csv -o clean.csv", 1, "is the input"),
        ("train . -o m", 1, "inside the input folder"),
        ("export model -o -", 1, "name a file"),
        ("export model -o v.csv", 1, "choose a --format"),
        ("train clean.csv -o no/m", 1, "create the folder"),
        ("train clean.csv -o m --vector-size 0", 1, "--vector-size must be at least 1"),
        ("train clean.csv -o m --epoch 3", 2, "unrecognized arguments: --epoch"),
        ("similar clean.csv x", 1, "not a JoSE model"),
        ("similar model aple1", 1, "did you mean 'apple1'"),
        ("similar model --document d1", 1, "did you mean"),
        ("similar model --text ???", 1, "knows no word"),
        ("similar model", 1, "give one query"),
        ("topics model -k 99", 1, "99 topics in 24 documents"),
        ("topics model --html model", 1, "is the input"),
        ("infer model --text a -o out.xls", 1, "must end in .npy"),
        ("evaluate model --labels clean.csv", 1, "--label-column"),
        ("", 2, "required"),
    ],
)
def test_a_mistake_gets_one_clear_line(clean, run, arguments, status, message):
    before = sorted(os.listdir())
    assert message in run(*arguments.split(), status=status)
    assert sorted(os.listdir()) == before


def test_help_imports_neither_gensim_nor_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "gensim_jose", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--text-column" in result.stdout
    assert "gensim_jose.cli.parser" in imported
    assert not imported & {"gensim", "numpy"}


def test_queries_are_split_as_the_corpus_was(clean, run):
    found = run("similar", "model", "--text", "BOAT1, Boat2!", "-n", 3, "--json")
    assert [int(item["id"][1:]) % 4 for item in found] == [1, 1, 1]
    assert found[0]["preview"].startswith("Boat")
    words = run("similar", "model", "--json", "CLOUD3")
    assert [(item["word"], item["similarity"]) for item in words] == [
        (word, pytest.approx(similarity, abs=1e-5))
        for word, similarity in clean.wv.most_similar("cloud3")
    ]
    assert "d03" not in run("similar", "model", "--document", "d03")
    assert "drum" in run("similar", "model", "--document", "d03", "--find", "words", "-n", 1)


def test_infer_in_every_format(clean, run, tmp_path):
    expected = clean.infer_vectors(map(clean.tokenize, TEXTS))
    assert_array_equal(
        [item["vector"] for item in run("infer", "model", "clean.csv", "--json")], expected
    )
    assert_array_equal(
        np.float32(run("infer", "model", "--text", TEXTS[0]).split("\t")[1:]), expected[0]
    )
    for name in ("out.npy", "out.csv", "out.jsonl.gz"):
        run("infer", "model", "clean.csv", "-o", name)
    assert_array_equal(np.load("out.npy"), expected)
    assert json.loads((tmp_path / "out.keys.json").read_text()) == clean.dv.index_to_key
    assert_array_equal(
        np.loadtxt("out.csv", np.float32, delimiter=",", skiprows=1, usecols=range(1, 17)), expected
    )
    with gzip.open("out.jsonl.gz") as lines:
        assert_array_equal([json.loads(line)["vector"] for line in lines], expected)


def test_export_in_every_format(clean, run, tmp_path):
    for name in ("words.txt", "words.bin"):
        run("export", "model", "-o", name)
        loaded = KeyedVectors.load_word2vec_format(name, binary=name.endswith("bin"))
        assert_array_equal(loaded[clean.wv.index_to_key], clean.wv.vectors)
    run("export", "model", "-o", "documents.npy", "--vectors", "documents")
    assert_array_equal(np.load("documents.npy"), clean.dv.vectors)
    run("export", "model", "-o", "board", "--format", "projector", "--vectors", "documents")
    assert_array_equal(np.loadtxt("board/vectors.tsv", np.float32), clean.dv.vectors)
    labels = (tmp_path / "board" / "metadata.tsv").read_text("utf-8").splitlines()
    assert labels == clean.dv.index_to_key
    run(
        "export",
        "model",
        "-o",
        "board",
        "--format",
        "projector",
        "--vectors",
        "documents",
        "--previews",
    )
    labels = (tmp_path / "board" / "metadata.tsv").read_text("utf-8").splitlines()
    assert [line.split("\t")[0] for line in labels] == ["id", *clean.dv.index_to_key]


def test_evaluate(clean, run, tmp_path):
    labels = [[tag, NAMES[n % 4], "train" if n < 16 else "test"] for n, (tag, _) in enumerate(ROWS)]
    (tmp_path / "labels.csv").write_text(table(labels[::-1], ("id", "label", "part")))
    (tmp_path / "labels.txt").write_text("\n".join(NAMES * 6))
    (tmp_path / "pairs").write_text("apple1 apple1 9\napple1 boat1 1\napple1 zebra 2\n")
    scores = run(
        "evaluate",
        "model",
        "--labels",
        "labels.csv",
        "--split-column",
        "part",
        "--word-pairs",
        "pairs",
        "--json",
    )
    assert scores["clustering"]["nmi"] == scores["classification"]["macro_f1"] == 1
    assert scores["word_similarity"]["pairs"] == pytest.approx({"spearman": 1, "coverage": 2 / 3})
    assert "nmi 1.000" in run("evaluate", "model", "--labels", "labels.txt")


def test_topics(clean, run):
    topics = run("topics", "model", "-k", 4, "--words", 3, "--json")
    names = [{item["word"].rstrip("0123456789") for item in topic["words"]} for topic in topics]
    assert sorted(map(list, names)) == [[name.lower()] for name in NAMES]
    assert [topic["size"] for topic in topics] == [6] * 4


MARKUP = "</p><script>document.title='ran'</script><img/src=x/onerror=document.title='ran'>$\\x$"


@pytest.fixture
def hostile(trained):
    starts = ["=1+1", "@SUM(A1)", "-2\x1b[2J", "+3"]
    rows = [
        [f"{starts[n % 4]}{MARKUP}{n}", f"{starts[n % 4]} " + f"{MARKUP}{n % 4} 日本{n % 4} " * 9]
        for n in range(12)
    ]
    return trained("hostile.csv", table(rows), "--tokenizer", "spaces")


def test_text_stays_text_in_tables_and_terminals(hostile, run):
    assert "\x1b" not in run("topics", "model", "-k", 4, "--csv", "topics.csv")
    run("infer", "model", "hostile.csv", "-o", "vectors.csv")
    for name, columns in (("topics.csv", (0, 6)), ("vectors.csv", (0,))):
        with open(name, encoding="utf-8-sig", newline="") as file:
            rows = list(csv.reader(file))[1:]
        assert len(rows) == 12
        assert {row[column][:2] for row in rows for column in columns} == {"'=", "'@", "'-", "'+"}


def test_pooling_is_chosen_by_a_flag(trained):
    assert "concentration" in trained("texts.csv", table(ROWS)).wv.expandos
    assert trained("texts.csv", table(ROWS), "--pooling", "frequency").pooling == "frequency"


@pytest.mark.parametrize("workers", ["1", "3"])
def test_a_seed_repeats(run, trained, workers):
    options = "--seed", "3", "--workers", workers
    assert_same_model(*(trained("texts.csv", table(ROWS), *options) for _ in range(2)))
    assert not run.warnings
