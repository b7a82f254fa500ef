"""Ackley and Littman (1991), "Interactions between learning and evolution"."""

from functools import partial

from optreward.papers import worlds
from optreward.papers.ackley_littman_1991 import baldwin, strategies
from optreward.papers.lab import Paper, Study

LEARNERS = ("reinforce", "q-learning", "crbp")

PAPER = Paper(
    citation=(
        'Ackley and Littman (1991), "Interactions between learning and evolution", Artificial '
        "Life II."
    ),
    background=(
        f"{worlds.BACKGROUND} The learners are reinforce, q-learning, and the paper's own, crbp."
    ),
    method=lambda lab: (
        "The world has PredPreyGrass's constants, and the claims on survival are as that study "
        "measured them, with the learner reinforce. They are put to the other learners too."
    ),
    unpublished=(
        "the 1991 world's constants; survival was measured with reinforce, over a million steps"
    ),
    presets=("ecology",),
    studies={
        **{learner: Study(partial(strategies.test, learner), 4) for learner in LEARNERS},
        "baldwin": Study(baldwin.test, 3),
    },
    keys=worlds.KEYS,
)
