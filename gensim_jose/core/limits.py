"""The cores and the memory that this process may use, within its container's limits.

The limits are read from Linux control groups (cgroups) directly, because joblib and psutil do not
follow nested cgroups, and neither reports a cgroup's memory limit.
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


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's cgroup and its ancestors, for cgroups v1 or v2."""
    # If the memberships cannot be read, try the root cgroup of both versions.
    lines = ["0::/", f"1:{controller}:/"]
    with contextlib.suppress(OSError):
        lines = MEMBERSHIPS.read_text().splitlines()
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        mount = GROUPS / controller if controllers else GROUPS
        relative_path = PurePosixPath(group.lstrip("/"))
        yield from (mount / folder for folder in (relative_path, *relative_path.parents))


def _read_limits(*files: Path) -> list[int]:
    """Read the integers in cgroup files. Return [] if a file is missing or sets no limit."""
    try:
        numbers = [int(field) for file in files for field in file.read_text().split()]
    except (OSError, ValueError):  # v2 writes "max" for no limit, and v1 writes -1
        return []
    return numbers if all(number > 0 for number in numbers) else []


def usable_cores() -> int:
    """Return the number of cores that this process's CPU affinity and CPU quota allow."""
    process = psutil.Process()
    # macOS has no CPU affinity.
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    for group in _cgroup_folders("cpu"):
        v1_limit = _read_limits(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if limit := v1_limit or _read_limits(group / "cpu.max"):
            quota, period = limit
            cores = min(cores, math.ceil(quota / period))
    return cores


def memory_bytes() -> float:
    """Return the size of physical memory, or the lowest cgroup memory limit if that is smaller."""
    limits = [int(psutil.virtual_memory().total)]
    for group in _cgroup_folders("memory"):
        limits += _read_limits(group / "memory.max") + _read_limits(group / "memory.limit_in_bytes")
    return min(limits)
