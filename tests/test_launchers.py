"""The launchers as files. `execution/test_slurm.py` runs the SLURM script."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import typer
import yaml

from optreward.cli.commands import app
from tests.support import ROOT, command

SCRIPT = ROOT / "optreward/execution/slurm.sh"


def test_the_command_prints_the_slurm_script():
    assert command("slurm").stdout == SCRIPT.read_text("utf-8")


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_the_scripts_pass_shellcheck():
    subprocess.run(["shellcheck", SCRIPT, ROOT / ".ci/run"], check=True)


def test_the_kuberay_job_runs_a_valid_command_on_its_volume():
    job = yaml.safe_load((ROOT / "searches/kuberay.yaml").read_text())["spec"]
    _, name, *words = shlex.split(job["entrypoint"])
    given = typer.main.get_command(app).commands[name].make_context(name, words).params
    (head,) = job["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"]
    assert given["ray"] == "auto"
    assert Path(given["out"]).is_relative_to(head["volumeMounts"][0]["mountPath"])
    assert f"ray=={job['rayClusterSpec']['rayVersion']}" in (ROOT / "constraints.txt").read_text()
