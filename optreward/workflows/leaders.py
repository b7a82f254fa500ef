"""The candidates that are ahead while a run goes."""

from collections.abc import Mapping

from optreward.core.arrays import Floats
from optreward.estimation.standings import Standings
from optreward.rewards.space import Space
from optreward.runs.status import LEADERS
from optreward.searches.interface import Scores, Search
from optreward.searches.ragged import ragged_scores
from optreward.workflows import finalists
from optreward.workflows.bulletin import Leaders
from optreward.workflows.scoring import Scoring


def leaders_of(scoring: Scoring, found: Scores | None) -> Leaders:
    if found is None or not len(found.ranking):
        return []
    rows = found.ranking[:LEADERS]
    return _described(scoring.experiment.space, found.candidates[rows], found.standings.take(rows))


def _described(space: Space, candidates: Floats, standings: Standings) -> Leaders:
    leaders = finalists.described(space, candidates, standings)
    for leader in leaders:
        if not leader["fitness"]["n"]:  # A model suggests it, and nothing else is known.
            leader["diverged"] = False
            leader.pop("feasible", None)
    return leaders


def of_search(scoring: Scoring, search: Search) -> Leaders:
    return leaders_of(scoring, scoring.scheduler.so_far(search))


def of_controls(scoring: Scoring, found: Mapping[str, Scores | None]) -> Leaders:
    """Each one's best so far, by its name. They are chosen first, and are candidates too."""
    ranked = {name: each for name, each in found.items() if each and len(each.ranking)}
    if not ranked:
        return []
    searched = scoring.experiment
    picks = {name: each.candidates[each.ranking[0]] for name, each in ranked.items()}
    any_candidate = searched.space.with_settings(searched.baseline[None])[:1]
    experiment, _, rows = searched.lined_up(any_candidate, picks)
    standings = Standings.join([each.standings.take(each.ranking[:1]) for each in ranked.values()])
    leaders = _described(experiment.space, rows, standings)
    named = [
        each | {"name": f"the control {name}"} for name, each in zip(ranked, leaders, strict=True)
    ]
    return [named[row] for row in standings.order()] or named


def of_the_round(scoring: Scoring, purpose: str) -> Leaders:
    """Among the candidates that are being scored."""
    deal = scoring.experiment.deal(purpose)
    return leaders_of(scoring, ragged_scores(scoring.scheduler.arrived(deal.goal), deal))
