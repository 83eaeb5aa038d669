"""Random cases for the block step, which the CPU and the GPU must train as the oracle does."""

import block_oracle
import numpy as np
import pytest
from hypothesis import assume
from kernel_cases import WORDS, random_case
from numpy.testing import assert_allclose

from gensim_jose.core.batch import Batch, offsets_of
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.rule import BlockRule


def block_case(seed, size, negatives=None, length=None):
    """Three documents, which may be empty and have any number of tags."""
    case, random = random_case(seed, size, True), np.random.default_rng([seed, 1])
    block = BlockRule(
        negatives=negatives or random.choice([4, 8, 12]),
        pair_weight=0.25,
        damping=0.65,
        fading=random.choice([0, 0.5]),
        short_length=random.choice([0, 50]),
    )
    case.rule = case.rule._replace(window=random.choice([0, 1, 3, 7, 7, 20]), block=block)
    lengths = [length or random.integers(1, 40), *random.integers(0, 12, 2)]
    tags = [random.permutation(3)[: random.choice([0, 1, 1, 1, 3])] for _ in lengths]
    case.batch = Batch(
        random.integers(-1, WORDS, sum(lengths), np.int32),
        offsets_of(lengths),
        np.concatenate(tags).astype(np.int64),
        offsets_of(list(map(len, tags))),
    )
    return case


def check_training(make_kernel, case, seed, halves_anchors=False):
    reference = block_oracle.BlockOracle(case.rule, case.arrays, seed, halves_anchors)
    reference.train(case.batch, 0.04, 0.01)
    # Rounding decides a pair that sits on the hinge, and all later steps then differ.
    assume(np.abs(reference.slacks).min(initial=1) > 5e-6)
    kernel = make_kernel(case.rule, case.arrays)
    order = np.arange(3, dtype=np.int64)
    kept, loss, pairs = kernel.train(case.batch, order, 0.04, 0.01, seed, halves_anchors)
    assert kept == reference.kept
    assert (loss, pairs) == pytest.approx((reference.loss, reference.pairs), rel=1e-4, abs=1e-4)
    for ours, expected in strict_zip(case.arrays[:3], reference.w[:3]):
        assert_allclose(ours, expected, atol=2e-5)
    return kept


def check_a_long_document(back_end, seed):
    case = block_case(seed, 7, length=900)
    # At this margin no pair sits on the hinge, and at these rates rounding does not build up.
    case.rule = case.rule._replace(window=1, shrink_windows=True, margin=5)
    case.arrays.keep[:] = 2**32 - 1
    for rates in (case.arrays.word_rates, case.arrays.context_rates, case.arrays.document_rates):
        rates /= 16
    kept = check_training(back_end, case, seed)
    assert kept / 2 > 2 * block_oracle.STEPS_DRAWN * block_oracle.USES_OF_A_DRAW
