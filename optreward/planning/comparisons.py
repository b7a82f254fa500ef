"""Judging a reward where nothing can be solved: by what it would have paid fitter agents.

The evidence is the lifetimes in which the other candidate was the fitter one. A sign test asks
whether the reward would have paid that agent more for an episode than it paid its own, or less.
Signs have a known range, where amounts do not. The mean amount must agree with them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.estimation.estimates import estimate
from optreward.estimation.intervals import FitnessBounds, lifetimes_to_show
from optreward.planning import causes

UNSOLVED = "a domain that is only stepped cannot be solved"
SMALLEST_LEAN = 0.1  # of the mean sign, that is worth more lifetimes


def judge(
    values: Floats,
    amounts: Floats,
    fitness: Floats,
    trailed: Sequence[int | None],
    terms: Sequence[str],
) -> list[dict[str, Any]]:
    """Each reward, beside the candidate that it is shown to trail.

    `values[candidate, term]` are the rewards, and `amounts[candidate, lifetime, term]` the sums in
    a mean episode. The last term is a constant, whose sum is the episode's length.
    """
    found: list[dict[str, Any]] = [{"unsolved": UNSOLVED} for _ in values]
    for row, other in enumerate(trailed):
        if other is not None:
            beaten = fitness[other] > fitness[row]
            verdict = _compared(values[row], amounts[row], amounts[other], beaten, terms)
            found[row] |= {"compared_with": other, **verdict}
    return found


def _compared(
    reward: Floats, amounts: Floats, fitter: Floats, beaten: NDArray[np.bool_], terms: Sequence[str]
) -> dict[str, Any]:
    excess = ((amounts - fitter) * reward)[beaten]
    if len(excess) and not excess.any():
        return {"cause": causes.MISALIGNED, "temptation": {"way": causes.INDIFFERENT}}
    signs = np.zeros(len(beaten))
    signs[beaten] = np.sign(excess.sum(axis=1))
    environments = np.zeros(len(signs), np.int64)
    (lean,) = estimate(
        signs[None], environments, np.ones(1), fitness_bounds=FitnessBounds.between(-1, 1)
    ).rows()
    if lean["low"] is None:
        return {}
    if lean["low"] <= 0 <= lean["high"]:
        reach = lean["high"] - lean["mean"] if lean["mean"] < 0 else lean["mean"] - lean["low"]
        size = max(abs(lean["mean"]), SMALLEST_LEAN)
        return {"lifetimes_needed": lifetimes_to_show(size, reach, lean["sd"], len(signs))}
    if lean["mean"] * excess.sum() <= 0:
        return {}
    if lean["mean"] < 0:
        return {"cause": causes.HARD}
    term = int(excess.mean(axis=0).argmax())
    pays = bool(amounts[:, term].mean() * reward[term] > 0)
    steps = float(amounts[:, -1].mean())
    if steps < 0.9 * fitter[:, -1].mean():
        way = causes.EARLY_END
    else:
        way = causes.LOOP if pays else causes.HOLDING_BACK
    temptation = {
        "way": way,
        "term": terms[term],
        "pays": pays,
        "event": None,
        "steps": round(steps, 1),
    }
    return {"cause": causes.MISALIGNED, "temptation": temptation}
