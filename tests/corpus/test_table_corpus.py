"""One table gives one model, from a frame and from every format."""

import datetime
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_model, previews_of, small_model, topical_documents, train
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gensim_jose import EncodedCorpus, JoSE, TableCorpus
from gensim_jose.core.batch import Batch
from gensim_jose.corpus import readers
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.tables import json_objects
from gensim_jose.storage.text import CHUNK_BYTES

openpyxl = pytest.importorskip("openpyxl")
pyarrow = pytest.importorskip("pyarrow")

COLUMNS = {"text": ["title", "body"], "id": "key", "keep": ["date", "product"]}
WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "excel.csv": lambda frame, path: frame.to_csv(path, sep=";", encoding="utf-8-sig"),
    "t.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16"),
    "t.jsonl": lambda frame, path: frame.astype({"date": str}).to_json(
        path, orient="records", lines=True
    ),
    "t.json": lambda frame, path: frame.astype({"date": str}).to_json(
        path, orient="records", indent=2
    ),
    "t.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=7),
    "indexed.parquet": lambda frame, path: frame.set_index("key").to_parquet(path),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
    "titled.xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def frame():
    texts = [" ".join(words).replace("_", "x") for words, _ in topical_documents(24)]
    return pd.DataFrame(
        {
            "key": ["007", "7", "NA", *(f"k{n}" for n in range(21))],
            "title": ['Café, "open"\nlate', None, "null", *["北京"] * 21],
            "body": texts,
            "date": pd.date_range("2024-01-30", periods=24),
            "product": ["a;b", None, *["soap"] * 22],
        }
    )


def rows(source, **options):
    return [(tags[0], " ".join(words)) for words, tags in TableCorpus(source, **options)]


def file_of(content, name="t.csv"):
    Path(name).write_bytes(content.encode())
    return name


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, content in sheets.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    return book


def saved(book):
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_frame_s_model(frame, name):
    expected = small_model(TableCorpus(frame, **COLUMNS))
    WRITERS[name](frame, name)
    model = small_model(TableCorpus(name, **COLUMNS))
    assert_same_model(model, expected)
    assert model.dv.index_to_key == frame["key"].tolist()
    assert model.records(["007", "7"]) == [
        {"tag": "007", "date": "2024-01-30", "product": "a;b"},
        {"tag": "7", "date": "2024-01-31", "product": None},
    ]


@pytest.mark.parametrize("name", ["t.csv", "t.json", "t.parquet", "t.xlsx"])
def test_the_command_line_reads_them_alike(run, frame, name):
    WRITERS[name](frame, name)
    flags = "--text-column title --text-column body --id-column key --keep-column date"
    settings = "--vector-size 16 --min-count 1 --sample 0 --epochs 4 --workers 1"
    run("train", name, "-o", "model", *flags.split(), *settings.split())
    assert_same_model(JoSE.load("model"), small_model(TableCorpus(frame, **COLUMNS)))
    found = run("similar", "model", "--document", "7", "-n", 30, "--json")
    assert {item["id"]: item["columns"] for item in found}["007"] == {"date": "2024-01-30"}


def test_other_kinds_of_frame_and_folders(frame):
    expected = rows(frame, **COLUMNS)
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    frame[:9].to_parquet("parts/part-0.parquet")
    frame[9:].to_csv("parts/part-1.csv")
    for source in (pyarrow.table(frame), frame.set_index("key"), "parts"):
        assert rows(source, **COLUMNS) == expected


def test_int_ids_stay_ints_and_keep_the_rows_order(frame):
    frame["key"] = [30, 1, *range(100, 122)]
    frame.to_csv("t.csv")
    model, as_text = (small_model(TableCorpus(each, **COLUMNS)) for each in (frame, "t.csv"))
    assert model.dv.index_to_key == frame["key"].tolist()
    assert_array_equal(model.dv[[30, 1]], as_text.dv[["30", "1"]])
    assert 0 not in model.dv
    with pytest.raises(ValueError, match=r"'30'.* 30"):
        model.add_documents(TableCorpus("t.csv", **COLUMNS))
    before = model.dv[1].copy()
    train_again = {"epochs": 1, "start_alpha": 0.04}
    model.train(TableCorpus(frame, **COLUMNS), **train_again)
    assert not np.array_equal(model.dv[1], before)
    assert rows(pd.DataFrame({"text": ["a"], "k": [7.0]}), id="k") == [(7, "a")]
    with pytest.raises(ValueError, match="lost digits"):
        rows(pd.DataFrame({"text": ["a"], "k": [1e18]}), id="k")


def test_kept_columns_are_stored_and_grow(frame):
    small_model(TableCorpus(frame[:20], **COLUMNS)).save("model")
    model = JoSE.load("model")
    assert model.add_documents(TableCorpus(frame[20:22], "body", "key", "title")) == ["k17", "k18"]
    model.build_vocab(TableCorpus(frame[22:], **COLUMNS), update=True)
    assert model.records([("k17", 0.5), "k20"]) == [
        {"tag": "k17", "score": 0.5, "date": None, "product": None, "title": "北京"},
        {"tag": "k20", "date": "2024-02-22", "product": "soap", "title": None},
    ]
    assert model.dv.get_vecattr("k0", "product") == "soap"
    encoded = EncodedCorpus.build("ids", TableCorpus(frame, **COLUMNS))
    assert small_model(encoded).records("k20")[0]["date"] == "2024-02-22"


def test_a_column_may_have_a_name_that_the_model_uses():
    frame = pd.DataFrame({"text": ["red sky"], "word_count": [99], "score": [5]})
    model = small_model(TableCorpus(frame, keep=["word_count", "score"]))
    assert model.records([(0, 1.0)]) == [{"tag": 0, "score_": 1.0, "word_count": 99, "score": 5}]
    assert model.dv.get_vecattr(0, "word_count") == 2
    train(model, ["red sky"])


def test_missing_texts_are_counted(frame, caplog):
    assert len(small_model(TableCorpus(frame, "title")).dv) == 24
    assert "1 of 24 texts are missing" in caplog.text


@pytest.mark.parametrize(
    ("content", "name", "options", "texts"),
    [
        (
            "ham\tsee you at 5\nspam\tWin, now, a, car\n",
            "t.tsv",
            {},
            ["see you at 5", "win now a car"],
        ),
        ("Sport;'Ein Tor; dann zwei'\n", "t.csv", {"quote": "'"}, ["ein tor dann zwei"]),
        ("Sport;'Geht''s, ja'\n", "t.txt", {"quote": "'", "separator": ";"}, ["geht ja"]),
        ('a\t"open\nb\tshut"\n', "t.tsv", {"quote": None}, ["open", "shut"]),
        ("a,\nb,red\n", "t.csv", {}, ["", "red"]),
    ],
)
def test_a_table_with_no_header(content, name, options, texts):
    found = rows(file_of(content, name), text=1, header=False, **options)
    assert found == list(enumerate(texts))


def test_one_column_with_no_header_is_not_cut_at_a_comma():
    found = rows(file_of("hello, world\nfoo bar\nyes no"), text=0, header=False)
    assert found == [(0, "hello world"), (1, "foo bar"), (2, "yes no")]


def test_no_header_on_the_command_line(run):
    file_of("Sport;'Ein Tor; dann zwei'\n" * 5)
    command = ["train", "t.csv", "-o", "model"]
    assert "--no-header" in run(*command, status=1)
    assert "--text-column N" in run(*command, "--no-header", status=1)
    command += ["--no-header", "--separator", ";", "--text-column"]
    assert "--quote" in run(*command, 2, status=1)
    assert "from 1 to 2" in run(*command, 0, "--quote", "'", status=1)
    run(*command, 2, "--quote", "'")
    assert previews_of("model")[4] == "Ein Tor; dann zwei"


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        ("ham\tsee you at 5\n", "t.tsv", {"text": 1}, "header=False"),
        ("1\tsee you\n2\twin\n", "t.tsv", {"text": 1}, "header=False"),
        ("a,b\nc,d\n", "t.tsv", {"text": 0, "header": False}, "separator="),
        ('{"id": [1, 2], "text": ["a b", "c"]}', "t.json", {}, "array of objects"),
        ("a;b,c\nd;e,f\n", "t.csv", {"text": 1, "header": False}, "separator="),
        ("a,b\nc,d,e\n", "t.csv", {"text": 1, "header": False}, "line 2: 3 cells"),
        ("a,b\n", "t.csv", {"text": 2, "header": False}, "from 0 to 1, for 'a', 'b'"),
        ("a,b\n1,2\n", "t.csv", {}, "'text', among 'a', 'b'"),
        (
            "text,k\na,1\nb,1\n",
            "t.csv",
            {"id": "k"},
            "line 3: duplicate id '1', first at t.csv, line 2",
        ),
        ("text\n", "t.csv", {}, "is empty"),
        ("text\nred\n", "t.txt", {}, "format="),
        ("text\nred\n", "t.csv", {"sheet": "A"}, "does not support sheet"),
        ("text\nred\n", "t.xlsx", {}, "not an xlsx workbook"),
        ("text\nred\n", "t.parquet", {}, "not a Parquet file"),
        ("text\nred\n", "t.xls", {}, "save it as CSV or xlsx"),
        ('[{"text": "a"},\n 3]', "t.json", {}, "object 2: expected a JSON object"),
        ('[{"text": "a"},\n', "t.json", {}, "line 2: expected one JSON array"),
        ('{"text": "a"}\n', "t.jsonl", {"keep": "day"}, "no column is named 'day'"),
        ('{"text": "a", "k": [1]}\n', "t.jsonl", {"keep": "k"}, "column 'k', expected"),
        ('{"text": 1}\n{"text": 2}\n', "t.jsonl", {}, "holds no text, but int"),
    ],
)
def test_a_mistake_names_its_cause(content, name, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        rows(file_of(content, name), **options)


def test_a_frame_is_checked(frame):
    with pytest.raises(ValueError, match="'key', 'title'"):
        TableCorpus(frame)
    with pytest.raises(ValueError, match=r"'date'.*Timestamp"):
        small_model(TableCorpus(frame, "date"))
    with pytest.raises(ValueError, match=r"row 1\b.*id"):
        small_model(TableCorpus(frame, "body", id="title"))
    with pytest.raises(TypeError, match="to JoSE itself"):
        TableCorpus(frame["body"])
    with pytest.raises(TypeError, match="header_line"):
        TableCorpus("t.csv", header=0)


def test_json_may_leave_out_nulls_and_an_array_has_a_limit(monkeypatch):
    objects = [{"body": "red apple"}, {"title": "pear", "body": ["green", "one"], "day": 3}]
    name = file_of(json.dumps(objects), "t.json")
    assert rows(name, text=["title", "body"], keep="day") == [
        (0, "red apple"),
        (1, "pear green one"),
    ]
    monkeypatch.setattr(json_objects, "MAX_ARRAY_BYTES", 20)
    with pytest.raises(ValueError, match="JSON Lines"):
        rows(name, text="body")


def test_sheets_are_chosen_and_named(caplog):
    name = saved(book_of(Notes=[["read me"]], Empty=[], Data=[["text"], ["red"]]))
    assert rows(name, sheet="Data") == rows(name, sheet=2) == [(0, "red")]
    for options in ({}, {"sheet": "data!"}):
        with pytest.raises(ValueError, match=r"'Notes', 'Empty', 'Data'.*sheet="):
            rows(name, **options)
    assert "only the sheet 'Notes', and not 'Data'" in caplog.text


def test_a_sheet_s_cells_are_read_as_they_are_shown(caplog):
    body = [[7, "red_x000D_\nsky"], [8, 1984], [], [9, "#N/A"], [10, datetime.date(2024, 1, 5)]]
    book = book_of(Data=[["Posts"], [], ["id", "text"], *body])
    book["Data"]["A4"].number_format = "000"
    book["Data"]["B999"].number_format = "0.0"
    assert rows(saved(book), id="id") == [
        ("007", "red sky"),
        (8, "1984"),
        (9, ""),
        (10, "2024 01 05"),
    ]
    assert "#N/A in B7" in caplog.text
    assert rows(saved(book_of(A=[["a", "red"], ["b", "sky"]])), text=1, header=False)[0] == (
        0,
        "red",
    )


def test_a_formula_with_no_result_is_not_taken_for_empty():
    with pytest.raises(ValueError, match=r"A3.*formula"):
        rows(saved(book_of(Data=[["text"], ["red"], ["=A2"]])))
    formula = b'<c r="A3"><f>A2</f><v>0</v></c></row></sheetData>'
    with pytest.raises(ValueError, match=r"A3.*formula"):
        rows(rewritten(lambda xml: re.sub(rb'<c r="A3".*</sheetData>', formula, xml)))


def rewritten(change):
    original = saved(book_of(Data=[["text"], ["red"], ["sky"]]))
    with zipfile.ZipFile(original) as old, zipfile.ZipFile("new.xlsx", "w") as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, change(data) if name.endswith("sheet1.xml") else data)
    return "new.xlsx"


def test_a_sheet_s_stated_size_is_not_trusted_and_has_limits(monkeypatch):
    from gensim_jose.corpus.tables import sheets

    assert len(rows(rewritten(lambda xml: xml.replace(b'"A1:A3"', b'"A1"')))) == 2
    monkeypatch.setattr(sheets, "MAX_ROWS", 1000)
    with pytest.raises(ValueError, match="over 1,000 rows"):
        rows(rewritten(lambda xml: xml.replace(b'<row r="3"', b'<row r="999999999"')))
    monkeypatch.setattr(sheets, "MAX_UNPACKED_BYTES", 10**5)
    with pytest.raises(ValueError, match="100,000"):
        rows(rewritten(lambda xml: xml + b" " * 10**5))


@pytest.mark.parametrize(("name", "module"), [("t.parquet", "pyarrow"), ("t.xlsx", "openpyxl")])
def test_a_missing_extra_is_named(frame, name, module):
    from helpers import run_python

    WRITERS[name](frame, name)
    code = """
        sys.modules[sys.argv[2]] = None
        from gensim_jose import TableCorpus
        with pytest.raises(ImportError, match=r"gensim-jose\\[tables\\]"):
            JoSE(TableCorpus(sys.argv[1], "body"))
    """
    run_python(code, name, module)


@pytest.mark.parametrize("tokenizer", ["words", "words+chars", "spaces"])
@pytest.mark.parametrize("ids", [None, "key"])
@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.text(
            st.sampled_from("aZ9_ \n\r\x1c.É\u0130ﬁ½北京\u0301\x85ก") | st.characters(codec="utf-8")
        )
    )
)
def test_the_scanner_reads_a_table_as_its_tokens_would_be_read(monkeypatch, tokenizer, ids, texts):
    monkeypatch.setattr("gensim_jose.storage.text.CHUNK_BYTES", 7001)
    monkeypatch.setattr("gensim_jose.storage.text.MAX_TOKEN_BYTES", 7001)
    texts = [*texts * 9, "end " * 10_001]
    frame = pd.DataFrame({"text": texts, "key": range(len(texts), 0, -1)}, dtype=object)
    found = []
    for reader in (readers.TableReader, readers.DocumentReader):
        lexicon, reading = Lexicon(), readers.ReadOptions.checked(tokenizer)
        batch = Batch.join(list(reader(TableCorpus(frame, id=ids), reading).read(lexicon)))
        arrays = [array.tolist() for array in (*vars(batch).values(), lexicon.counts)]
        lexicon.metadata.hashes = np.concatenate(lexicon.metadata.hashes).tolist()
        found.append((arrays, lexicon.words, lexicon.tag_names, lexicon.metadata))
    assert found[0] == found[1]


def long_frame(count=4200):
    """More rows than any format reads at once."""
    return pd.DataFrame({"id": [f"k{n}" for n in range(count)], "text": "a b", "date": "x"})


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json", "t.parquet", "t.xlsx"])
def test_rows_are_whole_across_runs(name):
    frame = long_frame()
    frame["text"] = [f"a{n}" + "\nb" * (n % 3) for n in range(len(frame))]
    WRITERS[name](frame, name)
    assert rows(name, id="id") == [(f"k{n}", f"a{n}" + " b" * (n % 3)) for n in range(len(frame))]


@pytest.mark.parametrize(
    ("name", "unit", "first"),
    [
        ("t.csv", "line", 2),
        ("t.jsonl", "line", 1),
        ("t.json", "object", 1),
        ("t.parquet", "row", 0),
        ("t.xlsx", "row", 2),
    ],
)
@pytest.mark.parametrize("earlier", [3, 4149])
def test_a_duplicate_id_names_both_of_its_rows(name, unit, first, earlier):
    frame = long_frame()
    frame.loc[4150, "id"], frame.loc[4152, "id"] = f"k{earlier}", ""
    WRITERS[name](frame, name)
    places = (
        f"{unit} {first + 4150}: duplicate id 'k{earlier}', first at .*{unit} {first + earlier}"
    )
    with pytest.raises(ValueError, match=places + r"\."):
        rows(name, id="id")


@pytest.mark.parametrize("column", ["id", "text", "date"])
def test_a_bad_cell_names_its_row_and_column(column):
    frame = long_frame().astype(object)
    frame.at[4150, column] = b"bytes"
    with pytest.raises(ValueError, match=rf"row 4150.*'{column}'.*bytes"):
        rows(frame, id="id", keep="date")


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_long_texts_are_not_held_by_the_hundred(name):
    frame = long_frame(60)
    frame["text"] = "word " * 30_000 + "\n" + "word " * 30_000
    WRITERS[name](frame, name)
    runs = [run.texts for run in TableCorpus(name).reader.records()]
    assert sum(map(len, runs)) == 60
    # The first run has the lines that were read to find the header.
    assert max(sum(map(len, texts)) for texts in runs[1:]) < 2 * CHUNK_BYTES
