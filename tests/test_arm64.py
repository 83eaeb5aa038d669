"""The NEON steps, cross-compiled and run under qemu-user. Set GENSIM_JOSE_TEST_ARM64=1."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import block_oracle
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

HERE = Path(__file__).parent
RULE = {"margin": 0.3, "document_weight": 0.75, "negative_rate": 1}
pytestmark = pytest.mark.skipif(
    not os.environ.get("GENSIM_JOSE_TEST_ARM64"), reason="needs a cross-compiler; see the module"
)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path, simd = tmp_path_factory.mktemp("arm64") / "one_step", HERE.parent / "gensim_jose" / "simd"
    flags = ["-O3", "-fno-math-errno", "-Wall", "-Werror", "-static", "-I", simd, "-o", path]
    subprocess.run(
        ["aarch64-linux-gnu-gcc", *flags, HERE / "one_step.c", *simd.glob("*.c"), "-lm"], check=True
    )
    return path


def window_step(rows, tokens, negatives):
    rule = SimpleNamespace(**RULE, pair_weight=0.5, cosine_negatives=len(tokens) == 1)
    oracle.step(rule, rows, [0.04] * 12, tokens, negatives, rows[12], 0.04, rows[24], 0.04)


def block_step(rows, tokens, negatives):
    block = SimpleNamespace(pair_weight=0.25, damping=0.65, fading=0.5)
    rule, ones = SimpleNamespace(**RULE, window=7, block=block), np.ones(12)
    w = SimpleNamespace(words=rows[:12], contexts=rows[12:24], word_rates=ones, context_rates=ones)
    places = np.arange(min(len(tokens), 8))
    block_oracle.step(rule, w, tokens, places, negatives, 0.3, 0.04, rows[24], 0.04)


@pytest.mark.parametrize(
    ("step", "positives", "negatives"),
    [
        *((window_step, *counts) for counts in [(1, 1), (3, 2), (11, 6)]),
        *((block_step, *counts) for counts in [(2, 4), (8, 8), (11, 12)]),
    ],
)
@pytest.mark.parametrize("size", [1, 7, 50, 100, 300, 301])
def test_neon_matches_the_oracle(program, size, step, positives, negatives):
    for seed in range(5):
        random = np.random.default_rng(seed)
        rows = block_oracle.unit(random.normal(size=(25, size)))
        chosen = random.integers(12, size=positives + negatives)
        numbers = [int(step is block_step), size, positives, negatives, *chosen, *rows.ravel()]
        name, *found = subprocess.check_output(
            ["qemu-aarch64", program], input=" ".join(map(str, numbers)), text=True
        ).split()
        step(rows, *np.split(chosen, [positives]))
        rows[0] += 2 * rows[1]
        assert name == "neon"
        assert_allclose(np.array(found, float), rows.ravel(), atol=2e-6)
