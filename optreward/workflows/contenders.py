"""From the rewards and runs that a user gives `contest` to its contenders."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optreward.core.errors import InputError, refuse_past
from optreward.core.settings import listed
from optreward.ecology.genes import GenomePool
from optreward.ecology.replicates import Replicates
from optreward.ecology.settings import Ecology
from optreward.kinds.ecology.founders import check_genes, rewards_of, survivors_of
from optreward.kinds.interface import Experiment
from optreward.reports.wording import count
from optreward.runs import StoredRun
from optreward.runs.records import has_worlds
from optreward.workflows.earlier import check_terms, differences, warn_of
from optreward.workflows.given import gather

MAX_CONTENDERS = 32


class Contender(NamedTuple):
    name: str
    values: pd.DataFrame
    """A row for each genome that its founders may have: the terms, and any other genes."""
    sources: Any
    """The world that each row evolved in."""
    about: str

    def pool(self, worlds: Replicates) -> GenomePool:
        """Its genomes, for worlds in which the reward for each event is a gene."""
        names = {event: f"{event}_reward" for event in worlds.ecology.evolved_rewards}
        genomes = self.values.rename(columns=names).reindex(columns=worlds.genes.names)
        return GenomePool.by_world(genomes.to_numpy(), self.sources)


def contenders_of(
    experiment: Experiment,
    worlds: Replicates,
    rewards: Any,
    genomes: Any,
    overridden: Collection[str],
) -> list[Contender]:
    found = []
    for name, item in _parts(rewards):
        if isinstance(item, StoredRun) and has_worlds(item.record):
            found.append(_evolved(experiment, name, item, overridden))
        else:
            found += _given(experiment, name, item, overridden)
    for name, item in _named(genomes):
        run = item if isinstance(item, StoredRun) else StoredRun(Path(item).expanduser())
        found.append(_evolved(experiment, name, run, overridden, worlds.genes.names))
    refuse_past(MAX_CONTENDERS, len(found), "The contenders", "Give fewer.")
    if len(found) < 2:
        raise InputError(
            f"A contest needs two or more contenders, and has {len(found)}. Give them with "
            "--reward, --rewards, --from or --genomes."
        )
    return _with_different_names(found)


def _with_different_names(contenders: list[Contender]) -> list[Contender]:
    names = [each.name or f"reward-{number}" for number, each in enumerate(contenders, 1)]
    repeats = Counter(names)
    named = []
    for number, (contender, name) in enumerate(zip(contenders, names, strict=True), 1):
        named.append(contender._replace(name=f"{name} ({number})" if repeats[name] > 1 else name))
    return named


@contextmanager
def _with_mend(mend: str) -> Iterator[None]:
    """Add this advice to any error about terms."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{error} {mend}" if " term" in str(error) else str(error)) from None


def _named(given: Any) -> list[tuple[str, Any]]:
    """The items of a mapping, or those of a list with empty names."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        return [(str(name), item) for name, item in given.items()]
    items = given if isinstance(given, tuple) else listed(given)
    return [("", item) for item in items]


def _parts(rewards: Any) -> list[tuple[str, Any]]:
    """Runs one by one, since each is one contender. `gather` understands all else."""
    if rewards is None:
        return []
    if isinstance(rewards, Mapping | list | tuple):
        items = _named(rewards)
        if any(isinstance(item, StoredRun) for _, item in items):
            return items
    return [("", rewards)]


def _given(
    experiment: Experiment, name: str, item: Any, overridden: Collection[str]
) -> list[Contender]:
    if isinstance(item, StoredRun):
        warn_of(item, _other_settings(experiment, item))
        overridden = [*overridden, *(f"learner.{key}" for key in experiment.space.choices)]
    with _with_mend(
        "An event without a key of its own is a term once domain.event_rewards names it."
    ):
        _, candidates, labels = gather(experiment, item, overridden)
    refuse_past(MAX_CONTENDERS, len(candidates), "The contenders", "Give fewer.")
    space = experiment.space
    values = candidates[:, : len(space.terms)]
    for key, (usual,) in space.choices.items():
        if (candidates[:, space.columns.index(key)] != space.encode(key, [usual])[0]).any():
            raise InputError(
                f"A contender brings its own {key}, but all share the spec's learner, whose {key} "
                f"is {usual!r}. Remove it from the reward, or use --set learner.{key} for all."
            )
    if not name and isinstance(item, StoredRun):
        name = item.folder.name
    found = []
    for row, label in zip(values, labels, strict=True):
        paid = ", ".join(
            f"{term} = {value:g}" for term, value in zip(space.terms, row, strict=True) if value
        )
        table = pd.DataFrame([row], columns=list(space.terms))
        about = f"the reward {paid}" if paid else "no reward at all"
        found.append(Contender(name or label, table, sources=np.zeros(1), about=about))
    return found


def _other_settings(experiment: Experiment, search: StoredRun) -> list[str]:
    """Where a winner was found with other settings than all contenders have."""
    choices = experiment.space.choices
    return [
        f"learner.{key} was {value!r} there, and is {choices[key][0]!r} here"
        for key, value in search.summary.get("best", {}).get("learner", {}).items()
        if key in choices and value != choices[key][0]
    ]


def _evolved(
    experiment: Experiment,
    name: str,
    run: StoredRun,
    overridden: Collection[str],
    genes: Collection[str] = (),
) -> Contender:
    """The rewards of a run's survivors, and with `genes` their whole genomes."""
    survivors = survivors_of(run, for_rewards=not genes)
    ecology = Ecology.of_run(run.record)
    values = rewards_of(ecology, survivors)
    with _with_mend(
        f"To hold the contest in its world, give {run.folder / 'spec.toml'} as the spec."
    ):
        check_terms(experiment, run, list(values))
    warn_of(run, differences(experiment, run, [*overridden, "evolution.strategies"]))
    if genes:
        check_genes(survivors, genes, f"--genomes: those in {run.folder}")
        inherited = {*values, *(f"{event}_reward" for event in ecology.evolved_rewards)}
        values = values.join(survivors[[gene for gene in genes if gene not in inherited]])
    what = "genomes" if genes else "rewards"
    worlds = count(survivors["replicate"].nunique(), "evolved world")
    about = f"the {what} of the survivors of {worlds}"
    return Contender(name or f"{run.folder.name} {what}", values, survivors["replicate"], about)
