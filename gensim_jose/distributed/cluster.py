"""Reaching a Ray cluster, and keeping actors on it for the length of a job."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import logging
import os
import shutil
import signal
import site
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ray
from ray._private import ray_constants

from gensim_jose.corpus.readers import Reading
from gensim_jose.distributed.worker import Worker

logger = logging.getLogger(__name__)

# Long enough for an autoscaler to start a machine.
WAIT_SECONDS = 600


_HOME = "USERPROFILE" if sys.platform == "win32" else "HOME"


def _copy_token(source_home: Path, target_home: Path) -> None:
    """Copy Ray's authentication token, unless the source has none or the target has one."""
    source, target = (home / ".ray" / "auth_token" for home in (source_home, target_home))
    if source.exists() and not target.exists():
        target.parent.mkdir(mode=0o700, exist_ok=True)
        shutil.copy(source, target)


@contextlib.contextmanager
def _sharing_token(home: Path) -> Iterator[None]:
    """Let a cluster that starts in a temporary home folder use the user's token.

    Ray reads the token once for each process, or creates it. Every later cluster of this process,
    whether ours or the user's, must find that same token in its own home folder.
    """
    users_home = Path.home()
    _copy_token(users_home, home)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # the user's folder may be read-only
            _copy_token(home, users_home)


@contextlib.contextmanager
def _private(home: str) -> Iterator[None]:
    """Make a cluster that starts within stay on loopback, and call no other address."""
    # Even with usage statistics off, a head node asks the cloud providers' metadata addresses
    # where it runs, unless it finds this file in the home folder.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    environment = {
        _HOME: home,
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_enable_metrics_collection": "0",
    }
    earlier = {name: os.environ[name] for name in environment if name in os.environ}
    was_enabled = ray_constants.ENABLE_RAY_CLUSTER
    os.environ.update(environment)
    ray_constants.ENABLE_RAY_CLUSTER = False  # read from the third of those, on import
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = was_enabled
        for name in environment.keys() - earlier.keys():
            del os.environ[name]
        os.environ.update(earlier)


@contextlib.contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """``ray.init`` replaces the handler, and ``ray.shutdown`` does not put it back."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[dict[str, str]]:
    """Use the caller's connection if there is one. Otherwise make one, and end it afterwards.

    Yields the environment that actors must restore.
    """
    if ray.is_initialized():
        if address is not None:
            raise ValueError("Ray is connected already; leave address out, or call ray.shutdown()")
        yield {}
        return
    # Left to itself, Ray would join any cluster that it finds.
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    if address.startswith("ray://") and not importlib.util.find_spec("grpc"):
        raise ModuleNotFoundError("a ray:// address needs Ray Client: pip install 'ray[client]'")
    start = functools.partial(
        ray.init,
        address,
        include_dashboard=False,
        logging_level=logging.WARNING,
        log_to_driver=False,
    )
    with _keeping_sigterm(), contextlib.ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="gensim-jose-"))
        stack.callback(ray.shutdown)
        if address == "local":
            with _sharing_token(Path(home)), _private(home):
                start()
            yield {_HOME: str(Path.home())}
        else:
            start()
            yield {}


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
def actors(
    count: int | None, threads: int | None, reading: Reading, home: dict[str, str]
) -> Iterator[list[Any]]:
    count, threads, reserved = _layout(count, threads)
    kind: Any = ray.remote(Worker)
    kind = kind.options(num_cpus=reserved, max_restarts=-1, scheduling_strategy="SPREAD")
    started: list[Any] = []
    try:
        started.extend(
            kind.remote(number, count, threads, reading, home) for number in range(count)
        )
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
