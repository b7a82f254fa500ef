"""`analyse`: selection, treatments, lineage statistics, survival and ancestry."""

import re
from collections.abc import Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis import ancestry as ancestors
from optreward.analysis import selection as drift
from optreward.analysis import survival, treatments, trees
from optreward.analysis.discovery import Replicates, Sources, Strategies, find, paths_of, selection
from optreward.analysis.lineage import NO_LINEAGE, descent_of, one_of
from optreward.analysis.logs import Log, cautions_of
from optreward.analysis.pooled_tables import Pool
from optreward.analysis.scanner import scan
from optreward.analysis.statistics import STATISTICS, stacked
from optreward.analysis.tally import Plan
from optreward.core.errors import InputError, quote, refuse_past, suggest
from optreward.execution.progress import Meter
from optreward.execution.threads import usable_cores
from optreward.reports.faults import drawing
from optreward.reports.run import Run
from optreward.runs.folder import check, claim
from optreward.workflows.lifecycle import Options, finish

CENSORING = ("include", "exclude")
MAX_GROUPS = 100
TREES, TIPS = 4, 150  # that the report draws, and in each

_NAMED = {
    "champions": ("id", "name"),
    "common_ancestors": ("ancestor", "ancestor_name"),
    "founders": ("founder", "founder_name"),
    "trees": ("id", "name"),
}
"""By table, its column of ids, and the one that may be added for their names."""

Tables = dict[str, pd.DataFrame]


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
    named = paths_of(paths)
    kept = {"strategy": selection(strategy), "replicate": selection(replicate)}
    logs, worlds, cautions = find(named, **kept)
    traced = [descent] if isinstance(descent, Integral | str) else list(descent)
    if not logs and (ancestry or traced):
        raise InputError(NO_LINEAGE)
    individuals = [_individual(logs, each) for each in traced]
    if ancestry:
        for log in logs:
            ancestors.check_parents(log)
    refuse_past(MAX_GROUPS, worlds["group"].nunique(), "The kinds of world", "Analyse fewer runs.")
    plan = Plan(logs[0].genes if logs else (), censored == "include", stretch and int(stretch))
    plan.width(max((log.steps or 0 for log in logs), default=0))

    known = dict.fromkeys(gene for log in logs for gene in _inherited(log))
    if colour is not None and colour not in known:
        raise InputError(f"Unknown gene {quote(colour)} in --colour. {suggest(colour, known)}")
    draws = drift.usual_draws(logs) if draws is None else int(draws)
    dropped = [log for log in logs if log.heredity and draws]

    flags = {"censored": censored, "stretch": plan.stretch, "draws": draws}
    flags |= {"difference": float(difference), "colour": colour}
    words = [str(path.resolve()) for path in named]
    record: dict[str, Any] = {
        "command": "analyse",
        "title": named[0].resolve().name + (f" and {len(named) - 1:,} more" if named[1:] else ""),
        "spec": {**flags, **kept, "ancestry": bool(ancestry), "descent": list(map(str, traced))},
        "identity": {"paths": words},
        "cautions": cautions,
    }
    record["rerun"] = [
        *("optreward", "analyse", *words),
        *(f"--{flag}={value}" for flag, value in flags.items() if value is not None),
        *(f"--{flag}={value}" for flag, values in kept.items() for value in values),
        *(["--ancestry"] if ancestry else []),
        *(f"--descent={each}" for each in traced),
    ]
    check(out, record)

    passes, workers = len(logs) * (1 + ancestry) + len(dropped), workers or usable_cores()
    with Meter(record["title"], max(1, passes), progress, False) as meter:
        tables = _statistics(logs, plan, workers, meter) if logs else {}
        if dropped:
            meter.detail([])
            meter.begin("dropping genes")
            tables |= drift.tables(logs, draws, workers, lambda: meter.advance(skipped=1))
        with drawing("The family trees"):
            tables |= _trees(logs) if draws else {}
        tables |= _ancestry(logs, meter) if ancestry else {}
        if individuals:
            found = [(n, descent_of(logs[n], agent)) for n, agent in individuals]
            lines = {(n, int(line["id"].iloc[-1])): line for n, line in found}
            tables["descent"] = stacked(lines, ["log", "of"])
        _with_names(tables, logs)
    cautions += cautions_of(logs, cautions)
    if len(worlds):
        tables |= _survival(worlds[~worlds["is_repeat"]])
        # A world's shorter self is another treatment, with which the test pairs it.
        tables |= treatments.tables(worlds.sort_values("is_repeat", kind="stable"), difference)
    record["untested"] = sorted({log.no_heredity for log in logs if not log.heredity})
    record["by_rank"] = any(log.heredity.has_heavy_tails for log in dropped if log.heredity)
    record["treatments"] = [log.treatment for log in logs]
    record["within_treatments"] = True
    tables = {name: table for name, table in tables.items() if len(table)}
    with claim(out, record | {"written": list(tables)}) as folder:
        for path in folder.path.glob("*.parquet"):
            if path.stem in folder.earlier.get("written", ()):
                path.unlink()
        for name, table in tables.items():
            folder.write_table(name, table)
        return finish(folder, _summary(tables, censored))


def _inherited(log: Log) -> list[str]:
    return list(log.heredity.mutation_sds) if log.heredity else log.genes


def _trees(logs: list[Log]) -> Tables:
    """Of the first logs with survivors, one of each treatment before a second of any."""
    able = [n for n, log in enumerate(logs) if "parent" in log.columns and not log.died_out]
    turns = pd.Series(able).groupby(np.array([logs[n].treatment for n in able])).cumcount()
    chosen = sorted(able[at] for at in turns.to_numpy().argsort(kind="stable")[:TREES])
    found = {n: trees.pruned(logs[n], _inherited(logs[n]), TIPS) for n in chosen}
    found = {n: tree for n, tree in found.items() if len(tree)}
    return {"trees": stacked(found, ["log"])} if found else {}


def _individual(logs: list[Log], given: int | str) -> tuple[int, int | str]:
    """A log's number, and an id in it. That of a phylogeny's file may be any text."""
    match = re.fullmatch(r"(?:([0-9]{1,18}):)?(.*)", str(given).strip(), re.DOTALL)
    assert match
    number = None if match[1] is None else int(match[1])
    is_number = re.fullmatch("[0-9]{1,18}", match[2])
    if not (is_number or any("name" in log.columns for log in logs)):
        raise InputError(f"--descent {quote(given)} is neither an id nor LOG:ID, such as 0:1234.")
    log = one_of(logs, number)
    ancestors.check_parents(log)
    return number or 0, match[2] if "name" in log.columns or not is_number else int(match[2])


def _with_names(tables: Tables, logs: list[Log]) -> None:
    """Where individuals were numbered anew, the tables also say what their files call them."""
    if not any(log.is_renumbered for log in logs):
        return
    for name, (column, added) in _NAMED.items():
        if name not in tables or not len(table := tables[name]):
            continue
        names = pd.Series(None, table.index, object)
        for number in table["log"].unique():
            rows = ((table["log"] == number) & table[column].notna()).to_numpy()
            ids = table[column][rows].tolist()
            names[rows] = logs[number].names_of(ids)
        table.insert(list(table).index(column) + 1, added, names)


def _statistics(logs: list[Log], plan: Plan, workers: int, meter: Meter) -> Tables:
    pool, read = Pool(logs), 0

    def seen(finished: int, lifetimes: int) -> None:
        nonlocal read
        read += lifetimes
        meter.detail([f"{finished:,} of {len(logs):,} logs, {read:,} lifetimes"])
        meter.advance(skipped=finished - meter.done)

    meter.begin("reading")
    for tally in scan(logs, plan, workers, seen):
        pool.add(tally)
    tables = pool.tables()
    _refuse_twins(logs, tables["by_log"])
    return tables


def _refuse_twins(logs: list[Log], by_log: pd.DataFrame) -> None:
    """A long file's copy with its rows in another order shows only by its statistics."""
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


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _tested(row: dict[str, Any]) -> dict[str, Any]:
    return {key: row[key] for key in ("shift", "p", "p_holm", "drift_from", "drift_to", "worlds")}


def _summary(tables: Tables, censoring: str) -> dict[str, Any]:
    def rows(name: str) -> list[dict[Any, Any]]:
        return _records(tables[name]) if name in tables else []

    logs, channels, intervals = rows("logs"), {}, {}
    for row in rows("channels"):
        channels[row["channel"]] = {key: row[key] for key in STATISTICS}
        channels[row["channel"]] |= {"reason": row["reason"]} if row["reason"] else {}
        intervals[row["channel"]] = {
            key: {end: row[f"{key}_{end}"] for end in ("low", "high")} for key in STATISTICS
        }
    for row in rows("by_log"):
        own = logs[row["log"]].setdefault("channels", {})
        own[row["channel"]] = {key: row[key] for key in STATISTICS}
    stretches: dict[int, dict[str, Any]] = {}
    for row in rows("by_stretch"):
        facts = {key: row[key] for key in ("after", "until", "lifetimes")}
        own = stretches.setdefault(row["after"], {**facts, "channels": {}})["channels"]
        own[row["channel"]] = {key: row[key] for key in STATISTICS}
    latest = {row["log"]: row for row in rows("common_ancestors")}
    apart: dict[str, dict[str, Any]] = {}
    for row in rows("selection_by_treatment"):
        apart.setdefault(row["treatment"], {})[row["gene"]] = _tested(row)
    return {
        "selection": {row["gene"]: _tested(row) for row in rows("selection")} or None,
        "selection_by_treatment": apart,
        "differences": rows("differences"),
        "lifetimes": sum(log["lifetimes"] for log in logs),
        "censored": sum(log["censored"] for log in logs),
        "censoring": censoring,
        "channels": channels,
        "intervals": intervals,
        "by_log": [{key: log[key] for key in log if key != "source"} for log in logs],
        "by_stretch": list(stretches.values()),
        **{name: rows(name) for name in ("drift", "champions", "survival", "comparisons")},
        "common_ancestors": list(latest.values()),
    }
