"""No sequence of calls, and nothing put into a model's arrays, may crash the interpreter."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import (
    EachEpoch,
    assert_on_sphere,
    assert_same_model,
    small_model,
    temporary_folder,
    train,
)
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(bytearray(1) + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


HARMLESS = {
    "float64": lambda a: a.astype(np.float64),
    "big-endian": lambda a: a.astype(">f4"),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "misaligned": misaligned,
    "list": lambda a: a.tolist(),
}
HARMFUL = {
    "short": lambda a: a[:-1],
    "long": lambda a: np.concatenate([a, a]),
    "narrow": lambda a: a[..., :-1],
    "flat": lambda a: a.reshape(1, -1).ravel()[1:],
    "empty": lambda a: a[:0],
    "none": lambda a: None,
    "text": lambda a: np.full(a.shape, "x"),
    "nan": lambda a: np.full(a.shape, np.nan, np.float32),
    "huge": lambda a: np.full(a.shape, np.inf, np.float32),
}
MATRICES = ["wv.vectors", "syn1neg", "dv.vectors"]


def damage(model, name, change):
    owner, _, attribute = name.rpartition(".")
    owner = getattr(model, owner) if owner else model
    setattr(owner, attribute, change(getattr(owner, attribute)))


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_the_same_numbers_in_another_form_give_the_same_model(model, documents, name, change):
    expected = small_model(documents)
    damage(model, name, change)
    assert_array_equal(model.infer_vectors(documents), expected.infer_vectors(documents))
    for each in (model, expected):
        train(each, documents)
    assert_same_model(model, expected)


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("change", HARMFUL.values(), ids=HARMFUL)
def test_a_damaged_matrix_is_named(model, documents, name, change):
    damage(model, name, change)
    with pytest.raises(ValueError, match=name):
        train(model, documents)
    with contextlib.suppress(ValueError):
        assert np.isfinite(model.infer_vectors(documents)).all()


@pytest.mark.parametrize("change", HARMFUL.values(), ids=HARMFUL)
def test_a_callback_that_damages_the_model_ends_in_an_error(model, documents, change):
    with pytest.raises(ValueError, match="syn1neg"):
        train(model, documents, callbacks=[EachEpoch(lambda m: damage(m, "syn1neg", change))])


def test_keys_that_point_outside_the_matrix_are_refused(model, documents, no_thread_left):
    model.wv.key_to_index["w0_0"] = 10**6
    with pytest.raises(ValueError, match="does not have"):
        train(model, documents)
    with pytest.raises(ValueError, match="does not have"):
        model.infer_vector(["w0_0"])


def test_rows_of_any_length_are_brought_to_the_sphere(model, documents):
    model.wv.vectors *= np.resize(np.float32([0, 1e-30, 7, 1e15]), 48)[:, None]
    train(model, documents)
    assert_on_sphere(model)


texts = st.lists(st.sampled_from("abcdefghij"), max_size=12)
tags = st.integers(-2, 12) | st.sampled_from("xyz")
corpora = st.lists(st.builds(TaggedDocument, texts, st.lists(tags, max_size=2)), max_size=5)


class Calls(RuleBasedStateMachine):
    @initialize(
        size=st.sampled_from([1, 3, 17]),
        window=st.integers(0, 3),
        workers=st.integers(1, 3),
        flags=st.fixed_dictionaries(
            dict.fromkeys(["shuffle", "share_negatives", "refine"], st.booleans())
        ),
    )
    def create(self, size, window, workers, flags):
        self.model = small_model(
            vector_size=size, window=window, workers=workers, epochs=1, **flags
        )
        self.build([])

    @rule(corpus=corpora)
    def build(self, corpus):
        self.model.build_vocab([TaggedDocument(["a"], ["first"]), *corpus])
        self.tags = {"first"}.union(*(document.tags for document in corpus))

    @rule(corpus=corpora)
    def update(self, corpus):
        earlier = list(self.tags)
        before = self.model.dv[earlier]
        self.model.build_vocab(corpus, update=True)
        self.tags.update(*(document.tags for document in corpus))
        assert_array_equal(self.model.dv[earlier], before)

    @rule(corpus=corpora)
    def train(self, corpus):
        dv = self.model.dv
        others = [dv.get_index(tag) for tag in self.tags.difference(*(d.tags for d in corpus))]
        before = dv.vectors[others]
        assert train(self.model, corpus)[1] == sum(len(document.words) for document in corpus)
        if not dv.pending_pooling:  # else they are all pooled again
            assert_array_equal(dv.vectors[others], before)

    @rule(words=texts, tag=tags)
    def add(self, words, tag):
        with (
            pytest.raises(ValueError, match="no new tag")
            if tag in self.tags
            else contextlib.nullcontext()
        ):
            self.model.add_documents([TaggedDocument(words, [tag])])
        self.tags.add(tag)

    @rule(mmap=st.sampled_from([None, "r", "c"]), words=texts)
    def save_and_load(self, mmap, words):
        with temporary_folder() as folder:
            self.model.save(Path(folder, "model"))
            saved, self.model = self.model, JoSE.load(Path(folder, "model"), mmap=mmap)
        assert_same_model(self.model, saved)
        assert_array_equal(self.model.infer_vector(words), saved.infer_vector(words))

    @invariant()
    def every_tag_has_its_own_unit_row(self):
        dv = self.model.dv
        assert_on_sphere(self.model)
        assert sorted(map(dv.get_index, self.tags)) == np.flatnonzero(dv.is_in_use).tolist()
        assert_allclose(dv.most_similar("first", topn=None), dv.vectors @ dv["first"], atol=1e-4)


TestCalls = Calls.TestCase
TestCalls.settings = settings(max_examples=40, stateful_step_count=12)
