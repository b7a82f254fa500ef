"""The steps that limits and a trade-off add to a search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.estimation.goals import spread_along
from optreward.estimation.standings import CAUTION, Standings
from optreward.kinds.interface import CONFIRM
from optreward.problems.interface import Unit
from optreward.runs.records import merit_of
from optreward.searches.interface import Scores
from optreward.workflows import enough, finalists
from optreward.workflows.budget import Budget
from optreward.workflows.finalists import Finalists
from optreward.workflows.scoring import Scoring

SIFT = "sift"
"""The purpose of lifetimes that settle which candidates lie on which side of a limit."""

LEADERS = 6  # that are sifted, and as many fitter ones that may yet keep the limits
DOUBT = 3.0  # standard errors, within which a candidate may yet keep a limit
MOST_SIFTED = 48  # for a front


def sifted(scoring: Scoring, found: Scores, budget: Budget) -> Scores:
    """Where lifetimes are cheap, those that could win or lie on the front live more of them.

    The fittest that keeps a limit lies close to it, and the search has mostly seen it too briefly
    to tell on which side.
    """
    experiment = scoring.experiment
    if not (experiment.stated.goal and len(found.ranking)):
        return found
    rows = _contenders(found)
    usual = experiment.search.lifetimes
    lifetimes = min(enough.affordable(experiment, len(rows), usual), 10 * usual)
    is_cheap = enough.is_cheap(experiment, len(rows) * lifetimes // 4)
    if len(rows) < 2 or not (
        is_cheap and scoring.affords(len(rows) * lifetimes + budget.set_aside)
    ):
        return found
    scoring.meter.expect(len(rows) * lifetimes * experiment.problem.steps)
    results = scoring.results(experiment, Unit(found.candidates[rows], SIFT, range(lifetimes)))
    standings = scoring.deal(experiment, SIFT).rank(results)
    found.standings.put(rows, standings)
    ranking = np.append(rows[standings.order()], found.ranking[~np.isin(found.ranking, rows)])
    front = None
    if standings.goal.trade_off:
        front = found.candidates[rows[standings.front(len(rows))]]
    return found._replace(ranking=ranking, front=front)


def _contenders(found: Scores) -> Integers:
    standings = found.standings
    rows = list(found.ranking[:LEADERS])
    merits = standings.merit.mean
    is_bolder = (merits > merits[rows[0]]) & (standings.breach(-DOUBT) == 0)
    (bolder,) = np.nonzero(is_bolder & (standings.breach(CAUTION) > 0))
    rows += list(bolder[np.argsort(standings.breach()[bolder], kind="stable")][:LEADERS])
    if standings.goal.trade_off:
        rows += list(standings.front(MOST_SIFTED))
        rows += list(standings.by_promise()[: max(0, MOST_SIFTED - len(rows))])
    return np.array([row for row in dict.fromkeys(rows) if row in found.ranking], np.int64)


def front_to_confirm(found: Scores, winner: Floats, most: int) -> Floats | None:
    """At most so many candidates besides the winner, from all along the front."""
    if not most:
        return None
    front = found.front
    if front is None:
        ranked: Standings = found.standings.take(found.ranking)
        front = found.candidates[found.ranking[ranked.front(most + 1)]]
    if len(front) > most + 1:
        front = front[np.linspace(0, len(front) - 1, most + 1).round().astype(int)]
    return np.asarray(front[(front != winner).any(axis=1)][:most])


def confirmed_front(
    scoring: Scoring, chosen: Floats | None, scored: Finalists, others: Sequence[dict[str, Any]]
) -> list[dict[str, Any]] | None:
    """Those of the `chosen` and of some `others` that nothing betters on fresh lifetimes."""
    goal = scoring.experiment.stated.goal
    if chosen is None or not (goal and goal.trade_off):
        return None
    lifetimes = scored.fitness.shape[1]
    if scoring.left is not None:
        chosen = chosen[: scoring.left // lifetimes]
    rows = list(others)
    if len(chosen):
        rows += finalists.follow(
            scoring, scoring.experiment, chosen, CONFIRM, lifetimes
        ).described()
    name, sign = goal.trade_off
    rows = [
        row
        for row in rows
        if row.get("feasible", True)
        and not row["diverged"]
        and row["measures"].get(name, {}).get("mean") is not None
    ]
    gains = np.array([merit_of(row) for row in rows])
    costs = np.array([sign * row["measures"][name]["mean"] for row in rows])
    return [rows[place] for place in spread_along(gains, costs, len(rows))]
