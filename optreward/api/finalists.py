"""The few candidates that a report shows in depth, and the tables that it shows them from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from optreward.api.driver import Driver
from optreward.api.study import Study
from optreward.core.estimates import Floats, Standings
from optreward.core.problem import Arrays, Unit
from optreward.rewards.space import Space
from optreward.runs.folder import Folder

MAX_FINALISTS = 8
DETAILED_LIFETIMES = 2400  # the first so many keep their counts by time bin and their policy


class Finalists(NamedTuple):
    candidates: Floats
    purpose: str
    fitness: Floats  # [candidate, lifetime]
    detail: Arrays | None


def follow(driver: Driver, candidates: Floats, purpose: str, lifetimes: int) -> Finalists:
    """Score a few candidates, keeping every lifetime's fitness and the detail of the first."""
    split = min(lifetimes, DETAILED_LIFETIMES)
    units = [Unit(candidates, purpose, range(split), detailed=True)]
    if lifetimes > split:
        units.append(Unit(candidates, purpose, range(split, lifetimes)))
    results = list(driver.score(units))
    fitness = np.concatenate([arrays["fitness"] for arrays in results], axis=1)
    return Finalists(candidates, purpose, fitness, results[0])


def scored(space: Space, candidates: Floats, standings: Standings) -> dict[str, Any]:
    """The columns of a table of candidates."""
    table = {**space.decode(candidates), **standings.fitness.columns()}
    if merit := standings.other:
        table |= {"merit": merit.mean, "merit_low": merit.low, "merit_high": merit.high}
    return table


def described(space: Space, candidates: Floats, standings: Standings) -> list[dict[str, Any]]:
    """Candidates as a summary holds them."""
    estimates = standings.fitness.rows()
    rows = [
        {**candidate, "fitness": fitness, "diverged": fitness["mean"] is None}
        for candidate, fitness in zip(space.describe(candidates), estimates, strict=True)
    ]
    for row, merit in zip(rows, standings.other.rows() if standings.other else (), strict=False):
        row["merit"] = {"value": merit["mean"], "low": merit["low"], "high": merit["high"]}
    return rows


def write(folder: Folder, study: Study, names: Sequence[Any], finalists: Finalists) -> None:
    """Write the tables finalists, lifetimes and events, and the drawings of policies."""
    deal = study.deal(finalists.purpose)
    fitness = finalists.fitness
    table = scored(study.spec.space, finalists.candidates, deal.rank(fitness))
    folder.write_table("finalists", {"candidate": names, **table})
    environments = np.array(list(study.environments))[deal.environments(range(fitness.shape[1]))]

    def rows(shape: tuple[int, ...]) -> dict[str, Any]:
        candidate, lifetime = np.indices(shape, np.int32).reshape(len(shape), -1)[:2]
        return {
            "candidate": pa.array(names).take(candidate),
            "lifetime": lifetime,
            "environment": environments[lifetime],
        }

    table = {**rows(fitness.shape), "fitness": fitness.ravel()}
    if (weights := (finalists.detail or {}).get("weights")) is not None:
        unknown = (0, 0), (0, fitness.shape[1] - weights.shape[1]), (0, 0)
        learned = np.pad(weights, unknown, constant_values=np.nan).reshape(fitness.size, -1).T
        table |= {f"learned_{t}": w for t, w in zip(study.spec.space.terms, learned, strict=True)}
    folder.write_table("lifetimes", table)
    ends, events = study.problem.bin_ends(), study.events
    nothing = Unit(finalists.candidates[:0], finalists.purpose, range(0), detailed=True)
    counts = (finalists.detail or study.problem.blank(nothing))["counts"]
    gained = study.problem.fitness(counts[..., None, :])
    gained[np.isnan(fitness[: len(counts), : counts.shape[1]])] = np.nan
    folder.write_table(
        "events",
        {
            **rows(gained.shape),
            "step": np.broadcast_to(ends, gained.shape).ravel(),
            "fitness": gained.ravel(),
            **{event: counts[..., number].ravel() for number, event in enumerate(events)},
            **{key: own.ravel() for key, own in (finalists.detail or {}).items() if key == "pace"},
        },
    )
    study.keep(folder, names, finalists.candidates)
    candidates, purpose, _, detail = finalists
    drawings = study.policies(names, candidates, purpose, detail) if detail else []
    folder.write_json("policies", drawings)
