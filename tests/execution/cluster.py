"""Real Ray nodes on this machine."""

import json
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


FAKE_HEAD = "f" * 51 + "00000"
"""The id that Ray's provider of fake nodes expects of the head."""


def autoscaling(address, node_types):
    """Ray's own autoscaler, whose nodes are processes on this machine."""
    types = {"ray.head.default": {"resources": {"CPU": 0}, "max_workers": 0, "node_config": {}}}
    for name, (resources, most) in node_types.items():
        resources = resources | {"object_store_memory": 100_000_000}
        types[name] = {"resources": resources, "max_workers": most, "node_config": {}}
    # Its own type, "fake_multinode", needs a file that Ray's wheel leaves out.
    module = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
    provider = {"type": "external", "module": module, "gcs_address": address}
    provider["launch_multiple"] = True
    provider |= dict.fromkeys(["use_node_id_as_ip", "disable_node_updaters"], True)
    provider |= {"disable_launch_config_check": True, "head_node_id": FAKE_HEAD}
    return {
        "cluster_name": "test",
        "max_workers": 8,
        "idle_timeout_minutes": 10,
        "provider": provider,
        "available_node_types": types,
        "head_node_type": "ray.head.default",
        "auth": {},
        "docker": {},
        "file_mounts": {},
        **{f"{step}_commands": [] for step in ("initialization", "setup", "head_setup")},
        **{
            f"{step}_commands": []
            for step in ("worker_setup", "head_start_ray", "worker_start_ray")
        },
        "cluster_synced_files": [],
    }


class Cluster:
    def __init__(self, node_types=None):
        """`node_types` has, by name, the resources of a node that may be added and how many."""
        self.home = Path(tempfile.mkdtemp(prefix="ray-", dir="/tmp"))
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        self.env = {**SEVERAL_NODES, **QUIET, **token, "HOME": str(self.home)}
        self.nodes = []
        words = [f"--port={port}", f"--temp-dir={self.home}", "--include-dashboard=false"]
        env = {}
        if node_types:
            config = self.home / "autoscaling.json"
            config.write_text(json.dumps(autoscaling(self.address, node_types)))
            words.append(f"--autoscaling-config={config}")
            env = {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
            env |= {"RAY_enable_autoscaler_v2": "1", "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD}
            env |= {"RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD}
        self.head = self._start(["--head", "--num-cpus=0", *words], env)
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
