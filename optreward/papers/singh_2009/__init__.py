"""Singh, Lewis and Barto (2009), "Where do rewards come from?"."""

from optreward.papers.claims import Findings
from optreward.papers.lab import Lab, Paper
from optreward.papers.singh_2009 import boxes, hungry_thirsty

LEARNERS = {
    "learner.alpha": [0.05, 0.1, 0.2, 0.3, 0.5, 0.8],
    "learner.epsilon": [0.003, 0.01, 0.03, 0.1, 0.3],
}


def _test(lab: Lab) -> Findings:
    if lab.full:
        size = (
            "The grids have the published sizes, 3,240 and 54,000, and are raced. Each reward is "
            "at its own best alpha (0.05 to 0.8) and epsilon (0.003 to 0.3)."
        )
    else:
        size = "Alpha and epsilon are 0.1 throughout, where the paper searched them."
    found = Findings(
        "Rewards are chosen on one set of lifetimes and compared, lifetime by lifetime, on "
        f"another. {size} The Hungry-Thirsty claims are as secondary accounts give them."
    )
    learners = LEARNERS if lab.full else {}
    hungry_thirsty.test(lab, learners, found)
    boxes.test(lab, learners, found)
    return found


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
    unpublished="the grids of rewards, and the values of alpha and epsilon",
    presets=("hungry-thirsty", "boxes-constant", "boxes-step"),
    test=_test,
)
