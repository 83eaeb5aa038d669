"""Whichever command writes a table, its values come out as they went in."""

import csv
import datetime
import json
import math
from pathlib import Path

import pandas as pd
import pytest
from helpers import small_model
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from tickets import FAST, text

from gensim_jose import Collection, TableCorpus
from gensim_jose.topics import TopicModel

openpyxl = pytest.importorskip("openpyxl")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

words = st.text(st.sampled_from("ab é北;\"'\n\t0."), max_size=6).map("x{}x".format)
CELLS = {
    "big int": st.integers(-(2**63), 2**63 - 1),
    'a,b;"c"': st.sampled_from([math.inf, -math.inf, -3.5, 0.1, 1e-300]),
    "день": st.sampled_from([1, 1899, 1900, 2025, 9999]).map(lambda y: datetime.date(y, 1, 31)),
    "1.5": st.sampled_from(["2023.1.1", "007", "-3.5"]),
    "kind": words,
}
rows = st.fixed_dictionaries(
    {"id": words} | {name: cells | st.none() for name, cells in CELLS.items()}
)
tables = st.lists(rows, min_size=2, max_size=5, unique_by=lambda row: row["id"])
FEW = settings(
    max_examples=8, phases=[Phase.explicit, Phase.generate], suppress_health_check=list(HealthCheck)
)


def refuse(constant):
    raise ValueError(f"{constant} is not JSON")


def as_usually_read(name):
    """Read a file with its format's usual reader."""
    if name.endswith("sv"):
        with open(name, encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file, delimiter="," if name.endswith("csv") else "\t"))
    if name.endswith("parquet"):
        pd.read_parquet(name)
        return pq.read_table(name).to_pylist()
    if name.endswith("xlsx"):
        names, *cells = openpyxl.load_workbook(name).active.values
        return [dict(zip(names, row)) for row in cells]
    content = Path(name).read_text()
    lines = content.splitlines() if name.endswith("jsonl") else []
    return json.loads(f"[{','.join(lines)}]" if lines else content, parse_constant=refuse)


def comparable(rows, names):
    """As text, since that is all that CSV has."""

    def shown(value):
        return "" if pd.isna(value) else str(value).removesuffix(" 00:00:00")

    return [[shown(row[name]) for name in names] for row in rows]


def as_package_reads(name, names):
    (run,) = TableCorpus(name, text="id", keep=names).reader.records()
    return [dict(zip(names, cells)) for cells in zip(*run.values)]


def write_inputs(rows):
    """The first row goes into one file, and the others into a second."""
    for name, start, part in (("a.parquet", 0, rows[:1]), ("b.parquet", 1, rows[1:])):
        table = pa.Table.from_pylist([r | {"text": text(n)} for n, r in enumerate(part, start)])
        categories = table["kind"].cast("string").dictionary_encode()
        pq.write_table(table.drop_columns("kind").append_column("kind", categories), name)
    return "a.parquet", "b.parquet"


@pytest.fixture
def place(run):
    model = small_model(list(map(text, range(20))))
    model.save("model")
    TopicModel(2).fit(model).save("topics.json")
    return lambda target, *sources: run("place", "model", "topics.json", *sources, "-o", target)


@FEW
@given(tables)
def test_place_writes_every_format(place, rows):
    inputs, names = write_inputs(rows), list(rows[0])
    for suffix in ("csv", "tsv", "json", "jsonl", "parquet", "xlsx"):
        place(name := f"out.{suffix}", *inputs)
        for found in (as_usually_read(name), as_package_reads(name, names)):
            assert comparable(found, names) == comparable(rows, names), name


@FEW
@given(tables)
@example(
    [dict.fromkeys(CELLS, value) | {"id": key} for key, value in (("a\tb", "-3.5"), ("c\nd", None))]
)
def test_kept_values_come_out_of_every_command(run, rows):
    inputs, names = write_inputs(rows), list(rows[0])
    kept = [flag for name in CELLS for flag in ("--keep-column", name)]
    run("train", *inputs, "-o", "model", *kept, *FAST, "--min-count", 1)
    run("topics", "model", "-k", 1, "--csv", "topics.csv")
    hits = {hit["id"]: hit for hit in run("search", "model", text(0), "--json")}
    json.dumps(hits, allow_nan=False)
    for found in (
        as_usually_read("topics.csv"),
        Collection.open("model").to_frame().reset_index().to_dict("records"),
        [{"id": row["id"], **hits[row["id"]]["columns"]} for row in rows],
    ):
        assert comparable(found, names) == comparable(rows, names)
    for name in ("out.csv", "out.tsv", "out.jsonl"):
        run("infer", "model", *inputs, "-o", name)
        assert comparable(as_usually_read(name), ["id"]) == comparable(rows, ["id"])


@pytest.mark.parametrize(
    "columns",
    [
        [pd.Categorical([f"{letter}{n}" for n in range(100)]) for letter in "ab"],
        [pd.array([1, None], "Int64"), ["x", "y"]],
        [pd.Categorical(["a", "b"]), [1.5, 2.5]],
        [pd.to_datetime(["2025-01-01"] * 2, utc=True), ["soon", "never"]],
    ],
)
def test_parquet_files_whose_columns_differ_can_be_joined(place, columns):
    for name, column in zip("ab", columns):
        pd.DataFrame({"text": text(1), "value": column}).to_parquet(f"{name}.parquet")
    place("out.parquet", "a.parquet", "b.parquet")
    expected = [{"value": each} for column in columns for each in column]
    found = pd.read_parquet("out.parquet").to_dict("records")
    assert comparable(found, ["value"]) == comparable(expected, ["value"])
