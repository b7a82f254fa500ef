"""One job for each training, under SLURM itself."""

import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

import optreward
from optreward import InputError
from tests.execution.cluster import isolated
from tests.execution.slurm import Slurm, installed
from tests.support import OPTREWARD, command, scores, wait_for
from tests.trainers import hills

HELD = """
with open("began.txt", "a") as log:
    names = "SLURM_JOB_ID", "SLURM_JOB_PARTITION", "SLURM_GPUS_ON_NODE"
    print(*(os.environ.get(name, "none") for name in names), file=log)
while os.environ.get("SLURM_JOB_ID") and Path(os.environ["HOME"], "hold").exists():
    time.sleep(0.1)
Path(f"checkpoint-{life.seed}").write_text(str(os.listdir()))
return a + life.seed % 7
"""
EVALUATE = ["evaluate", "hill.toml", "--lifetimes=2", "--reward=0.2,0", "--out=run"]
PATIENCE = 300  # seconds


def real(test):
    return pytest.mark.infrastructure(isolated(installed(test)))


@pytest.fixture
def slurm():
    hills.write(HELD)
    with Path("hill.toml").open("a") as spec:
        spec.write('[trainer.slurm]\npartition = "usual"\ntime = "10:00"\n')
    with closing(Slurm()) as started:
        (started.home / "hold").touch()
        yield started


def began():
    path = Path("began.txt")
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def start(slurm, *more):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*OPTREWARD, *EVALUATE, *more], env=slurm.env, text=True, **pipes)


def ended(driver):
    _, message = driver.communicate(timeout=PATIENCE)
    assert driver.returncode == 0, message
    return optreward.load("run")


def without_slurm():
    rewards = [{"a": 0.2, "b": 0}]
    return scores(hills.evaluate(rewards, {"trainer.slurm": "none"}, lifetimes=2, out="here"))


@real
def test_a_killed_driver_finds_its_jobs_whether_they_have_ended_or_not(slurm):
    with start(slurm, "--set", "trainer.gpus=1") as driver:
        wait_for(lambda: len(began()) == 2, PATIENCE)
        driver.kill()
    with start(slurm, "--set", "trainer.gpus=1") as driver:
        wait_for(lambda: optreward.status("run")["writing"] or driver.poll() is not None)
        time.sleep(2)
        driver.terminate()
        assert "2 SLURM job(s) go on" in driver.communicate()[1]
    (slurm.home / "hold").unlink()
    wait_for(lambda: time.sleep(0.3) or not slurm.run("squeue", "--noheader"), PATIENCE)
    run = ended(start(slurm, "--set", "trainer.gpus=1"))

    jobs, partitions, gpus = zip(*began(), strict=True)
    assert len(set(jobs)) == len(jobs) == 2 and set(partitions) == {"usual"}
    assert set(gpus) == {"1"}
    assert not Path("run/jobs").exists()
    assert scores(run) == without_slurm()


@real
@pytest.mark.parametrize("requeue", [True, False])
def test_a_pre_empted_job_is_no_failure(slurm, requeue):
    with start(slurm, *([] if requeue else ["--set", "trainer.slurm.no-requeue=true"])) as driver:
        wait_for(lambda: len(began()) == 2, PATIENCE)
        slurm.submit("--partition=urgent", "--nodes=2", "--exclusive", "--wrap=true")
        wait_for(lambda: len(began()) == 4, PATIENCE)
        (slurm.home / "hold").unlink()
        run = ended(driver)
    assert run.summary["failed"] == run.summary["retries"] == 0 and len(run.trainings) == 2
    assert len({job for job, *_ in began()}) == (2 if requeue else 4)
    assert scores(run) == without_slurm()


@real
def test_slurms_refusal_is_shown(slurm):
    done = command(*EVALUATE, "--set", "trainer.slurm.partition=nowhere", env=slurm.env)
    assert done.returncode == 1 and "invalid partition" in done.stderr.lower()
    assert not Path("run/jobs").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"trainer.slurm": {"array": "1-5"}}, "array"),
        ({"trainer.slurm": {"time": "1\n#SBATCH --exclusive"}}, "one value"),
        ({"trainer.slurm": {}, "trainer.gpus": 0.5}, "whole GPUs"),
        ({"trainer.slurm": {"time": 5}}, "sbatch is not here"),
    ],
)
def test_what_cannot_be_sent_is_refused_at_once(settings, cause, monkeypatch):
    monkeypatch.setenv("PATH", "")
    hills.write()
    with pytest.raises(InputError, match=cause):
        hills.evaluate(None, settings)
    assert not Path("run").exists()
