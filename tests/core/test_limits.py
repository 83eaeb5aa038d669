"""A container's limits, from mock control groups."""

import psutil
import pytest
from helpers import small_model

from gensim_jose import JoSE
from gensim_jose.core import limits

V1 = "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n3:cpuset:/\n"
QUOTA_V1 = {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}


@pytest.fixture
def container(tmp_path, monkeypatch):
    def build(memberships, files):
        for name, content in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)

    monkeypatch.setattr(limits, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(limits, "GROUPS", tmp_path)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(64), raising=False)
    return build


@pytest.mark.parametrize(
    ("memberships", "files", "cores"),
    [
        (V1, QUOTA_V1, 2),
        (V1, {**QUOTA_V1, "cpu/cpu.cfs_quota_us": "-1"}, 64),
        ("0::/\n", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b\n", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/a/b\n", {"a/b/cpu.max": "100000 100000", "c/cpu.max": "1 100000"}, 1),
        ("", {}, 64),
    ],
)
def test_workers_follow_the_quota(container, memberships, files, cores):
    container(memberships, files)
    assert JoSE().workers == cores


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        (V1, {"memory/memory.limit_in_bytes": "4096"}),
        ("0::/a/b\n", {"a/memory.max": "4096\n", "a/b/memory.max": "max\n"}),
    ],
)
def test_a_model_beyond_the_memory_limit_is_refused(container, documents, memberships, files):
    container(memberships, files)
    with pytest.raises(MemoryError, match="vector_size"):
        small_model(documents)
