"""How many cores this process may keep busy."""

import math
import os
from contextlib import suppress
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def n_cores() -> int:
    """The cores that the process may run on, or its container's CPU quota, rounded up, if that is less."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min([allowed, *map(_quota, _control_groups())]))


def _control_groups() -> list[Path]:
    """The folders of the process's control groups and of those above them, each of which may set a quota."""
    folders = []
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                root = _CGROUPS / "cpu" if controllers else _CGROUPS
                group = Path(path.lstrip("/"))
                folders += [root / part for part in (group, *group.parents)]
    return folders


def _quota(folder: Path) -> float:
    """In cores. Version 2 of control groups has one file, and writes no quota as "max"; version 1 writes -1."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
            if quota > 0:
                return quota / period
    return math.inf
