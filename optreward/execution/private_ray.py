"""A Ray of our own, on loopback only, that lasts as long as the pipe from its owner.

Left to its defaults, Ray listens on every interface, queries cloud metadata addresses, and writes
a token to the user's home. So it runs under a process of its own (this module, as a program) with
a private home. That process also keeps Ctrl-C away from Ray, and outlives an owner that is killed
for just long enough to clean up.
"""

import os
import secrets
import shutil
import site
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from optreward.execution import user_environment
from optreward.execution.gpus import usable_gpus
from optreward.processes.guardian import APART, adopt_orphans, bury_descendants, kill_descendants

LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # It applies to Linux too.
QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}

MAX_HOME = 35  # bytes: Ray adds up to 70 to it, and a socket's path holds 107
OBJECT_STORE = 500_000_000  # bytes; the default reserves 30% of memory


class PrivateRay:
    def __init__(self, cores: int, cache: str, users: Mapping[str, str] = os.environ) -> None:
        """Start it, without waiting. `users` is the environment in which users' code is to run."""
        self.home = Path(tempfile.mkdtemp(prefix="ray-", dir=_parent_of_home()))
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")  # Stops the metadata queries.
        self.secrets = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        places = {
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),  # Windows ignores HOME.
            "TMPDIR": str(self.home),  # Workers are killed, and cannot tidy up.
            "OPTREWARD_CACHE": cache,
            "PYTHONUSERBASE": site.getuserbase(),
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            user_environment.SAVED: user_environment.save(users, self.home),
        }
        self.process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(cores), str(self.home)],
            env={**os.environ, **LOOPBACK, **QUIET, **self.secrets, **places},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            **APART,
        )

    def address(self) -> str:
        """Wait until it runs. Raises ConnectionError if it does not."""
        for line in self.process.stdout or ():
            word, _, rest = str(line, errors="replace").strip().partition(" ")
            if word == "address":
                return rest
            if word == "failed":
                raise ConnectionError(rest)
        raise ConnectionError("its process ended")

    def close(self) -> None:
        try:
            self.process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            kill_descendants(self.process.pid)
            self.process.kill()
        shutil.rmtree(self.home, ignore_errors=True)


def _parent_of_home() -> str:
    usual = tempfile.gettempdir()
    if os.name == "nt":  # Ray puts no sockets in files there.
        return usual
    is_short = len(os.fsencode(usual)) + len("/ray-12345678") <= MAX_HOME
    return usual if is_short else "/tmp"


@contextmanager
def environment(changes: dict[str, str]) -> Iterator[None]:
    before = {key: os.environ.get(key) for key in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for key, value in before.items():
            if value is None:
                os.environ.pop(key, None)
            else:
                os.environ[key] = value


def _host(cores: int, scratch: Path) -> None:
    """Run Ray in `scratch`, the folder that the owner made for it."""
    adopt_orphans()
    threading.Thread(target=_end_with_owner, args=[scratch]).start()
    try:
        import ray

        context: Any = ray.init(
            address="local",
            num_cpus=cores,
            num_gpus=len(usable_gpus()),
            object_store_memory=OBJECT_STORE,
            include_dashboard=False,
            log_to_driver=False,
            _temp_dir=str(scratch),
        )
        print("address", context["gcs_address"], flush=True)
    except Exception as error:
        print("failed", *str(error).split(), flush=True)
    threading.Event().wait()


def _end_with_owner(scratch: Path) -> None:
    sys.stdin.read()
    bury_descendants()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    _host(int(sys.argv[1]), Path(sys.argv[2]))
