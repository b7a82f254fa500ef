"""Dubey, Griffiths and Dayan (2022): rewards that compare with expectations and standards."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from optreward.analysis.fitness import fitness_of
from optreward.analysis.means import Sample, interval
from optreward.estimation.estimates import Estimates
from optreward.papers.claims import MORE, Claim, Findings, Range
from optreward.papers.lab import Lab, Paper, Sizes
from optreward.reports import figures, wording
from optreward.runs import StoredRun

PRESET = "food-grid"
WORLDS = {"fixed": 2500, "moving": 5000, "teleport": 12_500}
"""The steps of a life in each world."""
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
LIFETIMES = Sizes(quick=600, full=9600)
SETTINGS = ("alpha", "epsilon", "gamma")
SURVIVES = Range(1.05)


def _settings(world: str) -> dict[str, Any]:
    return {"domain.world": world, "lifetime.steps": WORLDS[world]}


def _search(lab: Lab, world: str, reward: str) -> StoredRun:
    text, constants = REWARDS[reward]
    settings = {
        **LEARNER,
        **_settings(world),
        "reward.formula": text,
        "reward.constants": constants,
        "reward.values": {name: STANDARDS if name == "rho" else WEIGHTS for name in constants},
        "search.lifetimes": 300 if lab.full else 96,
        "search.confirm": 48,
        "search.explain": 0,
    }
    return lab.search(f"{world}-{reward.replace(' ', '-')}", PRESET, settings)


def _pick(run: StoredRun, reward: str) -> dict[str, Any]:
    """The best reward of the kind that was searched, which a control may have beaten."""
    text, constants = REWARDS[reward]
    best = run.candidates.dropna(subset=constants).sort_values("rank").iloc[0]
    formula = re.sub("|".join(constants), lambda name: wording.value(best[name[0]]), text)
    return {"formula": formula, **{key: best[key] for key in SETTINGS}}


def _compared(lab: Lab, world: str) -> tuple[StoredRun, dict[str, dict[str, Any]]]:
    """Each kind's best and the control retuned, by name, and their scores on the same lifetimes."""
    searches = {reward: _search(lab, world, reward) for reward in REWARDS}
    picks = {reward: _pick(run, reward) for reward, run in searches.items()}
    retuned = searches[ALL].summary["retuned"]
    picks["retuned"] = {"formula": retuned["formula"]}
    picks["retuned"] |= {key: retuned["learner"][key] for key in SETTINGS}
    settings = _settings(world) | {"reward.formula": "food"}  # With a formula, alpha may pass 1.
    run = lab.evaluate(f"{world}-claims", PRESET, settings, picks, lab.size(LIFETIMES))
    return run, picks


def _in_words(pick: Mapping[str, Any]) -> str:
    learner = (f"{key} {wording.value(pick[key])}" for key in SETTINGS)
    return f"{pick['formula']} at {', '.join(learner)}"


def _test(lab: Lab) -> Findings:
    found = Findings(
        "In each world, each kind of reward is raced over the grid of an independent study, with "
        "alpha and epsilon. Its winner is then scored on fresh lifetimes, which all kinds share."
    )
    gains = {}
    for world in WORLDS:
        run, picks = _compared(lab, world)
        fitness = {name: fitness_of(run, number) for number, name in enumerate(picks)}
        gains[world] = fitness[ALL].over(fitness["objective"])
        found.add(
            [run],
            Claim(
                f"{world}: agents with the two relative terms earn more",
                "above 1x",
                "Fitness under the best reward of all three parts, over that under the best "
                "objective one.",
                gains[world],
                MORE,
                note=_in_words(picks[ALL]),
            ),
            Claim(
                f"{world}: that gain survives retuning",
                "not tested; above 1.05x",
                "Fitness under the best reward of all three parts, over that of the control "
                "retuned: the objective reward plus a constant, with its learner searched.",
                fitness[ALL].over(fitness["retuned"]),
                SURVIVES,
                note=f"retuned is {_in_words(picks['retuned'])}",
            ),
            needs=[lab.lives(WORLDS[world])],
        )
        exactly = lab.lives(WORLDS[world], exactly=True)
        found.add([run], *_figures(world, fitness, picks), needs=[exactly])
        shown = {list(picks).index(name): name for name in (ALL, "retuned", "objective")}
        found.charts.append(figures.growth(run, shown, title=f"The {world} world"))
    compared = ("moving", "fixed")
    found.add(
        [f"{world}-claims" for world in compared],
        _most_when_changing(gains),
        needs=[lab.lives(WORLDS[world]) for world in compared],
    )
    return found


def _figures(
    world: str, fitness: Mapping[str, Sample], picks: Mapping[str, Any]
) -> Iterator[Claim]:
    for reward, figure in zip(REWARDS, INDEPENDENT[world], strict=True):
        yield Claim(
            f"{world}: the best {reward} reward scores as in an independent study",
            f"{figure:,} ±{REACH:.0%}",
            "Its mean fitness on fresh lifetimes. The study's figure is the highest of many means, "
            "so it runs high.",
            fitness[reward].mean(),
            Range(figure * (1 - REACH), figure * (1 + REACH)),
            unit="",
            note=_in_words(picks[reward]),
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
    citation=(
        'Dubey, Griffiths and Dayan (2022), "The pursuit of happiness: a reinforcement learning '
        'perspective on habituation and comparisons", PLOS Computational Biology.'
    ),
    background=(
        "A Q-learner in a 7x7 grid gains a meal for each step on the food. The food is fixed, or "
        "moving between corners, or makes the agent teleport. A reward has up to three parts: "
        "objective is the meal, expect is the meal less the action's value q, and compare is the "
        "meal less a standard, rho. The paper's own means were not found, so the figures are "
        "those of the repository m-petrowski/pain_rl."
    ),
    unpublished=(
        "the order in which the food moves, where a teleport may land, and the steps of alpha"
    ),
    presets=(PRESET,),
    test=_test,
    keys=("seed", "lifetime.steps", "search.lifetimes", "search.confirm"),
)
