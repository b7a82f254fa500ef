"""The package as users install it, away from the checkout and with no network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import optreward
from tests.support import ROOT, SMALL, command, flags, summary_of
from tests.trainers import hills

OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", *words, *OFFLINE], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs_from_a_read_only_install(source, tmp_path):
    copy, site = tmp_path / "copy", tmp_path / "site"
    shutil.copytree(ROOT / "optreward", copy / "optreward")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    if source == "git":
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy", "--no-gpg-sign"]):
            subprocess.run([*git, *words], check=True)
        pip("install", "--target", site, f"git+{copy.as_uri()}")
    else:
        pip("wheel", "--wheel-dir", "wheels", copy)
        pip("install", "--target", site, *Path("wheels").iterdir())
    shutil.rmtree(copy)
    names = {path.name.partition("-")[0] for path in site.iterdir()}
    assert names == {"optreward", "optreward.pth", "bin"}
    installed = set(site.rglob("*"))
    for path in installed:
        path.chmod(0o555)

    env = {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    where = [sys.executable, "-c", "import optreward; print(optreward.__file__)"]
    assert subprocess.check_output(where, env=os.environ | env, text=True).startswith(str(site))
    found = summary_of("search", "hungry-thirsty", *flags(SMALL), env=env)
    assert found == optreward.search("hungry-thirsty", settings=SMALL).summary
    assert command("slurm", env=env).stdout == optreward.slurm()
    assert set(site.rglob("*")) == installed  # Root may write anywhere, so look as well.


def test_without_ray_threads_and_processes_work_and_the_flag_says_why_not(tmp_path):
    Path("sitecustomize.py").write_text("import sys\nsys.modules['ray'] = None\n")
    env, search = {"PYTHONPATH": str(tmp_path)}, ["search", "hungry-thirsty", *flags(SMALL)]
    hills.write()
    assert summary_of(*search, env=env)["searched"] == 81
    assert summary_of("evaluate", "hill.toml", "--lifetimes=2", env=env)["failed"] == 0
    done = command(*search, "--ray", "local", "--out", "refused", env=env)
    assert (done.returncode, "Ray, which is not installed" in done.stderr) == (2, True)
    assert not Path("refused").exists()
