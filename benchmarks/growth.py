"""Growing a model by gensim's own idiom: what is still found, and how long an update takes."""

from __future__ import annotations

import copy
import itertools
import json
import logging
from pathlib import Path

import common
import numpy as np
import smart_open
from gensim.models.callbacks import CallbackAny2Vec

from gensim_jose import JoSE, evaluation

Texts = list[list[str]]

FIRST = 4000
# The first documents, the number of updates and their size.
UPDATES = {
    "agnews8k": (FIRST, 4, 1000),
    "stackoverflow": (FIRST, 24, 500),
    "stackoverflow, small": (300, 20, 500),
}
SWAPS = ("oil", "game"), ("iraq", "microsoft"), ("season", "prices")
DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


def update(model: JoSE, texts: Texts | list[str]) -> None:
    model.build_vocab(texts, update=True)
    model.train(texts, total_examples=len(texts), epochs=model.epochs)


def found(model: JoSE, texts: Texts, first: int = FIRST) -> list[float]:
    """The shares of the first and of the later documents that their first five words find."""
    queries, vectors = model.infer_vectors(words[:5] for words in texts), model.dv.vectors
    is_found = np.empty(len(texts), bool)
    for rows in np.array_split(np.arange(len(texts)), 20):
        cosines = queries[rows] @ vectors.T
        own = cosines[np.arange(len(rows)), rows, None]
        is_found[rows] = ((cosines > own).sum(axis=1) < 10) & (own[:, 0] != 0)
    return [is_found[:first].mean(), is_found[first:].mean()]


def monthly(data: Path, name: str, seed: int) -> list[float]:
    first, count, size = UPDATES[name]
    corpus = name.partition(",")[0]
    texts = common.load(data, corpus).texts[: first + count * size]
    model, at_once = (JoSE(each, workers=1, seed=seed) for each in (texts[:first], texts))
    words = [word for word in model.wv.index_to_key if model.wv.get_vecattr(word, "count") >= 10]
    before = holding(model, texts, words)
    for start in range(first, len(texts), size):
        update(model, texts[start : start + size])
    grown = [*found(model, texts, first), nmi(data, corpus, model), holding(model, texts, words)]
    return [*grown, *found(at_once, texts, first), nmi(data, corpus, at_once), before]


def holding(model: JoSE, texts: Texts, words: list[str]) -> float:
    """The share of these words' ten nearest documents that hold them."""
    nearest = np.argsort(-(model.wv[words] @ model.dv.vectors.T))[:, :10]
    return np.mean(
        [word in texts[row] for word, rows in zip(words, nearest, strict=True) for row in rows]
    )


def in_parts(data: Path, seed: int) -> list[float]:
    """The share of the first 4,000 titles that are found, after each way of training."""
    texts, results = common.load(data, "stackoverflow").texts, []
    size = len(texts)
    for cuts, passes, epochs in (
        ([0, size * 4 // 5, size], 1, 10),
        (np.linspace(0, size, 6, dtype=int), 1, 10),
        (np.linspace(0, size, 11, dtype=int), 10, 1),
        ([0, size], 1, 10),
    ):
        model = JoSE(workers=1, seed=seed)
        model.build_vocab(texts)
        for start, stop in list(itertools.pairwise(cuts)) * passes:
            model.train(texts[start:stop], total_examples=stop - start, epochs=epochs)
        results.append((found(model, texts)[0], nmi(data, "stackoverflow", model)))
    return results


def nmi(data: Path, name: str, model: JoSE) -> float:
    labels = common.load(data, name).labels[: len(model.dv)]
    return evaluation.clustering(model.dv.vectors, labels)["nmi"]


def swapped_meanings(data: Path, seed: int) -> list[int]:
    """Swap six words in the second half of AG News. Returns their ranks by how far they move."""
    texts = common.load(data, "agnews8k").texts
    swaps = dict(SWAPS) | {second: first for first, second in SWAPS}
    model = JoSE(texts[:FIRST], workers=1, seed=seed)
    words = [word for word in model.wv.index_to_key if model.wv.get_vecattr(word, "count") >= 30]
    before = model.wv[words]
    update(model, [[swaps.get(word, word) for word in text] for text in texts[FIRST:]])
    ranked = [words[n] for n in np.argsort(np.sum(before * model.wv[words], axis=1))]
    return sorted(ranked.index(word) + 1 for word in swaps)


def another_field(data: Path, seed: int) -> list[float]:
    """nDCG@10 of Cranfield's and CACM's queries, among the documents of both."""
    sets = []
    for name in ("cranfield", "cacm"):
        with smart_open.open(data / "search" / f"{name}.json.gz", encoding="utf-8") as file:
            sets.append(json.load(file))
    first, second = ([each["text"] for each in one["documents"]] for one in sets)
    ids = [(n, each["id"]) for n, one in enumerate(sets) for each in one["documents"]]
    grown = JoSE(first, tokenizer="words", workers=1, seed=seed)
    update(grown, second)
    results = []
    for model in (grown, JoSE(first + second, tokenizer="words", workers=1, seed=seed)):
        for number, one in enumerate(sets):
            scores = []
            for query in one["queries"]:
                cosines = model.dv.vectors @ model.infer_vector(model.tokenize(query["text"]))
                best = [ids[row] for row in np.argsort(-cosines)[:10]]
                gains = [query["relevant"].get(key, 0) * (its == number) for its, key in best]
                ideal = sorted(query["relevant"].values(), reverse=True)[:10]
                scores.append(DISCOUNTS @ gains / (DISCOUNTS[: len(ideal)] @ ideal))
            results.append(np.mean(scores))
    return results


def checkpoint(data: Path, name: str) -> list[float]:
    """NMI of a copy after the ninth epoch, and at the end."""
    corpus, copies = common.load(data, name), []

    class Copy(CallbackAny2Vec):
        def on_epoch_end(self, model: JoSE) -> None:
            if len(model.epoch_losses) == 9:
                copies.append(copy.deepcopy(model))

    final = JoSE(corpus.texts, workers=1, callbacks=[Copy()])
    return [evaluation.clustering(m.dv.vectors, corpus.labels)["nmi"] for m in (*copies, final)]


def update_times(data: Path) -> None:
    """Paragraphs of Wikipedia cut to 20 words, with the same 20,000 words in both models."""
    tokens = [word for words in common.load(data, "wiki").texts for word in words]
    texts = [tokens[start : start + 20] for start in range(0, 20 * 450_000, 20)]
    models = []
    for count in (40_000, 400_000):
        models.append(JoSE(texts[:count], max_final_vocab=20_000, epochs=1))
        models[-1].epochs, models[-1].workers, models[-1].max_final_vocab = 10, 1, None
    rounds = [
        [common.seconds(update, model, texts[start : start + 2000]) for model in models]
        for start in range(400_000, 418_000, 2000)
    ]
    print(
        "\nSeconds for 2,000 rows, after 40,000 and after 400,000:",
        common.slashed(np.median(rounds, axis=0)),
    )
    print("times as long:", common.median_and_range([large / small for small, large in rounds]))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="only the first table")
    options = parser.parse_args()
    data, seeds = options.data, range(1, options.seeds + 1)
    common.print_machine()
    logging.disable(logging.WARNING)
    common.print_header(
        "Corpus", "Updated: old / new / NMI / words", "At once; words before", "Ratio"
    )
    runs = {name: [monthly(data, name, seed) for seed in seeds] for name in UPDATES}
    runs["Cranfield / CACM"] = [another_field(data, seed) for seed in seeds]
    for name, rows in runs.items():
        grown, at_once = np.split(np.mean(rows, axis=0), 2)
        common.print_row(name, *map(common.slashed, (grown, at_once, grown / at_once)))
    if not options.quick:
        common.print_header("Stack Overflow", "First rows found / NMI")
        ways = "80%, then 20%", "Five shards", "Ten passes over ten chunks", "At once"
        for way, scores in zip(
            ways, np.mean([in_parts(data, seed) for seed in seeds], axis=0), strict=True
        ):
            common.print_row(way, common.slashed(scores))
        print("\nRanks of the swapped words:", *(swapped_meanings(data, seed) for seed in seeds))
        common.print_header("Corpus", "NMI after epoch 9 / at the end")
        for name in ("stackoverflow", "agnews8k", "r8"):
            common.print_row(name, common.slashed(checkpoint(data, name)))
        update_times(data)


if __name__ == "__main__":
    main()
