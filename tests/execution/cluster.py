"""Real Ray nodes on this machine."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from optreward.execution.private_ray import QUIET
from optreward.execution.ray_connection import answers
from tests.support import wait_for

SEVERAL_NODES = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
isolated = pytest.mark.skipif(
    os.name == "nt" or len(socket.if_nameindex()) > 1,
    reason="several Ray nodes would listen on every interface; .ci/run gives them only loopback",
)

NODE = [
    *(Path(sys.executable).with_name("ray"), "start", "--block", "--num-gpus=0"),
    *("--object-store-memory=100000000", "--dashboard-agent-listen-port=0"),
    *("--min-worker-port=0", "--max-worker-port=0"),
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def marked(mark):
    """The live processes that inherited OPTREWARD_TEST=mark, each with its `info["name"]`."""
    return [
        process
        for process in psutil.process_iter(["name", "environ"], ad_value={})
        if process.info["environ"].get("OPTREWARD_TEST") == mark
    ]


def marking():
    """Without SPT_NOENV, Ray's process titles overwrite the environment that `marked` reads."""
    return {"OPTREWARD_TEST": secrets.token_hex(8), "SPT_NOENV": "1"}


def kill(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


class Cluster:
    def __init__(self):
        self.home = Path(tempfile.mkdtemp(prefix="ray-", dir="/tmp"))
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        self.env = {**SEVERAL_NODES, **QUIET, **token, "HOME": str(self.home)}
        self.nodes = []
        words = [f"--port={port}", f"--temp-dir={self.home}", "--include-dashboard=false"]
        self.head = self._start(["--head", "--num-cpus=0", *words], {})
        wait_for(lambda: answers(self.address))

    def add(self, **env):
        return self._start([f"--address={self.address}", "--num-cpus=1"], env)

    def _start(self, words, env):
        mark, log = marking(), self.home / f"node-{len(self.nodes)}.log"
        env = {**os.environ, **self.env, **mark, **env, "PYTHONUNBUFFERED": "1"}
        with log.open("wb") as out:
            process = subprocess.Popen([*NODE, *words], env=env, stdout=out, stderr=out)
        self.nodes.append((process, mark["OPTREWARD_TEST"]))
        wait_for(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return mark["OPTREWARD_TEST"]

    def busy_workers(self, node):
        found = []
        for process in marked(node):
            with suppress(psutil.Error):
                title = " ".join(process.cmdline())  # Empty while a process exits.
                found += [process] * title.startswith("ray::task")
        return found

    def close(self):
        for process, mark in self.nodes:
            kill(marked(mark))
            process.wait()
        shutil.rmtree(self.home, ignore_errors=True)
