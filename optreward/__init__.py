"""Find the reward under which a learning agent ends up fittest."""

import importlib
from typing import TYPE_CHECKING, Any

from optreward.core.version import __version__ as __version__

if TYPE_CHECKING:
    from optreward.analysis.lineage import Lineage
    from optreward.api.analyse import analyse
    from optreward.api.as_gymnasium import as_gymnasium
    from optreward.api.as_stable_baselines import as_stable_baselines
    from optreward.api.ask import ask
    from optreward.api.contest import contest
    from optreward.api.evaluate import evaluate
    from optreward.api.evolve import evolve
    from optreward.api.export import export
    from optreward.api.finish import finish
    from optreward.api.history import history
    from optreward.api.plan import plan
    from optreward.api.policy import policy
    from optreward.api.replay import replay
    from optreward.api.report import load, report
    from optreward.api.search import search
    from optreward.api.show import show
    from optreward.api.slurm import slurm
    from optreward.api.solve import solve
    from optreward.api.status import status
    from optreward.api.sweep import sweep
    from optreward.api.tell import tell
    from optreward.core.errors import InputError, RunError
    from optreward.core.sketches import Sketch
    from optreward.domains import MOVES, Domain, Grid, Outcome, Picture
    from optreward.ecology.additions import Gene
    from optreward.ecology.rules.interface import Rules
    from optreward.interop.rewarded import Rewarded
    from optreward.learners.credit import gae, returns, td_errors
    from optreward.machines.machine import Machine
    from optreward.papers import reproduce
    from optreward.reports.run import Run
    from optreward.simulators.interface import Simulator
    from optreward.simulators.policy import Policy
    from optreward.trainers.life import Life

__all__ = [
    "MOVES",
    "Domain",
    "Gene",
    "Grid",
    "InputError",
    "Life",
    "Lineage",
    "Machine",
    "Outcome",
    "Picture",
    "Policy",
    "Rewarded",
    "Rules",
    "Run",
    "RunError",
    "Simulator",
    "Sketch",
    "analyse",
    "as_gymnasium",
    "as_stable_baselines",
    "ask",
    "contest",
    "evaluate",
    "evolve",
    "export",
    "finish",
    "gae",
    "history",
    "load",
    "plan",
    "policy",
    "replay",
    "report",
    "reproduce",
    "returns",
    "search",
    "show",
    "slurm",
    "solve",
    "status",
    "sweep",
    "td_errors",
    "tell",
]

_HOMES = {
    **dict.fromkeys(["InputError", "RunError"], "core.errors"),
    **dict.fromkeys(["MOVES", "Domain", "Grid", "Outcome", "Picture"], "domains"),
    **dict.fromkeys(["gae", "returns", "td_errors"], "learners.credit"),
    **{"Lineage": "analysis.lineage", "Machine": "machines.machine", "Run": "reports.run"},
    **{"load": "api.report", "reproduce": "papers"},
    **{"Life": "trainers.life", "Rewarded": "interop.rewarded"},
    **{"Policy": "simulators.policy", "Simulator": "simulators.interface"},
    **{"Gene": "ecology.additions", "Rules": "ecology.rules.interface"},
    "Sketch": "core.sketches",
}
"""Any other name has a file of its own in `api`."""


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `optreward --help` does not wait for Numba and pandas.
    if name in __all__:
        return getattr(
            importlib.import_module(f"{__name__}.{_HOMES.get(name, f'api.{name}')}"), name
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
