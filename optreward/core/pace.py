"""Chores that are repeated during a run, but must take little of its time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

REST = 40  # times as long as the chore took


class Pace:
    def __init__(self, pause: float = 0) -> None:
        """At least `pause` seconds pass between two turns."""
        self._pause = pause
        self._took = 0.0
        self._due = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextmanager
    def turn(self) -> Iterator[None]:
        """The shorter of the last two counts, since a first turn also imports and compiles."""
        began = time.monotonic()
        try:
            yield
        finally:
            ended = time.monotonic()
            self._due = ended + max(self._pause, REST * min(self._took, ended - began))
            self._took = ended - began
