"""The assignment of lines to the workers that train them.

The lines are taken in groups of `workers`, and each worker gets one line of each group. All workers
thus get equally large and equally varied parts of the corpus. The worker that gets a group's first
line is chosen by a hash. With plain round robin, a file in which every other line is blank would
leave some workers idle.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gensim_jose.core.batch import Batch, Indices


def _first_worker(groups: Indices, workers: int) -> Indices:
    """Return the worker that gets the first line of each group, by Fibonacci hashing."""
    mixed = groups.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return (mixed * np.uint64(workers) >> np.uint64(32)).astype(np.int64)


def lines_of(worker: int, workers: int, total: int) -> Indices:
    """Return the line number of each of a worker's documents, in a corpus of `total` lines."""
    groups = np.arange(-(-total // workers), dtype=np.int64)
    lines = groups * workers + (worker - _first_worker(groups, workers)) % workers
    return lines[lines < total]  # type: ignore[no-any-return]


def partition(batch: Batch, workers: int) -> list[Batch]:
    """Split a batch that is tagged with line numbers into one batch for each worker.

    The tags of the results are row numbers in that worker's own document matrix.
    """
    groups, positions = np.divmod(batch.tags, workers)
    owners = (positions + _first_worker(groups, workers)) % workers
    as_rows = replace(batch, tags=groups)
    return [as_rows.take(np.flatnonzero(owners == worker)) for worker in range(workers)]
