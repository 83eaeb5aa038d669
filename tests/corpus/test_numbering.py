import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gensim_jose.corpus.hashing import hash_words
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.numbering import Numbering, number

# Equal words of several types, and unequal ones with the same hash or the same shortcut.
ALIKE = [1, 1.0, True, np.int64(1), "1", np.str_("1"), -1, -2, 1 + 2**18, 1 + 2**32, 2**61, None]
WORDS = st.lists(st.sampled_from(ALIKE) | st.text("ab", max_size=4), max_size=80)
ENOUGH_FOR_SHORTCUTS = ["filler"] * 2**17


def check(batches, numbering, index, expected_index):
    for words in batches:
        expected = [expected_index.setdefault(word, len(expected_index)) for word in words]
        assert numbering.number(words).tolist() == expected
    assert repr(index) == repr(expected_index)


@given(st.lists(WORDS), st.lists(WORDS))
def test_words_are_numbered_as_a_dict_would(early, late):
    index, expected_index = {"filler": 0}, {"filler": 0}
    numbering = Numbering(index, adds=True)
    check(early, numbering, index, expected_index)
    assert not numbering.number(ENOUGH_FOR_SHORTCUTS).any()
    check(late, numbering, index, expected_index)


@given(WORDS, st.lists(WORDS))
def test_a_known_vocabulary_is_looked_up_and_left_alone(known, batches):
    index = {word: number for number, word in enumerate(known)}
    numbering, before = Numbering(index), repr(index)
    for _ in ("without shortcuts", "with them"):
        for words in batches:
            assert numbering.number(words).tolist() == [index.get(word, -1) for word in words]
        assert (numbering.number(ENOUGH_FOR_SHORTCUTS) == -1).all()
    assert repr(index) == before


def test_only_a_long_run_keeps_shortcuts_and_only_to_known_words():
    known, unknown = "".join(["r", "ed"]), "".join(["bl", "ue"])
    numbering = Numbering({"red": 0})

    def references():
        return np.array([sys.getrefcount(known), sys.getrefcount(unknown)])

    before = references()
    numbering.number([known, unknown])
    assert (references() - before).tolist() == [0, 0]
    numbering.number([known, unknown, *ENOUGH_FOR_SHORTCUTS])
    assert (references() - before).tolist() == [1, 0]


def test_more_words_than_shortcuts_outlive_the_lists_that_brought_them():
    random, index = np.random.default_rng(0), {}
    batches = ([f"w{n}" for n in random.integers(400_000, size=50_000).tolist()] for _ in range(12))
    check(batches, Numbering(index, adds=True), index, {})


@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("earlier", [["red"] * 40, ENOUGH_FOR_SHORTCUTS], ids=["few", "many"])
def test_a_word_with_no_hash_is_refused(earlier, adds):
    with pytest.raises(TypeError, match="unhashable"):
        Numbering({}, adds).number([*earlier, ["apple"]])


def test_an_index_that_is_no_dict_is_refused():
    with pytest.raises(TypeError, match=r"dict.*list"):
        Numbering(["red"])


@settings(max_examples=20)
@given(st.booleans(), st.lists(st.lists(st.lists(st.text("abc", max_size=3))), max_size=3))
def test_appended_words_are_numbered_and_hashed_as_they_are_one_by_one(is_known, batches):
    index = {"a": 0, "bc": 1} if is_known else {}
    lexicon = Lexicon(dict(index) if is_known else None)
    for documents in [*batches, [ENOUGH_FOR_SHORTCUTS[:-9], ["a"] * 9], *batches, *batches]:
        words = [word for document in documents for word in document]
        ends = [lexicon.append(document) for document in documents]
        assert ends == np.cumsum(list(map(len, documents))).tolist()
        tokens, hashes = lexicon.take_appended(wants_hashes=True)
        assert np.array_equal(tokens, number(index, words, not is_known))
        assert np.array_equal(hashes, hash_words(words))
