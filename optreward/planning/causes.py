"""Why a reward fails: it asks for the wrong thing, or it is hard to learn.

Where a domain can be solved, fitness is put on a scale from that of random actions, 0, to the
ceiling, 1. A reward's agents fall short of 1 by what its optimal policy loses, and then by what
they fail to learn of that policy. Elsewhere a reward is compared with a fitter one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optreward.core.dealing import Deal
from optreward.core.estimates import Floats
from optreward.planning.behaviour import Episode

MISALIGNED, HARD, SOUND = "misaligned", "hard to learn", "sound"
LOOP, EARLY_END, HOLDING_BACK, DISCOUNT, INDIFFERENT = (
    "loop",
    "early end",
    "holding back",
    "discount",
    "indifferent",
)
TOLERATED = 0.25  # of that scale


def falls_short(fitness: float, random: float, ceiling: float) -> bool:
    return ceiling - fitness > TOLERATED * (ceiling - random) + 1e-9 * abs(ceiling)


def cause_of(learned: float, optimal: float, random: float, ceiling: float) -> str:
    """The larger of the two losses, if they are worth naming."""
    if falls_short(optimal, random, ceiling) and ceiling - optimal >= optimal - learned:
        return MISALIGNED
    return HARD if falls_short(learned, random, ceiling) else SOUND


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


def by_comparison(
    values: Floats, amounts: Floats, fitness: Floats, deal: Deal, terms: Sequence[str]
) -> list[dict[str, Any]]:
    """Judge each reward by what it would have paid the agents of the fittest one.

    `values[candidate, term]` are the rewards, and `amounts[candidate, lifetime, term]` the sums in
    a mean episode. The last term is a constant, whose sum is the episode's length.
    """
    means, found = deal.estimate(fitness).mean, list[dict[str, Any]]()
    best = int(np.nan_to_num(means, nan=-np.inf).argmax())
    for own, reward in enumerate(values):
        found.append({"unsolved": "a domain that is only stepped cannot be solved"})
        excess = (amounts[own] - amounts[best]) * reward
        behind, paid = deal.gain(
            np.array([fitness[best] - fitness[own], excess.sum(axis=1)])
        ).rows()
        if not (behind["low"] or 0) > 0 or paid["low"] is None:
            continue
        judged: dict[str, Any] = {"compared_with": best}
        if paid["low"] > 0:
            term = int(excess.mean(axis=0).argmax())
            pays, (steps, usual) = (
                amounts[own, :, term].mean() * reward[term] > 0,
                amounts[[own, best], :, -1].mean(axis=1),
            )
            way = EARLY_END if steps < 0.9 * usual else LOOP if pays else HOLDING_BACK
            tempted = {"way": way, "term": terms[term], "pays": bool(pays), "event": None}
            judged |= {"cause": MISALIGNED, "temptation": tempted | {"steps": round(steps, 1)}}
        elif paid["high"] < 0:
            judged["cause"] = HARD
        elif not excess.any():
            judged |= {"cause": MISALIGNED, "temptation": {"way": INDIFFERENT}}
        found[-1] |= judged
    return found
