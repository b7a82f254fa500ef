"""`analyse`: selection, treatments, lineage statistics, survival and ancestry."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

from optreward.analysis import ancestry as ancestors
from optreward.analysis import individuals, survival, treatments
from optreward.analysis import selection as drift
from optreward.analysis.discovery import Replicates, Sources, Strategies, find, paths_of, selection
from optreward.analysis.lineage import NO_LINEAGE
from optreward.analysis.logs import Log, cautions_of
from optreward.analysis.meanings import learners_in, meanings_in
from optreward.analysis.pooled_tables import PooledTallies
from optreward.analysis.scanner import scan
from optreward.analysis.statistics import stacked
from optreward.analysis.summaries import Tables, summary_of
from optreward.analysis.tally import TallySettings
from optreward.core.errors import InputError, quote, refuse_past, suggest
from optreward.execution.progress import Meter
from optreward.execution.quota import usable_cores
from optreward.reports.faults import drawing
from optreward.reports.links import note_analysis
from optreward.reports.pages import renew_links
from optreward.reports.run import Run
from optreward.runs.folder import check, claim
from optreward.workflows.dry_run import stop_if_dry
from optreward.workflows.lifecycle import Options, finish
from optreward.workflows.log_costs import of_an_analysis

CENSORING = ("include", "exclude")
MAX_GROUPS = 100


def analyse(
    paths: Sources,
    *,
    censored: str = "include",
    stretch: int | None = None,
    strategy: Strategies = None,
    replicate: Replicates = None,
    ancestry: bool = False,
    descent: Sequence[int | str] | int | str = (),
    draws: int | None = None,
    difference: float = treatments.DIFFERENCE,
    colour: str | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Run:
    """Analyse lineage logs, in memory that follows the population and not their length.

    Args:
        paths: one or more of: an `evolve` run or a genetic search, finished or not; a CSV file
            in PredPreyGrass's layout or the ALife format, maybe gzipped; a folder that holds such,
            as a sweep's does.
        censored: "include" counts lifetimes that had not ended, with their offspring so far.
            "exclude" leaves them out.
        stretch: the steps in a stretch of time. By default there are at most 20 stretches.
        strategy, replicate: keep only such worlds; one, or a list.
        ancestry: also find common ancestors and the founders' shares, in one more pass.
        descent: individuals whose line of descent to trace, each an id or "LOG:ID".
        draws: the imaginary genes against which each real one is tested; by default 999 or more.
            With 0 there is no such test and no tree, and each log is read only once.
        difference: the size of a difference between treatments, for the worlds needed to find it.
        colour: the gene by which trees are coloured. By default the one that is most selected.
        out, workers, progress: as for `search`.
    """
    Options(out, workers, None, progress)
    _check_flags(censored, stretch, draws, difference)
    named = paths_of(paths)
    kept = {"strategy": selection(strategy), "replicate": selection(replicate)}
    logs, worlds, cautions = find(named, **kept)
    traced = [descent] if isinstance(descent, int | Integral | str) else list(descent)
    if not logs and (ancestry or traced):
        raise InputError(NO_LINEAGE)
    descendants = [individuals.individual(logs, given) for given in traced]
    if ancestry:
        for log in logs:
            ancestors.check_parents(log)
    refuse_past(MAX_GROUPS, worlds["group"].nunique(), "The kinds of world", "Analyse fewer runs.")
    settings = TallySettings(
        genes=logs[0].genes if logs else (),
        with_censored=censored == "include",
        stretch=None if stretch is None else int(stretch),
    )
    settings.width(max((log.steps or 0 for log in logs), default=0))  # Refuses too many stretches.
    genes = dict.fromkeys(gene for log in logs for gene in individuals.inherited_genes(log))
    if colour is not None and colour not in genes:
        raise InputError(f"Unknown gene {quote(colour)} in --colour. {suggest(colour, genes)}")
    draws = drift.usual_draws(logs) if draws is None else int(draws)
    heredities = [log.heredity for log in logs if log.heredity] if draws else []

    spec = {
        "censored": censored,
        "stretch": settings.stretch,
        "draws": draws,
        "difference": float(difference),
        "colour": colour,
        **kept,
        "ancestry": bool(ancestry),
        "descent": list(map(str, traced)),
    }
    record = _record(named, spec, cautions)
    stop_if_dry(partial(of_an_analysis, logs, settings, draws, ancestry), check(out, record))

    passes = len(logs) + len(heredities)
    if ancestry:
        passes += len(logs)
    workers = workers or usable_cores()
    with Meter(record["title"], max(1, passes), progress, False) as meter:
        tables = _statistics(logs, settings, workers, meter) if logs else {}
        if heredities:
            meter.detail([])
            meter.begin("dropping genes")
            tables |= drift.tables(logs, draws, workers, lambda: meter.advance(skipped=1))
        if draws:
            with drawing("The family trees"):
                tables |= individuals.family_trees(logs)
        if ancestry:
            tables |= _ancestry(logs, meter)
        if descendants:
            tables["descent"] = individuals.descents(logs, descendants)
        individuals.add_names(tables, logs)
    cautions += cautions_of(logs, cautions)
    if len(worlds):
        tables |= _survival(worlds[~worlds["is_repeat"]])
        # A world's shorter self is another treatment, with which the test pairs it.
        tables |= treatments.tables(worlds.sort_values("is_repeat", kind="stable"), difference)
    record["untested"] = sorted({log.no_heredity for log in logs if not log.heredity})
    record["by_rank"] = any(heredity.has_heavy_tails for heredity in heredities)
    record["treatments"] = [log.treatment for log in logs]
    record["within_treatments"] = True
    record["about"] = {"words": {"genes": meanings_in(logs)}, "learners": learners_in(logs)}
    record["lasting_logs"] = sum(not log.died_out for log in logs)
    return _store(out, record, {name: table for name, table in tables.items() if len(table)})


def _record(paths: list[Path], spec: dict[str, Any], cautions: list[str]) -> dict[str, Any]:
    """What run.json says of an analysis before it is made."""
    absolute = [str(path.resolve()) for path in paths]
    title = paths[0].resolve().name
    if len(paths) > 1:
        title += f" and {len(paths) - 1:,} more"
    rerun = ["optreward", "analyse", *absolute]
    for flag, value in spec.items():
        if isinstance(value, list):
            rerun += [f"--{flag}={item}" for item in value]
        elif value is True:
            rerun.append(f"--{flag}")
        elif value is not None and value is not False:
            rerun.append(f"--{flag}={value}")
    return {
        "command": "analyse",
        "title": title,
        "spec": spec,
        "identity": {"paths": absolute},
        "cautions": cautions,
        "rerun": rerun,
    }


def _store(out: str | Path | None, record: dict[str, Any], tables: Tables) -> Run:
    """Write the tables, in place of those of any earlier analysis in the same folder."""
    with claim(out, record | {"written": list(tables)}) as folder:
        for path in folder.path.glob("*.parquet"):
            if path.stem in folder.earlier.get("written", ()):
                path.unlink()
        for name, table in tables.items():
            folder.write_table(name, table)
        run = finish(folder, summary_of(tables, record["spec"]["censored"]))
    for source in note_analysis(run.folder):
        renew_links(source)
    return run


def _check_flags(censored: str, stretch: int | None, draws: int | None, difference: float) -> None:
    if censored not in CENSORING:
        raise InputError(f"Unknown --censored {quote(censored)}. {suggest(censored, CENSORING)}")
    if stretch is not None and not (isinstance(stretch, Integral) and 1 <= stretch <= 2**53):
        raise InputError(f"--stretch {quote(stretch)} must be a whole number of steps, 1 or more.")
    if draws is not None and not (isinstance(draws, Integral) and 0 <= draws <= drift.MAX_DRAWS):
        raise InputError(
            f"--draws {quote(draws)} must be a whole number from 0 to {drift.MAX_DRAWS:,}."
        )
    if not (isinstance(difference, Real) and 0 < difference < 1e100):
        raise InputError(f"--difference {quote(difference)} must be a number above 0.")


def _statistics(logs: list[Log], settings: TallySettings, workers: int, meter: Meter) -> Tables:
    pooled = PooledTallies(logs)
    read = 0

    def seen(finished: int, lifetimes: int) -> None:
        nonlocal read
        read += lifetimes
        meter.detail([f"{finished:,} of {len(logs):,} logs, {read:,} lifetimes"])
        meter.advance(skipped=finished - meter.done)

    meter.begin("reading")
    for tally in scan(logs, settings, workers, seen):
        pooled.add(tally)
    tables = pooled.tables()
    _refuse_twins(logs, tables["by_log"])
    return tables


def _refuse_twins(logs: list[Log], by_log: pd.DataFrame) -> None:
    """Refuse a long file's copy with its rows in another order, which only its statistics show."""
    files = [number for number, log in enumerate(logs) if not log.heredity]
    figures = by_log[by_log["log"].isin(files)].pivot(
        index="log", columns="channel", values=["mean_abs_weight", "corr_rate"]
    )
    digits = figures.dropna().map("{:.9g}".format)
    if digits.size and digits.duplicated().any():
        twin = logs[digits.index[digits.duplicated()][0]]
        raise InputError(
            f"{twin.name} has the same lives as an earlier log, in another order. Leave it out, so "
            "that its world counts once."
        )


def _ancestry(logs: list[Log], meter: Meter) -> Tables:
    meter.detail([])
    meter.begin("tracing ancestors")
    found = []
    for log in logs:
        found.append(ancestors.ancestry(log))
        meter.advance(skipped=1)
    return {
        name: stacked(dict(enumerate(tables)), ["log"])
        for name, *tables in zip(ancestors.Ancestry._fields, *found, strict=True)
    }


def _survival(worlds: pd.DataFrame) -> Tables:
    return {
        "survival": survival.medians(worlds),
        "survival_curves": survival.curves(worlds),
        "comparisons": survival.comparisons(worlds),
    }
