"""Pipes to other processes: for requests and answers, and for what they print."""

import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

CHUNK = 1 << 16  # bytes


def private_channel() -> tuple[io.BufferedReader, io.BufferedWriter]:
    """Take standard input and output out of the reach of users' code, and of its children.

    What is printed then goes to standard error.
    """
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    if sys.platform != "win32":
        # The files beneath the buffers, whose locks another thread may hold during a fork.
        os.register_at_fork(after_in_child=requests.raw.close)
        os.register_at_fork(after_in_child=answers.raw.close)
    return requests, answers


class OutputPipe:
    """What processes print to. Unlike a file, it is not emptied by opening /dev/stdout."""

    def __init__(self) -> None:
        self._outlet, self.inlet = os.pipe()

    @contextmanager
    def copied_to(self, take: Callable[[bytes], object]) -> Iterator[None]:
        """`take` is called on another thread. By the end it has had all that was written.

        The end is a mark that no output holds, since others may keep the pipe open.
        """
        mark = os.urandom(32)
        ending = threading.Event()

        def copy() -> None:
            output = os.read(self._outlet, CHUNK)
            while not ending.is_set():
                take(output)
                output = os.read(self._outlet, CHUNK)
            while mark not in output:
                output += os.read(self._outlet, CHUNK)
            take(output.replace(mark, b""))

        copier = threading.Thread(target=copy, daemon=True)
        copier.start()
        try:
            yield
        finally:
            if sys.platform != "win32":
                os.set_blocking(self.inlet, True)  # Any writer can change that for all the others.
            ending.set()
            os.write(self.inlet, mark)
            copier.join()

    def close(self) -> None:
        os.close(self.inlet)
        os.close(self._outlet)
