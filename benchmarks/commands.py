"""The commands' time and peak memory, against another installed version. Run nothing else.

Install the other with ``pip install --no-deps --target FOLDER``, and pass that folder.
"""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common
import numpy as np
import pandas

KEEP = "--keep-column date --keep-column desk"
# Each is timed in a folder that also has an index and topics, as the monthly guide of 0.3 makes.
TIMED = {
    "add": "add model new.csv",
    "remove": "remove model row-17",
    "search": "search model index oil prices rise",
    "topics": "topics model -k 20",
}
COLD_SEARCH = "search model oil prices rise"
# The system's own figure for a child would include this process's memory.
WITH_PEAK = """
from gensim_jose.cli.main import main
assert main() == 0
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def write_tables(data: Path, rows: int, folder: Path) -> None:
    """Join the halves of two stories of one class, so that no two rows are alike."""
    stories = sorted(common.records(data, "agnews8k"), key=lambda story: story["label"])
    random, total = np.random.default_rng(0), rows + rows // 20
    firsts = random.integers(len(stories), size=total)
    seconds = np.clip(firsts + random.integers(-300, 300, total), 0, len(stories) - 1)
    words = [story["text"].split() for story in stories]
    frame = pandas.DataFrame({"id": [f"row-{n}" for n in range(total)]})
    frame["text"] = [
        " ".join([*words[a][:20], *words[b][20:], f"ref{n}"])
        for n, (a, b) in enumerate(zip(firsts, seconds, strict=True))
    ]
    frame["date"] = pandas.date_range("2024-01-01", "2025-09-30", total).date
    frame["desk"] = [stories[n]["label"] for n in firsts]
    frame[:rows].to_csv(folder / "old.csv", index=False)
    frame[rows:].to_csv(folder / "new.csv", index=False)


def run(site: Path, folder: Path, command: str) -> tuple[float, float]:
    """Return the seconds and the peak megabytes."""
    started = time.perf_counter()
    printed = subprocess.check_output(
        [sys.executable, "-c", WITH_PEAK, *command.split(), "-q"],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(site.absolute()), "PYTHONDONTWRITEBYTECODE": ""},
    )
    return time.perf_counter() - started, int(printed.split()[-1]) / 1024


def measure(site: Path, scratch: Path) -> dict[str, tuple[float, float]]:
    made, work = scratch / "made", scratch / "work"
    shutil.rmtree(made, ignore_errors=True)
    shutil.copytree(scratch / "tables", made)
    results = {"train": run(site, made, f"train old.csv -o model {KEEP}")}
    run(site, made, "index model old.csv -o index --language english")
    run(site, made, "topics model -k 10 --save topics.json")
    for name, command in TIMED.items():
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(made, work)
        os.sync()
        results[name] = run(site, work, command)
    return results


def cold_search(site: Path, scratch: Path) -> float:
    """Return a search's time as a share of that of ``import gensim``."""
    work = shutil.copytree(scratch / "tables", scratch / "cold")
    run(site, work, "train old.csv -o model")
    importing = [sys.executable, "-c", "import gensim"]
    return statistics.median(
        run(site, work, COLD_SEARCH)[0] / common.seconds(subprocess.check_call, importing)
        for _ in range(7)
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--other", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    common.print_machine()
    common.print_header("Rows", "Command", "Seconds", "The other's", "Ratio", "MB", "The other's")
    sites = [Path(__file__).parent.parent, options.other]
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as name:
            (tables := Path(name, "tables")).mkdir()
            write_tables(options.data, rows, tables)
            rounds = [[measure(site, Path(name)) for site in sites] for _ in range(options.repeats)]
            share = cold_search(sites[0], Path(name))
        common.print_row(f"{rows:,}", "search, against import gensim", "", "", f"{share:.2f}")
        for command in rounds[0][0]:
            ours, theirs = np.median([[side[command] for side in each] for each in rounds], axis=0)
            ratio = statistics.median(a[command][0] / b[command][0] for a, b in rounds)
            seconds = f"{ours[0]:.2f}", f"{theirs[0]:.2f}", f"{ratio:.2f}"
            common.print_row(f"{rows:,}", command, *seconds, f"{ours[1]:.0f}", f"{theirs[1]:.0f}")


if __name__ == "__main__":
    main()
