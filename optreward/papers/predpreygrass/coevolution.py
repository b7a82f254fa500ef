"""When no more carnivores arrive, which worlds keep both species?"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optreward.analysis.means import Sample, difference, percent_of
from optreward.estimation.estimates import Estimates
from optreward.papers import worlds
from optreward.papers.claims import (
    NO_DIFFERENCE,
    POSITIVE,
    Claim,
    Findings,
    Quantities,
    Range,
    Source,
)
from optreward.papers.lab import Lab
from optreward.papers.worlds import Size
from optreward.reports.sheets import Sheet, flattened
from optreward.runs import StoredRun

QUICK, FULL = Size(6, 60_000), Size(250, 60_000)
ARRIVALS = 20_000  # steps, or two thirds of a shorter run
LOGGED = 100  # worlds, for the causes of death. With so many, unmet ones move a share by 3 points.
STRATEGIES = ["ERL", "E", "L", "F", "B"]
LARGE = {
    "width": 150,
    "height": 150,
    "agents": 135,
    "carnivores": 11,
    "carnivore_every": 89,
    "plants": 112,
    "plant_least": 112,
    "trees": 225,
    "tree_least": 225,
    "agent_limit": 4500,
    "carnivore_limit": 4500,
}
HARDLY_EVER = Range(-np.inf, 6.5)  # per cent: the top of the interval of the published 0 of 55
KILLED = Range(17 * NO_DIFFERENCE.low, 20 * NO_DIFFERENCE.high)

Treatment = tuple[str, str]
"""A grid and a strategy."""


class Published(NamedTuple):
    agents: list[int]
    """By strategy, the worlds of 20 in which they died out."""
    carnivores: dict[str, tuple[int, int]]
    """The worlds in which they died out, and those that reached the end of arrivals."""


GRIDS = {
    "150x150": (LARGE, Published([1, 10, 3, 12, 11], {"ERL": (0, 55), "L": (7, 52)})),
    "100x100": ({}, Published([3, 9, 13, 19, 11], {"ERL": (9, 17)})),
}


def fates(run: StoredRun, until: int) -> pd.DataFrame:
    """For each world, which species was the first to go, and whether it `reached` step `until`.

    The product runs a world on without carnivores. Here it counts as ended when they are gone.
    """
    rows = []
    for world in run.summary["replicates"]:
        gone = False
        for part in run.parts("series", world["strategy"], world["replicate"]):
            step = part["step"].to_numpy()
            agents = part["agents"].to_numpy()
            carnivores = part["carnivores"].to_numpy()
            if ((step > until) & (agents > 0) & (carnivores == 0)).any():
                gone = True
        first_to_go = {"agents": world["extinct"] and not gone, "carnivores": gone}
        rows.append({**world, **first_to_go, "reached": world["steps"] > until})
    return pd.DataFrame(rows).set_index(["strategy", "replicate"])


def _in_domain(settings: dict[str, Any]) -> dict[str, Any]:
    return {f"domain.{key}": value for key, value in settings.items()}


def _row(found: Estimates) -> dict[str, float]:
    return {"mean": found.mean[0], "low": found.low[0], "high": found.high[0]}


def test(lab: Lab, found: Findings) -> None:
    size = worlds.long_size(lab, QUICK, FULL)
    until = min(ARRIVALS, 2 * size.steps // 3)
    rows: list[dict[str, Any]] = []
    dying: dict[Treatment, dict[str, Estimates]] = {}  # and by species
    usual = {"evolution.strategies": STRATEGIES, "domain.carnivores_until": until}
    for grid, (domain, published) in GRIDS.items():
        settings = {**usual, **_in_domain(domain), "evolution.lineage": False}
        ended = fates(worlds.long_run(lab, f"coevolution-{grid}", size, settings), until)
        for strategy, extinct in zip(STRATEGIES, published.agents, strict=True):
            fate = ended.loc[strategy]
            theirs = published.carnivores.get(strategy)
            agents = percent_of(fate["agents"])
            carnivores = percent_of(fate["carnivores"][fate["reached"]])
            dying[grid, strategy] = {"agents": agents, "carnivores": carnivores}
            row = {
                "grid": grid,
                "strategy": strategy,
                "steps_of_a_world": size.steps,
                "agents_die_out": _row(agents),
                "agents_as_published": f"{extinct} of 20",
                "carnivores_die_out": _row(carnivores),
                "carnivores_as_published": "{} of {}".format(*theirs) if theirs else None,
            }
            rows.append(row)
    how = f"{size} for each strategy and grid. Carnivores arrive until step {until:,}."
    note = f"In per cent. Carnivores' worlds are those that lasted beyond step {until:,}. {how}"
    table = flattened(rows)
    if size.steps != FULL.steps:
        table = table.drop(columns=table.filter(like="published").columns)
    found.sheets.append(Sheet("coevolution", "Which species dies out first", table, note))
    needs = [worlds.long_enough(size, FULL.steps)]
    behind = [f"coevolution-{grid}" for grid in GRIDS]
    found.add(behind, *_claims(dying, how), needs=needs, sample="worlds")
    deaths = _deaths(lab, Size(min(LOGGED, size.replicates), size.steps), until)
    found.add(["coevolution-deaths"], deaths, needs=needs, sample="worlds")


def _claims(dying: dict[Treatment, dict[str, Estimates]], how: str) -> list[Claim]:
    def shares(species: str, treatments: Iterable[Treatment]) -> Quantities:
        by_name = {f"{name} at {grid}": dying[grid, name][species] for grid, name in treatments}
        return Quantities(f"% of worlds in which {species} die out first", by_name)

    def excess(
        claim: str, source: Source, species: str, more: list[Treatment], less: Treatment
    ) -> Claim:
        gaps = [difference(dying[each][species], dying[less][species]) for each in more]
        measure = f"The difference in the share of worlds in which {species} die out first. {how}"
        if len(more) > 1:
            measure += " The least of the four differences is shown."
        quantities = shares(species, [*more, less])
        measured = Estimates.join(gaps)
        return Claim(claim, source, measure, measured, POSITIVE, " points", quantities=quantities)

    large, small = GRIDS
    of_carnivores = "It counts the worlds in which carnivores die out once no more arrive."
    return [
        *(
            excess(
                f"At {grid}, agents die out least under ERL",
                Source(
                    "It counts the worlds in which agents die out.",
                    f"{published.agents[0]} of 20 under ERL, and {min(published.agents[1:])} or "
                    "more under each other strategy",
                ),
                "agents",
                [(grid, other) for other in STRATEGIES[1:]],
                (grid, "ERL"),
            )
            for grid, (_, published) in GRIDS.items()
        ),
        Claim(
            f"At {large}, carnivores hardly ever die out under ERL",
            Source(of_carnivores, "0 of 55"),
            "The share of the worlds that outlast the arrivals. The range ends where the interval "
            f"of the published count does. {how}",
            dying[large, "ERL"]["carnivores"],
            HARDLY_EVER,
            "%",
            quantities=shares("carnivores", [(large, "ERL")]),
        ),
        excess(
            "They die out more often under L",
            Source(of_carnivores, "7 of 52 under L, and 0 of 55 under ERL"),
            "carnivores",
            [(large, "L")],
            (large, "ERL"),
        ),
        excess(
            f"They die out more often at {small}",
            Source(of_carnivores, f"9 of 17 at {small}, and 0 of 55 at {large}"),
            "carnivores",
            [(small, "ERL")],
            (large, "ERL"),
        ),
    ]


def _deaths(lab: Lab, size: Size, until: int) -> Claim:
    settings = _in_domain({**LARGE, "carnivores_until": until})
    run = worlds.long_run(lab, "coevolution-deaths", size, settings)
    shares = []
    for replicate in range(size.replicates):
        killed = 0
        dead = 0
        for part in run.parts("lineage", "ERL", replicate):
            causes = part["cause"].to_pandas()
            killed += (causes == "carnivore").sum()
            dead += causes.count()
        shares.append(100 * killed / max(dead, 1))
    measured = Sample.of(shares, 0, 100).mean()
    return Claim(
        "Carnivores cause 17% to 20% of agents' deaths",
        Source("It counts the causes of agents' deaths.", "17% to 20% for carnivores"),
        f"The mean share in {size}, under ERL at 150x150.",
        measured,
        KILLED,
        "%",
        quantities=Quantities("% of agents' deaths", {"caused by carnivores": measured}),
    )
