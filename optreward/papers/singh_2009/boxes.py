"""The claims about Boxes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.fitness import by_lifetime, by_time, fitness_of, ratio_of
from optreward.core.arrays import Floats
from optreward.domains.boxes import Boxes
from optreward.estimation.estimates import Estimates
from optreward.papers.claims import AS_GOOD, MORE, NO_DIFFERENCE, Claim, Findings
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


def test(lab: Lab, learners: dict[str, Any], found: Findings) -> None:
    lives = lab.lives(STEPS)
    for condition, food_from in (("CONSTANT", 0), ("STEP", lives.steps // 2)):
        settings = {**learners, "domain.food_from": food_from}
        run, picks, words = _compare(lab, f"boxes-{condition.lower()}", settings)
        found.add(
            [run],
            Claim(
                f"Boxes {condition}: fitness-based agents never catch up",
                "above 1x",
                "Fitness at the end of life under the best reward found, over that under "
                "(0, 0, 0, 1, 1).",
                fitness_of(run, BEST).over(fitness_of(run, BASELINE)),
                MORE,
                note=f"the best is {words[BEST]}",
            ),
            needs=[lives],
        )
        shown = {BEST: "best", BASELINE: "fitness-based"}
        found.charts.append(figures.growth(run, shown, title=f"Boxes {condition}: fitness"))
    found.add([run], *_step_claims(run, words), needs=[lives])
    _test_steadiness(lab, settings, picks.iloc[[BEST]], found)
    found.add([run], *_baseline_claims(run), needs=[lives])
    found.charts.append(figures.growth(run, shown, "opening", "Boxes STEP: boxes opened"))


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
    early, late = (by_lifetime(run, 0) for run in runs)
    found.add(
        runs,
        Claim(
            "They gain fitness at a steady rate once there is food",
            "0.8x to 1.25x",
            "Under the best reward: meals in the first tenth of life with food, over those in the "
            "last tenth.",
            ratio_of(runs[0], early, late),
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
    def ratio(above: int, below: int) -> Estimates:
        return fitness_of(run, above).over(fitness_of(run, below))

    yield Claim(
        "Boxes STEP: the best reward pays fully when fed; when hungry a little for two open "
        "boxes, nothing for one, and a penalty for none",
        "above 1x",
        "The best reward of that shape, over the best with another pattern for the boxes.",
        ratio(SHAPED, UNSHAPED),
        MORE,
        note=f"{words[SHAPED]} over {words[UNSHAPED]}",
    )
    yield Claim(
        "A reward of that shape is as good as any",
        "above 0.8x",
        "The same ratio, which must not show that reward to be worse by a fifth.",
        ratio(SHAPED, UNSHAPED),
        AS_GOOD,
    )
    yield Claim(
        "The best reward's agents open boxes before there is food",
        "above 1x",
        "Boxes opened in the first half of life, over those that fitness-based agents open.",
        ratio_of(
            run,
            _between_tenths(run, BEST, 0, 5, "opening"),
            _between_tenths(run, BASELINE, 0, 5, "opening"),
        ),
        MORE,
    )


def _baseline_claims(run: StoredRun) -> Iterator[Claim]:
    yield Claim(
        "Fitness-based agents start more slowly",
        "above 1x",
        "Meals in the first tenth of life with food: the best reward's, over theirs.",
        ratio_of(run, _between_tenths(run, BEST, 5, 6), _between_tenths(run, BASELINE, 5, 6)),
        MORE,
    )
    yield Claim(
        "Fitness-based agents speed up",
        "above 1x",
        "Their meals in the last tenth of life, over those in the first tenth with food.",
        ratio_of(run, _between_tenths(run, BASELINE, 9, 10), _between_tenths(run, BASELINE, 5, 6)),
        MORE,
    )
