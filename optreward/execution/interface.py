"""What an executor provides."""

from typing import Any, Protocol

from optreward.core.problem import Problem, Reply, Unit


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """How many units can run at once, just now."""

    def submit(self, problem: Problem, unit: Unit, steps: int, ticket: Any) -> None:
        """Start `problem.run(unit, steps)` when a worker is free."""

    def collect(self, timeout: float) -> list[tuple[Any, Reply]]:
        """Replies with their tickets, each exactly once. Waits up to `timeout` for the first."""

    def close(self) -> None:
        """Drop what is pending, without waiting for it."""
