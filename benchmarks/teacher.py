"""A model with a teacher, beside that teacher and beside a model without one."""

from __future__ import annotations

import logging
from pathlib import Path

import common
import numpy as np
import search
import steering
import teachers

from gensim_jose import JoSE
from gensim_jose.search import SearchIndex
from gensim_jose.topics import TopicModel

OTHER_LANGUAGES = "thucnews-zh", "ttc3600-tr"
ENGLISH = tuple(name for name in common.SUITE if name not in OTHER_LANGUAGES)


def scores(corpus: common.Corpus, teacher: object, seed: int = 1) -> list[float]:
    model = JoSE(list(corpus.raw_texts), workers=1, seed=seed, teacher=teacher)
    return list(common.document_scores(corpus, model.dv.vectors).values())


def suite(data: Path, cache: Path) -> None:
    common.print_header("NMI / F1", "Alone", "Taught by MiniLM", "By the multilingual one")
    english = []
    for name in (*ENGLISH, *OTHER_LANGUAGES):
        names = [teachers.MINILM, *[teachers.MULTILINGUAL] * (name in OTHER_LANGUAGES)]
        each = [None, *(teachers.Cached(cache, teacher) for teacher in names)]
        row = [scores(common.load(data, name), teacher) for teacher in each]
        english += [row] * (name in ENGLISH)
        common.print_row(name, *map(common.slashed, row))
    common.print_row("Mean in English", *map(common.slashed, np.mean(english, axis=0)))


def small(data: Path, cache: Path) -> None:
    """Three disjoint samples of 500 rows from each corpus."""
    common.print_header("500 rows", "Alone", "Taught", "MiniLM")
    teacher, means = teachers.Cached(cache), []
    for name in steering.CORPORA:
        whole, results = common.load(data, name), []
        for rows in np.split(np.random.default_rng(0).permutation(len(whole.texts))[:1500], 3):
            part = common.Corpus(
                [], whole.labels[rows], raw_texts=[whole.raw_texts[n] for n in rows]
            )
            own = common.document_scores(part, teacher.encode(part.raw_texts))
            results.append([scores(part, None), scores(part, teacher), list(own.values())])
        means.append(np.mean(results, axis=0))
        common.print_row(name, *map(common.slashed, means[-1]))
    common.print_row("Mean", *map(common.slashed, np.mean(means, axis=0)))


def searching(data: Path, cache: Path) -> None:
    common.print_header("nDCG@10", *search.COLLECTIONS, "Mean")
    for title, teacher in (("Alone", None), ("Taught", teachers.Cached(cache))):

        def engine(
            texts: list[str], queries: list[str], seed: int, teacher: object = teacher
        ) -> search.Rankings:
            index = SearchIndex(JoSE(texts, workers=1, teacher=teacher), texts, "english")
            return [[tag for tag, _ in hits] for hits in index.search(queries)]

        row = [search.ndcg(data, name, engine, 1) for name in search.COLLECTIONS]
        common.print_row(title, *(f"{score:.3f}" for score in (*row, np.mean(row))))


def topics(data: Path, cache: Path) -> None:
    """Accuracy from ten examples a class, and the outliers among 1,000 texts that were held out."""
    common.print_header("Alone / taught", "Accuracy", "Known-class outliers")
    rows = []
    for name in steering.CORPORA:
        corpus, row = common.load(data, name), []
        order = np.random.default_rng(0).permutation(len(corpus.texts))[:5000]
        texts, labels = [corpus.raw_texts[n] for n in order], corpus.labels[order[1000:]]
        for teacher in (None, teachers.Cached(cache)):
            model, accuracies = JoSE(texts[1000:], workers=1, teacher=teacher), []
            for seed in steering.SEEDS:
                given = steering.draw_examples(labels, model, np.random.default_rng(seed))
                given = given[np.unique(model.dv.hashes[given], return_index=True)[1]]
                found = TopicModel().fit(
                    model, examples=dict(zip(given, labels[given], strict=True))
                )
                names = found.to_frame()["topic_name"].to_numpy(object, na_value=None)
                accuracies.append(np.delete(names == labels, given).mean())
            outliers = TopicModel(len(set(labels))).fit(model).predict(texts[:1000]) < 0
            row.append([np.mean(accuracies), outliers.mean()])
        rows.append(np.transpose(row))
        common.print_row(name, *map(common.slashed, rows[-1]))
    common.print_row("Mean", *map(common.slashed, np.mean(rows, axis=0)))


def speed(data: Path, cache: Path) -> None:
    """The documents are runs of 20 tokens of Wikipedia. The teacher is timed on 2,000 of them."""
    tokens = [word for words in common.load(data, "wiki").texts for word in words]
    texts = [" ".join(tokens[start : start + 20]) for start in range(0, 4_000_000, 20)]
    models: list[JoSE] = []
    whole = common.seconds(lambda: models.append(JoSE(texts, teacher=teachers.MINILM)))
    alone = common.seconds(lambda: models.append(JoSE(texts)))
    theirs = 100 * common.seconds(teachers.load(teachers.MINILM).encode, texts[::100])
    print(f"\nwith a teacher {whole:.0f} s, alone {alone:.0f} s, the teacher on all {theirs:.0f} s")
    rounds = [[common.seconds(each.encode, texts[:50_000]) for each in models] for _ in range(5)]
    print("encode, taught against alone:", common.median_and_range([a / b for a, b in rounds]))


def main() -> None:
    parts = {each.__name__: each for each in (suite, small, searching, topics, speed)}
    parser = common.parser(__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="for the teachers' vectors")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    common.print_machine()
    for name in options.only:
        parts[name](options.data, options.cache)


if __name__ == "__main__":
    main()
