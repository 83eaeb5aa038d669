"""Training on Ray against one machine: quality, speed, and the cost of a merge."""

from __future__ import annotations

import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import common
import numpy as np

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import local_ray  # keeps Ray on this host, and so comes before it

from gensim_jose import JoSE, distributed
from gensim_jose.distributed import driver


def write_shards(folder: Path, name: str, texts: list[list[str]], cuts: Any) -> list[Path]:
    parts = np.split(np.arange(len(texts)), cuts)
    paths = [folder / f"{name}-{number}.txt" for number in range(len(parts))]
    for path, rows in zip(paths, parts, strict=True):
        path.write_text("".join(" ".join(texts[row]) + "\n" for row in rows), encoding="utf-8")
    return paths


def merge_cost(model: JoSE) -> list[str]:
    event = model.lifecycle_events[-1]
    an_epoch = event["bytes_a_merge"] * event["merges"] / model.epochs
    return [f"{an_epoch / 1e6:.0f}", f"{event['seconds_a_merge']:.3f}"]


def quality(data: Path, folder: Path) -> None:
    common.print_header("Shards", "One machine", "4 workers", "MB an epoch", "Seconds a merge")
    by_class = (
        np.flatnonzero(
            np.diff(np.unique(common.load(data, "sorted").labels, return_inverse=True)[1])
        )
        + 1
    )
    for label, name, cuts in [
        ("20news, a shard for each class", "sorted", by_class),
        ("Wikipedia sample", "wiki", [30000, 60000, 90000]),
    ]:
        corpus = common.load(data, name)
        shards = write_shards(folder, name, corpus.texts, cuts)
        alone = JoSE(corpus_file=shards, epochs=corpus.epochs)
        spread = distributed.train(
            JoSE(epochs=corpus.epochs), shards, num_workers=4, threads_per_worker=1
        )
        scores = (
            common.slashed(common.scores(data, name, each).values()) for each in (alone, spread)
        )
        common.print_row(label, *scores, *merge_cost(spread))
    suite = []
    for name in common.SUITE:
        shards = write_shards(folder, name, common.load(data, name).texts, [1000])  # uneven
        spread = distributed.train(JoSE(), shards, num_workers=4, threads_per_worker=1)
        suite.append(list(common.scores(data, name, spread).values()))
    common.print_row("The suite's mean", "", common.slashed(np.mean(suite, axis=0)), "", "")


def speed(data: Path, folder: Path) -> None:
    """Training is the epochs and the pooling. The whole call also starts, counts and collects."""
    common.print_header(
        "Corpus", "Seconds on 1", "Training, 2 against 1", "The whole call", "Counting",
        "MB an epoch", "Seconds a merge",
    )  # fmt: skip
    news = write_shards(folder, "speed", common.load(data, "20news").texts, [9000])
    wikipedia = [common.plain_wikipedia(data, folder)] * 3
    count, counting = driver._Job.count, []

    def timed_count(*arguments: Any) -> Any:
        started, counts = time.perf_counter(), count(*arguments)
        counting.append(time.perf_counter() - started)
        return counts

    for label, shards, settings in [
        ("20news", news, {"epochs": 4}),
        ("Wikipedia sample, 3 times", wikipedia, {"epochs": 1, "min_count": 15}),
    ]:
        times = np.empty((5, 2, 3))  # by round, workers, and training, the whole call or counting
        for number, workers in np.ndindex(times.shape[:2]):
            model = JoSE(**settings)
            with mock.patch.object(driver._Job, "count", timed_count):
                whole = common.seconds(
                    distributed.train, model, shards, num_workers=workers + 1, threads_per_worker=1
                )
            times[number, workers] = model.total_train_time, whole, counting.pop()
        alone = " / ".join(f"{each:.1f}" for each in np.median(times[:, 0], axis=0))
        ratios = map(common.median_and_range, (times[:, 0] / times[:, 1]).T)
        common.print_row(label, alone, *ratios, *merge_cost(model))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=["speed", "quality"])
    parser.add_argument(
        "--pinned",
        action="store_true",
        help="keep each node on one core, so that a lone worker cannot read ahead on the other",
    )
    options = parser.parse_args()
    common.print_machine()
    cluster = local_ray.local_cluster(nodes=2, cpus=2, pinned=options.pinned)
    with cluster, tempfile.TemporaryDirectory() as folder:
        for part in (quality, speed):
            if options.only in (None, part.__name__):
                part(options.data, Path(folder))


if __name__ == "__main__":
    main()
