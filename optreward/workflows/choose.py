"""The first step of a search: choosing the controls and the winner, within the budget."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import RunError
from optreward.core.hashes import short_hash
from optreward.core.pace import Pace
from optreward.estimation.estimates import Estimates
from optreward.kinds.interface import CHOOSE, CONFIRM, ControlSearch, Experiment
from optreward.problems.interface import Unit
from optreward.runs.folder import Folder
from optreward.searches.generations import Generations
from optreward.searches.interface import Scores, Search
from optreward.workflows import finalists, goals, play_off, widen
from optreward.workflows.budget import Budget
from optreward.workflows.bulletin import Leaders
from optreward.workflows.leaders import leaders_of, of_controls, of_search
from optreward.workflows.scoring import Scoring

KEPT = 64
DIVERGED = "its values blew up. Use smaller rewards, q_init or learning rates, or a gamma below 1."


class Choice(NamedTuple):
    """What is kept of a search, whose grid may be too large to hold on to."""

    experiment: Experiment
    """Whose rows the next fields are. A winner that has terms of its own brings another."""
    candidates: Floats  # the search's best few, in order
    merits: Estimates
    controls: dict[str, Floats]
    rivals: list[str]
    """The controls that have the spec's learner, and so are candidates too."""
    play_off: play_off.Result
    summary: dict[str, Any]
    importance: Mapping[str, float] | None
    importance_for: Mapping[str, Mapping[str, float]]
    by_size: Floats | None
    front: Floats | None
    """These two have rows of the experiment that was searched."""


def choose(scoring: Scoring, budget: Budget) -> Choice:
    """Run the searches, and write the tables candidates, progress and lineage."""
    scoring.meter.begin("choosing")
    searched = scoring.experiment
    folder = scoring.folder
    scheduler = scoring.scheduler
    picks = _controls(scoring, budget)
    scoring.bulletin.settle(scoring.bulletin.leaders)
    were_controls_cut = scheduler.ending.has_cut
    rivals = [
        name
        for name, control_search in budget.control_searches.items()
        if control_search.is_candidate
    ]

    starts = {name: _start(scoring, budget, name, picks) for name in rivals}
    space = searched.space.starting_from(searched.as_starts(starts))
    allowance = None if scoring.left is None else scoring.left - budget.set_aside
    search = searched.search.begin(space, searched.deal(CHOOSE), allowance)
    scoring.meter.expect((search.planned - budget.searching["best"]) * searched.problem.steps)
    _foresee_confirming(scoring, budget, picks)
    scoring.bulletin.follow(lambda: of_search(scoring, search))
    found = scheduler.drive(searched.problem, search, CHOOSE, _lineage_keeper(search, folder))
    scoring.bulletin.settle(leaders_of(scoring, found))
    wider = widen.widened(scoring, found, CHOOSE, budget.set_aside)
    if is_cut := scheduler.ending.has_cut:
        _forgo_the_rest(scoring, budget)
    folder.note(cut_short=is_cut)
    found, more = scheduler.review(wider.scores, searched.deal(CHOOSE))
    found = goals.sifted(scoring, found, budget)
    scoring.bulletin.settle(leaders_of(scoring, found))
    _write(folder, searched, found, more)
    if not len(found.ranking):
        scheduler.blame_failures()
        raise RunError(f"The learner diverged under every candidate: {DIVERGED}")

    leaders = found.candidates[found.ranking[:KEPT]]
    experiment, best, rows = searched.lined_up(leaders, picks)
    if experiment is not searched:
        folder.note(terms=experiment.space.terms)
        # Its terms follow the leaders, which a longer search in this folder may change.
        chosen = b"".join(each.tobytes() for each in (leaders, *picks.values()))
        scheduler.variant = f" beside {short_hash(chosen)}"
    controls = dict(zip(picks, rows, strict=True))
    room = None if scoring.left is None else scoring.left - budget.confirming
    each = min(budget.play_off, play_off.lifetimes(experiment, len(rivals), room))
    each = 0 if is_cut else each
    contenders = {name: controls[name] for name in rivals}
    keep_back = budget.confirming + budget.explaining
    result = play_off.play(scoring, experiment, best[0], contenders, each, keep_back)
    grown = zip(space.groups, wider.space.values, searched.space.values, strict=True)
    summary = {
        "searched": len(found.candidates) + found.unlisted,
        "unlisted": found.unlisted,
        "cut_short": is_cut,
        "controls_cut_short": were_controls_cut,
        "skipped": found.skipped,
        "evidence": found.evidence,
        "diverged": len(found.candidates) - len(found.ranking) + found.unlisted_diverged,
        "audit": found.audit and found.audit._asdict(),
        "grown": {space.terms[group[0]]: now for group, now, before in grown if now != before},
        "edges": widen.edges(searched, wider, leaders[0]),
    }
    merits = found.standings.merit.take(found.ranking[:KEPT])
    return Choice(
        experiment=experiment,
        candidates=best,
        merits=merits,
        controls=controls,
        rivals=rivals,
        play_off=result,
        summary=summary,
        importance=found.importance,
        importance_for=found.importance_for,
        by_size=found.by_size,
        front=goals.front_to_confirm(found, leaders[0], budget.front),
    )


def _forgo_the_rest(scoring: Scoring, budget: Budget) -> None:
    """What the choosing left unused must not go to confirming, since the user wants an end."""
    needed = budget.confirming + budget.explaining
    if scoring.left is not None:
        scoring.scheduler.forgone = max(scoring.left - needed, 0)
    meter = scoring.meter
    meter.expect(meter.done + needed * scoring.experiment.problem.steps - meter.planned)


def _foresee_confirming(scoring: Scoring, budget: Budget, picks: Mapping[str, Floats]) -> None:
    """The controls are known already, unless they will be written in the winner's form."""
    if scoring.experiment.has_formulas:
        return
    lifetimes = range(scoring.experiment.search.confirm)
    for name, pick in picks.items():
        unit = Unit(pick[None], CONFIRM, lifetimes)
        scoring.scheduler.foresee(budget.control_searches[name].problem, [unit], spare=True)


def _controls(scoring: Scoring, budget: Budget) -> dict[str, Floats]:
    """The plainest are chosen first, so that the others can start from them."""
    picks: dict[str, Floats] = {}
    found: dict[str, Scores] = {}
    for name, control_search in reversed(budget.control_searches.items()):
        if not control_search.begin:
            assert control_search.only is not None
            picks[name] = control_search.only
            continue
        search = control_search.begin(budget.allowances.get(name), picks)
        scoring.bulletin.follow(partial(_leading_controls, scoring, found, name, search))
        found[name] = _chosen(scoring, control_search, search)
        picks[name] = _first(found[name])
    return {name: picks[name] for name in budget.control_searches}


def _start(scoring: Scoring, budget: Budget, name: str, picks: Mapping[str, Floats]) -> Floats:
    control_search = budget.control_searches[name]
    allowance = budget.allowances.get(name)
    begin = control_search.begin
    if begin and control_search.first_look and allowance and allowance > control_search.first_look:
        return _first(_chosen(scoring, control_search, begin(control_search.first_look, picks)))
    return picks[name]


def _chosen(scoring: Scoring, control_search: ControlSearch, search: Search) -> Scores:
    found = scoring.scheduler.drive(control_search.problem, search, CHOOSE)
    return scoring.scheduler.review(found, scoring.experiment.deal(CHOOSE))[0]


def _first(found: Scores) -> Floats:
    return np.asarray(found.candidates[next(iter(found.ranking), 0)])


def _leading_controls(
    scoring: Scoring, chosen: Mapping[str, Scores], name: str, search: Search
) -> Leaders:
    return of_controls(scoring, {**chosen, name: scoring.scheduler.so_far(search)})


def _write(folder: Folder, experiment: Experiment, found: Scores, more: Mapping[str, Any]) -> None:
    rank = np.full(len(found.candidates), np.nan)
    rank[found.ranking] = np.arange(1, len(found.ranking) + 1)
    table = finalists.scored(experiment.space, found.candidates, found.standings)
    folder.write_table("candidates", {**table, **more, "rank": rank})
    spent, means = np.reshape(found.progress, (-1, 2)).T
    steps = spent.astype(np.int64) * experiment.problem.steps
    folder.write_table("progress", {"steps": steps, "fitness": means})
    if found.lineage is not None:
        folder.write_table("lineage", found.lineage)


def _lineage_keeper(search: Search, folder: Folder) -> Callable[[], None]:
    """Writes the lineage so far, for `analyse`."""
    pace = Pace()

    def keep() -> None:
        if isinstance(search, Generations) and pace.is_due:
            with pace.turn():
                if lineage := search.breeder.lineage():
                    folder.write_table("lineage", lineage)

    return keep
