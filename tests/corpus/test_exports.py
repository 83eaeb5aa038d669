"""Tables as particular tools export them."""

import datetime
import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import small_model
from numpy.testing import assert_array_equal
from tickets import FAST, SETTINGS, text

from gensim_jose import Collection, JoSE, TableCorpus
from gensim_jose.corpus.tables import dates
from gensim_jose.sklearn import JoSEVectorizer

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def texts_in(name, content=None, **options):
    if content is not None:
        Path(name).write_text(content)
    return [each for run in TableCorpus(name, **options).reader.records() for each in run.texts]


def collection_of(**columns):
    (count,) = set(map(len, columns.values()))
    frame = pd.DataFrame({"text": list(map(text, range(count))), **columns}, dtype=object)
    return Collection.create(
        "model", TableCorpus(frame, keep=list(columns)), **SETTINGS | {"min_count": 1}
    )


def test_spark_s_last_day():
    table = pa.table({"text": ["a b"], "until": [datetime.datetime(9999, 12, 31)]})
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert next(TableCorpus("t.parquet", keep="until").reader.records()).values == [["9999-12-31"]]


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("inner/_spark_metadata/0", "Spark"),
    ],
)
def test_a_table_with_a_log_is_refused(log, kind):
    Path("t", log).parent.mkdir(parents=True)
    Path("t", log).touch()
    pq.write_table(pa.table({"text": ["deleted row"]}), "t/part-0.parquet")
    with pytest.raises(ValueError, match=kind):
        texts_in("t")


def test_a_page_that_fails_its_checksum():
    options = {"compression": None, "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"text": ["red sky"]}), "t.parquet", **options)
    Path("t.parquet").write_bytes(Path("t.parquet").read_bytes().replace(b"red", b"rod"))
    with pytest.raises(ValueError, match="damaged"):
        texts_in("t.parquet")


@pytest.mark.parametrize("split", [str, str.split])
def test_an_arrow_column_is_its_values(split):
    documents = [split(text(number)) for number in range(20)]
    column = pa.chunked_array([documents])
    vectorizer = JoSEVectorizer(vector_size=8, min_count=1).fit(column)
    assert vectorizer.transform(column).any(axis=1).all()
    assert_array_equal(vectorizer.transform(column), vectorizer.transform(documents))
    assert_array_equal(small_model(column).dv.vectors, small_model(documents).dv.vectors)


def test_qualtrics_further_header_rows_are_no_documents():
    rows = [
        ["Startdatum", "Antwort-ID", "Warum?"],
        [json.dumps({"ImportId": name}) for name in ("startDate", "_recordId", "QID1_TEXT")],
        ["2025-01-02", "R_1", "too slow"],
    ]
    names = ["StartDate", "ResponseId", "Q1"]
    pd.DataFrame(rows, columns=names).to_csv("t.csv", index=False)
    sheet = pd.DataFrame([["Start Date", "Response ID", "Why?"], rows[2]], columns=names)
    sheet.to_excel("t.xlsx", index=False)
    assert texts_in("t.csv", text="Q1") == texts_in("t.xlsx", text="Q1") == ["too slow"]


def test_a_column_of_keywords_that_is_named_id(run):
    Path("t.tsv").write_text("PT\tAB\tID\nJ\tred sky\tSKY; RED\nJ\tblue sky\t\n")
    command = "train", "t.tsv", "-o", "model", "--text-column", "AB", *FAST
    error = run(*command, status=1)
    assert "'ID'" in error
    assert "--no-ids" in error
    run(*command, "--no-ids")


def test_jira_s_dates(run):
    collection_of(created=["22/Sep/25 9:26 PM", "01/Oct/25 9:26 AM"])
    (hit,) = run("search", "model", text(0), "--where", "created<2025-10", "--json")
    assert hit["columns"] == {"created": "2025-09-22 21:26:00"}


@pytest.mark.parametrize(("pattern", "day"), [("%Y-W%W", 21), ("%G-W%V", 14), ("%Y-W%U", 20)])
def test_a_week_is_its_first_day(pattern, day):
    assert dates.days("week", ["2025-W29"], pattern) == [datetime.date(2025, 7, day)]


@pytest.mark.parametrize("indent", [None, 2])
def test_json_rows_within_an_object(indent):
    rows = [{"text": "a b"}, {"text": "c"}]
    content = {"name": "chat", "tags": ["x"], "messages": rows}
    assert texts_in("t.json", json.dumps(content, indent=indent)) == ["a b", "c"]
    with pytest.raises(ValueError, match="'messages', 'users'"):
        texts_in("t.json", json.dumps(content | {"users": rows}, indent=indent))


@pytest.mark.parametrize("table", ["text\na\nb\n", "n,text\n1,a\n2,b\n"])
def test_a_markdown_fence_is_no_row(table):
    assert texts_in("t.csv", f"```csv\n{table}```\n") == ["a", "b"]
    with pytest.raises(ValueError, match="```"):
        texts_in("t.csv", f"```csv\n{table}```\nHope that helps!\n")


@pytest.mark.parametrize(
    "values",
    [
        [1234567890123456789, None],
        ["2023.1.1", "2023.10.12"],
        ["20240130", "20240131"],
        ["May 2024", None],
        ["01/02/2024", "03/04/2024"],
        ["3 March 2025 10:00 EST", None],
        ["13/02/2024", "unknown"],
    ],
)
def test_what_is_not_plainly_a_date_comes_out_unchanged(values):
    column = collection_of(value=values).to_frame()["value"]
    assert [None if pd.isna(each) else each for each in column] == values


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("13/02/2024", "2024-02-13"),
        ("2/13/2024 1:05 PM", "2024-02-13 13:05:00"),
        ("Tue, 13 Feb 2024 10:00:00 GMT", "2024-02-13 10:00:00+00:00"),
        ("2024年2月13日", "2024-02-13"),
        ("2024-02-13T10:00:00+01:00", "2024-02-13T10:00:00+01:00"),
    ],
)
def test_a_date_is_parsed_as_it_is_stored(written, stored):
    collection = collection_of(date=[written, "N/A"])
    assert collection.model.dv.column("date").tolist() == [stored, "N/A"]
    assert collection.to_frame()["date"][0] == pd.Timestamp(stored)


@pytest.mark.parametrize("order", [1, -1])
def test_one_table_settles_the_order_of_day_and_month_for_the_others(order):
    frames = [
        TableCorpus(pd.DataFrame({"text": [text(n)], "date": [date]}), keep="date")
        for n, date in enumerate(["13/02/2024", "01/03/2024"][::order])
    ]
    small_model(frames[0]).save("model")
    model = JoSE.load("model")
    model.add_documents(frames[1])
    assert model.dv.column("date").tolist() == ["2024-02-13", "2024-03-01"][::order]
