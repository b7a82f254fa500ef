"""The second step of a search: the winner and the controls, on lifetimes that chose nothing."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import RunError
from optreward.estimation.estimates import Estimates
from optreward.kinds.interface import CONFIRM
from optreward.workflows import enough, finalists, goals, play_off
from optreward.workflows.budget import Budget
from optreward.workflows.choose import DIVERGED, Choice
from optreward.workflows.finalists import Finalists
from optreward.workflows.scoring import Scoring

MOST_TRIED = 3  # of the search's best, if they break a limit


class Confirmed(NamedTuple):
    finalists: Finalists
    """The winner, then each control, with any baseline last."""
    names: list[str]
    rivals: Floats
    """The runners-up, in order."""
    summary: dict[str, Any]
    explanation: dict[str, Any]
    """The part of it that takes no more lifetimes."""
    by_size: Floats | None


def confirm(
    scoring: Scoring, budget: Budget, choice: Choice, explaining: Callable[[Finalists], int]
) -> Confirmed:
    """`explaining` gives the lifetimes that must be left for these finalists' explanation."""
    scoring.meter.begin("confirming")
    experiment = choice.experiment
    names = ["best", *choice.controls]
    place, scored, diverged, rejected = _first_sound(scoring, budget, choice, explaining)

    contenders = [0, *(names.index(name) for name in choice.rivals)]
    ahead = contenders[_winner_among(scored.take(contenders))]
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

    rows = scored.described()
    could_win = [rows[row] for row in contenders]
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
        "diverged": choice.summary["diverged"] + diverged,
        "edges": edges,
        "feasible": rows[0].get("feasible", True),
        "rejected": rejected,
        "front": goals.confirmed_front(scoring, choice.front, scored, could_win),
    }
    told: dict[str, Any] = {"overstatement": _overstatement(chosen, standings.merit.take([0]))}
    if choice.importance:
        told["importance"] = choice.importance
    if choice.importance_for:
        told["importance_for"] = choice.importance_for
    runners_up = runners_up[(runners_up != scored.candidates[0]).any(axis=1)]
    return Confirmed(scored, names, runners_up, summary, told, choice.by_size)


def _outdone(choice: Choice, place: int, tried: Finalists) -> dict[str, Any]:
    """The search's own pick, with its fitness where a control beat it."""
    pick = choice.candidates[place]
    space = choice.experiment.space
    if np.array_equal(tried.candidates[0], pick):
        return tried.described()[0]
    standings = choice.play_off.standings[play_off.PICK]
    return finalists.described(space, pick[None], standings)[0]


def _winner_among(contenders: Finalists) -> int:
    """The first is the search's pick. One that keeps the limits beats any that does not."""
    standings = contenders.standings()
    if standings.breach()[0] > 0:
        return int(standings.order(caution=0)[0])
    return play_off.best_ahead(contenders.deal, contenders.results, caution=0)


class _Sound(NamedTuple):
    place: int
    """Of the winner, among the search's best few."""
    scored: Finalists
    diverged: int
    rejected: list[dict[str, Any]]
    """The others that were tried, and broke a limit."""


def _first_sound(
    scoring: Scoring, budget: Budget, choice: Choice, explaining: Callable[[Finalists], int]
) -> _Sound:
    """The first of those chosen that neither diverges nor breaks a limit on fresh lifetimes.

    If each that is tried breaks a limit, it is the one that comes nearest.
    """
    kept = budget.confirming + budget.explaining if choice.play_off.standings else budget.set_aside
    mark = scoring.scheduler.lifetimes + kept  # once all that was kept for it is used
    queue = list(enumerate(choice.candidates))
    if control := choice.play_off.winner:
        queue.insert(0, (0, choice.controls[control]))
    scored = None
    diverged = 0
    sound: list[tuple[int, Finalists]] = []
    for place, candidate in queue:
        scored = _with_the_controls(scoring, choice, candidate, scored, budget.front)
        if scored is None:
            break
        may_win = _keeps_limits(scored) and not np.isnan(scored.fitness[0]).any()
        if may_win and "search.confirm" in choice.experiment.spec.automatic:
            unused = mark - scoring.scheduler.lifetimes
            scored = _topped_up(scoring, scored, unused, explaining(scored), budget.front)
        if np.isnan(scored.fitness[0]).any():
            diverged += 1
            continue
        sound.append((place, scored))
        if _keeps_limits(scored) or len(sound) == MOST_TRIED:
            break
    if not sound:
        scoring.scheduler.blame_failures()
        raise RunError(f"The winner diverged on fresh lifetimes: {DIVERGED}")
    place, scored = min(sound, key=lambda each: each[1].standings().breach()[0])
    rejected = [other.take([0]).described()[0] for _, other in sound if other is not scored]
    return _Sound(place, scored, diverged, rejected)


def _keeps_limits(scored: Finalists) -> bool:
    return bool(scored.standings().breach()[0] == 0)


def _with_the_controls(
    scoring: Scoring, choice: Choice, candidate: Floats, earlier: Finalists | None, front: int
) -> Finalists | None:
    """The controls are scored only once. None if the run cannot afford it."""
    experiment = choice.experiment
    if earlier is None:
        rows = np.array([candidate, *choice.controls.values()])
        lifetimes = experiment.search.confirm
        if not scoring.affords(len(finalists.distinct(rows)[0]) * lifetimes):
            return None
        return finalists.follow(scoring, experiment, rows, CONFIRM, lifetimes)
    controls = list(range(1, len(earlier.candidates)))
    for row in controls:
        if np.array_equal(earlier.candidates[row], candidate):
            return earlier.take([row, *controls])
    lifetimes = earlier.fitness.shape[1]
    if not scoring.affords(lifetimes + front * experiment.search.confirm):
        return None
    alone = finalists.follow(scoring, experiment, candidate[None], CONFIRM, lifetimes)
    return alone.followed_by(earlier.take(controls))


def _topped_up(
    scoring: Scoring, scored: Finalists, unused: int, keep_back: int, front: int
) -> Finalists:
    """With more lifetimes if they are cheap and needed, or were set aside and are `unused`.

    So many candidates of a `front` will live as many.
    """
    count = len(finalists.distinct(scored.candidates)[0]) + front
    lifetimes = scored.fitness.shape[1]
    keep_back += front * lifetimes
    wanted = enough.affordable(scored.experiment, count, lifetimes)
    if wanted > lifetimes and enough.is_enough(scored, 0, np.arange(1, len(scored.candidates))):
        return scored
    if scoring.left is not None:
        if wanted == lifetimes:
            wanted += (unused - keep_back) // count
        wanted = min(wanted, lifetimes + (scoring.left - keep_back) // count)
    if scoring.left is not None:  # What was set aside is among the planned already.
        more = count * (wanted - lifetimes)
        scoring.meter.expect(-min(max(more, 0), max(unused, 0)) * scored.experiment.problem.steps)
    return finalists.extended(scoring, scored, wanted)


def _overstatement(chosen: Estimates, confirmed: Estimates) -> dict[str, Any]:
    """The winner's score when chosen less its score when confirmed, which are independent."""
    excess = chosen.mean - confirmed.mean
    below = np.hypot(chosen.mean - chosen.low, confirmed.high - confirmed.mean)
    above = np.hypot(chosen.high - chosen.mean, confirmed.mean - confirmed.low)
    (row,) = Estimates.between(excess, excess - below, excess + above).rows()
    return {"chosen": chosen.rows()[0], **{key: row[key] for key in ("mean", "low", "high")}}
