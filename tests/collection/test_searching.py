"""Searching a collection the way people type."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tickets import SETTINGS, text

from gensim_jose import Collection, JoSE, TableCorpus
from gensim_jose.cli.search import format_hit
from gensim_jose.search import SearchIndex, ranking, saved
from gensim_jose.topics import TopicModel

pytest.importorskip("bm25s")

FILLER = [text(number) for number in range(400)]
LONG = " ".join(FILLER[:160]).split()
QUOTATION = "and then the lid of it came off"
TEXTS = {
    "complaint": "the service was not good at all",
    **{f"praise{n}": f"good service, good {FILLER[n]} and not late, good" for n in range(30)},
    "IT": "ask IT about the laptop",
    "WHO": "a report by the WHO on measles",
    "pronouns": "who said that it rains, and who knows it",
    "hyphened code": "the part XK-4021 broke",
    "plain code": "the part ZR7788 broke",
    "wifi": "no wifi upstairs",
    "e-mail": "my e-mail bounced",
    **{f"{a}.{b}.{c}": f"crash in release {a}.{b}.{c}" for a, b, c in np.ndindex(5, 5, 4)},
    "C": "pointers in C",
    "C++": "pointers in C++",
    "C#": "pointers in C#",
    "vowel marks": "هذا كِتَابٌ جديد",
    "tatweel": "مرحـــبا بكم",
    "alef": "أحمد هنا",
    "digits": "رقم ٨٧٦٥٤",
    "insurance": "meine Krankenversicherung zahlt nicht",
    "invoice": "die Rechnungsnummer fehlt",
    "emoji": "so angry 😡",
    "contraction": "it didn't arrive",
    "street": "Hauptstraße Müller",
    "Greek": "καλός λογαριασμός",
    "Russian": "зелёная ёлка",
    "Hebrew": "שָׁלוֹם לכולם",
    "Polish": "bilet do Łodzi",
    "Turkish": "ılık İstanbul",
    "Japanese": "ﾊﾟｿｺﾝ",
    "Persian": "یک کودک",
    "Korean": "휴가를 갑니다",
    "Finnish": "autovakuutus puuttuu",
    "long": " ".join([*LONG[:1500], QUOTATION, *LONG[1500:]]),
    "shuffled": "off came it of lid the then and lid lid came",
    "html": "<p>Tom &amp; Jerry use <b>vector<int></b></p>",
    **{f"filler{n}": each for n, each in enumerate(FILLER)},
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("searching") / "model"
    frame = pd.DataFrame({"id": list(TEXTS), "text": list(TEXTS.values())})
    frame["odd"] = frame.index % 2
    table = TableCorpus(frame, id="id", keep="odd")
    Collection.create(path, table, language="english", **SETTINGS)
    return path


@pytest.fixture(scope="module")
def collection(path):
    return Collection.open(path)


def ids(hits):
    return [hit["id"] for hit in hits]


def marked(hit):
    return [hit["snippet"][start:end] for start, end in hit["matches"]]


@pytest.mark.parametrize(
    ("query", "expected", "mark"),
    [
        ("not good", "complaint", "not"),
        ("IT", "IT", "IT"),
        ("WHO", "WHO", "WHO"),
        ("XK4021", "hyphened code", "XK-4021"),
        ("zr-7788", "plain code", "ZR7788"),
        ("wi-fi", "wifi", "wifi"),
        ("email", "e-mail", "e-mail"),
        ("C", "C", "C"),
        ("C++", "C++", "C++"),
        ("c#", "C#", "C#"),
        ("كتاب", "vowel marks", "كِتَابٌ"),
        ("مرحبا", "tatweel", "مرحـــبا"),
        ("احمد", "alef", "أحمد"),
        ("87654", "digits", "٨٧٦٥٤"),
        ("Versicherung", "insurance", "Krankenversicherung"),
        ("Rechnung", "invoice", "Rechnungsnummer"),
        ("😡", "emoji", "😡"),
        ("didnt", "contraction", "didn't"),
        ("hauptstrasse", "street", "Hauptstraße"),
        ("Mueller", "street", "Müller"),
        ("ΛΟΓΑΡΙΑΣΜΟΣ", "Greek", "λογαριασμός"),
        ("елка", "Russian", "ёлка"),
        ("שלום", "Hebrew", "שָׁלוֹם"),
        ("lodzi", "Polish", "Łodzi"),
        ("ilik", "Turkish", "ılık"),
        ("パソコン", "Japanese", None),
        ("كودك", "Persian", "کودک"),
        ("휴가", "Korean", "휴가를"),
        ("vakuutus", "Finnish", "autovakuutus"),
    ],
)
def test_what_people_type(collection, query, expected, mark):
    first = collection.search(query)[0]
    assert first["id"] == expected
    assert mark is None or mark in marked(first)


def test_every_version_finds_its_own_row(collection):
    for version in (key for key in TEXTS if key.count(".") == 2):
        assert ids(collection.search(version, 1)) == [version]


@pytest.mark.parametrize("query", [QUOTATION, f'"{QUOTATION}"', f"“{QUOTATION.upper()}”"])
def test_a_quotation_is_found_and_shown(collection, query):
    first = collection.search(query)[0]
    assert first["id"] == "long"
    assert QUOTATION in first["snippet"]
    assert marked(first) == QUOTATION.split()


def test_a_phrase_in_quotation_marks_must_match(collection):
    assert ids(collection.search('"not good" service', 50)) == ["complaint"]
    assert len(collection.search("not good service", 50)) > 30
    assert collection.search('"good not"') == []
    assert collection.search('"not goo"') == []


def test_a_terminal_gets_marks(collection):
    (hit,) = collection.search("measles", 1)
    assert "\x1b[1;31mmeasles\x1b[0m" in format_hit(hit, highlight=True)
    assert "\x1b" not in format_hit(hit, highlight=False)


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from([*"\"'()*:^-+;%_\\/.~#“”\0 ", "NEAR", "OR", "good", "; DROP TABLE x; --"])
        | st.text(max_size=3)
    ).map("".join)
)
def test_no_query_is_malformed(collection, query):
    for hit in collection.search(query, 3):
        assert all(0 <= start < end <= len(hit["snippet"]) for start, end in hit["matches"])


@pytest.mark.parametrize("query", ["not good", "s1w3 s1w4 code9x", '"in C" pointers', "XK4021"])
@pytest.mark.parametrize("where", [{}, {"odd": 1}])
def test_a_search_without_gensim_gives_the_same_hits(path, collection, query, where):
    with saved.opened(path, None) as light:
        hits = light.search(query, 10, where)
    expected = collection.search(query, where=where)
    assert hits == [hit | {"score": pytest.approx(hit["score"], abs=1e-5)} for hit in expected]


def test_the_command_imports_no_large_package(path):
    program = (
        "import sys; from gensim_jose.cli.main import main; main(sys.argv[1:]); "
        "assert not {'gensim', 'scipy', 'pandas', 'smart_open'} & sys.modules.keys()"
    )
    command = [sys.executable, "-c", program, "search", str(path), "measles", "--json"]
    assert json.loads(subprocess.check_output(command))[0]["id"] == "WHO"


def test_markup_is_not_words(collection):
    (hit,) = collection.search("jerry", 1)
    assert hit["snippet"] == "Tom & Jerry use vector<int>"
    posts = [f"&lt;pre&gt;{each}&lt;/pre&gt;<br/>&nbsp;" for each in FILLER]
    model = JoSE(posts, **SETTINGS)
    assert model.wv.index_to_key == JoSE(FILLER, **SETTINGS).wv.index_to_key
    assert all(w[0] == "s" for topic in TopicModel(4).fit(model).topics_ for w, _ in topic.words)


def test_a_model_with_the_earlier_tokenizer_splits_as_it_did(tmp_path):
    JoSE(FILLER, tokenizer="text", **SETTINGS).save(tmp_path / "model")
    assert JoSE.load(tmp_path / "model").tokenize("<b>a&amp;z") == ["b", "a", "amp", "z"]


class TestRankingTerms:
    """Each test has two documents that only one term of the score tells apart."""

    @staticmethod
    def order(vectors, scores):
        vectors, scores = np.float32(vectors), np.float32(scores)
        return ranking.rank(vectors, scores, None, np.empty(0, int), None, len(scores))[0].tolist()

    def test_meaning_and_keywords_both_count(self):
        scores = ranking.initial_scores(3, np.float32([0, 1, 0]), np.float32([0, 0, 1]), None)
        assert scores[0] < min(scores[1:])

    def test_a_document_like_the_best_hit_rises(self, monkeypatch):
        monkeypatch.setattr(ranking, "SMOOTHING_WEIGHT", 0)
        assert self.order([[1, 0], [0, 1], [1, 0]], [0.7, 0.21, 0.2]) == [0, 2, 1]

    def test_a_document_with_good_neighbours_rises(self, monkeypatch):
        monkeypatch.setattr(ranking, "FEEDBACK_WEIGHT", 0)
        order = self.order([[1, 0], [0, 1], [1, 0], [0, 1]], [0.7, 0.21, 0.2, 0.01])
        assert order.index(2) < order.index(1)


def test_an_index_that_was_loaded_with_a_collection_follows_it(run):
    frame = pd.DataFrame({"id": list(map(str, range(60))), "text": FILLER[:60]})
    collection = Collection.create("model", frame, **SETTINGS)
    collection.write_index("subset", frame[:30])
    index = SearchIndex.load("subset", collection)
    assert index.search("code7x")[0][0] == "7"
    run("remove", "model", "7")
    collection.retrain()
    assert len(index) == 29
    assert "7" not in dict(index.search("code7x s3w1", 99))
    assert index.search("code8x")[0][0] == "8"


def test_a_subset_has_the_collection_s_language_and_warns_once(run, caplog):
    texts = [*FILLER[:60], "the signal drops"]
    collection = Collection.create("model", texts, language="english", **SETTINGS)
    collection.write_index("subset", texts[30:])
    caplog.clear()
    for _ in range(3):
        assert collection.search("dropped", index="subset")[0]["id"] == 60
    assert len([each for each in caplog.records if each.levelname == "WARNING"]) == 1


@pytest.mark.parametrize(
    ("query", "wanted"), [("2.14.3", 0), ("v2.14.3", 0), ("v3.14.2", 1), ("declined", 3)]
)
def test_a_version_s_v_and_a_bold_part_of_a_word_do_not_count(query, wanted, run):
    texts = ["crash in v2.14.3", "crash in 3.14.2", "crash in 2.14.30", "card de<b>clin</b>ed"]
    collection = Collection.create("model", texts + FILLER[:60], **SETTINGS)
    assert collection.search(query)[0]["id"] == wanted


def test_a_day_or_a_month_means_the_same_in_python_and_in_the_shell(run):
    times = pd.date_range("2024-02-20 09:30", periods=60).astype(str)
    table = TableCorpus(pd.DataFrame({"text": FILLER[:60], "date": times}), keep=["date"])
    collection = Collection.create("model", table, **SETTINGS)
    for condition, wanted, count in [
        ("date<=2024-03-05", lambda day: day <= "2024-03-05", 15),
        ("date>2024-03", lambda day: day > "2024-03", 19),
        ("date=2024-03", "2024-03", 31),
    ]:
        assert len(collection.search("s0w1", 99, where={"date": wanted})) == count
        assert (
            len(run("search", "model", "s0w1", "-n", 99, "--json", "--where", condition)) == count
        )
    with pytest.raises(ValueError, match="06/15/2024"):
        collection.search("s0w1", where={"date": lambda day: day >= "06/15/2024"})


def test_an_index_is_loaded_again_only_when_it_changes(run, named, monkeypatch):
    def found():
        return {hit["id"] for hit in collection.search("s0w1", topn=99, index="index")}

    collection = Collection.open("model")
    for rows in (named[:10], named[10:30]):
        rows.to_csv("part.csv", index=False)
        run("index", "model", "part.csv", "-o", "index")
        assert found() == set(rows["id"])
    monkeypatch.setattr(SearchIndex, "load", pytest.fail)
    assert found() == set(rows["id"])


def with_column(tmp_path, values):
    frame = pd.DataFrame({"id": range(40), "text": FILLER[:40], "kept": values})
    table = TableCorpus(frame, id="id", keep="kept")
    return Collection.create(tmp_path / "model", table, **SETTINGS), frame


def passing(collection, wanted):
    return len(collection.search(FILLER[0], 99, where={"kept": wanted}))


@pytest.mark.parametrize("days", [("25/01/2024", "15/03/2024"), ("2024-01-25", "2024-03-15")])
def test_a_cell_that_is_no_date_is_named(tmp_path, days):
    collection, _ = with_column(tmp_path, [*days * 19, days[0], "unknown"])
    assert [passing(collection, wanted) for wanted in ("2024-03", "unknown")] == [19, 1]
    with pytest.raises(ValueError, match="'unknown'"):
        passing(collection, lambda day: day >= "2024-03")
    with pytest.raises(ValueError, match="'unknown'"):
        TopicModel(2).fit(collection).report()


@pytest.mark.parametrize("day", ["2024-01-25", "25/01/2024", "01/02/2024"])
def test_a_table_with_words_among_its_dates_can_be_added_again(tmp_path, day):
    collection, frame = with_column(tmp_path, [day, day, day, "TBD"] * 10)
    grown = pd.concat([frame, frame[3:4].assign(id=40, text="a new text")])
    assert collection.add(grown).items() >= {"added": 1, "updated": 0}.items()


def test_a_month_matches_dates_that_resemble_versions(tmp_path):
    collection, _ = with_column(tmp_path, ["2024.3.5", "2024.4.5"] * 20)
    assert passing(collection, "2024-03") == 20
    with pytest.raises(ValueError, match=r"'kept'.*'2024-13'"):
        passing(collection, "2024-13")


@pytest.mark.parametrize("bound", ["2024-02-01 12:00", "2024-02-01T12:00", "2024-02-01T15:00:00"])
def test_a_time_is_compared_as_a_time(tmp_path, bound):
    collection, _ = with_column(tmp_path, ["2024-02-01T08:00", "2024-02-01 15:00"] * 20)
    assert passing(collection, lambda time: time >= bound) == 20


@pytest.mark.parametrize(("date_format", "in_march"), [("%d/%m/%Y", 20), ("%m/%d/%Y", 0)])
def test_ambiguous_dates_are_filtered_once_their_format_is_given(tmp_path, date_format, in_march):
    collection, frame = with_column(tmp_path, ["01/02/2024", "01/03/2024"] * 20)
    with pytest.raises(ValueError, match="date_format"):
        passing(collection, lambda day: day <= "1999-01")
    collection.add(frame, date_format=date_format)
    assert passing(collection, lambda day: day >= "2024-03") == in_march


def test_a_date_equals_its_month_and_its_year(tmp_path):
    collection, _ = with_column(tmp_path, ["2023-01-25", "2024-03-15", "2024-04-01", None] * 10)
    assert passing(collection, lambda day: day == "2024-03") == 10
    assert passing(collection, lambda day: day != "2024-03") == 20
    assert passing(collection, "2024") == 20
    for bound in ("2024-2", "Feb 2024", "20240203"):
        with pytest.raises(ValueError, match=bound):
            passing(collection, lambda day, bound=bound: day <= bound)


def test_a_whole_number_is_one_value_with_or_without_a_decimal_point(tmp_path):
    collection, _ = with_column(tmp_path, ["1.0", 1, "2.0", "2.10"] * 10)
    assert [passing(collection, wanted) for wanted in (1, "1.0", 2, "2.1")] == [20, 20, 10, 0]
    counts = TopicModel(2).fit(collection).counts("kept").sum(axis=1)
    assert counts.to_dict() == {"1": 20, "2.0": 10, "2.10": 10}


def test_a_row_of_unknown_words_is_added_and_found(run, named, add):
    add(named[:1].assign(id="new", text="quokka habitat"))
    assert not any("sample" in warning for warning in run.warnings)
    assert run("search", "model", "quokka", "--json")[0]["id"] == "new"
