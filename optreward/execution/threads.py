"""Threads over kernels that release the GIL."""

import os
import queue
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from optreward.core.problem import Problem, Reply, Unit


def usable_cores() -> int:
    """The cores that this process may use, which under SLURM or taskset are not all of them."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Threads:
    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or usable_cores()
        self._pool = ThreadPoolExecutor(self.workers, "optreward")
        self._done: queue.SimpleQueue[tuple[Any, Future[Reply]]] = queue.SimpleQueue()

    def submit(self, problem: Problem, unit: Unit, steps: int, ticket: Any) -> None:
        future = self._pool.submit(problem.run, unit, steps)
        future.add_done_callback(lambda done: self._done.put((ticket, done)))

    def collect(self, timeout: float) -> list[tuple[Any, Reply]]:
        try:
            ticket, future = self._done.get(timeout=timeout)
        except queue.Empty:
            return []
        return [(ticket, future.result())]

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
