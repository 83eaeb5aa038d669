"""The quick choice of words is gensim's."""

from unittest import mock

from gensim.models import Word2Vec
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from gensim_jose import JoSE


@settings(max_examples=60)
@given(
    st.lists(st.integers(1, 9) | st.integers(1, 10**6), min_size=1, max_size=20),
    st.sampled_from([1, 2.5, 5]),
    st.sampled_from([0, 1e-3, 0.2, 30]),
    st.booleans(),
)
def test_the_same_words_counts_and_report(counts, min_count, sample, is_sorted):
    models = [
        make(min_count=min_count, sample=sample, sorted_vocab=is_sorted)
        for make in (JoSE, Word2Vec)
    ]
    for model in models:
        model.raw_vocab = {f"w{number}": count for number, count in enumerate(counts)}
    ours, theirs = models
    expected = theirs.prepare_vocab()
    if not len(theirs.wv):
        return
    with mock.patch.object(Word2Vec, "prepare_vocab", side_effect=AssertionError):
        report = ours.prepare_vocab()
    estimate = expected.pop("downsample_total")
    assert report.pop("downsample_total") == approx(estimate, abs=1, rel=0.01)
    assert report == expected
    assert (ours.wv.index_to_key, ours.wv.key_to_index) == (
        theirs.wv.index_to_key,
        theirs.wv.key_to_index,
    )
    assert ours.wv.expandos["count"].tolist() == theirs.wv.expandos["count"].tolist()
    assert (ours.effective_min_count, ours.raw_vocab) == (min_count, {})
