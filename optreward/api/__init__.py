"""Each command as a function: these wire specs, searches, executors, storage and reports."""

from optreward.api.evaluating import evaluate
from optreward.api.evolving import evolve
from optreward.api.searching import search
from optreward.api.showing import show
from optreward.api.stored import load, report

__all__ = ["evaluate", "evolve", "load", "report", "search", "show"]
