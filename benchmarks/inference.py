"""How well inferred vectors stand in for trained ones."""

from __future__ import annotations

import common
import numpy as np
from gensim.models.doc2vec import TaggedDocument
from gensim.test.utils import datapath
from gensim.utils import simple_preprocess

from gensim_jose import JoSE, evaluation


def main() -> None:
    news = common.load(common.parser(__doc__).parse_args().data, "20news")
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
        }

    runs = [scores(seed) for seed in (1, 2, 3)]
    print(" / ".join(runs[0]), common.mean_and_spread(runs), sep="\n")


if __name__ == "__main__":
    main()
