"""A model grows without forgetting, and its checkpoints are as good as finished."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from gensim.test.utils import lee_corpus_list
from helpers import (
    SMALL,
    EachEpoch,
    assert_same_model,
    small_model,
    topical_documents,
    train,
)
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.plugin.training import final_pooling
from gensim_jose.plugin.training.cpu import CpuBackend
from gensim_jose.search import SearchIndex
from gensim_jose.topics import TopicModel


def update(model, documents):
    model.build_vocab(documents, update=True)
    train(model, documents)


@pytest.fixture
def more():
    """Every second word of each document is new."""
    old, new = (topical_documents(20, 15, tag=str, prefix=p, seed=1) for p in ("w", "new"))
    return [
        first._replace(words=[word for pair in zip(first.words, second.words) for word in pair])
        for first, second in zip(old, new)
    ]


def moved(model, before):
    return (model.wv.vectors[: len(before)] != before).any(axis=1)


def is_in(documents, model):
    words = {word for each in documents for word in each.words}
    return np.array([word in words for word in model.wv.index_to_key])


SETTINGS = [{}, {"shuffle": False}, {"subwords": True}, {"workers": 2}, {"pooling": "frequency"}]


@pytest.mark.parametrize("settings", SETTINGS)
def test_an_update_moves_the_words_and_keeps_the_space(documents, more, settings):
    model = small_model(documents, **settings)
    before, index, topics = (
        copy.deepcopy(model),
        SearchIndex(model, documents),
        TopicModel(4).fit(model),
    )
    update(model, more)
    assert (moved(model, before.wv.vectors) == is_in(more, before)).all()
    assert model.space == before.space
    assert_array_equal(model.dv.vectors[:60], before.dv.vectors)
    # Gradient steps draw their negative samples by the counts, which have changed.
    cosines = np.sum(model.infer_vectors(documents) * before.infer_vectors(documents), axis=1)
    assert cosines.min() > (0.9 if model.pooling == "frequency" else 1 - 1e-6)
    new_words = model.infer_vectors([[f"new{n % 4}_{n // 4}"] for n in range(48)])
    topics_found = (new_words @ model.dv.vectors[:60].T).argmax(axis=1) % 4
    assert np.mean(topics_found == np.arange(48) % 4) > 0.8  # a quarter would be chance
    assert len(index.add(more)) == 20
    assert all(topics.labels_[60 + n] in (topics.labels_[n], -1) for n in range(20))


def test_a_new_word_resembles_its_subject_and_not_the_commonest_words():
    model = JoSE([w for w in lee_corpus_list if "terrorism" not in w], workers=1, sample=0)
    update(model, [words for words in lee_corpus_list if "terrorism" in words])
    assert model.wv.similarity("terrorism", "attacks") > model.wv.similarity("terrorism", "the")


def test_the_words_that_change_their_meaning_move_most():
    first, second = (
        topical_documents(200, seed=seed, tag=f"{seed}-{{}}".format) for seed in (0, 1)
    )
    swaps = {"w0_0": "w1_0", "w1_0": "w0_0"}
    model = small_model(first)
    before = model.wv.vectors.copy()
    update(model, [each._replace(words=[swaps.get(w, w) for w in each.words]) for each in second])
    order = np.argsort(np.sum(before * model.wv.vectors, axis=1))
    assert {model.wv.index_to_key[row] for row in order[:2]} == set(swaps)


def test_the_few_first_words_learn_from_a_large_update(documents):
    model = small_model(documents[:8])
    before = model.wv.vectors.copy()
    update(model, topical_documents(300, tag=str, seed=1))
    assert moved(model, before).all()


@pytest.mark.parametrize("share", [0.5, 0.9])
@pytest.mark.parametrize("is_trained", [False, True])
def test_every_call_on_some_documents_learns(documents, share, is_trained):
    model, random = small_model(documents if is_trained else None), np.random.default_rng(0)
    if not is_trained:
        model.build_vocab(documents)
    space = model.space
    for _ in range(20):
        some = [documents[n] for n in random.permutation(60)[: int(share * 60)]]
        before = model.wv.vectors.copy()
        train(model, some, epochs=1)
        assert moved(model, before)[is_in(some, model)].all()
    assert (model.space == space) == is_trained
    assert fit_to_words(model, documents) > 0.95


@pytest.mark.parametrize(
    "make", [small_model, lambda: small_model(shuffle=False), lambda: JoSE.paper(**SMALL)]
)
@pytest.mark.parametrize("cuts", [[0, 240, 300], [0, 60, 120, 180, 240, 300]])
def test_the_first_rows_find_themselves_after_training_in_parts(lee, make, cuts):
    model = make()
    model.build_vocab(iter(lee))
    model = pickle.loads(pickle.dumps(model))
    for start, stop in zip(cuts, cuts[1:]):
        train(model, lee[start:stop])
    found = (model.infer_vectors(lee[:60]) @ model.dv.vectors.T).argmax(axis=1)
    assert np.mean(found == np.arange(60)) > 0.95


@pytest.mark.parametrize(
    "read",
    [
        lambda model: model.dv.most_similar(0),
        lambda model: model.space,
        lambda model: model.infer_vector(["w0_0"]),
        copy.deepcopy,
        lambda model: list(ThreadPoolExecutor(4).map(model.dv.most_similar, range(4))),
        lambda model: model.build_vocab([], update=True),
    ],
)
def test_documents_are_pooled_again_once_when_they_are_read(documents, monkeypatch, read):
    model, calls, pool = small_model(), [], final_pooling.pool_documents
    model.build_vocab(documents)
    train(model, documents[:20])
    monkeypatch.setattr(
        final_pooling, "pool_documents", lambda *a, **k: calls.append(pool(*a, **k))
    )
    for start in (20, 40, 0):
        train(model, documents[start : start + 20])
    assert not calls
    read(model)
    assert len(calls) == 1
    assert fit_to_words(model, documents) > 0.95
    assert len(calls) == 1


def test_a_checkpoint_of_a_later_part_has_every_document(documents):
    model, copies = small_model(), []
    model.build_vocab(documents)
    train(model, documents[:30])
    train(
        model,
        documents[30:],
        callbacks=[EachEpoch(lambda live: copies.append(copy.deepcopy(live)))],
    )
    assert min(fit_to_words(each, documents) for each in [*copies, model]) > 0.95


def test_a_word_s_row_stays_once_a_document_that_is_left_out_has_it(model, more):
    model.build_vocab(more, update=True)
    twin = pickle.loads(pickle.dumps(model))
    for each in (model, twin):
        train(each, more[:10])
        first = each.infer_vectors(more[:10])
        train(each, more[10:])
        assert_array_equal(each.infer_vectors(more[:10]), first)
        train(each, more)
        assert (each.infer_vectors(more[:10]) != first).any(axis=1).all()
    assert_same_model(twin, model)


@pytest.mark.parametrize("make", [small_model, lambda documents: JoSE.paper(documents, **SMALL)])
def test_the_table_is_saved_sorted_and_dropped_with_the_words(make, documents, more, tmp_path):
    model = make(documents)
    assert model.embedding.table is None
    update(model, more)
    space, vectors = model.space, model.infer_vectors(more)
    model.save(tmp_path / "model")
    model = JoSE.load(tmp_path / "model", mmap="r")
    assert_array_equal(model.infer_vectors(more), vectors)
    model.wv.sort_by_descending_frequency()
    assert np.sum(model.infer_vectors(more) * vectors, axis=1).min() > 0.9
    train(model, more)
    assert model.space == space
    train(model, documents + more)
    assert (model.embedding.table, model.space == space) == (None, False)


def test_the_user_s_locks_are_honoured(model, more):
    model.build_vocab(more, update=True)
    before, model.wv.vectors_lockf = model.wv.vectors.copy(), np.arange(96) % 2
    train(model, more)
    assert (moved(model, before) == is_in(more, model) & (np.arange(96) % 2 == 1)).all()


def test_words_alone_follow_new_text_as_far_as_it_is_their_evidence():
    old = [words for words, _ in topical_documents(400)]
    model = small_model([*old, ["bank", *old[0]]], document_vectors=False)
    before = model.wv["w2_2"].copy()
    update(model, [[*words[:5], "bank", *words[5:10]] for words in old[1:80:4]])
    assert model.wv.most_similar("bank")[0][0].startswith("w1_")
    assert_allclose(model.wv["w2_2"], before, atol=1e-6)


def test_a_word_that_is_rare_in_each_update_is_learned_in_time(documents, tmp_path):
    model = small_model(documents, min_count=5)
    for month in range(3):
        assert "account4711" not in model.wv
        model.save(tmp_path / "model")
        assert b"account4711" not in (tmp_path / "model").read_bytes()
        model = JoSE.load(tmp_path / "model")
        update(model, [["w1_1", "account4711", f"w1_{month}", "account4711"]])
    assert model.wv.get_vecattr("account4711", "count") == 6


def test_a_corpus_that_comes_again_does_not_make_its_rare_words_common(documents):
    texts = [*(words for words, _ in documents), ["rare"] * 3]
    model = small_model(texts, min_count=5)
    update(model, [*texts, ["w0_0"]])
    assert "rare" not in model.wv


def fit_to_words(model, documents):
    """A finished document is mostly its pooled words."""
    return np.mean(np.sum(model.dv.vectors * model.infer_vectors(documents), axis=1))


def test_a_callback_that_looks_sees_finished_documents_and_changes_nothing(model, documents):
    copies = []
    watched = small_model(
        documents, callbacks=[EachEpoch(lambda live: copies.append(copy.deepcopy(live)))]
    )
    assert_same_model(watched, model)
    assert min(fit_to_words(each, documents) for each in copies) > 0.95
    train(copies[1], documents)
    assert_same_model(copies[1], model)


def test_a_callback_that_does_not_look_pays_nothing(documents, monkeypatch):
    calls, pool = [], final_pooling.pool_documents
    monkeypatch.setattr(final_pooling, "pool_documents", lambda *given: calls.append(pool(*given)))
    small_model(
        documents, callbacks=[EachEpoch(lambda live: (live.wv.most_similar("w0_0"), len(live.dv)))]
    )
    assert len(calls) == 1


def test_ctrl_c_leaves_finished_documents(documents):
    def interrupt(live):
        if len(live.epoch_losses) == 2:
            raise KeyboardInterrupt

    model = small_model()
    model.build_vocab(documents)
    with pytest.raises(KeyboardInterrupt):
        train(model, documents, callbacks=[EachEpoch(interrupt)])
    assert fit_to_words(model, documents) > 0.95


def test_ctrl_c_in_the_first_epoch_pools_documents_that_were_trained_in_parts(
    documents, monkeypatch
):
    model = small_model()
    model.build_vocab(documents)
    for part in (documents[::2], documents[1::2]):
        train(model, part)
    monkeypatch.setattr(CpuBackend, "train", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        train(model, documents)
    assert fit_to_words(model, documents) > 0.95


def test_ctrl_c_in_the_first_epoch_of_a_later_run_leaves_pooled_documents(documents, monkeypatch):
    def train_and_interrupt(*given):
        train_epoch(*given)
        raise KeyboardInterrupt

    model, train_epoch = small_model(documents), CpuBackend.train
    monkeypatch.setattr(CpuBackend, "train", train_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(model, documents)
    assert fit_to_words(model, documents) > 0.95


@pytest.mark.parametrize("has_documents", [False, True])
def test_ctrl_c_in_the_final_pooling_leaves_only_that_to_do(documents, monkeypatch, has_documents):
    model = small_model(document_vectors=has_documents)
    model.build_vocab(documents)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(final_pooling, "pool_documents", mock.Mock(side_effect=KeyboardInterrupt))
        train(model, documents)
    train(model, documents)
    assert_same_model(model, small_model(documents, document_vectors=has_documents))
    assert (len(model.epoch_losses), model.embedding.unfinished_run) == (4, None)


def test_one_familiar_line_does_not_stop_other_text_from_training_words(documents):
    texts = [words for words, _ in documents]
    model = small_model(texts)
    before = model.wv.vectors.copy()
    train(model, [texts[0], *(words for words, _ in topical_documents(seed=5))])
    assert moved(model, before).all()
