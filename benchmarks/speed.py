"""JoSE against Doc2Vec on 20 Newsgroups: ratios of interleaved runs. Run nothing else."""

from __future__ import annotations

import functools
import importlib
import os
import re
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import common
from gensim.models import Doc2Vec

from gensim_jose import JoSE
from gensim_jose.plugin.kernel.jose_inner import instruction_sets
from gensim_jose.plugin.training import final_pooling

SAME_JOB = {"dm": 0, "dbow_words": 1, "window": 10}
BUILDS = [name for name in instruction_sets()[1:] if name != "portable"]
RATIOS = [
    ("JoSE", "Doc2Vec"),
    *((f"JoSE on {name}", "Doc2Vec") for name in BUILDS),
    ("JoSE, sample=1e-3", "Doc2Vec"),
    ("JoSE, 300 dimensions", "Doc2Vec, 300 dimensions"),
    ("JoSE, titles", "Doc2Vec, titles"),
    ("JoSE", "Doc2Vec, same job"),
    ("JoSE.paper", "Doc2Vec, same job"),
    ("JoSE constructor, 2 workers", "Doc2Vec constructor, 2 workers"),
    ("JoSE constructor, 2 workers, seed", "Doc2Vec constructor, 2 workers"),
    ("JoSE on a file, 2 workers", "Doc2Vec DBOW on a file, 2 workers"),
    ("JoSE on a file, 2 workers", "fastText, 2 threads"),
    ("infer_vectors", "Doc2Vec infer_vector"),
]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", metavar="PATTERN", default="", help="of the runs to compare")
    options = parser.parse_args()
    common.print_machine()
    news = common.load(options.data, "20news")
    titles = common.load(options.data, "stackoverflow")
    models: dict[Any, Any] = {}
    pooling_shares = []

    def training(
        make: Callable[..., Any],
        epochs: int,
        every: int = 1,
        corpus: common.Corpus = news,
        **settings: Any,
    ) -> float:
        """Doc2Vec's speed is the same in every epoch, so it need not run all ten."""
        model = models[make] = make(**{"workers": 1, **settings})
        model.build_vocab(corpus.documents)
        part = corpus.documents[::every]
        spent = common.seconds(model.train, part, total_examples=len(part), epochs=epochs)
        return sum(len(words) for words, _ in part) * epochs / spent

    def on_build(name: str) -> float:
        with mock.patch.dict(os.environ, GENSIM_JOSE_SIMD=name):
            return training(JoSE, 10)

    def constructor(make: Callable[..., Any], **settings: Any) -> float:
        pool, pooling = final_pooling.pool_documents, []
        with mock.patch.object(
            final_pooling,
            "pool_documents",
            lambda *given: pooling.append(common.seconds(pool, *given)),
        ):
            spent = common.seconds(make, news.documents, workers=2, **settings)
        pooling_shares.extend(100 * part / spent for part in pooling)
        return news.tokens * 10 / spent

    def on_file(train: Callable[[str], object], epochs: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "news.txt")
            file.write_text("\n".join(map(" ".join, news.texts)), encoding="utf-8")
            return news.tokens * epochs / common.seconds(train, str(file))

    def fasttext(file: str) -> None:
        module = importlib.import_module("fasttext")
        module.train_unsupervised(file, "skipgram", epoch=2, thread=2, verbose=0)

    def inference(make: Callable[..., Any], every: int) -> float:
        if make not in models:
            training(make, 1)
        model, texts = models[make], news.texts[::every]
        model.epochs = 10
        if make is JoSE:
            spent = common.seconds(model.infer_vectors, texts)
        else:
            spent = common.seconds(list, map(model.infer_vector, texts))
        return sum(map(len, texts)) / spent

    run = functools.partial
    tasks = {
        "Doc2Vec": run(training, Doc2Vec, 1),
        "Doc2Vec infer_vector": run(inference, Doc2Vec, 32),
        "JoSE": run(training, JoSE, 10),
        "infer_vectors": run(inference, JoSE, 1),
        **{f"JoSE on {name}": run(on_build, name) for name in BUILDS},
        "JoSE, sample=1e-3": run(training, JoSE, 10, sample=1e-3),
        "JoSE, 300 dimensions": run(training, JoSE, 10, vector_size=300),
        "Doc2Vec, 300 dimensions": run(training, Doc2Vec, 1, 2, vector_size=300),
        "JoSE, titles": run(training, JoSE, 10, corpus=titles),
        "Doc2Vec, titles": run(training, Doc2Vec, 2, corpus=titles),
        "Doc2Vec, same job": run(training, Doc2Vec, 1, 12, **SAME_JOB),
        "JoSE.paper": run(training, JoSE.paper, 1, 3),
        "JoSE constructor, 2 workers": run(constructor, JoSE),
        "JoSE constructor, 2 workers, seed": run(constructor, JoSE, seed=1),
        "JoSE on a file, 2 workers": run(on_file, lambda f: JoSE(corpus_file=f, workers=2), 10),
        "Doc2Vec DBOW on a file, 2 workers": run(
            on_file, lambda f: Doc2Vec(corpus_file=f, dm=0, workers=2), 10
        ),
        "fastText, 2 threads": run(on_file, fasttext, 2),
        "Doc2Vec constructor, 2 workers": run(constructor, Doc2Vec),
    }
    pairs = [pair for pair in RATIOS if re.search(options.only, pair[0])]
    wanted = [name for name in tasks if any(name in pair for pair in pairs)]
    rounds = [{name: tasks[name]() for name in wanted} for _ in range(options.repeats)]
    common.print_header("Run", "Against", "M tokens/s", "Its M tokens/s", "Ratio")
    for pair in pairs:
        speeds = [statistics.median(each[name] for each in rounds) / 1e6 for name in pair]
        ratios = [each[pair[0]] / each[pair[1]] for each in rounds]
        common.print_row(*pair, *(f"{s:.3g}" for s in speeds), common.median_and_range(ratios))
    if pooling_shares:
        print("\nPooling's percentage of the constructor:", common.median_and_range(pooling_shares))


if __name__ == "__main__":
    main()
