"""Which worker trains which line.

Each run of `workers` lines is dealt out like cards, one to a worker, so no worker gets a
larger or a narrower part of the corpus than another. The deal starts at a worker that varies
with the run, or a file with every other line blank would leave some workers idle.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gensim_jose.core.batch import Batch, Indices


def _first_worker(runs: Indices, workers: int) -> Indices:
    mixed = runs.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return (mixed * np.uint64(workers) >> np.uint64(32)).astype(np.int64)


def lines_of(worker: int, workers: int, total: int) -> Indices:
    """Return the line of each of a worker's rows."""
    runs = np.arange(-(-total // workers), dtype=np.int64)
    lines = runs * workers + (worker - _first_worker(runs, workers)) % workers
    return lines[lines < total]  # type: ignore[no-any-return]


def deal(batch: Batch, workers: int) -> list[Batch]:
    """Split a batch of lines. In each worker's part, the tags are that worker's rows."""
    runs, places = np.divmod(batch.tags, workers)
    owners = (places + _first_worker(runs, workers)) % workers
    as_rows = replace(batch, tags=runs)
    return [as_rows.take(np.flatnonzero(owners == worker)) for worker in range(workers)]
