"""device="cuda" against this machine's cores: speed, and quality. Run nothing else."""

from __future__ import annotations

import logging
import multiprocessing
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import common
import cupy
import numpy as np
from threadpoolctl import threadpool_limits

from gensim_jose import JoSE
from gensim_jose.training.gpu import GpuBackend

COPIES = 10
# A step with all anchors reads and writes 16 words, 8 contexts and a document, for 8 kept tokens.
BYTES_A_KEPT_TOKEN = 2 * 25 * 400 / 8


class Timed(JoSE):
    def train(self, *arguments: Any, **options: Any) -> Any:
        self.seconds = common.seconds(super().train, *arguments, **options)


def copied_bytes_a_second() -> float:
    """Count both those read and those written."""
    source, target = cupy.zeros(1 << 30, np.uint8), cupy.empty(1 << 30, np.uint8)

    def copy() -> None:
        target.data.copy_from_device(source.data, source.nbytes)
        cupy.cuda.Device().synchronize()

    return 2 * source.nbytes / min(common.seconds(copy) for _ in range(5))


def speed(data: Path, repeats: int) -> None:
    epochs: list[tuple[float, int]] = []  # the seconds and the kept tokens of each
    train_epoch = GpuBackend.train

    def timed(backend: GpuBackend, epoch: Any, settings: Any) -> None:
        epochs.append((common.seconds(train_epoch, backend, epoch, settings), epoch.kept))

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(GpuBackend, "train", timed):
        files = [common.plain_wikipedia(data, Path(folder))] * COPIES
        print(f"Starting CUDA and compiling: {common.seconds(JoSE, device='cuda'):.1f} s")
        common.print_header("Device", "train, M tokens/s", "train, s", "Constructor, s", "Words")
        for device, rounds in (("cuda", repeats), ("cpu", 1)):
            times = []
            for _ in range(rounds):
                started = time.perf_counter()
                model = Timed(corpus_file=files, device=device)
                times.append((model.seconds, time.perf_counter() - started))
            training, whole = np.transpose(times)
            speeds = model.corpus_total_words * model.epochs / training / 1e6
            cells = (
                common.median_and_range(speeds, 0),
                *map(common.median_and_range, (training, whole)),
            )
            common.print_row(
                device, *cells, common.slashed(common.word_scores(data, model.wv).values())
            )
    seconds, kept = np.transpose(np.reshape(epochs, (repeats, model.epochs, 2)), (2, 0, 1))
    speeds = np.median(model.corpus_total_words / seconds, axis=0) / 1e6
    print("\nEach epoch on the GPU, in M tokens/s:", *(f"{each:.0f}" for each in speeds))
    moved = BYTES_A_KEPT_TOKEN * statistics.median(np.ravel((kept / seconds)[:, 1:3]))
    print(f"The second and third move {moved / 1e12:.2f} TB/s of rows.")
    print(f"A copy on the card moves {copied_bytes_a_second() / 1e12:.2f} TB/s.")


def scores(data: Path, name: str, device: str) -> list[float]:
    corpus = common.load(data, name)
    with threadpool_limits(1):
        model = JoSE(corpus.documents, epochs=corpus.epochs, device=device, workers=1)
        return list(common.scores(data, name, model).values())


def quality(data: Path) -> None:
    names, devices = ("wiki", *common.SUITE), ("cpu", "cuda")
    runs = [(data, name, device) for name in names for device in devices]
    with multiprocessing.get_context("spawn").Pool() as pool:
        found = dict(zip((run[1:] for run in runs), pool.starmap(scores, runs, 1), strict=True))
    common.print_header("Corpus", "One CPU worker", "GPU")
    for name in names:
        common.print_row(name, *(common.slashed(found[name, device]) for device in devices))
    means = (np.mean([found[name, each] for name in common.SUITE], axis=0) for each in devices)
    common.print_row("The suite's mean", *map(common.slashed, means))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=["speed", "quality"])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), f"CuPy {cupy.__version__}")
    common.print_machine()
    if options.only != "quality":
        speed(options.data, options.repeats)
    if options.only != "speed":
        quality(options.data)


if __name__ == "__main__":
    main()
