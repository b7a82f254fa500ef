"""Singh, Lewis and Barto (2009), "Where do rewards come from?"."""

from collections.abc import Callable
from typing import Any

from optreward.papers.claims import Findings
from optreward.papers.lab import Lab, Paper, Study
from optreward.papers.singh_2009 import boxes, hungry_thirsty

LEARNERS = {
    "learner.alpha": [0.05, 0.1, 0.2, 0.3, 0.5, 0.8],
    "learner.epsilon": [0.003, 0.01, 0.03, 0.1, 0.3],
}


def _method(lab: Lab) -> str:
    if lab.full:
        size = (
            "The grids have the published sizes, 3,240 and 54,000, and are raced. Each reward is "
            "at its own best alpha (0.05 to 0.8) and epsilon (0.003 to 0.3)."
        )
    else:
        size = "Alpha and epsilon are 0.1 throughout, where the paper searched them."
    return (
        "Rewards are chosen on one set of lifetimes and compared, lifetime by lifetime, on "
        "another. The best few of a grid meet again in the run named pilot, which picks the ones "
        f"that the claims use. {size} No claim is about the control retuned, which is the "
        "fitness-based reward plus a constant under a tuned learner. The report of each grid "
        "says whether that beats every reward. The Hungry-Thirsty claims are as secondary "
        "accounts give them."
    )


def _study(test: Callable[[Lab, dict[str, Any], Findings], None], claims: int) -> Study:
    return Study(lambda lab, found: test(lab, LEARNERS if lab.full else {}, found), claims)


PAPER = Paper(
    citation=(
        'Singh, Lewis and Barto (2009), "Where do rewards come from?", Proceedings of the 31st '
        "Annual Conference of the Cognitive Science Society."
    ),
    background=(
        "A Q-learner lives in four rooms, and fitness counts meals. In Hungry-Thirsty it can eat "
        "only when not thirsty, and a reward's values are for being hungry and thirsty, hungry "
        "only, thirsty only, and neither. In Boxes it opens boxes for food, which STEP has only "
        "in the second half of life; the values are for being hungry with 0, 1 or 2 boxes open, "
        "and fed with 1 or 2. The fitness-based reward pays 1 for being fed and nothing else."
    ),
    method=_method,
    unpublished="the grids of rewards, and the values of alpha and epsilon",
    presets=("hungry-thirsty", "boxes-constant", "boxes-step"),
    studies={
        "hungry-thirsty": _study(hungry_thirsty.test, 15),
        "boxes-constant": _study(boxes.test_constant, 2),
        "boxes-step": _study(boxes.test_step, 8),
    },
)
