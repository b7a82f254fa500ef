"""The few candidates that a report shows in depth, and the tables that it shows them from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.domains import returns
from optreward.estimation.deals import Deal
from optreward.estimation.estimates import Estimates
from optreward.estimation.goals import PREFIX, Results
from optreward.estimation.intervals import Met
from optreward.estimation.standings import Standings
from optreward.kinds.capabilities import CountsEvents, HasPolicies
from optreward.kinds.interface import Experiment
from optreward.machines.machine import Machine
from optreward.problems.interface import Unit
from optreward.reports.faults import drawing
from optreward.rewards.space import Space
from optreward.runs.files import as_json
from optreward.runs.folder import Folder
from optreward.simulators.histories import TALLIED
from optreward.workflows.scoring import Scoring

MAX_FINALISTS = 8
DETAILED_LIFETIMES = 2400  # the first so many keep their counts by time bin and their policy


class Finalists(NamedTuple):
    experiment: Experiment
    candidates: Floats
    deal: Deal
    """Of their lifetimes. It has met all that the run had by then."""
    fitness: Floats  # [candidate, lifetime]
    detail: Arrays | None
    measures: Mapping[str, Floats] = {}  # [candidate, lifetime]
    met_measures: Mapping[str, Met] = {}

    def take(self, rows: Any) -> Self:
        return self._replace(
            candidates=self.candidates[rows],
            fitness=self.fitness[rows],
            detail=self.detail and {name: array[rows] for name, array in self.detail.items()},
            measures={name: amounts[rows] for name, amounts in self.measures.items()},
        )

    def followed_by(self, others: Self) -> Self:
        """These and then others of the same lifetimes. These were scored later, and met more."""
        detail = None
        if self.detail and others.detail:
            detail = {
                name: np.concatenate([array, others.detail[name]])
                for name, array in self.detail.items()
            }
        return self._replace(
            candidates=np.vstack([self.candidates, others.candidates]),
            fitness=np.vstack([self.fitness, others.fitness]),
            detail=detail,
            measures=_joined([self, others], axis=0),
        )

    @property
    def results(self) -> Results:
        goal = self.deal.goal
        return goal.results(self.fitness, self.measures) if goal else self.fitness

    def standings(self) -> Standings:
        return self.deal.rank(self.results)

    def described(self) -> list[dict[str, Any]]:
        """As a summary holds them, with all their measures."""
        rows = described(self.experiment.space, self.candidates, self.standings(), self.detail)
        estimates = {
            name: self.deal.estimate_measure(amounts, self.met_measures[name]).rows()
            for name, amounts in self.measures.items()
        }
        for at, row in enumerate(rows):
            row["measures"] = {name: by_row[at] for name, by_row in estimates.items()}
        return rows

    def best_few(self, standings: Standings) -> tuple[list[int], Self]:
        """Their numbers, and they. If they are few already, they keep their order."""
        rows = list(range(len(self.candidates)))
        if len(rows) <= MAX_FINALISTS:
            return rows, self
        rows = sorted(rows, key=standings.keys().__getitem__, reverse=True)[:MAX_FINALISTS]
        return rows, self.take(rows)

    def gains_of(self, row: int) -> Estimates:
        """One candidate's fitness less each one's, lifetime by lifetime."""
        same = (self.candidates == self.candidates[row]).all(axis=1)
        return self.deal.gain(self.fitness[row] - self.fitness).exactly_zero(same)


def _joined(parts: Sequence[Finalists], axis: int) -> dict[str, Floats]:
    """Their measures. A trainer need not give each of them in every lifetime."""
    joined = {}
    for name in dict.fromkeys(name for part in parts for name in part.measures):
        blocks = [part.measures.get(name, np.full_like(part.fitness, np.nan)) for part in parts]
        joined[name] = np.concatenate(blocks, axis)
    return joined


def distinct(candidates: Floats) -> tuple[Floats, Integers]:
    """Each candidate once, and the place of each among those."""
    places: dict[bytes, int] = {}
    same = np.array([places.setdefault(row.tobytes(), len(places)) for row in candidates])
    return candidates[np.unique(same, return_index=True)[1]], same


def follow(
    scoring: Scoring, experiment: Experiment, candidates: Floats, purpose: str, lifetimes: int
) -> Finalists:
    """Score a few candidates, keeping every lifetime's fitness and the detail of the first."""
    nothing = np.zeros((len(candidates), 0))
    unscored = Finalists(experiment, candidates, experiment.deal(purpose), nothing, None)
    return extended(scoring, unscored, lifetimes)


def extended(scoring: Scoring, scored: Finalists, lifetimes: int) -> Finalists:
    """The same finalists, with so many lifetimes in all."""
    experiment = scored.experiment
    purpose = scored.deal.purpose
    rows, same = distinct(scored.candidates)
    had = scored.fitness.shape[1]
    split = max(had, lifetimes if experiment.may_fail else min(lifetimes, DETAILED_LIFETIMES))
    units = [
        Unit(rows, purpose, range(had, split), detailed=True),
        Unit(rows, purpose, range(split, lifetimes), measured=True),
    ]
    units = [unit for unit in units if unit.lifetimes]
    if had and units:
        scoring.meter.expect(len(rows) * (lifetimes - had) * experiment.problem.steps)
    parts = [scored]
    detail = scored.detail
    for unit, arrays in zip(units, scoring.score(experiment.problem, units), strict=True):
        if len(rows) < len(scored.candidates):
            arrays = {name: array[same] for name, array in arrays.items()}
        measures = scoring.scheduler.measures_of(arrays)
        parts.append(scored._replace(fitness=arrays["fitness"], measures=measures))
        if unit.detailed and detail:
            detail = {name: np.concatenate([detail[name], arrays[name]], 1) for name in detail}
        elif unit.detailed:
            detail = arrays
    return scored._replace(
        deal=scoring.deal(experiment, purpose),
        fitness=np.hstack([part.fitness for part in parts]),
        detail=detail,
        measures=_joined(parts, axis=1),
        met_measures=dict(scoring.scheduler.met_measures),
    )


def scored(
    space: Space, candidates: Floats, standings: Standings, detail: Arrays | None = None
) -> dict[str, Any]:
    """The columns of a table of candidates."""
    table = {**space.decode(candidates), **standings.fitness.columns()}
    if merit := standings.other:
        table |= {"merit": merit.mean, "merit_low": merit.low, "merit_high": merit.high}
    table |= {PREFIX + name: measured.mean for name, measured in standings.measures.items()}
    if standings.goal.limits:
        table["feasible"] = standings.breach() == 0
    return table | _failures(detail)


def _failures(detail: Arrays | None) -> dict[str, Any]:
    return {"failed": detail["failed"].sum(axis=1)} if detail and "failed" in detail else {}


def described(
    space: Space, candidates: Floats, standings: Standings, detail: Arrays | None = None
) -> list[dict[str, Any]]:
    """Candidates as a summary holds them. Their measures are the goal's, without intervals."""
    estimates = standings.fitness.rows()
    rows = [
        {**candidate, "fitness": fitness, "diverged": fitness["mean"] is None}
        for candidate, fitness in zip(space.describe(candidates), estimates, strict=True)
    ]
    if standings.other:
        for row, merit in zip(rows, standings.other.rows(), strict=True):
            row["merit"] = {"value": merit["mean"], "low": merit["low"], "high": merit["high"]}
    unbounded = Estimates.unknown(len(rows))._replace(n=standings.fitness.n)
    means = {
        name: unbounded._replace(mean=measured.mean).rows()
        for name, measured in standings.measures.items()
    }
    for at, row in enumerate(rows):
        row["measures"] = {name: by_row[at] for name, by_row in means.items()}
    if standings.goal.limits:
        for row, breach in zip(rows, standings.breach().tolist(), strict=True):
            row["feasible"] = breach == 0
    for name, counts in _failures(detail).items():
        for row, count in zip(rows, counts.tolist(), strict=True):
            row[name] = count
    return rows


def write(folder: Folder, names: Sequence[Any], finalists: Finalists) -> None:
    """Write the tables finalists and lifetimes, and whatever else the experiment has of them."""
    experiment, candidates, deal, fitness, detail, *_ = finalists
    purpose = deal.purpose
    terms = experiment.space.terms
    table = scored(experiment.space, candidates, finalists.standings(), detail)
    folder.write_table("finalists", {"candidate": names, **table})
    dealt = np.array(list(experiment.environments))[deal.environments(range(fitness.shape[1]))]

    def rows(shape: tuple[int, ...]) -> dict[str, Any]:
        candidate, lifetime = np.indices(shape, np.int32).reshape(len(shape), -1)[:2]
        named = pa.array(names).take(candidate)
        return {"candidate": named, "lifetime": lifetime, "environment": dealt[lifetime]}

    table = {**rows(fitness.shape), "fitness": fitness.ravel()}
    if detail and "weights" in detail:
        unknown = (0, 0), (0, fitness.shape[1] - detail["weights"].shape[1]), (0, 0)
        learned = np.pad(detail["weights"], unknown, constant_values=np.nan).reshape(
            fitness.size, -1
        )
        table |= {
            f"learned_{term}": weights for term, weights in zip(terms, learned.T, strict=True)
        }
    if detail and "failed" in detail:
        table |= {name: detail[name].ravel() for name in ("failed", "training")}
    folder.write_table("lifetimes", table)
    if isinstance(experiment, CountsEvents):
        nothing = Unit(candidates[:0], purpose, range(0), detailed=True)
        counts = (detail or experiment.problem.blank(nothing))["counts"]
        ends, gained = experiment.curves(counts)
        tallies = {name: detail[name] for name in TALLIED if detail and name in detail}
        if tallies:
            gained = returns.gained(*tallies.values())
        gained[np.isnan(fitness[: len(counts), : counts.shape[1]])] = np.nan
        table = {**rows(gained.shape), "step": np.broadcast_to(ends, gained.shape).ravel()}
        table["fitness"] = gained.ravel()
        table |= {event: counts[..., at].ravel() for at, event in enumerate(experiment.events())}
        table |= {name: tally.ravel() for name, tally in tallies.items()}
        if detail and "pace" in detail:
            table["pace"] = detail["pace"].ravel()
        folder.write_table("events", table)
    if machines := experiment.machines({names[0]: candidates[0]}):
        _write_machines(folder, machines)
    policies = as_json([])
    if detail and isinstance(experiment, HasPolicies):
        with drawing("The agents' policies"):
            policies = as_json(experiment.policies(names, candidates, purpose, detail))
    folder.write("policies.json", policies)


def _write_machines(folder: Folder, machines: Mapping[Any, Sequence[Machine]]) -> None:
    """For the report, and a search's best as task files."""

    def drawn(machine: Machine) -> dict[str, Any]:
        edges = [[edge.source, edge.target, edge.formula, edge.pays] for edge in machine.edges]
        ends = {"initial": machine.initial, "terminal": machine.terminal}
        return {**ends, "edges": edges, "text": str(machine), "misread": machine.misread}

    shown = {
        str(name): list(map(drawn, group)) for name, group in machines.items() if name != "given"
    }
    folder.write_json("machines", shown)
    for task, machine in enumerate(machines.get("best", ()), 1):
        if not machine.functions:
            folder.write(f"best-{task}.txt", machine.task_file())
