"""JoSE against Doc2Vec on 20 Newsgroups: ratios of interleaved runs. Run nothing else."""

from __future__ import annotations

import functools
import statistics
from collections.abc import Callable
from typing import Any

import common
from gensim.models import Doc2Vec

from gensim_jose import JoSE

SAME_JOB = {"dm": 0, "dbow_words": 1, "window": 10}
RATIOS = [
    ("JoSE", "Doc2Vec"),
    ("JoSE", "Doc2Vec, same job"),
    ("JoSE.paper", "Doc2Vec, same job"),
    ("JoSE constructor, 2 workers", "Doc2Vec constructor, 2 workers"),
    ("infer_vectors", "Doc2Vec infer_vector"),
]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    common.print_machine()
    news = common.load(options.data, "20news")
    models: dict[Any, Any] = {}

    def training(make: Callable[..., Any], epochs: int, every: int = 1, **settings: Any) -> float:
        """Doc2Vec's speed is the same in every epoch, so it need not run all ten."""
        model = models[make] = make(**{"workers": 1, **settings})
        model.build_vocab(news.documents)
        part = news.documents[::every]
        spent = common.seconds(model.train, part, total_examples=len(part), epochs=epochs)
        return sum(len(words) for words, _ in part) * epochs / spent

    def constructor(make: Callable[..., Any]) -> float:
        return news.tokens * 10 / common.seconds(make, news.documents, workers=2)

    def inference(make: Callable[..., Any], every: int) -> float:
        model, texts = models[make], news.texts[::every]
        model.epochs = 10
        if make is JoSE:
            spent = common.seconds(model.infer_vectors, texts)
        else:
            spent = common.seconds(list, map(model.infer_vector, texts))
        return sum(map(len, texts)) / spent

    run = functools.partial
    tasks = {
        "Doc2Vec": run(training, Doc2Vec, 2),
        "Doc2Vec infer_vector": run(inference, Doc2Vec, 16),
        "JoSE": run(training, JoSE, 10),
        "infer_vectors": run(inference, JoSE, 1),
        "Doc2Vec, same job": run(training, Doc2Vec, 1, 6, **SAME_JOB),
        "JoSE.paper": run(training, JoSE.paper, 1),
        "JoSE constructor, 2 workers": run(constructor, JoSE),
        "Doc2Vec constructor, 2 workers": run(constructor, Doc2Vec),
    }
    rounds = [{name: task() for name, task in tasks.items()} for _ in range(options.repeats)]
    common.print_header("Run", "Against", "M tokens/s", "Its M tokens/s", "Ratio")
    for pair in RATIOS:
        speeds = [statistics.median(each[name] for each in rounds) / 1e6 for name in pair]
        ratios = [each[pair[0]] / each[pair[1]] for each in rounds]
        common.print_row(*pair, *(f"{s:.3g}" for s in speeds), common.median_and_range(ratios))


if __name__ == "__main__":
    main()
