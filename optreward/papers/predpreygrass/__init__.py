"""Van Doesburg's PredPreyGrass: which evolved rewards matter, and what its author left open."""

from optreward.papers import worlds
from optreward.papers.lab import Lab, Paper, Study
from optreward.papers.predpreygrass import (
    alarms,
    champion,
    coevolution,
    founders,
    knock_outs,
    lineages,
    prolific,
    rewards,
    selection,
    weights,
)


def _method(lab: Lab) -> str:
    return (
        "The learner is reinforce unless another is named. Evolved genomes come from "
        f"{lineages.size(lab)} under ERL. The other studies found new worlds, the same ones for "
        "each treatment. Where a treatment's founders come from evolved worlds, each of those "
        "counts once, as the mean of the new worlds that it founded. The other treatment's worlds "
        "are grouped alike, so one control can have slightly different means in different claims."
    )


PAPER = Paper(
    citation=(
        "Van Doesburg, PredPreyGrass (doesburg11/PredPreyGrass), and its study of evolved rewards."
    ),
    background=(
        f"{worlds.BACKGROUND} A channel is one thing sensed, and a weight its evaluation gene. The "
        "channels are the nearness of whatever an agent sees in each direction (visual_N and so "
        "on), whether it is in a tree (in_tree), and its health and energy as shares of the most "
        "(health_norm and energy_norm). The champion is an evolved agent with 33 offspring, whose "
        "weights the study published."
    ),
    method=_method,
    unpublished="any control or interval for the published figures",
    presets=("ecology",),
    studies={
        "weights": Study(weights.test, 4),
        "knock-outs": Study(knock_outs.test, 4),
        "champion": Study(champion.test, 4),
        "prolific": Study(prolific.test, 4),
        "founders": Study(founders.test, 2),
        "rewards": Study(rewards.test, 4),
        "alarms": Study(alarms.test, 1),
        "selection": Study(selection.test, 2),
        "coevolution": Study(coevolution.test, 6),
    },
    keys=worlds.KEYS,
)
