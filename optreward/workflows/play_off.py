"""Whether a control is better than the candidate that a search picked."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.estimation.deals import Deal
from optreward.estimation.goals import Results, fitness_of
from optreward.estimation.standings import CAUTION, Standings
from optreward.kinds.interface import PLAY_OFF, Experiment
from optreward.problems.interface import Unit
from optreward.runs.folder import Folder
from optreward.workflows import enough, finalists
from optreward.workflows.scoring import Scoring

PICK = "pick"
FEWEST = 3  # lifetimes, below which none is held
MARGIN = 1.01
"""The standard errors by which a control must lead. One lucky lifetime alone gives just 1.

The search had evidence of its own, so a draw goes to its pick.
"""


class Result(NamedTuple):
    winner: str | None
    """The name of a control, if one won."""
    standings: dict[str, Standings]
    """Of each control, and of the search's own as `PICK`."""


def lifetimes(experiment: Experiment, controls: int, room: int | None) -> int:
    """For each of the pick and so many controls, within some `room`."""
    if experiment.search.weighs_controls:
        return 0
    each = min(experiment.search.lifetimes, experiment.search.confirm)
    each = each if room is None else min(each, room // (1 + controls))
    return each if controls and each >= FEWEST else 0


def play(
    scoring: Scoring,
    experiment: Experiment,
    pick: Floats,
    controls: dict[str, Floats],
    each: int,
    keep_back: int,
) -> Result:
    """On lifetimes that chose none of them, and that will confirm none.

    If they are cheap, a control must keep its lead over many more, as the pick's gain may be rare.
    """
    rows = np.array([pick, *controls.values()])
    distinct, same = finalists.distinct(rows)
    if not each or len(distinct) == 1:
        return Result(twin_of(pick, controls), {})

    def lived(lifetimes: range) -> Results:
        return scoring.results(experiment, Unit(distinct, PLAY_OFF, lifetimes))[same]

    results = lived(range(each))
    if best_ahead(scoring.deal(experiment, PLAY_OFF), results):
        more = range(each, enough.affordable(experiment, len(distinct), each))
        if more and scoring.affords(len(distinct) * len(more) + keep_back):
            scoring.meter.expect(len(distinct) * len(more) * experiment.problem.steps)
            results = np.hstack([results, lived(more)])
    deal = scoring.deal(experiment, PLAY_OFF)
    standings = deal.rank(results)
    by_name = {name: standings.take([row]) for row, name in enumerate([PICK, *controls])}
    return Result(twin_of(rows[best_ahead(deal, results)], controls), by_name)


def twin_of(candidate: Floats, controls: dict[str, Floats]) -> str | None:
    """The plainest control that is this very candidate."""
    twins = (name for name in reversed(controls) if np.array_equal(controls[name], candidate))
    return next(twins, None)


def best_ahead(deal: Deal, results: Results, caution: float = CAUTION) -> int:
    """The best row of those that lead the first by the `MARGIN`, or else the first.

    It must also keep any limits, by so many standard errors of `caution`.
    """
    standings = deal.rank(results)
    ahead = np.append(False, leads(deal, fitness_of(results), MARGIN))
    ahead &= standings.breach(caution) == 0
    return next((int(row) for row in standings.order(caution) if ahead[row]), 0)


def leads(deal: Deal, fitness: Floats, errors: float, first: int = 0) -> NDArray[np.bool_]:
    """Which later rows are ahead of the first by more than so many standard errors.

    This is for choosing, which goes by what is likely, so it makes no allowance for the unmet.
    Merits other than the mean have no standard error, and that of the mean stands in.
    """
    merits = deal.rank(fitness, first).merit.mean
    error = np.nan_to_num(deal.samples(fitness[1:] - fitness[0], first).error)
    lead = merits[1:] - np.nan_to_num(merits[0], nan=-np.inf)  # Any is ahead of one that diverged.
    return np.asarray(lead > errors * error)


def rank_first(folder: Folder, experiment: Experiment, control: Floats, score: Standings) -> None:
    """Put a control that won at the head of the table of candidates."""
    table = pd.read_parquet(folder.path / "candidates.parquet")
    values = experiment.space.decode(control[None])
    row = pd.DataFrame(finalists.scored(experiment.space, control[None], score))
    row = row.assign(failed=0).filter(table.columns)
    same = pd.Series(True, table.index)
    for name in values.keys() & set(table):
        same &= table[name] == values[name][0]
    if not same.any():
        table = pd.concat([table, row], ignore_index=True)
        same = pd.Series(table.index == len(table) - 1)
    overtaken = ~(table["rank"] > table["rank"][same].min())
    table["rank"] = (table["rank"] + overtaken).mask(same, 1.0)
    folder.write_table("candidates", table)
