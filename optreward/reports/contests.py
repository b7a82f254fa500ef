"""A contest in words, tables and a chart, the same on the page and in the terminal."""

from typing import Any

from optreward.analysis.contests import GROWTH_STEPS
from optreward.reports.charts import Axis, Chart, colours_of
from optreward.reports.selection import SIGNIFICANT
from optreward.reports.sheets import Brief, Sheet, flattened
from optreward.reports.wording import count, listing
from optreward.runs import StoredRun


def lead(run: StoredRun) -> list[str]:
    summary = run.summary
    contenders = summary["contenders"]
    gaining = [
        c for c in contenders if c["p_holm"] <= SIGNIFICANT and c["share"]["mean"] > c["founders"]
    ]
    told = [
        f"The contender {own['name']} gained on the rest: it took over "
        f"{own['takes_over']['mean']:.0%} of {count(summary['worlds'], 'world')}, and its mean "
        f"share went from {own['founders']:.0%} to {own['share']['mean']:.0%} "
        f"({own['share']['low']:.0%} to {own['share']['high']:.0%})."
        for own in sorted(gaining, key=lambda own: own["founders"] - own["share"]["mean"])[:3]
    ] or [f"No contender was shown to gain on the rest in {count(summary['worlds'], 'world')}."]
    if summary["rare"]:
        rare = summary["rare"]
        sure = [own for own in contenders if own["invasion"]["p_holm"] <= SIGNIFICANT]
        for verb, rises in (("spread", True), ("declined", False)):
            names = [c["name"] for c in sure if (c["invasion"]["share"]["mean"] > rare) == rises]
            told += [f"When rare, {listing(names)} {verb}."] if names else []
    return told


def about(run: StoredRun) -> list[str]:
    return [
        run.record["about"]["domain"],
        "In a contest, each founder of a world gets one contender's reward. Agents learn, and a "
        "child is a copy of its parent, so a contender spreads only by leaving more descendants.",
    ]


def findings(run: StoredRun) -> list[str]:
    summary, steps = run.summary, run.record["spec"]["evolution"]["steps"]
    ends = []
    if summary["decided"]:
        half = f"half of them by step {summary['median_steps']:,.0f}"
        ends.append(f"{summary['decided']:,} were taken over ({half})")
    if summary["extinct"]:
        ends.append(f"{summary['extinct']:,} died out before any takeover")
    if summary["undecided"]:
        ends.append(f"{summary['undecided']:,} still had several contenders at step {steps:,}")
    notes = [f"Of {count(summary['worlds'], 'world')}, {listing(ends)}."]
    notes += [f"The founders of {own['name']} have {own['is']}." for own in summary["contenders"]]
    if summary["diverged"]:
        notes.append(
            f"The learned weights of {count(summary['diverged'], 'creature')} diverged, after "
            "which it acted blindly. Use smaller rewards or learning rates."
        )
    return notes


def sheets(run: StoredRun) -> list[Sheet]:
    summary = run.summary
    columns = "founders", "takes_over", "share", "p_holm"
    rows = [
        {"contender": own["name"], **{key: own[key] for key in columns}}
        for own in summary["contenders"]
    ]
    note = (
        "A contender takes over a world when only its agents are left. Its share is that of the "
        "agents at a world's end, or just before they died out, averaged over the worlds. If "
        "rewards made no difference, that would equal its share of the founders, and p tests this, "
        "with Holm's correction. Intervals are 95%, and are not corrected."
    )
    found = [Sheet("contenders", "Head to head", flattened(rows), note)]
    if summary["rare"]:
        rows = [{"contender": own["name"], **own["invasion"]} for own in summary["contenders"]]
        note = (
            f"Each contender in turn has {summary['rare']:.3g} of the founders, and its share is "
            f"taken after {count(summary['invasion_steps'], 'step')}. Growth is the rise in the "
            f"log odds of that share for each {GROWTH_STEPS:,} steps, so it is 0 if rewards make "
            "no difference. A dash means that there is no bound."
        )
        found.append(Sheet("invasions", "When rare", flattened(rows).drop(columns="p"), note))
    return found


def _shares(run: StoredRun) -> Chart:
    table, last = run.table("shares"), run.table("worlds")["steps"].quantile(0.98)
    chart = Chart("Mean shares of the agents", Axis("step"), Axis("%", include=[0, 100]), 920, 320)
    colours = colours_of(table["contender"])
    for name, whole in table.groupby("contender", sort=False):
        own = whole.head(int((whole["step"] < last).sum()) + 1)
        chart.add_estimates(
            own["step"], 100 * own[["mean", "low", "high"]], colours[name], str(name)
        )
    return chart


def content(run: StoredRun) -> dict[str, Any]:
    page = {"heading": "A contest in", "findings": findings(run), "rerun": None}
    return {**page, "sheets": sheets(run), "charts": {"contenders": [_shares(run)]}}


def brief(run: StoredRun) -> tuple[list[Brief], list[str]]:
    return [sheet.brief() for sheet in sheets(run)], [*lead(run), *findings(run)]
