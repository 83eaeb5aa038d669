"""Reading speed, and time and memory as a corpus grows. Linux only. Run nothing else."""

from __future__ import annotations

import contextlib
import multiprocessing
import re
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import common
from gensim.models import Doc2Vec

from gensim_jose import EncodedCorpus, JoSE


def anonymous_megabytes() -> float:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def model_megabytes(model: JoSE) -> float:
    """The three matrices, and the keys and counts of wv and dv."""
    size = model.syn1neg.nbytes
    for vectors in (model.wv, model.dv):
        size += vectors.vectors.nbytes + sum(array.nbytes for array in vectors.expandos.values())
        size += sum(map(sys.getsizeof, (vectors.index_to_key, vectors.key_to_index)))
        size += sum(map(sys.getsizeof, vectors.index_to_key))
        size += sum(map(sys.getsizeof, vectors.key_to_index.values()))
    return size / 1e6


@contextlib.contextmanager
def peak_megabytes() -> Iterator[list[float]]:
    """Yield a list whose one item is the most anonymous memory seen so far."""
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            peak[0] = max(peak[0], anonymous_megabytes())

    threading.Thread(target=watch).start()
    try:
        yield peak
    finally:
        done.set()


def train_and_watch(files: list[Path], settings: dict[str, int]) -> list[str]:
    class Clock:
        def __getattr__(self, event: str) -> object:
            return lambda model: clock.update({event: (time.perf_counter(), time.process_time())})

    clock: dict[str, tuple[float, float]] = {}
    with peak_megabytes() as peak:
        model = JoSE(corpus_file=files, epochs=1, workers=2, callbacks=[Clock()], **settings)
    wall, busy = (
        end - start
        for start, end in zip(clock["on_epoch_begin"], clock["on_epoch_end"], strict=True)
    )
    size = model_megabytes(model)
    return [
        f"{len(model.dv):,}",
        f"{len(model.wv):,}",
        f"{wall / model.corpus_total_words * 1e9:.0f}",
        f"{busy / wall:.2f}",
        f"{size:.0f}",
        f"{peak[0] - size:.0f}",
    ]


def reading(plain: Path, folder: Path) -> None:
    ratios, encoding = [], []
    for _ in range(5):
        theirs, ours = (
            common.seconds(make().build_vocab, corpus_file=str(plain)) for make in (Doc2Vec, JoSE)
        )
        ratios.append(theirs / ours)
        encoding.append(common.seconds(EncodedCorpus.build, folder / "ids", corpus_file=plain))
    whole = common.seconds(JoSE, corpus_file=plain)
    print(f"build_vocab: {common.median_and_range(ratios)} times as fast as Doc2Vec's")
    shares = [100 * each / whole for each in encoding]
    print(f"reading and encoding: {common.median_and_range(shares, 1)}% of a {whole:.0f} s run")


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only-reading", action="store_true")
    options = parser.parse_args()
    common.print_machine()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        short, line = folder / "short.txt", folder / "line.txt"
        plain = common.plain_wikipedia(options.data, folder)
        reading(plain, folder)
        if options.only_reading:
            return
        words = plain.read_bytes().split()
        words += words[: 10**7 - len(words)]
        short.write_bytes(b"\n".join(b" ".join(words[i : i + 10]) for i in range(0, 10**7, 10)))
        line.write_bytes(b" ".join(words * 2))
        del words
        corpora = {
            "10 M tokens": ([plain], {}),
            "100 M tokens, the same vocabulary": ([plain] * 10, {"min_count": 50}),
            "100 M tokens": ([plain] * 10, {}),
            "5 M documents of ten words": ([short] * 5, {"min_count": 25}),
            f"one line of {line.stat().st_size / 1e6:.0f} MB": ([line], {"min_count": 10}),
        }
        common.print_header(
            "Corpus",
            "Documents",
            "Words",
            "ns a token",
            "Cores busy",
            "Model MB",
            "Peak MB beyond it",
        )
        for label, corpus in corpora.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
                common.print_row(label, *fresh_process.submit(train_and_watch, *corpus).result())


if __name__ == "__main__":
    main()
