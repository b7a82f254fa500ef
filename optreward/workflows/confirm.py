"""The second step of a search: the winner and the controls, on lifetimes that chose nothing."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import RunError
from optreward.estimation.estimates import Estimates
from optreward.kinds.interface import CONFIRM
from optreward.workflows import enough, finalists, play_off
from optreward.workflows.budget import Budget
from optreward.workflows.choose import DIVERGED, Choice
from optreward.workflows.finalists import Finalists
from optreward.workflows.scoring import Scoring


class Confirmed(NamedTuple):
    finalists: Finalists
    """The winner, then each control, with any baseline last."""
    names: list[str]
    rivals: Floats
    """The runners-up, in order."""
    summary: dict[str, Any]
    explanation: dict[str, Any]
    """The part of it that takes no more lifetimes."""
    front: Floats | None


def confirm(
    scoring: Scoring, budget: Budget, choice: Choice, explaining: Callable[[Finalists], int]
) -> Confirmed:
    """`explaining` gives the lifetimes that must be left for these finalists' explanation."""
    scoring.meter.begin("confirming")
    experiment = choice.experiment
    names = ["best", *choice.controls]
    place, scored = _first_sound(scoring, budget, choice, explaining)

    contenders = [0, *(names.index(name) for name in choice.rivals)]
    ahead = contenders[play_off.best_ahead(scored.deal, scored.fitness[contenders])]
    tried = scored.take([0])
    scored = scored.take([ahead, *range(1, len(names))])
    finalists.write(scoring.folder, names, scored)

    rivals = {name: choice.controls[name] for name in choice.rivals}
    winner = play_off.twin_of(scored.candidates[0], rivals)
    standings = scored.deal.rank(scored.fitness)
    outdone = None
    chosen = choice.merits.take([place])
    runners_up = choice.candidates[place + 1 :]
    edges = {}
    if np.array_equal(scored.candidates[0], choice.candidates[place]):
        edges = choice.summary["edges"]
    else:
        outdone = _outdone(choice, place, tried)
        score = choice.play_off.standings.get(winner or "", standings.take([0]))
        play_off.rank_first(scoring.folder, experiment, scored.candidates[0], score)
        chosen = score.merit
        runners_up = choice.candidates[place:]

    rows = finalists.described(experiment.space, scored.candidates, standings, scored.detail)
    summary = {
        "best": None,
        "retuned": None,
        "shifted": None,
        **({} if experiment.has_baseline else {"baseline": None}),
        **dict(zip(names, rows, strict=True)),
        "winning_control": winner,
        "outdone": outdone,
        "gain_over": dict(zip(choice.controls, scored.gains_of(0).rows()[1:], strict=True)),
        **choice.summary,
        "diverged": choice.summary["diverged"] + place,
        "edges": edges,
    }
    told: dict[str, Any] = {"overstatement": _overstatement(chosen, standings.merit.take([0]))}
    if choice.importance:
        told["importance"] = choice.importance
    runners_up = runners_up[(runners_up != scored.candidates[0]).any(axis=1)]
    return Confirmed(scored, names, runners_up, summary, told, choice.front)


def _outdone(choice: Choice, place: int, tried: Finalists) -> dict[str, Any]:
    """The search's own pick, with its fitness where a control beat it."""
    pick = choice.candidates[place]
    space = choice.experiment.space
    standings = tried.deal.rank(tried.fitness)
    if not np.array_equal(tried.candidates[0], pick):
        standings = choice.play_off.standings[play_off.PICK]
    return finalists.described(space, pick[None], standings)[0]


def _first_sound(
    scoring: Scoring, budget: Budget, choice: Choice, explaining: Callable[[Finalists], int]
) -> tuple[int, Finalists]:
    """The winner is the first of those chosen that does not diverge on fresh lifetimes.

    Gives how many of the search's own did diverge, and the finalists.
    """
    experiment = choice.experiment
    lifetimes = choice.experiment.search.confirm
    kept = budget.confirming + budget.explaining if choice.play_off.standings else budget.set_aside
    mark = scoring.scheduler.lifetimes + kept  # once all that was kept for it is used
    queue = list(enumerate(choice.candidates))
    if control := choice.play_off.winner:
        queue.insert(0, (0, choice.controls[control]))
    for place, candidate in queue:
        rows = np.array([candidate, *choice.controls.values()])
        if not scoring.affords(len(finalists.distinct(rows)[0]) * lifetimes):
            break
        scored = finalists.follow(scoring, experiment, rows, CONFIRM, lifetimes)
        if "search.confirm" in experiment.spec.automatic and not np.isnan(scored.fitness[0]).any():
            unused = mark - scoring.scheduler.lifetimes
            scored = _topped_up(scoring, scored, unused, explaining(scored))
        if not np.isnan(scored.fitness[0]).any():
            return place, scored
    scoring.scheduler.blame_failures()
    raise RunError(f"The winner diverged on fresh lifetimes: {DIVERGED}")


def _topped_up(scoring: Scoring, scored: Finalists, unused: int, keep_back: int) -> Finalists:
    """With more lifetimes if they are cheap and needed, or were set aside and are `unused`."""
    count = len(finalists.distinct(scored.candidates)[0])
    lifetimes = scored.fitness.shape[1]
    wanted = enough.affordable(scored.experiment, count, lifetimes)
    if wanted > lifetimes and enough.is_enough(scored, 0, np.arange(1, len(scored.candidates))):
        return scored
    if scoring.left is not None:
        if wanted == lifetimes:
            wanted += (unused - keep_back) // count
        wanted = min(wanted, lifetimes + (scoring.left - keep_back) // count)
    return finalists.extended(scoring, scored, wanted)


def _overstatement(chosen: Estimates, confirmed: Estimates) -> dict[str, Any]:
    """The winner's score when chosen less its score when confirmed, which are independent."""
    excess = chosen.mean - confirmed.mean
    below = np.hypot(chosen.mean - chosen.low, confirmed.high - confirmed.mean)
    above = np.hypot(chosen.high - chosen.mean, confirmed.mean - confirmed.low)
    (row,) = Estimates.between(excess, excess - below, excess + above).rows()
    return {"chosen": chosen.rows()[0], **{key: row[key] for key in ("mean", "low", "high")}}
