"""The NEON step, cross-compiled and run under qemu-user. Set GENSIM_JOSE_TEST_ARM64=1."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

HERE = Path(__file__).parent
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


@pytest.mark.parametrize(("positives", "negatives"), [(1, 1), (3, 2), (11, 6)])
@pytest.mark.parametrize("size", [1, 7, 50, 100, 300, 301])
def test_neon_matches_the_oracle(program, size, positives, negatives):
    rule = SimpleNamespace(
        margin=0.3,
        pair_weight=0.5,
        document_weight=0.75,
        negative_rate=1,
        cosine_negatives=positives == 1,
    )
    for seed in range(5):
        random = np.random.default_rng(seed)
        rows, chosen = (
            random.normal(size=(14, size)),
            random.integers(12, size=positives + negatives),
        )
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        numbers = " ".join(map(str, [size, positives, negatives, *chosen, *rows.ravel()]))
        name, *found = subprocess.check_output(
            ["qemu-aarch64", program], input=numbers, text=True
        ).split()
        oracle.step(
            rule, rows, [0.04] * 12, *np.split(chosen, [positives]), rows[12], 0.04, rows[13], 0.04
        )
        rows[0] += 2 * rows[1]
        assert name == "neon"
        assert_allclose(np.array(found, float), rows.ravel(), atol=2e-6)
