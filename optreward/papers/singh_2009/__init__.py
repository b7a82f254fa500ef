"""Singh, Lewis and Barto (2009), "Where do rewards come from?"."""

from optreward.papers.claims import Findings
from optreward.papers.lab import Lab, Paper
from optreward.papers.singh_2009 import boxes, hungry_thirsty


def _test(lab: Lab) -> Findings:
    found = Findings(
        "Rewards are chosen on one set of lifetimes and compared, lifetime by lifetime, on "
        "another. Alpha and epsilon are 0.1 throughout, where the paper searched them. "
        "The Hungry-Thirsty claims are as secondary accounts give them."
    )
    hungry_thirsty.test(lab, found)
    boxes.test(lab, found)
    return found


PAPER = Paper(
    'Singh, Lewis and Barto (2009), "Where do rewards come from?", Proceedings of the 31st Annual '
    "Conference of the Cognitive Science Society.",
    "the grids of rewards, and the values of alpha and epsilon",
    ("hungry-thirsty", "boxes-constant", "boxes-step"),
    _test,
)
