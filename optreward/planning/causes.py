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

# The causes.
MISALIGNED = "misaligned"
HARD = "hard to learn"
ALIGNED = "aligned"
SOUND = "sound"

# The ways in which a reward tempts.
LOOP = "loop"
EARLY_END = "early end"
HOLDING_BACK = "holding back"
DISCOUNT = "discount"
INDIFFERENT = "indifferent"

# Why agents are fitter than the policy that their reward makes optimal.
EXPLORING = "exploring"
TIES = "ties"
UNLEARNED = "unlearned"

TOLERATED = 0.25  # of that scale


def falls_short(fitness: float, floor: float, ceiling: float) -> bool:
    return ceiling - fitness > TOLERATED * abs(ceiling - floor) + 1e-9 * abs(ceiling)


def cause_of(learned: float, optimal: float, floor: float, ceiling: float) -> str:
    """Of a reward by itself. It is misaligned if that is the larger of two losses worth naming."""
    if falls_short(optimal, floor, ceiling) and ceiling - optimal >= optimal - max(learned, floor):
        return MISALIGNED
    return ALIGNED if falls_short(learned, floor, ceiling) else SOUND


def temptation(
    tempted: Episode,
    fittest: Episode,
    paid: Floats,
    terms: Sequence[str],
    happened: Floats,
    events: Sequence[str],
) -> dict[str, Any]:
    """What draws a reward's optimal policy away from the fittest one.

    `paid[kind, term]` is what each term pays, and `happened[kind, event]` counts events.
    """
    gained = (tempted.discounted - fittest.discounted) @ paid
    if gained.sum() <= 1e-6 * ((tempted.discounted + fittest.discounted) @ abs(paid)).sum():
        return {"way": INDIFFERENT}
    term = int(gained.argmax())
    pays = bool(tempted.times @ paid[:, term] > 0)
    ends_sooner = tempted.steps < fittest.steps or fittest.endings.sum() <= 0.5
    if tempted.endings.sum() > 0.5 and ends_sooner:
        way = EARLY_END
        event = _far_commoner(tempted.endings, fittest.endings, happened, events)
    else:
        way = LOOP if pays else HOLDING_BACK
        event = _far_commoner(tempted.times, fittest.times, happened, events)
    steps = round(tempted.steps, 1)
    return {"way": way, "term": terms[term], "pays": pays, "event": event, "steps": steps}


def _far_commoner(
    times: Floats, usual_times: Floats, happened: Floats, events: Sequence[str]
) -> str | None:
    """The event, if any, that is far commoner in these `times[kind]` than in the usual ones."""
    is_doubled = times @ happened > 2 * usual_times @ happened
    excess = np.where(is_doubled, (times - usual_times) @ happened, 0)
    if len(events) and excess.max() > 0.25:
        return events[int(excess.argmax())]
    return None
