"""The cores that a process may use. Linux keeps a container's quota in control groups."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def usable_cores() -> int:
    """The cores that this process may use, which SLURM, taskset or a container may limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return within_quota(cores or 1)


def within_quota(cores: int, process: Path = Path("/proc/self")) -> int:
    """So many cores, or as many as the tightest quota on a process keeps busy, rounded up."""
    try:
        quotas = [_quota(group) for group in _groups(process)]
    except (OSError, ValueError):  # There are no control groups here.
        return cores
    return math.ceil(min([cores, *quotas]))


def _groups(process: Path) -> Iterator[Path]:
    """The folders of the groups that hold a process, and of all that are visible above them."""
    memberships = {}
    for line in _lines(process / "cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers:
            memberships["cgroup2"] = PurePosixPath(group)
        elif "cpu" in controllers.split(","):
            memberships["cgroup"] = PurePosixPath(group)
    for line in _lines(process / "mountinfo"):
        mount, _, system = line.partition(" - ")
        kind, *_, options = system.split()
        if kind not in memberships or (kind == "cgroup" and "cpu" not in options.split(",")):
            continue
        root, folder = map(_unescaped, mount.split()[3:5])
        if memberships[kind].is_relative_to(root):
            below = memberships[kind].relative_to(root)
            if ".." not in below.parts:
                yield from (Path(folder, group) for group in (below, *below.parents))


def _lines(path: Path) -> list[str]:
    return path.read_text(errors="surrogateescape").splitlines()


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path)


def _quota(group: Path) -> float:
    """In cores. Version 2 writes "max" for none, and version 1 writes -1."""
    try:
        if (group / "cpu.max").exists():
            quota, period = (group / "cpu.max").read_text().split()
        else:
            quota = (group / "cpu.cfs_quota_us").read_text()
            period = (group / "cpu.cfs_period_us").read_text()
        return int(quota) / int(period) if int(quota) > 0 else math.inf
    except (OSError, ValueError):
        return math.inf
