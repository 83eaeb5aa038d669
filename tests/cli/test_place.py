"""A table that passes through ``place`` keeps its columns."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import small_model

from gensim_jose import TableCorpus
from gensim_jose.topics import TopicModel

openpyxl = pytest.importorskip("openpyxl")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

ADDED = ["topic", "topic_name", "topic_fit", "topic_second", "topic_second_name"]


@pytest.fixture
def place(run):
    frame = pd.DataFrame(
        {"text": ["red sky", "blue sea"] * 9, "shop": ["a\uffff", "b\ud83d"] * 9}, dtype=object
    )
    model = small_model(TableCorpus(frame, keep="shop"))
    model.save("model")
    TopicModel(2).fit(model).save("topics.json")
    return lambda source, target: run("place", "model", "topics.json", source, "-o", target)


def test_parquet_keeps_every_type(place):
    columns = {
        "text": pa.array(["red sky", "blue"], pa.large_string()),
        "nanoseconds": pa.array([1, None], pa.timestamp("ns", "Asia/Tokyo")),
        "unsigned": pa.array([2**64 - 1, 1], pa.uint64()),
        "small": pa.array([1, None], pa.int8()),
        "short": np.float32([4.1, np.inf]),
        "price": pa.array([Decimal("1.50"), None], pa.decimal128(9, 2)),
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "nested": [{"a": [1]}, None],
        "pairs": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int32())),
        "none": pa.nulls(2, pa.int16()),
        "nulls": pa.nulls(2),
        "bytes": [b"\xff", b""],
    }
    pq.write_table(pa.table(columns), "t.parquet")
    place("t.parquet", "out.parquet")
    assert pq.read_table("out.parquet").drop_columns(ADDED).equals(pq.read_table("t.parquet"))


def test_pandas_gets_its_index_and_its_own_types_back(place):
    frame = pd.DataFrame({"text": "red", "n": pd.array([1, None])}, pd.RangeIndex(1, 3, name="id"))
    frame["month"] = pd.period_range("2024-01", periods=2, freq="M")
    frame.to_parquet("t.parquet")
    place("t.parquet", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet").drop(columns=ADDED), frame)


def test_json_keeps_its_values_and_goes_into_any_format(place):
    rows = [
        {"text": "red \ud83d", "big": 2**64 - 1, "empty": {}, "mixed": True, "ragged": {"a": 1}},
        {"text": "sea \uffff _x000D_", "big": 1, "mixed": 2, "ragged": {"b": 2}},
    ]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for suffix in ("json", "parquet", "xlsx", "csv"):
        place("t.jsonl", f"out.{suffix}")
    again = json.loads(Path("out.json").read_text())
    assert [{name: row[name] for name in row if name not in ADDED} for row in again] == rows
    found = pq.read_table("out.parquet").to_pydict()
    assert (found["big"], found["mixed"]) == ([2**64 - 1, 1], ["True", "2"])
    assert list(map(json.loads, found["ragged"])) == [{"a": 1}, {"b": 2}]
    assert next(TableCorpus("out.xlsx").reader.records()).texts == tuple(
        row["text"] for row in rows
    )


def test_dates_among_ints_do_not_become_one_or_the_other(place):
    book = openpyxl.Workbook()
    for row in (["text", "when"], ["red", datetime.date(2024, 1, 5)], ["sea", 7]):
        book.active.append(row)
    book.save("t.xlsx")
    place("t.xlsx", "out.parquet")
    assert pq.read_table("out.parquet")["when"].to_pylist() == ["2024-01-05", "7"]


def test_a_csv_file_s_cells_keep_their_spaces(place):
    Path("t.csv").write_text("text,code,\nred,  07 ,note\n")
    place("t.csv", "out.csv")
    assert Path("out.csv").read_text("utf-8-sig").splitlines()[1].startswith("red,  07 ,note,")


def test_counts_of_any_text_open_as_a_workbook(place, run):
    run("count", "model", "topics.json", "--by", "shop", "-o", "counts.xlsx")
    assert openpyxl.load_workbook("counts.xlsx").active.max_row == 3


def test_debug_shows_the_traceback(run):
    for arguments in (["--debug", "similar", "absent", "a"], ["similar", "absent", "a", "--debug"]):
        with pytest.raises(FileNotFoundError):
            run(*arguments)


def test_a_quoted_cell_after_a_space_stays_whole_and_no_name_is_taken_twice(place):
    Path("t.csv").write_text('text,4,k,\n "red, sky", "a, ""b"", ""c""", 2,3\n')
    place("t.csv", "out.json")
    (row,) = json.loads(Path("out.json").read_text())
    assert list(row.items())[:4] == [
        ("text", "red, sky"),
        ("4", 'a, "b", "c"'),
        ("k", " 2"),
        ("4_", "3"),
    ]


def test_a_sheet_s_blanks_are_nulls_and_its_far_cells_are_kept(place):
    book = openpyxl.Workbook()
    for row in (["text", "n"], ["red", None], *[["sea", 5]] * 40, ["red", 5, "far"]):
        book.active.append(row)
    book.active["B3"].number_format = r"0\ ;\-0\ "
    book.save("t.xlsx")
    place("t.xlsx", "out.parquet")
    found = pq.read_table("out.parquet").to_pydict()
    assert (found["n"], found["3"][-1]) == ([None] + [5] * 41, "far")
