"""A model grows without forgetting, and its checkpoints are as good as finished."""

import copy
import pickle

import numpy as np
import pytest
from gensim.test.utils import lee_corpus_list
from helpers import (
    EachEpoch,
    assert_same_model,
    small_model,
    topic_purity,
    topical_documents,
    train,
)
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.search import SearchIndex
from gensim_jose.topics import TopicModel
from gensim_jose.training import finish


def update(model, documents):
    model.build_vocab(documents, update=True)
    train(model, documents)


@pytest.fixture
def more():
    """Half of each document's words are new."""
    old, new = (topical_documents(20, 15, tag=str, prefix=p, seed=1) for p in ("w", "new"))
    return [first._replace(words=first.words + second.words) for first, second in zip(old, new)]


def moved(model, before):
    return (model.wv.vectors[: len(before)] != before).any(axis=1)


@pytest.mark.parametrize("settings", [{}, {"shuffle": False}, {"subwords": True}, {"workers": 2}])
def test_an_update_learns_new_words_and_changes_nothing_old(documents, more, settings):
    model = small_model(documents, **settings)
    before, index, topics = (
        copy.deepcopy(model),
        SearchIndex(model, documents),
        TopicModel(4).fit(model),
    )
    update(model, more)
    assert_array_equal(model.dv.vectors[:60], before.dv.vectors)
    assert_array_equal(model.infer_vectors(documents), before.infer_vectors(documents))
    new_words = model.infer_vectors([[f"new{n % 4}_{n // 4}"] for n in range(48)])
    topics_found = (new_words @ model.dv.vectors[:60].T).argmax(axis=1) % 4
    assert np.mean(topics_found == np.arange(48) % 4) > 0.8  # a quarter would be chance
    assert len(index.add(more)) == 20
    assert all(topics.labels_[60 + n] in (topics.labels_[n], -1) for n in range(20))


def test_a_new_word_resembles_its_subject_and_not_the_commonest_words():
    model = JoSE([w for w in lee_corpus_list if "terrorism" not in w], workers=1, sample=0)
    update(model, [words for words in lee_corpus_list if "terrorism" in words])
    assert model.wv.similarity("terrorism", "attacks") > model.wv.similarity("terrorism", "the")


def test_training_on_some_of_the_documents_moves_no_word(model, documents):
    before = model.wv.vectors.copy()
    train(model, documents[:20])
    assert not moved(model, before).any()
    train(model, documents[:57])
    assert moved(model, before).all()


def test_an_update_that_is_saved_before_its_training_still_learns(model, more):
    model.build_vocab(more, update=True)
    twin = pickle.loads(pickle.dumps(model))
    for each in (model, twin):
        train(each, more[:10])
        before = each.wv.vectors.copy()
        train(each, more[10:])
        learned = {each.wv.index_to_key[n] for n in np.flatnonzero(moved(each, before))}
        assert learned == {word for words, _ in more[10:] for word in words if "new" in word}
    assert_same_model(twin, model)


def test_training_in_chunks_is_free_pass_after_pass(documents):
    model = small_model()
    model.build_vocab(documents)
    for start in [0, 20, 40] * 3:
        before = model.wv.vectors.copy()
        train(model, documents[start : start + 20], epochs=1)
        assert moved(model, before).all()
    assert topic_purity(model.dv.vectors) == 1
    before = model.wv.vectors.copy()
    train(model, documents[:5])
    assert not moved(model, before).any()


def test_the_user_s_locks_are_honoured(model, more):
    free = copy.deepcopy(model)
    for each in (model, free):
        each.build_vocab(more, update=True)
    before = model.wv.vectors.copy()
    model.wv.vectors_lockf, free.wv.vectors_lockf = np.arange(96) != 50, np.ones(96)
    for each in (model, free):
        train(each, more)
    assert np.flatnonzero(moved(model, before)).tolist() == [n for n in range(48, 96) if n != 50]
    assert moved(free, before).all()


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
    calls, pool = [], finish.pool_documents
    monkeypatch.setattr(finish, "pool_documents", lambda *given: calls.append(pool(*given)))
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


@pytest.mark.parametrize(
    "steps", ["a b b", "a b add c", "update c a+b c", "stop add c", "stop a", "ones update c"]
)
def test_other_orders_of_training_leave_the_old_words(documents, more, steps):
    parts = {"a": documents[:30], "b": documents[30:], "a+b": documents, "c": more}
    checkpoints = []
    model = small_model(
        documents, callbacks=[EachEpoch(lambda live: checkpoints.append(copy.deepcopy(live)))]
    )
    for step in steps.split():
        before = model.wv.vectors[:48].copy()
        if step == "stop":
            model = checkpoints[1]
        elif step == "add":
            model.add_documents(more)
        elif step == "update":
            model.build_vocab(more, update=True)
        elif step == "ones":
            model.wv.vectors_lockf = np.ones(48)
        else:
            train(model, parts[step])
    assert not moved(model, before).any()


def test_one_familiar_line_does_not_stop_other_text_from_training_words(documents):
    texts = [words for words, _ in documents]
    model = small_model(texts)
    before = model.wv.vectors.copy()
    train(model, [texts[0], *(words for words, _ in topical_documents(seed=5))])
    assert moved(model, before).all()
