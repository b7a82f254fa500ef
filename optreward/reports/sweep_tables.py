"""A sweep's runs in tables, with what cannot be told apart marked."""

import itertools
import math
import re
from contextlib import suppress
from statistics import NormalDist
from typing import Any, NamedTuple

import pandas as pd

from optreward.core.errors import InputError
from optreward.estimation.intervals import LEVEL, at_level
from optreward.reports import facts, selection, wording
from optreward.reports.sheets import Sheet
from optreward.reports.variations import moves_of
from optreward.runs import StoredRun


class Compared(NamedTuple):
    """Two columns of a sweep's table."""

    measure: str
    """The one that is compared between its runs."""
    series: str
    """The one that names what each run measured that for."""


class SweptSearch(NamedTuple):
    varied: dict[str, Any]
    """The value that each varied key has in it."""
    run: StoredRun


def compared(sweep: StoredRun) -> Compared:
    if sweep.record["identity"]["--command"] == "evolve":
        return Compared("agents", "strategy")
    return Compared("merit" if "merit" in sweep.sweep else "fitness", "candidate")


def runs_of(sweep: StoredRun) -> dict[str, StoredRun]:
    """A sweep's runs by name, of those that are still in its folder."""
    runs = {}
    for name in sweep.sweep["run"].unique():
        with suppress(InputError):
            runs[name] = StoredRun(sweep.folder / name)
    return runs


def searches_of(sweep: StoredRun) -> list[SweptSearch]:
    runs = runs_of(sweep)
    searches = []
    for row in sweep.sweep.drop_duplicates("run").to_dict("records"):
        run = runs.get(row["run"])
        if run and facts.is_search(run):
            searches.append(SweptSearch({key: row[key] for key in sweep.summary["varied"]}, run))
    return searches


def measured(sweep: StoredRun) -> pd.DataFrame:
    """The sweep's table, with NaN where a run lacks its measure or its interval."""
    measure = compared(sweep).measure
    return sweep.sweep.astype({measure: float, f"{measure}_low": float, f"{measure}_high": float})


def differ(one: "pd.Series[Any]", other: "pd.Series[Any]", measure: str, rows: int = 2) -> bool:
    """Whether two rows lie further apart than the sides of their intervals that face allow.

    The extremes of more `rows` must lie further apart, since any pair could have been those.
    """
    quantile = NormalDist().inv_cdf
    stretch = quantile((1 + at_level(LEVEL, math.comb(rows, 2))) / 2) / quantile((1 + LEVEL) / 2)
    lower, upper = sorted([one, other], key=lambda row: row[measure])
    reach_up = lower[f"{measure}_high"] - lower[measure]
    reach_down = upper[measure] - upper[f"{measure}_low"]
    return bool(upper[measure] - lower[measure] > stretch * math.hypot(reach_up, reach_down))


def _changed(sweep: StoredRun) -> list[str]:
    """For each row, whether it differs from the same row at the first key's previous value."""
    other_keys = sweep.summary["varied"][1:]
    measure, series = compared(sweep)
    table = measured(sweep)
    verdicts = {}
    for _, rows in table.groupby([*other_keys, series], sort=False, dropna=False):
        for (_, before), (index, now) in itertools.pairwise(rows.iterrows()):
            verdicts[index] = "yes" if differ(before, now, measure) else "undecided"
    return [verdicts.get(index, "-") for index in table.index]


def comparison(sweep: StoredRun, brief: bool = False) -> Sheet:
    """The runs' results. Unless `brief`, it also has any other column in which rows differ."""
    table = sweep.sweep.drop(columns="run")
    measure, series = compared(sweep)
    essential = (*sweep.summary["varied"], measure, series, "feasible", "worlds", "lasted")
    shown = [
        name
        for name in table.columns
        if re.sub("_(low|high|warning)$", "", name) in essential
        or (not brief and table[name].nunique() > 1)
    ]
    note = (
        f"The last column is yes if the {series} did differently at the previous value of "
        f"{sweep.summary['varied'][0]}, by more than chance. A row's first cell leads to its run."
    )
    headings = {"changed": f"{measure} changed?"}
    table = table[shown].assign(changed=_changed(sweep))
    links = [f"{name}/report.html" for name in sweep.sweep["run"]]
    return Sheet("comparison", "The runs compared", table, note, links=links, headings=headings)


def winners(sweep: StoredRun) -> Sheet | None:
    """Each winner's terms, with the values that did about as well."""
    rows = []
    links = []
    has_ties = False
    for varied, run in searches_of(sweep):
        explanation = run.summary["explanation"]
        if not explanation["terms"]:
            continue
        row = dict(varied)
        for name, term in explanation["terms"].items():
            column = f"term_{name}" if name in row else name
            low, high = map(wording.value, tied_span(run, name))
            row[column] = wording.value(term["value"])
            if low != high:
                row[column] += f" (or {low} to {high})"
                has_ties = True
        rows.append(row)
        links.append(f"{run.folder.name}/report.html")
    if not rows:
        return None
    note = (
        "Brackets span the values that a term has in the candidates that were not shown to be "
        "worse than that run's winner. A change between runs that stays within them may be chance."
    )
    return Sheet(
        "winners", "The winners", pd.DataFrame(rows), note if has_ties else "", links=links
    )


def tied_span(search: StoredRun, name: str) -> tuple[float, float]:
    """The span of a term's values in a winner, and in all that were not shown to be worse."""
    explanation = search.summary["explanation"]
    rivals = [rival["reward"] for rival in explanation["rivals"]["candidates"]]
    tied = [each[name] for each in [search.summary["best"]["reward"], *rivals] if name in each]
    term = explanation["terms"].get(name)
    if term:
        tied.append(term["value"])
        for moved_to, loss in dict(moves_of(term)).items():
            if loss["low"] is not None and loss["low"] <= 0:
                tied.append(moved_to)
    tied = [value for value in tied if value is not None]
    return min(tied), max(tied)


def worth(sweep: StoredRun) -> pd.DataFrame:
    """What each winner loses with one term at the baseline's value."""
    rows = []
    for varied, run in searches_of(sweep):
        for name, term in run.summary["explanation"]["terms"].items():
            loss = term.get("worth_over_baseline") or term["worth"]
            ends = {"worth": loss["mean"], "worth_low": loss["low"], "worth_high": loss["high"]}
            rows.append({**varied, "term": name, **ends})
    return pd.DataFrame(rows)


def sheets(sweep: StoredRun) -> list[Sheet]:
    found = [comparison(sweep)]
    if of_winners := winners(sweep):
        found.append(of_winners)
    return found + selection.sheets_between(sweep)
