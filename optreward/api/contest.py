"""`contest`: rewards or evolved genomes head to head, in worlds that they share."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from optreward.analysis import contests
from optreward.core.arrays import Arrays, Floats
from optreward.core.errors import InputError, quote
from optreward.core.hashes import short_hash
from optreward.core.settings import plain
from optreward.ecology.contests import STRATEGY, ContestProblem, with_inherited_rewards
from optreward.kinds.capabilities import Evolves
from optreward.kinds.registry import resolve
from optreward.problems.interface import Unit
from optreward.reports.run import Run
from optreward.spec.reader import Source, dotted
from optreward.workflows import costs
from optreward.workflows.contenders import contenders_of
from optreward.workflows.lifecycle import Options, finish, running

WORLDS = 200
INVASION_STEPS = 500


def contest(
    spec: Source = "ecology",
    rewards: Any = None,
    *,
    genomes: Any = None,
    shares: Sequence[float] | Mapping[str, float] | None = None,
    rare: float = 0.1,
    worlds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Run:
    """Found worlds with several contenders, whose agents learn and are cloned, and see who is left.

    Args:
        rewards: as for `evaluate`, but an `evolve` run is one contender: its survivors' rewards.
        genomes: one or more `evolve` runs, or a mapping that names them. Each is a contender whose
            founders have its survivors' whole genomes. These come after the `rewards`.
        shares: of the founders, in any unit, as a list or by name. By default they are equal.
        rare: the share with which each contender then invades the others. With 0, none does.
        worlds: for the contest, and for each invasion. By default `evolution.replicates` if the
            spec sets that, and otherwise 200. More can be added to the same `out`.
        spec, settings, out, workers, ray, progress: as for `evolve`.
    """
    options = Options(out, workers, ray, progress)
    settings = dotted(settings)
    if not (isinstance(rare, Real) and 0 <= rare <= 0.5):
        raise InputError(f"--rare {quote(rare)} must be a share from 0 to 0.5.")
    experiment = resolve(spec, settings | _contest_settings(spec, settings, worlds))
    assert isinstance(experiment, Evolves)
    experiment.check_worlds(paid=False)
    contenders = contenders_of(experiment, experiment.worlds(), rewards, genomes, settings)
    shared = with_inherited_rewards(experiment.worlds())
    names = [contender.name for contender in contenders]
    pools = [contender.pool(shared) for contender in contenders]
    founders = _shares(shares, names)
    least = min(founders.min(), rare) if rare else founders.min()
    if least * shared.ecology.agents < 1 - 1e-9:
        raise InputError(
            f"A share of {least:.3g} is less than one of the {shared.ecology.agents:,} founders. "
            "Raise it in --shares or --rare, or raise domain.agents."
        )
    content = b"".join(array.tobytes() for pool in pools for array in pool)
    identity = {
        "contenders' hash": short_hash(content),
        "--shares": founders.tolist(),
        "--rare": float(rare),
    }

    main = ContestProblem(shared, pools, shared.evolution.steps)
    lifetimes = range(shared.evolution.replicates)
    brief = replace(main, steps=min(main.steps, INVASION_STEPS))
    invasions = _invasions(founders, rare) if rare else np.zeros((0, len(founders)))
    steps = len(lifetimes) * (main.steps + len(invasions) * brief.steps)
    cost = partial(costs.of_a_contest, [(main, founders[None]), (brief, invasions)], len(lifetimes))
    with running("contest", experiment, {}, steps, cost, options, identity) as going:
        folder, executor, meter, _ = going
        scheduler = experiment.scheduler(executor, folder, meter)
        try:
            meter.begin("contesting")
            (met,) = scheduler.score(main, [Unit(founders[None], "contest", lifetimes)])
            invaded: Arrays = {}
            if rare:
                meter.begin("invading")
                (invaded,) = scheduler.score(brief, [Unit(invasions, "invasion", lifetimes)])
        finally:
            scheduler.flush()
        for name, table in contests.tables(names, founders, main.bin_ends(), met).items():
            folder.write_table(name, table)
        rows = contests.standings(founders, met, invaded, rare, brief.steps)
        described = [
            {"name": contender.name, "is": contender.about, **row}
            for contender, row in zip(contenders, rows, strict=True)
        ]
        return finish(folder, {"contenders": described, **contests.totals(met, rare, brief.steps)})


def _contest_settings(spec: Source, settings: dict[str, Any], worlds: int | None) -> dict[str, Any]:
    """The strategy and the number of worlds, which a contest sets for itself."""
    experiment = resolve(spec, settings)
    if not isinstance(experiment, Evolves):
        raise InputError(
            f"A contest is in the ecology, but this spec is for {quote(experiment.spec.title)}."
        )
    evolution = experiment.worlds().evolution
    if "strategies" in evolution.model_fields_set and evolution.strategies != [STRATEGY]:
        logging.getLogger(__name__).warning("A contest is always under the strategy %s.", STRATEGY)
    if worlds is None:
        worlds = evolution.replicates if "replicates" in evolution.model_fields_set else WORLDS
    return {"evolution.replicates": worlds, "evolution.strategies": STRATEGY}


def _shares(given: Any, names: list[str]) -> Floats:
    shares = [1] * len(names) if given is None else plain(given)
    if isinstance(shares, dict) and shares.keys() == set(names):
        shares = [shares[name] for name in names]
    are_numbers = isinstance(shares, list) and all(
        isinstance(share, Real) and 1e-9 < float(share) < 1e9 for share in shares
    )
    if not are_numbers or len(shares) != len(names):
        raise InputError(
            f"--shares {quote(given)} must be a number above 0 for each of the {len(names)} "
            f"contenders, which are in this order: {', '.join(names)}."
        )
    return np.asarray(np.divide(shares, sum(shares)), float)


def _invasions(founders: Floats, rare: float) -> Floats:
    """[invader, contender] shares. The others keep their proportions."""
    others = founders * (1 - np.eye(len(founders)))
    return np.asarray(
        (1 - rare) * others / others.sum(axis=1, keepdims=True) + rare * np.eye(len(founders))
    )
