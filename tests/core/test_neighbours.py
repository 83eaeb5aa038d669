import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose.core.neighbours import nearest


@pytest.mark.parametrize(("among", "count"), [(3, 5), (40, 15), (1009, 1), (1009, 15), (5000, 61)])
def test_the_nearest_are_those_of_a_full_sort(among, count):
    random = np.random.default_rng(0)
    vectors, others = (random.normal(size=(n, 8)) for n in (300, among))
    places, cosines = nearest(vectors, others, count)
    assert_array_equal(places, np.argsort(-(vectors @ others.T))[:, :count])
    assert_allclose(cosines, -np.sort(-(vectors @ others.T))[:, :count], atol=1e-5)
