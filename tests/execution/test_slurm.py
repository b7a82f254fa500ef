"""The batch script under SLURM itself. A trainer that can be held up keeps its jobs running."""

import json
import time
from contextlib import closing
from pathlib import Path

import pytest

import optreward
from tests.execution.cluster import isolated
from tests.execution.slurm import CORES, GPUS, NODES, Slurm, installed
from tests.support import SMALL, flags, summary_of, wait_for
from tests.trainers import hills

pytestmark = [pytest.mark.infrastructure, isolated, installed]

HELD = """
here = Path({home!r})
first = not (here / "log").read_text()
with (here / "log").open("a") as log:
    names = "SLURM_ARRAY_TASK_ID", "SLURMD_NODENAME", "SLURM_RESTART_COUNT"
    print(*(os.environ.get(name, 0) for name in names), file=log)
while not first and (here / "hold").exists():
    time.sleep(0.1)
return hill
"""
EVALUATE = ["evaluate", "hill.toml", "--lifetimes=3", "--reward=0.2,0", "--reward=0.6,0"]
PATIENCE = 300  # seconds


@pytest.fixture
def slurm(tmp_path):
    hills.write(HELD.format(home=str(tmp_path)))
    Path("slurm.sh").write_text(optreward.slurm())
    Path("hold").touch()
    Path("log").touch()
    with closing(Slurm()) as started:
        yield started
    for path in Path().glob("slurm-*.out"):
        print(path.read_text())  # Shown if the test fails.


def await_work(task, node, restarts):
    """Until a lifetime has begun there."""
    wait_for(lambda: f"{task} {node} {restarts}" in Path("log").read_text(), PATIENCE)


def await_state(slurm, job, **wanted):
    def reached():
        time.sleep(0.3)
        found = slurm.job(job)
        assert found["JobState"] != "FAILED"
        return wanted.items() <= found.items()

    wait_for(reached, PATIENCE)


def stored(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def test_a_job_resumes_after_pre_emption_and_after_losing_its_head_node(slurm):
    job = slurm.submit("--cpus-per-task=1", "slurm.sh", *EVALUATE)
    for node in NODES:
        await_work(0, node, 0)
    slurm.submit("--partition=urgent", "--nodes=2", "--exclusive", "--wrap=true")
    await_work(0, "one", 1)

    assert slurm.job(job)["BatchHost"] == "one"
    slurm.crash("one")
    await_state(slurm, job, Restarts="2")
    Path("hold").unlink()
    slurm.boot("one")
    await_state(slurm, job, JobState="COMPLETED", Restarts="2")
    attempts = optreward.load(f"runs/slurm-{job}").record["attempts"]
    assert len(attempts) == 3
    assert 0 < attempts[-1]["simulated"] < stored(f"runs/slurm-{job}")["steps"]
    assert stored(f"runs/slurm-{job}") == summary_of(*EVALUATE)


def test_tasks_of_an_array_share_a_node_and_only_the_one_out_of_time_is_requeued(slurm):
    options = "--array=1-2", "--nodes=1", "--nodelist=one", "--cpus-per-task=1"
    array = slurm.submit(*options, "slurm.sh", *EVALUATE, "--set", "seed=%a")
    for task in (1, 2):
        await_work(task, "one", 0)
    first, last = f"{array}_1", f"{array}_2"
    assert slurm.job(last)["JobId"] == array
    slurm.run("scontrol", "update", f"JobId={last}", "TimeLimit=3")
    await_state(slurm, last, Restarts="1")
    slurm.run("scontrol", "update", f"JobId={last}", "TimeLimit=60")
    Path("hold").unlink()
    await_state(slurm, first, JobState="COMPLETED", Restarts="0")
    await_state(slurm, last, JobState="COMPLETED", Restarts="1")
    for seed, task in enumerate((first, last), 1):
        assert stored(f"runs/slurm-{task}") == summary_of(*EVALUATE, "--set", f"seed={seed}")
        assert len(optreward.load(f"runs/slurm-{task}").record["attempts"]) == seed


def test_trainers_get_the_gpus_of_a_whole_job_and_the_users_environment(slurm):
    hills.write("""
        names = "SLURMD_NODENAME", "CUDA_VISIBLE_DEVICES", "HOME", "RAY_AUTH_TOKEN", "RAY_JOB_ID"
        with open("log", "a") as log:
            log.write(" ".join(os.environ.get(name, "unset") for name in names) + "\\n")
        while Path("hold").exists():
            time.sleep(0.1)
        return hill
    """)
    options = f"--gpus={len(NODES) * GPUS}", f"--cpus-per-task={CORES}"
    job = slurm.submit(*options, "slurm.sh", *EVALUATE, "--set", "trainer.gpus=1")
    expected = {f"{node} {gpu} {slurm.home} unset unset" for node in NODES for gpu in range(GPUS)}

    def all_are_busy():
        assert slurm.job(job)["JobState"] != "FAILED"
        return len(Path("log").read_text().splitlines()) == len(expected)

    wait_for(lambda: time.sleep(0.3) or all_are_busy(), PATIENCE)
    assert set(Path("log").read_text().splitlines()) == expected
    Path("hold").unlink()
    await_state(slurm, job, JobState="COMPLETED")


def test_an_exclusive_job_uses_whole_nodes(slurm):
    search = ["search", "hungry-thirsty", *flags({**SMALL, "lifetime.steps": 1_000_000})]
    expected = summary_of(*search)
    job = slurm.submit("--exclusive", "--cpus-per-task=1", "slurm.sh", *search, "--out=found")
    await_state(slurm, job, JobState="COMPLETED")
    assert stored("found") == expected
    assert optreward.load("found").record["attempts"][0]["workers"] == len(NODES) * CORES
