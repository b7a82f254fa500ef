"""Why a reward fails: it asks for the wrong thing, or it is hard to learn.

Where a domain can be solved, fitness is put on a scale from the *floor*, 0, to the ceiling, 1. The
floor is the most that needs no learning: that of random actions, or of always taking one action. A
reward's agents fall short of 1 by what its optimal policy loses, and then by what they fail to
learn of that policy. No learner is perfect, so the second is blamed on a reward only if another's
agents do much better.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.planning.behaviour import Episode

MISALIGNED, HARD, ALIGNED, SOUND = "misaligned", "hard to learn", "aligned", "sound"
LOOP, EARLY_END, HOLDING_BACK, DISCOUNT, INDIFFERENT = (
    "loop",
    "early end",
    "holding back",
    "discount",
    "indifferent",
)
# Why agents are fitter than the policy that their reward makes optimal.
EXPLORING, TIES, UNLEARNED = "exploring", "ties", "unlearned"
TOLERATED = 0.25  # of that scale


def falls_short(fitness: float, floor: float, ceiling: float) -> bool:
    return ceiling - fitness > TOLERATED * abs(ceiling - floor) + 1e-9 * abs(ceiling)


def cause_of(learned: float, optimal: float, floor: float, ceiling: float) -> str:
    """Of a reward by itself. It is misaligned if that is the larger of two losses worth naming."""
    if falls_short(optimal, floor, ceiling) and ceiling - optimal >= optimal - max(learned, floor):
        return MISALIGNED
    return ALIGNED if falls_short(learned, floor, ceiling) else SOUND


def temptation(
    own: Episode,
    fit: Episode,
    paid: Floats,
    terms: Sequence[str],
    happened: Floats,
    events: Sequence[str],
) -> dict[str, Any]:
    """What draws a reward's optimal policy away from the fittest one.

    `paid[kind, term]` is what each term pays, and `happened[kind, event]` counts events.
    """
    gained = (own.discounted - fit.discounted) @ paid
    if gained.sum() <= 1e-6 * ((own.discounted + fit.discounted) @ abs(paid)).sum():
        return {"way": INDIFFERENT}
    term, ends = int(gained.argmax()), own.endings.sum()
    pays = bool(own.times @ paid[:, term] > 0)
    if ends > 0.5 and (own.steps < fit.steps or fit.endings.sum() <= 0.5):
        way, ours, theirs = EARLY_END, own.endings, fit.endings
    else:
        way, ours, theirs = LOOP if pays else HOLDING_BACK, own.times, fit.times
    # An event that is far commoner than under the fittest policy.
    excess = np.where(ours @ happened > 2 * theirs @ happened, (ours - theirs) @ happened, 0)
    event = events[int(excess.argmax())] if len(events) and excess.max() > 0.25 else None
    found = {"term": terms[term], "pays": pays, "event": event, "steps": round(own.steps, 1)}
    return {"way": way, **found}
