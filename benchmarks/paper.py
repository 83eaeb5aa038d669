"""``JoSE.paper`` and Doc2Vec, beside the tables of Meng et al. (2019)."""

from __future__ import annotations

import common
from gensim.models import Doc2Vec

from gensim_jose import JoSE, evaluation

# task: (the paper's JoSE, its best baseline)
PUBLISHED = {
    "20news, k-means: MI / NMI / ARI / purity": (
        "1.975 / 0.663 / 0.556 / 0.711",
        "1.856 / 0.626 / 0.469 / 0.640",
    ),
    "20news, spherical k-means": ("1.982 / 0.664 / 0.568 / 0.721", "1.876 / 0.630 / 0.494 / 0.648"),
    "20news, 3-NN: macro / micro F1": ("0.703 / 0.707", "0.648 / 0.645"),
    "Movie reviews, 3-NN: macro / micro F1": ("0.764 / 0.765", "0.712 / 0.713"),
}


def main() -> None:
    data = common.parser(__doc__).parse_args().data
    common.print_machine()
    news, movies = common.load(data, "20news"), common.load(data, common.MOVIES)
    columns = []
    for make in (JoSE.paper, lambda documents: Doc2Vec(documents, dm=0, workers=2)):
        posts, reviews = (make(corpus.documents).dv.vectors for corpus in (news, movies))
        scores = [
            evaluation.clustering(posts, news.labels),
            evaluation.clustering(posts, news.labels, spherical=True),
            evaluation.classification(posts, news.labels, news.is_train),
            evaluation.classification(reviews, movies.labels),
        ]
        columns.append([common.slashed(each.values()) for each in scores])
    common.print_header("Task", "JoSE.paper", "Published", "Doc2Vec, DBOW", "Published baseline")
    for (task, published), ours, theirs in zip(PUBLISHED.items(), *columns, strict=True):
        common.print_row(task, ours, published[0], theirs, published[1])


if __name__ == "__main__":
    main()
