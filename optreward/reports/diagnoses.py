"""Why each reward of an evaluation did as it did, in sentences and in tables."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from optreward.planning import causes
from optreward.reports import wording
from optreward.reports.figures import Labels, name_of
from optreward.reports.sheets import Sheet
from optreward.reports.wording import number
from optreward.runs import Run

MAX_ROWS = 24  # of terms, and of events

Rows = list[tuple[str, list[str]]]
"""Each row's heading, and a cell for each finalist."""


def sentence(candidates: Sequence[Mapping[str, Any]], place: int, ceiling: float | None) -> str:
    candidate, name = candidates[place], name_of(candidates, place)
    name = name if candidate.get("name") else name.capitalize()
    found, reached = candidate["diagnosis"], wording.mean(candidate["fitness"])
    cause, optimal = found["cause"], number(found["optimal_fitness"])
    if candidate["diverged"] and cause != causes.MISALIGNED:
        return f"{name} has no fitness, since its lifetimes diverged or failed."
    if cause is None:
        why = found.get("unsolved", "this kind of problem cannot be solved")
        if "cannot be solved" in why and found["earned"]:
            why += ", and no fitter candidate shows what it pays for better behaviour"
        return f"{name} reaches {reached}. No cause is named, since {why}."
    if "compared_with" in found:
        other = name_of(candidates, found["compared_with"])
        if cause == causes.HARD:
            return (
                f"{name} seems hard to learn: an episode of the fitter agents of {other} would "
                "have earned more of this reward than one of its own did."
            )
        return (
            f"{name} seems misaligned: it would pay the fitter agents of {other} no more for an "
            f"episode than it pays its own. {_temptation(found['temptation'], 'They')}"
        )
    if cause == causes.MISALIGNED:
        told = f" {_temptation(found['temptation'], 'It would')}" if found["temptation"] else ""
        return (
            f"{name} is misaligned: even a perfect learner would reach only {optimal}, where "
            f"{number(ceiling)} is possible.{told}"
        )
    if cause == causes.HARD:
        return (
            f"{name} is hard to learn: a perfect learner would reach {optimal} under it, but these "
            f"agents reach {reached}."
        )
    if "exploring_fitness" in found:
        return (
            f"{name} works, but exploring is costly: its agents reach {reached}. A perfect learner "
            f"would reach {optimal}, or {number(found['exploring_fitness'])} if it acted at random "
            f"as often as they do (epsilon = {candidate['learner']['epsilon']:g})."
        )
    return f"{name} works: its agents reach {reached}, and a perfect learner would reach {optimal}."


def _temptation(found: Mapping[str, Any], who: str) -> str:
    if found["way"] == causes.DISCOUNT:
        return f"The cause is gamma = {found['gamma']:g}, which makes any learner short-sighted."
    if found["way"] == causes.INDIFFERENT:
        return "The reward does not tell fit behaviour from unfit."
    term, event = found["term"], found["event"]
    if found["way"] == causes.EARLY_END:
        by = f" by {event}," if event else ""
        why = f"to collect {term}" if found["pays"] else f"to avoid paying for {term}"
        when = f"after about {wording.count(round(found['steps']), 'step')}"
        return f"{who} seek an early end to each episode,{by} {when}, {why}."
    piling = f", piling up {event}" if event else ""
    if found["way"] == causes.LOOP:
        return f"{who} keep to a loop that pays {term}{piling}."
    return f"{who} hold back{piling and piling + ','} to avoid paying for {term}."


def _of(run: Run, keys: Iterable[int]) -> list[dict[str, Any]]:
    found = [run.summary["candidates"][key].get("diagnosis") for key in keys]
    return found if all(found) else []


def sentences(run: Run, labels: Labels) -> list[str]:
    """The finalists' come first. There are none unless some candidate has a cause or a formula."""
    others = (key for key in range(len(run.summary["candidates"])) if key not in labels)
    found = _of(run, [*labels, *others])
    telling = any(own["cause"] for own in found) or wording.has_formulas(run)
    return [own["sentence"] for own in found] if telling else []


def table(run: Run, labels: Labels) -> Rows:
    found, rows = _of(run, labels), Rows()
    for key, heading in (("events", "{}"), ("earned", "reward from {}")):
        names = dict.fromkeys(name for own in found for name in own[key] or ())
        means = {name: [(own[key] or {}).get(name) for own in found] for name in names}
        shown = [name for name in names if key == "events" or any(means[name])]
        for name in shown[:MAX_ROWS]:
            words = re.sub("^term_", "amount of ", name) if key == "events" else name
            rows.append((heading.format(words), list(map(number, means[name]))))
    for key, heading in (
        ("optimal_fitness", "fitness of a perfect learner"),
        ("tau", "agreement with fitness (tau)"),
    ):
        if any(own[key] is not None for own in found):
            rows.append((heading, [number(own[key]) for own in found]))
    return rows


def differences(run: Run, labels: Labels) -> Rows:
    """Each finalist's fitness less each other's."""
    if len(found := _of(run, labels)) < 2:
        return []

    def cell(own: dict[str, Any], other: int) -> str:
        gap = own["differences"][other]
        return "-" if gap["mean"] is None else wording.with_interval(gap)

    return [
        (
            f"less {label}",
            [
                "" if key == other else cell(own, other)
                for key, own in zip(labels, found, strict=True)
            ],
        )
        for other, label in labels.items()
    ]


def sheet(run: Run) -> Sheet | None:
    """The diagnoses unrounded, with a row for each candidate."""
    rows = []
    for place, candidate in enumerate(run.summary.get("candidates", ())):
        if own := candidate.get("diagnosis"):
            row = {"candidate": place, "name": candidate.get("name", "")}
            row |= {key: own[key] for key in ("cause", "optimal_fitness", "tau")}
            for key in ("events", "earned"):
                row |= {f"{key}_{name}": mean for name, mean in (own[key] or {}).items()}
            rows.append(row)
    return (
        Sheet("diagnosis", "Diagnosis", pd.DataFrame(rows).dropna(axis=1, how="all"))
        if rows
        else None
    )
