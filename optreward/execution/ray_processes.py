"""Ray tasks that each hand their unit to a process of its own, as `Processes` does.

Nodes share no disk with the driver. So a job runs in a folder on its node, and its files come back
with its reply.
"""

import logging
import math
import os
import pickle
import signal
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from optreward.core.errors import InputError, RunError
from optreward.execution import user_environment
from optreward.execution.processes import check_fit
from optreward.execution.ray_tasks import RayTasks, unpickled
from optreward.execution.worker_process import WorkerProcess
from optreward.problems.interface import LOG, Job, Needs, Reply, Runner

RETRIES = 2  # after a node or a task died. Ray's own guard of memory kills tasks, too.
LINGER = 3.0  # seconds for which a process waits for another unit, with its imports done
MAX_RETURNED = 100_000_000  # bytes of one job's files

_waiting: dict[bytes, tuple[WorkerProcess, threading.Timer]] = {}


def run(digest: bytes, problem: bytes, request: bytes, steps: int) -> Any:
    """On a Ray worker."""
    # Ray cancels a task through this handler, which a shell's background jobs start without.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    unit, needs = pickle.loads(request)
    key = digest + pickle.dumps(needs)
    if idle := _waiting.pop(key, None):
        worker, timer = idle
        timer.cancel()
    else:
        worker = _new_worker(needs)
    with tempfile.TemporaryDirectory(prefix="optreward-", ignore_cleanup_errors=True) as folder:
        try:
            if isinstance(unit, Job):
                unit = replace(unit, folder=Path(folder))
            reply = worker.run(unpickled(digest, problem), unit, steps)
        except BaseException as error:
            worker.close()
            if isinstance(error, InputError | RunError):
                return error
            raise
        if needs.gpus:  # Ray is about to give them to another task.
            worker.close()
        else:
            timer = threading.Timer(LINGER, _dismiss, [key])
            _waiting[key] = worker, timer
            timer.start()
        return replace(reply, result=(reply.result, _packed(Path(folder))))


def _new_worker(needs: Needs) -> WorkerProcess:
    environment = user_environment.restored()
    if needs.gpus:  # Ray has chosen them.
        chosen = [name for name in os.environ if name.endswith("_VISIBLE_DEVICES")]
        environment |= {name: os.environ[name] for name in chosen}
    return WorkerProcess(needs, environment)


def _dismiss(key: bytes) -> None:
    if idle := _waiting.pop(key, None):
        idle[0].close()


def _packed(folder: Path) -> dict[str, bytes]:
    """The smallest files, and the end of the log, which names any that are left out."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    files = {}
    room = MAX_RETURNED
    notes = ""
    for path in sorted(paths, key=lambda each: each.stat().st_size):
        name = path.relative_to(folder).as_posix()
        size = path.stat().st_size
        if size <= room or name == LOG:
            with path.open("rb") as file:
                file.seek(max(0, size - MAX_RETURNED))
                files[name] = file.read()
            room -= size
        else:
            notes += f"\n{name} was not kept: at most {MAX_RETURNED:,} bytes come back from Ray."
    if notes:
        files[LOG] = files.get(LOG, b"") + os.fsencode(notes)
    return files


class RayProcesses(RayTasks):
    def __init__(self, most: int | None, needs: Needs, may_grow: bool = False) -> None:
        self._needs = needs
        if needs.is_job:
            self.units_a_worker = 1
        self._check_fit(most, may_grow)
        gpus = needs.gpus or 0
        super().__init__(most, may_grow, num_cpus=needs.cores, num_gpus=gpus, max_retries=RETRIES)
        if not self.workers and (needs.gpus or needs.cores > 1):
            logging.getLogger(__name__).warning(
                "No node of the cluster has %d core(s) and %g GPU(s) yet. The run waits for one.",
                needs.cores,
                gpus,
            )

    def _check_fit(self, most: int | None, may_grow: bool) -> None:
        """Refuse a unit that can never have room. Ray does not say what nodes it may add."""
        nodes = [(math.inf, self._needs.gpus or 0)] if may_grow else self._nodes()
        if nodes := [(min(cores, most or cores), gpus) for cores, gpus in nodes if cores]:
            where = "this run" if may_grow else "the largest node of the cluster"
            check_fit(self._needs, nodes, where)

    def _nodes(self) -> list[tuple[float, float]]:
        """The cores and the GPUs of each."""
        alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        return [(node.get("CPU", 0), node.get("GPU", 0)) for node in alive]

    def _count(self) -> None:
        fit = sum(self._units_that_fit(cores, gpus) for cores, gpus in self._nodes())
        most = max(1, self._most // self._needs.cores) if self._most else None
        self._make_room(fit, most)

    def _units_that_fit(self, cores: float, gpus: float) -> int:
        units = int(cores // self._needs.cores)
        if self._needs.gpus:
            return min(units, int(gpus / self._needs.gpus + 1e-9))
        return units

    def submit(self, problem: Runner, unit: Any, steps: int, ticket: Any) -> None:
        super().submit(problem, (unit, self._needs), steps, (ticket, unit))

    def collect(self, timeout: float) -> list[tuple[Any, Reply]]:
        replies = []
        for (ticket, unit), reply in super().collect(timeout):
            result, files = reply.result
            for name, content in files.items():
                (unit.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (unit.folder / name).write_bytes(content)
            replies.append((ticket, replace(reply, result=result)))
        return replies

    def _failed(self, ticket: Any, error: Exception) -> Reply:
        deaths = (
            ray.exceptions.OutOfMemoryError,
            ray.exceptions.WorkerCrashedError,
            ray.exceptions.NodeDiedError,
        )
        if not (isinstance(ticket[1], Job) and isinstance(error, deaths)):
            return super()._failed(ticket, error)
        cause = f"Ray lost it {RETRIES + 1} times ({type(error).__name__})"
        result = None, {LOG: str(error).encode()}
        if isinstance(error, ray.exceptions.OutOfMemoryError):
            return Reply(0, result=result, lost=cause)
        return Reply(0, result=result, interrupted=cause)
