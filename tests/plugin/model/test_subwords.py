"""Unseen words, from their spelling."""

import copy
import pickle

import numpy as np
import pytest
from gensim.models import KeyedVectors
from helpers import assert_on_sphere, small_model, topical_documents, train
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.core.compat import strict_zip


@pytest.fixture(scope="module")
def spelled(lee):
    return JoSE(lee, workers=1, subwords=True)


def test_a_guess_follows_the_equations():
    model = small_model([["abc", "abd", "xyz", "bcx"]] * 3)
    model.subwords = True
    mean = model.wv.vectors.mean(axis=0)
    lengths = np.linalg.norm(model.wv.vectors - mean, axis=1)
    centred = dict(strict_zip(model.wv.key_to_index, (model.wv.vectors - mean) / lengths[:, None]))
    # Of "<abz-xyz>", "<ab" is in two words, and "xyz", "yz>" and "xyz>" are in one.
    shared = centred["abc"] + centred["abd"]
    agreement = max(centred["abc"] @ centred["abd"], 0)
    total = agreement * shared / np.linalg.norm(shared) + 3 * 0.2 * centred["xyz"]
    expected = mean + lengths.mean() * total / np.linalg.norm(total)
    assert_allclose(model.wv["abz-xyz"], expected / np.linalg.norm(expected), atol=1e-6)


def test_unseen_words_have_vectors_and_neighbours(spelled, lee_model):
    wv = spelled.wv
    assert "firefighterz" in wv
    assert "firefighterz" not in wv.key_to_index
    assert "firefighters" in dict(wv.most_similar("firefighterz", topn=5))
    assert wv.similarity("palestinain", "palestinian") > 0.8 > wv.similarity("palestinain", "fire")
    assert_on_sphere(spelled)
    for vectors, word in ((wv, "qqqq"), (wv, ""), (lee_model.wv, "firefighterz")):
        assert word not in vectors
        with pytest.raises(KeyError):
            vectors[word]


def test_a_typo_counts_in_inference(spelled, lee_model):
    typed, meant = ["the", "palestinain", "leadr"], ["the", "palestinian", "leader"]
    with_them, without = (np.dot(*m.infer_vectors([typed, meant])) for m in (spelled, lee_model))
    assert with_them > 0.8 > 0.4 > without
    texts = [["qqqq"], typed, [], ["palestinain", 7], meant]
    for schedule in ({}, {"epochs": 2}):
        together = spelled.infer_vectors(texts, **schedule)
        assert together.any(axis=1).tolist() == [False, True, False, True, True]
        assert_array_equal(together, [spelled.infer_vector(text, **schedule) for text in texts])


def test_models_keep_their_guesses_and_exports_are_plain(spelled, tmp_path):
    guess = spelled.wv["palestinain"]
    spelled.save(tmp_path / "model")
    for twin in (JoSE.load(tmp_path / "model", mmap="r"), copy.deepcopy(spelled)):
        assert_array_equal(twin.wv["palestinain"], guess)
    spelled.wv.save(str(tmp_path / "words"))
    assert type(KeyedVectors.load(str(tmp_path / "words"))) is KeyedVectors
    assert b"gensim_jose" not in (tmp_path / "words").read_bytes() + pickle.dumps(spelled.wv)


def test_guesses_follow_training_and_frozen_words_stay(documents):
    model = small_model(documents, subwords=True)
    guess, frozen = model.wv["w0_77"].copy(), model.wv.vectors[0].copy()
    model.wv.vectors_lockf = np.float32(np.arange(len(model.wv)) > 0)
    train(model, documents)
    assert not np.array_equal(model.wv["w0_77"], guess)
    assert_array_equal(model.wv.vectors[0], frozen)
    model.build_vocab(topical_documents(prefix="zebra"), update=True)
    assert "zebras" in model.wv


@pytest.mark.parametrize("texts", [[["a"]], [[1, 2, 3]], [["x" * 99, "y" * 99]]])
def test_words_with_no_spelling_to_go_by(texts):
    model = small_model(texts, subwords=True)
    assert_on_sphere(model)
    assert not model.infer_vector(["unseen"]).any()


def test_words_are_blended_only_once(documents):
    model = small_model(documents, subwords=True)
    before = model.wv.vectors.copy()
    train(model, documents[:1], epochs=1, start_alpha=1e-7, end_alpha=1e-7)
    assert_allclose(model.wv.vectors, before, atol=1e-4)
