"""Ackley and Littman (1991), "Interactions between learning and evolution"."""

from optreward.papers import worlds
from optreward.papers.ackley_littman_1991 import baldwin, strategies
from optreward.papers.claims import Findings
from optreward.papers.lab import Lab, Paper


def _test(lab: Lab) -> Findings:
    found = Findings(
        "The world has PredPreyGrass's constants, and the claims on survival are as that study "
        "measured them, with the learner reinforce. They are put to the other learners too."
    )
    for part in lab.parts:
        if part == "baldwin":
            baldwin.test(lab, found)
        else:
            strategies.test(lab, part, found)
    return found


PAPER = Paper(
    'Ackley and Littman (1991), "Interactions between learning and evolution", Artificial Life II.',
    f"{worlds.BACKGROUND} The learners are reinforce, q-learning, and the paper's own, crbp.",
    "the 1991 world's constants; survival was measured with reinforce, over a million steps",
    ("ecology",),
    _test,
    worlds.KEYS,
    ("reinforce", "q-learning", "crbp", "baldwin"),
)
