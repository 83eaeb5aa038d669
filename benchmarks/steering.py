"""Topics from examples, which rows to label next, and small tables."""

from __future__ import annotations

import logging
from pathlib import Path

import common
import numpy as np
import peers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from gensim_jose import JoSE
from gensim_jose.topics import TopicModel

CORPORA = ("banking77", "stackoverflow", "searchsnippets", "agnews8k", "ohsumed", "r8")
SEEDS = (1, 2, 3)


def draw_examples(
    labels: np.ndarray, model: JoSE, random: np.random.Generator, classes: np.ndarray | None = None
) -> np.ndarray:
    usable, classes = ~model.dv.is_wordless, np.unique(labels) if classes is None else classes
    return np.concatenate(
        [random.permutation(np.flatnonzero(usable & (labels == each)))[:10] for each in classes]
    )


def guided(corpus: common.Corpus, model: JoSE, seed: int) -> list[float]:
    """Give ten examples a class, and score the rows that were never given."""
    random, labels = np.random.default_rng(seed), corpus.labels
    usable, classes = ~model.dv.is_wordless, random.permutation(np.unique(labels))
    given = draw_examples(labels, model, random, classes)

    def fit(rows: np.ndarray, **options: bool) -> tuple[TopicModel, np.ndarray, np.ndarray]:
        topics = TopicModel().fit(
            model, examples=dict(zip(rows, labels[rows], strict=True)), **options
        )
        names = topics.to_frame()["topic_name"].to_numpy(object, na_value=None)
        return topics, np.delete(names == labels, rows), np.delete(topics.confidences_, rows)

    topics, is_right, confidences = fit(given)
    counts = TfidfVectorizer(analyzer=list, sublinear_tf=True).fit_transform(corpus.texts)
    guesses = (
        LogisticRegression(C=30, max_iter=300).fit(counts[given], labels[given]).predict(counts)
    )
    more = 5 * len(classes)
    by_chance = random.choice(np.setdiff1d(np.flatnonzero(usable), given), more, replace=False)
    further = [fit(np.append(given, rows))[1].mean() for rows in (topics.to_label(more), by_chance)]
    is_known = np.isin(labels, classes[::2])
    half = fit(given[is_known[given]], allow_none=True)[0].labels_
    return [
        is_right.mean(), np.delete(guesses == labels, given).mean(), np.mean(confidences > 0.9),
        is_right[confidences > 0.9].mean(), *further,
        np.mean(half[~is_known] < 0), np.mean(half[is_known] < 0),
    ]  # fmt: skip


def examples(data: Path) -> None:
    common.print_header(
        "Corpus", "Accuracy", "TF-IDF's", "Sure rows", "Their accuracy", "5 more, listed",
        "5 more, random", "Unnamed left out", "Named left out",
    )  # fmt: skip
    rows = []
    for name in CORPORA:
        corpus = common.load(data, name)
        model = JoSE(corpus.documents, workers=1)
        rows.append(np.mean([guided(corpus, model, seed) for seed in SEEDS], axis=0))
        common.print_row(name, *(f"{value:.3f}" for value in rows[-1]))
    common.print_row("Mean", *(f"{value:.3f}" for value in np.mean(rows, axis=0)))


def small(data: Path) -> None:
    common.print_header("Rows", "JoSE", "With min_count=5, epochs=10", "LSA")
    for size in (300, 500):
        scores = []
        for name in CORPORA:
            whole = common.load(data, name)
            for seed in (11, 12, 13, 14, 15):
                rows = np.random.default_rng(seed).permutation(len(whole.texts))[:size]
                part = common.Corpus([whole.texts[row] for row in rows], whole.labels[rows])
                texts = [" ".join(words) for words in part.texts]
                models = (
                    JoSE(texts, workers=1, seed=seed),
                    JoSE(texts, workers=1, seed=seed, min_count=5, epochs=10),
                    peers.lsa(part, seed),
                )
                scores.append(
                    [list(common.document_scores(part, m.dv.vectors).values()) for m in models]
                )
        common.print_row(size, *map(common.slashed, np.mean(scores, axis=0)))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=["examples", "small"])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    common.print_machine()
    for part in (examples, small):
        if options.only in (None, part.__name__):
            part(options.data)


if __name__ == "__main__":
    main()
