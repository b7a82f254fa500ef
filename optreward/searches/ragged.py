"""Ranking candidates in the middle of a round, when each has lived other lifetimes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optreward.estimation.deals import Deal
from optreward.estimation.estimates import descending
from optreward.estimation.goals import Results
from optreward.estimation.standings import Standings
from optreward.searches.interface import Arrived, Scores


def ragged_scores(arrived: Sequence[Arrived], deal: Deal) -> Scores | None:
    """Each is marked down by a standard error, so that one lucky lifetime seldom leads."""
    by_candidate: dict[bytes, dict[int, Results]] = defaultdict(dict)
    for batch, results in arrived:
        for candidate, lived in zip(batch.candidates, results, strict=True):
            by_candidate[candidate.tobytes()].update(zip(batch.lifetimes, lived, strict=True))
    if not by_candidate:
        return None

    alike = defaultdict(list)
    for name, lived in by_candidate.items():
        alike[tuple(sorted(lived))].append(name)
    parts = []
    for lifetimes, names in alike.items():
        environments = deal.environments(range(lifetimes[0], lifetimes[-1] + 1))
        dealt = environments[np.array(lifetimes) - lifetimes[0]]
        results = np.array([[by_candidate[name][each] for each in lifetimes] for name in names])
        parts.append(replace(deal, dealt=dealt).rank(results))
    standings = Standings.join(parts)
    candidates = np.array([np.frombuffer(name) for names in alike.values() for name in names])

    fitness = standings.fitness
    sds = fitness.sd[~np.isnan(fitness.sd)]
    noise = np.sqrt((sds**2).mean()) if len(sds) else 0.0
    order = descending(standings.merit.mean - noise / np.sqrt(fitness.n))
    order = order[np.argsort(standings.breach()[order], kind="stable")]
    progress = [(int(fitness.n.sum()), float(standings.merit.mean[row])) for row in order[:1]]
    return Scores(candidates, standings, order, progress)
