"""Sorg, Singh and Lewis (2010): a planner that learns its reward by gradient, in one lifetime."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.fitness import by_time, fitness_of, mean_of
from optreward.core.arrays import Floats
from optreward.estimation.estimates import Estimates
from optreward.papers.claims import (
    FAR_MORE,
    MORE,
    NO_DIFFERENCE,
    Claim,
    Findings,
    Quantities,
    Source,
    about,
    ours,
)
from optreward.papers.lab import Lab, Paper, Sizes, Study
from optreward.papers.worlds import columns
from optreward.reports.charts import COLOURS, Chart, ChartAxis
from optreward.reports.sheets import Sheet
from optreward.runs import StoredRun

STEPS = 5000
RATE = "worms a step, in the last fifth of life"
DEPTHS = range(7)
PUBLISHED_ALPHA = 7e-4  # with the worm hidden
ALPHAS = (1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, PUBLISHED_ALPHA, 3e-3, 1e-2)
BETAS = (0, 0.4, 0.7, 0.9, 0.95, 0.99)
WEIGHTS = (-1, -0.1, -0.01, 0, 0.01, 0.1, 1)  # of each recency, in a fixed reward
SHORTLIST = 4
IN_VIEW_LIFETIMES = Sizes(quick=48, full=600)
HIDDEN_LIFETIMES = Sizes(quick=48, full=2400)
PUBLISHED, TUNED, SEARCHED, FITNESS_BASED = range(4)  # the candidates, with the worm hidden

FIXED = {"worm": 1.0, "constant": 0.0, "alpha": 0.0, "beta": 0.0}
NO_RECENCY = {"recency": 0.0, "action_recency": 0.0}
ADAPTING = [FIXED | {"alpha": alpha, "beta": beta} for alpha in ALPHAS for beta in BETAS]
IN_VIEW = {"learner.adapts": "table"}
HIDDEN = {"domain.hidden": True, "reward.features": list(NO_RECENCY)}


def late_rate(counts: Mapping[str, Floats]) -> Floats:
    """Worms a step in the last fifth of life."""
    ends = counts["step"]
    late = ends > 0.8 * ends[:, -1:]
    steps = np.diff(ends, prepend=0)
    return np.asarray((counts["meal"] * late).sum(axis=1) / (steps * late).sum(axis=1))


def _best(
    lab: Lab, name: str, settings: Mapping[str, Any], classes: Mapping[Any, list[dict[str, Any]]]
) -> pd.DataFrame:
    """Each class's best candidate: all get a few lifetimes, and its leaders six times as many."""
    few = lab.settings.get("search.lifetimes", 20 if lab.full else 2)
    brief = lab.with_settings({**lab.settings, "search.lifetimes": few})
    longer = lab.with_settings({**lab.settings, "search.lifetimes": 6 * few})
    tables = {label: pd.DataFrame(rows) for label, rows in classes.items()}
    every = pd.concat(tables.values()).drop_duplicates()
    scored = brief.trial(f"{name}-all", "foraging", settings, every, 2).candidates
    leaders = {
        label: scored.merge(rows).nlargest(SHORTLIST, "mean")[list(rows)]
        for label, rows in tables.items()
    }
    return longer.choose(f"{name}-leaders", "foraging", settings, leaders)[list(every)]


def _rate(run: StoredRun, candidate: int) -> Estimates:
    return fitness_of(run, candidate).mean().within(0, 1)


def _settings_of(row: Any) -> str:
    return f"alpha {row['alpha']:g}, beta {row['beta']:g}"


def _test_in_view(lab: Lab, found: Findings) -> None:
    settings = {**IN_VIEW, "fitness.counts": late_rate}
    classes = {depth: [row | {"depth": depth} for row in ADAPTING] for depth in DEPTHS}
    best = _best(lab, "in-view", settings, classes)
    runs = {}
    rows = []
    for depth in DEPTHS:
        adapted = best.loc[depth].to_dict() | {"name": "adapted"}
        fixed = {**FIXED, "depth": depth, "name": "fixed"}
        lifetimes = lab.size(IN_VIEW_LIFETIMES)
        run = lab.evaluate(f"in-view-{depth}", "foraging", settings, [adapted, fixed], lifetimes)
        rates = columns("adapted", _rate(run, 0)) | columns("fixed", _rate(run, 1))
        rows.append({"depth": depth, **rates, "settings": _settings_of(adapted)})
        runs[depth] = run
    table = pd.DataFrame(rows)
    found.sheets.append(Sheet("in-view", "The late rate in full view", table))
    chart = Chart("In full view", ChartAxis("planning depth"), ChartAxis("late rate", include=[0]))
    for colour, name in zip(COLOURS, ("adapted", "fixed"), strict=False):
        curve = table.rename(columns={name: "mean", f"{name}_low": "low", f"{name}_high": "high"})
        chart.add_estimates(table["depth"], curve, colour, name)

    deepest = runs.pop(DEPTHS[-1])
    for depth, run in runs.items():
        claim = Claim.of_ratio(
            f"In full view, adapting the reward helps at depth {depth}",
            Source("With the worm in view, adapting the reward helps at every depth below 6."),
            "The late rate with an adapted table, over that with the fixed reward.",
            RATE,
            {"the adapted reward": fitness_of(run, 0), "the fixed reward": fitness_of(run, 1)},
            MORE,
            note=table["settings"][depth],
            chart=chart,
        )
        found.add([run], claim, needs=[lab.lives(STEPS)])
    claim = Claim(
        "In full view, depth 6 reaches about 0.15 worms a step",
        Source("It plots the rate at depth 6, with the worm in view.", "about 0.15 worms a step"),
        "The late rate, reward fixed.",
        _rate(deepest, 1),
        about(0.15),
        unit="",
        quantities=Quantities(RATE, {"the fixed reward": _rate(deepest, 1)}),
        chart=chart,
    )
    found.add([deepest], claim, needs=[lab.lives(STEPS, exactly=True)])


def _hidden(lab: Lab, depth: int, found: Findings) -> list[dict[str, Any]]:
    """Test the claims at one depth, and give a table's row for each kind of reward."""
    settings = {**HIDDEN, "fitness.counts": late_rate, "learner.depth": depth}
    adapting = [row | NO_RECENCY for row in ADAPTING]
    pairs = itertools.product(WEIGHTS, WEIGHTS)
    classes = {
        "PGRD as published": [row for row in adapting if row["alpha"] == PUBLISHED_ALPHA],
        "PGRD, tuned": adapting,
        "searched and fixed": [FIXED | dict(zip(NO_RECENCY, pair, strict=True)) for pair in pairs],
    }
    best = _best(lab, f"hidden-{depth}", settings, classes)
    best.loc["fitness-based"] = pd.Series(FIXED | NO_RECENCY)
    run = lab.evaluate(f"hidden-{depth}", "foraging", settings, best, lab.size(HIDDEN_LIFETIMES))
    searched = best.iloc[SEARCHED]
    notes = [
        _settings_of(best.iloc[PUBLISHED]),
        _settings_of(best.iloc[TUNED]),
        f"recency {searched['recency']:g}, action_recency {searched['action_recency']:g}",
        "",
    ]

    x = ChartAxis("learning step", include=[0])
    chart = Chart(f"The worm hidden, depth {depth}", x, ChartAxis("worms a step", include=[0]))
    rows = []
    for candidate, (label, note) in enumerate(zip(best.index, notes, strict=True)):
        steps, meals = by_time(run, candidate, "meal")
        ends = np.unique(np.linspace(0, len(steps) - 1, 21).astype(int)[1:])
        eaten = np.diff(meals.cumsum(axis=0)[ends], axis=0, prepend=0)  # [stretch, lifetime]
        rates = eaten / np.diff(steps[ends], prepend=0)[:, None]
        curve = mean_of(run, rates, low=0).within(0, 1)
        chart.add_estimates(steps[ends], curve._asdict(), COLOURS[candidate], label)
        whole = columns("worms", mean_of(run, meals.sum(axis=0), low=0))
        late = columns("late_rate", _rate(run, candidate))
        rows.append({"depth": depth, "reward": label, **late, **whole, "settings": note})
    _hidden_claims(lab, run, f"Hidden, depth {depth}:", notes, chart, found)
    return rows


def _hidden_claims(
    lab: Lab, run: StoredRun, where: str, notes: list[str], chart: Chart, found: Findings
) -> None:
    says = "With the worm hidden, recency features do far better than the fitness-based reward."
    size = Claim(
        f"{where} recency features reach about 0.08 worms a step",
        Source(says, "about 0.08 worms a step"),
        "The late rate. The rules that the paper leaves open were picked because they fit "
        "this figure, so a match in size is weak evidence.",
        _rate(run, PUBLISHED),
        about(0.08),
        unit="",
        note=notes[PUBLISHED],
        quantities=Quantities(RATE, {"PGRD as published": _rate(run, PUBLISHED)}),
        chart=chart,
    )
    gain = Claim.of_ratio(
        f"{where} that is far more than the fitness-based reward",
        Source(says),
        "The ratio of the late rates.",
        RATE,
        {
            "PGRD as published": fitness_of(run, PUBLISHED),
            "the fitness-based reward": fitness_of(run, FITNESS_BASED),
        },
        FAR_MORE,
        chart=chart,
    )
    against_search = Claim.of_ratio(
        f"{where} PGRD does as well as a fixed reward searched at the same cost",
        ours(),
        f"PGRD's late rate over the fixed reward's. One is the best of {len(ADAPTING)} pairs "
        f"of alpha and beta, the other of {len(WEIGHTS) ** 2} rewards, found in the same way.",
        RATE,
        {"PGRD, tuned": fitness_of(run, TUNED), "searched and fixed": fitness_of(run, SEARCHED)},
        NO_DIFFERENCE,
        note=f"{notes[TUNED]}; against {notes[SEARCHED]}",
        chart=chart,
    )
    found.add([run], size, needs=[lab.lives(STEPS, exactly=True)])
    found.add([run], gain, against_search, needs=[lab.lives(STEPS)])


def _test_hidden(lab: Lab, found: Findings) -> None:
    table = pd.DataFrame([row for depth in (2, 6) for row in _hidden(lab, depth, found)])
    found.sheets.append(Sheet("hidden", "The worm hidden: late, and in a whole life", table))


PAPER = Paper(
    citation=(
        'Sorg, Singh and Lewis (2010), "Reward design via online gradient ascent", NeurIPS 23.'
    ),
    background=(
        "An agent hunts a worm in three corridors, in full view or hidden until reached, and "
        "plans ahead only to some depth. PGRD adapts its reward during life, at the rate alpha "
        "along a trace that fades by beta. Recency features pay for what it has not tried lately."
    ),
    method=lambda lab: (
        "The late rate is worms a step in the last fifth of life. Alpha and beta, and the fixed "
        "rewards, are chosen on two sets of lifetimes, and claims are tested on a third. The "
        "published figures are read roughly off plots."
    ),
    unpublished=(
        "the model of untried actions, how recency is counted while planning, and the best beta"
    ),
    presets=("foraging",),
    studies={"in-view": Study(_test_in_view, 7), "hidden": Study(_test_hidden, 6)},
    keys=("seed", "domain.slip", "lifetime.steps", "search.lifetimes", "search.confirm"),
)
