"""Runs across three hosts with no shared folder, over links that are slow or fail."""

import json
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

import optreward
from tests.execution.cluster import isolated
from tests.execution.hosts import Network, possible
from tests.support import OPTREWARD, ROOT, SMALL, flags, summary_of, wait_for
from tests.trainers import hills

pytestmark = [pytest.mark.infrastructure, isolated, possible]

WORLDS = {"evolution.steps": 12_000, "evolution.replicates": 12, "domain.rules": "sharing.py"}
COMMANDS = {
    "tabular": ["search", "hungry-thirsty", *flags({**SMALL, "lifetime.steps": 1_500_000})],
    "trainer": ["search", "hill.toml"],
    "ecology": ["evolve", *flags(WORLDS)],
}


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_slow_link_a_cut_one_and_a_lost_host_change_no_result(kind, tmp_path):
    hills.write("time.sleep(0.4)\nreturn hill")
    shutil.copy(ROOT / "domains/sharing.py", tmp_path)
    expected = summary_of(*COMMANDS[kind], "--out", "alone")
    with closing(Network(tmp_path)) as network:
        network.start()
        head, slow, cut = network.hosts
        assert not Path(f"/proc/{slow.init.pid}/root{tmp_path}/hill.toml").exists()
        network.hold_head()  # So the run cannot end before it has counted its losses.
        slow.delay = 0.1
        words = [*OPTREWARD, *COMMANDS[kind], "--out", "run", "--ray", network.address, "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        driver = head.start(*words, folder=tmp_path, text=True, **pipes)

        def await_work(host):
            wait_for(lambda: driver.poll() is not None or (Path("run").exists() and host.is_busy()))
            assert driver.poll() is None, driver.communicate()[1]

        await_work(cut)
        cut.linked = False  # For so short a time that its connections last.
        time.sleep(1)
        cut.linked = True
        await_work(slow)
        await_work(cut)
        cut.linked = False
        await_work(slow)
        slow.kill()
        out, message = driver.communicate(timeout=300)
    assert driver.returncode == 0, message
    assert json.loads(out) == expected
    run = optreward.load("run")
    assert run.record["attempts"][0]["workers"] == 1
    if kind == "ecology":
        assert run.lineage.equals(optreward.load("alone").lineage)
