"""Threads for work that releases the GIL."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Like the built-in ``map``, which will do where there are no threads.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

# On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
WAIT_SECONDS = 0.1
_FEWEST_ROWS = 1 << 14
_MOST_PARTS = 128


def result_of(future: Future[Result]) -> Result:
    while True:
        with contextlib.suppress(futures.TimeoutError):
            future.exception(WAIT_SECONDS)  # this waits, and does not raise the task's own error
            break
    return future.result()


class Pool:
    """Threads that last until it is closed. They start on first use, and anew after a fork."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._executors: dict[tuple[int, int], ThreadPoolExecutor] = {}

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        if (key := (os.getpid(), self.size)) not in self._executors:
            self._executors[key] = ThreadPoolExecutor(self.size, thread_name_prefix="jose")
        return self._executors[key].submit(function, *arguments)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 0
    ) -> Generator[Result, None, None]:
        """Map in order, a few items ahead of the consumer. ``Executor.map`` would read them all."""
        if self.size == 1 and not ahead:  # a handover takes longer than most items
            yield from map(function, items)
            return
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(self.submit(function, item))
                if len(pending) > (ahead or 2 * self.size):
                    yield result_of(pending.popleft())
            while pending:
                yield result_of(pending.popleft())
        finally:
            for future in pending:
                future.cancel()

    def close(self) -> None:
        while self._executors:
            self._executors.popitem()[1].shutdown(cancel_futures=True)


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    on_abort: Callable[[], None] = lambda: None,
) -> Generator[Result, None, None]:
    """``Pool.map`` on threads of its own. `on_abort` may hurry them if the consumer gives up."""
    with contextlib.closing(Pool(threads)) as pool:
        try:
            yield from pool.map(function, items, threads)
        except BaseException:
            on_abort()
            raise


def row_ranges(count: int) -> list[slice]:
    """Cut a matrix's rows into parts for threads. The parts do not depend on how many those are."""
    step = max(_FEWEST_ROWS, -(-count // _MOST_PARTS))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def release_free_memory() -> None:
    """glibc keeps what threads have freed, for each of them; ask it to hand that back."""
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)
