"""The order of a search's candidates, once their failures are accounted for.

`lived` has, for some rows of the candidates, their fitness in each lifetime, NaN where it failed.
"""

from collections.abc import Mapping

import numpy as np

from optreward.core.arrays import Floats
from optreward.estimation.deals import Deal
from optreward.searches.interface import Scores


def ranked_last(found: Scores, lived: Mapping[int, Floats], lowest: float, deal: Deal) -> Scores:
    """Among these, those that failed less often come first, and then those that scored more.

    One that always failed has no rank.
    """
    shares = {row: np.isnan(fitness).mean() for row, fitness in lived.items()}
    partly = {row: lived[row] for row, share in shares.items() if share < 1}
    merits = _rescored(found, partly, lowest, deal)
    behind = sorted(partly, key=lambda row: (shares[row], -merits[row]))
    ahead = [row for row in found.ranking.tolist() if row not in lived]
    return found._replace(ranking=np.array(ahead + behind, np.int64))


def ranked_anew(found: Scores, lived: Mapping[int, Floats], failed: float, deal: Deal) -> Scores:
    """Where a failure's fitness is known: those that scored more overtake each of these."""
    merits = _rescored(found, lived, failed, deal)
    ranking = found.ranking.copy()
    for row in [row for row in ranking[::-1].tolist() if row in lived]:
        from_it_on = ranking[np.flatnonzero(ranking == row)[0] :]
        from_it_on[:] = from_it_on[np.argsort(merits[from_it_on] <= merits[row], kind="stable")]
    return found._replace(ranking=ranking)


def _rescored(found: Scores, lived: Mapping[int, Floats], failed: float, deal: Deal) -> Floats:
    for row, fitness in lived.items():
        found.standings.put(np.array([row]), deal.rank(np.nan_to_num(fitness, nan=failed)[None]))
    return found.standings.merit.mean
