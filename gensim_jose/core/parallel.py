"""Threads for work that releases the GIL."""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """Count the cores that this process may use, within its container's quota."""
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    on_exit: Callable[[], None] = lambda: None,
) -> Generator[Result, None, None]:
    """Map in order on background threads, at most `threads` items ahead of the consumer.

    ``Executor.map`` would read all of `items` at once. `on_exit` may hurry the calls that
    are still running when the consumer gives up.
    """
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="jose")
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        on_exit()
        pool.shutdown(cancel_futures=True)


def release_free_memory() -> None:
    """glibc keeps what threads have freed, for each of them; ask it to hand that back."""
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)
