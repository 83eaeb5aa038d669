"""The cores and the memory that this process may use, within its container's limits.

joblib and psutil do not follow nested control groups, and neither knows their memory limit.
"""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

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


def _allowed_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    if sys.platform == "win32":
        ours, system = ctypes.c_size_t(), ctypes.c_size_t()
        this_process = ctypes.c_void_p(-1)
        masks = ctypes.byref(ours), ctypes.byref(system)
        ctypes.windll.kernel32.GetProcessAffinityMask(this_process, *masks)
        if ours.value not in (0, system.value):  # a mask covers only one group of 64 cores
            return bin(ours.value).count("1")
    return os.cpu_count() or 1


def _physical_bytes() -> int:
    if sys.platform == "win32":
        # MEMORYSTATUSEX: its own size, then the total, and six more numbers.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def usable_cores() -> int:
    cores = _allowed_cores()
    for group in _groups("cpu"):
        version_1 = _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if limit := version_1 or _numbers(group / "cpu.max"):
            quota, period = limit
            cores = min(cores, math.ceil(quota / period))
    return cores


def memory_bytes() -> float:
    limits = [max(_physical_bytes(), 0) or math.inf]
    for group in _groups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min(limits)
