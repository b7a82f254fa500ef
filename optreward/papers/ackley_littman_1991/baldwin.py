"""The Baldwin effect: what is learned early in a run is inborn later."""

from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.ancestry import lines_of_descent
from optreward.analysis.discovery import find
from optreward.analysis.logs import NEUTRAL, Log
from optreward.core.arrays import Floats
from optreward.papers import worlds
from optreward.papers.claims import Claim, Findings, Source
from optreward.papers.lab import Lab
from optreward.papers.worlds import Size
from optreward.reports.charts import COLOURS, Chart, ChartAxis
from optreward.reports.sheets import Sheet
from optreward.runs import StoredRun

QUICK, FULL = Size(12, 100_000), Size(24, worlds.PUBLISHED_STEPS)
EARLY = 100  # The early genomes are from one such part of the way in.
STRETCHES = 10
KINDS = ("evaluation", "action", "neutral")
INBORN = Source("What agents have to learn early in a run is inborn later.")


def test(lab: Lab, found: Findings) -> None:
    size = worlds.long_size(lab, QUICK, FULL)
    late = worlds.long_run(lab, "baldwin", size, {"evolution.action_genes": True})
    brief = size._replace(steps=max(1, size.steps // EARLY))
    early = worlds.long_run(lab, "baldwin-early", brief, {"evolution.lineage": False})
    _newborns(lab, early, late, found)
    _constraint(late, size, found)


def _newborns(lab: Lab, early: StoredRun, late: StoredRun, found: Findings) -> None:
    size = worlds.trial_size(lab, quick=40, full=240)
    lasted = worlds.survivors(late)["replicate"]
    populations = {}
    gains = {}
    rows = []
    for age, run in {"early": early, "late": late}.items():
        genomes = worlds.survivors(run)
        genomes = genomes[genomes["replicate"].isin(lasted)]
        founders = worlds.dealt(lab, genomes, worlds=size.replicates, each=60)
        both = {"evolution.strategies": ["F", "L"]}
        heirs = worlds.trial(lab, f"newborns-{age}", size, both, founders)
        inborn = worlds.population(heirs, "F")
        taught = worlds.population(heirs, "L")
        sources = worlds.sources_of(founders)
        populations[age] = inborn
        gains[age] = taught - inborn
        row = {"genomes_of_step": run.record["spec"]["evolution"]["steps"]}
        untaught, learning = worlds.samples([inborn, taught], sources)
        row |= worlds.columns("without_learning", untaught.mean())
        row |= worlds.columns("with_learning", learning.mean())
        rows.append(row)
    how = f"{size}, founded from {sources.nunique()} evolved worlds"
    claims = {
        "Late newborns behave better before any learning": (
            ("late", "early"),
            worlds.samples([populations["late"], populations["early"]], sources),
            "mean population without learning",
            "The mean population without learning (F) from late genomes, less that from early ones",
        ),
        "Learning adds less to late genomes than to early ones": (
            ("early", "late"),
            worlds.samples([gains["early"], gains["late"]], sources, low=-np.inf),
            "agents that learning adds to the mean population",
            "What learning adds to the mean population (L less F), early less late",
        ),
    }
    for claim, (ages, samples, counted, measure) in claims.items():
        found.add(
            [f"newborns-{age}" for age in populations],
            Claim.of_difference(
                f"Baldwin: {claim}",
                INBORN,
                f"{measure}. {how}.",
                counted,
                {f"{age} genomes": sample for age, sample in zip(ages, samples, strict=True)},
                " agents",
            ),
            needs=[worlds.evolved_enough(late), worlds.tried_enough(size)],
            sample="evolved worlds",
        )
    title = "The mean population of worlds founded by early and late genomes"
    found.sheets.append(Sheet("newborns", title, pd.DataFrame(rows), f"{how}."))


def changes(log: Log, agent: int) -> Floats:
    """[kind of gene, stretch]: a gene's squared changes, summed along its own line of descent."""
    acting = [name for name in log.columns if f"{name}_from_mate" in log.columns]
    acting = [name for name in acting if name.startswith("action_")]
    lines = lines_of_descent(log, agent, {gene: ["born", gene] for gene in [*log.genes, *acting]})

    def of(gene: str) -> Floats:
        line = lines[gene]
        squares = np.diff(line[gene].to_numpy(float)) ** 2
        return np.histogram(line["born"][1:], STRETCHES, (0, log.steps or 1), weights=squares)[0]

    kinds = (log.channels, acting, [NEUTRAL])
    return np.array([np.mean([of(gene) for gene in genes], axis=0) for genes in kinds])


def _constraint(run: StoredRun, size: Size, found: Findings) -> None:
    oldest = run.survivors.groupby("replicate")["id"].min()
    logs = find(run).logs
    # [world, kind of gene, stretch]
    changed = np.array(
        [changes(logs[n], agent) for n, agent in zip(oldest.index, oldest, strict=True)]
    )
    changed = 100 * changed / (changed[:, -1].mean() or np.nan)
    first, second = (half.mean(axis=2) for half in np.split(changed, 2, axis=2))
    evaluation_less_action = [half[:, 0] - half[:, 1] for half in (second, first)]
    later, earlier = worlds.samples(evaluation_less_action, low=-np.inf)
    how = f"The {len(oldest)} that lasted of {size}"
    found.add(
        [run],
        Claim.of_difference(
            "Baldwin: Constraint moves from evaluation genes to action genes",
            Source("Selection first holds the evaluation's genes fixed, and later the action's."),
            "Squared change along a survivor's lines of descent, in per cent of the neutral "
            "gene's: evaluation genes less action genes, in the run's second half less its first. "
            f"{how}.",
            "change of evaluation genes less that of action genes",
            {"the second half": later, "the first half": earlier},
            " points",
            chart=_chart(changed, size),
        ),
        needs=[worlds.evolved_enough(run)],
        sample="lasting worlds",
    )
    rows = []
    for name, half in {"first": first, "second": second}.items():
        row: dict[str, Any] = {"half": name}
        for kind, change in zip(KINDS, worlds.samples(half.T), strict=True):
            row |= worlds.columns(kind, change.mean())
        rows.append(row)
    title = "Change along lines of descent, in per cent of the neutral gene's"
    found.sheets.append(Sheet("constraint", title, pd.DataFrame(rows), f"{how}."))


def _chart(changed: Floats, size: Size) -> Chart:
    chart = Chart(
        "Change along lines of descent",
        ChartAxis("step"),
        ChartAxis("% of the neutral gene's mean"),
    )
    middles = (np.arange(STRETCHES) + 0.5) * size.steps / STRETCHES
    for colour, kind, values in zip(COLOURS, KINDS, changed.mean(axis=0), strict=False):
        chart.add("line", middles, values, colour, kind)
    return chart
