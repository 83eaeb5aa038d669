"""Choosing the number of topics, how well they last, and their memory."""

from __future__ import annotations

import logging
import tempfile
import tracemalloc
from pathlib import Path

import common
import numpy as np
from sklearn.metrics import normalized_mutual_info_score as nmi

from gensim_jose import JoSE
from gensim_jose.plugin.model.documents import NewRows
from gensim_jose.topics import TopicModel


def lasting(corpus: common.Corpus, whole: JoSE) -> list[float]:
    """Fit on ten elevenths. The rest are then added to that model, or `whole` takes its place."""
    count = len(corpus.texts) * 10 // 11
    model = JoSE(corpus.documents[:count], workers=1, seed=2)
    topics = TopicModel(len(set(corpus.labels))).fit(model)
    with tempfile.TemporaryDirectory() as folder:
        topics.save(Path(folder, "topics.json"))
        stored = TopicModel.load(Path(folder, "topics.json"))
    before, has_topic = topics.labels_, topics.labels_ >= 0
    after = [stored.predict(model.dv.vectors)]
    model.add_documents(corpus.documents[count:])
    refitted = [stored.fit(model), topics.fit(whole)]
    after += [each.labels_[:count] for each in refitted]
    kept = [100 * np.mean((labels == before)[has_topic]) for labels in after]
    return [*kept, sum(len(each.new_topics_) for each in refitted)]


def memory(model: JoSE) -> None:
    """A million noisy copies of a model's documents."""
    random = np.random.default_rng(0)
    vectors = model.dv.vectors[random.integers(len(model.dv), size=10**6)]
    vectors += 0.03 * random.standard_normal(vectors.shape, np.float32)
    model.dv.clear()
    model.dv.insert(range(len(vectors)), NewRows.from_vectors(vectors))
    topics = TopicModel()
    for name in ("a first fit", "a second"):
        tracemalloc.start()
        _, spent = common.with_cpu_seconds(topics.fit, model)
        peak = tracemalloc.get_traced_memory()[1] / vectors.nbytes
        tracemalloc.stop()
        print(f"{name} of a million: {spent:.0f} s of CPU, and {peak:.2f} times their memory more")


def main() -> None:
    logging.disable(logging.WARNING)
    data = common.parser(__doc__).parse_args().data
    common.print_machine()
    common.print_header(
        "Corpus", "Classes", "Auto", "NMI, true number", "NMI, auto", "% stored", "% kept, added",
        "% kept, retrained", "False new topics",
    )  # fmt: skip
    rows = []
    for name in reversed(common.SUITE):
        corpus = common.load(data, name)
        model, classes = JoSE(corpus.documents, workers=1), len(set(corpus.labels))
        true, auto = TopicModel(classes).fit(model), TopicModel().fit(model)
        scores = [nmi(corpus.labels, topics.labels_) for topics in (true, auto)]
        rows.append([*scores, *lasting(corpus, model)])
        common.print_row(name, classes, len(auto.topics_), *(f"{value:.3g}" for value in rows[-1]))
    common.print_row("Mean", "", "", *(f"{value:.3g}" for value in np.mean(rows, axis=0)))
    memory(model)


if __name__ == "__main__":
    main()
