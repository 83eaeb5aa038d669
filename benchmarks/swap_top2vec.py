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
    parser.add_argument("--repeats", type=int, default=5, help="of UMAP, which takes no seed")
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
        runs = []
        for repeat in range(options.repeats):
            if repeat:
                model.compute_topics(contextual_top2vec=False)
            found = model.get_num_topics()
            if found > 20:
                model.hierarchical_topic_reduction(20)
            reduced = model.doc_top_reduced if found > 20 else model.doc_top
            scores = [
                normalized_mutual_info_score(labels, each) for each in (model.doc_top, reduced)
            ]
            runs.append([found, *scores])
        counts, *scores = zip(*runs, strict=True)
        print(f"\n{kind.__name__}, {spent:.0f} s: {common.median_and_range(counts, 0)} topics")
        for name, values in zip(("all", "20"), scores, strict=True):
            print(f"NMI of {name} topics: {common.median_and_range(values, 3)}", flush=True)
        for number, words in enumerate(
            model.topic_words_reduced if found > 20 else model.topic_words
        ):
            groups, sizes = np.unique(np.array(labels)[reduced == number], return_counts=True)
            print(f"  {sizes.max() / sizes.sum():4.0%} {groups[sizes.argmax()]}: ", *words[:7])
        print(
            "  a query finds:",
            labels[model.query_documents("nasa shuttle launch to orbit", 1)[2][0]],
        )


if __name__ == "__main__":
    main()
