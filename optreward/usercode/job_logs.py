"""The files to which this process's output goes, also through programs such as `tee`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

STDIN, STDOUT, STDERR = range(3)


def job_logs() -> Iterator[Path]:
    this = psutil.Process()
    with suppress(psutil.Error):
        yield from (Path(file.path) for file in this.open_files() if file.fd in (STDOUT, STDERR))
    for reader in _downstream(this) if psutil.LINUX else _beside(this):
        with suppress(psutil.Error):
            written = (file for file in reader.open_files() if getattr(file, "mode", "w") != "r")
            yield from (Path(file.path) for file in written)


def _downstream(this: psutil.Process) -> list[psutil.Process]:
    """The processes whose input is its output, and so on."""
    if not (pipes := _pipes(this.pid, STDOUT, STDERR)):
        return []
    inputs = {process: _pipes(process.pid, STDIN) for process in psutil.process_iter()}
    found: list[psutil.Process] = []
    while readers := [each for each in inputs if inputs[each] & pipes and each not in found]:
        found += readers
        pipes = set().union(*(_pipes(reader.pid, STDOUT) for reader in readers))
    return found


def _pipes(process: int, *streams: int) -> set[str]:
    names = set()
    for stream in streams:
        with suppress(OSError):
            names.add(str(Path(f"/proc/{process}/fd/{stream}").readlink()))
    return {name for name in names if name.startswith("pipe:")}


def _beside(this: psutil.Process) -> list[psutil.Process]:
    """Where pipes cannot be followed: the processes that a shell started together with it."""
    found = []
    if hasattr(os, "getpgid") and (shell := this.parent()):
        for sibling in shell.children():
            with suppress(OSError):
                if sibling != this and os.getpgid(sibling.pid) == os.getpgid(0):
                    found.append(sibling)
    return found
