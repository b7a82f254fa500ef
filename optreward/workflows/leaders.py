"""The candidates that are ahead while a run goes."""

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
    space = scoring.experiment.space
    leaders = finalists.described(space, found.candidates[rows], found.standings.take(rows))
    for leader in leaders:
        if not leader["fitness"]["n"]:  # A model suggests it, and nothing else is known.
            leader["diverged"] = False
            leader.pop("feasible", None)
    return leaders


def of_search(scoring: Scoring, search: Search) -> Leaders:
    return leaders_of(scoring, search.so_far(scoring.scheduler.arrived(search.deal.goal)))


def of_the_round(scoring: Scoring, purpose: str) -> Leaders:
    """Among the candidates that are being scored."""
    deal = scoring.experiment.deal(purpose)
    return leaders_of(scoring, ragged_scores(scoring.scheduler.arrived(deal.goal), deal))
