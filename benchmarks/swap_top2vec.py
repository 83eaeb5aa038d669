"""The real Top2Vec on the test split of 20 Newsgroups, with Doc2Vec and with JoSE swapped in."""

from __future__ import annotations

import importlib
import time
from unittest import mock

import common
import numpy as np
from gensim.models import Doc2Vec
from sklearn.metrics import normalized_mutual_info_score

from gensim_jose import JoSE

MODELS = {"JoSE": JoSE, "Doc2Vec": Doc2Vec}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    rows = common.records(options.data, "20news")
    texts, labels = zip(
        *((row["text"], row["label"]) for row in rows if row["split"] == "test"), strict=True
    )
    top2vec = importlib.import_module("top2vec.top2vec")
    common.print_machine()
    for kind in map(MODELS.get, options.models):
        with mock.patch.object(top2vec, "Doc2Vec", kind):
            start = time.process_time()
            model = top2vec.Top2Vec(
                list(texts), embedding_model="doc2vec", workers=1, verbose=False
            )
        spent = time.process_time() - start
        print(f"\n{kind.__name__}: {model.get_num_topics()} topics in {spent:.0f} s")
        model.hierarchical_topic_reduction(20)
        for name, topics in (("all", model.doc_top), ("20", model.doc_top_reduced)):
            print(f"NMI of {name} topics: {normalized_mutual_info_score(labels, topics):.3f}")
        for number, words in enumerate(model.topic_words_reduced):
            groups, sizes = np.unique(
                np.array(labels)[model.doc_top_reduced == number], return_counts=True
            )
            print(f"  {sizes.max() / sizes.sum():4.0%} {groups[sizes.argmax()]}: ", *words[:7])
        print(
            "  a query finds:",
            labels[model.query_documents("nasa shuttle launch to orbit", 1)[2][0]],
        )


if __name__ == "__main__":
    main()
