"""This checkout against another on 20 Newsgroups, on one worker unless stated. Run nothing else.

Build the other in place first: ``python setup.py build_ext --inplace``.
"""

from __future__ import annotations

import copy
import functools
import itertools
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import common

from gensim_jose import JoSE
from gensim_jose.search import SearchIndex

SIZES = {f"constructor, 2 workers, {size} dimensions": size for size in (50, 100, 150, 200, 300)}
TASKS = (
    "train",
    "constructor",
    "infer_vectors",
    "infer_vector",
    "dv.most_similar",
    "wv.most_similar",
    "constructor, untagged",
    "add_documents",
    "search",
    "small calls",
    "small calls, untrained",
    "train, 2 workers",
    "train, 2 workers, seed",
    "Wikipedia, 2 workers",
    "Wikipedia, 2 workers, seed",
    "build_vocab, Wikipedia",
    *SIZES,
)


def serve(data: Path, folder: Path) -> None:
    """Time each task that is named on standard input."""
    news, wiki = common.load(data, "20news"), str(common.plain_wikipedia(data, folder))
    model = JoSE(news.documents, workers=1, epochs=1)
    untrained = JoSE(workers=1)
    untrained.build_vocab(news.documents)
    words = model.wv.index_to_key[:300]

    index = SearchIndex(model, news.documents, "english")
    index.search("first")
    # No query is asked twice.
    queries = (
        " ".join(text[start : start + 5])
        for start in range(20, 999, 5)
        for text in news.texts[::60]
    )

    def train(workers: int = 1, repeatable: bool = False) -> None:
        its = copy.deepcopy(untrained)
        its.workers, its.repeatable = workers, repeatable
        its.train(news.documents, total_examples=len(news.texts), epochs=10)

    def small_calls(start: JoSE) -> None:
        its = copy.deepcopy(start)
        for first in range(0, 10_000, 10):
            its.train(news.documents[first : first + 10], total_examples=10, epochs=1)
        its.dv.most_similar(0)

    tasks = {
        "small calls": lambda: small_calls(model),
        "small calls, untrained": lambda: small_calls(untrained),
        "train": train,
        "train, 2 workers": lambda: train(2),
        "Wikipedia, 2 workers": lambda: JoSE(corpus_file=wiki, workers=2, epochs=5),
        "train, 2 workers, seed": lambda: train(2, repeatable=True),
        "Wikipedia, 2 workers, seed": lambda: JoSE(corpus_file=wiki, workers=2, epochs=5, seed=1),
        "build_vocab, Wikipedia": lambda: JoSE(workers=2).build_vocab(corpus_file=wiki),
        "constructor": lambda: JoSE(news.documents, workers=1),
        "infer_vectors": lambda: model.infer_vectors(news.texts[::12]),
        "infer_vector": lambda: [model.infer_vector(text[:20]) for text in news.texts[::12]],
        "dv.most_similar": lambda: [model.dv.most_similar(tag) for tag in range(300)],
        "wv.most_similar": lambda: [model.wv.most_similar(word) for word in words],
        "constructor, untagged": lambda: JoSE(news.texts, workers=1),
        "add_documents": lambda: copy.deepcopy(model).add_documents(
            text[1:] for text in news.texts
        ),
        "search": lambda: [index.search(query) for query in itertools.islice(queries, 315)],
    }
    for name, size in SIZES.items():
        tasks[name] = functools.partial(JoSE, news.documents, workers=2, vector_size=size)
    logging.disable(logging.WARNING)
    for line in sys.stdin:
        print(common.seconds(tasks[line.strip()]), flush=True)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--other", type=Path, metavar="CHECKOUT")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if not options.other:
        with tempfile.TemporaryDirectory() as folder:
            serve(options.data, Path(folder))
        return
    common.print_machine()
    # Each side uses its own benchmarks' helpers, which import its own package.
    program = Path(__file__).read_text()
    sides = [
        subprocess.Popen(
            [sys.executable, "-c", program, "--data", options.data.absolute()],
            cwd=checkout / "benchmarks",
            env={**os.environ, "PYTHONPATH": str(checkout.absolute()), "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for checkout in (Path(__file__).parent.parent, options.other)
    ]

    def timed(side: subprocess.Popen[str], task: str) -> float:
        print(task, file=side.stdin, flush=True)
        return json.loads(side.stdout.readline())

    common.print_header("Task", "Seconds", "The other's", "Times as fast")
    for task in options.tasks:
        rounds = []
        for number in range(options.repeats):
            order = 1 if number % 2 else -1  # neither side always goes first
            rounds.append([timed(side, task) for side in sides[::order]][::order])
        medians = [f"{statistics.median(column):.3f}" for column in zip(*rounds, strict=True)]
        ratios = [theirs / ours for ours, theirs in rounds]
        common.print_row(task, *medians, common.median_and_range(ratios, 3))
    for side in sides:
        side.communicate()


if __name__ == "__main__":
    main()
