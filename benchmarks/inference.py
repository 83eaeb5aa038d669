"""How well inferred vectors stand in for trained ones, and what labels add."""

from __future__ import annotations

import common
import numpy as np
from common import Corpus
from gensim.models.doc2vec import TaggedDocument
from gensim.test.utils import datapath
from gensim.utils import simple_preprocess

from gensim_jose import JoSE, evaluation
from gensim_jose.sklearn import JoSEVectorizer


def supervised_f1(corpus: Corpus, seed: int) -> float:
    """The vectorizer sees neither the texts nor the labels of a random fifth."""
    is_train = np.random.default_rng(seed).random(len(corpus.texts)) < 0.8
    train = Corpus([corpus.texts[row] for row in np.flatnonzero(is_train)], corpus.labels[is_train])
    vectorizer = JoSEVectorizer(supervised=True, random_state=seed).fit(train.texts, train.labels)
    vectors = vectorizer.transform(corpus.texts)
    return evaluation.classification(vectors, corpus.labels, is_train)["macro_f1"]


def main() -> None:
    data = common.parser(__doc__).parse_args().data
    news, movies = common.load(data, "20news"), common.load(data, common.MOVIES)
    common.print_machine()
    train, test = (
        news.take(np.flatnonzero(news.is_train)),
        news.take(np.flatnonzero(~news.is_train)),
    )
    labels = np.concatenate([train.labels, test.labels])
    is_train = np.arange(len(labels)) < len(train.texts)
    with open(datapath("lee_background.cor"), encoding="utf-8") as lines:
        lee = [TaggedDocument(simple_preprocess(line), [n]) for n, line in enumerate(lines)]

    def scores(seed: int) -> dict[str, float]:
        model = JoSE(train.documents, seed=seed)
        vectors = np.vstack([model.dv.vectors, model.infer_vectors(test.texts)])
        model = JoSE(lee, seed=seed)
        nearest = (model.infer_vectors(lee) @ model.dv.vectors.T).argmax(axis=1)
        return {
            "F1 of the inferred test split": evaluation.classification(vectors, labels, is_train)[
                "macro_f1"
            ],
            "Lee documents that find themselves": np.mean(nearest == np.arange(len(lee))),
            "or an identical text": np.mean(
                [lee[n].words == doc.words for n, doc in zip(nearest, lee, strict=True)]
            ),
            "movie reviews, supervised": supervised_f1(movies, seed),
        }

    runs = [scores(seed) for seed in (1, 2, 3)]
    print(" / ".join(runs[0]), common.mean_and_spread(runs), sep="\n")


if __name__ == "__main__":
    main()
