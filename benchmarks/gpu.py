"""The GPU against the CPU of the same host: speed on 100 million tokens, and quality."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import common
import cupy
import numpy as np

from gensim_jose import EncodedCorpus, JoSE


def speed(data: Path, folder: Path) -> None:
    plain = common.plain_wikipedia(data, folder)
    JoSE(corpus_file=plain, device="cuda", epochs=1)  # compiles the kernel
    # min_count=50 gives ten copies the vocabulary that one has by default.
    common.print_header("Device", "Epochs", "M tokens/s in the epochs", "Whole call, seconds")
    for device, workers, epochs, repeats in [
        ("cuda", 16, 10, 3),
        ("cpu", 16, 10, 1),
        ("cpu", 4, 1, 1),
        ("cpu", 1, 1, 1),
    ]:
        speeds, calls = [], []
        for _ in range(repeats):
            start = time.perf_counter()
            model = JoSE(
                corpus_file=[plain] * 10,
                min_count=50,
                device=device,
                workers=workers,
                epochs=epochs,
            )
            calls.append(time.perf_counter() - start)
            speeds.append(model.corpus_total_words * epochs / model.total_train_time / 1e6)
        cells = (common.median_and_range(values, 1) for values in (speeds, calls))
        common.print_row(f"{device}, {workers} workers", epochs, *cells)
    texts = common.load(data, "wiki").texts
    for model.device, model.workers in (("cuda", 16), ("cpu", 16), ("cpu", 1)):
        rate = sum(map(len, texts)) / common.seconds(model.infer_vectors, texts) / 1e6
        print(f"infer_vectors on {model.device}, {model.workers} workers: {rate:.1f} M tokens/s")


def quality(data: Path, folder: Path) -> None:
    common.print_header("Corpus", "CPU, 4 workers", "GPU", "Difference")
    for name in ("20news", "movies", "r8", "wiki"):
        corpus = common.load(data, name)
        encoded = EncodedCorpus.build(folder / name, corpus.documents)
        runs = [
            [
                common.scores(
                    data,
                    name,
                    JoSE(encoded, device=device, workers=4, epochs=corpus.epochs, seed=seed),
                )
                for seed in (1, 2, 3)
            ]
            for device in ("cpu", "cuda")
        ]
        cpu, gpu = np.mean([[list(run.values()) for run in each] for each in runs], axis=1)
        common.print_row(name, *map(common.mean_and_spread, runs), common.slashed(gpu - cpu))


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=["speed", "quality"])
    options = parser.parse_args()
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), "CuPy", cupy.__version__)
    common.print_machine()
    with tempfile.TemporaryDirectory() as folder:
        for part in (speed, quality):
            if options.only in (None, part.__name__):
                part(options.data, Path(folder))


if __name__ == "__main__":
    main()
