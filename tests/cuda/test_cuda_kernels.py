"""The CUDA kernels' arithmetic, on the CPU's cases."""

import ctypes
import importlib.util
from pathlib import Path

import numpy as np
import pytest
from block_cases import block_case, check_a_long_document, check_training
from hypothesis import given, settings
from kernel_cases import ONLY, WORDS, quick, seeds, train_on_degenerate_rows
from numpy.testing import assert_allclose

from gensim_jose.core.batch import Batch, offsets_of
from gensim_jose.cuda import source
from gensim_jose.jose_inner import Kernel

MATRICES = "words", "contexts", "documents"
few = settings(quick, max_examples=5)


class OnGpu:
    """Has the methods of the CPU's ``Kernel``."""

    def __init__(self, rule, weights):
        from gensim_jose.cuda import kernel, loads

        self.kernel, self.slices = kernel.GpuKernel(rule, weights), kernel.Slices
        self.load = lambda batch: loads.Load.of([batch], len(weights.words), len(weights.documents))

    def train(self, batch, order, first_alpha, last_alpha, seed, halves_anchors=False):
        sizes, alphas = np.int64([batch.lengths[order].sum()]), np.array([first_alpha, last_alpha])
        slices = self.slices(
            order, np.int64([0, len(order)]), sizes, alphas * 1.0, np.uint64([seed])
        )
        self.kernel.train(self.load(batch), slices, halves_anchors, 1)
        self.kernel.download(MATRICES)
        return self.kernel.take_results()

    def gather(self, batch, order, pooled_weight, keep, sums, seed):
        sums[:], total = self.kernel.gather([(self.load(batch), order)], pooled_weight, keep, seed)
        return total

    def finish(self, batch, order):
        self.kernel.finish(self.load(batch.take(order)))
        self.kernel.download(MATRICES)


@pytest.mark.parametrize(("size", "has_shared_rows"), [(100, True), (1023, False)])
def test_the_source_compiles_with_nvrtc(size, has_shared_rows):
    package = importlib.util.find_spec("nvidia")
    folders = package.submodule_search_locations if package else []
    found = [path for folder in folders for path in Path(folder).glob("*/lib/libnvrtc.so.*")]
    if not found:
        pytest.skip("needs NVRTC, from NVIDIA's wheel for Linux")
    ctypes.CDLL(str(next(found[0].parent.glob("libnvrtc-builtins.so.*"))))
    nvrtc, program = ctypes.CDLL(str(found[0])), ctypes.c_void_p()
    text = source.text(size, has_shared_rows).encode()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, b"jose.cu", 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=sm_75"))
    log = ctypes.create_string_buffer(1 << 20)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert (status, log.value.decode()) == (0, "")


@pytest.mark.parametrize("halves_anchors", [False, True])
@pytest.mark.parametrize("size", [7, 50, 100])
@quick
@given(seeds)
def test_training_matches_the_oracle(cupy, size, halves_anchors, seed):
    check_training(OnGpu, block_case(seed, size), seed, halves_anchors)


# The last has too many rows for any shared memory.
@pytest.mark.parametrize(("size", "negatives"), [(1, 4), (100, 40), (200, 8), (1024, 72)])
@few
@given(seeds)
def test_extreme_sizes_match_the_oracle(cupy, size, negatives, seed):
    check_training(OnGpu, block_case(seed, size, negatives), seed)


@settings(quick, max_examples=2)
@given(seeds)
def test_negatives_are_used_again_and_then_drawn_afresh(cupy, seed):
    check_a_long_document(OnGpu, seed)


@pytest.mark.parametrize("alpha", [0.04, 1000])
def test_degenerate_rows_keep_a_direction(cupy, alpha):
    lengths = train_on_degenerate_rows(OnGpu, block_case(3, 7), 400, alpha)
    assert np.all((lengths > 1e-6) & (lengths < 1e6))


@pytest.mark.parametrize(("bag_size", "neighbours"), [(0, 1), (4, 4), (12, WORDS)])
def test_a_bag_pairs_its_words_wherever_they_stand(cupy, bag_size, neighbours):
    """Only word 0 has a context, so the words that move towards it are those that it has met."""
    case = block_case(0, 50)
    block = case.rule.block._replace(damping=0)
    rule = case.rule._replace(
        window=1, shrink_windows=False, bag_size=bag_size, block=block,
        margin=5, negative_rate=0, document_weight=0,
    )  # fmt: skip
    case.arrays.keep[:], case.arrays.word_rates[:], case.arrays.context_rates[:] = 2**32 - 1, 1, 0
    case.arrays.contexts[1:] = 0
    before, tokens = case.arrays.words.copy(), np.tile(np.arange(WORDS, dtype=np.int32), 60)
    batch = Batch.untagged(tokens, offsets_of([WORDS] * 60))
    OnGpu(rule, case.arrays).train(batch, np.arange(60), 0.04, 0.04, 1)
    moved = np.flatnonzero(np.abs(case.arrays.words - before).max(axis=1) > 1e-4)
    # The last word of one bag stands beside the first of the next.
    assert moved.tolist() == {1: [1], 4: [*range(1, 8)], WORDS: [*range(1, WORDS)]}[neighbours]


@pytest.mark.parametrize("size", [7, 200])
@pytest.mark.parametrize("pooled_weight", [0, 4])
@settings(quick, max_examples=10)
@given(seeds)
def test_the_passes_after_the_epochs_match_the_cpus(cupy, size, pooled_weight, seed):
    keep = np.random.default_rng(seed).choice(np.uint32([0, 2**32 - 1]), WORDS)
    results = []
    for make in (OnGpu, lambda *given: Kernel(*given, True)):
        case, order = block_case(seed, size, length=1 + seed % 300), np.arange(3)
        kernel, sums = make(case.rule, case.arrays), np.zeros((WORDS, size + 1), np.float32)
        total = kernel.gather(case.batch, order, pooled_weight, keep, sums, seed)
        kernel.finish(case.batch, order)
        results.append(np.concatenate([total, sums.ravel(), case.arrays.documents.ravel()]))
    assert_allclose(*results, atol=1e-5)


def test_each_word_joins_its_own_share_of_the_documents(cupy):
    case, count = block_case(0, 7), 1500
    tokens = np.tile(np.arange(WORDS, dtype=np.int32), count)
    batch, shares = Batch.untagged(tokens, offsets_of([WORDS] * count)), np.linspace(0, 1, WORDS)
    sums, keep = np.empty((WORDS, 8), np.float32), (shares * (2**32 - 1)).astype(np.uint32)
    total = OnGpu(case.rule, case.arrays).gather(batch, np.arange(count), 4, keep, sums, 1)
    assert total[-1] == sums[-1, -1] == count
    assert_allclose(sums[:, -1] / count, shares, atol=0.05)


@pytest.mark.parametrize(("token", "tag"), [(WORDS, 0), (0, 3)])
def test_rows_beyond_the_model_are_refused(cupy, token, tag):
    case = block_case(0, 7)
    batch = Batch(np.int32([token]), np.int64([0, 1]), np.int64([tag]), np.int64([0, 1]))
    with pytest.raises(ValueError, match="rows that the model does not have"):
        OnGpu(case.rule, case.arrays).train(batch, ONLY, 0.04, 0.04, 1)
