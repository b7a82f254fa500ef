"""Van Doesburg's PredPreyGrass: which evolved rewards matter, and what its author left open."""

from optreward.papers import worlds
from optreward.papers.claims import Findings
from optreward.papers.lab import Lab, Paper
from optreward.papers.predpreygrass import (
    alarms,
    champion,
    coevolution,
    knock_outs,
    rewards,
    selection,
    weights,
)
from optreward.papers.worlds import Size

QUICK, FULL = Size(14, 60_000), Size(30, worlds.PUBLISHED_STEPS)

_ON_LINEAGES = {
    "weights": weights.test,
    "knock-outs": knock_outs.test,
    "champion": champion.test,
    "rewards": rewards.test,
}
_INDEPENDENT = {
    "alarms": alarms.test,
    "selection": selection.test,
    "coevolution": coevolution.test,
}


def _test(lab: Lab) -> Findings:
    size = worlds.long_size(lab, QUICK, FULL)
    found = Findings(
        f"The learner is reinforce unless another is named. Evolved genomes come from {size} under "
        "ERL. The other studies found new worlds, the same ones for each treatment. A question "
        "that was left open is put as a claim, and 'reproduced' then means only that it holds here."
    )
    parts = [part for part in lab.parts if part in _ON_LINEAGES]
    if parts:
        evolved = worlds.long_run(lab, "lineages", size, {})
        for part in parts:
            _ON_LINEAGES[part](lab, evolved, found)
    for part in lab.parts:
        if part in _INDEPENDENT:
            _INDEPENDENT[part](lab, found)
    return found


PAPER = Paper(
    "Van Doesburg, PredPreyGrass (doesburg11/PredPreyGrass), and its study of evolved rewards.",
    f"{worlds.BACKGROUND} A channel is one thing sensed, and a weight its evaluation gene. The "
    "champion is an evolved agent with 33 offspring, whose weights the study published.",
    "any control or interval for the published figures",
    ("ecology",),
    _test,
    worlds.KEYS,
    (*_ON_LINEAGES, *_INDEPENDENT),
)
