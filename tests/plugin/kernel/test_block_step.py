"""The block step on each instruction set against its oracle, and what its rules amount to."""

import block_oracle
import numpy as np
import pytest
from helpers import assert_on_sphere, small_model, topic_purity, topical_documents, train
from hypothesis import assume, given, settings
from kernel_cases import ONLY, WORDS, quick, random_case, seeds, train_on_degenerate_rows, unit_rows
from kernel_inputs import rule_of
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE
from gensim_jose.core.batch import Batch, offsets_of
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.rule import BlockRule
from gensim_jose.plugin.kernel.jose_inner import Kernel, RowCopies, normalise_rows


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


@pytest.mark.parametrize("size", [2, 7, 16, 50, 100, 128, 200, 300, 301])
@quick
@given(seeds)
def test_training_matches_the_oracle(back_end, size, seed):
    check_training(back_end, block_case(seed, size), seed)


@pytest.mark.parametrize("size", [7, 100])
@quick
@given(seeds)
def test_half_of_the_anchors_match_the_oracle(back_end, size, seed):
    check_training(back_end, block_case(seed, size), seed, halves_anchors=True)


@pytest.mark.parametrize(("size", "negatives"), [(1, 4), (1024, 4), (1023, 8), (22, 72)])
@settings(quick, max_examples=5)
@given(seeds)
def test_extreme_sizes_match_the_oracle(back_end, size, negatives, seed):
    check_training(back_end, block_case(seed, size, negatives), seed)


@quick
@given(seeds)
def test_a_call_on_its_own_copies_of_rows_ends_as_one_on_the_shared_rows(back_end, seed):
    cases = block_case(seed, 20), block_case(seed, 20)
    for case, own_rows in strict_zip(cases, (0, WORDS // 2)):
        kernel = back_end(case.rule, case.arrays, own_rows=own_rows)
        kernel.train(case.batch, np.arange(3, dtype=np.int64), 0.04, 0.01, seed)
        for matrix in case.arrays[:3]:
            normalise_rows(matrix, 0)
    for shared, own in strict_zip(cases[0].arrays[:3], cases[1].arrays[:3]):
        assert_allclose(own, shared, atol=1e-5)


@quick
@given(seeds)
def test_a_call_on_copies_changes_nothing_until_they_are_merged(back_end, seed):
    direct, copied, untouched = (block_case(seed, 20) for _ in range(3))
    call = direct.batch, np.arange(3, dtype=np.int64), 0.04, 0.01, seed
    back_end(direct.rule, direct.arrays).train(*call)
    kernel = back_end(copied.rule, copied.arrays)
    copies = RowCopies(kernel)
    copies.begin_round(np.ones(len(copied.arrays.documents), np.uint8), WORDS)
    kernel.train(*call, copies=copies)
    assert all(map(np.array_equal, copied.arrays[:3], untouched.arrays[:3]))
    copies.merge([copies], WORDS)
    assert all(map(np.array_equal, copied.arrays[:3], direct.arrays[:3]))


@settings(quick, max_examples=3)
@given(seeds)
def test_negatives_are_used_again_and_then_drawn_afresh(back_end, seed):
    case = block_case(seed, 7, length=900)
    # At this margin no pair sits on the hinge, and at these rates rounding does not build up.
    case.rule = case.rule._replace(window=1, shrink_windows=True, margin=5)
    case.arrays.keep[:] = 2**32 - 1
    for rates in (case.arrays.word_rates, case.arrays.context_rates, case.arrays.document_rates):
        rates /= 16
    kept = check_training(back_end, case, seed)
    assert kept / 2 > 2 * block_oracle.STEPS_DRAWN * block_oracle.USES_OF_A_DRAW


@quick
@given(seeds)
def test_the_oracle_descends_the_loss(seed):
    rule = block_case(seed, 5).rule
    rows = unit_rows(np.random.default_rng(seed), 9, 5).astype(float)
    close = block_oracle.closeness(rule, np.arange(3), np.arange(4))

    def slacks(at):
        return block_oracle.slacks(rule.margin, *np.split(at, [3, 7]))

    assume(np.abs(slacks(rows)).min() > 1e-4)
    up, down = block_oracle.pair_weights(close, slacks(rows))
    anchors, positives, negatives = np.split(rows, [3, 7])
    numeric = np.empty_like(rows)
    for index in np.ndindex(rows.shape):
        nudge = np.zeros_like(rows)
        nudge[index] = 1e-6
        ahead, behind = (np.maximum(slacks(at), 0) for at in (rows + nudge, rows - nudge))
        numeric[index] = np.sum(close[:, :, None] * (ahead - behind)) / 2e-6
    descent = [up @ positives - down @ negatives, up.T @ anchors, -down.T @ anchors]
    assert_allclose(np.vstack(descent), -numeric, atol=1e-6)


@pytest.mark.parametrize("shrink", [True, False])
@pytest.mark.parametrize("window", [1, 3, 7, 12])
def test_words_are_paired_as_often_as_in_word2vecs_window(window, shrink):
    case, length = block_case(0, 4, negatives=4), 9000
    block = case.rule.block._replace(fading=0)
    rule = case.rule._replace(window=window, shrink_windows=shrink, block=block)
    case.arrays.keep[:] = 2**32 - 1
    batch = Batch.untagged(np.zeros(length, np.int32), np.int64([0, length]))
    _, _, pairs = Kernel(rule, case.arrays, True).train(batch, ONLY, 0.04, 0.04, 1)
    assert pairs / 4 / length == pytest.approx(window if shrink else 2 * window, rel=0.01)


@pytest.mark.parametrize("alpha", [0.04, 1000])
def test_degenerate_rows_keep_a_direction(back_end, alpha):
    lengths = train_on_degenerate_rows(back_end, block_case(3, 7), 400, alpha)
    assert np.all((lengths > 1e-6) & (lengths < 1e6))


def test_normalising_spares_unit_rows_and_mends_the_rest(back_end):
    rows = np.float32([[0.6, 0.800001], [3, 4], [0, 0], [np.nan, 1], [1e30, 1e30]])
    first = rows[0].copy()
    normalise_rows(rows, 2e-5)
    assert_array_equal(rows[0], first)
    assert_allclose(rows[1:], [[0.6, 0.8], [1, 0], [1, 0], [1, 0]], atol=1e-6)


def test_blocks_are_the_default_but_not_the_papers():
    assert rule_of(JoSE()).block.negatives == 8
    for model in (JoSE.paper(), JoSE(share_negatives=False), JoSE(negative_step="cosine")):
        assert rule_of(model).block is None


@pytest.mark.parametrize(
    "arguments",
    [
        {"window": 0},
        {"window": 1},
        {"window": 40},
        {"window": 40, "shrink_windows": False},
        {"negative": 1},
        {"negative": 25},
        {"refine": False},
    ],
    ids=str,
)
def test_any_window_and_negative_learn(arguments):
    model = small_model(topical_documents(60, 100, words=50), vector_size=32, **arguments)
    assert_on_sphere(model)
    assert topic_purity(model.dv.vectors) > 0.95
    assert topic_purity(model.wv[[f"w{n % 4}_{n // 4}" for n in range(200)]]) > 0.8


def test_a_window_wider_than_any_document_learns_as_a_fitting_one_does():
    baskets = topical_documents(length=8)
    models = [small_model(baskets, window=window, shrink_windows=False) for window in (8, 50)]
    assert_array_equal(*(model.wv.vectors for model in models))


def test_every_value_of_negative_gives_its_own_model(documents):
    models = [small_model(documents, negative=negative) for negative in range(1, 6)]
    assert len({model.wv.vectors.tobytes() for model in models}) == 5


def test_frozen_rows_keep_their_bits(model, documents):
    before = model.wv.vectors.copy(), model.dv.vectors.copy()
    for vectors in (model.wv, model.dv):
        vectors.vectors_lockf = np.arange(len(vectors), dtype=np.float32) % 2
    train(model, documents)
    for vectors, earlier in strict_zip((model.wv, model.dv), before):
        assert_array_equal(vectors.vectors[::2], earlier[::2])
        assert (vectors.vectors[1::2] != earlier[1::2]).any(axis=1).all()
