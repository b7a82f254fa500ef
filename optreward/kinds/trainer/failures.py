"""The standing of candidates that failed, which a search is told only as unknown."""

from collections.abc import Sequence

import numpy as np

from optreward.core.dealing import Deal
from optreward.core.estimates import Floats
from optreward.searches.interface import Scores


def ranked_last(found: Scores, lived: Sequence[Floats], lowest: float, deal: Deal) -> Scores:
    """`lived` has each candidate's fitness in its lifetimes, which is NaN where they failed.

    Those that failed less often come first, and then those that scored more. One that always failed
    has no rank.
    """
    shares = np.array([np.isnan(own).mean() if len(own) else 0 for own in lived])
    partly = np.flatnonzero((shares > 0) & (shares < 1))
    for row in partly.tolist():
        found.standings.put(np.array([row]), deal.rank(np.nan_to_num(lived[row], nan=lowest)[None]))
    partly = partly[np.lexsort([-found.standings.merit.mean[partly], shares[partly]])]
    return found._replace(ranking=np.append(found.ranking[shares[found.ranking] == 0], partly))
