"""What a reproduction will cost.

Which runs a paper makes depends on what its earlier ones found. So it is played through in a
temporary folder, where each run is costed at its true size and then made in miniature.
"""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from optreward.api.search import search
from optreward.kinds.capabilities import Evolves
from optreward.kinds.registry import resolve
from optreward.papers.lab import Lab
from optreward.runs import StoredRun
from optreward.workflows.dry_run import Cost, cost_of

SECONDS = 0.3  # for the timing of each run
WORLDS = 4
BRIEF_WORLDS = {"evolution.steps": 60}
BRIEF_LIVES = {"lifetime.steps": 200}
FEW = {"search.lifetimes": 2, "search.confirm": 4, "search.explain": 0}
SAMPLE = 8192  # lifetimes of a race


@dataclass
class Rehearsal(Lab):
    costs: dict[str, Cost] = field(default_factory=dict)
    """By the name of each run."""

    def worlds(self, wanted: int) -> int:
        return min(wanted, WORLDS)

    def run(
        self,
        name: str,
        command: Callable[..., StoredRun],
        spec: Any,
        *arguments: Any,
        settings: Mapping[str, Any],
        stands_for: float = 1,
    ) -> StoredRun:
        whole = partial(command, spec, *arguments, settings=settings)
        self.costs[name] = cost_of(whole, SECONDS).widened(stands_for)
        experiment = resolve(spec, settings)
        brief = FEW | (BRIEF_WORLDS if isinstance(experiment, Evolves) else BRIEF_LIVES)
        if command is search and experiment.search.frugal:
            brief["search.total_lifetimes"] = SAMPLE
        return super().run(name, command, spec, *arguments, settings={**settings, **brief})


@contextmanager
def unheard() -> Iterator[None]:
    """Warnings about the miniatures would mislead."""
    logger = logging.getLogger("optreward")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
