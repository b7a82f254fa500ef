"""Ending a search's choosing where it stands, as `finish` asks."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from optreward.core.errors import InputError


class CutShort(Exception):
    """A round is given up, in place of starting or awaiting more of its work."""


class NoLeader(InputError):
    def __init__(self) -> None:
        super().__init__(
            "No candidate of this search has a stored result yet, so there is no leader to "
            "confirm. Let it go on for longer first."
        )


class Ending:
    def __init__(self) -> None:
        self.is_asked = False
        self.results: float = math.inf
        """How many trainings had been stored by then, where more may be told afterwards."""
        self.has_cut = False
        """Whether a round was given up. If all had ended before, the run is like any other."""
        self._may_cut: Callable[[], bool] = lambda: False

    @contextmanager
    def cuttable(self, may_cut: Callable[[], bool]) -> Iterator[None]:
        """Say when the round that goes on within may be given up."""
        before = self._may_cut
        self._may_cut = may_cut
        try:
            yield
        finally:
            self._may_cut = before

    def check(self) -> None:
        """Call this before starting or awaiting work."""
        if self.is_asked and self._may_cut():
            raise CutShort
