"""A sweep's runs compared, with what cannot be told apart marked."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from optreward.core.errors import InputError
from optreward.estimation.intervals import LEVEL, at_level
from optreward.reports import controls, selection, wording
from optreward.reports.charts import INK, SMALLEST, Axis, Chart, colours_of
from optreward.reports.sheets import Brief, Sheet
from optreward.runs import StoredRun

MAX_PANELS = 12
WIDE = 20  # a ratio of the first key's ends, from which its axis is logarithmic


def _measure(run: StoredRun) -> tuple[str, str]:
    """The column that is compared, and the one that names what each run measured it for."""
    if run.record["identity"]["--command"] == "evolve":
        return "agents", "strategy"
    return "merit" if "merit" in run.sweep else "fitness", "candidate"


def _parts(run: StoredRun) -> dict[str, StoredRun]:
    """Those of its runs that are still in its folder."""
    found = {}
    for name in run.sweep["run"].unique():
        with suppress(InputError):
            found[name] = StoredRun(run.folder / name)
    return found


def _differ(one: Any, other: Any, measure: str, rows: int = 2) -> bool:
    """Whether two rows lie further apart than the sides of their intervals that face allow.

    The extremes of more `rows` must lie further apart, since any pair could have been those.
    """
    quantile = NormalDist().inv_cdf
    stretch = quantile((1 + at_level(LEVEL, math.comb(rows, 2))) / 2) / quantile((1 + LEVEL) / 2)
    low, high = sorted([one, other], key=lambda row: row[measure])
    reach = math.hypot(
        low[f"{measure}_high"] - low[measure], high[measure] - high[f"{measure}_low"]
    )
    return bool(high[measure] - low[measure] > stretch * reach)


def _numbers(run: StoredRun) -> pd.DataFrame:
    measure, _ = _measure(run)
    return run.sweep.astype({f"{measure}{end}": float for end in ("", "_low", "_high")})


def _changed(run: StoredRun) -> list[str]:
    """For each row, whether it differs from the same row at the first key's previous value."""
    (_, *others), (measure, series), table = run.summary["varied"], _measure(run), _numbers(run)
    words = ["-"] * len(table)
    for _, own in table.groupby([*others, series], sort=False, dropna=False):
        for (_, before), (at, now) in itertools.pairwise(own.iterrows()):
            words[table.index.get_loc(at)] = "yes" if _differ(before, now, measure) else "undecided"  # type: ignore[index]
    return words


def lead(run: StoredRun) -> list[str]:
    return [*_range(run), *_against_controls(run), *selection.between(run)]


def _against_controls(run: StoredRun) -> list[str]:
    """What each search says first, for all the searches that say it."""
    said, searches = defaultdict(list), list(_searches(run))
    for keys, search in searches:
        where = " and ".join(f"{key} = {wording.value(value)}" for key, value in keys.items())
        if winner := controls.winning(search):
            said[f"The search found no better reward than the control {winner}"].append(where)
        for name, lead in controls.leads(search).items():
            if lead < 0 and name == controls.RETUNED:
                said["Tuning the learner (retuned) gains more than the reward did"].append(where)
            elif lead < 0:
                said[f"The control {name} beat the winner"].append(where)
            elif lead == 0:
                said[f"Whether the winner is better than {name} is undecided"].append(where)
        if search.summary.get("edges"):
            said["The winner is on the edge of the range that was searched"].append(where)
    return [
        f"{sentence} in every run."
        if len(places) == len(searches)
        else f"{sentence} at {wording.few(places)}."
        for sentence, places in said.items()
    ]


def _range(run: StoredRun) -> list[str]:
    (first, *others), (measure, series), table = run.summary["varied"], _measure(run), _numbers(run)
    name = table[series].iloc[0]
    own = table[table[series] == name].dropna(subset=measure)
    who = {"best": "the winner's"}.get(name) or (
        f"{name}'s" if isinstance(name, str) else "the first reward's"
    )
    what = f"{who} {'mean number of agents' if measure == 'agents' else measure}"
    if own.empty:
        return ["No run has a result, since the learner diverged in each."]
    low, high = (own.iloc[at] for at in (own[measure].argmin(), own[measure].argmax()))

    def at(row: Any) -> str:
        keys = " and ".join(f"{key} = {wording.value(row[key])}" for key in (first, *others))
        return f"{wording.number(row[measure])} at {keys}"

    if len(own) > 1 and low[measure] == high[measure]:
        return [f"{what[0].upper()}{what[1:]} is {wording.number(low[measure])} in every run."]
    if not _differ(low, high, measure, len(own)):
        return [
            f"Whether {what} changes is undecided. It ranges from {at(low)} to {at(high)}, but "
            "that could be chance."
        ]
    return [f"{what[0].upper()}{what[1:]} ranges from {at(low)} to {at(high)}."]


def about(run: StoredRun) -> list[str]:
    told = [wording.about(own) for own in _parts(run).values()]
    alike = told and _measure(run)[0] != "agents" and all(own[-1:] == told[0][-1:] for own in told)
    return told[0][: 2 if alike else 1] if told else []


def findings(run: StoredRun) -> list[str]:
    runs = wording.count(run.sweep["run"].nunique(), "run")
    command, varied = run.record["identity"]["--command"], " and ".join(run.summary["varied"])
    how = {
        "search": "Each has its own winner, scored on fresh lifetimes.",
        "evaluate": "Each scores its own formula."
        if "reward.formula" in run.summary["varied"]
        else "Each scores the same rewards.",
        "evolve": "Agents are a world's mean number, with 0 after it died out. To test each gene "
        "against drift as well, run `optreward analyse` on this folder.",
    }
    return [
        f"{runs} of {command}, by {varied}. {how[command]}",
        "Intervals are 95%, each for its own row. Each run has a subfolder, with a report.",
    ]


def sheet(run: StoredRun, brief: bool = False) -> Sheet:
    """With the terms, the learner's settings and the ceiling where rows differ, unless `brief`."""
    table, (measure, series) = run.sweep.drop(columns="run"), _measure(run)
    kept = (*run.summary["varied"], measure, series, "worlds", "lasted")
    shown = [
        name
        for name in table.columns
        if re.sub("_(low|high|warning)$", "", name) in kept
        or (table[name].nunique() > 1 and not brief)
    ]
    note = (
        f"Changed is yes if the {series} did differently at the previous value of "
        f"{run.summary['varied'][0]}, by more than chance. A row's first cell leads to its run."
    )
    links = [f"{name}/report.html" for name in run.sweep["run"]]
    return Sheet(
        "comparison",
        "The runs compared",
        table[shown].assign(changed=_changed(run)),
        note,
        links=links,
    )


def _searches(run: StoredRun) -> Iterator[tuple[dict[str, Any], StoredRun]]:
    """The varied keys and the run, for each search."""
    parts = _parts(run)
    for row in run.sweep.drop_duplicates("run").to_dict("records"):
        if row["run"] in parts and "best" in parts[row["run"]].summary:
            yield {key: row[key] for key in run.summary["varied"]}, parts[row["run"]]


def _explained(run: StoredRun) -> Iterator[tuple[dict[str, Any], StoredRun]]:
    return (pair for pair in _searches(run) if pair[1].summary["explanation"]["terms"])


def winners(run: StoredRun) -> Sheet | None:
    """Each winner's terms, with the values that did about as well."""
    rows, links = [], []
    for keys, own in _explained(run):
        why = own.summary["explanation"]
        for term, each in why["terms"].items():
            tied = {
                each["value"],
                *(rival["reward"].get(term) for rival in why["rivals"]["candidates"]),
            }
            moves = {
                each["moved_to"]: each["worth"],
                each.get("baseline"): each.get("worth_over_baseline"),
            }
            tied |= {
                to
                for to, lost in moves.items()
                if lost and lost["low"] is not None and lost["low"] <= 0
            }
            low, high = (wording.value(end(tied - {None})) for end in (min, max))
            keys[term if term not in keys else f"term_{term}"] = wording.value(each["value"]) + (
                f" (or {low} to {high})" if low != high else ""
            )
        rows.append(keys)
        links.append(f"{own.folder.name}/report.html")
    note = (
        "Brackets span the values that a term has in the candidates that were not shown to be "
        "worse than that run's winner. A change between runs that stays within them may be chance."
    )
    return Sheet("winners", "The winners", pd.DataFrame(rows), note, links=links) if rows else None


def _worth(run: StoredRun) -> pd.DataFrame:
    """What each winner loses with one term at the baseline's value."""
    rows = []
    for keys, own in _explained(run):
        for term, each in own.summary["explanation"]["terms"].items():
            lost = each.get("worth_over_baseline") or each["worth"]
            ends = {"worth": lost["mean"], "worth_low": lost["low"], "worth_high": lost["high"]}
            rows.append({**keys, "term": term, **ends})
    return pd.DataFrame(rows)


def _axis(run: StoredRun) -> tuple[Axis, dict[Any, float]]:
    """That of the first key, and where each of its values stands."""
    levels = pd.Index(run.sweep[first := run.summary["varied"][0]].unique())
    if levels.dtype.kind not in "if" or levels.hasnans:
        names = list(map(wording.value, levels))
        return Axis(first, names), dict(zip(names, itertools.count()))
    least = max(float(levels[levels > 0].min()), SMALLEST)
    wide = len(levels) > 2 and levels.min() >= 0 and levels.max() >= WIDE * least
    knee = least / 2 if wide and levels.min() < least else 0
    axis = Axis(first, logarithmic=bool(wide), knee=knee)
    return axis, {wording.value(level): level for level in levels}


def charts(run: StoredRun, table: pd.DataFrame, measure: str, series: str) -> list[Chart]:
    """Against the first key, with a panel for each combination of the others."""
    (first, *others), (axis, places), found = run.summary["varied"], _axis(run), []
    table = table.assign(
        x=table[first].map(wording.value).map(places) if axis.names else table[first]
    )
    panels = list(table.groupby(others, sort=False)) if others else [((), table)]
    ends = [0, *table[[f"{measure}_low", measure, f"{measure}_high"]].stack().dropna()]
    colours = colours_of(table[series])
    for values, panel in panels[:MAX_PANELS]:
        title = ", ".join(f"{k} = {wording.value(v)}" for k, v in zip(others, values, strict=True))
        y = Axis("fitness lost" if measure == "worth" else measure, include=[min(ends), max(ends)])
        chart = Chart(title or f"{measure} by {first}", axis, y, 460 if others else 920)
        for name, own in panel.sort_values("x", kind="stable").groupby(series, sort=False):
            x, label = own["x"].to_numpy(), name if isinstance(name, str) else f"candidate {name!s}"
            intervals = own[[f"{measure}_low", f"{measure}_high"]].to_numpy(float)
            chart.add("strokes", x.repeat(2), intervals, colours[name])
            if not axis.names:
                chart.add("line", x, own[measure].to_numpy(float), colours[name])
            chart.add("dots", x, own[measure].to_numpy(float), colours[name], label)
        if measure == "fitness":
            chart.add("dashes", x, np.asarray(own["ceiling"], float), INK, "ceiling")
        found.append(chart)
    return found


def content(run: StoredRun) -> dict[str, Any]:
    page = {"heading": "A sweep of", "findings": findings(run), "rerun": None}
    shown, drawn = sheets(run), {"comparison": charts(run, run.sweep, *_measure(run))}
    if len(worth := _worth(run)):
        note = "The fitness that each winner loses when one term takes its value in the baseline."
        shown.append(Sheet("worth", "What each term is worth", worth[:0], note))
        drawn["worth"] = charts(run, worth, "worth", "term")
    return {**page, "sheets": shown, "charts": drawn | selection.charts(run)}


def sheets(run: StoredRun) -> list[Sheet]:
    return [sheet(run), *filter(None, [winners(run)]), *selection.sheets_between(run)]


def brief(run: StoredRun) -> tuple[list[Brief], list[str]]:
    return [sheet(run, brief=True).brief()], [*lead(run), *findings(run)]
