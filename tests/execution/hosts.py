"""Several hosts on this machine, joined to each other and to nothing else.

Each has its own network, name, processes and folders. A thread carries their packets, so it can
delay or drop them on any kernel.
"""

import ctypes
import heapq
import itertools
import os
import secrets
import select
import shutil
import struct
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from optreward.execution.private_ray import QUIET
from tests.execution.cluster import NODE, SEVERAL_NODES
from tests.support import wait_for

TUNNELS = Path("/dev/net/tun")
possible = pytest.mark.skipif(
    not (os.access(TUNNELS, os.W_OK) and all(map(shutil.which, ("ip", "nsenter"))))
    or os.getuid() > 0,
    reason="making hosts takes root, iproute2 and /dev/net/tun",
)

TUNSETIFF, BARE_PACKETS, NETWORK = 0x400454CA, 0x1001, 0x40000000
PACKET = 16_000  # bytes
IMPATIENT = {
    "RAY_health_check_period_ms": "1000",
    "RAY_health_check_timeout_ms": "3000",
    "RAY_health_check_failure_threshold": "4",
    "RAY_grpc_client_keepalive_time_ms": "5000",
    "RAY_grpc_client_keepalive_timeout_ms": "5000",
}
"""By default, it takes over a minute to give up a silent node."""

HOLD_THE_HEAD = """
import sys, time, ray
from optreward.execution.ray_tasks import CENSUS

class Holder:
    def holds(self):
        return "held"

address, ip = sys.argv[1:]
ray.init(address, log_to_driver=False)
holder = ray.remote(num_cpus=1, resources={f"node:{ip}": 0.01})(Holder).remote()
print(ray.get(holder.holds.remote()), flush=True)
while sum(node["Alive"] for node in ray.nodes()) > 1:
    time.sleep(0.2)
time.sleep(3 * CENSUS)
"""


class Host:
    def __init__(self, number, env, hidden):
        """It sees each of the `hidden` folders as an empty one of its own."""
        self.ip, self.env = f"192.0.2.{number}", env
        self.delay, self.linked = 0.0, True
        apart = ["--net", "--uts", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        self.process = subprocess.Popen(["unshare", *apart, "bash", "-c", "sleep infinity & wait"])
        family = psutil.Process(self.process.pid)
        self.init, _ = wait_for(lambda: len(own := family.children(True)) == 2 and own)
        with ThreadPoolExecutor(1) as thread:
            self.link = thread.submit(self._open_link).result()
        for words in (
            ["hostname", f"host-{number}"],
            ["ip", "link", "set", "lo", "up"],
            ["ip", "address", "add", f"{self.ip}/24", "dev", "link0"],
            ["ip", "link", "set", "link0", "up", "mtu", str(PACKET)],
            *(["mount", "-t", "tmpfs", "own", folder] for folder in hidden),
        ):
            assert self.start(*words).wait() == 0

    def _open_link(self):
        import fcntl

        with Path(f"/proc/{self.init.pid}/ns/net").open() as network:
            assert ctypes.CDLL(None).setns(network.fileno(), NETWORK) == 0  # For this thread alone.
        link = os.open(TUNNELS, os.O_RDWR)
        fcntl.ioctl(link, TUNSETIFF, struct.pack("16sH22x", b"link0", BARE_PACKETS))
        return link

    def start(self, *words, folder="/", **options):
        inside = ["nsenter", f"--target={self.init.pid}", "--net", "--uts", "--mount", "--pid"]
        return subprocess.Popen(
            [*inside, "env", f"--chdir={folder}", *words], env=self.env, **options
        )

    def start_ray(self, *words):
        with tempfile.TemporaryFile("a+b") as log:
            own = "--num-cpus=1", f"--node-ip-address={self.ip}"
            self.ray = self.start(*NODE, *own, *words, stdout=log, stderr=log)

            def said():
                return os.pread(log.fileno(), 100_000, 0).decode()

            wait_for(lambda: "Ray runtime started" in said() or self.ray.poll() is not None)
            assert self.ray.poll() is None, said()

    def is_busy(self):
        with suppress(psutil.Error):
            family = psutil.Process(self.ray.pid).children(recursive=True)
            return any(" ".join(own.cmdline()).startswith("ray::task") for own in family)

    def kill(self):
        self.linked = False  # As when the power fails, nobody is told.
        self.process.kill()
        self.process.wait()


class Network:
    """Three Ray nodes. Only the head sees the `project`, and each has its own copy of the cache."""

    def __init__(self, project):
        self.home = home = Path(tempfile.mkdtemp(prefix="ray-", dir="/tmp"))
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        places = {"HOME": str(home), "TMPDIR": str(home), "OPTREWARD_CACHE": str(home / "cache")}
        self.env = os.environ | SEVERAL_NODES | QUIET | IMPATIENT | token | places
        self.env["PYTHONUNBUFFERED"] = "1"
        self.project, self.hosts = project, []
        self._holder = None
        self._closed = threading.Event()
        self._carrier = threading.Thread(target=self._carry)

    def start(self):
        for number in (1, 2, 3):
            self.hosts.append(host := Host(number, self.env, [self.home, self.project][:number]))
            inside = Path(f"/proc/{host.init.pid}/root{self.home}")
            (inside / "ray_bootstrap_config.yaml").write_text("{}")
            with suppress(shutil.Error):  # Other tests write to it meanwhile.
                shutil.copytree(os.environ["OPTREWARD_CACHE"], inside / "cache")
        self._carrier.start()
        head, *others = self.hosts
        head.start_ray(
            "--head", "--port=6379", f"--temp-dir={self.home}", "--include-dashboard=false"
        )
        self.address = f"{head.ip}:6379"
        for host in others:
            host.start_ray(f"--address={self.address}")

    def hold_head(self):
        """Keep the head's core from all work, until a run can have seen that no other is left."""
        head = self.hosts[0]
        words = sys.executable, "-c", HOLD_THE_HEAD, self.address, head.ip
        self._holder = head.start(*words, stdout=subprocess.PIPE, text=True)
        assert "held\n" in self._holder.stdout

    def _carry(self):
        by_link = {host.link: host for host in self.hosts}
        by_ip = {bytes(map(int, host.ip.split("."))): host for host in self.hosts}
        under_way, order = [], itertools.count()
        while not self._closed.is_set():
            wait = max(0, under_way[0][0] - time.monotonic()) if under_way else 0.1
            for link in select.select(by_link, [], [], wait)[0]:
                packet, sender = os.read(link, PACKET), by_link[link]
                receiver = by_ip.get(packet[16:20])
                if receiver and sender.linked and receiver.linked:
                    due = time.monotonic() + sender.delay + receiver.delay
                    heapq.heappush(under_way, (due, next(order), receiver.link, packet))
            while under_way and under_way[0][0] <= time.monotonic():
                os.write(*heapq.heappop(under_way)[2:])

    def close(self):
        self._closed.set()
        if self._carrier.is_alive():
            self._carrier.join()
        for host in self.hosts:
            host.kill()
            os.close(host.link)
        if self._holder:  # It has ended with the head.
            self._holder.communicate()
        shutil.rmtree(self.home, ignore_errors=True)
