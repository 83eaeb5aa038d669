"""Every row keeps its identity, however its corpus comes again."""

import copy
import threading

import numpy as np
import pandas as pd
import pytest
from gensim.models import Doc2Vec, KeyedVectors
from gensim.models.doc2vec import TaggedDocument
from helpers import small_model, topical_documents, train, write_lines
from numpy.testing import assert_array_equal

from gensim_jose import EncodedCorpus, JoSE, TableCorpus
from gensim_jose.search import SearchIndex
from gensim_jose.storage import text
from gensim_jose.topics import TopicModel


def texts_of(count, length=12, **options):
    return [words for words, _ in topical_documents(count, length, **options)]


def topics_of(model, tags):
    """Tell each document's topic by its nearest word."""
    return [int(model.wv.most_similar([model.dv[tag]], topn=1)[0][0][1]) for tag in tags]


def tags(hits):
    return [tag for tag, _ in hits]


def test_a_text_has_one_hash_however_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 4096)
    lists = [["é", "b"], [], ["b", "é"], ["b", "c7"] * 40_000, ["b"] * 10_000, ["rare", "b"]]
    lines = [" ".join(words) for words in lists]
    path = write_lines(tmp_path / "lines.txt", [(words, None) for words in lists])
    corpora = [
        {"documents": lists},
        {"documents": lists, "max_vocab_size": 99},
        {"documents": lines},
        {"documents": [TaggedDocument(words, [f"d{n}"]) for n, words in enumerate(lists)]},
        {"documents": TableCorpus(pd.DataFrame({"text": lines}))},
        {"corpus_file": path},
        {"documents": EncodedCorpus.build(tmp_path / "ids", corpus_file=path)},
    ]
    found = [JoSE(**corpus, vector_size=2, epochs=1).dv.hashes.tolist() for corpus in corpora]
    assert all(hashes == found[0] for hashes in found)
    # Models store these, so they must never change.
    assert found[0][:3] == [-3843274534306517756, 5472609002491880229, 4373337901302459426]
    assert len(set(found[0])) == 6


def test_a_second_file_is_appended(tmp_path):
    first = write_lines(tmp_path / "a.txt", topical_documents(40))
    second = write_lines(tmp_path / "b.txt", topical_documents(21, seed=1)[1:])
    model = small_model(corpus_file=first)
    model.build_vocab(corpus_file=second, update=True)
    model.train(corpus_file=second, epochs=4)
    assert topics_of(model, range(60)) == [n % 4 for n in (*range(40), *range(1, 21))]


@pytest.mark.parametrize("length", [5, 12])
@pytest.mark.parametrize("shuffle", [True, False])
def test_a_reordered_corpus_keeps_its_rows(shuffle, length):
    texts = texts_of(200, length, words=30)
    model, reordered = small_model(texts, shuffle=shuffle), texts[:16] + sorted(texts[16:])
    before = model.dv.vectors.copy()
    train(model, reordered)
    assert (model.dv.vectors != before).any(axis=1).all()
    assert topics_of(model, range(200)) == [n % 4 for n in range(200)]
    index = SearchIndex(model, reordered)
    assert {n % 4 for n in tags(index.search("w1_1 w1_2", topn=20))} == {1}
    assert len(model.dv) == len(index) == 200


def test_numbers_stay_after_a_removal():
    texts = texts_of(120)
    texts[100].append("zebra")
    model = small_model(texts)
    stored = model.dv[100].copy()
    model.remove_documents([3])
    assert_array_equal(model.dv.vectors[100], stored)
    assert not model.dv.vectors[3].any()
    for corpus in (texts[:3] + texts[4:], texts):
        index = SearchIndex(model, corpus)
        assert (len(index), tags(index.search("zebra"))[0]) == (119, 100)
        assert TopicModel(4).fit(model, corpus).labels_[3] == -1
        model.build_vocab(corpus, update=True)
        train(model, corpus)
        assert (len(model.dv), 3 in model.dv) == (120, False)


OLD, NEW, THANKS = texts_of(100, 6, words=99), texts_of(30, 6, seed=1, words=99), ["w0_0"]
GROWTH = {
    "a file that has grown": (OLD, OLD + NEW, 30),
    "one that has grown tenfold": (OLD[:8], OLD, 92),
    "the newest first": (OLD, NEW + OLD, 30),
    "an overlap of short texts": (OLD, OLD[-20:] + NEW, 50),
    "an overlap of mostly long ones": (texts_of(50), texts_of(50)[10:] + NEW, 30),
    "the same again": (OLD, OLD, 0),
    "a few lines deleted": (OLD, [t for n, t in enumerate(OLD) if n % 5], 0),
    "long texts, sorted": (texts_of(50), sorted(texts_of(50)), 0),
    "a short text again": ([*OLD, THANKS], [THANKS], 1),
    "one again at the end": ([*OLD, THANKS], [*OLD, THANKS, *NEW, THANKS], 31),
    "a month of mostly repeats": (OLD + [THANKS] * 50, [THANKS] * 40 + NEW, 70),
    "some old texts among new": (OLD, [*NEW[:9], OLD[40], OLD[41], *NEW[9:], OLD[7]], 33),
    "canned texts, and one new": (texts_of(300, 1, words=2), [*[THANKS] * 20, NEW[0]], 21),
    "more copies than are stored": ([*OLD, THANKS], [THANKS] * 3, 2),
}


@pytest.mark.parametrize("by_update", [False, True])
@pytest.mark.parametrize(("first", "then", "count"), GROWTH.values(), ids=GROWTH)
def test_only_new_documents_are_added(first, then, count, by_update):
    model = small_model(first, epochs=1)
    if by_update:
        model.build_vocab(then, update=True)
        train(model, then)
        assert not model.dv.is_wordless.any()
    else:
        assert model.add_documents(then) == list(range(len(first), len(first) + count))
    assert len(model.dv) == len(first) + count


def test_a_table_s_reused_ids_take_no_earlier_row():
    def table(seed):
        texts = [" ".join(words) for words in texts_of(20, seed=seed)]
        return TableCorpus(pd.DataFrame({"text": texts, "id": range(20)}), id="id")

    model = small_model(table(0))
    before = model.dv.vectors.copy()
    with pytest.raises(ValueError, match="id 0"):
        model.build_vocab(table(1), update=True)
    model.train(table(1), epochs=1)
    assert_array_equal(model.dv.vectors, before)


def test_a_tag_that_is_trained_on_another_text_leaves_the_index(model, documents, caplog):
    index = SearchIndex(model, documents)
    model.wv.vectors_lockf = [0]
    train(model, [TaggedDocument(documents[1].words[::-1], [0])])
    assert "1 tags came with other texts" in caplog.text
    assert topics_of(model, [0]) == [1]
    assert len(index) == 59


def test_one_common_word_that_stays_does_not_hide_the_others_moves(model, documents):
    index = SearchIndex(model, documents)
    model.wv.vectors_lockf = np.arange(48) >= 40
    train(model, documents)
    with pytest.raises(ValueError, match="another space"):
        index.search("w1_1")


def test_a_document_that_is_given_a_vector_stays_in_the_index(model, documents):
    index = SearchIndex(model, documents)
    model.dv[0] = model.dv[1] * 3
    assert len(index) == 60
    assert 0 in tags(index.search("w1_1", topn=16))


def test_copies_that_grew_apart_do_not_share_documents(model, documents, tmp_path):
    other, index = copy.deepcopy(model), SearchIndex(model, documents)
    model.add_documents([["w1_1", "zebra"]])
    other.add_documents([["w2_2"]])
    index.add([["w1_1", "zebra"]])
    index.save(tmp_path / "index")
    assert SearchIndex.load(tmp_path / "index", other).search("zebra") == []


def test_an_index_is_searched_while_the_model_removes():
    documents = topical_documents(1020, 5, tag=str)
    model = small_model(documents, epochs=1)
    index = SearchIndex(model, documents[20:])
    removing = threading.Thread(target=lambda: [model.remove_documents(str(n)) for n in range(20)])
    removing.start()
    while removing.is_alive():
        assert {int(tag) % 4 for tag in tags(index.search("w1_1", topn=5))} == {1}
    assert len(index) == 1000


def test_a_removed_document_has_no_record(model, documents):
    index = SearchIndex(model, documents)
    model.remove_documents(7)
    for owner in (model, index):
        with pytest.raises(KeyError):
            owner.records([7])


def test_topics_follow_the_rows_of_their_model():
    model = small_model(topical_documents(tag=str))
    topics = TopicModel(4).fit(model)
    before = topics.labels_
    model.remove_documents("0")
    assert_array_equal(topics.labels_, before[1:])
    assert "0" not in {tag for topic in topics.topics_ for tag, _ in topic.documents}


@pytest.mark.parametrize("tag", [lambda n: n + 1, lambda n: 7 * n + 500])
def test_an_int_tag_is_its_row_as_in_doc2vec(tag, tmp_path):
    documents = [TaggedDocument(words, [tag(n), "all"]) for words, (n,) in topical_documents()]
    model = small_model(documents)
    assert model.dv.index_to_key == Doc2Vec(documents, epochs=1).dv.index_to_key
    label = model.dv["all"].copy()
    model.add_documents([TaggedDocument(["w2_1"], [tag(60)]), TaggedDocument(["w3_1"], [tag(63)])])
    model.add_documents([TaggedDocument(["w1_1"], [tag(61)])])
    model.save(tmp_path / "model")
    dv, real = JoSE.load(tmp_path / "model").dv, {*map(tag, (*range(62), 63)), "all"}
    assert all(dv.get_index(each) == each for each in real - {"all"})
    assert_array_equal(dv["all"], label)
    assert set(tags(dv.most_similar([-label], topn=9999))) == real
    assert {each for each in dv.index_to_key if each in dv} == real
    assert not dv[0].any()


@pytest.mark.parametrize("kind", [str, int])
def test_a_table_s_ids_are_never_positions(kind):
    frame = pd.DataFrame({"text": map(" ".join, texts_of(30)), "id": map(kind, range(1, 31))})
    dv = small_model(TableCorpus(frame, id="id")).dv
    assert dv.get_index(kind(5)) == 4
    with pytest.raises(KeyError):
        dv[5 if kind is str else 0]


def test_a_wordless_document_is_exported_as_zeros(tmp_path):
    small_model([*texts_of(8), []]).save_word2vec_format(tmp_path / "all", doctag_vec=True)
    assert not KeyedVectors.load_word2vec_format(str(tmp_path / "all"))["*dt_8"].any()


def test_a_wordless_document_learns_once_its_words_are_known():
    texts = [*texts_of(20), ["rare"]]
    model = small_model(texts, min_count=2)
    model.build_vocab([["rare", "w1_1"] * 3], update=True)
    train(model, texts)
    assert np.linalg.norm(model.dv[20]) == pytest.approx(1)


def test_a_long_query_does_not_change_the_next(documents):
    index = SearchIndex(small_model(documents, pooling="frequency"), documents)
    _, after_a_long_one = index.search([["w0_1", "w0_2"] * 100_000, "w1_1 w2_2"])
    alone = index.search("w1_1 w2_2")
    assert tags(after_a_long_one) == tags(alone)
    assert dict(after_a_long_one) == pytest.approx(dict(alone), abs=1e-6)


def test_identity_takes_at_most_24_bytes_a_row():
    model = small_model(texts_of(4000, 3), epochs=1)
    model.add_documents([["w0_0"]])
    assert sum(each.base.nbytes for each in (model.dv.serials, model.dv.hashes)) <= 24 * 4001


def test_a_removed_document_with_a_label_can_be_added_again(documents):
    labelled = [TaggedDocument(words, [n, "all"]) for words, (n,) in documents]
    model = small_model(labelled)
    model.remove_documents(3)
    assert model.add_documents([labelled[3]]) == [3]


def test_a_small_batch_that_comes_again_brings_nothing_back():
    model, batch = small_model(texts_of(20)), texts_of(2, seed=1)
    model.remove_documents(model.add_documents(batch)[0])
    assert model.add_documents(batch) == []


def test_rows_of_unknown_text_are_told_only_by_enough_lengths():
    lengths = np.random.default_rng(0).integers(3, 9, 500)
    texts, others = ([w[:n] for w, n in zip(texts_of(500, seed=s), lengths)] for s in (0, 1))
    model = small_model(texts, epochs=1)
    model.dv.hashes = np.zeros(500, np.int64)  # as a model of format 2 has
    assert len(model.add_documents(others[100:106])) == 6
    model.remove_documents(3)
    assert len(SearchIndex(model, texts)) == 499
    assert model.add_documents([*texts, *others[100:106], ["w0_0"]]) == [506]
