"""Word2Vec's programs: words alone, baskets and gensim's companions."""

import copy
import pickle

import numpy as np
import pytest
from gensim.models import Word2Vec
from gensim.similarities.annoy import AnnoyIndexer
from helpers import topical_documents
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE

SMALL = {"vector_size": 24, "workers": 1, "min_count": 1}


@pytest.fixture(scope="module")
def baskets():
    """Item n is in group n % 10, and the low numbers are popular. Each basket is sorted."""
    random, popularity = np.random.default_rng(0), 1 / np.arange(1, 21)
    chances = popularity / popularity.sum()
    return [
        sorted((10 * random.choice(20, 5, False, chances) + random.integers(10)).tolist())
        for _ in range(2300)
    ]


@pytest.fixture(scope="module")
def items(baskets):
    return JoSE(baskets[300:], window=9_999_999, document_vectors=False, **SMALL)


def test_words_alone_have_their_own_defaults_but_arguments_are_honoured():
    usual, alone = JoSE(), JoSE(document_vectors=False)
    assert alone.window < usual.window
    assert alone.negative > usual.negative
    given = JoSE(document_vectors=False, window=usual.window, negative=usual.negative)
    assert (given.window, given.negative) == (usual.window, usual.negative)


def test_words_alone_have_length_1_infer_and_train_on(items, baskets):
    model = copy.deepcopy(items)
    for _ in range(2):
        assert_allclose(np.linalg.norm(model.wv.vectors, axis=1), 1, atol=1e-5)
        assert model.wv.similar_by_vector(model.infer_vector([3, 13]), 5)[-1][0] % 10 == 3
        model.train(baskets, total_examples=len(baskets), epochs=2)


def test_the_finish_brings_words_nearer_their_contexts_unless_one_is_locked(baskets):
    def agreement(locks):
        model = JoSE(document_vectors=False, **SMALL)
        model.build_vocab(baskets)
        model.wv.vectors_lockf, start = locks(len(model.wv)), model.wv.vectors[-1].copy()
        model.train(baskets, total_examples=len(baskets), epochs=5)
        is_unmoved = np.array_equal(model.wv.vectors[-1], start)
        return np.mean(np.sum(model.wv.vectors * model.syn1neg, axis=1)), is_unmoved

    free, _ = agreement(np.ones)
    locked, is_unmoved = agreement(lambda count: np.arange(count) < count - 1)
    assert is_unmoved
    assert free > locked + 0.05


def test_predictions_are_a_distribution_that_beats_the_counts(items, baskets):
    counts, gains, hits = items.wv.expandos["count"], [], []
    for number, basket in enumerate(baskets[:300]):
        given = basket.copy()
        wanted = given.pop(number % 5)
        ranked = items.predict_output_word(given, topn=None)
        assert sum(chance for _, chance in ranked) == pytest.approx(1)
        gains.append(dict(ranked)[wanted] * counts.sum() / items.wv.get_vecattr(wanted, "count"))
        hits.append(wanted in dict(ranked[:10]))
    assert np.exp(np.mean(np.log(gains))) > 5  # 10 for knowing the group
    assert np.mean(hits) > 0.7


def test_a_given_item_is_no_likelier_than_usual(items):
    group, counts = list(range(3, 200, 10)), items.wv.expandos["count"]
    chances = dict(items.predict_output_word(group, topn=None))
    for item in group:
        assert chances[item] <= 1.0001 * items.wv.get_vecattr(item, "count") / counts.sum()


def test_gentle_training_leaves_the_words_nearly_still(items, baskets):
    model = copy.deepcopy(items)
    model.train(baskets, total_examples=len(baskets), epochs=5, start_alpha=1e-7, end_alpha=1e-7)
    assert_allclose(model.wv.vectors, items.wv.vectors, atol=1e-3)


def test_predictions_skip_unknown_words(model):
    model.subwords = True
    assert model.predict_output_word(["w1_1", "w1_1x"]) == model.predict_output_word(["w1_1"])
    assert model.predict_output_word(["unheard"]) is None
    with pytest.raises(TypeError, match="list"):
        model.predict_output_word("w1_1")


def test_without_a_window_the_words_predict_each_other(documents):
    model = JoSE(documents, window=0, sample=0, **SMALL)
    assert all(word.startswith("w2_") for word, _ in model.predict_output_word(["w2_1"], 3))


@pytest.mark.parametrize("make", [JoSE, JoSE.paper])
def test_a_huge_window_pairs_a_whole_document_in_linear_work(make):
    first, second = (np.arange(start, start + 50).repeat(100).tolist() for start in (0, 50))
    model = make([first, second], window=2**40, sample=0, epochs=1, **SMALL)
    pairs = model.get_latest_training_loss() / model.epoch_losses[0]
    assert pairs < 10_000 * 32 * 2 * model.negative
    # In the order given, the first word and the last would never meet.
    assert model.syn1neg[model.wv.get_index(0)] @ (model.wv[49] - model.wv[50]) > 0
    assert model.infer_vector(first, epochs=1).any()


@pytest.mark.parametrize("document_vectors", [True, False])
def test_an_indexer_gives_words_or_says_to_pass_wv(documents, document_vectors):
    pytest.importorskip("annoy")
    model = JoSE(documents, document_vectors=document_vectors, **SMALL)
    with pytest.raises(ValueError, match=r"model\.wv"):
        model.wv.most_similar("w1_1", indexer=AnnoyIndexer(model, 5))
    found = model.wv.most_similar("w1_1", topn=3, indexer=AnnoyIndexer(model.wv, 20))
    assert all(word.startswith("w1_") for word, _ in found)


def test_a_loaded_index_of_documents_is_refused_too(model, items, baskets, tmp_path):
    pytest.importorskip("annoy")
    with_names = JoSE(topical_documents(tag="d{}".format), **SMALL)
    for number, each in enumerate([model, with_names, items, JoSE(baskets[:150], **SMALL)]):
        AnnoyIndexer(each, 2).save(str(tmp_path / str(number)))
        loaded = AnnoyIndexer()
        loaded.labels = pickle.loads((tmp_path / f"{number}.dict").read_bytes())["labels"]
        with pytest.raises(ValueError, match=r"model\.wv"):
            each.wv.most_similar(each.wv.index_to_key[:1], indexer=loaded)


def test_an_update_that_is_sorted_still_moves_only_its_new_words(model):
    new = topical_documents(8, 900, tag=str, prefix="common")
    old_words = set(model.wv.index_to_key)
    model.build_vocab(new, update=True)
    before = {word: model.wv[word].copy() for word in model.wv.index_to_key}
    model.wv.sort_by_descending_frequency()
    model = copy.deepcopy(model)
    model.train(new, total_examples=len(new), epochs=2)
    assert {word for word in before if np.array_equal(model.wv[word], before[word])} == old_words


def test_contexts_and_locks_follow_a_sort_of_the_words(model):
    model.build_vocab(topical_documents(2, 900, tag=str, prefix="common"), update=True)
    words, contexts = model.wv.index_to_key.copy(), model.syn1neg.copy()
    model.wv.vectors_lockf = np.arange(len(words), dtype=np.float32)
    before = dict(model.predict_output_word(["w1_1"]))
    model.wv.sort_by_descending_frequency()
    assert model.wv.index_to_key != words
    for each in (copy.deepcopy(model), model):
        rows = [each.wv.get_index(word) for word in words]
        assert dict(each.predict_output_word(["w1_1"])) == pytest.approx(before, rel=1e-4)
        assert_array_equal(each.syn1neg[rows], contexts)
        assert_array_equal(each.wv.vectors_lockf[rows], np.arange(len(words)))


def test_reset_from_takes_a_word2vec(documents):
    model = JoSE(**SMALL)
    model.reset_from(Word2Vec([words for words, _ in documents], epochs=1, **SMALL))
    model.train(documents, total_examples=len(documents), epochs=10)
    assert model.wv.most_similar("w1_1")[0][0].startswith("w1_")
    assert len(model.dv) == len(documents)
