import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from optreward.execution.private_ray import PrivateRay
from tests.execution.cluster import marked, marking
from tests.support import OPTREWARD, SMALL, flags, summary_of, wait_for

SEARCH = ["search", "hungry-thirsty", *flags(SMALL)]
LOCAL = ["--ray", "local", "--workers", "1"]


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_it_stays_on_loopback_and_leaves_nothing_behind():
    Path("home").mkdir()
    env = {key: value for key, value in os.environ.items() if not key.startswith("RAY")}
    env |= {**marking(), "HOME": str(Path("home").absolute())}
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", calls, "-o", "trace"]
    subprocess.run([*trace, *OPTREWARD, *SEARCH, *LOCAL], env=env, check=True)
    found = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', Path("trace").read_text())
    assert len(found) > 10
    assert set(found) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not list(Path("home").iterdir())


def test_it_gives_what_threads_give_under_a_long_temporary_path_and_leaves_no_process(tmp_path):
    """Sockets' paths are short. The run on threads also shows that it never imports Ray."""
    program = (
        f"import json, sys, optreward; run = optreward.search('hungry-thirsty', settings={SMALL}); "
        "print(json.dumps(run.summary)); sys.exit('ray' in sys.modules)"
    )
    on_threads = subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.PIPE)
    deep = tmp_path / ("x" * 100)
    deep.mkdir()
    mark = marking()
    on_ray = summary_of(*SEARCH, *LOCAL, env=mark | {"TMPDIR": str(deep)})
    assert not marked(mark["OPTREWARD_TEST"])
    assert on_ray == json.loads(on_threads.stdout)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_run_that_is_stopped(number):
    env = os.environ | marking()
    words = [*OPTREWARD, *SEARCH, *flags({"lifetime.steps": 10**6}), *LOCAL]
    with subprocess.Popen(words, env=env, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: list(Path().glob("runs/*/parts/*.parquet")))
        assert any("raylet" in p.info["name"] for p in marked(env["OPTREWARD_TEST"]))
        process.send_signal(number)
        message = process.communicate()[1]
    if number == signal.SIGKILL:
        wait_for(lambda: not marked(env["OPTREWARD_TEST"]))
    else:
        assert process.returncode == 130, message
        assert not marked(env["OPTREWARD_TEST"])


def test_it_removes_its_own_folder_where_the_home_folder_ignores_the_environment(monkeypatch):
    """As on Windows. A stand-in for Ray moves the host's home to a scratch folder."""
    (home := Path("home").absolute()).mkdir()
    (home / "thesis.txt").write_text("years of work")
    Path("ray.py").write_text(
        "import pathlib\n"
        f"pathlib.Path.home = lambda: pathlib.Path({str(home)!r})\n"
        "def init(_temp_dir, **options): return {'gcs_address': _temp_dir}\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    private = PrivateRay(1, "cache")
    assert private.address() == str(private.home)
    private.process.communicate()  # The host cleans up alone, as when its owner is killed.
    assert not private.home.exists()
    assert (home / "thesis.txt").read_text() == "years of work"
