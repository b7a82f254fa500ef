"""Catching a short run part-way, without making it long."""

import signal
import time
from pathlib import Path

from tests.support import wait_for


def paused_at(process, pattern):
    """Pause a run once it has written a file that matches, and give that file.

    A run stores its work once a second of the clock. So from when it has a folder, it is let
    run for only a small part of each second.
    """

    def written():
        assert process.poll() is None, "it ended first"
        process.send_signal(signal.SIGSTOP)
        if path := next(Path().glob(pattern), None):
            return path
        time.sleep(0.5)
        process.send_signal(signal.SIGCONT)
        return None

    wait_for(lambda: next(Path().rglob("parts"), None))
    return wait_for(written)
