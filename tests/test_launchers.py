"""The SLURM script, with stand-ins for SLURM and a real Ray; and the KubeRay job's command."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

import optreward
from optreward.cli.commands import app
from tests.execution.cluster import SEVERAL_NODES, free_port, isolated, kill, marked, marking
from tests.support import ROOT, SMALL, flags, summary_of, wait_for

SCRIPT = ROOT / "searches/slurm.sh"
SEARCH = ["search", "hungry-thirsty", *flags({**SMALL, "lifetime.steps": 400_000})]
STAND_INS = {
    "srun": 'echo "$*" >>srun.log; while [[ $1 == --* ]]; do shift; done; exec "$@"',
    "scontrol": 'echo "$*" >>scontrol.log',
}


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_the_scripts_pass_shellcheck():
    subprocess.run(["shellcheck", SCRIPT, ROOT / ".ci/run"], check=True)


@isolated
def test_a_slurm_job_that_runs_out_of_time_is_requeued_and_resumes(tmp_path):
    for name, body in STAND_INS.items():
        Path(name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        Path(name).chmod(0o755)
    env = os.environ | SEVERAL_NODES | marking()
    env["PATH"] = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), env["PATH"]])
    env |= {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "2", "SLURM_CPUS_PER_TASK": "1"}
    env |= {"SLURMD_NODENAME": "127.0.0.1", "HOME": str(tmp_path)}

    def submit():
        words = [SCRIPT, *SEARCH, "--json"]
        port = {"OPTREWARD_PORT": str(free_port())}
        return subprocess.Popen(words, env=env | port, stdout=subprocess.PIPE)

    try:
        with submit() as job:
            wait_for(lambda: job.poll() or list(Path().glob("runs/slurm-7/parts/*.parquet")))
            job.send_signal(signal.SIGUSR1)
        assert job.returncode == 128 + signal.SIGTERM
        wait_for(lambda: not marked(env["OPTREWARD_TEST"]))
        with submit() as job:
            out = job.communicate()[0]
        wait_for(lambda: not marked(env["OPTREWARD_TEST"]))
    finally:
        kill(marked(env["OPTREWARD_TEST"]))
    assert job.returncode == 0
    assert Path("scontrol.log").read_text() == "requeue 7\n"
    assert Path("srun.log").read_text().count("--num-cpus=1 ") == 4
    assert json.loads(out) == summary_of(*SEARCH)
    last = optreward.load("runs/slurm-7").record["attempts"][-1]
    assert last["workers"] == 2
    assert last["simulated"] < json.loads(out)["steps"]


def test_the_kuberay_job_runs_a_valid_command_on_its_volume():
    job = yaml.safe_load((ROOT / "searches/kuberay.yaml").read_text())["spec"]
    _, name, *words = shlex.split(job["entrypoint"])
    given = typer.main.get_command(app).commands[name].make_context(name, words).params
    (head,) = job["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"]
    assert given["ray"] == "auto"
    assert Path(given["out"]).is_relative_to(head["volumeMounts"][0]["mountPath"])
    assert f"ray=={job['rayClusterSpec']['rayVersion']}" in (ROOT / "constraints.txt").read_text()
