"""How the run of each command is shown: on a page, in exported tables and in the terminal."""

from collections.abc import Callable
from typing import Any, NamedTuple

from optreward.reports import (
    analyses,
    claims,
    contests,
    evolution,
    facts,
    own_words,
    pictures,
    reward_page,
    reward_tables,
    rewards,
    standing,
    story,
    sweep_tables,
    sweeps,
)
from optreward.reports.sheets import Brief, Sheet
from optreward.runs import StoredRun


class View(NamedTuple):
    template: str
    lead: Callable[[StoredRun], list[str]]
    """The run's story, in a few short paragraphs. The terminal prints them too."""
    about: Callable[[StoredRun], list[str]]
    """What the domain is, and what fitness counts."""
    content: Callable[[StoredRun], dict[str, Any]]
    """The template's variables."""
    sheets: Callable[[StoredRun], list[Sheet]]
    """The page's tables."""
    brief: Callable[[StoredRun], tuple[list[Brief], list[str]]]
    """The terminal's tables, and its sentences after the story."""
    stored: tuple[str, ...] = ()
    """The run's tables of which the page's are excerpts."""
    verdicts: Callable[[StoredRun], list[str]] = lambda run: []
    """What qualifies the story, and what to do about it."""
    picture: Callable[[StoredRun], pictures.Illustration | None] = lambda run: None
    meanings: Callable[[StoredRun], dict[str, str]] = lambda run: own_words.meanings(run.record)
    """Those of the problem's own words that are to be listed below the story."""


_SEARCH = View(
    template="rewards.html",
    lead=story.paragraphs,
    about=facts.about,
    content=reward_page.content,
    sheets=reward_tables.sheets,
    brief=reward_tables.of_search,
    stored=("candidates",),
    verdicts=rewards.verdicts,
    picture=pictures.of_the_best,
    meanings=lambda run: {},  # They stand beside their names.
)

_VIEWS = {
    "search": _SEARCH,
    "evaluate": _SEARCH._replace(brief=reward_tables.of_evaluation),
    "evolve": View(
        template="evolution.html",
        lead=evolution.lead,
        about=evolution.about,
        content=evolution.content,
        sheets=evolution.sheets,
        brief=evolution.brief,
        stored=("replicates",),
        meanings=evolution.meanings,
    ),
    "sweep": View(
        template="tables.html",
        lead=sweeps.lead,
        about=sweeps.about,
        content=sweeps.content,
        sheets=sweep_tables.sheets,
        brief=sweeps.brief,
        stored=("sweep",),
        meanings=sweeps.meanings,
    ),
    "contest": View(
        template="tables.html",
        lead=contests.lead,
        about=contests.about,
        content=contests.content,
        sheets=contests.sheets,
        brief=contests.brief,
        stored=("worlds",),
        meanings=contests.meanings,
    ),
    "analyse": View(
        template="tables.html",
        lead=analyses.lead,
        about=analyses.about,
        content=analyses.content,
        sheets=analyses.sheets,
        brief=analyses.brief,
    ),
    "reproduce": View(
        template="claims.html",
        lead=claims.lead,
        about=lambda run: [],
        content=claims.content,
        sheets=claims.sheets,
        brief=claims.brief,
    ),
}

_UNFINISHED = View(
    template="unfinished.html",
    lead=lambda run: [" ".join(standing.lead(run))],
    about=standing.about,
    content=standing.content,
    sheets=standing.sheets,
    brief=standing.brief,
)


def view_of(run: StoredRun) -> View:
    return _VIEWS[run.record["command"]] if run.finished else _UNFINISHED
