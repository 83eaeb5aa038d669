"""The evaluation data, and what every benchmark shares. docs/benchmarks.md has the formats."""

from __future__ import annotations

import argparse
import functools
import json
import platform
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gensim
import numpy as np
import smart_open
from gensim.models.doc2vec import TaggedDocument
from gensim.utils import simple_preprocess

from gensim_jose import evaluation
from gensim_jose.core.limits import usable_cores
from gensim_jose.corpus.tokenizers import split_words
from gensim_jose.plugin.kernel.jose_inner import instruction_set

# The defaults are tuned on one half of the suite, and confirmed on the other.
TUNING = ("ohsumed", "webkb", "stackoverflow", "agnews8k", "thucnews-zh")
CONFIRMING = ("20news", "r8", "searchsnippets", "banking77", "ttc3600-tr")
SUITE = (*CONFIRMING, *TUNING)
MOVIES = "movie_reviews"
WIKIPEDIA = "wiki10m.txt.xz"
WORD_PAIRS = {
    "WordSim353": "wordsim353/combined.csv",
    "MEN": "MEN/MEN_dataset_natural_form_full",
    "SimLex-999": "SimLex-999/SimLex-999.txt",
}


@dataclass
class Corpus:
    texts: list[list[str]]
    labels: np.ndarray | None = None
    is_train: np.ndarray | None = None
    epochs: int = 10
    raw_texts: Sequence[str] = ()

    @functools.cached_property
    def documents(self) -> list[TaggedDocument]:
        return [TaggedDocument(words, [number]) for number, words in enumerate(self.texts)]

    @property
    def tokens(self) -> int:
        return sum(map(len, self.texts))

    def take(self, rows: np.ndarray) -> Corpus:
        return Corpus([self.texts[row] for row in rows], self.labels[rows], self.is_train[rows])


def records(data: Path, name: str) -> list[dict[str, str]]:
    with smart_open.open(data / f"{name}.jsonl.gz", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@functools.cache
def load(data: Path, name: str) -> Corpus:
    """Load a labelled corpus, or wiki; or sorted, which is 20news in the order of its labels."""
    if name == "wiki":
        with smart_open.open(data / WIKIPEDIA, encoding="utf-8") as lines:
            return Corpus([list(map(sys.intern, line.split())) for line in lines], epochs=5)
    if name == "sorted":
        news = load(data, "20news")
        return news.take(np.argsort(news.labels, kind="stable"))
    rows = records(data, name)
    texts = [row["text"] for row in rows]
    split = split_words if name.endswith("-zh") else simple_preprocess
    is_train = np.array([row["split"] == "train" for row in rows])
    return Corpus(
        [list(map(sys.intern, split(text))) for text in texts],
        np.array([row["label"] for row in rows]),
        is_train if 0 < is_train.sum() < len(rows) else None,
        raw_texts=texts,
    )


def document_scores(corpus: Corpus, vectors: np.ndarray) -> dict[str, float]:
    scores = {}
    if len(set(corpus.labels)) > 2:  # the paper does not cluster the movie reviews
        scores["NMI"] = evaluation.clustering(vectors, corpus.labels)["nmi"]
    scores["F1"] = evaluation.classification(vectors, corpus.labels, corpus.is_train)["macro_f1"]
    return scores


def word_scores(data: Path, wv: Any) -> dict[str, float]:
    return {
        name: evaluation.word_similarity(wv, evaluation.read_word_pairs(data / "wordsim" / file))[
            "spearman"
        ]
        for name, file in WORD_PAIRS.items()
    }


def scores(data: Path, name: str, model: Any) -> dict[str, float]:
    if name == "wiki":
        return word_scores(data, model.wv)
    return document_scores(load(data, name), model.dv.vectors)


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--data", type=Path, required=True, metavar="DIR")
    return result


def print_machine() -> None:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    print(
        f"{names[0] if names else platform.processor()}, {usable_cores()} cores, "
        f"{instruction_set()}, Python {platform.python_version()}, gensim {gensim.__version__}\n"
    )


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def slashed(values: Iterable[float]) -> str:
    return " / ".join(f"{value:.3f}" for value in values)


def mean_and_spread(runs: Sequence[dict[str, float]]) -> str:
    """Format each score's mean over the runs, and half its range."""
    columns = [[run[name] for run in runs] for name in runs[0]]
    if len(runs) == 1:
        return slashed(column[0] for column in columns)
    return " / ".join(f"{np.mean(column):.3f} ±{np.ptp(column) / 2:.3f}" for column in columns)


def median_and_range(values: Sequence[float], digits: int = 2) -> str:
    median, low, high = statistics.median(values), min(values), max(values)
    return f"{median:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def seconds(function: Callable[..., object], *args: Any, **kwargs: Any) -> float:
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def cached(folder: Path | None, name: str, measure: Callable[[], Any]) -> Any:
    """Keep a slow result as JSON in `folder`, if there is one."""
    file = folder and folder / f"{name}.json"
    if file and file.exists():
        return json.loads(file.read_text())
    result = measure()
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(result))
    return result


def with_cpu_seconds(function: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def plain_wikipedia(data: Path, folder: Path) -> Path:
    with smart_open.open(data / WIKIPEDIA, "rb") as source:
        (folder / "wiki.txt").write_bytes(source.read())
    return folder / "wiki.txt"
