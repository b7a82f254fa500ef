"""Submitting work to an executor and collecting its replies, for every kind of run."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from optreward.execution.interface import Executor
from optreward.problems.interface import Reply, Runner

PATIENCE = 0.25  # seconds of waiting for a reply, after which progress is shown anyway


class Work(NamedTuple):
    """One call of `runner.run(unit, steps)`, and what the driver does with its reply."""

    runner: Runner
    unit: Any
    steps: int
    on_reply: "Callable[[Reply], Work | None]"
    """Gives the work that follows from it, if any, which takes its place without waiting."""


class Dispatcher:
    """Keeps an executor busy but never overfull. All its calls are made in the driver's thread."""

    def __init__(self, executor: Executor, after_waiting: Callable[[], None]) -> None:
        """`after_waiting` is called after each wait for replies, also if none came."""
        self._executor = executor
        self._after_waiting = after_waiting
        self._in_flight = 0

    def submit(self, work: Work) -> None:
        """Return once it is in flight. Replies to other work may be handled meanwhile."""
        self.wait_until(self.has_room)
        self._send(work)

    def run(self, works: Iterable[Work]) -> None:
        """Return once all have ended. Each is taken from `works` only when there is room for it."""
        self.wait_until(self.has_room)
        for work in works:
            self._send(work)
            self.wait_until(self.has_room)
        self.wait_until(lambda: self._in_flight == 0)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """Handle replies for as long as it does not hold."""
        while not condition():
            for work, reply in self._executor.collect(timeout=PATIENCE):
                self._in_flight -= 1
                following = work.on_reply(reply)
                if following is not None:
                    self._send(following)
            self._after_waiting()

    def has_room(self) -> bool:
        """A cluster that has no workers yet may grow to meet the demand."""
        return self._in_flight < max(self._executor.room, 1)

    def has_a_free_worker(self) -> bool:
        return self._in_flight < self._executor.workers

    def drop_pending(self) -> None:
        if self._in_flight:
            self._executor.drop_pending()
        self._in_flight = 0

    def _send(self, work: Work) -> None:
        self._executor.submit(work.runner, work.unit, work.steps, work)
        self._in_flight += 1
