"""What a later run takes from an `evolve` run: its survivors' genomes, or their reward."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from optreward.core.errors import InputError, refuse_past
from optreward.core.settings import MAX_VALUE
from optreward.ecology.genes import Genes, GenomePool
from optreward.ecology.learners import EcologyLearner
from optreward.ecology.settings import STRATEGIES, Ecology
from optreward.runs import StoredRun
from optreward.runs.records import has_worlds

MAX_GENOMES = 2_000_000
_MEND = "Save a sample of the survivors as a Parquet file, and name that."


def survivors_of(run: StoredRun, for_rewards: bool = False) -> pd.DataFrame:
    """The survivors of a run's first strategy, or for rewards of one that selects them."""
    if not has_worlds(run.record):
        raise InputError(f"{run.folder} is not an evolve run, so it has no survivors.")
    strategies = run.record["spec"]["evolution"]["strategies"]
    strategy = max(strategies, key=_selects_rewards) if for_rewards else strategies[0]
    worlds = run.replicates[run.replicates["strategy"] == strategy]
    if worlds["extinct"].all():
        raise InputError(
            f"{run.folder} has no survivors under {strategy}: every world died out. "
            "Evolve more replicates."
        )
    refuse_past(MAX_GENOMES, int(worlds["agents"].sum()), f"The survivors in {run.folder}", _MEND)
    if len(strategies) > 1:
        warn = logging.getLogger(__name__).warning
        warn("%s has several strategies. The survivors of %s are used.", run.folder.name, strategy)
    return run.table("survivors", strategy)


def _selects_rewards(strategy: str) -> tuple[bool, bool]:
    """A reward matters only to agents that learn, and without mutation only founders' compete."""
    learns = STRATEGIES[strategy].learns
    return learns, learns and STRATEGIES[strategy].evolves


def evolved_rewards(run: StoredRun) -> pd.DataFrame:
    """For each world that lasted, its survivors' mean weights, with the run's event rewards."""
    survivors = survivors_of(run, for_rewards=True)
    ecology = Ecology.of_run(run.record)
    rewards = rewards_of(ecology, survivors).groupby(survivors["replicate"]).mean()
    fixed = {
        event: reward
        for event, reward in ecology.fixed_rewards.items()
        if event not in ecology.evolved_rewards
    }
    return rewards.assign(**fixed)  # A mean of equal numbers may differ from them by rounding.


def rewards_of(ecology: Ecology, agents: pd.DataFrame) -> pd.DataFrame:
    """Each agent's value of each term, from its genes and its world's fixed rewards."""
    events: dict[str, Any] = {
        event: ecology.fixed_rewards.get(event, 0.0) for event in ecology.event_terms
    }
    for event in ecology.evolved_rewards:
        events[event] += agents[f"{event}_reward"].astype(float)
    if ecology.evaluation:
        weights = agents[ecology.channels].astype(float)
    else:
        weights = pd.DataFrame(0.0, index=agents.index, columns=ecology.channels)
    return weights.assign(**events)


def pool_of(ecology: Ecology, learner: EcologyLearner) -> GenomePool | None:
    """The genomes [genome, gene] that `domain.founders_from` names."""
    if ecology.founders_from is None:
        return None
    path = Path(ecology.founders_from)
    try:
        table = _read(path) if path.is_file() else survivors_of(StoredRun(path))
    except InputError as error:
        raise InputError(f"domain.founders_from: {error}") from None
    genome = Genes.of(ecology, type(learner))
    has_action_genes = any(str(name).startswith("action_") for name in table)
    genes = genome.names if has_action_genes else genome.names_before_actions
    check_genes(table, genes, f"domain.founders_from: the genomes in {path}")
    genomes = table[genes].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if not len(genomes) or not (abs(genomes) <= MAX_VALUE).all():
        raise InputError(f"domain.founders_from: {path} needs genomes, all of finite numbers.")
    if not ecology.founders_apart:
        return GenomePool.by_world(genomes, np.zeros(len(table)))
    worlds = table["replicate"] if "replicate" in table else np.arange(len(table))
    return GenomePool.by_world(genomes, worlds)


def check_genes(table: pd.DataFrame, genes: Collection[str], whose: str) -> None:
    theirs = {str(name).removesuffix("_from_mate") for name in table if "_from_mate" in str(name)}
    lacking = [gene for gene in genes if gene not in table]
    surplus = sorted(theirs - set(genes))
    if lacking or surplus:
        fault = f"lack the gene {lacking[0]!r}" if lacking else f"have the gene {surplus[0]!r}"
        raise InputError(
            f"{whose} {fault}, unlike this spec's. Use the same domain.alarm_calls, typed_vision, "
            "foods, evolved_rewards and rules, and crbp in both or neither. A file needs every "
            "gene, or all but the action network's."
        )


def _read(path: Path) -> pd.DataFrame:
    try:
        rows = pq.read_metadata(path).num_rows
        if rows <= MAX_GENOMES:
            return pd.read_parquet(path)
    except (OSError, ValueError):
        raise InputError(f"{path} is neither a run's folder nor a Parquet file.") from None
    raise InputError(f"{path}: {rows:,} genomes are past the limit of {MAX_GENOMES:,}. Keep fewer.")
