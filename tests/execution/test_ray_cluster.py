import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import optreward
from optreward.execution import ray_connection
from optreward.execution.ray_connection import answers
from tests.execution.cluster import Cluster, free_port, isolated, kill, marked
from tests.support import OPTREWARD, ROOT, SMALL, command, flags, summary_of, wait_for

SEARCH = ["search", "hungry-thirsty", *flags({**SMALL, "lifetime.steps": 1_000_000})]


@pytest.fixture
def cluster():
    with closing(Cluster()) as started:
        yield started


def start(cluster):
    words = [*OPTREWARD, *SEARCH, "--out", "run", "--ray", cluster.address, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(words, env=os.environ | cluster.env, text=True, **pipes)


def parts():
    return len(list(Path().glob("run/parts/*.parquet")))


@pytest.mark.infrastructure
@isolated
def test_workers_nodes_and_the_driver_may_die_and_nodes_may_join(cluster):
    first, second = cluster.add(), cluster.add()
    with start(cluster) as driver:
        wait_for(parts)
        driver.kill()
    wait_for(lambda: not cluster.busy_workers(first) + cluster.busy_workers(second))
    with start(cluster) as driver:
        kill(wait_for(lambda: cluster.busy_workers(first)))
        wait_for(lambda: cluster.busy_workers(second))
        kill(marked(second))
        kill(marked(first))  # Only a node that joins can finish the run now.
        assert driver.poll() is None
        cluster.add()
        out, message = driver.communicate()
    assert driver.returncode == 0, message
    assert answers(cluster.address)
    expected = summary_of(*SEARCH)
    assert json.loads(out) == expected
    assert optreward.load("run").record["attempts"][-1]["simulated"] < expected["steps"]


@pytest.mark.infrastructure
@isolated
def test_a_node_with_other_code_is_refused_by_name_and_so_is_a_lost_head(cluster, tmp_path):
    shutil.copytree(ROOT / "optreward", "other/optreward")
    changed = Path("other/optreward/core/version.py")
    changed.write_text(changed.read_text().replace(optreward.__version__, "9.9.9"))
    cluster.add()
    with start(cluster) as driver:
        wait_for(parts)
        driver.send_signal(signal.SIGSTOP)  # So that the run is not over before the node is up.
        cluster.add(PYTHONPATH=str(tmp_path / "other"))
        driver.send_signal(signal.SIGCONT)
        message = driver.communicate()[1]
    assert driver.returncode == 1, message
    assert all(words in message for words in (socket.gethostname(), "9.9.9", "To resume"))

    done = command(*SEARCH, "--ray", "auto", env={**cluster.env, "RAY_ADDRESS": cluster.address})
    assert (done.returncode, "9.9.9" in done.stderr, Path("runs").exists()) == (2, True, False)

    kill(marked(cluster.nodes[-1][1]))
    before = parts()
    with start(cluster) as driver:
        wait_for(lambda: parts() > before)
        kill(marked(cluster.head))
        message = driver.communicate()[1]
    assert driver.returncode == 1, message
    assert all(words in message for words in ("head", "To resume"))


def test_an_address_without_a_cluster_is_refused(monkeypatch):
    monkeypatch.setattr(ray_connection, "PATIENCE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for address, words in (
            (f"127.0.0.1:{free_port()}", "No Ray cluster answers"),
            (f"127.0.0.1:{silent.getsockname()[1]}", "No Ray cluster answers"),
            ("locl", "Did you mean 'local'"),
            ("ray://127.0.0.1:10001", "an address of Ray Client"),
        ):
            with pytest.raises(optreward.InputError, match=words):
                optreward.search("hungry-thirsty", settings=SMALL, ray=address)
    assert not Path("runs").exists()
