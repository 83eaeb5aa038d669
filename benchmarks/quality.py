"""Quality of JoSE and its peers, with the processor time that each took on one worker.

MiniLM needs ``pip install sentence-transformers``.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import common
import numpy as np
import peers
from common import MOVIES, SUITE
from gensim.models import Doc2Vec, Word2Vec
from peers import TOP2VEC, Train, paragraph_model, word_model

from gensim_jose import JoSE

Runs = list[dict[str, Any]]
Results = dict[str, dict[str, Runs]]

LABELLED = (*SUITE, MOVIES)
# Skip-gram is slow, and its mean is a strong peer on the corpora of under 800,000 tokens.
SMALL = ("r8", "searchsnippets", "banking77", "webkb", "stackoverflow", "agnews8k", "thucnews-zh")

AS_JOSE = {"window": 7, "negative": 4}

# name: (how to train it, on which corpora)
OURS: dict[str, tuple[Train, tuple[str, ...]]] = {
    "JoSE": (paragraph_model(JoSE), (*LABELLED, "wiki", "sorted")),
    "JoSE, 2 threads": (paragraph_model(JoSE, workers=2), (*SUITE, "wiki")),
    "JoSE, 16 threads": (paragraph_model(JoSE, workers=16), (*SUITE, "wiki")),
    **{f"JoSE, {n} epochs": (paragraph_model(JoSE, epochs=n), ("20news",)) for n in (2, 3, 5, 20)},
    "JoSE, 50 dimensions": (paragraph_model(JoSE, vector_size=50), LABELLED),
    "JoSE, 300 dimensions": (paragraph_model(JoSE, vector_size=300), LABELLED),
    "JoSE, Top2Vec's arguments": (
        paragraph_model(JoSE, min_count=50, window=15, sample=1e-5),
        ("20news",),
    ),
}
PEERS: dict[str, tuple[Train, tuple[str, ...]]] = {
    "Doc2Vec": (paragraph_model(Doc2Vec), (*LABELLED, "wiki")),
    "DBOW": (peers.dbow, LABELLED),
    "Tuned Doc2Vec": (
        paragraph_model(Doc2Vec, **{**TOP2VEC, "min_count": 5}, negative=0, epochs=20),
        ("20news", "ohsumed"),
    ),
    "LSA": (peers.lsa, LABELLED),
    "Skip-gram": (word_model(Word2Vec), SMALL),
    "Skip-gram, as JoSE": (word_model(Word2Vec, **AS_JOSE), SMALL),
}
# The peers, given more or less time.
BY_EPOCHS: dict[str, tuple[Train, tuple[str, ...]]] = {
    **{f"Doc2Vec, {n} epochs": (paragraph_model(Doc2Vec, epochs=n), ("20news",)) for n in (3, 10)},
    **{
        f"DBOW, {n} epochs": (paragraph_model(Doc2Vec, dm=0, epochs=n), ("20news",))
        for n in (3, 10, 20)
    },
    **{
        f"Skip-gram, {n} epochs": (word_model(Word2Vec, epochs=n, **AS_JOSE), ("20news",))
        for n in (2, 5)
    },
}
PRETRAINED = {"MiniLM": (peers.minilm, LABELLED)}
MODELS = OURS | PEERS | BY_EPOCHS | PRETRAINED


def measure(data: Path, name: str, corpus_name: str, seed: int, cache: Path | None) -> Any:
    def run() -> dict[str, Any]:
        corpus = common.load(data, corpus_name)
        model, spent = common.with_cpu_seconds(MODELS[name][0], corpus, seed)
        return {"seconds": spent, "scores": common.scores(data, corpus_name, model)}

    return common.cached(cache, f"{name} {corpus_name} {seed}", run)


def means(runs: Runs) -> np.ndarray:
    return np.mean([list(run["scores"].values()) for run in runs], axis=0)


def print_suite(results: Results) -> None:
    """Print each model's means, and JoSE against the best peer for each figure."""
    common.print_header("Model", "The suite's mean NMI / F1")
    for name, by_corpus in results.items():
        if by_corpus.keys() >= set(SUITE):
            mean = np.mean([means(by_corpus[corpus]) for corpus in SUITE], axis=0)
            common.print_row(name, common.slashed(mean))
    if not results.keys() >= {"JoSE", "DBOW", "Tuned Doc2Vec", "LSA", "Skip-gram"}:
        return
    ours = np.array([means(results["JoSE"][corpus]) for corpus in SUITE])
    best = np.zeros_like(ours)
    for name in PEERS.keys() & results.keys():
        for row, corpus in enumerate(SUITE):
            if corpus in results[name]:
                best[row] = np.maximum(best[row], means(results[name][corpus]))
    common.print_row("The best peer for each figure", common.slashed(best.mean(axis=0)))
    print(f"\nJoSE is ahead of it in {np.sum(ours > best)} of {ours.size} figures.")


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, metavar="NAME")
    parser.add_argument("--seeds", type=int, default=3, help="for JoSE itself")
    parser.add_argument("--cache", type=Path, help="a folder of results to reuse and to add to")
    options = parser.parse_args()

    common.print_machine()
    common.print_header("Model", "Corpus", "Scores", "Values", "Seconds")
    results: Results = {}
    for name in options.models:
        seeds = (
            range(1, options.seeds + 1)
            if name == "JoSE" or "Top2Vec" in name or "threads" in name
            else [1]
        )
        for corpus in MODELS[name][1]:
            runs = [measure(options.data, name, corpus, seed, options.cache) for seed in seeds]
            results.setdefault(name, {})[corpus] = runs
            values = common.mean_and_spread([run["scores"] for run in runs])
            spent = np.mean([run["seconds"] for run in runs])
            common.print_row(name, corpus, " / ".join(runs[0]["scores"]), values, f"{spent:.1f}")
    print_suite(results)


if __name__ == "__main__":
    main()
