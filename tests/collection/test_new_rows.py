"""Which rows of a table are new, and what becomes of the others."""

from pathlib import Path

import pandas as pd
import pytest
from tickets import FAST, SETTINGS, stored_files, text, tickets

from gensim_jose import Collection, JoSE, TableCorpus


def test_ids_must_come_if_and_only_if_the_collection_has_them(trained, add):
    trained(tickets(range(60), "id"))
    before, new = stored_files(), tickets(range(60, 70), "id")
    message = add(new.rename(columns={"id": "ticket"}), status=1)
    assert all(part in message for part in ("'id'", "'ticket'", "--id-column"))
    assert stored_files() == before
    assert add(new.rename(columns={"id": "ticket"}), "--id-column", "ticket")["added"] == 10
    trained(tickets(range(60)))
    assert "'id'" in add(new, status=1)
    assert add(new, "--no-ids")["documents"] == 70


def test_recurring_tickets_with_new_dates_are_added(trained, add):
    trained(tickets(range(100), "date"))
    month = tickets(range(100, 160), "date").assign(
        text=list(map(text, [*range(40), *range(140, 160)]))
    )
    assert add(month)["added"] == 60
    assert add(month)["added"] == 0


def test_one_short_text_on_three_days_is_three_rows(trained, add):
    trained(tickets(range(40), "date"))
    for day in ("2025-07-01", "2025-07-02", "2025-07-03", "2025-07-03"):
        result = add(pd.DataFrame({"text": ["backup failed"], "date": [day]}))
    assert result["documents"] == 43


@pytest.mark.parametrize("flags", [[], ["--no-previews"]])
@pytest.mark.parametrize("columns", [[], ["date"], ["status"]])
def test_the_order_of_the_rows_does_not_matter(trained, add, columns, flags):
    def short(numbers):
        frame = tickets(numbers, *columns)
        return frame.assign(text=[each[:14] for each in frame["text"]])

    trained(short([*range(60), 3, 3]), *flags)
    assert add(short([3, 3, *range(60)]).sample(frac=1, random_state=0))["added"] == 0
    assert add(short(range(20, 5, -1)))["added"] == 0
    assert add(short([*range(70), 3, 3, 3]).sample(frac=1, random_state=0))["added"] == 11


def test_ids_that_changed_their_form_are_an_error(trained, add):
    trained(tickets(range(60), "id"))
    before, grown = stored_files(), tickets(range(70), "id")
    grown["id"] += ".0"
    message = add(grown, status=1)
    assert all(
        part in message for part in ("'1000.0'", "'1000'", "--repeats skip", "--repeats add")
    )
    assert stored_files() == before
    result = add(grown, "--repeats", "skip")
    assert (result["added"], result["repeats"], result["documents"]) == (10, 60, 70)
    assert "--repeats" in add(grown, status=1)
    assert add(grown, "--repeats", "add", "--no-retrain")["documents"] == 130


@pytest.mark.parametrize(
    ("columns", "overlap", "is_error"), [(["date"], 1, True), ([], 2, False), ([], 3, True)]
)
def test_an_overlap_without_ids(trained, add, columns, overlap, is_error):
    trained(tickets(range(60), *columns))
    export = tickets(range(60 - overlap, 100), *columns)
    if is_error:
        assert "--repeats" in add(export, status=1)
        assert add(export, "--repeats", "skip")["documents"] == 100
    else:
        assert add(export).items() >= {"added": 40 + overlap, "repeats": overlap}.items()


def test_texts_that_differ_only_in_symbols_are_two(trained, add):
    trained(pd.concat([tickets(range(40)), pd.DataFrame({"text": ["👍", "good  day"]})]))
    assert add(pd.DataFrame({"text": ["👎"]}))["added"] == 1
    assert add(pd.DataFrame({"text": ["👎", " good\nday"]}))["added"] == 0


def test_a_known_row_has_its_columns_updated(run, trained, add):
    trained(frame := tickets(range(60), "id", "status"))
    run("index", "model", "old.csv", "-o", "index")
    frame.loc[[3, 4], "status"] = "closed"
    assert add(frame).items() >= {"added": 0, "updated": 2}.items()
    for index in ([], ["index"]):
        found = run("search", "model", *index, "s3w1", "--where", "status=closed", "--json")
        assert {hit["id"] for hit in found} == {"1003", "1004"}
    frame.loc[5, "text"] += "?"
    assert "'1005' is in the model with another text" in add(frame, status=1)


def test_an_encoding_is_not_remembered(run):
    tickets(range(40)).assign(text=lambda f: f["text"] + " thé").to_csv("a.csv", encoding="cp1252")
    tickets(range(40, 50)).assign(text=lambda f: f["text"] + " café").to_csv("b.csv")
    run("train", "a.csv", "-o", "model", "--encoding", "cp1252", *FAST)
    assert run("add", "model", "b.csv", "--json")["new_words"] == ["café"]
    assert JoSE.load("model").encoding is None


def test_dates_are_read_or_refused_when_they_are_added(run, trained, add):
    trained(tickets(range(31), "id", "date"))
    run("topics", "model", "-k", 2, "--save", "topics.json")
    july = tickets(range(40, 44), "id").assign(date="01/07/2025")
    assert "--date-format '%d/%m/%Y'" in add(july, status=1)
    assert "not a date" in add(july.assign(date="soon"), status=1)
    add(july, "--date-format", "%d/%m/%Y")
    add(tickets(range(50, 52), "id").assign(date=["08/01/2025", "08/13/2025"]))
    counts = run("count", "model", "topics.json", "--by", "date", "--period", "month", "--json")
    totals = {each["value"]: sum(each["counts"].values()) for each in counts}
    assert {month: n for month, n in totals.items() if n} == {
        "2025-01": 31,
        "2025-07": 4,
        "2025-08": 2,
    }


def test_a_date_in_another_spelling_is_the_same_date(trained, add):
    trained(frame := tickets(range(40), "date"))
    respelt = pd.to_datetime(frame["date"]).dt.strftime("%d %B %Y")
    assert add(frame.assign(date=respelt)).items() >= {"added": 0, "updated": 0}.items()


def test_python_takes_frames_files_and_texts(tmp_path):
    frame = tickets(range(40), "status").assign(key=range(40))
    table = TableCorpus(frame, id="key", keep="status")
    collection = Collection.create(tmp_path / "model", table, **SETTINGS)
    tickets(range(30, 50), "status").assign(key=range(30, 50)).to_csv(tmp_path / "more.csv")
    assert collection.add(tmp_path / "more.csv")["added"] == 10
    assert collection.add(tickets([50], "status").assign(key=50))["added"] == 1
    assert collection.remove(["7", 8])["removed"] == 2
    found = Collection.open(tmp_path / "model").to_frame()
    assert found.index.tolist() == [n for n in range(51) if n not in (7, 8)]
    assert found["text"].tolist() == list(map(text, found.index))
    assert collection.search("code45x", where={"status": "open"})[0]["id"] == 45

    plain = Collection.create(tmp_path / "plain", list(map(text, range(40))), **SETTINGS)
    assert plain.add([text(40), None])["documents"] == len(plain) == 42
    with pytest.raises(ValueError, match="name of a file"):
        plain.add([str(tmp_path / "more.csv")])


def test_a_text_is_stored_as_it_came(tmp_path):
    texts = [*map(text, range(20)), "a\0b\r\n\tc ' \" \\ %s; --", "", "  ", "𝔘 é é", "x " * 30_000]
    assert Collection.create(tmp_path / "m", texts, **SETTINGS).to_frame()["text"].tolist() == texts


def test_a_text_past_the_limit_keeps_a_preview(run, monkeypatch):
    for module in ("plugin.texts.database", "collection.spool", "collection.adding"):
        monkeypatch.setattr(f"gensim_jose.{module}.MAX_CHARACTERS", 300)
    lines = [*map(text, range(20)), "s1w1 " * 900 + "lastword", text(20)]
    Path("lines.txt").write_text("\n".join(lines))
    run("train", "lines.txt", "-o", "model", *FAST)
    assert run("search", "model", "lastword", "--json")[0]["id"] == 20
    assert run("search", "model", "code20x", "--json")[0]["preview"] == text(20)
    assert "1 documents are not stored" in run("retrain", "model", status=1)
    assert run("add", "model", "lines.txt", "--json")["texts_supplied"] == 0


def test_a_grown_export_of_short_texts_is_never_doubled(trained, add):
    def short(numbers, *columns):
        return tickets(numbers, *columns).assign(text=lambda f: [each[-21:] for each in f["text"]])

    trained(short(range(60), "id"))
    for respelt in (short(range(30, 70), "id")["id"] + ".0", "T" + short(range(70), "id")["id"]):
        assert "--repeats" in add(short(respelt.index).assign(id=respelt), status=1)
    trained(short(range(60)).assign(stars=range(60)))
    assert add(short(range(61)).assign(stars=[*range(60), None]))["added"] == 1
    assert "'stars'" in add(short(range(61)).assign(stars="many"), status=1)
