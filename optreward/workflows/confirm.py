"""The second step of a search: the winner and the controls, on lifetimes that chose nothing."""

from typing import Any, NamedTuple

import numpy as np

from optreward.core.errors import RunError
from optreward.core.estimates import Floats
from optreward.workflows import finalists
from optreward.workflows.choose import DIVERGED, Choice
from optreward.workflows.finalists import Finalists
from optreward.workflows.scoring import Scoring

PURPOSE = "confirm"


class Confirmed(NamedTuple):
    finalists: Finalists
    """The winner, then each control, with any baseline last."""
    rivals: Floats
    """The runners-up, in order."""
    summary: dict[str, Any]
    explanation: dict[str, Any]
    """The part of it that takes no more lifetimes."""
    front: Floats | None


def confirm(scoring: Scoring, choice: Choice) -> Confirmed:
    """The winner is the first of those chosen that does not diverge on fresh lifetimes."""
    scoring.meter.begin("confirming")
    experiment, lifetimes = choice.experiment, choice.experiment.search.confirm
    for place, candidate in enumerate(choice.candidates):
        rows = np.array([candidate, *choice.controls.values()])
        if not scoring.affords(len(rows) * lifetimes):
            break
        scored = finalists.follow(scoring, experiment, rows, PURPOSE, lifetimes)
        if not np.isnan(scored.fitness[0]).any():
            finalists.write(scoring.folder, ["best", *choice.controls], scored)
            return _described(choice, place, scored)
    scoring.scheduler.blame_failures()
    raise RunError(f"The winner diverged on fresh lifetimes: {DIVERGED}")


def _described(choice: Choice, place: int, scored: Finalists) -> Confirmed:
    deal, fitness = scored.deal, scored.fitness
    standings, gains = deal.rank(fitness), deal.gain(fitness[:1] - fitness[1:]).rows()
    rows = finalists.described(scored.experiment.space, scored.candidates, standings, scored.detail)
    summary = {
        "best": None,
        "shifted": None,
        **({} if scored.experiment.has_baseline else {"baseline": None}),
        **dict(zip(["best", *choice.controls], rows, strict=True)),
        "gain_over": dict(zip(choice.controls, gains, strict=True)),
        **choice.summary,
        "diverged": choice.summary["diverged"] + place,
    }
    excess = _overstatement(choice.merits.rows()[place], standings.merit.rows()[0])
    told = {"overstatement": excess} | (
        {"importance": choice.importance} if choice.importance else {}
    )
    return Confirmed(scored, choice.candidates[place + 1 :], summary, told, choice.front)


def _overstatement(chosen: dict[str, Any], confirmed: dict[str, Any]) -> dict[str, Any]:
    """The winner's score when chosen less its score when confirmed, which are independent."""
    excess = chosen["mean"] - confirmed["mean"]
    low = high = None
    if chosen["low"] is not None and confirmed["low"] is not None:
        below, above = (
            np.hypot(chosen[a] - chosen["mean"], confirmed[b] - confirmed["mean"])
            for a, b in (("low", "high"), ("high", "low"))
        )
        low, high = excess - below, excess + above
    return {"chosen": chosen, "mean": excess, "low": low, "high": high}
