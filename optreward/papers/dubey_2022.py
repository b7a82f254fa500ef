"""Dubey, Griffiths and Dayan (2022): rewards that compare with expectations and standards."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from optreward.analysis.fitness import fitness_of
from optreward.analysis.means import interval
from optreward.core.estimates import Estimates
from optreward.papers.claims import MORE, Claim, Findings, Range
from optreward.papers.lab import Lab, Paper
from optreward.reports import figures, formulas, wording
from optreward.runs import Run

PRESET = "food-grid"
WORLDS = {"fixed": 2500, "moving": 5000, "teleport": 12_500}
"""With the steps of a life."""
PARTS = {
    "objective": ("w1 * food", ["w1"]),
    "expect": ("w2 * (food - q)", ["w2"]),
    "compare": ("w3 * (food - rho)", ["w3", "rho"]),
}
ALL = "all three"
REWARDS = PARTS | {ALL: (" + ".join(text for text, _ in PARTS.values()), ["w1", "w2", "w3", "rho"])}

WEIGHTS = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
STANDARDS = [0.01, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
LEARNER = {"learner.alpha": [0.1, 0.3, 0.5, 0.7, 0.9], "learner.epsilon": [0.01, 0.1]}

INDEPENDENT = {
    "fixed": (1859, 1973, 2272, 2291),
    "moving": (1587, 2371, 4171, 4195),
    "teleport": (1431, 1457, 1715, 1774),
}
"""The best mean of each of `REWARDS`, from the repository m-petrowski/pain_rl."""
REACH = 0.15
SURVIVES = Range(1.05)


def _search(lab: Lab, world: str, reward: str) -> Run:
    text, constants = REWARDS[reward]
    settings = {
        **LEARNER,
        "domain.world": world,
        "lifetime.steps": WORLDS[world],
        "reward.formula": text,
        "reward.constants": constants,
        "reward.values": {name: STANDARDS if name == "rho" else WEIGHTS for name in constants},
        "search.lifetimes": 300 if lab.full else 96,
        "search.confirm": 9600 if lab.full else 600,
        "search.explain": 0,
    }
    return lab.search(f"{world}-{reward.replace(' ', '-')}", PRESET, settings)


def _in_words(candidate: dict[str, Any]) -> str:
    learner = (
        f"{key} {wording.value(candidate['learner'][key])}" for key in ("alpha", "epsilon", "gamma")
    )
    return f"{formulas.written(candidate)} at {', '.join(learner)}"


def _test(lab: Lab) -> Findings:
    found = Findings(
        "In each world, each kind of reward is raced over the grid of an independent study, with "
        "alpha and epsilon. Its winner is then scored on fresh lifetimes, which all kinds share."
    )
    gains = {}
    for world in WORLDS:
        runs = {reward: _search(lab, world, reward) for reward in REWARDS}
        plain, whole = runs["objective"], runs[ALL]
        needs = [lab.lives(WORLDS[world])]
        best = fitness_of(whole, "best")
        gains[world] = best.over(fitness_of(plain, "best"))
        found.add(
            [whole, plain],
            Claim(
                f"{world}: agents with the two relative terms earn more",
                "above 1x",
                "Fitness under the best reward of all three parts, over that under the best "
                "objective one.",
                gains[world],
                MORE,
                note=_in_words(whole.summary["best"]),
            ),
            needs=needs,
        )
        found.add(
            [whole],
            Claim(
                f"{world}: that gain survives retuning",
                "not tested; above 1.05x",
                "Fitness under the best reward of all three parts, over that of the control "
                "retuned: the objective reward plus a constant, with its learner searched.",
                best.over(fitness_of(whole, "retuned")),
                SURVIVES,
                note=f"retuned is {_in_words(whole.summary['retuned'])}",
            ),
            needs=needs,
        )
        for run, claim in zip(runs.values(), _figures(world, runs), strict=True):
            found.add([run], claim, needs=[lab.lives(WORLDS[world], exactly=True)])
        shown = {key: key for key in ("best", "retuned", "baseline")}
        found.charts.append(figures.growth(whole, shown, title=f"The {world} world"))
    compared = ("moving", "fixed")
    found.add(
        [f"{world}-all-three" for world in compared],
        _most_when_changing(gains),
        needs=[lab.lives(WORLDS[world]) for world in compared],
    )
    return found


def _figures(world: str, runs: dict[str, Run]) -> Iterator[Claim]:
    for (reward, run), figure in zip(runs.items(), INDEPENDENT[world], strict=True):
        yield Claim(
            f"{world}: the best {reward} reward scores as in an independent study",
            f"{figure:,} ±{REACH:.0%}",
            "Its mean fitness on fresh lifetimes. The study's figure is the highest of many means, "
            "so it runs high.",
            fitness_of(run, "best").mean(),
            Range(figure * (1 - REACH), figure * (1 + REACH)),
            "",
            _in_words(run.summary["best"]),
        )


def _most_when_changing(gains: dict[str, Estimates]) -> Claim:
    moving, fixed = gains["moving"], gains["fixed"]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = moving.mean / fixed.mean
        below = np.hypot(np.log(moving.mean / moving.low), np.log(fixed.high / fixed.mean))
        above = np.hypot(np.log(moving.high / moving.mean), np.log(fixed.mean / fixed.low))
    return Claim(
        "The gain is larger when the world changes",
        "above 1x",
        "The ratio by which all three parts beat the objective reward where the food moves, over "
        "that where it is fixed. The two worlds' intervals are combined as if independent.",
        interval(ratio, ratio * np.exp(-below), ratio * np.exp(above), moving.n),
        MORE,
    )


PAPER = Paper(
    'Dubey, Griffiths and Dayan (2022), "The pursuit of happiness: a reinforcement learning '
    'perspective on habituation and comparisons", PLOS Computational Biology.',
    "A Q-learner in a 7x7 grid gains a meal for each step on the food. The food is fixed, or "
    "moving between corners, or makes the agent teleport. A reward has up to three parts: "
    "objective is the meal, expect is the meal less the action's value q, and compare is the meal "
    "less a standard, rho. The paper's own means were not found, so the figures are those of "
    "the repository m-petrowski/pain_rl.",
    "the order in which the food moves, where a teleport may land, and the steps of alpha",
    (PRESET,),
    _test,
    ("seed", "lifetime.steps", "search.lifetimes", "search.confirm"),
)
