"""The scikit-learn transformer, topics, evaluation and tokenising."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.models.doc2vec import TaggedDocument
from helpers import run_python, small_model, topical_documents
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from gensim_jose import JoSE, evaluation
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.tokenizers import split_words
from gensim_jose.sklearn import JoSEVectorizer
from gensim_jose.topics import find_topics

TOKENS = [[word.replace("_", "x") for word in words] for words, _ in topical_documents()]
TEXTS = [", ".join(words).upper() for words in TOKENS]
LABELS = np.arange(60) % 4


@pytest.fixture
def vectorizer():
    return JoSEVectorizer(16, min_count=1, sample=0, epochs=3, random_state=0)


def test_strings_and_tokens_give_the_same_unit_vectors_however_they_are_asked_for(vectorizer):
    vectors = vectorizer.fit_transform(iter(TEXTS))
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert_array_equal(clone(vectorizer).fit(TOKENS).transform(np.array(TEXTS)), vectors)
    assert_array_equal(pickle.loads(pickle.dumps(vectorizer)).transform(TOKENS), vectors)
    assert len(vectorizer.get_feature_names_out()) == 16


def test_it_is_tuned_in_a_pipeline(vectorizer):
    pipeline = Pipeline([("jose", vectorizer), ("knn", KNeighborsClassifier(3))])
    grid = {"jose__vector_size": [1, 16], "jose__jose_params": [{"shuffle": False}]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(TEXTS, LABELS)
    assert search.best_score_ == 1
    assert (
        search.best_estimator_[0].model_.vector_size,
        search.best_estimator_[0].model_.shuffle,
    ) == (16, False)


def texts_with_a_mood():
    """The label is a single word, of no topic."""
    texts = [" ".join(words).replace("_", "x") for words, _ in topical_documents(400, words=50)]
    moods = np.random.default_rng(0).choice(["glad", "sad"], len(texts))
    return [f"{text} {mood}" for text, mood in strict_zip(texts, moods)], moods


def test_supervised_weights_find_what_the_labels_are_about(vectorizer):
    texts, moods = texts_with_a_mood()

    def accuracy(supervised):
        pipeline = Pipeline([("jose", vectorizer), ("knn", KNeighborsClassifier(3))])
        pipeline.set_params(jose__supervised=supervised).fit(texts[:200], moods[:200])
        return pipeline.score(texts[200:], moods[200:])

    assert accuracy(False) < 0.8
    assert accuracy(True) > 0.9
    model = pickle.loads(pickle.dumps(vectorizer)).model_
    assert_allclose(model.dv.vectors, vectorizer.transform(texts[:200]), atol=1e-6)
    assert_allclose(model.infer_vector(model.tokenize(texts[0])), model.dv[0], atol=1e-6)


def test_labels_reach_only_supervised_weights(vectorizer):
    texts, moods = texts_with_a_mood()
    blind = clone(vectorizer).fit(texts)
    assert_array_equal(vectorizer.fit_transform(texts, moods), blind.transform(texts))
    vectorizer.set_params(supervised=True).fit(texts, moods)
    assert_array_equal(vectorizer.model_.wv.vectors, blind.model_.wv.vectors)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        (np.linspace(0, 1, 60), "y is continuous"),
        (np.eye(60, 3), "y is multilabel"),
        ([0, 1], "60 documents but y has 2"),
        (["a"] * 60, "at least two classes"),
    ],
)
def test_unusable_labels_are_refused_before_training(vectorizer, y, message):
    with pytest.raises(ValueError, match=message):
        vectorizer.set_params(supervised=True).fit(TEXTS, y)
    assert not hasattr(vectorizer, "model_")


def test_the_vectorizer_names_mistakes(vectorizer):
    with pytest.raises(NotFittedError):
        vectorizer.transform(TEXTS)
    for table in (TEXTS[0], np.array(TEXTS)[:, None]):
        with pytest.raises(ValueError, match="documents"):
            vectorizer.fit(table)
    with pytest.raises(ValueError, match=r"document 1.*float"):
        vectorizer.fit(["text", np.nan])


def test_a_missing_extra_gets_its_install_command():
    code = """
        import importlib
        sys.modules.update(sklearn=None, ray=None)
        for name in ("sklearn", "cluster", "topics.topic_model", "distributed"):
            try:
                importlib.import_module(f"gensim_jose.{name}")
            except ImportError as error:
                print(error)
    """
    printed = run_python(code)
    assert (printed.count("gensim-jose[sklearn]"), printed.count("gensim-jose[ray]")) == (3, 1)


def test_topics_have_their_own_common_words_and_documents():
    documents = [
        TaggedDocument([*words, *["the"] * 9, f"rare{n // 8}_{n % 4}"], [f"d{n}"])
        for words, (n,) in topical_documents(62)
    ]
    model = small_model(
        [*documents, TaggedDocument([], ["empty"]), TaggedDocument(["once"], ["unknown"])],
        min_count=2,
        sample=1e-2,
        epochs=10,
    )
    topics = find_topics(model, 4, n_words=5, n_documents=3)
    assert [topic.size for topic in topics] == [16, 16, 15, 15]
    for topic in topics:
        (number,) = set(topic.rows % 4)
        assert [word[:3] for word, _ in topic.words] == [f"w{number}_"] * 5
        cosines = model.dv.vectors[topic.rows] @ topic.center
        assert topic.tightness == pytest.approx(cosines.mean(), abs=1e-5)
        tags, fits = zip(*topic.documents)
        assert tags[0] == f"d{topic.rows[cosines.argmax()]}"
        assert len(set(tags) & {f"d{n}" for n in topic.rows}) == 3
        assert fits == pytest.approx(sorted(model.dv[tags] @ topic.center)[::-1], abs=1e-5)
    with pytest.raises(ValueError, match=r"63.*62"):
        find_topics(model, 63)


@pytest.mark.parametrize("spherical", [False, True])
def test_clustering_scores_by_hand(spherical):
    vectors = np.repeat([[1, 0], [0, 1]], 4, axis=0) * np.arange(1, 9)[:, None] ** 3
    scores = evaluation.clustering(vectors, list("aaabbbba"), runs=2, spherical=spherical)
    information = np.log(2) + 0.75 * np.log(0.75) + 0.25 * np.log(0.25)
    assert scores == pytest.approx(
        {"mi": information, "nmi": information / np.log(2), "ari": 0.125, "purity": 0.75}
    )


def test_classification_scores_by_hand():
    vectors = [[1, 0]] * 3 + [[0, 1]] * 3 + [[9, 0], [9, 0], [9, 0], [0, 9]]
    scores = evaluation.classification(vectors, list("aaabbbaabb"), np.arange(10) < 6)
    assert scores == pytest.approx({"macro_f1": (4 / 5 + 2 / 3) / 2, "micro_f1": 0.75})
    assert evaluation.classification(np.eye(4)[LABELS], LABELS)["macro_f1"] == 1
    with pytest.raises(ValueError, match=r"10.*2"):
        evaluation.classification(vectors, ["a", "b"])


@pytest.mark.parametrize(
    "layout",
    [
        "Word 1,Word 2,Human (mean)\r\n{},{},{}",
        "# comment\n{} {} {}",
        "w1\tw2\tPOS\tscore\n{}\t{}\tN\t{}\t0.5",
        "\ufeffa;b;c\n{};{};{},5",
    ],
)
def test_word_similarity_from_each_published_layout(tmp_path, layout):
    header, row = layout.split("\n")
    rows = [
        row.format(*pair) for pair in [("A", "b", 9), ("a", "c", 1), ("a", "d", 5), ("a", "?", 2)]
    ]
    (tmp_path / "pairs").write_bytes("\n".join([header, *rows]).encode())
    wv = KeyedVectors(2)
    wv.add_vectors(list("abcd"), [[1, 0], [9, 1], [1, 1], [0, 1]])
    scores = evaluation.word_similarity(wv, evaluation.read_word_pairs(tmp_path / "pairs"))
    assert scores == pytest.approx({"spearman": 0.5, "coverage": 0.75})


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't e-mail X11_R5, OK?", "don t e mail x11 r5 ok"),
        ("Don’t CAFE\u0301 caf\u00e9 ﬁn co\u00adop İz", "don t café café fin coop iz"),
        ("Привет, МИР! ΟΔΟΣ", "привет мир οδος"),
        ("हिन्दी भाषा। مَرْحَبًا، עוֹלָם", "हिन्दी भाषा مَرْحَبًا עוֹלָם"),
        ("北京大学。猫 iPhone手机", "北京 京大 大学 猫 iphone 手机"),
        ("東京へ・ｶﾀｶﾅ 한국어 말", "東京 京へ カタ タカ カナ 한국어 말"),
        ("สวัสดี 🙂", "สวั วัส สดี"),
    ],
)
def test_words_in_any_script(text, tokens):
    """Stored models rely on these exact results."""
    assert split_words(text) == tokens.split()


def test_a_line_that_is_no_pair_does_not_pass_in_silence(tmp_path, caplog):
    (tmp_path / "pairs").write_text("one,two,score\na,b,n/a\nc,d,1\n")
    assert evaluation.read_word_pairs(tmp_path / "pairs") == [("c", "d", 1)]
    assert "first 2 lines" in caplog.text
    (tmp_path / "pairs").write_text("c,d,1\nTotal,,1\n")
    with pytest.raises(ValueError, match="line 2"):
        evaluation.read_word_pairs(tmp_path / "pairs")


def test_n_jobs_follows_scikit_learn_s_conventions(vectorizer, monkeypatch):
    vectorizer.set_params(n_jobs=-2).fit(TEXTS)
    assert vectorizer.model_.workers == max(JoSE().workers - 1, 1)
    sizes, start = [], ThreadPoolExecutor.__init__
    monkeypatch.setattr(
        ThreadPoolExecutor,
        "__init__",
        lambda pool, size, **options: sizes.append(size) or start(pool, size, **options),
    )
    vectorizer.set_params(n_jobs=7).transform(TEXTS)
    assert sizes == [7]


def test_a_series_keeps_its_index(vectorizer):
    series = pytest.importorskip("pandas").Series(TEXTS, index=range(100, 160))
    vectorizer.set_output(transform="pandas")
    for frame in (vectorizer.fit_transform(series), vectorizer.transform(series)):
        assert frame.index.equals(series.index)
        assert list(frame.columns) == list(vectorizer.get_feature_names_out())
