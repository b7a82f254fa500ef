"""Threads over kernels that release the GIL."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from optreward.compiler import interrupts
from optreward.execution.interface import UNITS_A_WORKER, Replies
from optreward.execution.quota import usable_cores
from optreward.problems.interface import Reply, Runner


class Threads:
    def __init__(self, workers: int | None = None) -> None:
        self.workers = int(workers or usable_cores())
        self.room = UNITS_A_WORKER * self.workers
        self._open()

    def _open(self) -> None:
        self._closed = threading.Event()
        self._pool = ThreadPoolExecutor(
            self.workers, "optreward", initializer=interrupts.stop_with, initargs=(self._closed,)
        )
        self._replies = Replies()

    def submit(self, problem: Runner, unit: Any, steps: int, ticket: Any) -> None:
        self._replies.expect(self._pool.submit(problem.run, unit, steps), ticket)

    def collect(self, timeout: float) -> list[tuple[Any, Reply]]:
        return self._replies.collect(timeout)

    def drop_pending(self) -> None:
        self.close()
        self._open()

    def close(self) -> None:
        self._closed.set()
        self._pool.shutdown(wait=False, cancel_futures=True)
