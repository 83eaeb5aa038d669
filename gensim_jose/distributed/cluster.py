"""Reaching a Ray cluster, and keeping actors on it for the length of a job."""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any

import ray

from gensim_jose.corpus.readers import Reading
from gensim_jose.distributed.worker import Worker

logger = logging.getLogger(__name__)

# Long enough for an autoscaler to start a machine.
WAIT_SECONDS = 600


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Use the caller's connection if there is one. Otherwise make one, and end it afterwards."""
    if ray.is_initialized():
        if address is not None:
            raise ValueError("Ray is connected already; leave address out, or call ray.shutdown()")
        yield
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(
            address, include_dashboard=False, logging_level=logging.WARNING, log_to_driver=False
        )
        yield
    finally:
        ray.shutdown()


def _layout(count: int | None, threads: int | None) -> tuple[int, int, int]:
    """Return the actors, the threads of each, and the CPUs that each reserves."""
    cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    count = count or max(sum(map(bool, cores)), 1)
    fitting = [n for n in range(1, max(cores) + 1) if sum(each // n for each in cores) >= count]
    threads = threads or max(fitting, default=1)
    if threads in fitting or not any(cores):  # with no CPUs yet, an autoscaler must add them
        return count, threads, threads
    # Ray would wait for ever for CPUs that the cluster does not have.
    logger.warning("%i workers of %i threads will share %i CPUs", count, threads, sum(cores))
    return count, threads, 0


@contextlib.contextmanager
def actors(count: int | None, threads: int | None, reading: Reading) -> Iterator[list[Any]]:
    count, threads, reserved = _layout(count, threads)
    kind: Any = ray.remote(Worker)
    kind = kind.options(num_cpus=reserved, max_restarts=-1, scheduling_strategy="SPREAD")
    started: list[Any] = []
    try:
        started.extend(kind.remote(number, count, threads, reading) for number in range(count))
        yield started
    finally:
        for actor in started:
            ray.kill(actor, no_restart=True)


def wait_for(started: list[Any]) -> None:
    """Wait until Ray has started, or restarted, every actor."""
    calls = [actor.ready.options(max_task_retries=-1).remote() for actor in started]
    for share in (0.05, 0.95):
        waiting = ray.wait(calls, num_returns=len(calls), timeout=share * WAIT_SECONDS)[1]
        if not waiting:
            ray.get(calls)
            return
        logger.warning("%i workers are waiting for free CPUs in the cluster", len(waiting))
    raise TimeoutError(
        f"no CPUs came free for {len(waiting)} workers in {WAIT_SECONDS} s. Add a node, or "
        "lower threads_per_worker; with checkpoint_dir, the run then resumes."
    )
