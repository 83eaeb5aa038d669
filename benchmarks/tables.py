"""Time and memory to read a table of a million rows. Linux only. Run nothing else."""

from __future__ import annotations

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import common
import pandas as pd
from gensim.utils import simple_preprocess
from scale import model_megabytes, peak_megabytes

from gensim_jose import JoSE, TableCorpus
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.readers import ReadOptions, TableReader


def write_tables(data: Path, folder: Path, rows: int) -> list[Path]:
    """Each row has an id, a date, and two of the suite's questions: about 20 tokens."""
    titles, questions = (
        [row["text"] for row in common.records(data, name)]
        for name in ("stackoverflow", "banking77")
    )
    frame = pd.DataFrame(
        {
            "id": [f"post-{n}" for n in range(rows)],
            "date": pd.date_range("2020-01-01", periods=rows, freq="min").strftime("%Y-%m-%d"),
            "text": [
                f"{titles[n % len(titles)]} {questions[n % len(questions)]}" for n in range(rows)
            ],
        }
    )
    frame.to_csv(folder / "t.csv", index=False)
    frame.to_json(folder / "t.jsonl", orient="records", lines=True)
    frame.to_parquet(folder / "t.parquet")
    return [folder / name for name in ("t.csv", "t.jsonl", "t.parquet")]


def table(path: Path) -> TableCorpus:
    return TableCorpus(path, id="id", keep="date")


def with_pandas(path: Path) -> None:
    for text in pd.read_csv(path)["text"]:
        simple_preprocess(text)


def by_iterating(path: Path) -> None:
    for _ in table(path):
        pass


def as_training_does(path: Path) -> None:
    """This also numbers and counts the words, and stores the ids and the kept column."""
    for _ in TableReader(table(path), ReadOptions.checked(None)).read(Lexicon()):
        pass


def megabytes_beyond_model(path: Path) -> float:
    with peak_megabytes() as peak:
        model = JoSE(table(path), epochs=1, workers=2)
    return peak[0] - model_megabytes(model)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--rows", type=int, default=10**6)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    common.print_machine()
    with tempfile.TemporaryDirectory() as folder:
        paths = write_tables(options.data, Path(folder), options.rows)
        jobs = [(way, path) for path in paths for way in (by_iterating, as_training_does)]
        rounds = [
            [common.seconds(*job) for job in [(with_pandas, paths[0]), *jobs]]
            for _ in range(options.repeats)
        ]
        theirs, *ours = zip(*rounds, strict=True)
        print("read_csv and simple_preprocess:", common.median_and_range(theirs, 1), "s")
        common.print_header("Format", "Iterating", "For training", "Peak MB beyond the model")
        for path, *ways in zip(paths, ours[::2], ours[1::2], strict=True):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
                memory = fresh_process.submit(megabytes_beyond_model, path).result()
            ratios = [[a / b for a, b in zip(theirs, spent, strict=True)] for spent in ways]
            common.print_row(path.suffix, *map(common.median_and_range, ratios), f"{memory:.0f}")


if __name__ == "__main__":
    main()
