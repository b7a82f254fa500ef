"""Find the reward under which a learning agent ends up fittest."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from optreward.api import (
        Lineage,
        analyse,
        as_gymnasium,
        evaluate,
        evolve,
        export,
        history,
        load,
        replay,
        report,
        search,
        show,
        solve,
        sweep,
    )
    from optreward.core.errors import InputError, RunError
    from optreward.domains import MOVES, Domain, Grid, Outcome, Picture
    from optreward.learners.credit import gae, returns, td_errors
    from optreward.machines.machine import Machine
    from optreward.papers import reproduce
    from optreward.runs import Run

__all__ = [
    "MOVES",
    "Domain",
    "Grid",
    "InputError",
    "Lineage",
    "Machine",
    "Outcome",
    "Picture",
    "Run",
    "RunError",
    "analyse",
    "as_gymnasium",
    "evaluate",
    "evolve",
    "export",
    "gae",
    "history",
    "load",
    "replay",
    "report",
    "reproduce",
    "returns",
    "search",
    "show",
    "solve",
    "sweep",
    "td_errors",
]

_HOMES = ("core.errors", "machines.machine", "domains", "learners.credit", "runs", "api", "papers")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `optreward --help` does not wait for Numba and pandas.
    if name in __all__:
        for home in _HOMES:
            if hasattr(module := importlib.import_module(f"{__name__}.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
