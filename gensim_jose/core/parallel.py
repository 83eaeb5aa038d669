"""Thread pools for work that releases the GIL."""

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

# A function with the signature of ``map``: either ``Pool.map``, or the built-in for a single
# thread.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

# On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
WAIT_SECONDS = 0.1

_MIN_RANGE_ROWS = 1 << 14
_MAX_RANGES = 128


def wait_for_result(future: Future[Result]) -> Result:
    """Return ``future.result()``, waiting in short intervals so that Ctrl-C works on Windows."""
    while True:
        with contextlib.suppress(futures.TimeoutError):
            # Unlike ``result``, this cannot raise a TimeoutError that came from the task.
            future.exception(WAIT_SECONDS)
            break
    return future.result()


class Pool:
    """A thread pool that starts its threads on first use, and keeps them until ``close``.

    It starts new threads after a fork, after a change of `size`, and if it is used after ``close``.
    """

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
        """Yield the results in order, with at most `ahead` items submitted beyond the current one.

        `ahead` defaults to twice the number of threads. ``Executor.map`` would consume all of
        `items` at once, which may not fit in memory.
        """
        # Handing an item to another thread usually takes longer than processing it.
        if self.size == 1 and not ahead:
            yield from map(function, items)
            return
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(self.submit(function, item))
                if len(pending) > (ahead or 2 * self.size):
                    yield wait_for_result(pending.popleft())
            while pending:
                yield wait_for_result(pending.popleft())
        finally:
            for future in pending:
                future.cancel()

    def close(self) -> None:
        """Cancel the queued tasks, and wait for the running tasks to end."""
        while self._executors:
            self._executors.popitem()[1].shutdown(cancel_futures=True)


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    on_abort: Callable[[], None] = lambda: None,
) -> Generator[Result, None, None]:
    """Run ``Pool.map`` on a temporary pool.

    If a task fails or the consumer stops early, `on_abort` is called before the pool is closed. It
    can tell the running tasks to stop, so that closing does not have to wait long.
    """
    with contextlib.closing(Pool(threads)) as pool:
        try:
            yield from pool.map(function, items, threads)
        except BaseException:
            on_abort()
            raise


def row_ranges(count: int) -> list[slice]:
    """Divide `count` rows into ranges for threads to process.

    The ranges do not depend on the number of threads, so neither do results that are summed by
    range.
    """
    step = max(_MIN_RANGE_ROWS, -(-count // _MAX_RANGES))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def release_free_memory() -> None:
    """Ask glibc to return freed memory to the system. It otherwise keeps some for each thread."""
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)
