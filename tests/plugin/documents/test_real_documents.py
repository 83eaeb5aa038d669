"""Only real documents come back, and the ones that were asked for."""

import copy
import pickle

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.models.doc2vec import TaggedDocument
from helpers import RELEASE_1, small_model, topical_documents, train
from numpy.testing import assert_array_equal

from gensim_jose import JoSE
from gensim_jose.topics import find_topics


@pytest.fixture(scope="module")
def spaced(lee):
    """Even tags are stories. Odd ones are blank, or hold one rare word."""
    texts = [words for n in range(60) for words in (lee[n].words, [f"rare{n}"] * (n % 2))]
    return JoSE([TaggedDocument(words, [n]) for n, words in enumerate(texts)], workers=1)


COPIES = {
    "itself": lambda model: model.dv,
    "pickled": lambda model: pickle.loads(pickle.dumps(model)).dv,
    "deep copy": lambda model: copy.deepcopy(model).dv,
    "copy of dv": lambda model: copy.copy(model.dv),
    "deep copy of dv": lambda model: copy.deepcopy(model.dv),
}


@pytest.mark.parametrize("dv_of", COPIES.values(), ids=COPIES)
def test_a_wordless_document_is_never_a_result(spaced, dv_of):
    dv, stories = dv_of(spaced), set(range(0, 120, 2))
    assert {tag for tag, _ in dv.most_similar([dv[1]], topn=500)} == stories
    assert {tag for tag, _ in dv.most_similar_cosmul([dv[1]], topn=500)} == stories
    assert len(dv.similar_by_vector(dv[1], topn=7)) == 7
    assert set(dv.closer_than(0, dv.most_similar(0, topn=99)[-1][0])) <= stories


def test_wordless_documents_are_zeros(spaced, caplog):
    assert not spaced.dv.vectors[1::2].any()
    spaced.dv.most_similar(1)
    assert "the document 1 has no known word" in caplog.text


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:gensim.models")  # for zero rows
def test_plain_keyed_vectors_can_grow_after_a_search(spaced, tmp_path):
    spaced.dv.most_similar(0)
    spaced.dv.save(tmp_path / "dv")
    plain = KeyedVectors.load(str(tmp_path / "dv"))
    plain["new"] = plain[2]
    assert plain.most_similar(2)[0][0] == "new"


def test_a_released_model_s_wordless_documents_are_no_results():
    dv = JoSE.load(RELEASE_1 / "grown.model", mmap="r").dv
    found = {tag for tag, _ in dv.most_similar([dv[7]], topn=99)}
    assert set(dv.index_to_key) - found == {7, ("post", 1)}


def test_a_wordless_document_that_is_given_a_vector_is_found(spaced):
    dv = copy.deepcopy(spaced).dv
    dv[1] = dv[0]
    assert dv.most_similar(0)[0][0] == 1


def test_topics_say_how_many_documents_they_leave_out(spaced, caplog):
    assert sum(topic.size for topic in find_topics(spaced, 3)) == 60
    assert "60 documents have no known word" in caplog.text


LABELLED = {
    "label last": lambda n: [n, f"class {n % 4}"],
    "label first": lambda n: [f"class {n % 4}" if n else "once", n],
    "a label used once": lambda n: [n, "once" if n == 5 else "sport"],
}


def members(model):
    return {model.dv.index_to_key[row] for topic in find_topics(model, 4) for row in topic.rows}


@pytest.mark.parametrize("tags", LABELLED.values(), ids=LABELLED)
def test_labels_are_not_documents(documents, tags):
    labelled = [TaggedDocument(words, tags(n)) for words, (n,) in documents]
    model = small_model(labelled)
    assert members(model) == set(range(60))
    model.build_vocab(labelled, update=True)
    model.add_documents(TaggedDocument(["w0_0"], [n, "new label"]) for n in (100, 101))
    assert members(model) == {*range(60), 100, 101}


def test_a_document_that_comes_alone_is_never_taken_for_its_label(documents):
    model = small_model([TaggedDocument(words, ["sport", n]) for words, (n,) in documents])
    model.add_documents([TaggedDocument(["w0_0"], ["new label", 60])])
    more = [TaggedDocument(["w0_0"], ["sport", 61])]
    model.build_vocab(more, update=True)
    train(model, more)
    assert {60, 61} <= members(model)
    assert "sport" not in members(model)


def test_a_shared_tag_that_stands_alone_is_a_document():
    model = small_model(topical_documents(tag=lambda n: f"author {n % 8}"))
    assert len(members(model)) == 8


def test_an_int_is_a_document_before_it_is_a_word_s_position(model):
    assert_array_equal(model[3], model.dv[3])
    assert_array_equal(model[[3, "w0_0"]], [model.dv[3], model.wv["w0_0"]])
    assert_array_equal(model.wv[3], model.wv.vectors[3])
    with pytest.raises(KeyError):
        model[60]


@pytest.mark.parametrize("kind", [int, np.int64])
def test_an_int_word_that_was_too_rare_is_absent(kind):
    documents = [TaggedDocument(list(map(kind, [0, 1, 7, 9] * 3 + [2])), ["a"])]
    model = small_model(documents, min_count=2)
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert 2 not in each.wv
        with pytest.raises(KeyError):
            each.wv[2]
    more = [TaggedDocument([2, 2], ["b"])]
    model.build_vocab(more, update=True)
    train(model, more)
    assert [model.wv.get_vecattr(word, "count") for word in (0, 1, 7, 9, 2)] == [3, 3, 3, 3, 3]
