"""Quality of JoSE and its peers, with the processor time that each took on one worker."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import common
import numpy as np
from common import Corpus
from gensim.models import Doc2Vec, FastText, Word2Vec
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from gensim_jose import JoSE

Train = Callable[[Corpus, int], Any]
DOCUMENTS = ("20news", "movies", "r8")
TOP2VEC = {"min_count": 50, "window": 15, "sample": 1e-5, "dm": 0, "dbow_words": 1, "hs": 1}


def paragraph_model(make: Callable[..., Any], **settings: Any) -> Train:
    return lambda corpus, seed: make(
        corpus.documents, **{"epochs": corpus.epochs, "workers": 1, "seed": seed, **settings}
    )


def with_documents(vectors: np.ndarray, wv: Any = None) -> SimpleNamespace:
    return SimpleNamespace(wv=wv, dv=SimpleNamespace(vectors=vectors))


def word_model(make: Callable[..., Any]) -> Train:
    def train(corpus: Corpus, seed: int) -> SimpleNamespace:
        settings = {"sg": 1, "window": 10, "sample": 1e-4, "epochs": corpus.epochs}
        wv = make(corpus.texts, workers=1, seed=seed, **settings).wv
        texts = corpus.texts if corpus.labels is not None else []
        return with_documents(np.array([wv.get_mean_vector(words) for words in texts]), wv)

    return train


def lsa(corpus: Corpus, seed: int) -> SimpleNamespace:
    tfidf = TfidfVectorizer(analyzer=list, sublinear_tf=True, min_df=2).fit_transform(corpus.texts)
    return with_documents(TruncatedSVD(100, random_state=seed).fit_transform(tfidf))


# name: (how to train it, on which corpora)
OURS: dict[str, tuple[Train, tuple[str, ...]]] = {
    "JoSE": (paragraph_model(JoSE), (*DOCUMENTS, "wiki", "subjects", "sorted")),
    "JoSE, 2 epochs": (paragraph_model(JoSE, epochs=2), ("20news",)),
    "JoSE, 50 dimensions": (paragraph_model(JoSE, vector_size=50), DOCUMENTS),
    "JoSE, 300 dimensions": (paragraph_model(JoSE, vector_size=300), DOCUMENTS),
    "JoSE, Top2Vec's arguments": (
        paragraph_model(JoSE, vector_size=300, negative=0, epochs=40, **TOP2VEC),
        ("20news",),
    ),
    "JoSE, Lbl2Vec's arguments": (
        paragraph_model(JoSE, vector_size=300, negative=5, **TOP2VEC),
        ("20news",),
    ),
}
PEERS: dict[str, tuple[Train, tuple[str, ...]]] = {
    "Doc2Vec, default": (paragraph_model(Doc2Vec), (*DOCUMENTS, "wiki", "subjects")),
    "Doc2Vec, DBOW": (paragraph_model(Doc2Vec, dm=0, epochs=20), (*DOCUMENTS, "subjects")),
    "TF-IDF with LSA": (lsa, (*DOCUMENTS, "subjects")),
    "Doc2Vec, tuned": (
        paragraph_model(Doc2Vec, **{**TOP2VEC, "min_count": 5}, negative=0, epochs=20),
        ("20news", "r8"),
    ),
    "Word2Vec skip-gram": (word_model(Word2Vec), ("wiki", "movies", "r8")),
    "fastText": (word_model(FastText), ("wiki", "r8")),
}


def measure(data: Path, train: Train, corpus_name: str, seed: int) -> dict[str, Any]:
    corpus = common.load(data, corpus_name)
    start = time.process_time()
    model = train(corpus, seed)
    spent = time.process_time() - start
    return {"seconds": spent, "scores": common.scores(data, corpus_name, model)}


def plot(results: dict[str, dict[str, list[dict[str, Any]]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, score in zip(figure.subplots(1, 2), ("NMI", "F1"), strict=True):
        for name, by_corpus in results.items():
            if "20news" not in by_corpus or "arguments" in name or "dimensions" in name:
                continue
            runs = by_corpus["20news"]
            x, y = np.mean([(run["seconds"], run["scores"][score]) for run in runs], axis=0)
            colour = "#c2410c" if name in OURS else "#475569"
            axes.scatter(x, y, color=colour)
            below = name.endswith(("epochs", "DBOW"))
            axes.annotate(
                name,
                (x, y),
                (0, -14 if below else 7),
                textcoords="offset points",
                ha="center",
                color=colour,
            )
        kind = {"NMI": "Clustering", "F1": "Classification"}[score]
        axes.set(
            xscale="log", xlabel="seconds on one core", title=f"{kind} of 20 Newsgroups ({score})"
        )
        axes.margins(0.17)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    models = OURS | PEERS
    parser = common.parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=models, default=models, metavar="NAME")
    parser.add_argument("--seeds", type=int, default=3, help="for default JoSE; the rest get one")
    parser.add_argument("--cache", type=Path, help="a folder of results to reuse and to add to")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()

    def cached(name: str, corpus: str, seed: int) -> dict[str, Any]:
        file = options.cache and options.cache / f"{name} {corpus} {seed}.json"
        if file and file.exists():
            return json.loads(file.read_text())
        result = measure(options.data, models[name][0], corpus, seed)
        if file:
            options.cache.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(result))
        return result

    common.print_machine()
    common.print_header("Model", "Corpus", "Scores", "Values", "Seconds")
    results: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for name in options.models:
        for corpus in models[name][1]:
            seeds = range(1, options.seeds + 1) if name == "JoSE" else [1]
            runs = [cached(name, corpus, seed) for seed in seeds]
            results.setdefault(name, {})[corpus] = runs
            values = common.mean_and_spread([run["scores"] for run in runs])
            spent = np.mean([run["seconds"] for run in runs])
            common.print_row(name, corpus, " / ".join(runs[0]["scores"]), values, f"{spent:.0f}")
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
