"""Dubey, Griffiths and Dayan (2022): rewards that compare with expectations and standards."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from optreward.analysis.fitness import fitness_of
from optreward.analysis.means import Sample, difference, interval
from optreward.estimation.estimates import Estimates
from optreward.papers.claims import (
    MORE,
    POSITIVE,
    Claim,
    Findings,
    Quantities,
    Range,
    Source,
    about,
    ours,
)
from optreward.papers.lab import Lab, Paper, Sizes, Study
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
MEALS = "mean meals in a life"
EARN_MORE = Source(
    "Agents whose reward has the two relative parts earn more objective reward, and most of all "
    "when the world changes."
)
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


def _fitness(lab: Lab, world: str) -> tuple[StoredRun, dict[str, Any], dict[str, Sample]]:
    run, picks = _compared(lab, world)
    return run, picks, {name: fitness_of(run, number) for number, name in enumerate(picks)}


def _test_world(world: str, lab: Lab, found: Findings) -> None:
    run, picks, fitness = _fitness(lab, world)
    shown = {list(picks).index(name): name for name in (ALL, "retuned", "objective")}
    chart = figures.growth(run, shown, title=f"The {world} world")

    def all_three_and(other: str) -> dict[str, Sample]:
        return {f"{name}: {_in_words(picks[name])}": fitness[name] for name in (ALL, other)}

    found.add(
        [run],
        Claim.of_ratio(
            f"{world}: agents with the two relative terms earn more",
            EARN_MORE,
            "Fitness under the best reward of all three parts, over that under the best "
            "objective one.",
            MEALS,
            all_three_and("objective"),
            MORE,
            note=_in_words(picks[ALL]),
            chart=chart,
        ),
        Claim.of_ratio(
            f"{world}: that gain survives retuning",
            ours("Such a reward is Q-learning from the meal plus a constant, at other settings."),
            "Fitness under the best reward of all three parts, over that of the control "
            "retuned: the objective reward plus a constant, with its learner searched.",
            MEALS,
            all_three_and("retuned"),
            SURVIVES,
            note=f"retuned is {_in_words(picks['retuned'])}",
            chart=chart,
        ),
        needs=[lab.lives(WORLDS[world])],
    )
    exactly = lab.lives(WORLDS[world], exactly=True)
    found.add([run], *_figures(world, fitness, picks), needs=[exactly])


def _figures(
    world: str, fitness: Mapping[str, Sample], picks: Mapping[str, Any]
) -> Iterator[Claim]:
    for reward, figure in zip(REWARDS, INDEPENDENT[world], strict=True):
        yield Claim(
            f"{world}: the best {reward} reward scores as in an independent study",
            Source(
                "The paper's own mean was not found, so the source here is m-petrowski/pain_rl.",
                f"{figure:,} meals",
            ),
            "Its mean fitness on fresh lifetimes. The study's figure is the highest of many means, "
            "so it runs high.",
            fitness[reward].mean(),
            about(figure),
            unit="",
            note=_in_words(picks[reward]),
            quantities=Quantities.of(MEALS, {_in_words(picks[reward]): fitness[reward]}),
        )


def _test_change(lab: Lab, found: Findings) -> None:
    """A larger gain may be a larger ratio, or more meals a step."""
    ratios = {}
    extras = {}
    compared = {"moving": "where the food moves", "fixed": "where it is fixed"}
    for world, where in compared.items():
        _, _, fitness = _fitness(lab, world)
        ratios[where] = fitness[ALL].over(fitness["objective"])
        extra = fitness[ALL].minus(fitness["objective"]).mean()
        steps = lab.lives(WORLDS[world]).steps
        extras[where] = interval(extra.mean / steps, extra.low / steps, extra.high / steps, extra.n)
    combined = "The two worlds' intervals are combined as if independent."
    found.add(
        [f"{world}-claims" for world in compared],
        Claim(
            "The gain is larger when the world changes",
            EARN_MORE,
            "The ratio by which all three parts beat the objective reward where the food moves, "
            f"over that where it is fixed. {combined}",
            _ratio_of(*ratios.values()),
            MORE,
            quantities=Quantities("all three parts over the objective reward", ratios),
        ),
        Claim(
            "The gain is larger when the world changes, also in meals a step",
            EARN_MORE,
            "This is the other reading of a larger gain: the meals a step that all three parts add "
            f"where the food moves, less those that they add where it is fixed. {combined}",
            difference(*extras.values()),
            POSITIVE,
            " meals a step",
            quantities=Quantities("meals a step that all three parts add", extras),
        ),
        needs=[lab.lives(WORLDS[world]) for world in compared],
    )


def _ratio_of(first: Estimates, second: Estimates) -> Estimates:
    """Of two independent estimates above 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = first.mean / second.mean
        below = np.hypot(np.log(first.mean / first.low), np.log(second.high / second.mean))
        above = np.hypot(np.log(first.high / first.mean), np.log(second.mean / second.low))
    return interval(ratio, ratio * np.exp(-below), ratio * np.exp(above), first.n)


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
    method=lambda lab: (
        "In each world, each kind of reward is raced over the grid of an independent study, with "
        "alpha and epsilon. Its winner is then scored on fresh lifetimes, which all kinds share."
    ),
    unpublished=(
        "the order in which the food moves, where a teleport may land, and the steps of alpha"
    ),
    presets=(PRESET,),
    studies={
        **{world: Study(partial(_test_world, world), 6) for world in WORLDS},
        "change": Study(_test_change, 2),
    },
    keys=("seed", "lifetime.steps", "search.lifetimes", "search.confirm"),
)
