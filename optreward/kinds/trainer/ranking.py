"""The order of a search's candidates, once their failures are accounted for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from optreward.core.arrays import Floats
from optreward.estimation.deals import Deal
from optreward.kinds.trainer.attempts import CHECK
from optreward.kinds.trainer.failures import Verdicts
from optreward.kinds.trainer.history import TrainingHistory
from optreward.searches.interface import Scores

FitnessByRow = Mapping[int, Floats]
"""For some rows of a search's candidates, the fitness in each training, NaN where it failed."""


def with_failures(
    found: Scores,
    history: TrainingHistory,
    deal: Deal,
    checked: Sequence[int],
    failed_fitness: float,
    is_stated: bool,
) -> tuple[Scores, list[int]]:
    """The scores in a new order, and the number of each candidate's lifetimes that count as failed.

    `checked` are the rows of the leaders that were checked. A failure counts as `failed_fitness`,
    and `is_stated` says whether that is the user's word.
    """
    verdicts = history.verdicts
    if verdicts is None:
        return found, [0] * len(found.candidates)
    lifetimes = [key for key in history.latest if history.asked[key].purpose == deal.purpose]
    history.count(lifetimes)
    counted = [history.counted[key] for key in lifetimes]
    checks = [key for key, training in history.asked.items() if training.purpose == CHECK]
    in_lifetimes = _fitness_by_place(history, counted, verdicts)
    in_checks = _fitness_by_place(history, checks, verdicts)

    places = verdicts.places(found.candidates)
    failures = {row: int(np.isnan(in_lifetimes[place]).sum()) for row, place in places.items()}
    blamed = {row for row, place in places.items() if verdicts.blamed[place]}
    passed_over = verdicts.passed_over(fallen=len(blamed.intersection(checked)))
    behind = [row for row, place in places.items() if passed_over[place] and row not in checked]
    order = np.argsort(np.isin(found.ranking, behind), kind="stable")
    found = found._replace(ranking=found.ranking[order])

    failing = {
        row: np.array(in_lifetimes[place] + in_checks[place])
        for row, place in places.items()
        if failures[row] or row in blamed
    }
    counts = [failures.get(row, 0) for row in range(len(found.candidates))]
    if not is_stated:
        return _ranked_last(found, failing, failed_fitness, deal), counts
    # The search was told of the others' failures, and has ranked them by those.
    failing = {row: fitness for row, fitness in failing.items() if row in blamed}
    return _ranked_anew(found, failing, failed_fitness, deal), counts


def _fitness_by_place(
    history: TrainingHistory, keys: Sequence[str], verdicts: Verdicts
) -> dict[int, list[float]]:
    by_place = defaultdict(list)
    for key in keys:
        by_place[verdicts.place(history.asked[key].row)].append(history.fitness(key))
    return by_place


def _ranked_last(found: Scores, failing: FitnessByRow, lowest: float, deal: Deal) -> Scores:
    """Among the failing, those that failed less often come first, and then those that scored more.

    One that always failed has no rank.
    """
    failure_rates = {row: np.isnan(fitness).mean() for row, fitness in failing.items()}
    survivors = {row: failing[row] for row, rate in failure_rates.items() if rate < 1}
    merits = _rescored(found, survivors, lowest, deal)
    behind = sorted(survivors, key=lambda row: (failure_rates[row], -merits[row]))
    ahead = [row for row in found.ranking.tolist() if row not in failing]
    return found._replace(ranking=np.array(ahead + behind, np.int64))


def _ranked_anew(found: Scores, failing: FitnessByRow, failed_fitness: float, deal: Deal) -> Scores:
    """Where a failure's fitness is known: those that scored more overtake each of the failing."""
    merits = _rescored(found, failing, failed_fitness, deal)
    ranking = found.ranking.copy()
    for row in [row for row in ranking[::-1].tolist() if row in failing]:
        place = np.flatnonzero(ranking == row)[0]
        from_it_on = ranking[place:]
        ranking[place:] = from_it_on[np.argsort(merits[from_it_on] <= merits[row], kind="stable")]
    return found._replace(ranking=ranking)


def _rescored(found: Scores, failing: FitnessByRow, failed_fitness: float, deal: Deal) -> Floats:
    for row, fitness in failing.items():
        filled = np.nan_to_num(fitness, nan=failed_fitness)
        found.standings.put(np.array([row]), deal.rank(filled[None]))
    return found.standings.merit.mean
