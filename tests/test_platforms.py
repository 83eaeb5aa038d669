"""A model that was saved on one platform loads on every other, and infers the same.

To add this platform's model:  python tests/test_platforms.py tests/data/platforms
"""

import json
import platform
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_on_sphere
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.plugin.kernel.jose_inner import instruction_set

FOLDER = Path(__file__).parent / "data" / "platforms"
THEMES = ["Café bread soup salt oven 北京", "orbit moon launch Мир crew", "goal pitch team cup"]
QUERIES = ["CAFÉ, soup & salt!", "Moon-launch: Мир", "launchs", "北京 goal goal cup"]


def texts():
    random = np.random.default_rng(0)
    return [" ".join(random.choice(THEMES[n % 3].split(), 12)) for n in range(18)]


def results(model):
    tokens = [model.tokenize(query) for query in QUERIES]
    return {
        "words": model.wv.index_to_key,
        "wv": model.wv.vectors.tolist(),
        "dv": model.dv.vectors.tolist(),
        "pooled": model.infer_vectors(tokens).tolist(),
        "stepped": model.infer_vectors(tokens, epochs=5).tolist(),
    }


@pytest.mark.parametrize("mmap", [None, "r"])
@pytest.mark.parametrize("name", ["linux-x86_64", "linux-aarch64", "windows-amd64"])
def test_another_platform_s_model_loads_infers_the_same_and_trains(name, mmap):
    expected = json.loads((FOLDER / f"{name}.json").read_bytes())
    model = JoSE.load(FOLDER / f"{name}.model", mmap=mmap)
    found = results(model)
    for exact in ("words", "wv", "dv"):
        assert_array_equal(found[exact], expected[exact])
    for inferred in ("pooled", "stepped"):
        assert_allclose(np.linalg.norm(found[inferred], axis=1), 1, atol=1e-5)
        assert_allclose(found[inferred], expected[inferred], atol=1e-5, rtol=0)
    model.add_documents(QUERIES)
    model.train(texts(), total_examples=18, epochs=1)
    assert_on_sphere(model)


if __name__ == "__main__":
    stem = Path(sys.argv[1], f"{platform.system()}-{platform.machine()}".lower())
    model = JoSE(texts(), vector_size=20, min_count=1, workers=1, subwords=True)
    model.save(f"{stem}.model", separately=["syn1neg"])
    origin = {"numpy": np.__version__, "instructions": instruction_set()}
    Path(f"{stem}.json").write_text(json.dumps(origin | results(model)))
