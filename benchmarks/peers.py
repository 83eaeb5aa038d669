"""The models that JoSE is compared with. Each takes a corpus and a seed."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from common import Corpus
from gensim.models import Doc2Vec
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

Train = Callable[[Corpus, int], Any]
TOP2VEC = {"min_count": 50, "window": 15, "sample": 1e-5, "dm": 0, "dbow_words": 1, "hs": 1}


def with_documents(vectors: np.ndarray, wv: Any = None) -> SimpleNamespace:
    return SimpleNamespace(wv=wv, dv=SimpleNamespace(vectors=vectors))


def paragraph_model(make: Callable[..., Any], **settings: Any) -> Train:
    return lambda corpus, seed: make(
        corpus.documents, **{"epochs": corpus.epochs, "workers": 1, "seed": seed, **settings}
    )


def enough_epochs(corpus: Corpus) -> int:
    """gensim's models need many passes over a small corpus."""
    return 60 if corpus.tokens < 600_000 else 20


def dbow(corpus: Corpus, seed: int) -> Doc2Vec:
    return paragraph_model(Doc2Vec, dm=0, epochs=enough_epochs(corpus))(corpus, seed)


def word_model(make: Callable[..., Any], **given: Any) -> Train:
    """Skip-gram. A document is the mean of its words' vectors, whose lengths weigh them."""

    def train(corpus: Corpus, seed: int) -> SimpleNamespace:
        settings = {"epochs": enough_epochs(corpus), "window": 10, **given}
        wv = make(corpus.texts, sg=1, workers=1, seed=seed, **settings).wv
        means = np.zeros((len(corpus.texts), wv.vector_size), np.float32)
        for mean, words in zip(means, corpus.texts, strict=True):
            if words:
                mean[:] = wv.get_mean_vector(words, pre_normalize=False)
        return with_documents(means, wv)

    return train


def lsa(corpus: Corpus, seed: int) -> SimpleNamespace:
    tfidf = TfidfVectorizer(analyzer=list, sublinear_tf=True, min_df=2).fit_transform(corpus.texts)
    return with_documents(TruncatedSVD(100, random_state=seed).fit_transform(tfidf))


def minilm(corpus: Corpus, seed: int) -> SimpleNamespace:
    """Pretrained, with 384 dimensions. It reads the raw text, up to 256 word pieces."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    return with_documents(model.encode(list(corpus.raw_texts), batch_size=16))
