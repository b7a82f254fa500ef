"""An analysis in words and tables, the same on the page and in the terminal."""

from typing import Any

import numpy as np
import pandas as pd

from optreward.processes.outputs import command_line
from optreward.reports import correlations, lineages, selection, trees
from optreward.reports.sheets import P_VALUES, Brief, Sheet
from optreward.reports.wording import count, listing, number
from optreward.runs import StoredRun

LOGS_LISTED = 100
ANCESTORS_LISTED = 20

_CENSORING = {
    "include": "They count, with their offspring so far; --censored exclude omits them.",
    "exclude": "They are left out.",
}

_SHEETS = {
    "channels": (
        "Weights and offspring",
        "The rate is offspring over the lifespan, or over 1 if that is 0. The ols columns are "
        "least-squares coefficients on all the z-scored weights. None of this shows cause.",
    ),
    "by_treatment": ("The same in each treatment", ""),
    "drift": (
        "How far each gene moved",
        "For each log, shift is a gene's mean in the last stretch less the founders', and spread "
        "its sd there. Distance is the size of the shift. Any gene bias cancels in the reward, so "
        "what it does is chance, and a gene under selection differs from it. Lifetimes are "
        "those in the last stretches.",
    ),
    "champions": ("The most offspring", "As parent and as mate together."),
    "survival": ("Survival", "Kaplan-Meier medians, in steps."),
    "comparisons": (
        "Which outlasts which",
        "Outlives is the chance that a world of the first outlasts one of the second, with ties "
        "as halves. The hazard ratio is the first's risk over the second's. Holm's adjustment "
        "allows for the number of pairs; the intervals do not.",
    ),
    "common_ancestors": (
        "Common ancestors",
        "Of all those alive at each log's last sampled step, through parents, and the time back "
        "to its birth.",
    ),
    "descent": ("Lines of descent", "Through parents. Long lines are thinned here."),
    "logs": ("The logs", ""),
}
"""The title of each table, and the note above it."""

_DASHES = {
    "survival": "A dash is beyond the longest world.",
    "common_ancestors": "A dash means that several founders' lines are left.",
}

_BRIEF = {
    "channels": "(?<!_low)(?<!_high)$",
    "survival": ".",
    "comparisons": "first|second|outlives|hazard_ratio$|holm",
    "common_ancestors": ".",
    "descent": "^(log|of|id|name|generation|born|offspring)$",
}
"""The columns of each table that fit a terminal."""


def lead(run: StoredRun) -> list[str]:
    sentences = [*selection.lead(run), *_untested(run), *_lasting(run), *correlations.lead(run)]
    return sentences or findings(run)[:1]


def _untested(run: StoredRun) -> list[str]:
    """The gene that moved furthest, where none could be tested against drift."""
    if not run.record.get("untested") or run.has("selection") or not run.has("drift"):
        return []
    shifts = run.table("drift").set_index("gene")["shift"]
    gene = str(shifts.abs().idxmax())
    return [
        f"Since the founders, {gene} has moved furthest, by {number(shifts[gene])}. That may be "
        "drift."
    ]


def _lasting(run: StoredRun) -> list[str]:
    """The groups of worlds that last longest and least."""
    if "survival" not in run.record["written"]:
        return []
    medians = run.table("survival").set_index("group")["median"].astype(float).fillna(np.inf)
    if medians.nunique() < 2:
        return []
    longest = list(map(str, medians.index[medians == medians.max()]))
    shortest = list(map(str, medians.index[medians == medians.min()]))
    sentence = (
        f"By their medians, worlds last longest under {listing(longest)}, and least under "
        f"{listing(shortest)}."
    )
    extremes = [{first, second} for first in longest for second in shortest]
    tests = [
        pair["log_rank_holm"]
        for pair in run.summary["comparisons"]
        if {pair["first"], pair["second"]} in extremes
    ]
    if not any(p is not None and p < selection.SIGNIFICANT for p in tests):
        sentence += " That could be chance."
    return [sentence]


def about(run: StoredRun) -> list[str]:
    if not run.summary["by_log"]:
        return []
    sentences = [
        "Each individual in a log inherited its weights, and left some number of offspring. That "
        "number is its fitness here."
    ]
    if learners := run.record.get("about", {}).get("learners"):
        sentences.append(f"The learner was {listing(learners, 'or')}.")
    return sentences


def content(run: StoredRun) -> dict[str, Any]:
    return {
        "heading": "The lineage of",
        "findings": _after_lead(run) + run.record["cautions"],
        "sheets": sheets(run),
        "charts": lineages.charts(run),
        "rerun": command_line(run.record["rerun"]),
    }


def sheets(run: StoredRun) -> list[Sheet]:
    found = selection.sheets(run) + trees.sheets(run)
    for name, (title, note) in _SHEETS.items():
        if name == "drift" and run.has("selection"):
            continue  # Gene dropping is the better test, wherever it can be made.
        if name in run.record["written"]:
            headings = P_VALUES if name == "comparisons" else {}
            dash = _DASHES.get(name, "")
            found.append(Sheet(name, title, _shown(run, name), note, headings=headings, dash=dash))
    return found


def brief(run: StoredRun) -> tuple[list[Brief], list[str]]:
    columns = _BRIEF | selection.BRIEF
    tables = [sheet.brief(columns[sheet.name]) for sheet in sheets(run) if sheet.name in columns]
    return tables, _after_lead(run)


def _shown(run: StoredRun, name: str) -> pd.DataFrame:
    """The part of a stored table that the report shows."""
    table = run.table(name)
    if name == "channels":
        return table.drop(columns="reason")
    if name == "drift":
        return table.drop(columns=["logs", "spread_low", "spread_high"])
    if name == "comparisons":
        return table.drop(columns=["mann_whitney_p", "log_rank_p"])
    if name == "common_ancestors":
        return table.groupby("log").tail(1).head(LOGS_LISTED)
    if name == "descent":
        by_individual = table.groupby(["log", "of"])
        lines = [lineages.thinned(line, ANCESTORS_LISTED) for _, line in by_individual]
        columns = ["log", "of", "id", "generation", "born", "offspring", *run.summary["channels"]]
        if "name" in table and (table["name"] != table["id"].astype(str)).any():
            columns.insert(3, "name")
        return pd.concat(lines)[columns]
    return table.head(LOGS_LISTED) if name == "logs" else table


def findings(run: StoredRun) -> list[str]:
    summary = run.summary
    logs = summary["by_log"]
    if not logs:
        return ["These runs logged no lineage, so there is no test of selection against drift."]
    return [
        f"{count(summary['lifetimes'], 'lifetime')} in {count(len(logs), 'log')}.",
        *_on_censoring(summary),
        _on_intervals(summary),
        *selection.findings(run),
        *_on_pooling(run),
        *_on_missing_values(summary),
    ]


def _after_lead(run: StoredRun) -> list[str]:
    told = lead(run)
    return [note for note in findings(run) if note not in told]


def _on_censoring(summary: dict[str, Any]) -> list[str]:
    if not summary["censored"]:
        return []
    treated = _CENSORING[summary["censoring"]]
    return [f"Censored, as they had not ended: {summary['censored']:,}. {treated}"]


def _on_intervals(summary: dict[str, Any]) -> str:
    intervals = summary["intervals"].values()
    if intervals:
        has_some = any(channel["mean_abs_weight"]["low"] is not None for channel in intervals)
    else:
        has_some = len(summary["by_log"]) > 1
    if has_some:
        return "The report's intervals are 95%, and come from the differences between logs."
    return (
        "Intervals need several logs that started differently, since the lifetimes in one are "
        "relatives."
    )


def _on_pooling(run: StoredRun) -> list[str]:
    if run.has("by_treatment") and run.record.get("within_treatments"):
        return [
            "The logs are of several treatments. Correlations and coefficients compare lifetimes "
            "only with others of the same treatment, even where one figure stands for all."
        ]
    if run.has("by_treatment"):
        return [
            "The logs are of several treatments. The first table of weights and offspring pools "
            "them, and the tables that name a treatment keep them apart."
        ]
    strategies = {log["strategy"] for log in run.summary["by_log"]} - {None}
    if len(strategies) > 1:
        return [f"{', '.join(sorted(strategies))} are pooled; --strategy keeps one."]
    return []


def _on_missing_values(summary: dict[str, Any]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, channel in summary["channels"].items():
        if channel.get("reason"):
            by_reason.setdefault(channel["reason"], []).append(name)
    return [f"No value for {', '.join(names)}: {reason}." for reason, names in by_reason.items()]
