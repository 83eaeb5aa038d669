"""The window step and pooling against their oracle, and that against finite differences."""

import kernel_inputs as weights
import numpy as np
import oracle
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from kernel_cases import ONLY, WORDS, quick, random_case, seeds, train_on_degenerate_rows, unit_rows
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.core import sphere
from gensim_jose.core.batch import Batch
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.rule import Weights
from gensim_jose.plugin.kernel.jose_inner import Kernel, alias_table


def assume_no_close_call(reference):
    """Rounding decides a pair that sits on the hinge, and all later steps then differ."""
    assume(np.abs(reference.slacks).min(initial=1) > 2e-5)


def check_training(back_end, case, seed):
    reference, batch = case.oracle, case.batch
    documents = [
        (reference.w.documents[tag], reference.w.document_rates[tag]) for tag in batch.tags
    ]
    reference.walk(batch.tokens, documents, 0.04, 0.01)
    assume_no_close_call(reference)
    kept, loss, pairs = back_end(case.rule, case.arrays).train(batch, ONLY, 0.04, 0.01, seed)
    assert (kept, pairs) == (reference.kept, len(reference.slacks))
    assert loss == pytest.approx(np.maximum(reference.slacks, 0).sum(), rel=1e-4, abs=1e-5)
    for ours, expected in strict_zip(case.arrays[:3], reference.w[:3]):
        assert_allclose(ours, expected, atol=2e-5)


@pytest.mark.parametrize("shared", [True, False], ids=["shared", "paper"])
@pytest.mark.parametrize("size", [1, 7, 50, 100, 300, 301])
@quick
@given(seeds)
def test_training_matches_the_oracle(back_end, size, shared, seed):
    check_training(back_end, random_case(seed, size, shared), seed)


@pytest.mark.parametrize(("size", "negatives"), [(1024, 1), (1023, 5), (22, 70)])
@settings(quick, max_examples=5)
@given(seeds)
def test_extreme_sizes_match_the_oracle(back_end, size, negatives, seed):
    check_training(back_end, random_case(seed, size, True, negatives), seed)


@pytest.mark.parametrize("shared", [True, False], ids=["shared", "paper"])
@pytest.mark.parametrize("size", [7, 100])
@quick
@given(seeds)
def test_inference_matches_the_oracle(back_end, size, shared, seed):
    case = random_case(seed, size, shared)
    tokens = case.batch.tokens
    assume(tokens.max() >= 0)
    expected = case.oracle.infer(tokens, 1.5, 0.04, 0.01, 2)
    assume_no_close_call(case.oracle)
    before = [matrix.copy() for matrix in case.arrays[:3]]
    batch = Batch.untagged(tokens, case.batch.offsets)
    found = back_end(case.rule, case.arrays).infer(batch, np.float32([1.5]), 0.04, 0.01, 2, seed)
    assert_allclose(found[0], expected, atol=2e-5)
    for now, then in zip(case.arrays, before):
        assert_array_equal(now, then)


@quick
@given(seeds)
def test_the_finish_matches_the_oracle(seed):
    case = random_case(seed, 7, True)
    tokens, expected = case.batch.tokens, case.oracle.w.documents
    for tag in case.batch.tags:
        if case.arrays.document_rates[tag] and tokens.max() >= 0:
            share = min(len(tokens) / case.arrays.document_lengths[tag], 1)
            expected[tag] = case.oracle.blend(expected[tag], tokens, share)
    Kernel(case.rule, case.arrays, True).finish(case.batch, ONLY)
    sphere.normalise(case.arrays.documents)
    assert_allclose(case.arrays.documents, expected, atol=1e-5)


@quick
@given(seeds)
def test_the_oracle_descends_the_loss(seed):
    case = random_case(seed, 7, True)
    rule, positives, negatives = case.rule, [0, 1, 2], [3, 4]
    rows = np.vstack(
        [case.oracle.w.words[:5], case.oracle.w.contexts[0], case.oracle.w.documents[0]]
    )

    def slacks(at):
        return oracle.slacks(rule, at, positives, negatives, at[5], at[6])

    assume(np.abs(slacks(rows)).min() > 1e-4)
    up, down, pull = oracle.directions(rule, rows, positives, negatives, rows[5], rows[6])
    numeric = np.empty_like(rows)
    for index in np.ndindex(rows.shape):
        nudge = np.zeros_like(rows)
        nudge[index] = 1e-6
        ahead, behind = (np.maximum(slacks(at), 0).sum() for at in (rows + nudge, rows - nudge))
        numeric[index] = rule.pair_weight * (ahead - behind) / 2e-6
    assert_allclose(np.vstack([up, down, pull, rule.document_weight * pull]), -numeric, atol=1e-7)


def test_the_paper_model_is_equations_3_to_7():
    rule = weights.rule_of(JoSE.paper())
    assert (rule.window, rule.negatives, rule.margin, rule.share_negatives) == (10, 2, 0.15, False)
    assert rule.pooled_weight == 0
    other, u, v, d = unit_rows(np.random.default_rng(1), 4, 5).astype(float)
    assert 0.15 - v @ u - u @ d + v @ other + other @ d > 0

    def moved(x, g, multiplier):
        y = x + 0.04 * multiplier(x @ g / np.linalg.norm(g)) * (g - (x @ g) * x)
        return y / np.linalg.norm(y)

    expected = [
        moved(u, v + d, lambda cosine: 1 - cosine),
        moved(other, -(v + d), lambda cosine: -cosine),
        *(moved(x, u - other, lambda cosine: 1 - cosine) for x in (v, d)),
    ]
    words = np.array([u, other])
    oracle.step(rule, words, [0.04, 0.04], [0], [1], v, 0.04, d, 0.04)
    assert_allclose([*words, v, d], expected, atol=1e-12)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("alpha", [0.04, 1000])
def test_degenerate_rows_stay_on_the_sphere(back_end, shared, alpha):
    lengths = train_on_degenerate_rows(back_end, random_case(3, 7, shared), 40, alpha)
    assert_allclose(lengths, 1, atol=1e-4 if alpha < 1 else 1e-2)


@given(st.lists(st.floats(1e-6, 1e6), min_size=1, max_size=40))
def test_the_alias_table_holds_the_distribution(masses):
    table = alias_table(np.array(masses))
    stay = table[:, 0] / 2**32
    drawn = stay + np.bincount(table[:, 1], 1 - stay, len(masses))
    assert_allclose(drawn / len(masses), np.divide(masses, sum(masses)), atol=1e-8)


@pytest.mark.parametrize(
    "damage",
    [
        {"tokens": np.int32([0, WORDS])},
        {"offsets": np.int64([0, 3])},
        {"offsets": np.int64([-1, 2])},
        {"offsets": np.int64([0])},
        {"tags": np.int64([3])},
        {"tag_offsets": np.int64([0, 2])},
    ],
)
def test_a_batch_outside_the_model_is_refused(damage):
    case = random_case(0, 7, True)
    whole = Batch(np.int32([0, 1]), np.int64([0, 2]), ONLY, np.int64([0, 1]))
    kernel = Kernel(case.rule, case.arrays, True)
    kernel.train(whole, ONLY, 0.04, 0.04, 1)
    with pytest.raises(ValueError, match="does not have"):
        kernel.train(Batch(**{**vars(whole), **damage}), ONLY, 0.04, 0.04, 1)


@pytest.mark.parametrize("name", Weights._fields)
def test_arrays_that_disagree_are_refused(name):
    case = random_case(0, 7, True)
    with pytest.raises(ValueError, match="do not agree"):
        Kernel(case.rule, case.arrays._replace(**{name: getattr(case.arrays, name)[:-1]}))


def test_an_instruction_set_that_cannot_run_is_refused(monkeypatch):
    monkeypatch.setenv("GENSIM_JOSE_SIMD", "mmx")
    with pytest.raises(ValueError, match=r"GENSIM_JOSE_SIMD=mmx.*portable"):
        JoSE()


def test_importing_leaves_denormal_numbers_alone():
    assert np.float32(1e-38) / np.float32(100) > 0


def test_extras_of_another_shape_are_refused(back_end):
    case = random_case(0, 5, True)
    batch = Batch.untagged(case.batch.tokens, case.batch.offsets)
    for shape in [(0, 5), (1, 4)]:
        with pytest.raises(ValueError, match="agree in shape"):
            back_end(case.rule, case.arrays).infer(batch, [1], 0, 0, 0, 1, np.ones(shape, "f"))
