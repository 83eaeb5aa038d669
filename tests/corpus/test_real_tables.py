"""Tables as other programs write them."""

import csv
import datetime
import gzip
import json
import tracemalloc
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import small_model
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gensim_jose import JoSE, TableCorpus
from gensim_jose.corpus.tables import json_objects
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.search import SearchIndex
from gensim_jose.sklearn import JoSEVectorizer

openpyxl = pytest.importorskip("openpyxl")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(source, **options):
    """Return each row's id, text and kept values."""
    runs = TableCorpus(source, **options).reader.records()
    return [
        row for run in runs for row in zip(run.ids or run.cells.numbers, run.texts, *run.values)
    ]


def written(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def test_a_range_that_pandas_keeps_in_the_metadata_is_a_column():
    pd.DataFrame({"text": "a"}, pd.RangeIndex(1, 5001, name="id")).to_parquet("t.parquet")
    assert [key for key, _ in read("t.parquet", id="id")] == list(range(1, 5001))


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_a_spark_folder_has_its_partitions_and_not_its_leftovers(suffix):
    frame = pd.DataFrame({"text": ["a"]})
    folders = "year=2023/town=New%20York", "year=2024/town=__HIVE_DEFAULT_PARTITION__"
    for folder in (*folders, "_temporary/0"):
        path = written(
            f"t/{folder}/part-0.{suffix}", "text\na" if suffix == "csv" else '{"text": "a"}'
        )
        if suffix == "parquet":
            frame.to_parquet(path)
    written("t/_SUCCESS", "")
    assert [row[2:] for row in read("t", keep=["year", "town"])] == [
        (2023, "New York"),
        (2024, None),
    ]


@pytest.mark.parametrize("table", [dict, pl.DataFrame, pa.table, pd.DataFrame])
def test_the_vectorizer_takes_no_table_for_a_list_of_texts(table):
    vectorizer = JoSEVectorizer(8, min_count=1).fit(["red sky"] * 40)
    with pytest.raises(ValueError, match="one column"):
        vectorizer.transform(table({"text": ["red sky"] * 40}))
    assert len(vectorizer.transform(pl.Series(["red sky"] * 40))) == 40


def test_columns_may_have_no_name():
    assert read(written("t.csv", "respondent,text,Region,,\n1,red,N,seen,2\n"), keep="Region") == [
        (2, "red", "N")
    ]


def test_a_long_name_is_listed_whole():
    name = "How likely are you to recommend us to a friend, and why?"
    with pytest.raises(ValueError, match="no column") as caught:
        read(written("t.csv", f'id,"{name}"\n1,red\n'))
    assert repr(name) in str(caught.value)


@pytest.mark.parametrize("missing", [1, 600])
def test_a_json_line_without_its_text_is_an_empty_document(missing):
    lines = [{"id": n} for n in range(missing)] + [{"id": -1, "text": "red"}, {"id": -2}]
    found = read(written("t.jsonl", "\n".join(map(json.dumps, lines))), id="id")
    assert [text for _, text in found] == [""] * missing + ["red", ""]


@pytest.mark.parametrize("encoding", [None, "cp1252"])
def test_advice_on_an_encoding_guesses_none(encoding):
    with pytest.raises(ValueError, match=r"line 2.*encoding=") as caught:
        read(written("t.csv", "text\n北京丂".encode("gbk")), encoding=encoding)
    assert "cp1252" not in str(caught.value).partition("Save")[2]
    assert "charmap" not in str(caught.value)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.json", "t.jsonl"])
def test_an_empty_file_is_called_empty(name):
    with pytest.raises(ValueError, match="is empty"):
        read(written(name, ""))


def test_a_sheet_s_ids_are_read_as_they_are_shown():
    book = openpyxl.Workbook()
    for row in (["id", "text"], [7.5, "a"], [45321, "b"], [123456, "c"]):
        book.active.append(row)
    book.active["A2"].number_format, book.active["A4"].number_format = "000", r"000\-0000"
    book.active["A3"].number_format = "0.00"
    book.active["A3"]._style.numFmtId = 31  # yyyy年m月d日
    book.save("plain.xlsx")

    def changed(name, old, new):
        with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile(name, "w") as other:
            for member in plain.namelist():
                other.writestr(member, plain.read(member).replace(old, new))
        return name

    found = read(changed("t.xlsx", b"7.5", b"7.0"), id="id")
    assert [key for key, _ in found] == ["007", "2024-01-30", "012-3456"]
    usual = b"schemas.openxmlformats.org/officeDocument/2006/relationships"
    with pytest.raises(ValueError, match="Strict"):
        read(changed("strict.xlsx", usual, b"purl.oclc.org/ooxml/officeDocument/relationships"))


@pytest.mark.parametrize("kind", ["parquet", "pandas", "arrow"])
def test_decimals_and_short_floats_are_as_written(kind):
    ids = pa.array([Decimal(0), Decimal(7)], pa.decimal128(38, 9))
    table = pa.table({"id": ids, "text": ["red", "sky"], "stars": np.float32([4.1, 2])})
    pq.write_table(table, "t.parquet")
    source = {"parquet": "t.parquet", "pandas": table.to_pandas(), "arrow": table}[kind]
    corpus = TableCorpus(source, id="id", keep="stars")
    hits = SearchIndex(small_model(corpus), corpus).search("red", where={"stars": 4.1})
    assert [tag for tag, _ in hits] == ["0"]


def test_a_vector_that_is_added_by_hand_has_no_kept_values():
    model = small_model(TableCorpus(pd.DataFrame({"text": ["a b"], "n": [5]}), keep="n"))
    model.dv.add_vector("new", model.dv[0])
    assert model.records("new") == [{"tag": "new", "n": None}]


def test_reading_leaves_the_csv_module_s_limit_alone():
    before = csv.field_size_limit()
    for _ in TableCorpus(written("t.csv", "text\n" + "word " * before)):
        assert csv.field_size_limit() == before


def test_a_json_array_on_one_line_is_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr(json_objects, "MAX_ARRAY_BYTES", 1 << 20)
    # It is cut short, so reading to its end would raise another error.
    data = gzip.compress(b"[" + b'{"text": "a b"}, ' * 500_000, 1)[:-100]
    with pytest.raises(ValueError, match="limit"):
        read(written("t.json.gz", data))


@pytest.mark.parametrize(("name", "times"), [("t.txt.gz", 0.5), ("t.jsonl.gz", 6)])
def test_the_command_s_memory_does_not_follow_a_long_line(run, monkeypatch, name, times):
    monkeypatch.setattr("gensim_jose.storage.text.CHUNK_BYTES", 1 << 14)
    monkeypatch.setattr("gensim_jose.corpus.encoded.MEMORY_BYTES", 1)
    line = "red sky " * (1 << 20)
    written(
        name, gzip.compress((json.dumps({"text": line}) if "json" in name else line).encode(), 1)
    )
    peaks, size = [], len(line)
    monkeypatch.setattr(
        JoSE, "build_vocab", lambda *_: peaks.append(tracemalloc.get_traced_memory()[1])
    )
    run("train", "absent", "-o", "model", status=1)  # so that its imports are not counted
    tracemalloc.start()
    try:
        run("train", name, "-o", "model", status=1)
    finally:
        tracemalloc.stop()
    assert peaks[0] < times * size


words = st.text(st.sampled_from("ab é北,;\"'\n0.="), max_size=8).map(lambda text: f"x{text}x")
KINDS = {
    "int": st.integers(-(10**14), 10**14),
    "float": st.integers(-(10**6), 10**6).map(lambda number: number / 8),
    "text": words,
    "digits": st.text("0123", min_size=2, max_size=4),
    "date": st.dates(datetime.date(1950, 1, 1), datetime.date(2100, 1, 1)),
}
WRITERS = {
    "pandas.csv": lambda table, path: table.to_pandas(integer_object_nulls=True).to_csv(
        path, index=False
    ),
    "pandas.tsv": lambda table, path: table.to_pandas(integer_object_nulls=True).to_csv(
        path, sep="\t"
    ),
    "pandas.json": lambda table, path: (
        pd.DataFrame(table.to_pydict(), dtype=object)
        .map(lambda v: str(v) if isinstance(v, datetime.date) else v)
        .to_json(path, orient="records")
    ),
    "pandas.parquet": lambda table, path: table.to_pandas().set_index("id").to_parquet(path),
    "pandas.xlsx": lambda table, path: table.to_pandas().to_excel(
        path, index=False, engine="openpyxl"
    ),
    "polars.csv": lambda table, path: pl.from_arrow(table).write_csv(path),
    "polars.jsonl": lambda table, path: pl.from_arrow(table).write_ndjson(path),
    "polars.json": lambda table, path: pl.from_arrow(table).write_json(path),
    "polars.parquet": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "arrow.csv": lambda table, path: pytest.importorskip("pyarrow.csv").write_csv(table, path),
    "arrow.parquet": lambda table, path: pq.write_table(table, path, row_group_size=2),
}


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.data(), st.sampled_from(["int", "text", "digits"]), st.integers(1, 6))
def test_every_writer_s_table_gives_the_same_ids_texts_and_values(data, id_kind, count):
    def column(cells, **options):
        return data.draw(st.lists(cells, min_size=count, max_size=count, **options))

    columns = {"id": column(KINDS[id_kind], unique=True), "text": column(words | st.none())}
    columns |= {name + "s": column(cells | st.none()) for name, cells in KINDS.items()}
    table, options = pa.table(columns), {"id": "id", "keep": list(columns)[2:]}
    expected = read(table, **options)
    assert expected == [
        (key, text or "", *(str(v) if isinstance(v, datetime.date) else v for v in values))
        for key, text, *values in zip(*columns.values())
    ]
    for frame in (table.to_pandas(), pl.from_arrow(table)):
        assert read(frame, **options) == expected
    for name, write in WRITERS.items():
        write(table, name)
        found = read(name, **options)
        if name.endswith("sv"):  # these have only text, in which 2.0 may be written as 2
            found = [(*row[:3], row[3] and float(row[3]), *row[4:]) for row in found]
            assert [list(map(as_text, r)) for r in found] == [
                list(map(as_text, r)) for r in expected
            ]
        else:
            assert found == expected, name


def test_json_keys_may_differ_in_letter_case():
    name = written("t.jsonl", '{"text": "a"}\n{"Text": "b"}\n{"TEXT": "c"}')
    assert [text for _, text in read(name)] == ["a", "b", "c"]


def test_data_under_no_name_gets_a_warning(caplog):
    read(written("t.csv", "id,text,region,\n1,hello, world,N\n"))
    assert "line 2" in caplog.text


def test_a_date_that_python_cannot_hold_is_a_clear_error():
    with pytest.raises(ValueError, match="9999"):
        read(pa.table({"text": ["a"], "day": pa.array([3_000_000], pa.date32())}), keep="day")
