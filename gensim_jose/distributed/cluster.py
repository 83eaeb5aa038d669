"""Connecting to a Ray cluster or starting a local one, and managing the actors of a job."""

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

from gensim_jose.corpus.readers import ReadOptions
from gensim_jose.distributed.worker import Worker

logger = logging.getLogger(__name__)

# How long to wait for actors to start. An autoscaler may have to start a machine first.
WAIT_SECONDS = 600


_HOME_VARIABLE = "USERPROFILE" if sys.platform == "win32" else "HOME"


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
def _isolated_from_network(home: str) -> Iterator[None]:
    """Make a cluster that starts in this block listen only on loopback, and contact no other host.

    `home` is an empty folder that serves as the cluster's home folder.
    """
    # Even with usage statistics off, a head node queries the cloud providers' metadata services to
    # learn where it runs, unless this file exists in the home folder.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    environment = {
        _HOME_VARIABLE: home,
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_enable_metrics_collection": "0",
    }
    saved_environment = {name: os.environ[name] for name in environment if name in os.environ}
    was_enabled = ray_constants.ENABLE_RAY_CLUSTER
    os.environ.update(environment)
    # Ray set this constant from RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER when it was imported.
    ray_constants.ENABLE_RAY_CLUSTER = False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = was_enabled
        for name in environment.keys() - saved_environment.keys():
            del os.environ[name]
        os.environ.update(saved_environment)


@contextlib.contextmanager
def _restoring_sigterm() -> Iterator[None]:
    """Restore the SIGTERM handler, which ``ray.init`` replaces and ``ray.shutdown`` leaves."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[dict[str, str]]:
    """Use the caller's Ray connection if there is one. Otherwise connect, and disconnect on exit.

    Yields the environment variables that actors must set. A local cluster starts with a temporary
    home folder, and its actors need the real one to find the user's credentials.
    """
    if ray.is_initialized():
        if address is not None:
            raise ValueError("Ray is connected already; leave address out, or call ray.shutdown()")
        yield {}
        return
    # Without an explicit address, Ray would join any running cluster that it finds.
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
    with _restoring_sigterm(), contextlib.ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="gensim-jose-"))
        stack.callback(ray.shutdown)
        if address == "local":
            with _sharing_token(Path(home)), _isolated_from_network(home):
                start()
            yield {_HOME_VARIABLE: str(Path.home())}
        else:
            start()
            yield {}


def _plan_actors(count: int | None, threads: int | None) -> tuple[int, int, int]:
    """Return (number of actors, threads per actor, CPUs that each actor reserves)."""
    cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    count = count or max(sum(map(bool, cores)), 1)
    # The thread counts with which the nodes have room for all the actors.
    feasible = [
        n for n in range(1, max(cores) + 1) if sum(node_cores // n for node_cores in cores) >= count
    ]
    threads = threads or max(feasible, default=1)
    # A cluster that has no CPUs yet is expected to get them from an autoscaler.
    if threads in feasible or not any(cores):
        return count, threads, threads
    # Reserve no CPUs, or Ray would wait forever for more CPUs than the cluster has.
    logger.warning("%i workers of %i threads will share %i CPUs", count, threads, sum(cores))
    return count, threads, 0


@contextlib.contextmanager
def actors(
    count: int | None, threads: int | None, read_options: ReadOptions, environment: dict[str, str]
) -> Iterator[list[Any]]:
    """Start the ``Worker`` actors of a job, yield their handles, and kill the actors on exit.

    `environment` is the value that ``connected`` yields.
    """
    count, threads, reserved = _plan_actors(count, threads)
    actor_class: Any = ray.remote(Worker)
    actor_class = actor_class.options(
        num_cpus=reserved, max_restarts=-1, scheduling_strategy="SPREAD"
    )
    handles: list[Any] = []
    try:
        handles.extend(
            actor_class.remote(number, count, threads, read_options, environment)
            for number in range(count)
        )
        yield handles
    finally:
        for actor in handles:
            ray.kill(actor, no_restart=True)


def wait_for(handles: list[Any]) -> None:
    """Wait until Ray has started, or restarted, every actor."""
    calls = [actor.ready.options(max_task_retries=-1).remote() for actor in handles]
    # Wait in two stages, to warn the user early.
    for share in (0.05, 0.95):
        waiting = ray.wait(calls, num_returns=len(calls), timeout=share * WAIT_SECONDS)[1]
        if not waiting:
            ray.get(calls)
            return
        logger.warning("%i workers are waiting for free CPUs in the cluster", len(waiting))
    raise TimeoutError(
        f"no CPUs became free for {len(waiting)} workers within {WAIT_SECONDS} s. Add a node, or "
        "lower threads_per_worker. With checkpoint_dir, repeating the call resumes the run."
    )
