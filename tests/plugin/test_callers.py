"""The calls of libraries that build a Doc2Vec themselves."""

import pickle

import numpy as np
import pytest
from gensim.models import Doc2Vec
from gensim.scripts.word2vec2tensor import word2vec2tensor
from gensim.similarities.annoy import AnnoyIndexer
from helpers import topic_purity, topical_documents

from gensim_jose import JoSE

TOP2VEC = {
    "vector_size": 300,
    "min_count": 50,
    "window": 15,
    "sample": 1e-5,
    "dm": 0,
    "dbow_words": 1,
    "hs": 1,
}


@pytest.fixture(scope="module")
def corpus():
    return topical_documents(80, 1000)


@pytest.mark.filterwarnings("ignore:Call to deprecated")
def test_top2vec(corpus):
    model = pickle.loads(pickle.dumps(JoSE(documents=corpus, **TOP2VEC, negative=0, epochs=40)))
    assert (model.hs, model.negative) == (0, JoSE().negative)
    assert not hasattr(model, "syn1")
    assert model.docvecs is model.dv
    documents = model.dv.get_normed_vectors()
    assert topic_purity(documents) == 1
    nearest = (model.wv.get_normed_vectors() @ documents[1::4].mean(axis=0)).argmax()
    assert model.wv.index_to_key[nearest].startswith("w1_")
    vector = model.infer_vector(doc_words=corpus[2].words, alpha=0.025, min_alpha=0.01, epochs=100)
    assert (documents @ vector).argmax() % 4 == 2


def test_lbl2vec(corpus):
    model = JoSE(documents=corpus, **TOP2VEC, negative=5, epochs=10)
    assert isinstance(model, Doc2Vec)
    found = model.dv.most_similar(positive=[model.wv["w3_0"], model.wv["w3_1"]], topn=15)
    assert {tag % 4 for tag, _ in found} == {3}


def test_karateclub():
    graphs = topical_documents(40, 200, tag=str)
    model = JoSE(
        graphs, vector_size=128, window=0, min_count=5, dm=0, sample=1e-4, workers=4, epochs=10,
        alpha=0.025, seed=42,
    )  # fmt: skip
    assert topic_purity(np.array([model.dv[str(n)] for n in range(40)])) > 0.9


def test_gensims_tutorials(documents):
    common = {"vector_size": 20, "epochs": 5, "min_count": 2, "sample": 0, "negative": 5, "hs": 0}
    models = [
        JoSE(dm=0, **common),
        JoSE(dm=0, dbow_words=1, max_final_vocab=1000, **common),
        JoSE(dm=1, dm_mean=1, **common),
        JoSE(dm=1, dm_mean=0, **common),
        JoSE(dm=1, alpha=0.05, comment="alpha=0.05", **common),
        JoSE(dm=1, dm_concat=1, **common),
    ]
    assert len({str(model) for model in models}) == len(models)
    models[0].build_vocab(documents)
    for model in models:
        model.reset_from(models[0])
        model.train(documents, total_examples=model.corpus_count, epochs=model.epochs)
        vector = model.infer_vector(documents[1].words, 0.025, 0.001, 5)
        assert model.dv.most_similar([vector])[0][0] % 4 == 1


def test_annoy_indexer(lee_model):
    pytest.importorskip("annoy")
    exact = lee_model.dv.most_similar([lee_model.dv[8]], topn=3)
    found = lee_model.dv.most_similar(
        [lee_model.dv[8]], topn=3, indexer=AnnoyIndexer(lee_model, 200)
    )
    assert dict(found) == pytest.approx(dict(exact), abs=1e-4)


def test_word2vec2tensor_gets_words_in_frequency_order(model, tmp_path):
    model.build_vocab(topical_documents(2, 900, tag=str, prefix="common"), update=True)
    model.wv.save_word2vec_format(str(tmp_path / "words"))
    word2vec2tensor(str(tmp_path / "words"), str(tmp_path / "out"))
    words = (tmp_path / "out_metadata.tsv").read_text().split()
    counts = [model.wv.get_vecattr(word, "count") for word in words]
    assert len(words) == len(model.wv)
    assert counts == sorted(counts, reverse=True)
