"""A real SLURM with two nodes, all on this machine."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.execution.cluster import SEVERAL_NODES, free_port
from tests.support import wait_for

PROGRAMS = "slurmctld", "slurmd", "sbatch", "munged", "unshare", "ip"
USERS = Path("/proc/self/uid_map")
installed = pytest.mark.skipif(
    not all(map(shutil.which, PROGRAMS)) or os.getuid() or USERS.read_text().split()[2] == "1",
    reason="SLURM is not installed, or this is not the real root",
)

NODES = "one", "two"
CORES = 2  # of each, whatever this machine has
GPUS = 2  # of each. They are empty files, which SLURM only counts.
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost
SlurmctldPort={ports[0]}
AuthInfo=socket={home}/munge.socket,cred_expire=5
StateSaveLocation={home}/state
SlurmctldPidFile={home}/controller.pid
SlurmdSpoolDir={home}/spool-%n
SlurmdPidFile={home}/%n.pid
SlurmdLogFile={home}/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SlurmdTimeout=15
ReturnToService=2
GresTypes=gpu
NodeName=one NodeHostname=localhost Port={ports[1]} CPUs={cores} Gres=gpu:{gpus}
NodeName=two NodeHostname=localhost Port={ports[2]} CPUs={cores} Gres=gpu:{gpus}
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


class Slurm:
    """Each daemon has a namespace of processes, so that killing it ends all that it started."""

    def __init__(self):
        # SLURM looks for no IPv4 address on a machine whose only one is 127.0.0.1.
        subprocess.run(["ip", "address", "replace", "127.0.0.2/8", "dev", "lo"], check=True)
        self.home = home = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        ports = [free_port() for _ in range(3)]
        configuration = CONFIGURATION.format(home=home, ports=ports, cores=CORES, gpus=GPUS)
        (home / "slurm.conf").write_text(configuration)
        (home / "gres.conf").write_text(f"Name=gpu File={home}/gpu[0-{GPUS - 1}]\n")
        for number in range(GPUS):
            (home / f"gpu{number}").touch()
        (home / "key").write_bytes(secrets.token_bytes(64))
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = os.environ | SEVERAL_NODES | {"HOME": str(home), "PATH": path}
        self.env["SLURM_CONF"] = str(home / "slurm.conf")
        self.daemons = {}
        files = {
            "socket": "munge.socket",
            "key-file": "key",
            "pid-file": "munge.pid",
            "seed-file": "seed",
        }
        self._start(
            "munge", "munged", "-Ff", *(f"--{flag}={home / own}" for flag, own in files.items())
        )
        wait_for((home / "munge.socket").exists)
        self._start("controller", "slurmctld", "-D")
        for node in NODES:
            self.boot(node)

    def _start(self, name, *words):
        apart = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
        reaper = ["bash", "-c", '"$@" & wait', "init"]
        with (self.home / f"{name}.out").open("ab") as log:
            self.daemons[name] = subprocess.Popen(
                [*apart, *reaper, *words], env=self.env, stdout=log, stderr=log
            )

    def boot(self, node):
        self._start(node, "slurmd", "-D", "-N", node)

    def crash(self, name):
        daemon = self.daemons.pop(name)
        daemon.kill()
        daemon.wait()

    def run(self, *words):
        done = subprocess.run(words, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def submit(self, *words):
        return self.run("sbatch", "--parsable", *words).strip()

    def job(self, name):
        return dict(re.findall(r"(\w+)=(\S*)", self.run("scontrol", "show", "job", name)))

    def close(self):
        for name in list(self.daemons):
            self.crash(name)
        shutil.rmtree(self.home, ignore_errors=True)
