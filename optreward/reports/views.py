"""How the run of each command is shown: on a page, in exported tables and in the terminal."""

from collections.abc import Callable
from typing import Any, NamedTuple

from optreward.reports import claims, contests, evolution, lineages, rewards, sweeps, wording
from optreward.reports.sheets import Brief, Sheet
from optreward.runs import StoredRun


class View(NamedTuple):
    template: str
    lead: Callable[[StoredRun], list[str]]
    """What the run found, in a few sentences."""
    content: Callable[[StoredRun], dict[str, Any]]
    sheets: Callable[[StoredRun], list[Sheet]]
    """The page's tables."""
    brief: Callable[[StoredRun], tuple[list[Brief], list[str]]]
    """The terminal's tables and sentences."""
    stored: tuple[str, ...] = ()
    """The run's own tables, of which the page's are excerpts."""
    about: Callable[[StoredRun], list[str]] = wording.about
    """What the domain is, and what fitness counts."""


def _view(template: str, module: Any, *stored: str, **others: Any) -> View:
    parts = {name: getattr(module, name) for name in View._fields if hasattr(module, name)}
    return View(template, stored=stored, **parts | others)


_VIEWS = {
    "search": _view("rewards.html", rewards, "candidates", brief=rewards.of_search),
    "evaluate": _view("rewards.html", rewards, "candidates", brief=rewards.of_evaluation),
    "evolve": _view("evolution.html", evolution, "replicates"),
    "sweep": _view("tables.html", sweeps, "sweep"),
    "contest": _view("tables.html", contests, "worlds"),
    "analyse": _view("tables.html", lineages),
    "reproduce": _view("claims.html", claims),
}


def view_of(run: StoredRun) -> View:
    return _VIEWS[run.record["command"]]
