"""A Ray of our own, on loopback only, that lasts as long as the pipe from its owner.

Left to its defaults, Ray listens on every interface, queries cloud metadata addresses, and writes
a token to the user's home. So it runs under a process of its own (this module, as a program) with
a private home. That process also keeps Ctrl-C away from Ray, and outlives an owner that is killed
for just long enough to clean up.
"""

import os
import secrets
import shutil
import signal
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # It applies to Linux too.
QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}

MAX_HOME = 35  # bytes: Ray adds up to 70 to it, and a socket's path holds 107
OBJECT_STORE = 500_000_000  # bytes; the default reserves 30% of memory


class PrivateRay:
    def __init__(self, cores: int, cache: str) -> None:
        """Start it, without waiting."""
        short = len(os.fsencode(tempfile.gettempdir())) <= MAX_HOME - len("/ray-12345678")
        self.home = Path(tempfile.mkdtemp(prefix="ray-", dir=None if short else "/tmp"))
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")  # Stops the metadata queries.
        self.secrets = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        places = {
            "HOME": str(self.home),
            "OPTREWARD_CACHE": cache,
            "PYTHONUSERBASE": site.getuserbase(),
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        with (self.home / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(cores)],
                env={**os.environ, **LOOPBACK, **QUIET, **self.secrets, **places},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )

    def address(self) -> str:
        """Wait until it runs. Raises ConnectionError if it does not."""
        for line in self.process.stdout or ():
            if line.startswith(b"address "):
                return line.split()[1].decode()
        said = (self.home / "log").read_text(errors="replace").strip()
        raise ConnectionError(said.rpartition("\n")[2])

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        shutil.rmtree(self.home, ignore_errors=True)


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


def _host(cores: int) -> None:
    import ray

    home = Path.home()
    try:
        context = ray.init(
            address="local",
            num_cpus=cores,
            num_gpus=0,
            object_store_memory=OBJECT_STORE,
            include_dashboard=False,
            log_to_driver=False,
            _temp_dir=str(home),
        )
        print("address", context["gcs_address"], flush=True)
        sys.stdin.read()
    except BrokenPipeError:
        pass
    ray.shutdown()
    shutil.rmtree(home, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _host(int(sys.argv[1]))
