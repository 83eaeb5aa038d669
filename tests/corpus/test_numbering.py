import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gensim_jose.corpus.numbering import Numbering

# Equal words of several types, and unequal ones with the same hash or the same shortcut.
ALIKE = [1, 1.0, True, np.int64(1), "1", np.str_("1"), -1, -2, 1 + 2**18, 1 + 2**32, 2**61, None]


def check(batches):
    numbering, index = Numbering(), {}
    for words in batches:
        expected = [index.setdefault(word, len(index)) for word in words]
        assert numbering.number(words).tolist() == expected
    assert len(numbering) == len(index)
    assert list(map(repr, numbering)) == list(map(repr, index))


@given(st.lists(st.lists(st.sampled_from(ALIKE) | st.text("ab", max_size=4), max_size=80)))
def test_words_are_numbered_as_a_dict_would(batches):
    check(batches)


def test_more_words_than_shortcuts_outlive_the_lists_that_brought_them():
    random = np.random.default_rng(0)
    check([f"w{n}" for n in random.integers(400_000, size=50_000).tolist()] for _ in range(12))


def test_a_word_with_no_hash_is_refused():
    with pytest.raises(TypeError, match="unhashable"):
        Numbering().number(["red"] * 40 + [["apple"]])
