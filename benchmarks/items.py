"""Word2Vec's other uses beside gensim: the next item of a basket, the missing word, and graphs."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import common
import numpy as np
from gensim.models import Word2Vec
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gensim_jose import JoSE

SEEDS = (1, 2, 3)
OURS = functools.partial(JoSE, document_vectors=False)
SKIP_GRAM = functools.partial(Word2Vec, sg=1)
Make = Callable[..., Any]


@functools.cache
def make_baskets(seed: int, items: int = 2000, groups: int = 50) -> list[list[str]]:
    """Popularity follows Zipf's law. Four fifths of a basket come from one or two groups."""
    random = np.random.default_rng(seed)
    popularity = 1 / np.arange(1, items + 1)
    group_of = random.integers(groups, size=items)
    within = popularity * (group_of == np.arange(groups)[:, None])
    within /= within.sum(axis=1, keepdims=True)
    baskets = []
    for _ in range(32_000):
        chosen = within[random.integers(groups, size=random.integers(1, 3))].mean(axis=0)
        chances = 0.8 * chosen + 0.2 * popularity / popularity.sum()
        basket = random.choice(items, random.integers(3, 13), replace=False, p=chances)
        baskets.append([f"item{item}" for item in random.permutation(basket)])
    return baskets


class Cooccurrence:
    """The simplest baseline: an item scores the sum of its chances beside each given item."""

    def __init__(self, baskets: list[list[str]], **_: Any) -> None:
        counter = CountVectorizer(analyzer=list, binary=True)
        holds = counter.fit_transform(baskets)
        counts = (holds.T @ holds).toarray()
        self.chances = counts / counts.diagonal()[:, None]
        np.fill_diagonal(self.chances, 0)
        self.index, self.items = counter.vocabulary_, counter.get_feature_names_out()

    def predict_output_word(self, given: list[str], count: int) -> list[tuple[str, float]]:
        scores = self.chances[[self.index[item] for item in given if item in self.index]].sum(0)
        return [(self.items[n], scores[n]) for n in np.argsort(-scores)[:count]]


def hit_rate(model: Any, baskets: list[list[str]]) -> list[float]:
    """How often a basket's last item is among the ten: as listed, and without those given."""
    hits = []
    for *given, last in baskets:
        ranked = [item for item, _ in model.predict_output_word(given, 10 + len(given)) or []]
        hits.append([last in ranked[:10], last in [x for x in ranked if x not in given][:10]])
    return np.mean(hits, axis=0).tolist()


def baskets(make: Make, seed: int) -> list[float]:
    every = make_baskets(seed)
    model, spent = common.with_cpu_seconds(
        make, every[2000:], window=20, epochs=10, workers=1, seed=seed
    )
    return [*hit_rate(model, every[:2000]), spent]


def perplexities(model: Any, texts: list[list[str]]) -> list[float]:
    """Of a text's middle word from two on each side: by the model, and by counts alone."""
    wv, logs = model.wv, []
    total = wv.expandos["count"].sum()
    for text in texts:
        known = [word for word in text if word in wv.key_to_index]
        if (middle := len(known) // 2) >= 2:
            around = known[middle - 2 : middle] + known[middle + 1 : middle + 3]
            chance = dict(model.predict_output_word(around, len(wv)))[known[middle]]
            logs.append(np.log([chance, wv.get_vecattr(known[middle], "count") / total]))
    return np.exp(-np.mean(logs, axis=0)).tolist()


def missing_words(data: Path, make: Make, seed: int) -> list[float]:
    texts = common.load(data, "ohsumed").texts
    model, spent = common.with_cpu_seconds(make, texts[1000:], epochs=10, workers=1, seed=seed)
    return [*perplexities(model, texts[:1000]), spent]


def make_graph(seed: int, nodes: int = 2000, communities: int = 20) -> tuple[Any, ...]:
    """A mean degree of 12, uneven, with 45% of the edges within a community."""
    random = np.random.default_rng(seed)
    labels, weights = random.integers(communities, size=nodes), random.pareto(3, nodes) + 1
    is_within = labels[:, None] == labels
    chances = np.outer(weights, weights)
    chances *= np.where(
        is_within, 0.45 / chances[is_within].sum(), 0.55 / chances[~is_within].sum()
    )
    edges = random.permutation(
        np.argwhere(np.triu(random.random(chances.shape) < 12 * nodes * chances, 1))
    )
    held, kept = np.split(edges, [len(edges) // 10])
    graph = sparse.csr_matrix((np.ones(len(kept)), kept.T), (nodes, nodes))
    graph = (graph + graph.T).tocsr()
    degrees = np.diff(graph.indptr)
    walks = [np.tile(np.flatnonzero(degrees), 10)]
    for _ in range(39):
        walks.append(graph.indices[graph.indptr[walks[-1]] + random.integers(degrees[walks[-1]])])
    held = held[degrees[held].all(axis=1)]
    others = random.choice(np.flatnonzero(degrees), held.shape)
    return random.permutation(np.transpose(walks)).astype(str).tolist(), labels, held, others


def graph(make: Make, seed: int) -> list[float]:
    """Classify the nodes from a tenth of them, and tell held-out edges from random pairs."""
    walks, labels, held, others = make_graph(seed)
    model, spent = common.with_cpu_seconds(make, walks, min_count=1, epochs=5, workers=1, seed=seed)
    wv = model.wv
    score = cross_val_score(
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        wv.vectors,
        labels[[int(node) for node in wv.index_to_key]],
        cv=ShuffleSplit(5, train_size=0.1, random_state=0),
        scoring="f1_macro",
    )
    cosines = [wv.similarity(str(a), str(b)) for a, b in [*held, *others]]
    return [score.mean(), roc_auc_score(np.arange(len(cosines)) < len(held), cosines), spent]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--cache", type=Path, help="a folder for the peers' results")
    parser.add_argument("--only", nargs="+", default=["Baskets", "Text", "Graph"])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    common.print_machine()
    partial = functools.partial
    tasks: list[tuple[Any, tuple[str, ...], dict[str, Make]]] = [
        (
            baskets,
            ("Baskets", "Hit rate at 10", "Without the given items"),
            {
                "JoSE": OURS,
                "Co-occurrence counts": Cooccurrence,
                "CBOW": Word2Vec,
                "CBOW, ns_exponent=0": partial(Word2Vec, ns_exponent=0, sample=0),
                "Skip-gram": SKIP_GRAM,
                "Skip-gram, ns_exponent=0": partial(SKIP_GRAM, ns_exponent=0, sample=0),
            },
        ),
        (
            partial(missing_words, options.data),
            ("Text", "Perplexity", "Of counts alone"),
            {"JoSE": OURS, "JoSE with documents": JoSE, "CBOW": Word2Vec},
        ),
        (
            graph,
            ("Graph", "Nodes' F1", "Links' AUC"),
            {
                f"{name}, window={window}": partial(make, window=window)
                for name, make in {
                    "JoSE": OURS,
                    "JoSE, margin=0.5": partial(OURS, margin=0.5),
                    "CBOW": Word2Vec,
                    "Skip-gram": SKIP_GRAM,
                }.items()
                for window in (5, 10)
            },
        ),
    ]
    for task, titles, models in (task for task in tasks if task[1][0] in options.only):
        common.print_header(*titles, "CPU seconds")
        for name, make in models.items():
            cache = None if name.startswith("JoSE") else options.cache
            runs = [
                common.cached(cache, f"{titles[0]} {name} {seed}", partial(task, make, seed))
                for seed in SEEDS
            ]
            *means, spent = np.mean(runs, axis=0)
            common.print_row(
                name, *(f"{m:.3f}" if m < 1 else f"{m:.0f}" for m in means), f"{spent:.1f}"
            )


if __name__ == "__main__":
    main()
