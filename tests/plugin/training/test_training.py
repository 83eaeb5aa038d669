"""Faults of Doc2Vec's training that JoSE must not have, and what callbacks can do."""

import _thread
import itertools
import threading

import numpy as np
import pytest
from gensim.models.doc2vec import TaggedDocument
from gensim.utils import RULE_DEFAULT, RULE_DISCARD
from helpers import (
    EachEpoch,
    assert_on_sphere,
    assert_same_model,
    small_model,
    topic_purity,
    topical_documents,
    train,
)
from kernel_inputs import rule_of, training_weights
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.core.batch import Batch
from gensim_jose.corpus.readers import DocumentReader
from gensim_jose.plugin.kernel.jose_inner import Kernel
from gensim_jose.plugin.training import jobs as workers
from gensim_jose.plugin.training.cpu import CpuBackend

both_orders = pytest.mark.parametrize("shuffle", [True, False])


@pytest.fixture
def jobs(monkeypatch):
    """Every call of the kernel that a worker makes."""
    seen, run = [], workers.Job.run
    monkeypatch.setattr(workers.Job, "run", lambda job: seen.extend(job.calls) or run(job))
    return seen


@pytest.mark.parametrize(("refine", "halved"), [(True, 2), (False, 0)])
def test_only_a_refined_run_s_later_epochs_halve_the_anchors(documents, jobs, refine, halved):
    small_model(documents, epochs=5, refine=refine, batch_words=10**6)
    assert [call.halves_anchors for call in jobs] == [False] * (5 - halved) + [True] * halved


def test_an_update_takes_all_anchors(model, jobs):
    more = [TaggedDocument(["w0_0", "novel"] * 5, [f"new {n}"]) for n in range(5)]
    model.build_vocab(more, update=True)
    model.train(more, total_examples=5, epochs=5)
    assert {call.halves_anchors for call in jobs} == {False}


@both_orders
def test_an_error_of_the_corpus_reaches_the_caller(model, shuffle, no_thread_left):
    class Failing:
        def __iter__(self):
            yield from topical_documents(50, 3000)
            raise KeyError("row 50")

    model.shuffle, model.workers = shuffle, 3
    with pytest.raises(KeyError, match="row 50"):
        model.train(Failing(), total_examples=60, epochs=2)
    assert_on_sphere(model)


@both_orders
@pytest.mark.parametrize(
    ("document", "message"),
    [
        (TaggedDocument(["w0_0"], None), "tags=None"),
        (TaggedDocument(["w0_0"], "17"), "tags='17'"),
        (TaggedDocument(["w0_0"], 17), "tags=17"),
        (TaggedDocument(None, [1]), "words=None"),
        (TaggedDocument([["w0_0"]], [1]), "not a list of them"),
        (["w0_0", "w0_1"], "Wrap it"),
    ],
)
def test_a_malformed_document_is_named(
    model, documents, shuffle, document, message, no_thread_left
):
    model.shuffle = shuffle
    with pytest.raises(TypeError, match=message):
        train(model, [*documents, document])
    with pytest.raises(TypeError, match=message):
        small_model([*documents, document], shuffle=shuffle)


def test_an_error_in_a_worker_reaches_the_caller(model, documents, monkeypatch, no_thread_left):
    class Failing(Kernel):
        def train(self, *arguments):
            raise MemoryError("in a worker")

    monkeypatch.setattr("gensim_jose.plugin.training.cpu.Kernel", Failing)
    model.workers, model.batch_words = 3, 10
    with pytest.raises(MemoryError, match="in a worker"):
        train(model, documents)


@pytest.mark.parametrize("batch_words", [100, 10**9], ids=["feeding", "waiting"])
def test_ctrl_c_stops_the_workers_and_leaves_a_model_that_resumes(
    batch_words, jobs, no_thread_left
):
    # One such job would run for many minutes, far past the timeout of a test.
    documents = topical_documents(8, 9000)
    model = small_model(workers=2, batch_words=batch_words, window=5000, negative=30_000)
    model.build_vocab(documents)

    def interrupt():
        while not jobs:
            threading.Event().wait(0.01)
        _thread.interrupt_main()

    watcher = threading.Thread(target=interrupt)
    watcher.start()
    with pytest.raises(KeyboardInterrupt):
        train(model, documents)
    watcher.join()
    assert_on_sphere(model)
    model.window, model.negative = 2, 1
    train(model, documents)
    assert len(model.epoch_losses) == 4
    assert topic_purity(model.dv.vectors) == 1


@both_orders
@pytest.mark.parametrize("length", [9_999, 10_000, 10_001, 30_000])
def test_every_token_of_a_long_document_counts(shuffle, length):
    words = ["a"] * (length - 1000) + ["b", "c"] * 500
    documents = [TaggedDocument(words, ["long"]), *topical_documents(4, tag=str)]
    model = small_model(shuffle=shuffle)
    model.build_vocab(documents)
    assert (model.corpus_count, model.dv.get_vecattr("long", "doc_count")) == (5, 1)
    before = model.syn1neg[model.wv.get_index("c")].copy()
    assert train(model, documents, epochs=1) == (length + 120, length + 120)
    assert not np.allclose(model.syn1neg[model.wv.get_index("c")], before)
    assert not np.allclose(model.infer_vector(words), model.infer_vector(words[:-1000]), atol=1e-3)


def test_the_loss_is_real(documents):
    seen = []
    note = EachEpoch(lambda model: seen.append(model.get_latest_training_loss()))
    model = small_model(documents, compute_loss=True, callbacks=[note], window=0, negative=1)
    pairs = 1800 * rule_of(model).block.negatives
    assert_allclose(np.diff([0, *seen]) / pairs, model.epoch_losses)
    assert min(model.epoch_losses) > 0


@pytest.mark.parametrize("once", [iter, lambda d: map(lambda x: x, d), lambda d: (x for x in d)])  # noqa: C417
def test_a_corpus_that_can_be_read_only_once(model, documents, once):
    with pytest.raises(TypeError, match="generator"):
        small_model(once(documents))
    with pytest.raises(TypeError, match="generator"):
        model.train(once(documents), total_examples=60, epochs=2)
    model.shuffle = False
    assert model.train(once(documents), total_examples=60, epochs=1) == (1800, 1800)


@both_orders
def test_unknown_tags_touch_no_row_and_are_counted(shuffle, caplog):
    model = small_model(topical_documents(tag=lambda n: f"d{n}"), shuffle=shuffle)
    before = model.dv.vectors.copy()
    train(model, [TaggedDocument(["w0_0", "w1_1"] * 9, [tag]) for tag in (3, "new", -1, "d7")])
    assert np.flatnonzero((model.dv.vectors != before).any(axis=1)).tolist() == [7]
    assert caplog.text.count("skipped 3 tags") == 1


@both_orders
def test_alpha_falls_smoothly_to_end_alpha(model, documents, shuffle, jobs):
    model.shuffle, model.batch_words = shuffle, 300
    train(model, documents, epochs=3, start_alpha=0.06, end_alpha=0)
    rates = [(job.first_alpha, job.last_alpha) for job in jobs]
    assert (rates[0][0], rates[-1][1]) == (0.06, 0)
    assert_allclose([last for _, last in rates[:-1]], [first for first, _ in rates[1:]])
    slopes = [
        (job.first_alpha - job.last_alpha) / job.batch.lengths[job.order].sum() for job in jobs
    ]
    assert_allclose(slopes, 0.06 / (3 * 1800))


@both_orders
def test_each_epoch_takes_every_document_once(documents, shuffle, jobs):
    small_model(documents, shuffle=shuffle, epochs=2)
    first, second = (job.batch.tags[job.order].tolist() for job in jobs)
    assert sorted(first) == sorted(second) == list(range(60))
    assert (first != second and first != sorted(first)) if shuffle else first == sorted(second)


@pytest.mark.parametrize("convert", [np.float32, np.float64, np.int8, np.bool_, list])
def test_locks_of_any_type_are_honoured(model, documents, convert):
    words, tags = model.wv.vectors.copy(), model.dv.vectors.copy()
    model.wv.vectors_lockf = convert([row % 3 > 0 for row in range(len(words))])
    model.dv.vectors_lockf = convert([0])
    train(model, documents)
    assert_array_equal((model.wv.vectors != words).any(axis=1), np.arange(len(words)) % 3 > 0)
    assert_array_equal(model.dv.vectors, tags)


@pytest.mark.parametrize("locks", [[], [1, 0], [np.nan], [-1], "all", None])
def test_meaningless_locks_are_refused(model, documents, locks):
    model.wv.vectors_lockf = locks
    with pytest.raises(ValueError, match=r"wv\.vectors_lockf"):
        train(model, documents)


def test_rows_past_2_to_the_32_numbers_are_reached(documents, tmp_path):
    model = small_model(documents, vector_size=1024, epochs=1)
    rows = 2**22 + 2
    try:  # a sparse file: only the pages that are written exist
        matrix = np.memmap(tmp_path / "rows", np.float32, "w+", shape=(rows, 1024))
    except OSError as error:
        pytest.skip(f"cannot map 16 GiB here: {error}")
    matrix[[1, -1]] = model.dv.vectors[0]
    ones = np.ones(rows, np.float32)
    arrays = training_weights(model)._replace(
        documents=matrix, document_rates=ones, document_lengths=ones.astype(np.int64)
    )
    batch = Batch(
        np.arange(40, dtype=np.int32), np.int64([0, 40]), np.int64([rows - 1]), np.int64([0, 1])
    )
    Kernel(rule_of(model), arrays, True).train(batch, np.int64([0]), 0.1, 0.1, 1)
    assert not np.allclose(matrix[-1], model.dv.vectors[0])
    assert_array_equal(matrix[1], model.dv.vectors[0])


def test_the_constructor_keeps_trim_rule_and_comment(documents):
    def rule(word, count, min_count):
        return RULE_DISCARD if word == "w0_0" else RULE_DEFAULT

    later = small_model(trim_rule=rule, comment="mine")
    later.build_vocab(documents)
    for model in (later, small_model(documents, trim_rule=rule, comment="mine")):
        assert "w0_0" not in model.wv
        assert len(model.wv) == 47
        assert '"mine"' in str(model)


def test_callbacks_are_called_in_order_and_see_current_vectors(documents):
    events = []

    class Recorder:
        def __getattr__(self, event):
            def record(model):
                assert_on_sphere(model)
                tag, similarity = model.dv.most_similar(0)[0]
                assert similarity == pytest.approx(model.dv[0] @ model.dv[tag], abs=1e-5)
                events.append((event, len(model.epoch_losses)))

            return record

    watched = small_model(documents, epochs=2, callbacks=[Recorder()])
    assert events == [
        ("on_train_begin", 0), ("on_epoch_begin", 0), ("on_epoch_end", 1),
        ("on_epoch_begin", 1), ("on_epoch_end", 2), ("on_train_end", 2),
    ]  # fmt: skip
    assert_same_model(watched, small_model(documents, epochs=2))


@both_orders
@pytest.mark.parametrize("epochs", [4, 3], ids=["planned", "remaining"])
def test_a_checkpoint_resumes_to_the_same_bits(documents, tmp_path, shuffle, epochs):
    save = EachEpoch(lambda model: model.save(tmp_path / str(len(model.epoch_losses))))
    whole = small_model(documents, callbacks=[save], shuffle=shuffle)
    resumed = JoSE.load(tmp_path / "1")
    train(resumed, documents, epochs=epochs)
    assert_same_model(resumed, whole)
    assert resumed.epoch_losses == whole.epoch_losses
    assert_same_model(JoSE.load(tmp_path / "4"), whole)


@pytest.fixture
def stopped(documents):
    stop = EachEpoch(lambda model: setattr(model, "stop_training", len(model.epoch_losses) == 2))
    return small_model(documents, epochs=5, alpha=0.05, min_alpha=0, callbacks=[stop])


def test_a_callback_stops_training_and_the_schedule_goes_on(stopped, documents, jobs):
    assert len(stopped.epoch_losses) == 2
    assert topic_purity(stopped.dv.vectors) == 1
    jobs.clear()
    for epochs in (1, 5, 1):
        train(stopped, documents, epochs=epochs)
    assert_allclose([job.first_alpha for job in jobs], [0.03, 0.02, 0.01, 0.05])


@pytest.mark.parametrize(("count", "options"), [(60, {"start_alpha": 0.05}), (59, {})])
def test_another_corpus_or_start_alpha_begins_a_new_run(stopped, documents, count, options):
    train(stopped, documents[:count], **options)
    assert len(stopped.epoch_losses) == 2 + 5


def test_empty_documents_train_and_search_without_nan(documents):
    empties = [TaggedDocument(words, [tag]) for tag, words in enumerate([[], ["rare"]], 60)]
    model = small_model(list(itertools.chain(documents, empties)), min_count=2)
    assert_on_sphere(model)
    assert np.isfinite(model.dv.most_similar(60, topn=None)).all()
    assert train(model, [], total_examples=1) == (0, 0)


def test_a_shared_tag_does_not_depend_on_the_order_of_its_documents():
    documents = topical_documents(80, 60, tag=str, words=50)
    first, second = documents[0::4], documents[1::4]
    for tag, group in (("forwards", first + second), ("backwards", second + first)):
        documents += [TaggedDocument(words, [tag]) for words, _ in group]
    dv = small_model(documents, vector_size=32).dv
    assert dv.similarity("forwards", "backwards") > 0.9


@both_orders
def test_a_corpus_that_has_run_dry_gets_a_warning(model, shuffle, caplog):
    model.shuffle = shuffle
    model.train([], total_examples=60, epochs=1)
    assert "expected" in caplog.text


def test_the_loop_that_lowers_alpha_by_hand_is_told_what_replaces_it(model, documents):
    with pytest.raises(ValueError, match=r"alpha.*epochs="):
        for _ in range(30):
            train(model, documents, epochs=1)
            model.alpha -= 0.003
            model.min_alpha = model.alpha


def test_grouping_the_kernel_s_calls_into_jobs_changes_nothing(documents, monkeypatch):
    grouped = small_model(documents, batch_words=30)
    monkeypatch.setattr(CpuBackend.jobs, "__defaults__", (0,))
    assert_same_model(small_model(documents, batch_words=30), grouped)


@pytest.mark.parametrize("change", [None, "a word", "a tag", "an array"])
def test_train_reuses_what_build_vocab_read_only_if_it_is_unchanged(documents, change, monkeypatch):
    model, fresh, reads = small_model(), small_model(), []
    model.build_vocab(documents)
    fresh.build_vocab(tuple(documents))
    if change == "a word":
        documents[0].words[0] = "w3_3"
    elif change == "a tag":
        documents[0].tags.append(1)
    elif change == "an array":
        documents[0] = documents[0]._replace(words=np.array(documents[0].words))
    train(fresh, documents)
    read = DocumentReader.read
    monkeypatch.setattr(DocumentReader, "read", lambda *given: reads.append(1) or read(*given))
    train(model, documents)
    assert_same_model(model, fresh)
    assert len(reads) == bool(change)
