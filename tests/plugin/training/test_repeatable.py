"""With a seed, several workers give the same bits in every run."""

import subprocess
import sys

import numpy as np
import pytest
from gensim.models.doc2vec import TaggedDocument
from numpy.testing import assert_array_equal

from gensim_jose import JoSE
from gensim_jose.plugin.training import cpu, rounds


@pytest.fixture(scope="module", autouse=True)
def busy_cores():
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    yield
    for process in busy:
        process.kill()
        process.wait()


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    """A small corpus then has both kinds of merge, and several slices to pool."""
    monkeypatch.setattr(rounds, "COMMON_WORDS", 100)
    monkeypatch.setattr(rounds, "MAX_MISSED_TOKENS", 10_000)
    monkeypatch.setattr(cpu, "_POOLING_SLICE_TOKENS", (2000, 2000))


@pytest.fixture(scope="module")
def corpus(lee):
    """Labels, and a document of several pieces, make workers train the same document's row."""
    texts = [words for words, _ in lee[:150]]
    texts.append([word for words in texts[:70] for word in words])
    return [TaggedDocument(words, [f"d{n}", f"label{n % 3}"]) for n, words in enumerate(texts)]


def arrays(model):
    return model.wv.vectors, model.syn1neg, model.dv.vectors, *model.wv.expandos.values()


def trained_and_updated(corpus, **settings):
    model = JoSE(corpus[20:], seed=7, vector_size=20, epochs=2, batch_words=300, **settings)
    first = [each.copy() for each in arrays(model)]
    model.build_vocab(corpus[:20], update=True)
    model.train(corpus[:20], total_examples=20, epochs=2)
    return [*first, *arrays(model), model.infer_vectors(corpus[:5]), model.epoch_losses]


@pytest.mark.parametrize(
    "settings",
    [
        {"workers": 2},
        {"workers": 3},
        {"workers": 16},
        {"workers": 3, "shuffle": False},
        {"workers": 3, "share_negatives": False, "refine": False, "window": 2, "negative": 1},
        {"workers": 3, "document_vectors": False},
    ],
    ids=str,
)
def test_runs_repeat_while_the_cores_are_busy(corpus, settings):
    for first, second in zip(*(trained_and_updated(corpus, **settings) for _ in range(2))):
        assert_array_equal(first, second)


def test_what_every_worker_learns_is_kept(corpus):
    alone, together = (JoSE(corpus, seed=7, workers=n, batch_words=300) for n in (1, 4))
    assert together.epoch_losses[-1] == pytest.approx(alone.epoch_losses[-1], rel=0.1)
    similarities = [(each.dv.vectors @ each.dv.vectors.T).ravel() for each in (alone, together)]
    assert np.corrcoef(*similarities)[0, 1] > 0.9


def test_a_loaded_model_stays_repeatable(tmp_path):
    assert not JoSE().repeatable
    JoSE(seed=1).save(tmp_path / "model")
    assert JoSE.load(tmp_path / "model").repeatable


def test_an_error_in_one_job_ends_the_others(corpus, no_thread_left):
    class Failing(JoSE):
        def _do_train_job(self, job, alpha, inits):
            if job.worker == 1:
                raise ZeroDivisionError
            return super()._do_train_job(job, alpha, inits)

    with pytest.raises(ZeroDivisionError):
        Failing(corpus, seed=7, workers=3, batch_words=300)
