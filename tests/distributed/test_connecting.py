"""How Ray is reached. ``ray.init`` is a mock here, so no cluster starts."""

import importlib.util
import os
import signal
from pathlib import Path

import local_ray  # noqa: F401
import pytest

pytest.importorskip("ray")

import ray
from ray._private import ray_constants

from gensim_jose.distributed import cluster


@pytest.fixture
def starts(monkeypatch):
    seen = []

    def init(address, **options):
        signal.signal(signal.SIGTERM, lambda *_: None)
        seen.append(
            {
                "address": address,
                "is_on_loopback": not ray_constants.ENABLE_RAY_CLUSTER
                and os.environ.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER") == "0",
                "asks_no_metadata": Path("~/ray_bootstrap_config.yaml").expanduser().exists(),
            }
        )

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    handler = signal.getsignal(signal.SIGTERM)
    yield seen
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.mark.parametrize("address", [None, "local"])
def test_our_own_cluster_is_new_and_private_and_leaves_the_process_as_it_was(starts, address):
    environment, handler = dict(os.environ), signal.getsignal(signal.SIGTERM)
    with cluster.connected(address) as for_actors:
        assert dict(os.environ) == environment
        assert list(for_actors.values()) == [str(Path.home())]
    assert starts == [{"address": "local", "is_on_loopback": True, "asks_no_metadata": True}]
    assert signal.getsignal(signal.SIGTERM) is handler
    assert ray_constants.ENABLE_RAY_CLUSTER


def test_an_address_in_the_environment_is_joined(starts, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:1")
    with cluster.connected(None):
        assert starts == [
            {"address": "127.0.0.1:1", "is_on_loopback": False, "asks_no_metadata": False}
        ]


def test_a_client_address_names_what_it_needs(starts, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"ray\[client\]"), cluster.connected("ray://127.0.0.1:1"):
        pass
