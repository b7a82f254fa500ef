"""A program that runs another, and sees to it that nothing which that one starts is left behind.

    python guardian.py OWNER SCRATCH COMMAND...

It ends when the command does, or the process numbered OWNER, even if that is killed. It then kills
whatever else is left, removes the folder SCRATCH, and exits with the command's status. Other
processes that start users' code borrow its functions.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

import psutil

PR_SET_CHILD_SUBREAPER = 36
SIGNALLED = 128
"""As in a shell, the status of a command that a signal ended is this plus the signal's number."""

STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, 9)  # SIGKILL has no name on Windows.
GRACE = 1.0
"""Seconds to wait after one of those ends a process. If a whole job is being stopped, the rest of
it is by then too, and nothing counts as lost or failed."""

APART: dict[str, Any] = {"start_new_session": True}
"""What keeps a terminal's Ctrl-C from a `Popen`."""
if sys.platform == "win32":
    APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}


def adopt_orphans(adopt: bool = True) -> None:
    """Descendants whose parents end then become this process's children, and can be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, int(adopt), 0, 0, 0)


def kill_descendants(ancestor: int | None = None) -> list[psutil.Process]:
    family = []
    with suppress(psutil.Error):
        family = psutil.Process(ancestor).children(recursive=True)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    return family


def bury_descendants() -> None:
    while family := kill_descendants():
        psutil.wait_procs(family, timeout=0.05)


def has_children() -> bool:
    """Where it can, it asks the system, since a look at every process takes milliseconds."""
    if sys.platform == "win32":
        return bool(psutil.Process().children())
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def outlast_descendants(patience: float = 1.0) -> None:
    """Give those that are left so many seconds to end by themselves, and then kill them."""
    deadline = time.monotonic() + patience
    while has_children():
        if time.monotonic() > deadline:
            bury_descendants()
        time.sleep(0.005)


def _guard(owner: psutil.Process, command: list[str]) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: kill_descendants())
    child = subprocess.Popen(command, stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr)
    while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
        with suppress(subprocess.TimeoutExpired):
            status = child.wait(0.2)
            # Windows' statuses have 32 bits, and `sys.exit` takes them as signed.
            return ctypes.c_int32(status).value if status >= 0 else SIGNALLED - status
    return 1


if __name__ == "__main__":
    adopt_orphans()
    try:
        sys.exit(_guard(psutil.Process(int(sys.argv[1])), sys.argv[3:]))
    finally:
        bury_descendants()
        shutil.rmtree(sys.argv[2], ignore_errors=True)
