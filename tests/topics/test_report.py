"""The report, counts, second topics and the other tables of topics."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import in_browser, needs_browser
from themes import KNOWN, texts

from gensim_jose import Collection, JoSE, TableCorpus
from gensim_jose.topics import TopicModel

openpyxl = pytest.importorskip("openpyxl")
HOSTILE = "=1+1 </q><img src=x onerror=document.title='ran'> $title"


@pytest.fixture
def frame():
    """Subject 0 is far commoner in the north, and subject 1 only comes in the last month."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"text": texts(400, [0, 2, 3], 0) + texts(60, [1], 1) + ["", "zebra"]})
    frame["subject"] = frame["text"].str[:2]
    frame["region"] = random.choice(["north", "south"], len(frame))
    frame.loc[(frame["subject"] == "s0") & (frame.index % 4 > 0), "region"] = "north"
    frame["coin"] = random.choice(["heads", "tails", None], len(frame))
    frame["score"] = np.where(frame["subject"] == "s2", "4.5", "-1").astype(object)
    frame.loc[0, "score"] = "n/a"
    frame["date"] = [f"2025-0{min(1 + n // 150, 3)}-09" for n in frame.index]
    return frame


def fitted(frame):
    table = TableCorpus(frame, keep=["region", "coin", "score", "date"])
    tickets = Collection.create("model", table, workers=1, vector_size=24)
    topics = TopicModel(4).fit(tickets)
    topics.rename({topic.number: topic.words[0][0][:2] for topic in topics.topics_})
    topics.save("topics.json")
    return topics


def test_every_figure_is_what_the_table_gives(frame, run):
    report = fitted(frame).report(by="region", mean="score").set_index("name")
    names = frame["subject"].replace({"": "(empty)", "ze": "(outliers)"})
    assert report["size"].to_dict() == names.value_counts().to_dict()
    assert report["share"].sum() == pytest.approx(1)
    assert list(report.index[-2:]) == ["(outliers)", "(empty)"]
    by_region = pd.crosstab(names, frame["region"], normalize="columns")
    assert report["share among north"].to_dict() == pytest.approx(by_region["north"].to_dict())
    by_month = pd.crosstab(names, frame["date"], normalize="columns")
    change = by_month["2025-03-09"] - by_month["2025-02-09"]
    assert report["change"].to_dict() == pytest.approx(change.to_dict())
    assert report["mean score"][["s1", "s2"]].tolist() == [-1, 4.5]
    assert report.loc[
        "s0", ["north differs from the rest", "south differs from the rest"]
    ].tolist() == ["higher", "lower"]
    quotations = report.filter(like="quotation")[:4]
    assert all(
        len(set(row)) == 3 and set(row) <= set(frame["text"][names == name])
        for name, row in quotations.iterrows()
    )


def test_differences_that_are_chance_are_not_marked(frame, run):
    report = fitted(frame).report(by="coin")
    assert report.filter(like="differs").shape[1] == 3
    assert report.filter(like="differs").isna().all(axis=None)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--mean", "region"], "no number"),
        (["--by", "absent"], "absent"),
        (["--date-column", "region"], "--date-format"),
        (["-o", "report.pdf"], ".html"),
        (["-o", "model"], "model"),
    ],
)
def test_mistakes_are_named(frame, run, flags, cause):
    fitted(frame)
    assert cause in run("report", "model", "topics.json", *flags, status=1)


def test_two_columns_of_dates_are_not_guessed_between(frame, run):
    topics = fitted(frame.assign(coin="2024-01-01"))
    with pytest.raises(ValueError, match="date_column"):
        topics.report()
    assert "change" in topics.report(date_column="date")
    assert "change" not in topics.report(date_column="date", period="year")


@pytest.fixture
def hostile(frame, run):
    frame = frame.assign(text=HOSTILE + " " + frame["text"], region=frame["region"] + HOSTILE)
    topics = fitted(frame)
    topics.rename({topic.number: HOSTILE for topic in topics.topics_}).save("topics.json")
    return lambda *flags: run("report", "model", "topics.json", "--by", "region", *flags)


def test_text_stays_text_in_a_workbook_and_in_csv(hostile):
    rows = hostile("-o", "report.xlsx", "--json")
    assert json.dumps(rows, allow_nan=False)
    cells = [cell for row in openpyxl.load_workbook("report.xlsx").active for cell in row]
    assert not any(cell.data_type == "f" for cell in cells)
    found = pd.read_excel("report.xlsx")
    assert found["name"][0] == HOSTILE
    assert found["share"].tolist() == pytest.approx([row["share"] for row in rows])
    assert found["quotation 1"][0] == rows[0]["quotation 1"]
    hostile("-o", "report.csv")
    with open("report.csv", encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert f"'{HOSTILE}" in cells
    assert not any(cell.startswith("=") for cell in cells)


@needs_browser
def test_the_page_draws_its_chart_and_text_stays_text(hostile, tmp_path):
    rows = hostile("-o", "report.html", "--json")
    probe = """<script>const all = selector => [...document.querySelectorAll(selector)];
    document.body.textContent = "FOUND" + JSON.stringify({
    bars: all(".bar").map(bar => bar.getBoundingClientRect().width), title: document.title,
    quotation: all("q")[0].textContent, name: all("tbody bdi")[0].textContent,
    marked: all("td.higher").length, strays: all("img").length + all("script").length - 1,
    fetched: performance.getEntriesByType("resource").length})</script>"""
    found = in_browser(Path("report.html").read_text("utf-8"), probe, tmp_path)
    shares = np.array([row["share"] for row in rows])
    assert found.pop("bars") == pytest.approx(shares / shares[0] * 0.88 * 640, abs=1)
    assert (
        found.pop("marked") == sum(value == "higher" for row in rows for value in row.values()) > 0
    )
    assert found == {
        "title": "4 topics in 462 texts", "quotation": rows[0]["quotation 1"], "name": HOSTILE,
        "strays": 0, "fetched": 0,
    }  # fmt: skip


@pytest.mark.parametrize("order", [("region", "date"), ("date", "region")])
def test_counts_use_every_column(frame, run, order):
    fitted(frame)
    flags = ["--by", order[0], "--by", order[1], "--period", "month"]
    run("count", "model", "topics.json", *flags, "-o", "counts.csv", "--plot", "counts.png")
    counts = pd.read_csv("counts.csv", index_col=[0, 1]).sum(axis=1)
    assert (
        counts.to_dict()
        == frame.assign(date=frame["date"].str[:7]).value_counts(list(order)).to_dict()
    )


def test_a_plot_shows_the_largest_topic_of_the_last_month(run):
    old, new = texts(1400, range(14), 0), texts(12, [20], 1)
    frame = pd.DataFrame({"text": old + new, "date": ["2025-01-01"] * 1400 + ["2025-02-01"] * 12})
    tickets = Collection.create("model", TableCorpus(frame, keep="date"), workers=1)
    examples = {n: f"subject-{text.partition('w')[0]}" for n, text in enumerate(frame["text"])}
    TopicModel().fit(tickets, examples=examples).save("topics.json")
    run("count", "model", "topics.json", "--by", "date", "--period", "month", "--plot", "plot.svg")
    assert "subject-s20" in Path("plot.svg").read_text()
    assert " others" in Path("plot.svg").read_text()


def test_a_row_on_two_subjects_gets_a_second_topic(run):
    both = [f"{a} {b}" for a, b in zip(texts(10, [1], 1), texts(10, [3], 2))]
    frame = pd.DataFrame({"text": texts(500, KNOWN, 0) + both})
    frame.to_csv("all.csv", index=False)
    tickets = Collection.create("model", frame, workers=1)
    topics = TopicModel(5).fit(tickets)
    topics.rename({topic.number: topic.words[0][0][:2] for topic in topics.topics_}).save(
        "topics.json"
    )
    run("place", "model", "topics.json", "all.csv", "-o", "placed.csv")
    run("topics", "model", "--load", "topics.json", "--csv", "members.csv")
    placed, members = pd.read_csv("placed.csv"), pd.read_csv("members.csv")
    pd.testing.assert_frame_equal(placed.filter(like="topic"), members.filter(like="topic"))
    for found in (placed, topics.to_frame()):
        assert found["topic_second_name"][:500].isna().all()
        pairs = found[["topic_name", "topic_second_name"]][500:].to_numpy().tolist()
        assert sum(set(pair) == {"s1", "s3"} for pair in pairs) >= 7
        assert set(found["topic_second_name"].dropna()) <= {"s1", "s3"}


@pytest.mark.parametrize("seed", range(3))
def test_auto_makes_no_tiny_topic(seed):
    answers = texts(200, range(8), seed) + [f"odd{n} rare{n} word{n}" for n in range(6)] * 3
    topics = TopicModel().fit(JoSE(answers, workers=1))
    assert 7 <= len(topics.topics_) <= 14
    assert min(topic.size for topic in topics.topics_) >= 5


@pytest.fixture
def numbered(run):
    frame = pd.DataFrame(
        {"text": [each for n in range(20) for s in KNOWN for each in texts(1, [s], 9 * n + s)]}
    )
    Collection.create("model", frame, workers=1)
    return frame.assign(label=frame["text"].str[:2])[:30]


def test_examples_whose_ids_and_texts_disagree_are_refused(numbered, run):
    numbered.assign(id=numbered.index + 1).to_csv("known.csv", index=False)
    command = ["topics", "model", "--examples", "known.csv", "--json"]
    assert "--no-ids" in run(*command, status=1)
    by_text = run(*command, "--no-ids")
    assert all(topic["words"][0]["word"].startswith(topic["name"]) for topic in by_text)
    numbered.assign(id=numbered.index).to_csv("known.csv", index=False)
    assert run(*command) == by_text


def test_one_row_may_have_its_name_in_two_spellings(numbered, run):
    Path("known.csv").write_text("id,label\n0,Refunds\n5,Refunds\n1,Login\n")
    Path("more.csv").write_text("id,label\n0,refunds\n")
    found = run("topics", "model", "--examples", "known.csv", "--examples", "more.csv", "--json")
    assert {topic["name"] for topic in found} == {"Refunds", "Login"}


def test_rows_to_label_are_listed_even_if_the_topics_separate_cleanly(numbered, run):
    run("topics", "model", "-k", 5, "--to-label", "next.csv")
    assert len(pd.read_csv("next.csv")) == 30


def test_the_change_compares_waves_that_are_months_apart(frame, run):
    frame["date"] = ["2025-01-09"] * 300 + ["2025-04-09"] * 162
    report = fitted(frame).report().set_index("name")
    assert report.loc["s1", "change"] == pytest.approx(60 / 162)
    assert report.loc["s1", "share in 2025-01"] == 0
