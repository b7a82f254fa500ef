"""What an executor provides."""

import queue
from concurrent.futures import Future
from typing import Any, Protocol

from optreward.problems.interface import Reply, Runner

UNITS_A_WORKER = 2  # in flight: one running, one waiting


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """How many units can run at once, just now."""

    @property
    def room(self) -> int:
        """How many units may be in flight, just now."""

    def submit(self, problem: Runner, unit: Any, steps: int, ticket: Any) -> None:
        """Start `problem.run(unit, steps)` when a worker is free."""

    def collect(self, timeout: float) -> list[tuple[Any, Reply]]:
        """Replies with their tickets, each exactly once. Waits up to `timeout` for the first."""

    def drop_pending(self) -> None:
        """Give up all that is in flight, without waiting for it, and be ready for more."""

    def close(self) -> None:
        """Take no more, and wait for nothing."""


def cards_of(executor: Executor) -> int:
    """Among how many it spreads the units that are for a card. Only a cluster has `cards`."""
    return max(1, getattr(executor, "cards", 1))


class Replies:
    """Futures in the order in which they finish, at a cost that does not grow with their number."""

    def __init__(self) -> None:
        self._done: queue.SimpleQueue[tuple[Any, Future[Reply]]] = queue.SimpleQueue()

    def expect(self, future: Future[Reply], ticket: Any) -> None:
        future.add_done_callback(lambda done: self._done.put((ticket, done)))

    def finished(self, timeout: float) -> list[tuple[Any, Future[Reply]]]:
        try:
            return [self._done.get(timeout=timeout)]
        except queue.Empty:
            return []

    def collect(self, timeout: float) -> list[tuple[Any, Reply]]:
        return [(ticket, future.result()) for ticket, future in self.finished(timeout)]
