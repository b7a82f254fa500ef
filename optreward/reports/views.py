"""How the run of each command is shown: on a page, in exported tables and in the terminal."""

from collections.abc import Callable
from typing import Any, NamedTuple

from optreward.reports import claims, evolution, lineages, rewards, sweeps
from optreward.reports.sheets import Brief, Sheet
from optreward.runs import Run


class View(NamedTuple):
    template: str
    content: Callable[[Run], dict[str, Any]]
    sheets: Callable[[Run], list[Sheet]]
    """The page's tables."""
    brief: Callable[[Run], tuple[list[Brief], list[str]]]
    """The terminal's tables and sentences."""
    stored: tuple[str, ...] = ()
    """The run's own tables, of which the page's are excerpts."""


_VIEWS = {
    "search": View(
        "rewards.html", rewards.content, rewards.sheets, rewards.of_search, ("candidates",)
    ),
    "evaluate": View(
        "rewards.html", rewards.content, rewards.sheets, rewards.of_evaluation, ("candidates",)
    ),
    "evolve": View(
        "evolution.html", evolution.content, evolution.sheets, evolution.brief, ("replicates",)
    ),
    "sweep": View("tables.html", sweeps.content, sweeps.sheets, sweeps.brief, ("sweep",)),
    "analyse": View("tables.html", lineages.content, lineages.sheets, lineages.brief),
    "reproduce": View("claims.html", claims.content, claims.sheets, claims.brief),
}


def view_of(run: Run) -> View:
    return _VIEWS[run.record["command"]]
