"""What a trained model is, and which arguments it takes."""

import hashlib
import inspect
import logging
import os

import numpy as np
import pytest
from gensim.models import Doc2Vec, Word2Vec
from gensim.models.doc2vec import TaggedDocument
from helpers import (
    SMALL,
    assert_learns_topics,
    assert_on_sphere,
    assert_same_model,
    learns_topics,
    matrices,
    run_python,
    small_model,
    topical_documents,
    train,
)

from gensim_jose import JoSE
from gensim_jose.core.limits import usable_cores


@learns_topics
@pytest.mark.parametrize(
    "settings", [{}, {"window": 0}, {"shuffle": False}, {"workers": 8, "batch_words": 50}], ids=str
)
def test_it_learns_topics_on_the_sphere(make, purity, settings):
    assert_learns_topics(make, purity, **settings)


@pytest.mark.parametrize(
    "settings", [{"vector_size": 1}, {"vector_size": 2}, {"alpha": 500}], ids=str
)
def test_rows_stay_on_the_sphere_while_threads_fight_over_three_words(settings):
    documents = [TaggedDocument(list("abca") * 500, [n % 2]) for n in range(20)]
    assert_on_sphere(small_model(documents, workers=8, batch_words=100, **settings))


def test_real_text_gives_related_words(lee_model):
    assert {"israeli", "palestinian", "arafat"} & dict(lee_model.wv.most_similar("hamas")).keys()
    assert lee_model.epoch_losses[-1] < lee_model.epoch_losses[0]


def test_a_seed_gives_the_same_bits_in_another_process():
    code = """
        import hashlib
        model = small_model(topical_documents(tag=str), seed=7, sample=1e-2)
        arrays = [*matrices(model), model.infer_vector(["w1_1", "w2_2"])]
        print(hashlib.sha1(np.vstack(arrays)).hexdigest())
    """
    model = small_model(topical_documents(tag=str), seed=7, sample=1e-2)
    here = hashlib.sha1(np.vstack([*matrices(model), model.infer_vector(["w1_1", "w2_2"])]))
    assert run_python(code, env={**os.environ, "PYTHONHASHSEED": "5"}).strip() == here.hexdigest()
    other = small_model(topical_documents(tag=str), seed=8, sample=1e-2)
    assert not np.allclose(other.wv.vectors, model.wv.vectors)


@pytest.mark.parametrize("shuffle", [True, False])
def test_the_constructor_equals_its_two_steps(documents, shuffle):
    model = small_model(shuffle=shuffle, min_count=35)
    model.build_vocab(documents)
    train(model, documents)
    assert_same_model(model, small_model(documents, shuffle=shuffle, min_count=35))


@pytest.mark.parametrize("make", [JoSE, JoSE.paper])
def test_every_tag_of_a_document_is_trained(documents, make):
    tagged = [TaggedDocument(words, [n, f"topic {n % 4}"]) for words, (n,) in documents]
    model = make(tagged, **{**SMALL, "epochs": 10})
    for topic in range(4):
        assert {tag % 4 for tag, _ in model.dv.most_similar(f"topic {topic}", topn=5)} == {topic}
    assert model.dv.get_vecattr("topic 1", "doc_count") == 15
    assert model.dv.get_vecattr("topic 1", "word_count") == 450


@pytest.mark.parametrize(("shuffle", "passes"), [(True, 1), (False, 6)])
def test_only_shuffle_false_reads_the_documents_again(documents, shuffle, passes):
    class Counted:
        passes = 0

        def __iter__(self):
            self.passes += 1
            return iter(documents)

    corpus = Counted()
    small_model(corpus, shuffle=shuffle, epochs=4)
    assert corpus.passes == passes  # the vocabulary, each epoch, and the finish


def test_workers_default_to_the_usable_cores():
    assert JoSE().workers == JoSE(workers=-1).workers == usable_cores()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("margin", -0.1), ("margin", float("nan")), ("vector_size", 0), ("vector_size", 2.5),
        ("window", -1), ("epochs", 0), ("workers", 0), ("workers", -2), ("alpha", 0),
        ("alpha", "0.1"), ("min_alpha", -1), ("negative", 0), ("sample", -1), ("seed", -1),
        ("negative_step", "cos"), ("shuffle", "no"), ("encoding", "klingon"),
        ("temp_dir", "/no/such/folder"), ("callbacks", [print]), ("trim_rule", 3), ("margn", 0.2),
        ("pretrained", {"a": [1]}), ("batch_words", 0), ("min_count", -1), ("transport_params", 1),
    ],
)  # fmt: skip
def test_a_bad_argument_names_itself_before_the_corpus_is_read(name, value):
    class Unreadable:
        def __iter__(self):
            raise AssertionError("read")

    with pytest.raises((TypeError, ValueError), match=name):
        JoSE(Unreadable(), **{name: value})


@pytest.mark.parametrize(("given", "meant"), [("margn", "margin"), ("size", "vector_size")])
def test_a_misspelt_keyword_gets_a_suggestion(given, meant):
    with pytest.raises(TypeError, match=f"'{meant}'"):
        JoSE(**{given: 1})


@pytest.mark.parametrize(
    "bad", [{"epochs": 0}, {"end_alpha": -1}, {"total_examples": None}, {"epoch": 1}], ids=str
)
def test_a_bad_argument_to_train_changes_nothing(model, documents, bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        train(model, documents, **{"start_alpha": 0.5, "epochs": 9, **bad})
    assert (model.alpha, model.epochs) == (JoSE().alpha, 4)
    assert_same_model(model, small_model(documents))


def test_a_bad_attribute_is_named_when_it_is_used(model, documents):
    model.margin = -1
    with pytest.raises(ValueError, match="margin"):
        train(model, documents)
    with pytest.raises(ValueError, match="margin"):
        model.infer_vector(["w0_0"])


@pytest.mark.parametrize("progress", [True, False, None])
def test_the_progress_bar(documents, capsys, progress, no_thread_left):
    small_model(documents, progress=progress)
    printed = capsys.readouterr()
    assert not printed.out
    assert ("100%" in printed.err) if progress else not printed.err


def test_it_logs_as_gensim_does(documents, caplog):
    with caplog.at_level(logging.INFO):
        small_model(documents, hs=1, dm=0)
    assert "EPOCH 3: training on 1800 raw words (1800 effective words)" in caplog.text
    assert caplog.text.count("have no effect") == 1
    assert not [record for record in caplog.records if record.levelno > logging.INFO]


def test_too_few_updates_get_a_warning(documents, caplog):
    small_model(documents, sample=1e-6)
    assert "too few to learn from" in caplog.text


@pytest.mark.parametrize(
    "method",
    [
        "__init__", "build_vocab", "build_vocab_from_freq", "scan_vocab", "prepare_vocab", "train",
        "infer_vector", "save_word2vec_format", "reset_from",
    ],
)  # fmt: skip
def test_positional_arguments_are_those_of_doc2vec(method):
    def positional(cls):
        parameters = inspect.signature(getattr(cls, method)).parameters.values()
        return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]

    assert positional(JoSE) == positional(Doc2Vec)


def test_every_keyword_of_doc2vec_is_taken():
    # Doc2Vec fills these three itself, and so refuses them.
    theirs = inspect.signature(Word2Vec).parameters.keys() - {"sentences", "sg", "null_word"}
    assert theirs <= inspect.signature(JoSE).parameters.keys()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("_worker_loop", "job_queue progress_queue"),
        ("_do_train_job", "job alpha inits"),
        ("_get_thread_working_mem", ""),
        ("_clear_post_train", ""),
        ("_load_specials", "args kwargs"),
        ("_log_train_end", "raw_word_count trained_word_count total_elapsed job_tally"),
        (
            "_log_epoch_progress",
            "progress_queue job_queue cur_epoch total_examples total_words report_delay "
            "is_corpus_file_mode",
        ),
        (
            "_log_epoch_end",
            "cur_epoch example_count total_examples raw_word_count total_words "
            "trained_word_count elapsed is_corpus_file_mode",
        ),
    ],
)
def test_the_private_names_of_gensim_that_we_use(name, parameters):
    assert list(inspect.signature(getattr(Doc2Vec, name)).parameters)[1:] == parameters.split()
