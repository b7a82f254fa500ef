"""The diagnoses of an evaluation as it stored them: their sentences, and the evidence."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from optreward.planning import comparisons
from optreward.reports import facts, wording
from optreward.reports.figures import Labels
from optreward.reports.sheets import Sheet
from optreward.reports.wording import number
from optreward.runs import StoredRun

MAX_ROWS = 24  # of terms, and of events

Diagnosis = dict[str, Any]
Rows = list[tuple[str, list[str]]]
"""Each row's heading, and a cell for each finalist."""

_HEADINGS = {
    "optimal_fitness": "fitness of a perfect learner",
    "tau": "agreement with fitness (tau)",
}


def _has_news(diagnosis: Diagnosis) -> bool:
    """In a simulator, there is nothing to say of a reward that trails no other."""
    trails = any((gap["mean"] or 0) < 0 for gap in diagnosis.get("differences", ()))
    is_only_compared = diagnosis.get("unsolved") == comparisons.UNSOLVED
    return trails or not is_only_compared


def _diagnoses(run: StoredRun, places: Iterable[int]) -> list[Diagnosis]:
    """The diagnoses of some candidates, or none unless each has one."""
    diagnoses = [run.summary["candidates"][place].get("diagnosis") for place in places]
    return diagnoses if all(diagnoses) else []


def sentences(run: StoredRun, labels: Labels) -> list[str]:
    """A sentence for each candidate, the finalists first, if they say more than the table does."""
    others = (place for place in range(len(run.summary["candidates"])) if place not in labels)
    diagnoses = _diagnoses(run, [*labels, *others])
    compared = len(diagnoses) > 1 and diagnoses[0].get("unsolved") == comparisons.UNSOLVED
    names_a_cause = any(diagnosis["cause"] for diagnosis in diagnoses)
    if compared or names_a_cause or facts.has_formulas(run):
        return [diagnosis["sentence"] for diagnosis in diagnoses if _has_news(diagnosis)]
    return []


def evidence(run: StoredRun, labels: Labels) -> Rows:
    """What happened under each finalist's reward, and what each term paid."""
    diagnoses = _diagnoses(run, labels)
    rows: Rows = []
    events = _means(diagnoses, "events")
    shown = [event for event in events if not _repeats_fitness(run, event)]
    for event in shown[:MAX_ROWS]:
        rows.append((re.sub("^term_", "amount of ", event), list(map(number, events[event]))))
    earned = _means(diagnoses, "earned")
    paid = [term for term in earned if any(earned[term])]
    for term in paid[:MAX_ROWS]:
        rows.append((f"reward from {term}", list(map(number, earned[term]))))
    for key, heading in _HEADINGS.items():
        values = [diagnosis[key] for diagnosis in diagnoses]
        if any(value is not None for value in values):
            rows.append((heading, list(map(number, values))))
    return rows


def _means(diagnoses: list[Diagnosis], key: str) -> dict[str, list[float | None]]:
    """By event or by term, its mean in each diagnosis."""
    tables = [diagnosis[key] or {} for diagnosis in diagnoses]
    names = dict.fromkeys(name for table in tables for name in table)
    return {name: [table.get(name) for table in tables] for name in names}


def _repeats_fitness(run: StoredRun, event: str) -> bool:
    """Whether an event is what fitness counts, but is known for only some of the lifetimes."""
    events = run.events
    if not len(events) or event not in events:
        return False
    is_partial = events["lifetime"].max() + 1 < run.finalists["n"].iloc[0]
    return bool(is_partial and (events[event] == events["fitness"]).all())


def differences(run: StoredRun, labels: Labels) -> Rows:
    """Each finalist's fitness less each other's."""
    diagnoses = _diagnoses(run, labels)
    if len(diagnoses) < 2:
        return []
    rows: Rows = []
    for other, label in labels.items():
        cells = []
        for place, diagnosis in zip(labels, diagnoses, strict=True):
            gap = diagnosis["differences"][other]
            if place == other:
                cells.append("")
            elif gap["mean"] is None:
                cells.append("-")
            else:
                cells.append(wording.difference(gap))
        rows.append((f"less {label}", cells))
    return rows


def sheet(run: StoredRun) -> Sheet | None:
    """The diagnoses unrounded, with a row for each candidate."""
    rows = []
    for place, candidate in enumerate(run.summary.get("candidates", ())):
        diagnosis = candidate.get("diagnosis")
        if not diagnosis:
            continue
        row = {"candidate": place, "name": candidate.get("name", "")}
        row |= {key: diagnosis[key] for key in ("cause", "optimal_fitness", "tau")}
        for key in ("events", "earned"):
            means = diagnosis[key] or {}
            row |= {f"{key}_{name}": mean for name, mean in means.items()}
        rows.append(row)
    if not rows:
        return None
    return Sheet("diagnosis", "Diagnosis", pd.DataFrame(rows).dropna(axis=1, how="all"))
