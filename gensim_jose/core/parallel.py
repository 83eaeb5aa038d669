"""Threads for work that releases the GIL."""

from __future__ import annotations

import ctypes
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
WAIT_SECONDS = 0.1


def _result(future: Future[Result]) -> Result:
    while not future.done():
        wait([future], WAIT_SECONDS)
    return future.result()


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    on_abort: Callable[[], None] = lambda: None,
) -> Generator[Result, None, None]:
    """Map in order on background threads, at most `threads` items ahead of the consumer.

    ``Executor.map`` would read all of `items` at once. `on_abort` may hurry the calls that
    are still running when the consumer gives up.
    """
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="jose")
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())
    except BaseException:
        on_abort()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def release_free_memory() -> None:
    """glibc keeps what threads have freed, for each of them; ask it to hand that back."""
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)
