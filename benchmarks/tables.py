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


def with_jose(path: Path) -> None:
    for _ in table(path):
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
        rounds = [
            [common.seconds(with_pandas, paths[0]), *(common.seconds(with_jose, p) for p in paths)]
            for _ in range(options.repeats)
        ]
        theirs, *ours = zip(*rounds, strict=True)
        print("read_csv and simple_preprocess:", common.median_and_range(theirs, 1), "s")
        common.print_header("Format", "Seconds", "Times as fast", "Peak MB beyond the model")
        for path, spent in zip(paths, ours, strict=True):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
                memory = fresh_process.submit(megabytes_beyond_model, path).result()
            ratios = [a / b for a, b in zip(theirs, spent, strict=True)]
            cells = common.median_and_range(spent, 1), common.median_and_range(ratios)
            common.print_row(path.suffix, *cells, f"{memory:.0f}")


if __name__ == "__main__":
    main()
