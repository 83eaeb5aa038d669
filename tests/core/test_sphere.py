"""Starting vectors."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gensim_jose.core import sphere


@pytest.mark.parametrize("threads", [1, 3])
def test_random_rows_are_one_stream_of_numbers_on_any_number_of_threads(threads):
    rows = np.empty((40_000, 7), np.float32)
    sphere.fill_random(rows, [1, 2], 0, threads)
    expected = np.random.default_rng([1, 2]).random(rows.shape, np.float32) - np.float32(0.5)
    sphere.normalise(expected)
    assert_array_equal(rows, expected)
