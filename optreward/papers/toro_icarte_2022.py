"""Toro Icarte, Klassen, Valenzano and McIlraith (2022): learning with reward machines.

The published Office runs have a fault: in a task's last stage, a decoration pays the 1. It is
written here as data, and the claims are put to Office without it too.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr

from optreward.analysis.means import interval
from optreward.core.arrays import Floats
from optreward.core.errors import InputError
from optreward.estimation.estimates import LEVEL, Estimates
from optreward.kinds.capabilities import HasMachines
from optreward.kinds.registry import resolve
from optreward.machines.machine import Machine
from optreward.papers.claims import POSITIVE, Claim, Findings, Length, Quantities, Range, Source
from optreward.papers.lab import Lab, Paper, Sizes, Study
from optreward.papers.worlds import columns
from optreward.reports.charts import COLOURS, WIDE, Chart, ChartAxis
from optreward.reports.sheets import Sheet

LEARNERS = {"Q": "q-learning", "CRM": "crm", "HRM": "hrm"}
NAMES = [f"{name}{shaped}" for name in LEARNERS for shaped in ("", " shaped")]

OFFICE = {
    20_000: (0.04, 0.07, 0.28, 0.40, 0.54, 0.01),
    50_000: (0.07, 0.31, 1.00, 1.00, 0.94, 0.93),
    99_000: (0.37, 0.71, 1.00, 1.00, 0.93, 0.93),
}
CRAFT = {
    500_000: (0.01, 0.01, 0.31, 0.40, 0.87, 0.73),
    1_990_000: (0.01, 0.04, 1.00, 1.00, 0.88, 0.88),
}
"""The published medians, by step, in the order of `NAMES`."""


class _Setting(NamedTuple):
    title: str
    preset: str
    settings: Mapping[str, Any]
    lifetimes: Sizes
    published: Mapping[int, Sequence[float]]
    tolerance: float | None  # None where the published figures are of another world


def with_fault(task: Machine) -> Machine:
    edges = [
        edge._replace(formula=f"{edge.formula}|n") if edge.reward == 1 else edge
        for edge in task.edges
    ]
    return Machine(edges, task.initial, task.terminal)


def _given_tasks(lab: Lab) -> dict[str, Any]:
    named = {key: value for key, value in lab.settings.items() if key == "domain.tasks"}
    if named and len(lab.parts) > 1:
        raise InputError("domain.tasks is for one domain. Add --part office or --part craft.")
    return named


def _test_office(lab: Lab, found: Findings) -> None:
    named = _given_tasks(lab)
    office = resolve("office", named)
    usual = {"lifetime.window": 400, **named}
    sizes = Sizes(quick=60, full=960)
    assert isinstance(office, HasMachines)
    faulty = usual | {"domain.tasks": list(map(with_fault, office.machines({})["tasks"]))}
    _test(lab, _Setting("Office with the fault", "office", faulty, sizes, OFFICE, 0.03), found)
    _test(lab, _Setting("Office as intended", "office", usual, sizes, OFFICE, None), found)


def _test_craft(lab: Lab, found: Findings) -> None:
    maps = {key: value for key, value in lab.settings.items() if key == "domain.maps"}
    usual = {"lifetime.window": 1000, "lifetime.bins": 200, **_given_tasks(lab)}
    usual |= maps or {"domain.generated": 10}
    title = "Craft" if maps else "Craft on generated maps"
    _test(lab, _Setting(title, "craft", usual, Sizes(quick=20, full=500), CRAFT, 0.05), found)


def _test(lab: Lab, setting: _Setting, found: Findings) -> None:
    first = len(lab.runs)
    paces = _paces(lab, setting)
    _claims(setting, paces, dict(zip(LEARNERS, lab.runs[first:], strict=True)), found)


def _paces(lab: Lab, setting: _Setting) -> dict[str, pd.DataFrame]:
    """By learner, [lifetime, step]."""
    # Its settings already say what the user set of the domain.
    changes = {key: value for key, value in lab.settings.items() if not key.startswith("domain.")}
    lab = lab.with_settings(changes)
    paces = []
    for learner in LEARNERS.values():
        settings = {**setting.settings, "learner.name": learner, "learner.shaping": [False, True]}
        name = f"{setting.title} {learner}".lower().replace(" ", "-")
        events = lab.evaluate(
            name, setting.preset, settings, None, lab.size(setting.lifetimes)
        ).events
        paces += [
            rows.pivot(index="lifetime", columns="step", values="pace")
            for _, rows in events.groupby("candidate")
        ]
    return dict(zip(NAMES, paces, strict=True))


def median_of(values: Floats) -> Estimates:
    """The median, between two order statistics. That assumes nothing of the distribution."""
    ordered = np.sort(values)
    n = len(values)
    outside = np.count_nonzero(bdtr(np.arange(n), n, 0.5) <= (1 - LEVEL) / 2)
    low, high = (ordered[outside - 1], ordered[-outside]) if outside else (np.nan, np.nan)
    return interval(np.median(ordered), low, high, n)


def _claims(
    setting: _Setting, paces: Mapping[str, pd.DataFrame], runs: Mapping[str, str], found: Findings
) -> None:
    def behind(*names: str) -> list[str]:
        return list(dict.fromkeys(runs[name.split()[0]] for name in names))

    def pace_at(name: str, step: int) -> Floats:
        """Each lifetime's pace at a step, or NaN if the user's lifetimes have no such step."""
        return paces[name].reindex(columns=[step])[step].to_numpy()

    def reaching(step: int) -> list[Length]:
        """What follows a step has no effect on the pace there."""
        return [Length("lives", min(int(paces["Q"].columns.max()), step), step)]

    chart = _chart(setting, paces)
    size = f"{len(paces['Q']):,} lifetimes"
    rows = []
    for step, published in setting.published.items():
        row: dict[str, float] = {"step": step}
        for name, figure in zip(NAMES, published, strict=True):
            measured = median_of(pace_at(name, step))
            row |= columns(name, measured)
            if setting.tolerance:
                as_published = Claim(
                    f"{setting.title}: {name} at step {step:,}",
                    Source(f"It plots the median pace of {name}.", f"{figure:.2f}"),
                    f"The median pace of {size}.",
                    measured,
                    Range(figure - setting.tolerance, figure + setting.tolerance),
                    unit="",
                    quantities=Quantities("median pace", {name: measured}),
                    chart=chart,
                )
                found.add(behind(name), as_published, needs=reaching(step))
        rows.append(row)

    early, *_, late = setting.published
    leads = {
        "CRM beats Q": ("CRM", "Q", late),
        "HRM beats Q": ("HRM", "Q", late),
        "HRM starts faster than CRM": ("HRM", "CRM", early),
        "HRM settles below CRM": ("CRM", "HRM", late),
        "shaping helps Q": ("Q shaped", "Q", late),
        "shaping slows HRM": ("HRM", "HRM shaped", early),
    }
    for claim, (first, second, step) in leads.items():
        measure = f"The median of {first}'s pace less {second}'s, at step {step:,} of {size}."
        lead = median_of(pace_at(first, step) - pace_at(second, step))
        medians = {name: median_of(pace_at(name, step)) for name in (first, second)}
        tested = Claim(
            f"{setting.title}: {claim}",
            Source(f"In its plots, {first} is ahead of {second} at step {step:,}."),
            measure,
            lead,
            POSITIVE,
            unit="",
            quantities=Quantities(f"median pace at step {step:,}", medians),
            chart=chart,
        )
        found.add(behind(first, second), tested, needs=reaching(step))

    name = setting.title.lower().replace(" ", "-")
    found.sheets.append(
        Sheet(name, f"{setting.title}: median pace", pd.DataFrame(rows), f"{size}.")
    )


def _chart(setting: _Setting, paces: Mapping[str, pd.DataFrame]) -> Chart:
    x = ChartAxis("learning step", include=[0])
    y = ChartAxis("pace", include=[0, 1])
    chart = Chart(f"{setting.title}: medians and quartiles", x, y, width=WIDE, height=340)
    published_figures = setting.published if setting.tolerance else {}
    for number, name in enumerate(NAMES):
        colour = COLOURS[number]
        curve = paces[name].quantile([0.25, 0.5, 0.75]).set_axis(["low", "mean", "high"]).T
        chart.add_estimates(curve.index, curve, colour, name)
        for step, published in published_figures.items():
            chart.add("dots", step, published[number], colour)
    if published_figures:
        chart.title += "; dots are published"
    return chart


PAPER = Paper(
    citation=(
        'Toro Icarte, Klassen, Valenzano and McIlraith (2022), "Reward machines: exploiting '
        'reward function structure in reinforcement learning", JAIR 73.'
    ),
    background=(
        "Tasks in two gridworlds, Office and Craft, are given as reward machines. Q is plain "
        "Q-learning, CRM learns for every state of every machine at once, and HRM learns an "
        "option for each edge. Shaped adds a reward worked out from the machine. The published "
        "Office runs have a fault: in a task's last stage, stepping on a decoration pays as if "
        "the task were done."
    ),
    method=lambda lab: (
        "Pace is an episode's reward a step, over that ratio's mean for the optimal policy at "
        "epsilon 0.1, averaged over the last 400 episodes (Craft: 1,000). Each figure is its "
        "median over lifetimes. All learners live the same lifetimes."
    ),
    unpublished="the noise in its medians of 60 runs; Craft's figures are for its own ten maps",
    presets=("office", "craft"),
    studies={"office": Study(_test_office, 30), "craft": Study(_test_craft, 18)},
    keys=("seed", "lifetime.steps", "search.confirm", "domain.maps", "domain.tasks"),
)
