"""The cores and the memory that this process may use, within its container's limits.

joblib and psutil do not follow nested control groups, and neither knows their memory limit.
"""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

MEMBERSHIPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folder of our control group and of each above it, in version 1 or 2."""
    lines = ["0::/", f"1:{controller}:/"]
    with contextlib.suppress(OSError):
        lines = MEMBERSHIPS.read_text().splitlines()
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        mount = GROUPS / controller if controllers else GROUPS
        within = PurePosixPath(group.lstrip("/"))
        yield from (mount / folder for folder in (within, *within.parents))


def _numbers(*files: Path) -> list[int]:
    """Return no numbers where there is no such file, or no limit: "max" or -1."""
    try:
        numbers = [int(field) for file in files for field in file.read_text().split()]
    except (OSError, ValueError):
        return []
    return numbers if all(number > 0 for number in numbers) else []


def usable_cores() -> int:
    process = psutil.Process()  # macOS has no affinity
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    for group in _groups("cpu"):
        version_1 = _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if limit := version_1 or _numbers(group / "cpu.max"):
            quota, period = limit
            cores = min(cores, math.ceil(quota / period))
    return cores


def memory_bytes() -> float:
    limits = [int(psutil.virtual_memory().total)]
    for group in _groups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min(limits)
