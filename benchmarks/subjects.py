"""What is new: subjects that a model has never seen, in a month of rows and in single texts."""

from __future__ import annotations

import contextlib
import copy
import io
import json
import logging
import tempfile
from pathlib import Path

import common
import numpy as np

from gensim_jose import JoSE
from gensim_jose.cli.main import main as command
from gensim_jose.topics import TopicModel

CORPORA = (
    "stackoverflow",
    "banking77",
    "searchsnippets",
    "ohsumed",
    "20news",
    "agnews8k",
    "r8",
    "thucnews-zh",
)
ARCHIVE, MONTH, SUBJECT = 6000, 1000, 60
SUBJECTS_A_CORPUS = 4


def f1(found: np.ndarray, first: int) -> float:
    """The subject's rows are those from `first` on."""
    return 2 * np.sum(found >= first) / (len(found) + SUBJECT)


def by_add(model: JoSE, texts: list[list[str]]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as out:
        model.save(path := Path(folder, "model"))
        (lines := Path(folder, "month.txt")).write_text(
            "".join(" ".join(t) + "\n" for t in texts), "utf-8"
        )
        command(
            [
                "add",
                str(path),
                str(lines),
                "--tokenizer",
                "spaces",
                "--format",
                "lines",
                "--json",
                "-q",
            ]
        )
    return [np.array(subject["ids"]) for subject in json.loads(out.getvalue())["new_subjects"]]


def by_refit(model: JoSE, topics: TopicModel, texts: list[list[str]]) -> list[np.ndarray]:
    model = copy.deepcopy(model)
    model.build_vocab(texts, update=True)
    model.train(texts, total_examples=len(texts), epochs=model.epochs)
    topics = copy.deepcopy(topics).fit(model)
    return [topics[number].rows for number in topics.new_topics_]


def months(corpus: common.Corpus, seed: int) -> np.ndarray:
    """For each subject: the F1 of add and of a refit, then their subjects in a month with none."""
    random = np.random.default_rng(seed)
    names, sizes = np.unique(corpus.labels, return_counts=True)
    results = []
    for name in random.permutation(names[(sizes >= 100) & (sizes < 0.3 * sizes.sum())])[
        :SUBJECTS_A_CORPUS
    ]:
        its = [corpus.texts[row] for row in np.flatnonzero(corpus.labels == name)[:SUBJECT]]
        rest = [
            corpus.texts[row] for row in random.permutation(np.flatnonzero(corpus.labels != name))
        ]
        size = min(ARCHIVE, len(rest) - 2 * MONTH)
        model = JoSE(rest[:size], workers=1)
        topics = TopicModel(len(names) - 1).fit(model)
        month, plain = rest[size : size + MONTH - SUBJECT] + its, rest[size + MONTH :][:MONTH]
        found = by_add(model, month), by_refit(model, topics, month)
        scores = [f1(np.concatenate([[], *each]), size + MONTH - SUBJECT) for each in found]
        results.append([*scores, len(by_add(model, plain)), len(by_refit(model, topics, plain))])
    return np.array(results)


def turned_away(corpus: common.Corpus, medical: list[list[str]], seed: int) -> np.ndarray:
    """Each quarter of the classes is left out in turn. Returns shares of texts, then of vectors."""
    order, results = np.random.default_rng(seed).permutation(np.unique(corpus.labels)), []
    for fold in range(4):
        is_held = np.isin(corpus.labels, order[fold::4])
        rest, unseen = (
            [corpus.texts[row] for row in np.flatnonzero(m)] for m in (~is_held, is_held)
        )
        model = JoSE(rest[600:], workers=1)
        topics = TopicModel(len(order) - len(order[fold::4])).fit(model)
        groups = unseen[:600], rest[:600], medical
        inputs = (*groups, *map(model.infer_vectors, groups))
        results.append([np.mean(topics.predict(each) < 0) for each in inputs])
    return np.mean(results, axis=0)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument(
        "--tasks", nargs="+", choices=("months", "texts"), default=("months", "texts")
    )
    parser.add_argument("--seed", type=int, default=4)
    options = parser.parse_args()
    common.print_machine()
    logging.disable(logging.WARNING)
    corpora = {name: common.load(options.data, name) for name in CORPORA}
    if "months" in options.tasks:
        common.print_header("Corpus", "F1: add / refit", "False subjects a month: add / refit")
        rows = []
        for name, corpus in corpora.items():
            rows.append(months(corpus, options.seed))
            common.print_row(name, *map(common.slashed, np.split(rows[-1].mean(axis=0), 2)))
        every = np.concatenate(rows)
        common.print_row(
            f"Mean of {len(every)}", *map(common.slashed, np.split(every.mean(axis=0), 2))
        )
    if "texts" in options.tasks:
        common.print_header("Turned away", "Texts: unseen class / known / medical", "Their vectors")
        rows = []
        for name, corpus in corpora.items():
            rows.append(turned_away(corpus, corpora["ohsumed"].texts[:500], options.seed))
            common.print_row(name, *map(common.slashed, np.split(rows[-1], 2)))
        common.print_row("Mean", *map(common.slashed, np.split(np.mean(rows, axis=0), 2)))


if __name__ == "__main__":
    main()
