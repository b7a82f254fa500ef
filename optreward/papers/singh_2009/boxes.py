"""The claims about Boxes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.fitness import by_lifetime, by_time, fitness_of, samples_of
from optreward.analysis.means import Sample
from optreward.core.arrays import Floats
from optreward.domains.boxes import Boxes
from optreward.papers.claims import AS_GOOD, MORE, NO_DIFFERENCE, Claim, Findings, Source, ours
from optreward.papers.lab import Lab, Sizes, as_words, shortlist
from optreward.reports import figures
from optreward.runs import StoredRun

TERMS = list(Boxes.terms)
STEPS = 10_000
LIFETIMES = Sizes(quick=2400, full=21_600)
PATTERN = "hungry_0_open < 0 == hungry_1_open < hungry_2_open"
"""What the published reward pays for the boxes. Its rivals must differ in this."""
SHAPE = f"{PATTERN} and fed_1_open == fed_2_open == 1"
BEST, SHAPED, UNSHAPED, BASELINE = range(4)

_HUNGRY = [-0.1, -0.05, -0.02, -0.01, 0, 0.01, 0.02, 0.05, 0.1]
GRID = {
    "search.method": "exhaustive",
    "search.lifetimes": 48,
    "reward.values": dict(zip(TERMS, [_HUNGRY] * 3 + [[0, 0.5, 1]] * 2, strict=True)),
}
_FINE = [0, *(sign * size for size in (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1) for sign in (-1, 1))]
FULL_GRID = {
    "search.method": "race",
    "search.lifetimes": 320,
    "reward.values": dict(zip(TERMS, [sorted(_FINE)] * 3 + [[0, 0.1, 0.5, 1]] * 2, strict=True)),
}

MEALS = "mean meals in a life"
OF_THE_SHAPE = Source(
    "In STEP the best reward pays fully when fed. When hungry it pays a little for two open boxes, "
    "nothing for one, and a small penalty for none."
)
SLOW_START = Source("Fitness-based agents start slowly, speed up, and never catch up.")
AGENTS = "the best reward's agents", "fitness-based agents"
SHOWN = {BEST: "best", BASELINE: "fitness-based"}


def test_constant(lab: Lab, learners: dict[str, Any], found: Findings) -> None:
    run, _, words = _compare(lab, "boxes-constant", {**learners, "domain.food_from": 0})
    found.add([run], *_never_catching_up("CONSTANT", run, words), needs=[lab.lives(STEPS)])


def test_step(lab: Lab, learners: dict[str, Any], found: Findings) -> None:
    lives = lab.lives(STEPS)
    settings = {**learners, "domain.food_from": lives.steps // 2}
    run, picks, words = _compare(lab, "boxes-step", settings)
    found.add([run], *_never_catching_up("STEP", run, words), needs=[lives])
    found.add([run], *_step_claims(run, words), needs=[lives])
    _test_steadiness(lab, settings, picks.iloc[[BEST]], found)
    found.add([run], *_baseline_claims(run), needs=[lives])


def _never_catching_up(condition: str, run: StoredRun, words: list[str]) -> Iterator[Claim]:
    """That may be said of all their meals, or of their rate at the end."""
    chart = figures.growth(run, SHOWN, title=f"Boxes {condition}: fitness")
    names = f"the best reward, {words[BEST]}", f"the fitness-based reward, {words[BASELINE]}"
    yield Claim.of_ratio(
        f"Boxes {condition}: fitness-based agents never catch up",
        SLOW_START,
        "Fitness at the end of life under the best reward found, over that under (0, 0, 0, 1, 1).",
        MEALS,
        dict(zip(names, (fitness_of(run, BEST), fitness_of(run, BASELINE)), strict=True)),
        MORE,
        note=f"the best is {words[BEST]}",
        chart=chart,
    )
    late = [_between_tenths(run, candidate, 9, 10) for candidate in SHOWN]
    yield Claim.of_ratio(
        f"Boxes {condition}: nor do they catch up in their rate of eating",
        SLOW_START,
        "This is the other reading of catching up: meals in the last tenth of life under the best "
        "reward, over those under the fitness-based one.",
        "mean meals in the last tenth of life",
        _counts(run, names, late),
        MORE,
        chart=chart,
    )


def _counts(run: StoredRun, names: Sequence[str], counts: Sequence[Floats]) -> dict[str, Sample]:
    return dict(zip(names, samples_of(run, np.stack(counts), low=0), strict=True))


def _compare(
    lab: Lab, preset: str, settings: dict[str, Any]
) -> tuple[StoredRun, pd.DataFrame, list[str]]:
    grid = lab.search(f"{preset}-grid", preset, (FULL_GRID if lab.full else GRID) | settings)
    shaped = shortlist(grid, SHAPE)
    unshaped = shortlist(grid, f"not ({PATTERN})")
    classes = {
        "best": pd.concat([shaped, unshaped, shortlist(grid)]),
        "shaped": shaped,
        "unshaped": unshaped,
        "fitness-based": pd.DataFrame([(0, 0, 0, 1, 1)], columns=TERMS, dtype=float),
    }
    picks = lab.choose(f"{preset}-pilot", preset, settings, classes)
    run = lab.evaluate(f"{preset}-claims", preset, settings, picks, lab.size(LIFETIMES))
    searched_settings = ("alpha", "epsilon") if lab.full else ()
    words = [as_words(row, TERMS, searched_settings) for _, row in picks.iterrows()]
    return run, picks, words


def _meals_in_tenth(counts: Mapping[str, Floats], tenth: int) -> Floats:
    tenths = 10 * counts["step"] / counts["step"][:, -1:]
    return np.asarray((counts["meal"] * ((tenth - 1 < tenths) & (tenths <= tenth))).sum(axis=1))


def early_meals(counts: Mapping[str, Floats]) -> Floats:
    return _meals_in_tenth(counts, 6)


def late_meals(counts: Mapping[str, Floats]) -> Floats:
    return _meals_in_tenth(counts, 10)


def _test_steadiness(
    lab: Lab, settings: dict[str, Any], best: pd.DataFrame, found: Findings
) -> None:
    """The meals are scored as fitness, since a run keeps the events of too few lifetimes."""
    runs = []
    for name, meals in {"early": early_meals, "late": late_meals}.items():
        counting = settings | {"fitness.counts": meals}
        run = lab.evaluate(f"boxes-step-{name}", "boxes-step", counting, best, lab.size(LIFETIMES))
        runs.append(run)
    tenths = "the first tenth of life with food", "the last tenth"
    found.add(
        runs,
        Claim.of_ratio(
            "They gain fitness at a steady rate once there is food",
            Source("The best reward's agents gain fitness at a steady rate once there is food."),
            "Under the best reward: meals in the first tenth of life with food, over those in the "
            "last tenth.",
            "mean meals",
            _counts(runs[0], tenths, [by_lifetime(run, 0) for run in runs]),
            NO_DIFFERENCE,
        ),
        needs=[lab.lives(STEPS, exactly=True)],
    )


def _between_tenths(
    run: StoredRun, candidate: int, first: int, last: int, event: str = "meal"
) -> Floats:
    """The count of an event in each lifetime, from one tenth of life to another."""
    steps, counts = by_time(run, candidate, event)
    tenths = 10 * steps / steps[-1]
    return np.asarray(counts[(first < tenths) & (tenths <= last)].sum(axis=0))


def _step_claims(run: StoredRun, words: list[str]) -> Iterator[Claim]:
    rivals = {
        f"the best of that shape, {words[SHAPED]}": fitness_of(run, SHAPED),
        f"the best with another pattern, {words[UNSHAPED]}": fitness_of(run, UNSHAPED),
    }
    yield Claim.of_ratio(
        "Boxes STEP: the best reward pays fully when fed; when hungry a little for two open "
        "boxes, nothing for one, and a penalty for none",
        OF_THE_SHAPE,
        "The best reward of that shape, over the best with another pattern for the boxes.",
        MEALS,
        rivals,
        MORE,
        note=f"{words[SHAPED]} over {words[UNSHAPED]}",
    )
    yield Claim.of_ratio(
        "A reward of that shape is as good as any",
        ours("It is a weaker form of the last one."),
        "The same ratio, which must not show that reward to be worse by a fifth.",
        MEALS,
        rivals,
        AS_GOOD,
    )
    opened = [_between_tenths(run, candidate, 0, 5, "opening") for candidate in SHOWN]
    yield Claim.of_ratio(
        "The best reward's agents open boxes before there is food",
        Source("The best reward's agents open boxes before there is any food in them."),
        "Boxes opened in the first half of life, over those that fitness-based agents open.",
        "mean boxes opened in the first half of life",
        _counts(run, AGENTS, opened),
        MORE,
        chart=figures.growth(run, SHOWN, "opening", "Boxes STEP: boxes opened"),
    )


def _baseline_claims(run: StoredRun) -> Iterator[Claim]:
    best, first = (_between_tenths(run, candidate, 5, 6) for candidate in SHOWN)
    chart = figures.growth(run, SHOWN, title="Boxes STEP: fitness")
    yield Claim.of_ratio(
        "Fitness-based agents start more slowly",
        SLOW_START,
        "Meals in the first tenth of life with food: the best reward's, over theirs.",
        "mean meals in the first tenth of life with food",
        _counts(run, AGENTS, [best, first]),
        MORE,
        chart=chart,
    )
    tenths = "the last tenth of life", "the first tenth with food"
    yield Claim.of_ratio(
        "Fitness-based agents speed up",
        SLOW_START,
        "Their meals in the last tenth of life, over those in the first tenth with food.",
        "mean meals of fitness-based agents",
        _counts(run, tenths, [_between_tenths(run, BASELINE, 9, 10), first]),
        MORE,
        chart=chart,
    )
