"""Each command as a function: these wire specs, searches, executors, storage and reports."""

from optreward.analysis.lineage import Lineage
from optreward.api.analysing import analyse
from optreward.api.evaluating import evaluate
from optreward.api.evolving import evolve
from optreward.api.exporting import export
from optreward.api.lending import as_gymnasium
from optreward.api.replaying import replay
from optreward.api.searching import search
from optreward.api.showing import show
from optreward.api.solving import solve
from optreward.api.stored import load, report
from optreward.api.sweeping import sweep
from optreward.api.tracing import history

__all__ = [
    "Lineage",
    "analyse",
    "as_gymnasium",
    "evaluate",
    "evolve",
    "export",
    "history",
    "load",
    "replay",
    "report",
    "search",
    "show",
    "solve",
    "sweep",
]
