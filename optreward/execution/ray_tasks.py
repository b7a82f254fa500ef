"""Units as Ray tasks. Ray reruns a task whose worker or node died, and each reply is taken once."""

import functools
import hashlib
import logging
import pickle
import socket
import threading
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from optreward.core.devices import OR_THE_CPU
from optreward.core.errors import InputError, RunError
from optreward.core.hashes import source_digest
from optreward.core.version import __version__
from optreward.execution.interface import UNITS_A_WORKER, Replies
from optreward.execution.ray_connection import answers
from optreward.problems.interface import Reply, Runner

RETRIES = 20  # of one unit, after which it is likelier the cause of the deaths than their victim
QUEUED = 64  # units at least, on a cluster that may grow
UNITS_A_CARD = 2  # so that one is made ready while the other runs
CENSUS = 2.0  # seconds between counts of the cluster's cores
SILENCES = 5  # counts that the head may miss in a row
ROLL_CALL = 60.0  # seconds for nodes to say their version; later ones say it with their first unit

_problems: dict[bytes, Runner] = {}


@functools.cache
def version() -> str:
    """The package's version and a hash of its code, since a checkout changes between releases."""
    return f"{__version__} (code {source_digest(Path(__file__).parents[1])[:8]})"


def unpickled(digest: bytes, problem: bytes) -> Runner:
    """On a worker. Ray's own unpickling would give read-only arrays, and so another kernel."""
    if digest not in _problems:
        _problems.clear()
        _problems[digest] = pickle.loads(problem)
    return _problems[digest]


def run(digest: bytes, problem: bytes, unit: bytes, steps: int) -> Reply:
    return unpickled(digest, problem).run(pickle.loads(unit), steps)


def _task(expected: str, runner: str, options: dict[str, Any]) -> Any:
    """A closure travels by value, so it runs even where the package is missing or different."""

    def task(*work: Any) -> Any:
        import importlib

        try:
            found = importlib.import_module("optreward.execution.ray_tasks").version()
        except Exception as error:
            found = f"missing or broken ({error})"
        if found != expected:
            node = ray.get_runtime_context().get_node_id()[:8]
            ip = ray.util.get_node_ip_address()
            return (
                f"The Ray node {socket.gethostname()} ({ip}, id {node}) is refused: its optreward "
                f"is version {found}, and this one is {expected}. Install the same on every node."
            )
        return importlib.import_module(runner).run(*work) if work else None

    return ray.remote(**{"max_retries": RETRIES, **options})(task)


class RayTasks:
    """The workers call `run` of the module that defines the class."""

    units_a_worker = UNITS_A_WORKER

    def __init__(self, most: int | None = None, may_grow: bool = False, **options: Any) -> None:
        self._most = most
        self._may_grow = may_grow
        self._task = _task(version(), type(self).__module__, options)
        self._sent: dict[int, tuple[Runner, bytes, Any]] = {}
        """By id, each problem, its hash, and its place in Ray's store."""
        self._pending: set[Any] = set()
        self._replies = Replies()
        self._closed = threading.Event()
        self._lost = False
        self._call_roll()
        self._count()
        self._address = ray.get_runtime_context().gcs_address
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def _call_roll(self) -> None:
        asked = [
            self._task.options(
                num_cpus=0,
                num_gpus=0,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], True),
            ).remote()
            for node in ray.nodes()
            if node["Alive"] and node["Resources"].get("CPU")
        ]
        if not asked:
            return
        answered, _ = ray.wait(asked, num_returns=len(asked), timeout=ROLL_CALL)
        for answer in answered:
            if refusal := ray.get(answer):
                raise InputError(refusal)

    def _count(self) -> None:
        self._make_room(int(ray.cluster_resources().get("CPU", 0)), self._most)

    def _make_room(self, fit: int, most: int | None) -> None:
        """For a cluster in which so many units `fit`, of which the user allows the `most`."""
        self.workers = min(fit, most) if most else fit
        room = self.units_a_worker * fit
        if self._may_grow:  # An autoscaler adds nodes only for units that are queued.
            room = fit + max(fit, QUEUED)
        may_pass_it = most and (fit > most or self._may_grow)  # Ray starts any unit that is queued.
        self.room = min(room, most) if most and may_pass_it else room

    def _watch(self) -> None:
        silences = 0
        while silences < SILENCES and not self._closed.wait(CENSUS):
            if answers(self._address):
                silences = 0
                self._count()
            else:
                silences += 1
        self._lost = silences == SILENCES

    def submit(self, problem: Runner, unit: Any, steps: int, ticket: Any) -> None:
        if id(problem) not in self._sent:
            content = pickle.dumps(problem)
            self._sent[id(problem)] = (problem, hashlib.sha256(content).digest(), ray.put(content))
        _, digest, stored = self._sent[id(problem)]
        result = self._task.remote(digest, stored, pickle.dumps(unit), steps)
        self._pending.add(result)
        self._replies.expect(result.future(), (ticket, result))

    def collect(self, timeout: float) -> list[tuple[Any, Reply]]:
        if self._lost:
            raise RunError(f"The head of the Ray cluster at {self._address} is gone.", resumes=True)
        replies = []
        for (ticket, result), future in self._replies.finished(timeout):
            self._pending.remove(result)
            try:
                reply: Any = future.result()
            except ray.exceptions.RayError as error:
                reply = self._failed(ticket, error)
            if isinstance(reply, str):  # A node's refusal.
                raise RunError(reply, resumes=True)
            if isinstance(reply, Exception):
                raise reply
            replies.append((ticket, reply))
        return replies

    def _failed(self, ticket: Any, error: Exception) -> Reply:
        cause = str(error).strip().rpartition("\n")[2]
        raise RunError(f"A unit failed on the cluster: {cause}", resumes=True) from error

    def drop_pending(self) -> None:
        for result in self._pending:
            ray.cancel(result)
        self._pending = set()
        self._replies = Replies()

    def close(self) -> None:
        self._closed.set()
        self._watcher.join(1)
        if not self._lost:
            self.drop_pending()


class RayCards(RayTasks):
    """Each GPU of the cluster takes units. A worker keeps its kernels from one to the next."""

    def __init__(self, most: int | None = None, may_grow: bool = False) -> None:
        self.cards = 0
        super().__init__(most, may_grow, num_gpus=1 / UNITS_A_CARD, max_calls=0)
        if self.cards:
            return
        if not may_grow:
            self.close()
            raise InputError(
                "--device cuda found no GPU on this Ray. See that nvidia-smi lists one, and that "
                f"a cluster's job asked for one. {OR_THE_CPU}"
            )
        logging.getLogger(__name__).warning("The cluster has no GPU yet. The run waits for one.")

    def _count(self) -> None:
        self.cards = int(ray.cluster_resources().get("GPU", 0))
        self._make_room(UNITS_A_CARD * self.cards, self._most)
