"""Birth-only against hand-shaped, evolved and searched rewards.

PredPreyGrass found that shaping lost in a different world, so this is no reproduction.
"""

from typing import Any

import pandas as pd

from optreward.analysis.means import Sample
from optreward.api.search import search
from optreward.ecology.keys import EVENT_TERMS
from optreward.ecology.settings import BIRTH_ONLY
from optreward.estimation.estimates import Estimates
from optreward.papers import worlds
from optreward.papers.claims import POSITIVE, Claim, Findings, Quantities, ours
from optreward.papers.lab import Lab
from optreward.papers.predpreygrass import lineages
from optreward.papers.predpreygrass.founders import USUAL
from optreward.reports import wording
from optreward.reports.sheets import Sheet

SHAPING = {"meal": 1.0, "wound": -1.0, "nearness": 0.1}
SHAPED = {**{term: {term: value} for term, value in SHAPING.items()}, "shaped": SHAPING}


def _paying(reward: dict[str, float]) -> dict[str, Any]:
    events = {f"domain.{term}_reward": reward.get(term, 0) for term in EVENT_TERMS}
    weights = {term: value for term, value in reward.items() if term not in EVENT_TERMS}
    if not weights:
        return events | {"domain.evaluation": False}
    return events | {"domain.founder_weights": weights}


def _searched(lab: Lab, steps: int) -> dict[str, float]:
    settings = {
        **worlds.LEARNER,
        "seed": lab.seed,
        "evolution.strategies": "L",
        "evolution.steps": steps,
        "search.lifetimes": lab.settings.get("search.lifetimes", 48 if lab.full else 6),
        "search.confirm": 12,
        "search.explain": 0,
    }
    spec = {"domain": {"name": "ecology"}, "search": {"method": "race"}}
    return dict(lab.run("search", search, spec, settings=settings).summary["best"]["reward"])


def test(lab: Lab, found: Findings) -> None:
    evolved = lineages.evolved(lab)
    size = worlds.trial_size(lab)
    sampled = lineages.weights_only(
        worlds.dealt(lab, worlds.survivors(evolved), size.replicates, each=1)
    )
    best = _searched(lab, size.steps)
    rewards = {"birth-only": BIRTH_ONLY}
    rewards |= {name: BIRTH_ONLY | shaping for name, shaping in SHAPED.items()}
    runs = {
        name: worlds.trial(lab, name, size, _paying(reward)) for name, reward in rewards.items()
    }
    runs["evolved"] = worlds.trial(lab, f"sampled-weights-{USUAL}", size, {}, sampled)
    runs["searched"] = worlds.trial(lab, "searched", size, _paying(best))
    births = {name: run.replicates["births"] for name, run in runs.items()}

    def samples_of(*names: str) -> dict[str, Sample]:
        sources = worlds.sources_of(sampled) if "evolved" in names else None
        samples = dict(zip(births, worlds.samples(births.values(), sources), strict=True))
        return {name: samples[name] for name in names}

    def lead(first: str, second: str) -> Estimates:
        ahead, behind = samples_of(first, second).values()
        return ahead.minus(behind).mean()

    how = f"{size} under L for each reward, with random action networks"
    winner = ", ".join(f"{term} {wording.value(value)}" for term, value in best.items() if value)
    claims = [
        (
            "Birth-only beats each hand-shaped reward",
            ours("It reports as much only for another world, with other learners."),
            ["birth-only", *SHAPED],
        ),
        ("Evolved rewards beat birth-only", ours(), ["evolved", "birth-only"]),
        ("A searched reward beats birth-only", ours(), ["searched", "birth-only"]),
        ("A searched reward beats evolved ones", ours(), ["searched", "evolved"]),
    ]
    paid = (
        "Birth-only pays 10 a birth. Meal adds 1 a meal, wound -1 a wound, nearness 0.1 times the "
        f"nearness of food, and shaped all three. Searched pays {winner or 'nothing'}."
    )
    measure = f"The lead in births; of several, the lowest. {how}. {paid}"
    for claim, source, (first, *others) in claims:
        leads = Estimates.join(lead(first, other) for other in others)
        quantities = Quantities.of("mean births in a world", samples_of(first, *others))
        behind = [runs[name] for name in (first, *others)]
        needs = [worlds.tried_enough(size)]
        sample = "worlds"
        if "evolved" in (first, *others):
            needs.append(worlds.evolved_enough(evolved))
            sample = "evolved worlds"
        found.add(
            behind,
            Claim(claim, source, measure, leads, POSITIVE, " births", quantities=quantities),
            needs=needs,
            sample=sample,
        )
    rows = []
    for name, run in runs.items():
        lasted = ~run.replicates["extinct"]
        row = {"reward": name, "births": births[name].mean(), "%_lasted": 100 * lasted.mean()}
        if name != "birth-only":
            row |= worlds.columns("over_birth_only", lead(name, "birth-only"))
        rows.append(row)
    note = (
        f"{how}. {paid} The lead of the evolved rewards counts each evolved world once, so it is "
        "not quite the difference of the two means of births."
    )
    found.sheets.append(Sheet("rewards", "Births, by reward", pd.DataFrame(rows), note))
