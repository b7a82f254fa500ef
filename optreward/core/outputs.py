"""What another program printed and how it ended, as a message gives them."""

import os
import signal
from typing import IO

TAIL_BYTES, TAIL_LINES = 8000, 40


def tail(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - TAIL_BYTES))
    return "\n".join(log.read().decode(errors="replace").strip().splitlines()[-TAIL_LINES:])


def ending(status: int) -> str:
    """A negative status is the number of a signal."""
    if status >= 0:
        return f"it exited with status {status}"
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    hint = ", as when memory runs out" if name == "SIGKILL" else ""
    return f"it was ended by {name}{hint}"
