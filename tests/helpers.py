import contextlib
import functools
import json
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.doc2vec import TaggedDocument
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.collection import listing
from gensim_jose.core.compat import strict_zip

SMALL = {"vector_size": 16, "min_count": 1, "sample": 0, "epochs": 4, "workers": 1}
TOPICS = 4
RELEASE_1 = Path(__file__).parent / "data" / "release-1"
RELEASE_2 = RELEASE_1.with_name("release-2")
RELEASE_3 = RELEASE_1.with_name("release-3")
each_release = pytest.mark.parametrize(
    "release", [RELEASE_1, RELEASE_2, RELEASE_3], ids=["1", "2", "3"]
)


def needs_posix(feature):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"Windows has no {feature}")


@contextlib.contextmanager
def temporary_folder():
    """On Windows, files that are still mapped stay behind."""
    folder = tempfile.mkdtemp()
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def topical_documents(count=60, length=30, tag=lambda number: number, prefix="w", seed=0, words=12):
    """Document n draws its words from topic n % TOPICS, which has words of its own."""
    random = np.random.default_rng(seed)
    return [
        TaggedDocument(
            [f"{prefix}{n % TOPICS}_{w}" for w in random.integers(words, size=length)], [tag(n)]
        )
        for n in range(count)
    ]


def small_model(documents=None, **settings):
    return JoSE(documents, **{**SMALL, **settings})


def train(model, documents, **options):
    return model.train(
        documents, **{"total_examples": len(documents), "epochs": model.epochs, **options}
    )


def matrices(model):
    return model.wv.vectors, model.syn1neg, model.dv.vectors


def assert_on_sphere(model):
    """A row with no known word may be zeros instead."""
    is_blank = model.dv.is_wordless & ~model.dv.vectors.any(axis=1)
    for matrix in (model.wv.vectors, model.syn1neg, model.dv.vectors[~is_blank]):
        assert_allclose(np.linalg.norm(matrix, axis=1), 1, atol=1e-4)


def assert_same_model(first, second):
    assert first.wv.index_to_key == second.wv.index_to_key
    assert first.dv.index_to_key == second.dv.index_to_key
    assert_array_equal(first.wv.expandos["count"], second.wv.expandos["count"])
    for ours, theirs in strict_zip(matrices(first), matrices(second)):
        assert_array_equal(ours, theirs)


@functools.cache
def released(release):
    """What a release made of the files that it stored."""
    return json.loads((release / "expected.json").read_text())


def assert_as_released(model, release, name, atol):
    """`atol` allows for another instruction set's rounding, where the model has trained on."""
    expected = released(release)[name]
    assert model.wv.index_to_key == expected["words"]
    assert model.wv.expandos["count"].tolist() == expected["counts"]
    assert json.loads(json.dumps(model.dv.index_to_key)) == expected["tags"]
    for attribute, values in expected["attributes"].items():
        if attribute not in ("is_finished", "is_in_pass"):  # version 0.3's notes on its training
            assert model.dv.expandos[attribute].tolist() == values
    rows = [np.float32(expected[key]) for key in ("wv", "syn1neg", "dv")]
    if name.startswith("resumed"):  # the blank line's row now ends as zeros
        rows[2][7] = 0
    if name.startswith("resumed") and release == RELEASE_1:
        # That release took window steps, and the rest of its run takes today's.
        assert model.pooling == "frequency"
        assert model.epoch_losses[0] == expected["epoch_losses"][0]
        assert len(model.epoch_losses) == len(expected["epoch_losses"])
        cosines = (stories := np.delete(model.dv.vectors, 7, axis=0)) @ stories.T - 2 * np.eye(18)
        assert_array_equal(cosines.argmax(axis=1) % 3, np.arange(18) % 3)
        return
    for matrix, stored in strict_zip(matrices(model), rows):
        assert_allclose(matrix, stored, atol=atol, rtol=0)
    assert_allclose(model.epoch_losses, expected["epoch_losses"], atol=atol, rtol=0)
    tokens = [model.tokenize(query) for query in released(release)["queries"]]
    assert tokens == expected["tokens"]
    assert_allclose(model.infer_vectors(tokens), expected["inferred"], atol=atol + 1e-5)


def previews_of(path):
    model = JoSE.load(path)
    return dict(zip(model.dv.index_to_key, listing.previews_of(model, model.dv.index_to_key)))


def copy_old_model(folder):
    """Copy a model of format 2 with its side file, and return both paths."""
    return [Path(shutil.copy(file, folder)) for file in sorted(RELEASE_2.glob("grown.model*"))]


def topic_purity(vectors):
    """The share of rows whose nearest other row has the same topic."""
    similarities = vectors @ vectors.T
    np.fill_diagonal(similarities, -2)
    return np.mean(similarities.argmax(axis=1) % TOPICS == np.arange(len(vectors)) % TOPICS)


# Chance is 0.25. With its small margin, the paper's rule is content long before topics are tight.
learns_topics = pytest.mark.parametrize(("make", "purity"), [(JoSE, 0.95), (JoSE.paper, 0.7)])


def assert_learns_topics(make, purity, **settings):
    model = make(topical_documents(60, 100, words=50), **{**SMALL, "vector_size": 32, **settings})
    assert_on_sphere(model)
    assert topic_purity(model.dv.vectors) > purity
    assert topic_purity(model.wv[[f"w{n % 4}_{n // 4}" for n in range(200)]]) > 0.8
    assert model.wv.most_similar([model.dv[3]])[0][0].startswith("w3_")
    assert len(model.epoch_losses) == 4
    assert 0 < min(model.epoch_losses) <= max(model.epoch_losses) < model.margin


class EachEpoch(CallbackAny2Vec):
    def __init__(self, function):
        self.on_epoch_end = function


def write_lines(path, documents):
    path.write_bytes("".join(" ".join(words) + "\n" for words, _ in documents).encode())
    return path


def python_command(code, *arguments):
    """Run code in a new process that can import these helpers."""
    prelude = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\nfrom helpers import *\n"
    )
    return [sys.executable, "-c", prelude + textwrap.dedent(code), *map(str, arguments)]


def run_python(code, *arguments, **options):
    result = subprocess.run(
        python_command(code, *arguments), capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout
