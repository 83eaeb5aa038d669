"""Tags, vocabulary updates, added documents and pretrained words."""

import copy

import numpy as np
import pytest
from gensim.models import Doc2Vec, KeyedVectors
from gensim.models.doc2vec import TaggedDocument
from helpers import (
    assert_on_sphere,
    assert_same_model,
    matrices,
    small_model,
    topic_purity,
    topical_documents,
    train,
)
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.core.compat import strict_zip

TAGS = {
    "ints": int,
    "numpy ints": np.int64,
    "strings": str,
    "sparse": lambda n: 5 + n * 10**12,
    "negative": lambda n: -1 - n,
    "huge": lambda n: 2**70 + n,
    "tuples": lambda n: ("post", n),
}


@pytest.mark.parametrize("tag", TAGS.values(), ids=TAGS)
def test_there_is_one_row_for_each_tag_and_no_other(tag):
    model = small_model(topical_documents(tag=tag))
    tags = [tag(n) for n in range(60)]
    assert model.dv.index_to_key == tags
    assert [model.dv.get_index(each) for each in tags] == list(range(60))
    assert {found for found, _ in model.dv.most_similar([model.dv.vectors[0]], topn=99)} == set(
        tags
    )
    assert topic_purity(model.dv.vectors) == 1


def test_an_int_that_is_no_tag_is_not_taken_for_a_position():
    model = small_model([TaggedDocument(["a", "b"], [tag]) for tag in (2_000_000, 5)])
    assert model.dv.index_to_key == [5, 2_000_000]
    assert 0 not in model.dv
    with pytest.raises(KeyError):
        model.dv[1]


def test_int_tags_in_any_order_are_their_own_rows(documents):
    model = small_model(documents[::-1])
    assert_array_equal(model.dv[7], model.dv.vectors[7])
    assert topic_purity(model.dv.vectors) == 1


def test_a_model_that_cannot_fit_is_refused_at_once():
    tagged = [TaggedDocument(["a"], range(1_000_000))]
    with pytest.raises(MemoryError, match="vector_size"):
        small_model(tagged, vector_size=2**20)


@pytest.mark.parametrize("old", [int, str])
@pytest.mark.parametrize("new", [int, str])
def test_an_update_appends_words_and_tags(old, new):
    model = small_model(topical_documents(tag=old))
    before = [matrix.copy() for matrix in matrices(model)]
    more = topical_documents(40, tag=lambda n: new(60 + n), prefix="new")
    model.build_vocab(more, update=True)
    for matrix, earlier in strict_zip(matrices(model), before):
        assert_array_equal(matrix[: len(earlier)], earlier)
    train(model, more)
    assert_on_sphere(model)
    assert_array_equal(model.dv.vectors[:60], before[2])
    assert model.dv.index_to_key == [*map(old, range(60)), *map(new, range(60, 100))]
    assert topic_purity(model.dv.vectors[60:]) == 1
    new_words = model.wv[[f"new{topic}_{word}" for topic in range(4) for word in range(12)]]
    assert_array_equal(
        (new_words @ model.dv.vectors[60:].T).argmax(axis=1) % 4, np.arange(48) // 12
    )


def test_an_update_subsamples_by_total_counts(documents):
    more = topical_documents(9, tag=str, seed=1)
    grown = small_model(documents, sample=1e-3)
    grown.build_vocab(more, update=True)
    together = Doc2Vec(min_count=1, sample=1e-3)
    together.build_vocab(documents + more)
    for word in together.wv.index_to_key:
        for name in ("count", "sample_int"):
            assert abs(
                int(grown.wv.get_vecattr(word, name)) - int(together.wv.get_vecattr(word, name))
            ) <= (name != "count")


@pytest.mark.parametrize("update", [True, False])
def test_a_failed_build_leaves_the_model_as_it_was(model, documents, update):
    def rule(word, count, min_count):
        if word == "new3_3":
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        model.build_vocab(topical_documents(tag=str, prefix="new"), update=update, trim_rule=rule)
    fresh = small_model(documents)
    for each in (model, fresh):
        train(each, documents)
    assert_same_model(model, fresh)


def test_building_again_starts_afresh(model):
    other = topical_documents(20, tag=str, prefix="new")
    model.build_vocab(other)
    train(model, other)
    assert_same_model(model, small_model(other))


def test_the_steps_of_build_vocab_can_be_called_one_by_one(model, documents):
    stepwise = small_model()
    stepwise.scan_vocab(documents)
    assert stepwise.prepare_vocab(min_count=10**6, dry_run=True)["drop_unique"] == 48
    stepwise.prepare_vocab()
    stepwise.prepare_weights()
    train(stepwise, documents)
    assert_same_model(stepwise, model)


@pytest.mark.parametrize(
    "settings", [{"max_vocab_size": 150}, {"max_final_vocab": 99}, {}], ids=str
)
def test_the_vocabulary_is_doc2vecs(lee, settings):
    ours, theirs = (
        JoSE(lee, epochs=1, **settings),
        Doc2Vec(**settings, ns_exponent=JoSE().ns_exponent),
    )
    theirs.build_vocab(lee)
    assert ours.wv.index_to_key == theirs.wv.index_to_key
    assert (ours.corpus_count, ours.corpus_total_words) == (300, theirs.corpus_total_words)
    assert_allclose(ours.cum_table, theirs.cum_table, atol=1)


@pytest.mark.parametrize("shuffle", [True, False])
def test_train_adds_the_tags_after_build_vocab_from_freq(model, documents, shuffle):
    counts = {word: model.wv.get_vecattr(word, "count") for word in model.wv.index_to_key}
    from_counts = small_model(shuffle=shuffle)
    from_counts.build_vocab_from_freq(counts)
    from_counts.train(documents, total_examples=from_counts.corpus_count, epochs=4)
    assert from_counts.dv.index_to_key == list(range(60))
    assert topic_purity(from_counts.dv.vectors) == 1


@pytest.mark.parametrize("kind", [JoSE, Doc2Vec])
def test_reset_from_gives_a_fresh_independent_model(model, documents, kind):
    other = kind(documents, min_count=1, epochs=1)
    model.reset_from(other)
    fresh = small_model()
    fresh.build_vocab(documents)
    assert_same_model(model, fresh)
    train(model, documents)
    assert topic_purity(model.dv.vectors) == 1
    model.build_vocab(topical_documents(tag=str, prefix="new"), update=True)
    assert (len(other.wv.key_to_index), len(other.dv), len(other.wv.expandos["count"])) == (
        48,
        60,
        48,
    )


@pytest.mark.filterwarnings("ignore:Adding single vectors")
@pytest.mark.parametrize("name", ["wv", "dv"])
@pytest.mark.parametrize("add", ["add_vector", "add_vectors", "__setitem__"])
def test_a_vector_added_between_searches_is_found(model, name, add):
    vectors, query = getattr(model, name), np.arange(16, dtype=np.float32)
    vectors.most_similar([query])
    getattr(vectors, add)("new", query)
    assert vectors.most_similar([query])[0] == ("new", pytest.approx(1))


def test_assigning_to_an_int_tag_replaces_its_row(model):
    model.dv.most_similar(0)
    model.dv[3] = np.zeros(16)
    assert len(model.dv) == 60
    assert model.dv.most_similar(0, topn=None)[3] == 0


@pytest.mark.parametrize("tag", ["new", 60, 1000])
def test_an_added_document_is_searchable_and_nothing_else_changes(model, documents, tag):
    before = [matrix.copy() for matrix in matrices(model)]
    model.dv.most_similar(0)
    words = ["w2_1", "w2_5", "w2_7"]
    model.add_documents(iter([TaggedDocument(words, [tag, 4])]))
    assert_allclose(model.dv[tag], model.infer_vector(words), atol=1e-6)
    assert model.dv.most_similar([model.infer_vector(words)])[0][0] == tag
    for matrix, earlier in strict_zip(matrices(model), before):
        assert_array_equal(matrix[: len(earlier)], earlier)


def test_adding_documents_copies_the_matrix_ever_more_rarely(model):
    model.dv.vectors_lockf = np.zeros(60)
    copies = 0
    for tag in range(60, 2060):
        before = model.dv.vectors
        model.add_documents([TaggedDocument(["w0_0"], [tag])])
        copies += not np.shares_memory(before, model.dv.vectors)
    assert copies < 20
    assert model.dv.vectors.shape == (2060, 16)
    assert_array_equal(model.dv.vectors_lockf, np.arange(2060) >= 60)


def test_adding_an_existing_tag_adds_nothing(model):
    with pytest.raises(ValueError, match=r"document 1.*\[5\]"):
        model.add_documents([TaggedDocument(["w0_0"], [tag]) for tag in ("new", 5)])
    assert len(model.dv) == len(model.dv.vectors) == 60


def test_added_documents_may_be_empty_or_share_a_tag(model):
    parts = [["w0_0"] * 3, ["w1_0"]]
    model.add_documents(
        [TaggedDocument(["?"], ["empty"]), *(TaggedDocument(p, ["both"]) for p in parts)]
    )
    assert_on_sphere(model)
    mean = [3, 1] @ model.infer_vectors(parts)
    assert_allclose(model.dv["both"], mean / np.linalg.norm(mean), atol=1e-6)


@pytest.fixture
def pretrained():
    vectors = KeyedVectors(16)
    values = np.random.default_rng(0).normal(size=(4, 16)) * [[9], [0.1], [1], [0]]
    vectors.add_vectors(["w0_0", "w1_1", "elsewhere", "w2_2"], values)
    return vectors


@pytest.mark.parametrize("form", ["object", "text", "binary", "glove", "text.gz"])
def test_words_start_from_pretrained_vectors_and_can_be_frozen(
    documents, pretrained, tmp_path, form
):
    given = pretrained if form == "object" else tmp_path / form
    if form != "object":
        pretrained.save_word2vec_format(
            str(given), binary=form == "binary", write_header=form != "glove"
        )
    model = small_model(pretrained=given)
    model.build_vocab(documents)
    assert_on_sphere(model)
    model.wv.vectors_lockf = [word != "w0_0" for word in model.wv.index_to_key]
    assert_allclose(model.wv["w1_1"], pretrained.get_vector("w1_1", norm=True), atol=1e-6)
    train(model, documents)
    assert_allclose(model.wv["w0_0"], pretrained.get_vector("w0_0", norm=True), atol=1e-6)
    assert not np.allclose(model.wv["w1_1"], pretrained.get_vector("w1_1", norm=True))
    assert "elsewhere" not in model.wv


def test_unusable_pretrained_vectors_are_refused(documents, pretrained, tmp_path):
    with pytest.raises(ValueError, match="vector_size=16"):
        JoSE(pretrained=pretrained)
    (tmp_path / "cut").write_text("3 2\na 1 2\n")
    with pytest.raises(ValueError, match="word2vec"):
        JoSE(pretrained=tmp_path / "cut")
    pretrained.vectors[1, 0] = np.nan
    with pytest.raises(ValueError, match="'w1_1'"):
        small_model(documents, pretrained=pretrained)


@pytest.mark.parametrize("update", [True, False])
def test_a_dry_run_changes_nothing(lee, update):
    model, untouched = (small_model(lee[:20]) for _ in range(2))
    model.build_vocab(topical_documents(3, tag=str), update=update, dry_run=True, min_count=2)
    model.scan_vocab(lee[:20])
    model.prepare_vocab(update, min_count=3, dry_run=True)
    assert_same_model(model, untouched)
    assert (model.corpus_count, model.min_count) == (20, 1)


def test_a_word_appended_by_hand_is_unknown_until_an_update(model, documents):
    expected = model.infer_vector(["w0_0", "w1_1"])
    model.wv["<pad>"] = np.ones(16)
    for each in (model, copy.deepcopy(model)):
        assert_array_equal(each.infer_vector(["w0_0", "w1_1", "<pad>"]), expected)
    with pytest.raises(ValueError, match="update=True"):
        train(model, documents)
    model.build_vocab([], update=True)
    train(model, documents)
    assert model.infer_vector(["<pad>"]).any()


def test_adding_a_vector_under_an_existing_int_tag_keeps_the_old_one(model, documents):
    model.dv.add_vectors([3], [np.ones(16)])
    assert_same_model(model, small_model(documents))
