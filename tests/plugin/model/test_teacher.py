import os
import pickle
import sys
import types
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import themes
from gensim.models.doc2vec import TaggedDocument
from gensim.test.utils import datapath
from helpers import needs_posix
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from gensim_jose import Collection, EncodedCorpus, JoSE, TableCorpus
from gensim_jose.sklearn import JoSEVectorizer
from gensim_jose.topics import TopicModel

SETTINGS = {"vector_size": 24, "workers": 1, "min_count": 1, "epochs": 8}
SUBJECTS = 12


def text(number):
    """Subjects s and s + 6 are synonyms: they share no word, so only a teacher can know."""
    words = np.random.default_rng(number).integers(12, size=8)
    return " ".join(f"S{number % SUBJECTS}w{word}" for word in words) + "!"


TEXTS = [text(number) for number in range(360)]


class StandIn:
    """Sums a fixed vector for each word, and a longer one for the subject of the word."""

    def __init__(self, *arguments, **options):
        self.seen = []

    @staticmethod
    def vector(key):
        return np.random.default_rng(zlib.crc32(key.encode())).standard_normal(40)

    def of_word(self, word):
        subject = int(word[1:].partition("w")[0])
        return self.vector(word) + self.vector(str(subject % 6))

    def encode(self, texts, **options):
        self.seen += texts
        return np.array([sum(map(self.of_word, t.lower().strip("!").split())) for t in texts])


def synonymy(vectors):
    """Return how much closer texts are to their synonyms than to other subjects."""
    means = np.array([vectors[subject::SUBJECTS].mean(axis=0) for subject in range(SUBJECTS)])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    return np.mean([means[s] @ (means[s + 6] - means[(s + 1) % 6 + 6]) for s in range(6)])


def is_taught(model):
    return synonymy(model.encode([text(number) for number in range(1200, 1320)])) > 0.5


@pytest.fixture
def hub(monkeypatch):
    """A library that knows one model, and records what it is asked for."""
    calls = []

    def load(name, **options):
        calls.append((name, options))
        if not name.endswith("stand-in"):
            raise OSError(f"{name} is not a valid model identifier")
        return StandIn()

    module = types.SimpleNamespace(SentenceTransformer=load)
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)
    return calls


def uninstall(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)


def test_stored_and_new_texts_gain_what_only_the_teacher_knows():
    plain, teacher = JoSE(TEXTS, **SETTINGS), StandIn()
    model = JoSE(TEXTS, teacher=teacher, teacher_documents=150, **SETTINGS)
    assert len(teacher.seen) == 150
    assert set(teacher.seen) <= set(TEXTS)
    assert abs(synonymy(plain.dv.vectors)) < 0.25
    assert synonymy(model.dv.vectors) > 0.5
    assert is_taught(model) and not is_taught(plain)
    assert model.space != plain.space
    assert_array_equal(model.wv.vectors, plain.wv.vectors)
    assert_allclose(np.linalg.norm(model.dv.vectors, axis=1), 1, atol=1e-4)
    is_sampled = np.isin(TEXTS, teacher.seen)
    assert_allclose(model.dv.vectors[~is_sampled], model.encode(TEXTS)[~is_sampled], atol=1e-4)
    for subject in range(SUBJECTS):
        near = model.dv.most_similar([model.wv[f"s{subject}w0"]])
        assert {tag % 6 for tag, _ in near} == {subject % 6}


def test_an_array_teaches_as_the_encoder_that_made_it():
    options = {"teacher_documents": 200, **SETTINGS}
    by_array = JoSE(TEXTS, teacher=StandIn().encode(TEXTS), **options)
    assert_array_equal(by_array.dv.vectors, JoSE(TEXTS, teacher=StandIn(), **options).dv.vectors)


@pytest.mark.parametrize("kind", ["table", "file", "tokens", "tagged", "encoded", "streamed"])
def test_the_teacher_sees_raw_text_where_there_is_some(kind, tmp_path):
    tokens = [each.lower().strip("!").split() for each in TEXTS]
    (tmp_path / "lines").write_text("\r\n".join(TEXTS))
    given = {
        "table": {"documents": TableCorpus(pd.DataFrame({"text": TEXTS}))},
        "file": {"corpus_file": tmp_path / "lines", "tokenizer": "text"},
        "tokens": {"documents": tokens},
        "tagged": {"documents": [TaggedDocument(w, [n, "all"]) for n, w in enumerate(tokens)]},
        "encoded": {"documents": EncodedCorpus.build(tmp_path / "ids", tokens)},
        "streamed": {"documents": TEXTS, "shuffle": False},
    }[kind]
    model = JoSE(**given, teacher=(teacher := StandIn()), teacher_documents=None, **SETTINGS)
    is_raw = kind in ("table", "file", "streamed")
    assert sorted(teacher.seen) == sorted(TEXTS if is_raw else map(" ".join, tokens))
    assert synonymy(model.dv.vectors[: len(TEXTS)]) > 0.5


@pytest.mark.parametrize("parts", [[slice(None)] * 3, [slice(200), slice(200, None)]])
def test_the_teacher_reads_once_however_the_training_is_divided(parts):
    documents = [TaggedDocument(t.lower().strip("!").split(), [n]) for n, t in enumerate(TEXTS)]
    model = JoSE(teacher=(teacher := StandIn()), tokenizer="text", **SETTINGS)
    model.build_vocab(documents)
    for part in parts:
        model.train(documents[part], total_examples=len(documents[part]), epochs=8)
    assert len(teacher.seen) == len(TEXTS)
    assert synonymy(model.dv.vectors) > 0.5
    assert is_taught(model)


def test_a_taught_model_needs_no_teacher(hub, monkeypatch, tmp_path):
    model = JoSE(TEXTS, teacher="stand-in", **SETTINGS)
    assert hub == [("stand-in", {"trust_remote_code": False})]
    model.save(tmp_path / "model")
    uninstall(monkeypatch)
    loaded = JoSE.load(tmp_path / "model", mmap="r")
    assert_array_equal(loaded.encode(TEXTS), model.encode(TEXTS))
    topics = TopicModel(6).fit(loaded)
    assert len(set(zip(topics.labels_, np.arange(len(TEXTS)) % 6))) == 6
    new = [text(number).replace("S", "N") for number in range(0, 240, SUBJECTS)]
    loaded.build_vocab(new, update=True)
    loaded.train(new, total_examples=len(new), epochs=loaded.epochs)
    assert loaded.space == model.space
    assert_array_equal(loaded.encode(TEXTS), model.encode(TEXTS))
    assert all(tag >= len(TEXTS) for tag, _ in loaded.dv.most_similar(loaded.encode(["n0w1 n0w2"])))
    loaded.save_model2vec_format(tmp_path / "exported")
    with pytest.raises(ImportError, match=r"\[teacher\]"):
        loaded.train(TEXTS + new, total_examples=len(TEXTS + new), epochs=1)
    assert loaded.space == model.space


def test_new_texts_are_no_new_subject_for_lacking_the_teacher_s_vectors(tmp_path):
    stored = themes.texts(1000, themes.KNOWN, 0)
    plain = JoSE(stored, **SETTINGS).dv.vectors
    vectors = plain + 0.02 * np.random.default_rng(0).standard_normal(plain.shape)
    tickets = Collection.create(tmp_path / "model", stored, teacher=vectors, **SETTINGS)
    assert np.sum(tickets.model.dv.vectors * tickets.model.encode(stored), axis=1).mean() < 0.998
    assert not tickets.add(themes.texts(500, themes.KNOWN, 1))["new_subjects"]
    assert tickets.add(themes.texts(40, themes.UNSEEN, 2))["new_subjects"]
    tickets.remove(range(10))
    assert len(tickets.model.dv.pooled_vectors[1]) == 990


def test_an_object_is_not_saved_and_is_asked_for_again():
    model = pickle.loads(pickle.dumps(JoSE(TEXTS, teacher=StandIn(), **SETTINGS)))
    with pytest.raises(ValueError, match=r"model\.teacher"):
        model.train(TEXTS, total_examples=len(TEXTS), epochs=2)
    for teacher in (StandIn(), None):
        model.teacher = teacher
        model.train(TEXTS, total_examples=len(TEXTS), epochs=2)
        assert is_taught(model) == (teacher is not None)


def test_a_teacher_that_cannot_read_the_texts_is_given_no_weight(caplog):
    noise = np.random.default_rng(0).standard_normal((len(TEXTS), 40))
    model, plain = JoSE(TEXTS, teacher=noise, **SETTINGS), JoSE(TEXTS, **SETTINGS)
    assert "language" in caplog.text
    assert_array_equal(model.dv.vectors, plain.dv.vectors)


def returning(change):
    return types.SimpleNamespace(encode=lambda texts: change(StandIn().encode(texts)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"teacher": "no-such-model"}, "no-such-model"),
        ({"teacher": ""}, "empty"),
        ({"teacher": 3}, "encode"),
        ({"teacher": np.ones((359, 8))}, "359 rows"),
        ({"teacher": np.ones(360)}, "matrix"),
        ({"teacher": np.insert(np.ones((359, 8)), 7, np.nan, axis=0)}, "row 7"),
        ({"teacher": returning(lambda vectors: vectors[1:])}, "a row for each"),
        ({"teacher": returning(lambda vectors: vectors * np.nan)}, "NaN"),
        ({"teacher": returning(lambda vectors: None)}, "matrix"),
        ({"teacher": StandIn(), "teacher_documents": 0}, "teacher_documents"),
        ({"teacher": StandIn(), "document_vectors": False}, "document_vectors"),
        ({"teacher": StandIn(), "refine": False}, "refine"),
    ],
)
def test_a_bad_teacher_is_refused_before_training(options, cause, hub, monkeypatch):
    monkeypatch.setattr(JoSE, "train", lambda *_, **__: pytest.fail("it trained"))
    with pytest.raises((TypeError, ValueError), match=cause):
        JoSE(TEXTS, **options, **SETTINGS)


@needs_posix("named pipes")
def test_a_corpus_that_can_be_read_only_once_is_refused():
    model = JoSE(teacher=StandIn(), **SETTINGS)
    with pytest.raises(ValueError, match="twice"):
        model.build_vocab(iter(TEXTS))
    assert not len(model.wv)
    reading, writing = os.pipe()
    os.write(writing, "\n".join(TEXTS[:99]).encode())
    os.close(writing)
    with pytest.raises(ValueError, match="twice"):
        JoSE(corpus_file=f"/dev/fd/{reading}", teacher=StandIn(), **SETTINGS)
    os.close(reading)


def test_empty_texts_are_not_sent_and_a_bar_is_shown(capsys):
    model = JoSE([*TEXTS, "", None], teacher=(teacher := StandIn()), progress=True, **SETTINGS)
    assert all(teacher.seen)
    assert not model.dv.vectors[-2:].any()
    assert "Teacher: 100%" in capsys.readouterr().err


@pytest.mark.parametrize("supervised", [False, True])
def test_the_vectorizer_gives_raw_text_to_its_teacher(supervised):
    vectorizer = JoSEVectorizer(24, teacher=StandIn(), supervised=supervised, random_state=0)
    vectorizer = clone(vectorizer)
    assert synonymy(vectorizer.fit_transform(TEXTS, np.arange(len(TEXTS)) % SUBJECTS)) > 0.5
    assert sorted(vectorizer.teacher.seen) == sorted(TEXTS)


def test_the_commands_use_the_teacher_again_or_say_what_to_do(run, hub, monkeypatch):
    for name, part in (
        ("a", TEXTS[:150]),
        ("b", TEXTS[150:300]),
        ("c", map(text, range(300, 610))),
    ):
        Path(f"{name}.txt").write_text("\n".join(part))
    run("train", "a.txt", "-o", "model", "--teacher", "stand-in", "--teacher-documents", "all")
    assert run("add", "model", "b.txt", "--json")["retrained"]
    assert is_taught(JoSE.load("model"))
    run("retrain", "model")
    uninstall(monkeypatch)
    assert "--no-teacher" in run("retrain", "model", status=1)
    assert not run("add", "model", "c.txt", "--json")["retrained"]
    assert "[teacher]" in run.warnings[0]
    assert is_taught(JoSE.load("model"))
    assert run("search", "model", "s3w1", "--json")
    run("retrain", "model", "--no-teacher")
    assert not is_taught(JoSE.load("model"))


def test_an_array_follows_the_rows_of_a_collection_that_leaves_some_out(tmp_path):
    vectors = StandIn().encode(TEXTS)
    tickets = Collection.create(tmp_path / "model", TEXTS, teacher=vectors, **SETTINGS)
    with pytest.raises(ValueError, match="teacher="):
        tickets.retrain()
    tickets.remove([0, 1, 2])
    assert is_taught(Collection.create(tickets.path, TEXTS, teacher=vectors, **SETTINGS).model)
    tickets.retrain(teacher=vectors[3:])
    assert is_taught(tickets.model)


@pytest.mark.slow
def test_minilm_teaches_what_a_small_corpus_cannot(caplog):
    library = pytest.importorskip("sentence_transformers")
    name = "sentence-transformers/all-MiniLM-L6-v2"
    texts = [line[:300] for line in Path(datapath("lee_background.cor")).read_text().splitlines()]
    seen, unseen = texts[:240], texts[240:]
    encoder = library.SentenceTransformer(name)
    wanted = encoder.encode(unseen) @ encoder.encode(seen).T

    def agreement(model):
        return np.corrcoef(wanted.ravel(), (model.encode(unseen) @ model.dv.vectors.T).ravel())[
            0, 1
        ]

    assert agreement(JoSE(seen, teacher=name, workers=1)) > agreement(JoSE(seen, workers=1)) + 0.1
    assert "language" not in caplog.text


def test_an_array_is_not_applied_to_another_corpus_of_the_same_size():
    vectors = StandIn().encode(TEXTS)
    model = JoSE(TEXTS, teacher=vectors, **SETTINGS)
    with pytest.raises(ValueError, match="earlier corpus"):
        model.build_vocab(TEXTS[::-1])
    assert is_taught(model)
    for teacher, is_used in ((vectors[::-1], True), (False, False)):
        model.teacher = teacher
        model.build_vocab(TEXTS[::-1])
        model.train(TEXTS[::-1], total_examples=len(TEXTS), epochs=model.epochs)
        assert is_taught(model) == is_used
