"""Search by meaning and keywords."""

import copy

import pandas as pd
import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import small_model, train

from gensim_jose import TableCorpus

bm25s = pytest.importorskip("bm25s")
from gensim_jose.search import SearchIndex  # noqa: E402
from gensim_jose.search.query import parse  # noqa: E402

COLUMNS = {"id": "id", "keep": ["shop", "stars"]}


def tags(hits):
    return [tag for tag, _ in hits]


@pytest.fixture
def frame(documents):
    texts = [" ".join(words).replace("_", "x") for words, _ in documents]
    texts[7] += " Secretword"
    shops, stars = ["north", "south", None] * 20, [1, 2, 3, 4, 5] * 12
    return pd.DataFrame(
        {"id": [f"d{n}" for n in range(60)], "text": texts, "shop": shops, "stars": stars}
    )


@pytest.fixture
def model(frame):
    return small_model(TableCorpus(frame[:50], **COLUMNS), min_count=2)


@pytest.fixture
def index(model, frame):
    return SearchIndex(model, TableCorpus(frame[:50], id="id"))


@pytest.mark.parametrize("language", [None, "english"])
def test_a_code_that_occurs_once_and_a_paraphrase(lee, lee_model, language):
    reports = [
        TaggedDocument(["printer", "shows", "ERR-4021", "and", "ECONNRESET"], ["code"]),
        TaggedDocument(["blaze", "flames", "firefighters", "burning"], ["paraphrase"]),
    ]
    index = SearchIndex(lee_model, lee + reports, language)
    assert tags(index.search("err-4021")) == ["code"]
    for query in ("Econnreset?", "what does the government say of econnreset"):
        assert tags(index.search(query))[0] == "code"
    subject = "palestinian israeli arafat hamas suicide attacks in jerusalem and the west bank"
    assert tags(index.search(f"{subject} err-4021"))[0] == "code"
    hits = index.search("Fires!", topn=25)
    assert "paraphrase" in tags(hits)
    scores = [score for _, score in hits]
    assert scores == sorted(scores, reverse=True)
    assert 0 < scores[-1] < scores[0] <= 1
    assert index.search("Fires!", topn=3) == hits[:3]
    assert len(lee_model.dv) == 300


def test_the_keywords_are_bm25s_own(lee, lee_model):
    import Stemmer

    index = SearchIndex(lee_model, lee[:200], "english")
    index.add(lee[200:])
    index.remove(range(50))
    options = {"stopwords": "en_plus", "stemmer": Stemmer.Stemmer("english"), "return_ids": False}
    peer = bm25s.BM25()
    peer.index(bm25s.tokenize([" ".join(words) for words, _ in lee[50:]], **options))
    ours = index.entries.keywords.find(parse(["the", "Fires", "burned"], "spaces", ())).scores
    assert ours == pytest.approx(peer.get_scores(["fire", "burn"]), abs=1e-5)


def test_many_queries_and_one_with_no_known_word(index, caplog):
    many = index.search(["w1x1 w1x2", "zebra", ["w2x3"], None] * 9, topn=4)
    assert [len(hits) for hits in many] == [4, 0, 4, 0] * 9
    assert tags(many[-4]) == tags(index.search("w1x1 w1x2", topn=4))
    assert {int(tag[1:]) % 4 for tag in tags(many[2])} == {2}
    assert "'zebra' finds nothing: no word of it" in caplog.text
    assert index.search("") == index.search([]) == index.search("w1x1", topn=0) == []


def test_filters(index, frame, caplog):
    def found(**where):
        return {int(tag[1:]) for tag in tags(index.search("w0x1", topn=99, where=where))}

    assert found(shop="north") == set(range(0, 50, 3))
    assert found(shop=["south", None], stars="5") == {n for n in range(4, 50, 5) if n % 3}
    assert found(stars=lambda stars: stars < 2) == set(range(0, 50, 5))
    assert found(shop="west") == set()
    assert "no document passes" in caplog.text
    with pytest.raises(ValueError, match="no column 'day'"):
        found(day=1)
    index.add(TableCorpus(frame[50:], **COLUMNS))
    assert found(shop="north") == set(range(0, 60, 3))
    assert index.records("d51") == [{"tag": "d51", "shop": "north", "stars": 2}]


def test_adding_is_all_or_nothing(index, frame):
    with pytest.raises(ValueError, match="'d49' twice"):
        index.add(TableCorpus(frame[49:], id="id"))
    with pytest.raises(KeyError, match="tag"):
        index.remove(["d1", "d55"])
    assert len(index) == 50


def test_untagged_documents_get_the_model_s_numbers(frame):
    texts = frame["text"].tolist()
    model = small_model(texts[:50])
    index = SearchIndex(model, texts[:50])
    assert model.add_documents(texts[50:]) == index.add(texts[50:]) == list(range(50, 60))
    assert index.add(["a zebra"]) == [60]
    assert {n % 4 for n in tags(SearchIndex(model, texts[1:]).search("w1x1"))} == {1}
    # Other texts are numbered from 0, and do not take the vectors that the model has there.
    others = [f"{text} again" for text in texts[1:]]
    assert {n % 4 for n in tags(SearchIndex(model, others).search("w1x1"))} == {0}


@pytest.mark.parametrize("name", ["index", "index.gz"])
def test_a_stored_index_answers_alike(index, model, frame, tmp_path, name):
    index.add(TableCorpus(frame[50:], **COLUMNS))
    index.save(tmp_path / name)
    twin = SearchIndex.load(tmp_path / name, model)
    for each in (index, twin):
        each.expected = each.search(["w3x3", "secretword"], where={"shop": "south"})
        each.remove("d1")
    assert twin.expected == index.expected
    assert twin.search("w1x1") == index.search("w1x1")
    (tmp_path / "cut").write_bytes((tmp_path / name).read_bytes()[:-99])
    with pytest.raises(ValueError, match=r"cut.*truncated"):
        SearchIndex.load(tmp_path / "cut", model)


@pytest.mark.parametrize("through_model", [False, True])
def test_a_removed_document_leaves_nothing(index, model, tmp_path, through_model):
    assert tags(index.search("secretword")) == ["d7"]
    (model.remove_documents if through_model else index.remove)(["d7"])
    index.save(tmp_path / "index")
    assert index.search("secretword") == []
    assert not any(trace in (tmp_path / "index").read_bytes() for trace in (b"secret", b'"d7"'))


def test_a_tag_on_another_text_is_another_document(index, model, frame):
    model.remove_documents("d7")
    model.add_documents([TaggedDocument(["w0x1"], ["d7"])])
    assert index.search("secretword") == []
    shifted = frame[:50].assign(text=frame["text"][8:58].tolist()[::-1])
    again = SearchIndex(model, TableCorpus(shifted, id="id"))
    assert all("w1x" in shifted["text"][int(tag[1:])] for tag in tags(again.search("w1x1")))


def test_an_index_may_be_empty(index, model, frame, tmp_path):
    index.remove(frame["id"][:50])
    index.save(tmp_path / "index")
    twin = SearchIndex.load(tmp_path / "index", model)
    assert twin.search("w1x1") == []
    twin.add(TableCorpus(frame[1:2], id="id"))
    assert tags(twin.search("w1x1")) == ["d1"]


def test_mistakes(index, model, frame, tmp_path):
    with pytest.raises(ValueError, match="english"):
        SearchIndex(model, [], language="en-GB")
    with pytest.raises(TypeError, match="in a list"):
        SearchIndex(model, "one text")
    index.save(tmp_path / "index")
    other = copy.deepcopy(model)
    train(other, frame["text"], epochs=1)
    with pytest.raises(ValueError, match="another space"):
        SearchIndex.load(tmp_path / "index", other)
    train(model, frame["text"])
    with pytest.raises(ValueError, match="another space"):
        index.search("w1x1")
