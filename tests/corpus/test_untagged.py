"""Token lists and raw strings."""

import numpy as np
import pandas as pd
import pytest
from gensim.models import Phrases, Word2Vec
from gensim.models.doc2vec import TaggedDocument
from gensim.models.word2vec import LineSentence, PathLineSentences, Text8Corpus
from helpers import (
    assert_same_model,
    small_model,
    topic_purity,
    topical_documents,
    train,
    write_lines,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gensim_jose import EncodedCorpus, JoSE
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.tokenizers import split_words, split_words_and_characters


def tokens_of(documents):
    return [words for words, _ in documents]


def by_position(texts):
    return [TaggedDocument(list(words), [number]) for number, words in enumerate(texts)]


@pytest.fixture
def lists(documents):
    return tokens_of(documents)


@pytest.fixture
def strings(lists):
    return [", ".join(words).replace("_", "x").upper() + "!" for words in lists]


@pytest.mark.parametrize("settings", [{}, {"shuffle": False}, {"max_vocab_size": 999}])
@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series])
def test_token_lists_give_the_bits_of_documents_tagged_by_position(documents, form, settings):
    expected = small_model(documents, **settings)
    assert_same_model(small_model(form(tokens_of(documents)), **settings), expected)


def test_gensim_s_corpora_of_sentences(documents, lists, tmp_path):
    (tmp_path / "in").mkdir()
    path = str(write_lines(tmp_path / "in" / "lines.txt", documents))
    phrased = Phrases(lists, min_count=1, threshold=0.1)[lists]
    assert any(word.count("_") == 3 for word in next(iter(phrased)))
    for corpus in (LineSentence(path), PathLineSentences(path), Text8Corpus(path, 99), phrased):
        assert_same_model(small_model(sentences=corpus), small_model(by_position(corpus)))


def test_word2vec_s_arguments(lists, model, tmp_path):
    names = Word2Vec.__init__.__code__.co_varnames[1 : Word2Vec.__init__.__code__.co_argcount]
    JoSE(**dict(strict_zip(names, Word2Vec.__init__.__defaults__)))
    for sg in (0, 1):
        trained = small_model(sentences=lists, sg=sg)
        assert trained.sg == sg
        assert_same_model(trained, model)
    assert_same_model(small_model(EncodedCorpus.build(tmp_path / "ids", lists)), model)
    with pytest.raises(TypeError, match="dm_mean"):
        JoSE(lists, None, 100, 0.025, 5)
    with pytest.raises(TypeError, match="not both"):
        JoSE(lists, sentences=lists)


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_second_corpus_does_not_overwrite_the_first(lists, shuffle, tmp_path):
    small_model(lists, shuffle=shuffle).save(tmp_path / "model")
    model = JoSE.load(tmp_path / "model")
    more, first = tokens_of(topical_documents(20, prefix="new")), model.dv.vectors.copy()
    model.build_vocab(more, update=True)
    train(model, more)
    assert model.dv.index_to_key == list(range(80))
    assert_array_equal(model.dv.vectors[:60], first)
    assert topic_purity(model.dv.vectors[60:]) > 0.9
    second = model.dv.vectors.copy()
    train(model, lists + more)
    assert (model.dv.vectors != second).any(axis=1).all()


def test_a_corpus_that_has_grown_keeps_its_rows(lists):
    model = small_model(lists[:40])
    model.build_vocab(lists, update=True)
    assert len(model.dv) == 60
    before = model.dv.vectors.copy()
    train(model, lists)
    assert (model.dv.vectors != before).any(axis=1).all()


def test_a_corpus_that_only_opens_alike_gets_no_other_s_rows(lists):
    first, added, other = lists[:30], [lists[0][:5], ["w1_1"]], [["w2_2"] * 5] * 2
    model = small_model(first)
    assert model.add_documents(added[:1]) + model.add_documents(added[1:]) == [30, 31]
    before = model.dv.vectors.copy()
    train(model, first + other)
    assert_array_equal(model.dv.vectors[30:], before[30:])
    train(model, first)
    assert (model.dv.vectors != before).any(axis=1).tolist() == [True] * 30 + [False] * 2
    model.build_vocab(first + other, update=True)
    assert len(model.dv) == 34


def test_rows_of_a_table_are_not_silently_taken_for_tokens(strings, caplog):
    small_model(list(enumerate(strings)))
    assert "rows of a table" in caplog.text


@pytest.mark.parametrize("shuffle", [True, False])
def test_other_sentences_train_only_words(lists, caplog, shuffle):
    model = small_model(lists, shuffle=shuffle)
    words, rows = model.wv.vectors.copy(), model.dv.vectors.copy()
    train(model, [words[::-1] for words in lists])
    assert caplog.text.count("train only words") == 1
    assert_array_equal(model.dv.vectors, rows)
    assert not np.array_equal(model.wv.vectors, words)


def test_a_vocabulary_from_a_file_or_from_counts_trains_on_lists(documents, lists, model, tmp_path):
    from_file, from_counts = small_model(), small_model()
    from_file.build_vocab(corpus_file=write_lines(tmp_path / "lines.txt", documents))
    from_counts.build_vocab_from_freq(dict.fromkeys(model.wv.index_to_key, 30))
    for each in (from_file, from_counts):
        train(each, lists)
    assert_same_model(from_file, model)
    assert topic_purity(from_counts.dv.vectors) > 0.9


@pytest.mark.parametrize("settings", [{}, {"shuffle": False}, {"share_negatives": False}])
def test_words_alone(settings, caplog):
    lists = tokens_of(topical_documents(60, 100, words=50))
    model = small_model(lists, document_vectors=False, vector_size=32, **settings)
    assert (len(model.dv), model.dv.vectors.size, model.corpus_count) == (0, 0, 60)
    assert topic_purity(model.wv[[f"w{n % 4}_{n // 4}" for n in range(200)]]) > 0.8
    assert topic_purity(model.infer_vectors(lists)) > 0.9
    train(model, lists, start_alpha=1e-5, end_alpha=1e-5)
    assert not len(model.dv)
    assert not caplog.text
    with pytest.raises(ValueError, match="window=0"):
        JoSE(document_vectors=False, window=0)


@pytest.mark.parametrize(
    "form",
    [list, np.array, pd.Series, lambda texts: pd.Series(texts, range(200, 140, -1), "category")],
)
def test_raw_strings_are_split_and_the_model_remembers_how(strings, form, tmp_path):
    expected = small_model(by_position(map(split_words, strings)))
    small_model(form(strings)).save(tmp_path / "model")
    model = JoSE.load(tmp_path / "model")
    assert_same_model(model, expected)
    assert model.tokenizer == "web"
    assert_array_equal(
        model.infer_vectors(form(strings))[3], model.infer_vector(model.tokenize(strings[3]))
    )
    assert model.add_documents([strings[2], "New text!", "Another"]) == [60, 61, 62]
    assert model.dv.hashes[60] == model.dv.hashes[2]


def test_the_tokenizer_may_be_chosen(strings, tmp_path):
    assert "W0X1," in small_model(strings, tokenizer="spaces").wv
    corpus = EncodedCorpus.build(tmp_path / "ids", strings, tokenizer="words")
    assert small_model(corpus).tokenizer == "words"
    stepwise = small_model(shuffle=False)
    stepwise.build_vocab(strings)
    train(stepwise, strings)
    assert_same_model(stepwise, small_model(strings, shuffle=False))


def test_a_model_of_tokens_does_not_guess_how_to_split(model):
    for call in (model.infer_vectors, model.add_documents):
        with pytest.raises(TypeError, match="tokenizer="):
            call(["w0_1 w0_2"])


def test_missing_values_are_empty_documents(strings, caplog):
    model = small_model([None, *strings, float("nan"), pd.NA], shuffle=False)
    assert caplog.text.count("3 of 63 texts are missing") == 1
    assert np.flatnonzero(model.dv.expandos["is_wordless"]).tolist() == [0, 61, 62]
    assert not model.infer_vectors([None]).any()


def test_no_text_is_taken_letter_by_letter(caplog):
    model = small_model([TaggedDocument("Red sky", ["a"])])
    assert sorted(model.wv.key_to_index) == ["red", "sky"]
    assert sorted(small_model(["red", "sky"]).wv.key_to_index) == ["red", "sky"]
    assert "each is one word" in caplog.text
    with pytest.raises(TypeError, match=r"model\.tokenize"):
        model.infer_vector("red sky")
    for call in (model.infer_vectors, model.add_documents):
        with pytest.raises(TypeError, match="in a list"):
            call("red sky")


@pytest.mark.parametrize(
    ("corpus", "remedy"),
    [
        ("red sky", "in a list"),
        (pd.DataFrame({"text": ["red sky"]}), "TableCorpus"),
        (np.array([["red sky"], ["blue sea"]]), "one column"),
        ({"a": "red sky"}, "values"),
        ([{"text": "red sky"}], "TableCorpus"),
        (["red sky", b"blue"], "document 1 is a bytes.*Decode"),
        (["red sky", 7], "document 1 is a int"),
        ([["red"], TaggedDocument(["sky"], [1])], "document 1 has tags"),
        ([TaggedDocument(["sky"], [1]), ["red"]], "document 1 has no tags"),
    ],
)
def test_what_is_no_corpus(corpus, remedy):
    with pytest.raises(TypeError, match=remedy):
        small_model(corpus)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("很快，好吃", "很 很快 快 好 好吃 吃"),
        ("送餐慢", "送 送餐 餐 餐慢 慢"),
        ("慢", "慢"),
        ("iPhone手机 ﾈｺ", "iphone 手 手机 机 ネ ネコ コ"),
        ("แมว", "แม มว"),
    ],
)
def test_single_characters_stand_beside_their_pairs(text, tokens):
    assert split_words_and_characters(text) == tokens.split()


@given(st.text(st.characters(max_codepoint=127)))
def test_the_shortcut_for_ascii_splits_as_the_rest_does(text):
    assert [*split_words(text), "é"] == split_words(text + " é")


def test_a_chinese_word_of_one_character_is_known(run):
    reviews = ["很快，好吃", "送餐慢"] * 5
    assert small_model(reviews).infer_vectors(["慢"]).any()
    pd.DataFrame({"text": reviews}).to_csv("reviews.csv")
    run("train", "reviews.csv", "-o", "model")
    assert run("similar", "model", "--text", "慢", "--json")[0]["preview"] == "送餐慢"
