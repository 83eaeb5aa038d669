"""A real Ray cluster of several nodes that neither listens nor calls beyond this host."""

import contextlib
import os
import site
import tempfile
from pathlib import Path
from unittest import mock

# Ray reads this when it is imported. With 0 it uses the loopback address.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


@contextlib.contextmanager
def private_ray():
    with tempfile.TemporaryDirectory() as home:
        # Even with usage statistics off, a head node asks the cloud providers' metadata
        # addresses where it runs, unless it finds this file in the home folder.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ADDRESS": "local",
            "RAY_enable_metrics_collection": "0",
        }
        with mock.patch.dict(os.environ, settings):
            yield


@contextlib.contextmanager
def _on_one_core(number):
    """Processes that start within stay on that core. Linux only."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [sorted(cores)[number % len(cores)]])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextlib.contextmanager
def local_cluster(nodes, cpus, pinned=False):
    import ray
    from ray.cluster_utils import Cluster

    with private_ray():
        cluster = Cluster()
        try:
            for number in range(nodes):
                with _on_one_core(number) if pinned else contextlib.nullcontext():
                    cluster.add_node(
                        num_cpus=cpus, object_store_memory=500 << 20, include_dashboard=False
                    )
            ray.init(cluster.address, log_to_driver=False, logging_level="warning")
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()
