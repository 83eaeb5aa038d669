"""Each word's concentration: its value, and that every path learns and keeps it."""

import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import (
    RELEASE_1,
    EachEpoch,
    assert_on_sphere,
    small_model,
    topical_documents,
    train,
    write_lines,
)
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import EncodedCorpus, JoSE
from gensim_jose.plugin.model import concentration


def with_fillers(documents, seed=0):
    """Add words that are as rare as the topics' own, but stand in documents of any topic."""
    random = np.random.default_rng(seed)
    return [
        TaggedDocument([*words, *(f"filler{n}" for n in random.integers(12, size=8))], tags)
        for words, tags in documents
    ]


@pytest.fixture
def documents():
    return with_fillers(topical_documents(80))


def concentrations(model, prefix):
    words = [word for word in model.wv.index_to_key if word.startswith(prefix)]
    return np.array([model.wv.get_vecattr(word, "concentration") for word in words])


def assert_learned(model, documents):
    assert concentrations(model, "w").min() > 3 * concentrations(model, "filler").max() > 0
    trained = np.array([model.dv[tags[0]] for _, tags in documents])
    assert np.sum(model.infer_vectors(documents) * trained, axis=1).min() > 0.95
    assert_on_sphere(model)


def mean_cosine(rows, every_row):
    """Pair by pair, about the mean of all rows."""
    mean = every_row.mean(axis=0)
    products = [(a - mean) @ (b - mean) for a, b in itertools.combinations(rows, 2)]
    return max(np.mean(products or [0]) / (1 - mean @ mean), 0)


@pytest.mark.parametrize("workers", [1, 3])
def test_it_is_the_mean_cosine_of_pairs_of_documents(documents, workers):
    documents[0].words.append("once")
    # Without the blend, the documents that were measured are those that the model keeps.
    model = small_model(documents, refine=False, workers=workers)
    rows = model.dv.vectors.astype(float)
    holders = [[word in words for words, _ in documents] for word in model.wv.index_to_key]
    raw = np.array([mean_cosine(rows[marks], rows) for marks in holders])
    counts = np.sum(holders, axis=1)
    expected = (counts * raw + 3 * np.median(raw)) / (counts + 3)
    assert_allclose(model.wv.expandos["concentration"], expected, atol=1e-4)


def test_a_sample_of_a_common_words_documents_is_not_just_the_first(monkeypatch):
    documents = sorted(with_fillers(topical_documents(800)), key=lambda each: each.tags[0] % 4)
    whole = small_model(documents, epochs=2)
    monkeypatch.setattr(concentration, "SAMPLE_DOCUMENTS", 100)
    sampled = small_model(documents, epochs=2)
    assert concentrations(sampled, "filler").max() < 0.1
    assert_allclose(concentrations(sampled, "w"), concentrations(whole, "w"), atol=0.05)
    assert (concentrations(sampled, "w") != concentrations(whole, "w")).any()


def test_every_kind_of_corpus_learns_it(documents, tmp_path):
    file = write_lines(tmp_path / "corpus.txt", documents)
    with EncodedCorpus.build(tmp_path / "ids", documents) as encoded:
        models = [small_model(documents), small_model(corpus_file=file), small_model(encoded)]
    models += [
        small_model(documents, shuffle=False),
        small_model(documents, workers=3),
        small_model(documents, pretrained=models[0].wv),
    ]
    for model in models:
        assert_learned(model, documents)


def test_documents_without_tags_teach_it_too(documents):
    model = small_model([documents[0], *(TaggedDocument(words, []) for words, _ in documents)])
    assert concentrations(model, "w").min() > 3 * concentrations(model, "filler").max()


def test_a_resumed_run_learns_what_an_unbroken_one_does(documents):
    copies = []
    whole = small_model(documents, callbacks=[EachEpoch(lambda m: copies.append(pickle.dumps(m)))])
    resumed = pickle.loads(copies[1])
    train(resumed, documents)
    assert_array_equal(resumed.wv.expandos["concentration"], whole.wv.expandos["concentration"])
    assert_array_equal(resumed.dv.vectors, whole.dv.vectors)


def test_a_grown_vocabulary_learns_its_new_words_and_keeps_its_old(documents):
    model = small_model(documents)
    before = concentrations(model, "w")
    more = with_fillers(topical_documents(40, prefix="x", tag=lambda n: 80 + n), seed=1)
    model.build_vocab(more, update=True)
    assert np.linalg.norm(model.infer_vector(["x0_0"])) == pytest.approx(1)
    train(model, more)
    assert_array_equal(concentrations(model, "w"), before)
    assert concentrations(model, "x").min() > 3 * concentrations(model, "filler").max()
    assert_learned(model, more)


@pytest.mark.parametrize("remedy", ["train on all", "freeze the old words"])
def test_earlier_documents_can_stay_in_a_grown_models_space(lee, remedy):
    old, new = lee[:150], lee[150:]
    model = JoSE(old, workers=1)
    old_words = len(model.wv)
    model.build_vocab(new, update=True)
    if remedy == "freeze the old words":
        model.wv.vectors_lockf = np.arange(len(model.wv)) >= old_words
    train(model, lee if remedy == "train on all" else new)
    nearest = (model.infer_vectors(lee) @ model.dv.vectors.T).argmax(axis=1)
    assert np.mean(nearest == np.arange(300)) > 0.9


def test_a_few_more_documents_barely_move_it(documents):
    model = small_model(documents)
    before = model.wv.expandos["concentration"].copy()
    train(model, documents[:2], start_alpha=0.001)
    assert_allclose(model.wv.expandos["concentration"], before, atol=0.1)


def test_saving_and_adding_documents_keep_the_space(documents, tmp_path):
    model = small_model(documents)
    model.save(tmp_path / "model")
    loaded = JoSE.load(tmp_path / "model")
    loaded.add_documents([TaggedDocument(documents[5].words, ["copy"])])
    assert_allclose(loaded.dv["copy"], model.infer_vector(documents[5].words), atol=1e-6)
    assert_array_equal(loaded.infer_vectors(documents), model.infer_vectors(documents))
    assert_learned(loaded, documents)


def test_a_new_vocabulary_forgets_it(documents):
    model, other = small_model(documents), small_model(documents)
    model.build_vocab(documents)
    other.reset_from(small_model(documents))
    assert "concentration" not in model.wv.expandos.keys() | other.wv.expandos.keys()


def test_frequency_is_the_papers_and_can_be_chosen_or_left(documents):
    assert JoSE.paper().pooling == JoSE.load(RELEASE_1 / "grown.model").pooling == "frequency"
    model = small_model(documents, pooling="frequency")
    assert "concentration" not in model.wv.expandos
    model.pooling = "concentration"
    train(model, documents)
    assert_learned(model, documents)
    model.pooling = "frequency"
    train(model, documents)
    assert "concentration" not in model.wv.expandos
    with pytest.raises(ValueError, match=r"pooling.*'concentration'.*'frequency'"):
        JoSE(pooling="idf")


@pytest.mark.parametrize(
    "texts",
    [["a b c a"], ["a b c"] * 30, ["a b", "c d", "e f"], ["a"], ["a", "", "a"]],
    ids=["one", "identical", "no repeat", "one word", "one word and a blank"],
)
def test_degenerate_corpora_give_finite_vectors(texts):
    model = small_model([TaggedDocument(text.split(), [n]) for n, text in enumerate(texts)])
    assert_on_sphere(model)
    assert np.all(model.wv.expandos["concentration"] > 0)
    assert np.linalg.norm(model.infer_vector(["a"])) == pytest.approx(1)


def test_inference_takes_passes_only_if_given_a_schedule(documents):
    model, words = small_model(documents), documents[0].words
    pooled = model.infer_vector(words)
    assert_allclose(model.infer_vector(words[::-1]), pooled, atol=1e-6)
    for schedule in ({"epochs": 5}, {"alpha": 0.1}):
        assert 0.9 < model.infer_vector(words, **schedule) @ pooled < 0.99999


@pytest.mark.parametrize(("tokens", "sample"), [(900, 1e-2), (500_000, 1e-3), (10**8, 1e-4)])
def test_the_default_sample_follows_the_corpus(tokens, sample):
    model = JoSE(vector_size=4)
    assert model.sample == 1e-4
    model.build_vocab_from_freq({"a": 10**9})
    model.build_vocab_from_freq({"a": tokens // 2, "b": tokens // 2})
    assert model.sample == pytest.approx(sample)
    model = pickle.loads(pickle.dumps(model))
    model.build_vocab_from_freq({"c": 10**9}, update=True)
    assert model.sample == 1e-4


@pytest.mark.parametrize("sample", [0, 1e-4, 1e-2])
def test_an_explicit_sample_is_honoured(documents, sample):
    given, assigned, passed = JoSE(sample=sample), JoSE(), JoSE()
    assigned.sample = sample
    passed.build_vocab(documents, sample=sample)
    for model in (given, assigned, passed):
        model.build_vocab_from_freq({"a": 500_000})
        assert model.sample == sample


def test_sample_follows_a_copied_vocabulary_and_an_updates_argument(documents):
    first, second = JoSE(documents, epochs=1), JoSE()
    second.reset_from(first)
    assert second.sample == first.sample == 1e-2
    second.build_vocab(documents, update=True, sample=1e-5)
    assert second.sample == 1e-5


def test_sorting_the_words_keeps_their_weights(documents):
    model = small_model(documents)
    order, before = list(model.wv.index_to_key), model.infer_vectors(documents)
    model.wv.sort_by_descending_frequency()
    assert model.wv.index_to_key != order
    assert_allclose(model.infer_vectors(documents), before, atol=1e-6)


def test_a_vocabulary_from_counts_does_not_take_the_corpus_for_one_document(documents):
    model = small_model()
    model.build_vocab_from_freq(Counter(word for words, _ in documents for word in words))
    train(model, documents)
    assert model.wv.get_vecattr("filler0", "pool_weight") < 0.05


def test_a_single_chinese_character_weighs_half(documents):
    def weight_as(spelling):
        renamed = [[spelling if word == "w0_0" else word for word in d.words] for d in documents]
        return small_model(renamed, refine=False).wv.get_vecattr(spelling, "pool_weight")

    assert weight_as("慢") == weight_as("x") / 2 == weight_as("很慢") / 2


def test_threads_lose_no_addition_to_a_word_s_sum(monkeypatch):
    monkeypatch.setattr("gensim_jose.plugin.training.cpu._POOLING_SLICE_TOKENS", (20_000, 20_000))
    monkeypatch.setattr(concentration, "SAMPLE_DOCUMENTS", 10**9)
    counted, measure = [], concentration.measure
    monkeypatch.setattr(
        concentration,
        "measure",
        lambda sums, *rest: counted.append(sums.by_word[:, -1].tolist()) or measure(sums, *rest),
    )
    small_model(
        [["a", "b", "c"]] * 60_000, workers=8, epochs=1, sample=1e-9, document_vectors=False
    )
    assert counted == [[60_000] * 3] * 4
