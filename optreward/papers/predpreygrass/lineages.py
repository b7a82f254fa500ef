"""The long worlds in which rewards evolve, which several studies share."""

import pandas as pd

from optreward.papers import worlds
from optreward.papers.lab import Lab
from optreward.papers.worlds import Size
from optreward.runs import StoredRun

QUICK, FULL = Size(20, worlds.PUBLISHED_STEPS), Size(30, worlds.PUBLISHED_STEPS)


def size(lab: Lab) -> Size:
    return worlds.long_size(lab, QUICK, FULL)


def evolved(lab: Lab) -> StoredRun:
    return worlds.long_run(lab, "lineages", size(lab), {})


def weights_only(genomes: pd.DataFrame) -> pd.DataFrame:
    """Founders of these get random action networks, as the published champion's did."""
    return genomes[[name for name in genomes if not str(name).startswith("action_")]]
