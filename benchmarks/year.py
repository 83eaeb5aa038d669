"""A year of monthly tables with a refit each quarter, and a subject that grows slowly."""

from __future__ import annotations

import logging
import tempfile
from pathlib import Path

import common
import numpy as np

from gensim_jose import Collection, JoSE
from gensim_jose.topics import TopicModel

CORPORA = ("stackoverflow", "banking77", "20news", "searchsnippets", "thucnews-zh")
MONTH, SUBJECT = 500, 8
ARCHIVES = 3000, 5000  # the trials take turns


def year(corpus: common.Corpus, label: str, archive: int, seed: int, folder: Path) -> list[float]:
    """Return: rows that moved between old topics, whether found, its F1, and false subjects."""
    random, usual = np.random.default_rng(seed), MONTH - SUBJECT
    its, rest = (
        random.permutation(np.flatnonzero((corpus.labels == label) == wanted))
        for wanted in (True, False)
    )
    rows = rest[: min(archive, len(rest) - 12 * usual)]
    rest = rest[len(rows) :]
    texts = [corpus.raw_texts[row] for row in rows]
    tickets = Collection.create(folder / "model", texts, workers=1, seed=seed)
    topics = TopicModel(len(set(corpus.labels)) - 1).fit(tickets)
    topics.save(folder / "topics")
    found, moved, false = list[int](), 0, list[set[int]]()

    def is_true(members: np.ndarray) -> bool:
        return bool(np.mean(corpus.labels[rows[members]] == label) >= 0.5)

    def note(members: np.ndarray) -> None:
        """A false subject counts once, however often it is announced."""
        if not is_true(members) and all(2 * len(f & {*members}) < len(f) for f in false):
            false.append({*members})

    for month in range(12):
        new = np.append(rest[usual * month :][:usual], its[SUBJECT * month :][:SUBJECT])
        rows, before = np.append(rows, new), topics.labels_
        known = {topic.number for topic in topics.topics_}
        for subject in tickets.add([corpus.raw_texts[n] for n in new], repeats="add")[
            "new_subjects"
        ]:
            note(np.array(subject["ids"]))
        if month % 3 == 2:
            topics.fit(tickets).save(folder / "topics")
            for number in topics.new_topics_:
                note(topics[number].rows)
                found += [number] * is_true(topics[number].rows)
        now = topics.labels_[: len(before)]
        moved += int(np.sum((now != before) & np.isin(now, [-1, *known])))
    members = np.flatnonzero(np.isin(topics.labels_, found))
    hits = np.sum(corpus.labels[rows[members]] == label)
    return [moved, bool(found), 2 * hits / (len(members) + 12 * SUBJECT), len(false)]


def surveys(data: Path) -> None:
    """The number of topics that "auto" finds among 15 of Banking77's intents."""
    corpus = common.load(data, "banking77")
    common.print_header("Rows", "Topics in ten samples", "The smallest")
    for size in (300, 1000):
        sizes = []
        for random in map(np.random.default_rng, range(10)):
            intents = random.choice(np.unique(corpus.labels), 15, replace=False)
            rows = random.permutation(np.flatnonzero(np.isin(corpus.labels, intents)))[:size]
            model = JoSE([corpus.raw_texts[row] for row in rows], workers=1)
            sizes.append([topic.size for topic in TopicModel().fit(model).topics_])
        common.print_row(size, sorted(map(len, sizes)), min(map(min, sizes)))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--corpora", nargs="*", default=CORPORA)
    parser.add_argument("--trials", type=int, default=4)
    parser.add_argument("--seed", type=int, default=7)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    common.print_machine()
    surveys(options.data)
    common.print_header("Corpus", "Rows moved", "Found", "F1 where found", "False subjects a year")
    for name in options.corpora:
        corpus, results = common.load(options.data, name), []
        labels, sizes = np.unique(corpus.labels, return_counts=True)
        chosen = np.random.default_rng(options.seed).permutation(labels[sizes >= 12 * SUBJECT])
        for trial, label in enumerate(chosen[: options.trials]):
            with tempfile.TemporaryDirectory() as folder:
                archive, seed = ARCHIVES[trial % 2], options.seed + trial
                results.append(year(corpus, label, archive, seed, Path(folder)))
        moved, found, f1, false = np.sum(results, axis=0)
        common.print_row(
            name, int(moved), f"{found:.0f} of {len(results)}", f"{f1 / max(found, 1):.2f}",
            f"{false / len(results):.2f}",
        )  # fmt: skip


if __name__ == "__main__":
    main()
