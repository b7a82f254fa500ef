"""Other programs in messages: how to type a command, what one printed, and how it ended."""

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Sequence
from typing import IO

TAIL_BYTES = 8000
TAIL_LINES = 40
WINDOWS_FAULTS = 0xC0000000

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def command_line(words: Sequence[str]) -> str:
    """As it is typed on this system. Windows' shells do not take single quotes."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def printable(text: str) -> str:
    """Text that can be stored, and that a terminal shows and does not obey. Colours are dropped."""
    text = _COLOURS.sub("", text.encode(errors="replace").decode())
    return _CONTROLS.sub(lambda control: f"\\x{ord(control[0]):02x}", text)


def last_lines(output: bytes) -> str:
    lines = output[-TAIL_BYTES:].decode(errors="replace").strip().splitlines()
    return printable("\n".join(lines[-TAIL_LINES:]))


def tail(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - TAIL_BYTES))
    return last_lines(log.read())


def ending(status: int) -> str:
    """A negative status is the number of a signal."""
    if status >= WINDOWS_FAULTS:
        return f"it crashed with the Windows status 0x{status:X}"
    if status >= 0:
        return f"it exited with status {status}"
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    hint = ", as when memory runs out" if name == "SIGKILL" else ""
    return f"it was ended by {name}{hint}"
