"""What the ecology's studies share: long runs, short trials, and intervals from whole worlds.

A *trial* founds short worlds in one way. All of a paper's trials use the same worlds, so they are
compared world by world. Where founders come from evolved *source* worlds, those that share a
source are relatives, and count as one sample.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from optreward.analysis.means import Sample
from optreward.api.analyse import analyse
from optreward.api.evolve import evolve
from optreward.core.errors import RunError
from optreward.estimation.estimates import Estimates
from optreward.numerics import streams
from optreward.papers.claims import Length
from optreward.papers.lab import Lab
from optreward.runs import StoredRun
from optreward.runs.files import write_whole

BACKGROUND = (
    "Agents live among plants and carnivores. Each inherits evaluation genes, which weigh what it "
    "senses into its reward, and action genes, from which it starts to learn. Under the strategy "
    "ERL they evolve and learn; under E they only evolve, under L only learn, under F do neither, "
    "and under B act at random. A world lasts if its agents do not die out."
)

KEYS = (
    "seed",
    "evolution.steps",
    "evolution.replicates",
    "lifetime.steps",
    "search.lifetimes",
    "search.confirm",
)
LEARNER = {"learner.name": "reinforce"}
PUBLISHED_STEPS = 1_000_000  # of the worlds in which genomes evolved
TRIAL_STEPS = 5000
LASTING = "% of worlds that last"


class Size(NamedTuple):
    """How many worlds a study has, and their most steps."""

    replicates: int
    steps: int
    stands_for: float = 1
    """The worlds that each stands for, where a study is only being costed."""

    def __str__(self) -> str:
        return f"{self.replicates:,} worlds of up to {self.steps:,} steps"


def long_size(lab: Lab, quick: Size, full: Size) -> Size:
    size = full if lab.full else quick
    replicates = lab.settings.get("evolution.replicates", size.replicates)
    steps = lab.settings.get("evolution.steps", size.steps)
    return _sized(lab, int(replicates), int(steps))


def trial_size(lab: Lab, quick: int = 36, full: int = 2600) -> Size:
    """`quick` and `full` are the numbers of worlds, unless the user set one."""
    worlds = lab.settings.get("search.confirm", full if lab.full else quick)
    return _sized(lab, int(worlds), int(lab.settings.get("lifetime.steps", TRIAL_STEPS)))


def _sized(lab: Lab, worlds: int, steps: int) -> Size:
    run = lab.worlds(worlds)
    return Size(run, steps, worlds / max(run, 1))


def long_enough(size: Size, needed: int) -> Length:
    return Length("worlds", size.steps, needed)


def evolved_enough(evolved: StoredRun) -> Length:
    """What a claim about evolved genomes needs, since their weights take so long to grow."""
    steps = int(evolved.record["spec"]["evolution"]["steps"])
    return Length("evolved worlds", steps, PUBLISHED_STEPS)


def tried_enough(size: Size, exactly: bool = False) -> Length:
    return Length("trial worlds", size.steps, TRIAL_STEPS, exactly)


def long_run(lab: Lab, name: str, size: Size, settings: Mapping[str, Any]) -> StoredRun:
    sized = {"evolution.replicates": size.replicates, "evolution.steps": size.steps}
    usual = {"seed": lab.seed, "evolution.series_every": max(10, size.steps // 1000), **LEARNER}
    settings = {**usual, **sized, **settings}
    return lab.run(name, evolve, "ecology", settings=settings, stands_for=size.stands_for)


def analysed(lab: Lab, name: str, evolved: StoredRun, draws: int | None = None) -> StoredRun:
    place = lab.place(name)
    if place.pop("ray"):
        del place["workers"]  # Those are the cluster's, and the logs are here.
    return analyse(evolved, draws=draws, **place)


def trial(
    lab: Lab,
    name: str,
    size: Size,
    settings: Mapping[str, Any],
    founders: pd.DataFrame | None = None,
) -> StoredRun:
    """Under L, unless `settings` differ. World n is founded by the genomes of `replicate` n."""
    usual = {"seed": lab.seed ^ 1, "evolution.strategies": "L", "evolution.lineage": False}
    if founders is not None:
        path = lab.folder / "founders" / f"{name}.parquet"
        path.parent.mkdir(exist_ok=True)
        write_whole(path, founders.to_parquet(index=False))
        usual |= {"domain.founders_from": str(path), "domain.founders_apart": True}
    return long_run(lab, name, size, {**usual, **settings})


def lasted(run: StoredRun) -> "pd.Series[int]":
    """100 for each world that lasted, and 0 for the others, so that their mean is in per cent."""
    return 100 * ~run.replicates["extinct"]


def population(run: StoredRun, strategy: str = "L") -> "pd.Series[float]":
    """Each world's mean number of agents, with 0 for the steps after it died out."""
    worlds = run.replicates[run.replicates["strategy"] == strategy].set_index("replicate")
    return worlds["agent_steps"] / int(run.record["spec"]["evolution"]["steps"])


def survivors(run: StoredRun) -> pd.DataFrame:
    """The `replicate` and the genes of each survivor."""
    table = run.survivors
    if table.empty:
        raise RunError(f"Every world of {run.folder} died out. Raise evolution.replicates.")
    genes = [name for name in table if f"{name}_from_mate" in table]
    return table[["replicate", *genes]]


def dealt(lab: Lab, genomes: pd.DataFrame, worlds: int, each: int) -> pd.DataFrame:
    """So many random genomes for each new world, all of one `source`. Sources take turns."""
    generator = generator_for(lab, "founders")
    sources = list(genomes.groupby("replicate").indices.values())
    rows = [generator.choice(np.asarray(sources[n % len(sources)]), each) for n in range(worlds)]
    chosen = genomes.iloc[np.concatenate(rows)].rename(columns={"replicate": "source"})
    return chosen.reset_index(drop=True).assign(replicate=np.arange(worlds).repeat(each))


def sources_of(founders: pd.DataFrame) -> "pd.Series[int]":
    return founders.groupby("replicate")["source"].first()


def generator_for(lab: Lab, purpose: str) -> np.random.Generator:
    return np.random.default_rng(streams.keys(lab.seed, purpose, [0]))


def samples(
    treatments: Iterable[ArrayLike],
    sources: ArrayLike | None = None,
    low: float = 0,
    high: float = np.inf,
) -> list[Sample]:
    """One quantity in each treatment of the same worlds: by world, or as their sources' means.

    Each allows for what any of the others met, such as a lasting world where all of its died out.
    """
    table = pd.DataFrame(np.column_stack([np.asarray(values, float) for values in treatments]))
    if sources is not None:
        table = table.groupby(np.asarray(sources)).mean()
    return [Sample.of(table[column], low, high, others=table) for column in table]


def columns(name: str, found: Estimates) -> dict[str, float]:
    """One estimate, as a sheet holds it."""
    return {name: found.mean[0], f"{name}_low": found.low[0], f"{name}_high": found.high[0]}
