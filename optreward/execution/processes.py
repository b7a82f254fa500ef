"""Processes on this machine, for units that hold the GIL or may crash."""

import os
import queue
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from optreward.core.errors import InputError
from optreward.execution.gpus import VISIBLE, shares, usable_gpus
from optreward.execution.interface import UNITS_A_WORKER, Replies
from optreward.execution.quota import usable_cores
from optreward.execution.worker_process import WorkerProcess
from optreward.problems.interface import Needs, Reply, Runner


def check_fit(needs: Needs, places: list[tuple[float, float]], where: str) -> None:
    """One of these places, each with so many cores and GPUs, must have room for a unit."""
    needed_gpus = needs.gpus or 0
    if not any(cores >= needs.cores and gpus >= needed_gpus for cores, gpus in places):
        if needs.gpus:
            gpus, cores = max((gpus, cores) for cores, gpus in places)
        else:
            cores, gpus = max(places)
        raise InputError(
            f"A lifetime needs {needs.cores} core(s) and {needed_gpus:g} GPU(s), but {where} has "
            f"{cores:g} and {gpus:g}. Lower trainer.cores or trainer.gpus, or raise --workers."
        )


def _run(idle: "queue.LifoQueue[WorkerProcess]", problem: Runner, unit: Any, steps: int) -> Reply:
    worker = idle.get()
    try:
        return worker.run(problem, unit, steps)
    finally:
        idle.put(worker)


class Processes:
    def __init__(self, workers: int | None, needs: Needs) -> None:
        cores = int(workers or usable_cores())
        gpus = usable_gpus() if needs.gpus else []
        check_fit(needs, [(cores, len(gpus))], "this run")
        most = cores // needs.cores
        if needs.gpus:
            environments = [os.environ | {VISIBLE: share} for share in shares(gpus, needs.gpus)]
        else:
            environments = [dict(os.environ) for _ in range(most)]
        self._needs = needs
        self._environments = environments[:most]
        self.workers = len(self._environments)
        self.room = self.workers if needs.is_job else UNITS_A_WORKER * self.workers
        self._open()

    def _open(self) -> None:
        self._all = [WorkerProcess(self._needs, environment) for environment in self._environments]
        self._idle: queue.LifoQueue[WorkerProcess] = queue.LifoQueue()
        for worker in reversed(self._all):
            self._idle.put(worker)
        self._pool = ThreadPoolExecutor(self.workers, "optreward")
        self._replies = Replies()

    def submit(self, problem: Runner, unit: Any, steps: int, ticket: Any) -> None:
        self._replies.expect(self._pool.submit(_run, self._idle, problem, unit, steps), ticket)

    def collect(self, timeout: float) -> list[tuple[Any, Reply]]:
        return self._replies.collect(timeout)

    def drop_pending(self) -> None:
        self.close()
        self._open()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        with ThreadPoolExecutor(self.workers) as closers:
            list(closers.map(WorkerProcess.close, self._all))
