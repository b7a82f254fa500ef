"""The cores and GPUs that a run may use."""

import subprocess
import sys
from pathlib import Path

import pytest

from optreward.execution.gpus import usable_gpus
from optreward.execution.quota import within_quota
from tests.support import unix


def process_in(memberships, mounts, files):
    """A stand-in for /proc/self, whose groups are mounted in the folder `my groups`."""
    top = Path("my groups").absolute()
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f"{content}\n")
    place = str(top).replace(" ", r"\040")
    Path("cgroup").write_text("\n".join(memberships))
    Path("mountinfo").write_text(
        "".join(
            f"36 27 0:32 {root} {place}/{folder} rw shared:4 - {kind} none {options}\n"
            for root, folder, kind, options in mounts
        )
    )
    return Path()


@unix
@pytest.mark.parametrize(
    ("outer", "inner", "cores"),
    [
        ("max", "max", 64),
        (300, "max", 3),
        (800, 150, 2),
        (200, 900, 2),
        (5, 5, 1),
        (9900, "max", 64),
    ],
)
def test_the_tightest_of_nested_quotas_limits_the_cores(outer, inner, cores):
    files = {"a/cpu.max": f"{outer} 100", "a/b/cpu.max": f"{inner} 100", "c/cpu.max": "1 100"}
    process = process_in(["0::/a/b"], [("/", "", "cgroup2", "rw")], files)
    assert within_quota(64, process) == cores


@unix
@pytest.mark.parametrize(("quota", "cores"), [(400_000, 4), (-1, 64)])
def test_a_container_of_the_first_version_sees_its_own_group_as_the_top(quota, cores):
    memberships = ["5:cpuset:/other", "4:cpu,cpuacct:/docker/abc/job", "0::/"]
    mounts = [
        ("/", "set", "cgroup", "rw,cpuset"),
        ("/docker/abc", "cpu", "cgroup", "rw,cpu,cpuacct"),
    ]
    files = {"cpu/cpu.cfs_quota_us": quota, "cpu/cpu.cfs_period_us": 100_000}
    assert within_quota(64, process_in(memberships, mounts, files)) == cores


def test_without_control_groups_every_core_counts():
    assert within_quota(64, Path("nowhere")) == 64


@pytest.mark.parametrize(
    ("visible", "gpus"),
    [
        ("NoDevFiles", []),
        ("", []),
        ("0, 2,-1,3", ["0", "2"]),
        ("GPU-1f,MIG-2e", ["GPU-1f", "MIG-2e"]),
    ],
)
def test_the_list_of_visible_gpus_is_read_as_cuda_reads_it(visible, gpus, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert usable_gpus() == gpus


def test_a_trainers_worker_starts_without_the_slow_libraries():
    program = (
        "import sys, optreward.execution.worker, optreward.trainers.lifetime\n"
        "import optreward.trainers.command, optreward.trainers.given\n"
        "print(*{'numba', 'pandas', 'pydantic', 'scipy'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
